"""Runs side by side, in the shape that KernelIndex's clients expect."""

from collections.abc import Sequence

from ledger.protocol.replies.kernelindex_routes import Aligned, Compared
from ledger.service.read import comparing, runs
from ledger.service.read.kernelindex import common, results
from ledger.service.transaction import Transaction


def compare(tx: Transaction, refs: Sequence[str]) -> Aligned:
    found, ranker = comparing.compare(tx, refs), runs.Ranker(tx)
    assessed = [tx.assessor.assess(run["digest"]) for run in found["runs"]]
    rows = list(map(ranker.row, assessed))
    lines: list[Compared] = [
        {
            **result,
            "digest": row["run"],
            "hardware": row["hardware"] or "",
            "workloadLabel": row["workloadSummary"] or "",
            "comparisonKey": row["comparisonKey"] or "",
            "eligible": row["rank"] is not None,
            "ineligibleReasons": row["unranked"],
        }
        for row, result in zip(rows, results.of(tx, rows), strict=True)
    ]
    keys = [comparing.key_parts(tx.facts, run.record) for run in assessed]
    parts = {part: [key[part] for key in keys] for part in keys[0]}
    return {
        "illustrative": False,
        "runs": lines,
        "comparable": found["comparable"],
        "profile": common.profile(assessed[0].record) if found["comparable"] else None,
        "comparisonKey": rows[0]["cohortKey"] if found["comparable"] else None,
        "fields": [
            {"field": part, "material": True, "values": values, "differs": len(set(values)) > 1}
            for part, values in parts.items()
        ],
        "firstMaterialMismatch": found["difference"]["part"] if found["difference"] else None,
        "explanation": found["summary"],
        "missingIds": [],
        "policyVersion": str(tx.facts.authority.policy),
    }
