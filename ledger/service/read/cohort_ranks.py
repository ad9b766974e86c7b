"""Ranks in a cohort, as `policy.ranking` gives them, without reading more than is needed."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any, TypeVar

from ledger.policy import ranking
from ledger.service.transaction import Transaction
from ledger.store.cohorts import Cohort

T = TypeVar("T")

# Up to this size, ranking a cohort again costs less than caching it.
_SMALL = 500
_MAX_CACHED = 32


class _Below:
    """Counts what is below a value, going on from the nearest value that it has counted up to."""

    def __init__(self, between: Callable[[float, float], int]) -> None:
        self._between, self._counted = between, {-math.inf: 0}

    def __call__(self, value: float) -> int:
        if value not in self._counted:
            start = max(known for known in self._counted if known < value)
            self._counted[value] = self._counted[start] + self._between(start, value)
        return self._counted[value]


class Ranking:
    """A page maps digests to their ranks, best first."""

    def __init__(self, tx: Transaction, cohort: Cohort) -> None:
        self._tx, self._cohort, self._store = tx, cohort, tx.cohorts
        self._has_intervals = self._store.has_intervals(cohort)
        self._runs_below = _Below(partial(self._store.runs_between, cohort))
        self._values_below = _Below(partial(self._store.values_between, cohort))

    @property
    def size(self) -> int:
        return self._runs_below(math.inf)

    def rank(self, digest: str, value: float) -> int | None:
        if self._has_intervals:
            return self._all_ranks.get(digest)
        return 1 + self._values_below(value)

    def page(self, offset: int, limit: int) -> dict[str, int]:
        """The index has no digests, so skip to the page's first value before sorting ties."""
        if (start := self._store.value_at(self._cohort, offset)) is None:
            return {}
        ties = offset - self._runs_below(start)
        return self._ranks(self._store.page(self._cohort, start, ties, limit))

    def page_with(self, digest: str, value: float, limit: int) -> tuple[int, dict[str, int]]:
        """The offset of the page that has this run, and that page, read outwards from the run."""
        ties = self._store.ties_ahead(self._cohort, value, digest)
        place = self._runs_below(value) + ties
        ahead = self._store.ahead(self._cohort, value, digest, place % limit)
        rest = self._store.page(self._cohort, value, ties, limit - len(ahead))
        return place - len(ahead), self._ranks(ahead + rest)

    def _ranks(self, page: Sequence[ranking.Entrant]) -> dict[str, int]:
        if self._has_intervals:
            return {run.digest: self._all_ranks[run.digest] for run in page}
        before = self._values_below(page[0].value) if page else 0
        return {digest: before + rank for digest, rank in ranking.ranks(page).items()}

    @cached_property
    def _all_ranks(self) -> dict[str, int]:
        """Ties by interval depend on every better run, so these ranks cannot be counted in SQL."""

        def rank_all() -> dict[str, int]:
            return ranking.ranks(self._store.entrants(self._cohort))

        return rank_all() if self.size <= _SMALL else cached(self._tx, self._cohort, rank_all)


def cached(tx: Transaction, question: Hashable, answer: Callable[[], T]) -> T:
    """Reuse an answer until the log grows or the index is replaced. A checkpoint names one log."""
    slot = _slot(tx.facts.trust.origin, question)
    now, (then, known) = (tx.log.checkpoint(), tx.log.size(), tx.log.index_build), slot[0]
    if then != now:
        slot[0] = now, (known := answer())
    result: T = known
    return result


@lru_cache(_MAX_CACHED)
def _slot(origin: str, question: Hashable) -> list[tuple[object, Any]]:
    return [(None, None)]
