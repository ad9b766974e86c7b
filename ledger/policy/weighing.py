"""Weighs a claimed time or speed-up against measured ones: the band, and which clock decides."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from statistics import median_high, median_low
from typing import NamedTuple, Self

from ledger.policy.speedups import Ratio
from ledger.policy.trial import CLAMPED_NS, Reading
from ledger.records.quantities import spell_duration
from ledger.records.states import Clock, Direction, Outcome
from ledger.records.vocabulary import Meaning

# Identical sources on one board differ by 1% at the median and 5% at the 90th percentile.
RELATIVE_BAND = Fraction(1, 10)
ABSOLUTE_BAND_NS = 2_000
# Hosts differ in how fast they launch. An honest claim's may take this many times as long as ours.
SLOWEST_HOST = 10


@dataclass(frozen=True)
class Comparison:
    """An outcome, with the `cause` of one that is `not_comparable` and the figures that there are.

    `direction` is given if the time itself, and not only its bound, is outside the claim's band.
    `meaning` is given if the reading can be weighed against the claim, and so joins its median.
    """

    outcome: Outcome
    cause: str | None = None
    claimed_ns: float | None = None
    reading: Reading | None = None
    direction: Direction | None = None
    meaning: Meaning | None = None
    # The clock of the figure that decided it.
    clock: Clock = "queued"
    # The true figure may be above the reading, which can therefore only show a claim too fast.
    only_refutes: bool = False
    # The claim is more than its band above the sealed time, before that is rounded.
    is_above_sealed_time: bool = False
    # A speed-up has these in place of times.
    claimed_ratio: Fraction | None = None
    ratio: Ratio | None = None

    @property
    def measured_ns(self) -> int | None:
        return self.reading.on(self.clock) if self.reading else None

    @property
    def measure(self) -> Hashable:
        """Readings share a median only if this is the same. Each problem may give its own."""
        if not (means := self.meaning):
            return None
        locked = frozenset(means.locked_clocks_mhz.items())
        return means.clock, means.cache, means.statistic, means.figure, locked, means.flush_hides_ns

    @property
    def is_below_sealed_time(self) -> bool:
        return (self.outcome, self.clock) == ("differs", "sealed")

    @property
    def is_decided(self) -> bool:
        """Whether it confirms or refutes the claim."""
        return self.outcome == "confirmed" or self.direction is not None

    def withheld(self, cause: str) -> Self:
        """The same figures, which now neither confirm nor refute the claim."""
        return replace(self, outcome="not_comparable", cause=cause, direction=None)


def band_of(ns: Fraction | int) -> Fraction:
    return max(ns * RELATIVE_BAND, Fraction(ABSOLUTE_BAND_NS))


def weigh_ratio(claimed: Fraction, ratio: Ratio) -> Comparison:
    found, band = (
        Comparison("confirmed", claimed_ratio=claimed, ratio=ratio),
        claimed * RELATIVE_BAND,
    )
    if ratio.confirms(claimed, band):
        return found
    if direction := ratio.refutes(claimed, band):
        return replace(found, outcome="differs", direction=direction)
    cause = "its interval neither confirms nor refutes the claimed speed-up"
    return found.withheld(cause)


class Medians(NamedTuple):
    """The figures of a `Reading`, over one rerun or several. They are compared unrounded."""

    queued: Fraction
    bound: Fraction
    flushed: Fraction | None
    call: Fraction | None
    sealed: Fraction | None
    has_trusted_launch: bool
    lacks_queued_time: bool

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> Self:
        queued = _median([one.queued_ns for one in readings])
        return cls(
            queued,
            _median([one.bound_ns for one in readings]),
            _flushed(queued, readings),
            _with_launch(queued, [(one.queued_ns, one.call_ns) for one in readings]),
            _median_of_some([one.sealed_ns for one in readings]),
            all(one.has_trusted_launch for one in readings),
            2 * sum(one.lacks_queued_time for one in readings) >= len(readings),
        )

    def rounded(self) -> Reading:
        flushed, call, sealed = (
            None if ns is None else round(ns) for ns in (self.flushed, self.call, self.sealed)
        )
        queued, bound = round(self.queued), round(self.bound)
        flags = self.has_trusted_launch, self.lacks_queued_time
        return Reading(queued, bound, flushed, call, sealed, *flags)


def weigh_time(claimed_ns: float, meaning: Meaning, ours: Medians) -> Comparison:
    """The first clock that has something to say gives the outcome."""
    claimed = Fraction(claimed_ns)
    said = (
        _by_sealed_time(claimed, meaning, ours)
        or _by_launch(claimed, meaning, ours)
        or _by_queued_time(claimed, meaning, ours)
    )
    is_above = ours.sealed is not None and claimed - ours.sealed > band_of(claimed)
    return replace(
        said,
        claimed_ns=claimed_ns,
        reading=ours.rounded(),
        meaning=meaning,
        is_above_sealed_time=is_above,
    )


def _by_sealed_time(claimed: Fraction, meaning: Meaning, ours: Medians) -> Comparison | None:
    if ours.sealed is None:
        return None
    band = band_of(claimed)
    if claimed + band < ours.sealed:
        is_refuted = meaning.clock == "sealed" or claimed + band < ours.queued
        return Comparison("differs", direction="slower" if is_refuted else None, clock="sealed")
    if meaning.clock == "sealed" and claimed - band <= ours.sealed:
        return Comparison("confirmed", clock="sealed")
    if meaning.clock == "sealed":
        cause = "the claim may count gaps between kernels, which a replay closes"
        return Comparison("not_comparable", cause, clock="sealed")
    if claimed + band < ours.queued:
        cause = "the claim lies between the rerun's sealed and queued times"
        return Comparison("not_comparable", cause)
    if ours.queued <= CLAMPED_NS or ours.lacks_queued_time:
        cause = "the kernel was too short for the queued clock to measure"
        return Comparison("not_comparable", cause, clock="sealed")
    return None


def _by_launch(claimed: Fraction, meaning: Meaning, ours: Medians) -> Comparison | None:
    """None if the queued time decides, whatever the launch took."""
    band, queued, call = band_of(claimed), ours.queued, ours.call
    if meaning.clock != "call" or claimed + band < queued:
        return None
    # Release 0.1.0 signed no call times, and the levels that it gave must stay.
    least = queued if ours.flushed is None else ours.flushed
    if claimed + band < least:
        return _depends_on_the_host(ours)
    is_call_time = call is not None and abs(call - claimed) <= band
    if claimed - band <= queued:
        return None if meaning.cache == "cold" or is_call_time else _depends_on_the_host(ours)
    if is_call_time:
        return Comparison("confirmed" if ours.bound - claimed <= band else "differs", clock="call")
    if call is None or claimed - band <= queued + SLOWEST_HOST * (max(call, least) - queued):
        return _depends_on_the_host(ours)
    return None


def _depends_on_the_host(ours: Medians) -> Comparison:
    cause = "the claim's protocol includes the host's launch time, which differs between hosts"
    if ns := round(max(ours.call or 0, ours.flushed or 0)):
        cause += f", and with ours the kernel took at least {spell_duration(ns)}"
    return Comparison("not_comparable", cause)


def _by_queued_time(claimed: Fraction, meaning: Meaning, ours: Medians) -> Comparison:
    band = band_of(claimed)
    if abs(ours.queued - claimed) <= band:
        return Comparison("confirmed" if abs(ours.bound - claimed) <= band else "differs")
    if meaning.clock == "sealed":
        cause = "the claim's protocol times only the device's work, which the rerun's clock cannot"
        return Comparison("not_comparable", cause)
    if ours.queued > claimed:
        return Comparison("differs", direction="slower")
    # If another figure is as long as the claim, our timer may have missed some of the work.
    is_faster = claimed - max(ours.bound, ours.sealed or ours.bound) > band
    return Comparison("differs", direction="faster" if is_faster else None)


def _flushed(queued: Fraction, readings: Sequence[Reading]) -> Fraction | None:
    """A rerun whose call time the root does not trust can raise this, and cannot lower it."""
    groups = readings, [one for one in readings if one.has_trusted_launch]
    found = (_with_launch(queued, [(r.queued_ns, r.flushed_ns) for r in each]) for each in groups)
    return max((ns for ns in found if ns is not None), default=None)


def _with_launch(queued: Fraction, times: Sequence[tuple[int, int | None]]) -> Fraction | None:
    """Each pair is a rerun's time without and with its launch, which only some reruns have."""
    if not (pairs := [(without, ns) for without, ns in times if ns is not None]):
        return None
    without, with_launch = map(_median, zip(*pairs, strict=True))
    return max(queued + with_launch - without, Fraction(0))


def _median(times: Sequence[int]) -> Fraction:
    return Fraction(median_low(times) + median_high(times), 2)


def _median_of_some(times: Sequence[int | None]) -> Fraction | None:
    return _median(known) if (known := [ns for ns in times if ns is not None]) else None
