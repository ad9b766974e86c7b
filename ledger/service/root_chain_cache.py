"""Reading the root's chain, which grows with every grant, once and not in every transaction.

The steps that follow from a chain and from content alone are kept with it, for all threads.
"""

from collections.abc import Callable, Hashable
from functools import cache, partial
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from ledger.policy.authority import Authority
from ledger.policy.facts import Facts
from ledger.records.entry import ROOT_TOPIC
from ledger.records.trust import Trust
from ledger.store.log import SqlLog

T = TypeVar("T")

# A rerun of a claim has two, which take about 10 KB together.
MAX_STEPS = 20_000


class Chain(NamedTuple):
    """Threads share it, so nobody may extend its authority."""

    key: object
    authority: Authority
    steps: dict[Hashable, Any]


class RootChainCache:
    """The last chain that was verified. Its newest statement names all the others by hash."""

    def __init__(self) -> None:
        self._last: Chain | None = None
        # After a restart, a whole fleet asks at once.
        self._verifying = Lock()

    def chain(self, log: SqlLog, trust: Trust) -> Chain:
        key = log.newest_under(ROOT_TOPIC), trust
        with self._verifying:
            if self._last is None or self._last.key != key:
                authority = Authority(trust, log.by_topic(ROOT_TOPIC), log.blobs.get)
                self._last = Chain(key, authority, {})
            return self._last


class CachedFacts(Facts):
    def __init__(self, log: SqlLog, trust: Trust, chains: RootChainCache) -> None:
        super().__init__(log, trust)
        # On Python 3.11 a `cached_property` would make all threads wait for each one's query.
        self._chain = cache(partial(chains.chain, log, trust))
        self._stored = log
        self._uncommitted: dict[Hashable, Any] = {}

    @property
    def authority(self) -> Authority:
        return self._chain().authority

    def reuse(self, key: Hashable, step: Callable[[], T]) -> T:
        steps = self._chain().steps
        result: T | None = steps.get(key)
        if result is None and self._stored.has_appended:
            steps = self._uncommitted
            result = steps.get(key)
        if result is None:
            _add(steps, key, result := step())
        return result

    def share_steps(self) -> None:
        """Only after a commit. A digest leaves out metadata, so a retry may log other metadata."""
        while self._uncommitted:
            _add(self._chain().steps, *self._uncommitted.popitem())


def _add(steps: dict[Hashable, Any], key: Hashable, result: object) -> None:
    if len(steps) >= MAX_STEPS:
        steps.clear()
    steps[key] = result
