"""The reply for one run."""

import math
from collections import Counter
from contextlib import suppress

from ledger.core.canonical import Json
from ledger.core.errors import Invalid
from ledger.policy import speedups
from ledger.policy.assessment import Assessment
from ledger.policy.facts import Facts
from ledger.policy.trial import CLAMPED_NS
from ledger.protocol.replies.kernelindex import (
    Artifact,
    AttemptsPage,
    CohortPlace,
    RunDetail,
    RunManifests,
    Samples,
    Workload,
)
from ledger.protocol.replies.records import RunView
from ledger.protocol.replies.runs import Attempts, RerunOfClaim
from ledger.protocol.wire import API
from ledger.records import samples
from ledger.records.entry import BlobEntry
from ledger.records.manifest import OPERATION, Manifest
from ledger.service.read import listing, next_step, show
from ledger.service.read.kernelindex import common
from ledger.service.read.kernelindex.common import LISTED
from ledger.service.read.runs import caveats, cohort_of
from ledger.service.transaction import Transaction

MAX_PLOTS = 8
MAX_POINTS = 200


def run(tx: Transaction, digest: str, offset: int = 0) -> RunDetail:
    """`offset` skips the newest reruns and unanswered leases."""
    facts, assessment = tx.facts, show.assess(tx, digest)
    # Pages count back from the newest, and each is in log order.
    shown = slice(-offset - LISTED, -offset or None)
    record, view = assessment.record, show.run(tx, assessment, LISTED, shown)
    revision, workload, protocol, environment = (
        facts.record(named.digest, *named.kinds) for named in record.references
    )
    owner = workload or revision
    operation = facts.record(owner.operation, OPERATION) if owner else None
    native, attempts = record.spec.get("sourceNative", {}), _attempts_page(view, assessment)
    manifests: RunManifests = {
        "run": record.value,
        "implementation": revision.value if revision else None,
        "workload": workload.value if workload else None,
        "protocol": protocol.value if protocol else None,
        "environment": environment.value if environment else None,
        "operation": operation.value if operation else None,
    }
    return {
        **common.detail(view),
        "run": {
            "id": next(iter(view["published"]["aliases"]), digest),
            "digest": digest,
            "title": record.title,
            "status": view["status"],
            "observedAt": view["observedAt"],
            "publishedAt": view["published"]["at"],
        },
        "illustrative": False,
        "stale": common.is_stale(view["observedAt"]),
        "baseline": claimed.over if (claimed := speedups.claimed(facts, record)) else None,
        "protocol": common.pairs(protocol.spec if protocol else {}),
        "environment": common.pairs(environment.spec if environment else {}),
        "evidence": view["level"],
        "primary": view["primary"],
        **caveats(assessment),
        "hardware": {"model": view["hardware"]},
        "sourceNativeMetrics": native.get("metrics"),
        "cohort": _cohort_place(tx, view, record),
        "nextStep": next_step.next_step(facts, assessment),
        "samples": _samples(facts, assessment, attempts["reruns"]),
        "implementation": common.named_revision(facts, revision) if revision else None,
        "project": common.project(tx, revision) if revision else None,
        "operation": common.named(operation),
        "workload": _workload(view, workload.spec if workload else {}),
        "correctness": _correctness(record),
        "measurements": [] if view["unsound"] else _measurements(facts, assessment),
        "artifacts": _artifacts(facts, record),
        "sourceAvailable": bool(revision and facts.source(revision)),
        "provenance": common.provenance(view, revision),
        "manifest": manifests,
        **attempts,
    }


def _attempts_page(shown: Attempts, run: Assessment) -> AttemptsPage:
    return {
        "attestation": shown["attestation"],
        "reruns": shown["reruns"],
        "rerunCount": len(run.reruns),
        "outcomeCounts": dict(Counter(said.outcome for _, said in run.reruns)),
        "unanswered": shown["unanswered"],
        "unansweredCount": len(run.unanswered),
        "disputes": shown["disputes"][:LISTED],
        "disputeCount": len(run.disputes),
    }


def _cohort_place(tx: Transaction, view: RunView, run: Manifest) -> CohortPlace:
    cohort = cohort_of(view)
    best = tx.cohorts.page(cohort, -math.inf, 0, 1) if cohort else []
    leaders = listing.assess_all(tx, [each.digest for each in best])
    return {
        "comparisonKey": view["comparisonKey"],
        "profile": common.profile(run),
        "class": view["class"],
        "rank": view["rank"],
        "size": view["cohortSize"],
        "eligible": view["rank"] is not None,
        "ineligibleReasons": view["unranked"],
        "first": listing.run_summary(tx, leaders[0]) if leaders else None,
        "headRunId": best[0].digest if best else None,
    }


def _workload(view: RunView, spec: Json) -> Workload:
    return {
        "digest": view["workload"],
        "summary": view["workloadSummary"],
        "id": view["workload"],
        "label": view["workloadSummary"] or "",
        "axes": spec.get("axes", {}),
        "tensors": common.pairs(spec.get("tensors", {})),
        "tolerance": common.pairs(spec.get("correctness", {})),
    }


def _correctness(run: Manifest) -> Json | None:
    if (stated := run.spec.get("correctness")) is None:
        return None
    return {
        "matchedRatio": None,
        **stated,
        "maxAbsoluteError": stated.get("maximumAbsoluteError"),
        "maxRelativeError": stated.get("maximumRelativeError"),
        "passed": run.status == "passed",
    }


def _artifacts(facts: Facts, run: Manifest) -> list[Artifact]:
    logs = run.spec.get("evidence", {}).get("logs", {}).get("digest")
    return [_artifact(facts, digest, digest == logs) for digest in sorted(run.named_blobs)]


def _artifact(facts: Facts, digest: str, is_log: bool) -> Artifact:
    stored = facts.log.find(BlobEntry, digest) if facts.stores_blob(digest) else None
    return {
        "digest": digest,
        "role": "log" if is_log else "samples",
        "held": stored is not None,
        "mediaType": "application/octet-stream",
        "sizeBytes": stored.entry.size if stored else None,
        "uri": f"{API}/blobs/{digest}" if stored else None,
        "availability": "public" if stored else "unavailable",
    }


def _samples(facts: Facts, run: Assessment, reruns: list[RerunOfClaim]) -> list[Samples]:
    """The run's own samples, then those of its latest reruns, evenly thinned for a plot."""
    own = run.record.spec.get("timing", {}).get("rawSamples", {}).get("digest", "")
    named = {} if caveats(run)["unsound"] else {run.record.digest: own}
    named |= {r["run"]: r["samples"] or "" for r in reruns[-MAX_PLOTS:]}
    by_queued = {r["run"] for r in reruns if r["measuredClock"] in ("queued", "call")}
    series: list[Samples] = []
    for of_run, digest in named.items():
        with suppress(Invalid):  # They are not stored, or are in another harness's format.
            document = facts.document(digest, "samples")
            times = document["timeNs"] if of_run in by_queued else samples.run_times(document)
            count = len(times)
            is_attested = run.produced or of_run != run.record.digest
            if is_attested and document["version"] == 1 and facts.rules.discounts_unsound_times:
                times = [ns for ns in times if ns > CLAMPED_NS]
            counts = count, count - len(times)
            series += [_thinned(of_run, digest, *counts, times)] if times else []
    return series


def _thinned(run: str, digest: str, count: int, clamped: int, times: list[int]) -> Samples:
    shown = times[:: -(-len(times) // MAX_POINTS)]
    return {"run": run, "digest": digest, "count": count, "clamped": clamped, "timeNs": shown}


def _measurements(facts: Facts, run: Assessment) -> list[Json]:
    """The manifest's `measurements`, after its latencies in the same form."""
    timing = run.record.spec.get("timing", {})
    counted = {"sampleCount": timing.get("samples")}
    # Where the mean is sound, the lowest samples may still have been clamped.
    may_be_clamped = run.produced and facts.rules.discounts_unsound_times
    return [
        {"metric": "latency", "statistic": statistic, "unit": "ns", "value": value, **counted}
        for statistic, value in timing.get("latencyNs", {}).items()
        if statistic != "confidence95"
        and not (may_be_clamped and statistic in ("minimum", "p05") and value <= CLAMPED_NS)
    ] + [{"sampleCount": None, **each} for each in run.record.spec.get("measurements", ())]
