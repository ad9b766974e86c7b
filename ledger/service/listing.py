"""Lists of records: by kind, by search, and by cohort."""

from collections.abc import Sequence

from ledger.core.canonical import Json
from ledger.core.errors import NotFound
from ledger.policy.levels import Assessor, Evidence
from ledger.records.manifest import IMPLEMENTATION, OPERATION, RUN, Manifest
from ledger.service import preloading, references, views, words
from ledger.service.instance import Transaction
from ledger.service.standings import Standings
from ledger.store.cohorts import Cohort


def records(tx: Transaction, kind: str | None, cursor: int | None, limit: int) -> Json:
    """Whole manifests, newest first, with what their entries say."""
    digests = tx.catalogue.records(kind, cursor, limit)
    tx.log.preload(digests)
    items = [
        {"digest": d, "manifest": tx.facts.need(d).value, "entry": tx.facts.entry(d).entry}
        for d in digests
    ]
    return {"records": items, "next": _next(tx, digests, limit)}


def search(tx: Transaction, query: str, cursor: int | None, limit: int) -> Json:
    """What a digest, a prefix or an id names comes first; then what has all the words."""
    terms = words.of_query(query)
    found = tx.catalogue.search(terms, cursor, limit) if terms else []
    named = references.candidates(tx, query) if cursor is None else []
    results = summaries(tx, list(dict.fromkeys(named + found)))
    return {"query": query, "results": results, "next": _next(tx, found, limit)}


def cohort(tx: Transaction, ref: str, offset: int, limit: int) -> Json:
    """The ranking that a run belongs to, best first."""
    own = views.measurement(tx.facts, Assessor(tx.facts).assess(references.resolve(tx, ref, RUN)))
    if own["comparisonKey"] is None:
        raise NotFound("the run's workload is not held, so it belongs to no cohort")
    return ranked(tx, Cohort(own["comparisonKey"], own["class"]), offset, limit)


def ranked(tx: Transaction, which: Cohort, offset: int, limit: int) -> Json:
    places = Standings(tx, which)
    ranks = places.page(offset, limit)
    return {
        "comparisonKey": which.key,
        "class": which.run_class,
        "size": places.size,
        "runs": [line | {"rank": ranks[line["digest"]]} for line in summaries(tx, list(ranks))],
        "next": offset + limit if offset + limit < places.size else None,
    }


def summaries(tx: Transaction, digests: Sequence[str]) -> list[Json]:
    return [summary(tx, evidence) for evidence in assess_all(tx, digests)]


def assess_all(tx: Transaction, digests: Sequence[str]) -> list[Evidence]:
    preloading.with_runs(tx, digests)
    return list(map(Assessor(tx.facts).assess, digests))


def summary(tx: Transaction, evidence: Evidence) -> Json:
    """One line of a list."""
    record = evidence.record
    line: Json = {
        "digest": record.digest,
        "kind": record.kind,
        "name": record.name,
        "title": record.title,
        "level": evidence.level,
        "lifecycle": evidence.lifecycle,
    }
    if record.kind == IMPLEMENTATION:
        best = views.measurement(tx.facts, evidence.best) if evidence.best else {}
        line |= {"authors": record.authors, "operation": _operation(tx, record)}
        return line | {"hardware": best.get("hardware")}
    if record.kind != RUN:
        return line
    revision = tx.facts.record(record.spec["implementationDigest"], IMPLEMENTATION)
    return (
        line
        | views.measurement(tx.facts, evidence)
        | {
            "operation": _operation(tx, revision) if revision else None,
            "disputed": bool(evidence.disputes),
            "implementation": record.spec["implementationDigest"],
            "implementationTitle": revision.title if revision else None,
            "authors": revision.authors if revision else [],
        }
    )


def _operation(tx: Transaction, revision: Manifest) -> str | None:
    operation = tx.facts.record(revision.operation, OPERATION)
    return operation.title if operation else None


def _next(tx: Transaction, digests: Sequence[str], limit: int) -> int | None:
    return tx.facts.entry(digests[-1]).index if len(digests) == limit else None
