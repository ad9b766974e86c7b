"""Replaying entries into a database that believes nothing else: for fsck, audit and mirror.

All entries are copied before any is judged, since a later takedown excuses missing bytes.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice

from ledger.core import strictjson
from ledger.core.canonical import Json, canonical
from ledger.core.errors import Invalid, LedgerError, located
from ledger.policy import admission
from ledger.records import entry
from ledger.records.entry import Logged
from ledger.service.indexer import CHUNK
from ledger.service.instance import Transaction
from ledger.store import audit, sql
from ledger.store.log import Stored, filing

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


def copy(
    tx: Transaction,
    start: int,
    entries: Sequence[bytes],
    body_of: Bodies,
    checked: Mapping[int, tuple[bytes, sql.Row]] = {},
) -> list[str]:
    """Check the next entries against their contents. Store them all, or return their problems.

    `checked` has the body and the filing of those that `check_records` has passed.
    """
    rows, filings, problems = [], [], []
    for index, encoded in enumerate(entries, start):
        body: bytes | None
        if index in checked:
            body, filed = checked[index]
        else:
            try:
                with located(f"entry {index}"):
                    logged = _read(index, encoded, body_of)
            except Invalid as error:
                problems.append(str(error))
                continue
            body, filed = logged.body, filing(logged)
        rows.append(Stored(index, encoded, body))
        filings.append(filed)
    if not problems:
        tx.log.store(rows, filings)
    return problems


def check_records(start: int, entries: Sequence[bytes], bodies: Sequence[bytes]) -> list[sql.Row]:
    """The filings of the records among these entries that are sound. It needs no database."""
    filings = []
    for index, encoded in enumerate(entries, start):
        if _RECORD in encoded:
            with suppress(LedgerError):
                logged = _read(index, encoded, lambda at, _: bodies[at - start])
                if logged.entry["type"] == "record":
                    filings.append(filing(logged))
    return filings


def judge(tx: Transaction, start: int) -> Iterator[str]:
    """The problems of the copied entries from `start` on, as publishing would have found them."""
    for again, before in audit.repeats(tx.log.connection, start, tx.log.size()):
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


def _read(index: int, encoded: bytes, body_of: Bodies) -> Logged:
    value = strictjson.loads(encoded)
    if canonical(value) != encoded:
        raise Invalid("it is not in canonical form")
    entry.validate(value)
    logged = Logged(index, value, body_of(index, value))
    entry.check_content(logged)
    return logged


def _refusals(tx: Transaction, entries: Iterable[Logged]) -> Iterator[str]:
    for logged in entries:
        try:
            admission.check(tx.facts, logged)
        except Invalid as error:
            yield f"entry {logged.index}: {error}"
