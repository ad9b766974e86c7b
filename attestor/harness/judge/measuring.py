"""The calls that time one case: how many there are, the empty worker's, and the kernel's."""

import time
from collections.abc import Callable

from attestor.devices.device import CallBudget
from attestor.harness.judge import conviction, shortcuts
from attestor.harness.judge.channel import Channel
from attestor.harness.judge.inputs import Layout
from attestor.harness.judge.samples import Timing
from attestor.harness.judge.timer import Timer

WARM_UP_CALLS = 4
LEAST_EMPTY_CALLS = 40
CALLS_BETWEEN_READINGS = 25  # Of the device's clock, and of who else uses it.
CALL_CLOCK_SHARE = 4  # There is one call on the call clock for so many on the queued clock.
LEAST_CALL_CLOCK_CALLS = 5
# A suite's cases share the time of this many single cases, but none gets less than a quarter.
SUITE_SHARES = 4

Timings = list[Timing]


def budget_of_each(budget: CallBudget, cases: int) -> CallBudget:
    return budget._replace(seconds=budget.seconds * min(1, max(SUITE_SHARES / cases, 1 / 4)))


class Measurement:
    """`calls` is settled before the submission is loaded, by what the judge's own work takes."""

    def __init__(self, layout: Layout, budget: CallBudget, seed: str) -> None:
        self.layout, self._budget = layout, budget
        self.calls = self._affordable(f"{seed} cost")
        # Replays are steadier than calls, so fewer will do, unless a distribution is tested.
        self.replays = self.calls if layout.case.tally else max(budget.least, self.calls // 2)
        self.empty: Timings = []
        layout.study(self.calls)

    def calibrate(self, timer: Timer, channel: Channel, seconds: float) -> None:
        """The worker is still only our own code, so its times can be believed."""
        layout, count = self.layout, max(LEAST_EMPTY_CALLS, self.calls * 2 // 3) + WARM_UP_CALLS
        channel.ask(layout.command(recompile=False))
        if self.calls < self._budget.most:  # It is slow to draw or to check, so do neither again.
            timings = timer.repeat(layout, seconds, count)
        else:
            timings = [_rehearsed(timer, layout, seconds) for _ in range(count)]
        self.empty = timings[WARM_UP_CALLS:]

    def time(self, timer: Timer, call: Callable[[int], Timing]) -> tuple[Timings, Timings]:
        """The calls on each clock. `call` makes one checked call, and is told its number."""
        timer.clock = "queued"
        queued = self.repeat(call, self.calls)
        launched = queued  # Where nothing is queued, every call includes its launch.
        if timer.queues:
            timer.clock = "call"
            count = max(LEAST_CALL_CLOCK_CALLS, len(queued) // CALL_CLOCK_SHARE)
            launched = [call(len(queued) + index) for index in range(count)]
        return queued, launched

    def repeat(self, call: Callable[[int], Timing], count: int) -> Timings:
        """So many calls, or fewer if these very calls are all slow."""
        timings: Timings = []
        while len(timings) < count and not self._is_slow(timings):
            timings.append(call(len(timings)))
        return timings

    def _is_slow(self, timings: Timings) -> bool:
        """A test of a distribution needs all the calls that it was studied with."""
        return not self.layout.case.tally and is_slow(timings, self._budget)

    def _affordable(self, secret: str) -> int:
        """The first try may include loading or compiling, so one that seems slow is made again."""
        for attempt in range(2):
            began = time.monotonic()
            shortcuts.require_sound(self.layout.draw(f"{secret} {attempt}"))
            calls = self._budget.calls_for(time.monotonic() - began)
            if calls == self._budget.most:
                break
        return calls


def is_slow(timings: Timings, budget: CallBudget) -> bool:
    """Whether even the fastest call so far would have used up the budget.

    So a kernel gets fewer checks only if every call of it is signed as slow. One quick call, early
    or late, restores them all.
    """
    if len(timings) < budget.least:
        return False
    return len(timings) * min(call.kernel for call in timings) >= budget.seconds * 1e9


def _rehearsed(timer: Timer, layout: Layout, seconds: float) -> Timing:
    conviction.rehearse(call := timer.call(layout, seconds))
    return call.timing
