"""Copying all that one ledger stores into other storage: to move it, back it up or restore it."""

from collections.abc import Callable, Iterator
from typing import TypedDict

from ledger.core import b64
from ledger.core.errors import LedgerError
from ledger.service.index.indexer import CHUNK
from ledger.service.instance import Instance
from ledger.service.transaction import Transaction
from ledger.store import storage

Advance = Callable[[int], None]


class Copied(TypedDict):
    entries: int
    rootHash: str


def copy(
    source: Instance,
    target: Instance,
    advance: Advance,
    check: Callable[[Transaction], None],
    *,
    skip_damaged: bool = False,
    is_restore: bool = False,
) -> Copied:
    """Replace the target's tables, in one transaction, with one snapshot of the source's.

    Blobs are added first and deleted last, so the target never names one that it lacks. `check`
    sees the target as it was, with the write lock held, and may refuse. In a restore, a target
    that has a log keeps its own accounts, tokens and quotas and, if the log is the same, its queue.
    """
    target.database.migrate()
    with source.database.read() as reading, target.database.write() as writing:
        check(before := Transaction(writing, target.blobs, target.trust))
        old, taken_down = Transaction(reading, source.blobs, source.trust), []
        kept: set[str] = set()
        if is_restore and before.log.size():
            is_same_log = before.log.size() == old.log.size() and is_prefix(before, source)
            kept = storage.ACCESS | storage.QUEUE if is_same_log else storage.ACCESS
        for digest, data in blobs(old, advance, skip_damaged):
            if data is None:
                taken_down.append(digest)
            else:
                target.blobs.put(data)
        storage.copy_tables(reading, writing, kept)
        new = Transaction(writing, target.blobs, target.trust)
        new.index.mark_replaced()
        new.check_tree(size := old.log.size())
        root = new.checkpoint()[0].root
    for digest in taken_down:
        target.blobs.delete(digest)
    return {"entries": size, "rootHash": b64.encode(root)}


def blobs(
    tx: Transaction, advance: Advance, skip_damaged: bool
) -> Iterator[tuple[str, bytes | None]]:
    """Each blob's digest with its bytes, or with None if it was taken down."""
    for start in range(0, tx.log.size(), CHUNK):
        for row in (rows := tx.log.rows(start, start + CHUNK)):
            try:
                if (logged := row.parse()).entry.TYPE == "blob":
                    is_gone = tx.facts.taken_down(logged.digest)
                    yield logged.digest, None if is_gone else tx.log.blob(logged.digest)
            except LedgerError:
                if not skip_damaged:
                    raise
        advance(len(rows))


def is_prefix(earlier: Transaction, later: Instance) -> bool:
    """Whether one log holds nothing that another lacks."""
    size = earlier.log.size()
    with later.read() as tx:
        return not size or (size <= tx.log.size() and earlier.root_at(size) == tx.root_at(size))
