"""Whether the device was fit to measure on: alone, cool and steady."""

import time
from statistics import fmean, median
from typing import Literal

from attestor.devices.stage import Stage
from attestor.failure import Failure, Noisy
from attestor.harness.judge.link import Link
from attestor.harness.verdict import Conditions, Reading

STEADY = 1.1
STEADY_CLOCK = 1.01
LEAVING_S = 3.0
SETTLING_S = 0.5

# Reaching the power cap is part of how a dense kernel performs; these are faults of the machine.
_SLOWDOWNS = {"hardware_slowdown", "hardware_thermal", "power_brake", "software_thermal"}


class NoiseCheck:
    """Takes readings round a job. On a device that is always shared, they refuse nothing."""

    def __init__(self, link: Link, conditions: Conditions, *, exclusive: bool) -> None:
        self._link, self._conditions, self._exclusive = link, conditions, exclusive
        self._clocks_mhz: list[int] = []

    @property
    def sm_clock_mhz(self) -> int | None:
        return steady_clock(self._clocks_mhz)

    def sample(self) -> None:
        """Call it straight after a timed call, before the clock can fall to idle."""
        if mhz := self._link.sensors().get("smClockMhz"):
            self._clocks_mhz.append(mhz)
        self.require_alone(ours=2)

    def require_idle(self) -> None:
        """Call it before judge or worker has a context. The last job's may take a moment to go."""
        deadline = time.monotonic() + LEAVING_S
        while self._link.process_count() and time.monotonic() < deadline:
            time.sleep(0.02)
        self.require_alone(ours=0)

    def require_alone(self, ours: int) -> None:
        """Refuse to go on if the device has more processes than so many of our own."""
        self._conditions["otherProcesses"] = others = max(0, self._link.process_count() - ours)
        if others:
            raise Failure("incomplete_evidence", f"the GPU is shared with {others} other processes")

    def require_steady(self, stage: Stage, moment: Literal["before", "after"]) -> None:
        """Run the control kernel, before the submission is loaded or after it is dead."""
        deadline = time.monotonic() + SETTLING_S
        while True:
            self._conditions[moment] = latest = self._read(stage)
            reason = self._exclusive and disturbance(self._conditions["before"], latest)
            if not reason:
                return
            # The driver wipes a dead process's memory in the background, which slows the control.
            if time.monotonic() > deadline:
                raise Noisy(f"the GPU is noisy: {reason}")

    def _read(self, stage: Stage) -> Reading:
        times = stage.time_control()
        middle, mean = round(median(times)), round(fmean(times))
        return {"controlMedianNs": middle, "controlMeanNs": mean, **self._link.sensors()}


def steady_clock(readings_mhz: list[int]) -> int | None:
    """The SM clock, if all its readings agree."""
    if not readings_mhz or max(readings_mhz) > STEADY_CLOCK * min(readings_mhz):
        return None
    return round(median(readings_mhz))


def disturbance(first: Reading, latest: Reading) -> str | None:
    """Why these two readings of a GPU show that its times cannot be trusted, if they do."""
    if slowdowns := _SLOWDOWNS.intersection(latest.get("throttling", ())):
        return f"it is throttled ({', '.join(sorted(slowdowns))})"
    if latest["controlMeanNs"] > STEADY * latest["controlMedianNs"]:
        return "the control kernel was interrupted"
    before, after = first["controlMedianNs"], latest["controlMedianNs"]
    if max(before, after) > STEADY * min(before, after):
        return f"the control kernel's time changed during the job, from {before} to {after} ns"
    return None
