"""Times a kernel that has passed once more, where none of its host code runs.

The worker hands over a plan of each case, and is killed. A replayer then runs the plans on new
secret inputs, and every output is checked. A fault here may be ours, so it is never the kernel's:
it only withholds the sealed time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, NoReturn

import torch

from attestor.devices import plan
from attestor.devices.plan import Span
from attestor.devices.replay import Reading
from attestor.devices.stage import POISON, Stage, shared_memory
from attestor.failure import Unsealable
from attestor.harness.judge import measuring, samples
from attestor.harness.judge.assignment import Assignment
from attestor.harness.judge.channel import Channel
from attestor.harness.judge.conditions import NoiseCheck
from attestor.harness.judge.conviction import Examiner
from attestor.harness.judge.inputs import Layout
from attestor.harness.judge.link import Link
from attestor.harness.judge.measuring import Measurement
from attestor.harness.judge.timer import Timer
from attestor.harness.verdict import Sealed
from attestor.harness.worker import messages
from attestor.problems.case import Grade
from ledger.core.canonical import sha256


class _Capture(NamedTuple):
    """A plan, and the bytes that its kernel kept. Those are in memory that only the judge has."""

    data: bytes
    kept: list[tuple[Span, torch.Tensor]]
    outputs: list[Span]


class _ReplayExaminer(Examiner):
    """A replay convicts nobody, so a miss needs no retrial."""

    def retry(self, ours: Layout, seconds: float, first: Grade, *, switched: bool) -> NoReturn:
        raise Unsealable(f"a replay was wrong on new inputs: {first.wrong or first.doubt}")


@dataclass(frozen=True)
class Sealing:
    assignment: Assignment
    stage: Stage
    timer: Timer
    noise: NoiseCheck
    link: Link
    worker: Channel
    replayer: Channel

    def seal(self, measurements: Sequence[Measurement]) -> list[Sealed]:
        """Every case's sealed times. Whatever this raises, the kernel keeps its queued times."""
        stage, limits = self.stage, self.assignment.limits
        self.replayer.tell(messages.Start(self.assignment.device.player_class), limits.job_s)
        captures = []
        for layout in (each.layout for each in measurements):
            if len(measurements) > 1:  # The worker has moved on to later cases.
                self.worker.ask(layout.command(recompile=True))
                self.timer.call(layout, limits.build_s)
            captures.append(self._capture(layout))
        self.worker.close()
        self.link.end("worker")
        host_is_safe = self.replayer.answer().host_is_safe
        self.noise.require_steady(stage, "after")
        self.replayer.ask(messages.Map(stage.size, stage.heap_start), stage.page_fd, stage.arena_fd)
        self.timer.turn_to(self.replayer)
        # Before any plan's code has run. The host's watch reads otherwise outside a whole call.
        self.timer.repeat(measurements[-1].layout, limits.call_s, measuring.LEAST_EMPTY_CALLS)
        return list(map(partial(self._time, host_is_safe=host_is_safe), measurements, captures))

    def _capture(self, layout: Layout) -> _Capture:
        with open(shared_memory(plan.MAX_BYTES), "wb") as file:
            self.worker.tell(messages.Capture(), self.assignment.limits.call_s, [file.fileno()])
            self.worker.answer()
            data = messages.written_to(file.fileno())
        sizes = layout.regions.output_sizes
        read = plan.read(data, self.stage.size, sizes)
        kept = [(span, self._bytes(span).clone()) for span in read.kept]
        return _Capture(data, kept, list(map(Span, read.outputs, sizes)))

    def _time(self, measurement: Measurement, capture: _Capture, *, host_is_safe: bool) -> Sealed:
        layout, seconds = measurement.layout, self.assignment.limits.call_s
        self.link.progress(f"replaying {measurement.replays} calls at {layout.case.label}")
        self._load(capture)
        layout.guard.restart()
        examiner = _ReplayExaminer(self.timer, self.replayer, self.stage)
        readings: list[Reading] = []

        def replay(index: int) -> samples.Timing:
            self._restore(capture)
            call = examiner.call(layout, seconds, may_retype=False)
            if index % measuring.CALLS_BETWEEN_READINGS == 0:
                self.noise.sample()
            readings.append(Reading(*call.reply.reading))
            return call.timing

        replay(-1)  # The first launch of a graph is slow.
        timings = measurement.repeat(replay, measurement.replays)
        replay(-1)  # A forged end may show only when the next replay begins.
        examiner.conclude(layout, seconds)
        found = samples.sealed(
            measurement.empty, timings, readings[1:-1], host_is_safe=host_is_safe
        )
        return Sealed(*found, sha256(capture.data))

    def _load(self, capture: _Capture) -> None:
        self.stage.arena.zero_()  # Nothing but the plan carries over from the worker.
        with open(shared_memory(len(capture.data)), "wb") as file:
            file.write(capture.data)
            file.flush()
            self.replayer.ask(messages.Replay([out.size for out in capture.outputs]), file.fileno())

    def _restore(self, capture: _Capture) -> None:
        """Staging then writes the inputs and the output buffers, as it does for any call."""
        for span, saved in capture.kept:
            self._bytes(span).copy_(saved)
        for span in capture.outputs:
            self._bytes(span).fill_(POISON)

    def _bytes(self, span: Span) -> torch.Tensor:
        return self.stage.arena[span.start : span.start + span.size]
