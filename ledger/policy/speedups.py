"""What a measured speed-up says about a claimed one."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import median
from typing import NamedTuple, Self

from ledger.policy.facts import Facts
from ledger.records import speedups
from ledger.records.comparison import primary
from ledger.records.manifest import IMPLEMENTATION, PROTOCOL, Manifest
from ledger.records.predicates import Speedup
from ledger.records.ratios import MILLION
from ledger.records.states import Direction


class Claimed(NamedTuple):
    """`baseline` is a revision, and `kernel` its kernel if known.

    Both may be `REFERENCE`, and then `problem` says whose: each version of a problem has its own.
    """

    ratio: Fraction
    baseline: str
    kernel: str | None
    problem: str | None

    @property
    def over(self) -> str:
        """The baseline as its protocol spells it."""
        return str(speedups.Baseline(self.baseline, self.problem))


class Ratio(NamedTuple):
    """The baseline's time over the kernel's, with its 95% interval."""

    value: Fraction
    low: Fraction
    high: Fraction

    @classmethod
    def of(cls, signed: Speedup) -> Self:
        parts = signed.ratio_ppm, signed.low_ppm, signed.high_ppm
        return cls(*(Fraction(ppm, MILLION) for ppm in parts))

    @classmethod
    def median_of(cls, ratios: Sequence[Self]) -> Self:
        return cls(*map(median, zip(*ratios, strict=True)))

    def __str__(self) -> str:
        return speedups.spell_measured(*map(float, self))

    def confirms(self, claimed: Fraction, band: Fraction) -> bool:
        """The interval must exclude 1 on the claim's side, or a slowdown could confirm 1.05×."""
        is_real = self.low > 1 if claimed > 1 else self.high < 1 and claimed < 1
        return is_real and abs(self.value - claimed) <= band

    def refutes(self, claimed: Fraction, band: Fraction) -> Direction | None:
        """Only the whole interval refutes: it is outside the band, or on the other side of 1."""
        if self.high < claimed - band or self.high < 1 < claimed:
            return "slower"
        return "faster" if self.low > claimed + band or claimed < 1 < self.low else None


def claimed(facts: Facts, run: Manifest) -> Claimed | None:
    """What a run claims, if it is a speed-up."""
    figure = primary(run)
    if not (facts.rules.speedups and figure and run.status == "passed"):
        return None
    if (figure.metric, figure.unit) != (speedups.METRIC, speedups.UNIT) or figure.value <= 0:
        return None
    if figure.statistic not in ("mean", "unspecified"):  # A rerun signs only a ratio of means.
        return None
    protocol = facts.record(run.protocol, PROTOCOL)
    if protocol is None or (baseline := speedups.baseline_of(protocol)) is None:
        return None
    ratio = Fraction(str(figure.value))
    return Claimed(ratio, baseline.name, _kernel(facts, baseline.name), baseline.problem)


def _kernel(facts: Facts, baseline: str) -> str | None:
    if baseline == speedups.REFERENCE:
        return baseline
    revision = facts.record(baseline, IMPLEMENTATION)
    return facts.kernel_digest(revision) if revision else None
