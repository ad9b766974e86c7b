"""Keeping what transactions have read and concluded, so that later ones need not do it again.

A *memo* has one user at a time, so it needs no lock and is always of one prefix of the log. Its
next user first brings it up to date from the entries that have been logged since.
"""

from threading import Lock
from typing import NamedTuple

from ledger.records.entry import ROOT_TOPIC
from ledger.records.trust import Trust
from ledger.service.kept_assessor import KeptAssessor
from ledger.service.root_chain_cache import CachedFacts, RootChainCache
from ledger.store.blobs import Blobs
from ledger.store.database import Connection
from ledger.store.log import SqlLog

MAX_MEMOS = 8
# Of all the memos that are not in use, counting entries as they are stored.
MAX_BYTES = 64 << 20


class Memo(NamedTuple):
    log: SqlLog
    facts: CachedFacts
    assessor: KeptAssessor

    @property
    def size_bytes(self) -> int:
        return self.log.cached_bytes + self.assessor.size_bytes


class Memos:
    """Only a server keeps any: replies share objects with them, and a program may change those."""

    def __init__(self, blobs: Blobs) -> None:
        self.are_kept = False
        self._blobs = blobs
        self._root_chain = RootChainCache()
        self._idle: list[Memo] = []
        self._lock = Lock()

    def take(self, connection: Connection, trust: Trust) -> Memo:
        """For a transaction that has read nothing yet, and so sees all that any memo has seen."""
        with self._lock:
            memo = self._idle.pop() if self._idle else None
        if memo and memo.facts.trust == trust and _catch_up(memo, connection):
            return memo
        log = SqlLog(connection, self._blobs)
        log.read_head()
        facts = CachedFacts(log, trust, self._root_chain)
        return Memo(log, facts, KeptAssessor(facts))

    def keep(self, memo: Memo) -> None:
        """Once its transaction has ended. If that rolled entries back, the next one will see so."""
        memo.facts.free_temporary()
        memo.log.unsaved_blobs = {}
        if self.are_kept and memo.log.can_resume and memo.size_bytes <= MAX_BYTES:
            with self._lock:
                idle = self._idle = [*self._idle, memo][-MAX_MEMOS:]
                while sum(each.size_bytes for each in idle) > MAX_BYTES:
                    del idle[0]


def _catch_up(memo: Memo, connection: Connection) -> bool:
    """False if it is of no more use. A statement of the root can change any answer."""
    added = memo.log.resume(connection)
    if added is None or any(logged.entry.topic == ROOT_TOPIC for logged in added):
        return False
    memo.assessor.forget(added)
    return True
