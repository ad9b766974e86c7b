"""From readings of the clock to the times and bounds that are signed. Pure arithmetic."""

import math
import operator
from collections.abc import Sequence
from statistics import fmean, median, pvariance
from typing import NamedTuple

from attestor.devices.replay import Reading
from attestor.failure import Failure, Noisy, Unsealable
from attestor.harness.verdict import Samples

# How far the time may fall short of the bound less an empty worker's, whichever is more.
MARGIN_NS = 2000
MARGIN_SHARE = 0.03

STANDARD_ERRORS = 3  # How far above zero a mean must be to count as a time.

JITTER_NS = 15_000
LEAST_STEADY_SHARE = 0.75
MAX_OVERHEAD_NS = 100_000  # Gate to done with nothing between takes longer only if it stalls.


# How far the host's watch on a replay may exceed the GPU's timer on average, whichever is more.
WATCH_MARGIN_NS = 1000
WATCH_MARGIN_SHARE = 0.001
WATCH_LAG_NS = 2000  # How much shorter the watch may read an honest replay than an empty one.
ASLEEP_NS = 10_000  # A watch that is short by more was stalled.
# How far the judge's bound on a replay, less an empty worker's, may exceed its time, at the least.
OUTSIDE_MARGIN_NS = 20_000


class TooShort(Failure):
    def __init__(self) -> None:
        super().__init__("incomplete_evidence", "correct, but too short to measure")


class Timing(NamedTuple):
    """One call, in nanoseconds: began to ready, gate to done, and ready to end."""

    staging: int
    kernel: int
    span: int


def summarise(
    empty: Sequence[Timing],
    calls: Sequence[Timing],
    launched: Sequence[Timing] = (),
    *,
    exclusive: bool,
) -> Samples:
    """Calibrate every call against the empty worker's. No call is left out, and none is clamped.

    `launched` are the calls on the call clock. As with CUDA events, nothing is taken off those.
    """
    empty = _steady(empty) if exclusive else [_unloaded(empty, calls)]
    stagings = sorted(call.staging for call in empty)
    usual = stagings[len(empty) // 2]
    if exclusive:  # While it stages, the judge holds the GPU: only a delay is the worker's.
        allowed, discounted = stagings[len(empty) * 3 // 4], usual
    else:  # Another core can follow the judge's copy, so all of the staging counts.
        allowed, discounted = 2 * usual, 0

    def bounds(timings: Sequence[Timing]) -> list[int]:
        """Staging counts as no less than is allowed, which keeps its jitter out of the bound."""
        return [max(call.staging, allowed) - discounted + call.span for call in timings]

    empty_bound = round(fmean(bounds(empty)))

    def charged(timings: Sequence[Timing], overhead: int) -> list[int]:
        """If time was spent outside gate and done, the reading that a worker cannot shorten."""
        times = [call.kernel - overhead for call in timings]
        whole = [bound - empty_bound for bound in bounds(timings)]
        hidden = fmean(whole) - fmean(times) > max(MARGIN_NS, MARGIN_SHARE * fmean(times))
        return whole if hidden else times

    overheads = [call.kernel for call in empty]
    times = charged(calls, round(fmean(overheads)))
    if not _is_above_zero(times, overheads):
        raise TooShort
    # No call counts as less than its own gate to done, so these are never below zero.
    readings = [call.kernel for call in launched]
    call_ns = list(map(max, charged(launched, 0), readings)) if launched else []
    return Samples(times, bounds(calls), empty_bound, call_ns)


def sealed(
    empty: Sequence[Timing],
    calls: Sequence[Timing],
    readings: Sequence[Reading],
    *,
    host_is_safe: bool,
) -> tuple[list[int], int]:
    """The replays' times by the GPU's timer and their slack, if the other clocks bear them out.

    Unless `host_is_safe`, device code can reach the replayer's own memory, and so its watch.
    """
    times = [reading.elapsed for reading in readings]
    margin = max(WATCH_MARGIN_NS, WATCH_MARGIN_SHARE * fmean(times))
    longer = [watched - elapsed for elapsed, watched in readings]
    if (unseen := fmean(max(0, ns) for ns in longer)) > margin:
        raise Unsealable(f"its replays were seen to run {unseen:.0f} ns longer than the GPU timed")
    if median(longer) < -ASLEEP_NS - margin:
        raise Noisy("the host is noisy: it missed the start or the end of most replays")
    outside = summarise(empty, calls, exclusive=True)
    outside_margin = max(OUTSIDE_MARGIN_NS, MARGIN_SHARE * fmean(times))
    excess = fmean(outside.bound_ns) - outside.empty_bound_ns - fmean(times)
    if excess > outside_margin:
        raise Noisy(f"the judge's bound on its replays was {excess:.0f} ns above their time")
    if not _is_above_zero(times, [0]):
        raise Unsealable("its replays were too short to measure")
    if host_is_safe:
        return times, round(WATCH_LAG_NS + 2 * margin)  # It may have missed half of the replays.
    slack = round(outside.empty_bound_ns + outside_margin)
    if min(fmean(times), median(times)) < 2 * slack:  # The policy asks as much of a queued time.
        raise Unsealable("it is too short to seal on a GPU that can reach all of its host's memory")
    return times, slack


def _is_above_zero(times: Sequence[int], overheads: Sequence[int]) -> bool:
    """Whether noise in the times, and in the overhead taken off them, cannot explain their mean.

    One stall would swamp the variance, so the slowest quarter is capped, which only lowers a mean.
    """
    ceiling = sorted(times)[len(times) * 3 // 4]
    capped = [min(time, ceiling) for time in times]
    error = math.sqrt(sum(pvariance(part) / len(part) for part in (capped, overheads)))
    return median(times) > 0 and fmean(capped) > STANDARD_ERRORS * error


def _unloaded(empty: Sequence[Timing], calls: Sequence[Timing]) -> Timing:
    """An empty call on a shared device, where load can stall even the fastest of them.

    That shows if it is long, or longer than a real call. Then nothing is taken off the times, so
    they err long. A kernel that brings this about only adds to its own time.
    """
    staging, kernel, span = map(min, zip(*empty, strict=True))
    overhead = kernel if kernel <= min(MAX_OVERHEAD_NS, *(call.kernel for call in calls)) else 0
    return Timing(staging, overhead, min(span - kernel + overhead, *(call.span for call in calls)))


def _steady(empty: Sequence[Timing]) -> list[Timing]:
    """The empty worker's calls without stalls, each of which would be taken off every time.

    Stalls come in bursts, so no fixed share can be trimmed. A stall is a call much slower than the
    fastest tenth.
    """
    ceilings = [2 * sorted(part)[len(empty) // 10] + JITTER_NS for part in zip(*empty, strict=True)]
    kept = [call for call in empty if all(map(operator.le, call, ceilings))]
    stalled = len(kept) < LEAST_STEADY_SHARE * len(empty)
    if stalled or median(call.kernel for call in kept) > MAX_OVERHEAD_NS:
        raise Noisy("the host is noisy: an empty worker kept stalling")
    return kept
