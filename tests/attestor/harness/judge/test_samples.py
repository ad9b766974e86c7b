"""From readings of the clock to the times that are signed."""

import dataclasses
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attestor.devices.discovery import KINDS
from attestor.devices.replay import Reading
from attestor.failure import Failure, Noisy, Unsealable
from attestor.harness.judge.samples import (
    MARGIN_NS,
    MARGIN_SHARE,
    Timing,
    TooShort,
    sealed,
    summarise,
)

EMPTY = [Timing(staging=300_000, kernel=4_000, span=40_000)] * 20


@pytest.mark.parametrize(
    ("kind", "call", "time_ns", "bound_ns", "empty_bound_ns"),
    [
        ("cuda", Timing(300_000, 104_000, 140_000), 100_000, 140_000, 40_000),
        ("cuda", Timing(390_000, 14_000, 50_000), 100_000, 140_000, 40_000),  # Before ready.
        ("cuda", Timing(300_000, 14_000, 140_000), 100_000, 140_000, 40_000),  # After done.
        ("cuda", Timing(0, 104_000, 140_000), 100_000, 140_000, 40_000),  # An early ready.
        ("cpu", Timing(500_000, 104_000, 140_000), 100_000, 740_000, 640_000),
    ],
)
def test_time_is_charged_wherever_it_was_spent(kind, call, time_ns, bound_ns, empty_bound_ns):
    samples = summarise(EMPTY, [call], exclusive=KINDS[kind].exclusive)
    assert dataclasses.astuple(samples) == ([time_ns], [bound_ns], empty_bound_ns, [], None)


STALLED = Timing(300_000, 3_400_000, 3_436_000)


@pytest.mark.parametrize(("kind", "stalls"), [("cuda", 1), ("cuda", 5), ("cpu", 17)])
def test_a_burst_of_stalls_in_calibration_is_taken_off_nothing(kind, stalls):
    empty = [STALLED] * stalls + EMPTY[stalls:]
    assert summarise(
        empty, [Timing(300_000, 14_000, 50_000)], exclusive=KINDS[kind].exclusive
    ).time_ns == [10_000]


@pytest.mark.parametrize(
    ("stall", "reading"), [(3_400_000, 5_004_000), (3_400_000, 25_000), (60_000, 25_000)]
)
def test_a_cpu_whose_every_empty_call_stalled_takes_nothing_off(stall, reading):
    empty, calls = ([Timing(300_000, ns, ns + 36_000)] * 40 for ns in (stall, reading))
    assert summarise(empty, calls, exclusive=False).time_ns == [reading] * 40


@pytest.mark.parametrize("stalls", [6, 15, 20])
def test_a_gpu_host_that_keeps_stalling_is_inconclusive(stalls):
    with pytest.raises(Failure) as caught:
        summarise([STALLED] * stalls + EMPTY[stalls:], EMPTY, exclusive=True)
    assert caught.value.status == "incomplete_evidence"


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 10**7)] * 3), min_size=1, max_size=20))
def test_no_readings_put_the_time_far_below_the_whole_span(readings):
    calls = [Timing(staging, kernel, kernel + rest) for staging, kernel, rest in readings]
    try:
        samples = summarise(EMPTY, calls, exclusive=True)
    except TooShort:
        return
    exposed = fmean(call.staging + call.span for call in calls) - EMPTY[0].staging
    least = (1 - MARGIN_SHARE) * exposed - samples.empty_bound_ns - MARGIN_NS
    assert fmean(samples.time_ns) >= least
    assert len(samples.time_ns) == len(calls)


def lasting(*times_ns):
    return [Timing(300_000, 4_000 + time, 40_000 + time) for time in times_ns]


def test_a_call_faster_than_the_empty_workers_is_not_clamped():
    times = [-500, 0, *[2000] * 30]
    assert summarise(EMPTY, lasting(*times), exclusive=True).time_ns == times


@pytest.mark.parametrize(
    ("empty", "times"),
    [
        (EMPTY, [-200] * 50),
        (EMPTY, [-1900, 2000, 2000, -1900] * 20),
        (EMPTY, [-10] * 99 + [3_000_000]),
        (lasting(-3000, 3000) * 5, [1000] * 100),
    ],
    ids=["below zero", "within its noise", "one stall", "within the overhead's noise"],
)
def test_a_mean_that_cannot_be_told_from_zero_is_no_time(empty, times):
    with pytest.raises(Failure, match="correct, but too short to measure") as caught:
        summarise(empty, lasting(*times), exclusive=True)
    assert caught.value.status == "incomplete_evidence"


def test_one_stall_does_not_make_a_short_kernel_unmeasurable():
    times = [1500] * 99 + [3_000_000]
    assert summarise(EMPTY, lasting(*times), exclusive=True).time_ns == times


@pytest.mark.parametrize(
    ("launched", "call_ns"),
    [
        (Timing(300_000, 130_000, 166_000), 130_000),
        (Timing(390_000, 14_000, 50_000), 100_000),
        (Timing(300_000, 14_000, 140_000), 100_000),
    ],
    ids=["honest", "before ready", "after done"],
)
def test_the_call_clock_charges_time_wherever_it_was_spent(launched, call_ns):
    assert summarise(EMPTY, lasting(100_000), [launched], exclusive=True).call_ns == [call_ns]


def replayed(*changed, elapsed=10_000, host_is_safe=True):
    """The sealed times and slack of 20 replays. The first have these timings and readings."""
    honest = Timing(300_000, elapsed + 9000, elapsed + 45_000), Reading(elapsed, elapsed - 2200)
    calls, readings = zip(*changed, *[honest] * (20 - len(changed)), strict=True)
    return sealed(EMPTY, calls, readings, host_is_safe=host_is_safe)


USUAL = Timing(300_000, 19_000, 55_000)


def test_a_sealed_time_is_the_gpus_own_though_the_host_misses_some_replays():
    assert replayed(*[(USUAL, Reading(10_000, -5000))] * 9) == ([10_000] * 20, 4000)


def test_the_slack_allows_for_drift_and_for_a_host_that_device_code_can_reach():
    assert replayed(elapsed=5_000_000)[1] == 12_000
    assert replayed(elapsed=120_000, host_is_safe=False)[1] == 40_000 + 20_000
    with pytest.raises(Unsealable, match="too short to seal"):
        replayed(elapsed=119_000, host_is_safe=False)


@pytest.mark.parametrize(
    ("timing", "reading", "count", "reason"),
    [
        (USUAL, Reading(8500, 10_000), 20, "seen to run 1500 ns longer"),
        (USUAL, Reading(1000, 10_000), 3, "seen to run"),
        (USUAL, Reading(10_000, -5000), 11, "missed the start or the end"),
        (USUAL._replace(span=455_000), Reading(10_000, 10_000), 1, "the judge's bound"),
        (USUAL._replace(staging=400_000), Reading(10_000, 10_000), 4, "the judge's bound"),
        (Timing(300_000, 9000, 45_000), Reading(-20, 0), 20, "too short"),
    ],
    ids=["a forged timer", "now and then", "no watch", "work after", "work before", "no time"],
)
def test_no_time_is_sealed_unless_the_clocks_agree(timing, reading, count, reason):
    is_noise = reason in ("missed the start or the end", "the judge's bound")
    with pytest.raises(Noisy if is_noise else Unsealable, match=reason):
        replayed(*[(timing, reading)] * count)
