"""What has happened to a record, or to the kernels of an operation or a project."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ledger.core.errors import NotFound
from ledger.policy.assessment import Assessment
from ledger.policy.reruns import Rerun
from ledger.protocol import wording
from ledger.records.manifest import IMPLEMENTATION, OPERATION, PROJECT, RUN, Manifest
from ledger.service.index.spellings import facet
from ledger.service.read import changes, history, listing, references, runs
from ledger.service.read.standing import standing
from ledger.service.transaction import Transaction

MAX_EVENTS = 50
_RECORDS_READ = 20
_DISPUTED = "Disputed"
_FLAWS = ("disputed", "refuted", "retracted", "superseded")


class Event(NamedTuple):
    """One entry of the log. `summary` ends with the standing that `record` has now."""

    position: int
    at: str
    title: str
    summary: str
    record: Manifest


class Feed(NamedTuple):
    """`subject` is a record's digest or a project's slug. The newest event comes first."""

    subject: str
    title: str
    events: list[Event]


def feed(tx: Transaction, ref: str) -> Feed:
    """A project need not have a record, and its slug then names it."""
    record = None
    with suppress(NotFound):
        record = tx.facts.need(references.resolve(tx, ref))
    digests = [record.digest] if record else []
    if record is None or record.kind == PROJECT:
        digests += _latest(tx, facet("project", record.name if record else ref))
    elif record.kind == OPERATION:
        digests += _latest(tx, facet("op", record.digest))
    if not digests:
        raise NotFound(f"the ledger has no record or project called {ref!r:.200}")
    found = (event for each in listing.assess_all(tx, digests) for event in _events(tx, each))
    # One entry may bear on several records, and is told once. A dispute wins, and then a revision.
    events = {event.position: event for event in sorted(found, key=_tells_of_a_dispute)}
    newest = [events[index] for index in sorted(events, reverse=True)[:MAX_EVENTS]]
    return Feed(record.digest, record.title, newest) if record else Feed(ref, ref, newest)


def _tells_of_a_dispute(event: Event) -> bool:
    return event.title.startswith(_DISPUTED)


def _latest(tx: Transaction, term: str) -> list[str]:
    """Old records come too if something is wrong with them, since that is what a reader awaits."""
    flawed, kinds = [facet("level", word) for word in _FLAWS], ("run", "implementation")
    return [
        digest
        for kind in kinds
        for more in ([], [flawed])
        for digest in tx.catalogue.search(
            [[term], [facet("kind", kind)], *more], None, _RECORDS_READ
        )
    ]


def _events(tx: Transaction, found: Assessment) -> Iterator[Event]:
    record, logged = found.record, tx.facts.entry(found.record.digest)
    has_level = record.kind in (RUN, IMPLEMENTATION)
    now = f" It is now {wording.standing(standing(found))}." if has_level else ""

    def event(index: int, at: str, what: str, detail: str) -> Event:
        return Event(index, at, f"{what}: {record.title}", detail + now, record)

    if not found.produced:
        yield event(logged.index, logged.entry.at, "Published", f"By {logged.entry.publisher}.")
    own = history.corrections_of(tx.facts, record.digest)
    said = [changes.as_change(wording.correction(each), each) for each in own]
    for change in (*said, *changes.of(tx.assessor, found)):
        yield event(change["index"], change["at"], change["what"], f"Reason: {change['reason']}")
    for rerun in _reruns(tx, found) if has_level else ():
        what = _DISPUTED if tx.assessor.is_against(rerun, record) else "Rerun"
        detail = f"{rerun.grant.operator} found it {wording.found(runs.rerun_view(rerun))}."
        yield event(rerun.logged.index, rerun.logged.entry.at, what, f"An attestor of {detail}")


def _reruns(tx: Transaction, found: Assessment) -> Sequence[Rerun]:
    if found.record.kind == RUN:
        past = [*filter(None, [found.produced]), *(rerun for rerun, _ in found.reruns)]
    else:
        of_kernel = tx.assessor.history(found.record).reruns
        past = [rerun for rerun in of_kernel if changes.bears_on(tx.assessor, rerun, found.record)]
    # Of one statement's runs, a dispute is told before the suite's run, and that before a case.
    return [*past[::-1][:MAX_EVENTS], *found.disputes]
