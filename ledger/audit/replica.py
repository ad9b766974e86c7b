"""An auditor's own copy of a log, from which the next audit resumes."""

import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from ledger.core.canonical import digest_of, sha256, short
from ledger.core.errors import CouldNotCheck, Invalid
from ledger.local import files, locking, user_folders
from ledger.policy.facts import MAX_DOCUMENT_BYTES
from ledger.records.trust import Trust
from ledger.replication.follow import Advance, follow
from ledger.replication.source import LogSource, read_checkpoint
from ledger.service.transaction import Transaction
from ledger.store.blobs import FolderBlobs
from ledger.store.database import REVISION, Sqlite

_DATABASE, _BLOBS = "log.db", "blobs"

Task = TypeVar("Task")
Result = TypeVar("Result")


class Replica(NamedTuple):
    """A checked log, where it is kept, and how many of its entries are new."""

    tx: Transaction
    folder: Path
    new: int


@contextmanager
def updated(
    source: LogSource,
    trust: Trust,
    advance: Advance,
    *,
    state: Path | None = None,
    full: bool = False,
    seen: Sequence[str] = (),
) -> Iterator[Replica]:
    """Bring the copy of a source up to date, and give the checked log.

    One checkpoint is remembered for a ledger, so two sources that disagree are caught. Each source
    has its own copy, so that none passes on the strength of files that another served.
    """
    home = (state or user_folders.state() / "audits") / _name(trust)
    folder, last = home / short(sha256(source.name.encode(errors="replace"))), home / "checkpoint"
    with locking.locked(home / "lock"):
        if full and folder.exists():
            shutil.rmtree(folder)
        files.make_folder(folder, 0o700)
        remembered = [read_checkpoint(last)] if last.exists() else []
        blobs = _DocumentCache(folder / _BLOBS, source)
        with closing(Sqlite(folder / _DATABASE, private=True)) as database:
            if database.revision() != REVISION:
                database.migrate()
            with database.write() as connection:
                tx = Transaction(connection, blobs, trust)
                tx.audit.drop_serving_indexes()
                before = tx.log.size()
                signed = follow(tx, source, advance, remembered, seen)
            files.write(last, signed.encode())
            tx.finish(database)
            with database.read() as connection:
                tx = Transaction(connection, blobs, trust)
                yield Replica(tx, folder, tx.log.size() - before)


def in_child(
    folder: Path, trust: Trust, work: Callable[[Transaction, Task], Result], task: Task
) -> Result:
    """Do a task, in a child process, on a copy that its parent holds open."""
    with _opened(folder).read() as connection:
        return work(Transaction(connection, FolderBlobs(folder / _BLOBS), trust), task)


@cache
def _opened(folder: Path) -> Sqlite:
    return Sqlite(folder / _DATABASE, private=True)


def _name(trust: Trust) -> str:
    """An audit that waits for witnesses lags one that does not, so the two remember apart."""
    witnesses = sorted(map(str, trust.witnesses)) if trust.quorum else []
    keys = [trust.origin, str(trust.log_key), str(trust.root_key)]
    return short(digest_of([*keys, trust.quorum, witnesses]))


class _DocumentCache(FolderBlobs):
    """Keeps only the blobs that the policy is likely to read, and fetches any other again."""

    def __init__(self, folder: Path, source: LogSource) -> None:
        super().__init__(folder)
        self._source = source

    def put(self, data: bytes) -> None:
        if len(data) <= MAX_DOCUMENT_BYTES and re.match(rb"\s*\{", data):
            super().put(data)

    def get(self, digest: str) -> bytes:
        try:
            return super().get(digest)
        except CouldNotCheck:
            return self._fetch(digest)

    def _fetch(self, digest: str) -> bytes:
        # Not Invalid, which the policy takes to mean that a rerun does not count.
        try:
            data = self._source.content(digest, MAX_DOCUMENT_BYTES)
        except Invalid as error:
            raise CouldNotCheck(str(error)) from error
        if data is None:
            raise CouldNotCheck(f"{self._source.name} no longer gives the bytes of {digest}")
        return data

    def _write(self, name: str, data: bytes) -> None:
        """Not synced: what a crash damages is fetched again."""
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
