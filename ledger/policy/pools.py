"""The medians of several reruns, taken once and weighed against any claimed figure."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from ledger.policy.speedups import Ratio
from ledger.policy.weighing import Comparison, Medians, weigh_time
from ledger.records.vocabulary import Meaning


class Times(NamedTuple):
    meaning: Meaning
    medians: Medians

    @classmethod
    def of(cls, weighed: Sequence[Comparison]) -> Self | None:
        if not (weighed and (meaning := weighed[-1].meaning)):
            return None
        return cls(meaning, Medians.of([one.reading for one in weighed if one.reading]))


class Pool(NamedTuple):
    """Of reruns that have a ratio, or times under one meaning."""

    ratio: Ratio | None
    times: Times | None
    # Without the reruns that can only refute a claim.
    confirming_times: Times | None

    @classmethod
    def of(cls, weighed: Sequence[Comparison]) -> Self:
        ratios, times = [one.ratio for one in weighed if one.ratio], Times.of(weighed)
        able = [one for one in weighed if not one.only_refutes]
        confirming = times if len(able) == len(weighed) else Times.of(able)
        return cls(Ratio.median_of(ratios) if ratios else None, times, confirming)


def weigh(claimed_ns: float | None, times: Times | None) -> Comparison | None:
    return weigh_time(claimed_ns, *times) if times and claimed_ns is not None else None
