"""Replaying entries into a database that believes nothing else: for fsck, audit and mirror.

All entries are copied before any is judged, since a later takedown excuses missing bytes.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from ledger.core import strictjson
from ledger.core.canonical import Json, canonical
from ledger.core.errors import Invalid, LedgerError, located
from ledger.policy import admission
from ledger.records import entry
from ledger.records.entry import Logged
from ledger.service.indexer import CHUNK
from ledger.service.instance import Transaction
from ledger.store import audit, sql, untouched
from ledger.store.log import Stored, filing
from ledger.store.untouched import Ties

MAX_PROBLEMS = 50

_RECORD = b'"type":"record"'

# Gives the manifest or envelope that goes with the entry at an index.
Bodies = Callable[[int, Json], bytes | None]


def first_problems(stages: Iterable[Iterable[str]]) -> list[str]:
    """The problems of the first stage that has any. Later stages would only echo them."""
    for stage in stages:
        problems: list[str] = []
        try:
            problems.extend(islice(stage, MAX_PROBLEMS))
        except Invalid as error:
            problems.append(str(error))
        if problems:
            return problems
    return []


class Checked(NamedTuple):
    """What storing a sound entry needs, besides its bytes."""

    filing: sql.Row
    ties: Ties | None


def copy(
    tx: Transaction,
    start: int,
    entries: Sequence[bytes],
    body_of: Bodies,
    passed: Mapping[int, tuple[bytes, Checked]] = {},
) -> list[str]:
    """Check the next entries against their contents. Store them all, or return their problems.

    Those that `check_records` has `passed` are not checked again.
    """
    rows, sound, problems = [], [], []
    for index, encoded in enumerate(entries, start):
        try:
            body, checked = passed.get(index) or _check(index, encoded, body_of)
        except Invalid as error:
            problems.append(str(error))
        else:
            rows.append(Stored(index, encoded, body))
            sound.append(checked)
    if not problems:
        untouched.link(tx.log.connection, [checked.ties for checked in sound if checked.ties])
        tx.log.store(rows, [checked.filing for checked in sound])
    return problems


def check_records(
    start: int, entries: Sequence[bytes], bodies: Sequence[bytes]
) -> dict[int, Checked]:
    """The records among these entries that are sound, by index. It needs no database."""
    passed = {}
    for index, encoded in enumerate(entries, start):
        try:
            if _RECORD in encoded:
                passed[index] = _check(index, encoded, lambda at, _: bodies[at - start])[1]
        except LedgerError:
            continue
    return {index: checked for index, checked in passed.items() if checked.ties}


def judge(tx: Transaction, start: int) -> Iterator[str]:
    """The problems of the copied entries from `start` on, as publishing would have found them."""
    for again, before in audit.repeats(tx.log.connection, start):
        yield f"entry {again}: it logs again what entry {before} logged"
    for first in range(start, tx.log.size(), CHUNK):
        if topics := audit.topics_needing_authority(tx.log.connection, first, first + CHUNK):
            afresh(tx)
            tx.log.preload(topics=topics)
            yield from _refusals(tx, tx.log.scan(first, first + CHUNK))


def afresh(tx: Transaction) -> None:
    """Forget what has been read, so that a long pass needs little memory.

    Raises Invalid if the root's chain is broken, for then nothing else can be judged.
    """
    tx.log.forget()
    tx.look_again()
    _ = tx.facts.authority


def _check(index: int, encoded: bytes, body_of: Bodies) -> tuple[bytes | None, Checked]:
    with located(f"entry {index}"):
        value = strictjson.loads(encoded)
        if canonical(value) != encoded:
            raise Invalid("it is not in canonical form")
        entry.validate(value)
        logged = Logged(index, value, body_of(index, value))
        record = entry.check_content(logged)
    return logged.body, Checked(filing(logged), Ties.of(index, record) if record else None)


def _refusals(tx: Transaction, entries: Iterable[Logged]) -> Iterator[str]:
    for logged in entries:
        try:
            admission.check(tx.facts, logged)
        except Invalid as error:
            yield f"entry {logged.index}: {error}"
