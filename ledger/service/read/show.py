"""One record with its level, reruns, rank and remarks, as `kledger show` gives it."""

from typing import NamedTuple

from ledger.policy.assessment import Assessment
from ledger.policy.levels import Assessor
from ledger.policy.reruns import Rerun
from ledger.protocol.backend import MAX_PAGE
from ledger.protocol.replies.records import RecordView, RevisionView, RunView
from ledger.records import comparison
from ledger.records.manifest import ENVIRONMENT, IMPLEMENTATION, RUN
from ledger.service.index import preloading
from ledger.service.read import changes, history, remarks, runs
from ledger.service.read.standing import standing
from ledger.service.transaction import Transaction


def assess(tx: Transaction, digest: str) -> Assessment:
    preloading.with_runs(tx, [digest])
    return tx.assessor.assess(digest)


def record(tx: Transaction, digest: str, limit: int = MAX_PAGE) -> RecordView:
    """At most `limit` notes, reports and runs, each with its total."""
    assessment = assess(tx, digest)
    if assessment.record.kind == RUN:
        return run(tx, assessment, limit)
    if assessment.record.kind == IMPLEMENTATION:
        return revision(tx, assessment, limit)
    return _any_record(tx, assessment, limit)


def run(tx: Transaction, assessment: Assessment, limit: int, shown: slice = slice(None)) -> RunView:
    """`shown` is the part of its reruns, and of its unanswered leases, to list."""
    measured = runs.measurement(tx.facts, assessment)
    return {
        **_any_record(tx, assessment, limit),
        **measured,
        **runs.Ranker(tx).rank(assessment, measured),
        **runs.attempts(assessment, shown),
    }


def revision(tx: Transaction, assessment: Assessment, limit: int, offset: int = 0) -> RevisionView:
    """`offset` skips the fastest runs."""
    row = runs.Ranker(tx).row
    all_runs, products, disputes = tx.assessor.once(_all_runs, assessment.record.digest)
    # These are ranked first: they come fastest first, so a cohort is counted through only once.
    listed = [row(run) for run in all_runs[offset : offset + limit]]
    source = tx.facts.source(assessment.record)
    return {
        **_any_record(tx, assessment, limit),
        "disputed": bool(disputes),
        "verified": [runs.support_view(assessment, each) for each in assessment.support[:limit]],
        "disputes": list(map(runs.rerun_view, disputes[:limit])),
        "disputeCount": len(disputes),
        "refutedClaims": list(map(row, assessment.refuted_claims[:limit])),
        "refutedCount": len(assessment.refuted_claims),
        "source": source.value if source else None,
        "best": {**row(assessment.best), **runs.caveats(assessment)} if assessment.best else None,
        "runs": listed,
        "runCount": len(all_runs),
        "measuredOn": sorted(products),
    }


class _AllRuns(NamedTuple):
    fastest_first: list[Assessment]
    products: set[str]
    disputes: list[Rerun]


def _all_runs(assessor: Assessor, revision: str) -> _AllRuns:
    facts, found = assessor.facts, sorted(assessor.runs_of(revision), key=_fastest_first)
    named = {run.record.environment for run in found}
    environments = filter(None, (facts.record(digest, ENVIRONMENT) for digest in named))
    disputes = assessor.assess(revision).disputes
    if not facts.rules.revisions_share_standing:
        # Policy 1 disputes only runs, but whoever reads about a revision needs to know of them.
        disputes = list({d.run.digest: d for run in found for d in run.disputes}.values())
    return _AllRuns(found, {each.hardware["product"] for each in environments}, disputes)


def _any_record(tx: Transaction, assessment: Assessment, limit: int) -> RecordView:
    digest = assessment.record.digest
    notes = remarks.page(tx, "note", digest, None, limit)
    reports = remarks.page(tx, "report", digest, None, limit)
    return {
        "digest": digest,
        "kind": assessment.record.kind,
        "manifest": assessment.record.value,
        "evidence": {
            "level": assessment.level,
            "reasons": assessment.reasons,
            "policy": tx.facts.authority.policy,
            "treeSize": tx.log.size(),
        },
        **standing(assessment),
        "missing": assessment.missing,
        "published": history.published(tx.facts, digest),
        "corrections": history.corrections_of(tx.facts, digest),
        "changes": changes.of(tx.assessor, assessment),
        "notes": notes["items"],
        "noteCount": notes["total"],
        "reports": reports["items"],
        "reportCount": reports["total"],
    }


def _fastest_first(run: Assessment) -> tuple[bool, float]:
    figure = comparison.primary(run.record)
    ns = figure.nanoseconds if figure else None
    return ns is None or bool(run.unranked), ns or 0
