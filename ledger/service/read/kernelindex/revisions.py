"""The reply for one revision, which KernelIndex calls an implementation."""

from ledger.protocol.replies.kernelindex import RevisionDetail
from ledger.protocol.replies.standing import flaws
from ledger.records.manifest import OPERATION
from ledger.service.read import show, source_code
from ledger.service.read.kernelindex import common, results, usage
from ledger.service.read.kernelindex.common import LISTED
from ledger.service.transaction import Transaction


def implementation(
    tx: Transaction, digest: str, include_source: bool, offset: int = 0
) -> RevisionDetail:
    assessment = show.assess(tx, digest)
    revision, view = assessment.record, show.revision(tx, assessment, LISTED, offset)
    entry_point, support = revision.spec["callable"], revision.spec["support"]
    licensing, provenance = revision.spec["licensing"], common.provenance(view, revision)
    operation = common.named(tx.facts.record(revision.operation, OPERATION))
    upstream, replaced = revision.spec["projectRevision"], view["corrections"][::-1]
    return {
        **common.detail(view),
        "illustrative": False,
        "implementation": {
            **common.named_revision(tx.facts, revision),
            "id": digest,
            "supersededById": next((c["replacement"] for c in replaced if c["replacement"]), None),
        },
        "project": common.project(tx, revision),
        "operation": operation,
        "usage": usage.usage(revision),
        "interface": {
            "language": entry_point["language"],
            "symbol": entry_point.get("symbol"),
            "framework": entry_point.get("interface"),
            "sourcePath": entry_point.get("path"),
        },
        "support": {
            "hardware": support.get("productsTested", []),
            "architectures": support["hardwareArchitectures"],
            "dtypes": support["dtypes"],
            "layouts": support.get("layouts", []),
            "axes": support.get("axes", []),
            "measuredOn": view["measuredOn"],
        },
        "source": {
            "available": view["source"] is not None,
            "kernel": view["source"],
            "url": upstream.get("repository"),
            "commit": upstream.get("commit"),
            "treeDigest": upstream.get("treeDigest"),
        },
        "license": {
            "declared": licensing.get("declared"),
            "concluded": licensing.get("concluded"),
            "evidencePath": licensing.get("evidence", {}).get("path"),
        },
        "trust": {
            "evidence": view["level"],
            "summary": " ".join(assessment.reasons),
            "disputed": view["disputed"],
            "refuted": view["refuted"],
            "best": next(results.of(tx, [view["best"]])) if view["best"] else None,
        },
        "standing": {"records": sum(run["rank"] == 1 for run in view["runs"])},
        "limitations": [*flaws(view), *support.get("axes", [])],
        "verified": view["verified"],
        "disputes": view["disputes"],
        "disputeCount": view["disputeCount"],
        "refutedClaims": view["refutedClaims"],
        "refutedCount": view["refutedCount"],
        "bestResults": list(results.of(tx, view["runs"])),
        "resultCount": view["runCount"],
        "next": offset + LISTED if offset + LISTED < view["runCount"] else None,
        "provenance": provenance,
        "sourceCode": source_code.code(tx, revision, provenance["source"] or {}, include_source),
        "manifest": revision.value,
    }
