"""Lists of records: by kind, by search, and by cohort."""

import math
from collections.abc import Sequence

from ledger.core.errors import NotFound
from ledger.policy.assessment import Assessment
from ledger.protocol.replies.lists import (
    CohortPage,
    ListedRecord,
    RankedRun,
    RecordPage,
    RevisionSummary,
    RunSummary,
    SearchPage,
    Summary,
)
from ledger.records import comparison
from ledger.records.manifest import IMPLEMENTATION, OPERATION, RUN, Manifest
from ledger.records.states import LEVELS
from ledger.service.index import preloading, search_query
from ledger.service.read import facets, references, runs
from ledger.service.read.cohort_ranks import Ranking
from ledger.service.read.standing import standing
from ledger.service.transaction import Transaction
from ledger.store.cohorts import Cohort


def records(tx: Transaction, kind: str | None, cursor: int | None, limit: int) -> RecordPage:
    """Whole manifests, newest first, with their entries."""
    digests, following = _page(tx, tx.catalogue.records(kind, cursor, limit + 1), limit)
    tx.log.preload(digests)
    return {"records": [_listed(tx, d) for d in digests], "next": following}


def search(tx: Transaction, text: str, cursor: int | None, limit: int) -> SearchPage:
    """What a digest, a prefix or an id names comes first; then what has all the words.

    The cursor is a position in the log or, if the results are sorted by time, a number to skip.
    """
    query = search_query.parse(text)
    counts = facets.counts(tx.catalogue.matches(query.terms) if query.terms else [])
    if not counts["total"]:
        found, following = [], None
    elif query.by_time:
        found = tx.catalogue.fastest(query.terms, cursor or 0, limit)
        following = end if (end := (cursor or 0) + limit) < counts["total"] else None
    else:
        found, following = _page(tx, tx.catalogue.search(query.terms, cursor, limit + 1), limit)
    named = references.candidates(tx, text)
    counts["total"] = counts["total"] or len(named)
    notices = query.notices + [search_query.no_such_filter(x) for x in query.unknown if not named]
    results = summaries(tx, list(dict.fromkeys(named * (cursor is None) + found)))
    notices += _contradictions(query.filters) if not results else []
    return {"query": text, "results": results, "next": following, "notices": notices, **counts}


def _contradictions(filters: Sequence[tuple[str, str]]) -> list[str]:
    kinds = [x for x in search_query.CHOICES["kind"] if x != "run" and ("kind", x) in filters]
    of_runs = [name for name, value in filters if name in ("gpu", "class") or value in LEVELS]
    return [
        f"`{name}:` is about a run, so it finds no {kind}." for name in of_runs for kind in kinds
    ]


def cohort(tx: Transaction, ref: str, offset: int | None, limit: int) -> CohortPage:
    """The ranking that a run belongs to, best first. With no offset, the page that has the run."""
    run = tx.assessor.assess(references.resolve(tx, ref, RUN))
    if (own := runs.cohort_of(runs.measurement(tx.facts, run))) is None:
        raise NotFound("the run's workload is not stored, so it belongs to no cohort")
    if offset is not None:
        return ranked(tx, own, offset, limit)
    figure = None if run.unranked else comparison.primary(run.record)
    value = comparison.rank_value(figure.to_json()) if figure else -math.inf
    ranking = Ranking(tx, own)
    offset, ranks = ranking.page_with(run.record.digest, value, limit)
    return _cohort_page(tx, own, ranking.size, offset, ranks)


def ranked(tx: Transaction, which: Cohort, offset: int, limit: int) -> CohortPage:
    ranking = Ranking(tx, which)
    ranks = ranking.page(offset, limit)
    return _cohort_page(tx, which, ranking.size, offset, ranks)


def _cohort_page(
    tx: Transaction, which: Cohort, size: int, offset: int, ranks: dict[str, int]
) -> CohortPage:
    listed: list[RankedRun] = [
        {**run_summary(tx, run), "rank": ranks[run.record.digest]}
        for run in assess_all(tx, list(ranks))
    ]
    return {
        "comparisonKey": (listed[0]["comparisonKey"] if listed else None) or which.key,
        "cohortKey": which.key,
        "class": which.run_class,
        "size": size,
        "offset": offset,
        "runs": listed,
        "next": end if (end := offset + len(ranks)) < size else None,
    }


def assess_all(tx: Transaction, digests: Sequence[str]) -> list[Assessment]:
    preloading.with_runs(tx, digests)
    return list(map(tx.assessor.assess, digests))


def summaries(tx: Transaction, digests: Sequence[str]) -> list[Summary]:
    return [_summary(tx, assessment) for assessment in assess_all(tx, digests)]


def run_summary(tx: Transaction, run: Assessment) -> RunSummary:
    revision = tx.facts.record(run.record.revision, IMPLEMENTATION)
    return {
        **_heading(run),
        **runs.measurement(tx.facts, run),
        "operation": _operation(tx, revision) if revision else None,
        "operationDigest": revision.operation if revision else None,
        "implementation": run.record.revision,
        "implementationTitle": revision.title if revision else None,
        "authors": revision.authors if revision else [],
    }


def revision_summary(tx: Transaction, revision: Assessment) -> RevisionSummary:
    best = revision.best
    return {
        **_heading(revision),
        "authors": revision.record.authors,
        "operation": _operation(tx, revision.record),
        "operationDigest": revision.record.operation,
        "hardware": runs.measurement(tx.facts, best)["hardware"] if best else None,
    }


def _summary(tx: Transaction, assessment: Assessment) -> Summary:
    if assessment.record.kind == RUN:
        return run_summary(tx, assessment)
    if assessment.record.kind == IMPLEMENTATION:
        return revision_summary(tx, assessment)
    return _heading(assessment)


def _heading(assessment: Assessment) -> Summary:
    record = assessment.record
    return {
        "digest": record.digest,
        "kind": record.kind,
        "name": record.name,
        "title": record.title,
        **standing(assessment),
    }


def _listed(tx: Transaction, digest: str) -> ListedRecord:
    entry = tx.facts.entry(digest).entry
    return {"digest": digest, "manifest": tx.facts.need(digest).value, "entry": entry.to_json()}


def _operation(tx: Transaction, revision: Manifest) -> str | None:
    operation = tx.facts.record(revision.operation, OPERATION)
    return operation.title if operation else None


def _page(tx: Transaction, digests: list[str], limit: int) -> tuple[list[str], int | None]:
    """The first `limit` of these, and a cursor only if there are more."""
    return digests[:limit], tx.facts.entry(digests[limit - 1]).index if digests[limit:] else None
