"""A run as one row of KernelIndex's replies, with what its revision states."""

from collections.abc import Iterator, Sequence

from ledger.protocol import wording
from ledger.protocol.replies.kernelindex import Result
from ledger.protocol.replies.kernelindex_fields import OfKernel
from ledger.protocol.replies.runs import RunOfRevision
from ledger.protocol.replies.standing import flaws, standing_in
from ledger.records.entry import topic
from ledger.records.manifest import ENVIRONMENT, IMPLEMENTATION
from ledger.service.read.kernelindex import common, usage
from ledger.service.transaction import Transaction

_NOT_STORED: OfKernel = {
    "implementation": common.NONE,
    "project": common.NONE,
    "revision": None,
    "framework": None,
    "language": None,
    "baseline": False,
    "install": None,
    "installable": False,
    "sourceAvailable": False,
    "license": {"declared": None, "concluded": None},
}


def kernel(tx: Transaction, digest: str) -> OfKernel:
    if (revision := tx.facts.record(digest, IMPLEMENTATION)) is None:
        return _NOT_STORED
    named, project = common.named_revision(tx.facts, revision), common.project(tx, revision)
    entry_point, licensing = revision.spec["callable"], revision.spec["licensing"]
    install = usage.install(revision)
    return {
        "implementation": common.slugged_revision(tx.facts, digest),
        "project": {"name": project["name"], "slug": project["slug"]} if project else common.NONE,
        "revision": named["revision"],
        "framework": entry_point.get("interface"),
        "language": entry_point["language"],
        "baseline": revision.metadata.get("labels", {}).get("role") == "baseline",
        "install": install,
        "installable": install is not None,
        "sourceAvailable": tx.facts.source(revision) is not None,
        "license": {"declared": licensing.get("declared"), "concluded": licensing.get("concluded")},
    }


def of(tx: Transaction, runs: Sequence[RunOfRevision]) -> Iterator[Result]:
    records = [tx.facts.need(run["run"]) for run in runs]
    kernels = {digest: kernel(tx, digest) for digest in {record.revision for record in records}}
    previous = None
    for run, record in zip(runs, records, strict=True):
        place = run["cohortKey"], run["class"], run["rank"]
        environment = tx.facts.record(record.environment, ENVIRONMENT)
        architecture = environment.hardware.get("architecture") if environment else None
        yield {
            **kernels[record.revision],
            **standing_in(run),
            "runId": run["run"],
            "evidence": run["level"],
            "status": run["status"],
            "observedAt": run["observedAt"],
            "primary": run["primary"],
            "operation": common.named(common.operation_of(tx.facts, record)),
            "hardware": {"model": run["hardware"], "architecture": architecture},
            "workloadSummary": run["workloadSummary"],
            "class": run["class"],
            "rank": run["rank"],
            "cohortSize": run["cohortSize"],
            "unranked": run["unranked"],
            "unsound": run["unsound"],
            "rankedAs": run["rankedAs"],
            "timed": run["timed"],
            "solScore": record.spec.get("sourceNative", {}).get("metrics", {}).get("sol_score"),
            "match": "exact",
            "mismatches": [],
            "tiedWithPrevious": bool(run["rank"] and place == previous),
            "lastTestedAt": run["observedAt"],
            "indexedAt": tx.facts.entry(run["run"]).entry.at,
            "stale": common.is_stale(run["observedAt"]),
            "caveats": [wording.standing(run)] if flaws(run) else [],
            "attestations": tx.catalogue.count(topic("note", run["run"])),
        }
        previous = place
