"""The medians of several reruns, taken once and weighed against any claimed figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

from ledger.policy import weighing
from ledger.policy.speedups import Ratio
from ledger.policy.weighing import Comparison, Medians


@dataclass(frozen=True)
class Pool:
    """Reruns that have a ratio, or times under one meaning. Their outcomes are not read."""

    weighed: Sequence[Comparison]

    def weigh_time(self, claimed_ns: float | None) -> Comparison | None:
        if claimed_ns is None or not (self.weighed and (meaning := self.weighed[-1].meaning)):
            return None
        return weighing.weigh_time(claimed_ns, meaning, self._times)

    def weigh_ratio(self, claimed: Fraction) -> Comparison:
        return weighing.weigh_ratio(claimed, self._ratio)

    @cached_property
    def able_to_confirm(self) -> "Pool":
        sound = [one for one in self.weighed if not one.only_refutes]
        return self if len(sound) == len(self.weighed) else Pool(sound)

    @cached_property
    def _times(self) -> Medians:
        return Medians.of([one.reading for one in self.weighed if one.reading])

    @cached_property
    def _ratio(self) -> Ratio:
        return Ratio.median_of([one.ratio for one in self.weighed if one.ratio])
