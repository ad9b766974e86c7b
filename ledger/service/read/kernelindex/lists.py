"""The list of runs, in the shape that KernelIndex's clients expect."""

from datetime import datetime

from ledger.core.errors import Invalid
from ledger.formats import cells
from ledger.policy.assessment import Assessment
from ledger.protocol.replies.kernelindex import ListedRun, RunList
from ledger.protocol.replies.standing import standing_in
from ledger.records.manifest import IMPLEMENTATION, OPERATION
from ledger.records.quantities import timestamp
from ledger.records.states import RunStatus
from ledger.service.index import indexer, search_terms, spellings
from ledger.service.read import listing, references
from ledger.service.read.kernelindex import common
from ledger.service.transaction import Transaction
from ledger.store.catalogue import RunFilter


def runs(
    tx: Transaction,
    operation: str | None,
    hardware: str | None,
    source: str | None,
    status: RunStatus | None,
    since: str | None,
    cursor: str | None,
    limit: int,
) -> RunList:
    """The latest observed first. A cursor is the digest of the last run seen."""
    wanted = RunFilter(
        operation and references.resolve(tx, operation, OPERATION),
        hardware and spellings.chip(hardware),
        source and indexer.searchable(source),
        status,
        _seconds(cells.moment(since)) if since else None,
    )
    digests = tx.catalogue.observed(wanted, _place(tx, cursor) if cursor else None, limit + 1)
    return {
        "runs": [_listed(tx, run) for run in listing.assess_all(tx, digests[:limit])],
        "nextCursor": digests[limit - 1] if digests[limit:] else None,
        "generatedAt": timestamp(),
    }


def _place(tx: Transaction, cursor: str) -> tuple[float, int]:
    run = tx.facts.record(cursor)
    if run is None or "observedAt" not in run.spec:
        raise Invalid("the cursor is not a reply's `nextCursor`")
    return _seconds(run.spec["observedAt"]), tx.facts.entry(cursor).index


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()


def _listed(tx: Transaction, run: Assessment) -> ListedRun:
    facts, line = tx.facts, listing.run_summary(tx, run)
    revision = facts.record(run.record.revision, IMPLEMENTATION)
    operation = common.operation_of(facts, run.record)
    entry = facts.entry(line["digest"]).entry
    return {
        **standing_in(line),
        "id": next(iter(entry.aliases), line["digest"]),
        "digest": line["digest"],
        "operation": search_terms.slugs(facts, operation)[0] if operation else "",
        "implementation": search_terms.slugs(facts, revision)[0] if revision else "",
        "hardware": line["hardware"] or "",
        "status": line["status"],
        "primary": line["primary"],
        "evidence": line["level"],
        "sourceAvailable": bool(revision and facts.source(revision)),
        "source": entry.source or line["class"],
        "observedAt": line["observedAt"],
    }
