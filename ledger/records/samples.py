"""A rerun's raw samples, and the figures that follow from them."""

import math
import statistics
from bisect import bisect_right
from collections.abc import Sequence

from ledger.core.canonical import Json, canonical, sha256
from ledger.core.errors import Invalid
from ledger.records.states import Score


def document(
    time_ns: Sequence[int],
    bound_ns: Sequence[int],
    empty_bound_ns: int,
    call_ns: Sequence[int] = (),
) -> Json:
    times = {"timeNs": list(time_ns), "boundNs": list(bound_ns)}
    calls = {"callNs": list(call_ns)} if call_ns else {}
    return {"version": 2, **times, "emptyBoundNs": empty_bound_ns, **calls}


def with_replays(samples: Json, time_ns: Sequence[int], slack_ns: int, plan: str) -> Json:
    return samples | {"sealed": {"timeNs": list(time_ns), "slackNs": slack_ns, "plan": plan}}


def for_policy(samples: Json, policy: int) -> Json | None:
    """The samples as a ledger under that policy takes them, or None if it cannot.

    Policy 1 knows only version 1, which has no call clock and no time below zero.
    """
    if policy > 1:
        return samples
    if min(samples["timeNs"]) < 0:
        return None
    return {name: samples[name] for name in ("timeNs", "boundNs", "emptyBoundNs")} | {"version": 1}


def measured(samples: Json) -> Json:
    """The figures that a rerun statement signs. Whoever verifies works them out again."""
    times, bounds = samples["timeNs"], samples["boundNs"]
    if len(times) != len(bounds):
        raise Invalid("the samples do not hold one bound for each time")
    figures = {
        "timeNs": mean(times),
        "boundNs": mean(bounds),
        "emptyBoundNs": samples["emptyBoundNs"],
        "samples": sha256(canonical(samples)),
    }
    if samples["version"] > 1:
        figures["medianNs"] = statistics.median_high(times)
        figures["medianBoundNs"] = statistics.median_high(bounds)
    if "callNs" in samples:
        figures["callNs"] = mean(samples["callNs"])
    if sealed := samples.get("sealed"):
        replays = sealed["timeNs"]
        middles = {"timeNs": mean(replays), "medianNs": statistics.median_high(replays)}
        figures["sealed"] = sealed | middles
    return figures


def run_times(samples: Json) -> list[int]:
    """The samples of the time that a run states: the sealed ones, if there are any."""
    return list(samples.get("sealed", samples)["timeNs"])


def score(rule: Score, ranked_case: int, times: Sequence[int]) -> int:
    """The figure of a suite, from that of each of its cases."""
    if rule == "ranked_case":
        return times[ranked_case]
    return geometric_mean(times) if rule == "geometric_mean" else mean(times)


def geometric_mean(values: Sequence[int]) -> int:
    """Rounded half up, in integers so that every language gets the same. A value below 1 is 1."""
    doubled = math.prod(2 * max(1, value) for value in values)
    candidates = range(max(1, *values) + 1)
    return bisect_right(candidates, doubled, key=lambda root: (2 * root + 1) ** len(values))


def mean(values: Sequence[int]) -> int:
    """The mean, rounded half up in integers so that every language gets the same."""
    return (2 * sum(values) + len(values)) // (2 * len(values))


def timing(samples: Json) -> Json:
    """A run's `timing` block. The interval is the normal approximation for the mean.

    Noise can take a sample to zero or below. A statistic that is then no duration is left out.
    """
    times = sorted(run_times(samples))
    centre, median = mean(times), statistics.median_high(times)
    margin = 1.96 * statistics.stdev(times) / math.sqrt(len(times)) if len(times) > 1 else 0
    positions = {
        "mean": centre,
        "median": median,
        "p05": times[len(times) * 5 // 100],
        "p95": times[len(times) * 95 // 100],
        "minimum": times[0],
        "maximum": times[-1],
    }
    latency: Json = {name: value for name, value in positions.items() if value > 0}
    latency["mad"] = round(statistics.median(abs(time - median) for time in times))
    if (low := math.floor(centre - margin)) > 0:
        latency["confidence95"] = [low, math.ceil(centre + margin)]
    return {
        "primaryStatistic": "mean",
        "samples": len(times),
        "latencyNs": latency,
        "rawSamples": blob_reference(sha256(canonical(samples))),
    }


def blob_reference(digest: str) -> Json:
    return {"uri": f"/api/v1/blobs/{digest}", "digest": digest}
