"""The records broken, runs imported and runs corrected in the last 30 days."""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise, product

from ledger.formats import cells
from ledger.protocol.backend import MAX_PAGE
from ledger.protocol.replies.kernelindex_routes import (
    CorrectionNews,
    ImportNews,
    Interests,
    News,
    NewsFeed,
    RecordNews,
)
from ledger.records.entry import StatementEntry
from ledger.records.manifest import IMPLEMENTATION, RUN, Manifest
from ledger.records.quantities import timestamp
from ledger.service.index import preloading, spellings
from ledger.service.read import history
from ledger.service.read.kernelindex import bests, common, results, totals
from ledger.service.transaction import Transaction

_WINDOW = timedelta(days=30)
_ANYONE: Interests = {"cohort": None, "operation": None, "projects": [], "gpu": None, "models": []}


def feed(tx: Transaction, since: str | None) -> NewsFeed:
    start = datetime.now(UTC) - _WINDOW
    start = max(start, datetime.fromisoformat(cells.moment(since))) if since else start
    news: list[News] = [*_records(tx, start), *_imports(tx, start), *_corrections(tx, start)]
    news.sort(key=_moment, reverse=True)
    by_day = groupby(news, lambda entry: _moment(entry).date().isoformat())
    return {
        "illustrative": False,
        "days": [{"date": date, "entries": list(entries)} for date, entries in by_day],
        "generatedAt": timestamp(),
    }


def _moment(entry: News) -> datetime:
    return datetime.fromisoformat(entry["at"]).astimezone(UTC)


def _records(tx: Transaction, since: datetime) -> Iterator[RecordNews]:
    """A record is dated by when it was observed. The first run of a cohort breaks none."""
    for cohort in tx.cohorts.observed_since(since.timestamp(), MAX_PAGE):
        for best, previous in pairwise(bests.of(tx, cohort)):
            if datetime.fromisoformat(best["at"]) < since:
                break
            run = tx.facts.need(best["runId"])
            yield {
                **best,
                **bests.place(tx, run.digest),
                "kind": "record",
                "match": _interests(tx, run),
                "project": results.kernel(tx, run.revision)["project"],
                "previous": previous,
            }


def _imports(tx: Transaction, since: datetime) -> Iterator[ImportNews]:
    """One for each source and day."""
    midnight = since.replace(hour=0, minute=0, second=0, microsecond=0)
    later = (midnight + timedelta(days=n + 1) for n in range(_WINDOW.days + 1))
    for start, end in pairwise(sorted({_position(tx, moment) for moment in (since, *later)})):
        measured = tx.catalogue.totals(start, end)
        for slug, found in totals.grouped(measured, lambda each: each.source):
            last = history.published(tx.facts, totals.latest(found))
            credit = last["provenance"]
            yield {
                "kind": "import",
                "at": last["at"],
                "match": _ANYONE,
                "source": {"slug": slug, "name": credit["source"]["name"] if credit else slug},
                "runs": sum(each.runs for each in found),
                "firstRecords": tx.cohorts.begun(slug, start, end),
                "operations": len(totals.operations(found)),
                "hardware": totals.gpus(found),
            }


def _position(tx: Transaction, moment: datetime) -> int:
    """That of the first entry which was logged at this moment or later."""

    def logged_at(position: int) -> datetime:
        return datetime.fromisoformat(next(tx.log.scan(position, position + 1)).entry.at)

    return bisect_left(range(tx.log.size()), moment, key=logged_at)


def _corrections(tx: Transaction, since: datetime) -> Iterator[CorrectionNews]:
    """Those that are still in force. A revision's is told of each of its runs."""
    facts, start = tx.facts, _position(tx, since)
    tx.log.preload(latest := tx.catalogue.statements("correction", None, MAX_PAGE))
    signed = filter(None, (tx.log.find(StatementEntry, digest) for digest in latest))
    subjects = dict.fromkeys(e.statement.subject for e in signed if e.body and e.index >= start)
    for subject in filter(None, (facts.record(d, RUN, IMPLEMENTATION) for d in subjects)):
        runs = [subject.digest] if subject.kind == RUN else preloading.runs_of(tx, [subject.digest])
        said = history.corrections_of(facts, subject.digest)
        for correction, run in product(said, map(facts.need, runs)):
            if correction["action"] in ("retract", "supersede") and correction["index"] >= start:
                yield {
                    "kind": "correction",
                    "at": correction["at"],
                    "match": _interests(tx, run),
                    "runId": run.digest,
                    "action": "retracted" if correction["action"] == "retract" else "superseded",
                    "reason": correction["reason"],
                    "operation": common.slugged(common.operation_of(facts, run)),
                    "implementation": common.slugged_revision(facts, run.revision),
                }


def _interests(tx: Transaction, run: Manifest) -> Interests:
    place = bests.place(tx, run.digest)
    project = results.kernel(tx, run.revision)["project"]["slug"]
    return {
        **_ANYONE,
        "cohort": place["cohortKey"] or None,
        "operation": place["operation"]["slug"] or None,
        "projects": [project] if project else [],
        "gpu": totals.gpu_slug(spellings.chip(place["hardware"])) or None,
    }
