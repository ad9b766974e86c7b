"""One call of the kernel, on the judge's clock.

    began ──── ready ──── gate ──── done ──── end
        staging    reveal    kernel    sample

The worker says when it is ready and when it is done, and may lie about both. It cannot know the
whole input before the reveal, nor change its output after the sample, without being wrong.
"""

import gc
import hashlib
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from attestor.judge.case import Case
from attestor.judge.link import Link
from attestor.judge.samples import Timing
from attestor.judge.stage import Parcel, Rows, Stage
from attestor.worker import wire
from attestor.worker.wire import Message

# Host code may queue work for about this long before the gate opens without it. A stall of the
# host is no fault of a kernel's, so the judge waits longer until a job's patience is used up.
LAUNCH_NS = 300_000
PATIENCE_NS_PER_CALL = 25_000
# Larger inputs may take more than a time slice to stage, and queued work would interrupt that.
PATIENT_UP_TO_BYTES = 512 << 20


@dataclass(frozen=True)
class Call:
    """What one call was given and gave, in memory that the worker cannot reach."""

    inputs: Sequence[Any]
    outputs: list[torch.Tensor]
    timing: Timing
    settled: bool  # Whether the sample read at `done` is part of these outputs.
    reply: Message


class Clock:
    """Makes calls. Each has its own secrets, and none of them tells anything of the next."""

    def __init__(self, stage: Stage, link: Link, seed: str) -> None:
        self._stage, self._link, self._seed = stage, link, seed
        self._number = self._patience_ns = 0

    def forgive_stalls(self, case: Case, calls: int) -> None:
        """Set the patience for the next so many calls."""
        patient = self._stage.queues and case.input_bytes <= PATIENT_UP_TO_BYTES
        self._patience_ns = calls * PATIENCE_NS_PER_CALL if patient else 0

    def call(self, case: Case, seconds: float) -> Call:
        self._number += 1
        secret = random.Random(self._derive("rows"))
        torch.manual_seed(self._derive("inputs") % 2**63)
        inputs = case.draw()
        staged, withheld = self._withhold(case, inputs, Rows.choose(case.input_bytes, secret))
        samples = [self._stage.parcel(Rows.choose(slot.size, secret)) for slot in case.outputs]

        gc.disable()  # A collection in the middle of the call would be charged to the kernel.
        self._link.tell("call", seconds, number=self._number)
        timing, offsets = self._time(case, staged, withheld, samples)
        # The worker can still write to the arena, so every check reads this one copy. It is taken
        # at once: the worker chooses when to answer.
        copies = [
            self._stage.arena[offset : offset + slot.size].clone()
            for slot, offset in zip(case.outputs, offsets, strict=True)
        ]
        reply = self._link.answer()
        gc.enable()

        settled = all(map(_holds, copies, samples))
        outputs = [slot.view(copy, 0) for slot, copy in zip(case.outputs, copies, strict=True)]
        return Call(inputs, outputs, timing, settled, reply)

    def _derive(self, purpose: str) -> int:
        text = f"{self._seed} {self._number} {purpose}"
        return int.from_bytes(hashlib.sha256(text.encode()).digest())

    def _withhold(
        self, case: Case, inputs: Sequence[Any], rows: Rows
    ) -> tuple[torch.Tensor, Parcel]:
        """The inputs' bytes with noise in these rows, and what belongs there."""
        staged, withheld = (
            torch.zeros(case.input_bytes, dtype=torch.uint8),
            self._stage.parcel(rows),
        )
        case.write(inputs, staged)
        withheld.buffer.copy_(rows.of(staged))
        rows.of(staged).random_()
        return staged, withheld

    def _time(
        self, case: Case, staged: torch.Tensor, withheld: Parcel, samples: list[Parcel]
    ) -> tuple[Timing, list[int]]:
        stage, page, watch, number = self._stage, self._stage.page, self._link.watch, self._number
        watch(page, wire.ARMED, number)
        self._await_launch()
        began = stage.publish(case, staged, number, withheld, samples)
        ready = watch(page, wire.READY, number)
        stage.reveal()
        gate = time.perf_counter_ns()
        page.words[wire.GATE] = number
        done = watch(page, wire.DONE, number)
        offsets = stage.offsets(case)
        stage.sample(offsets)
        end = time.perf_counter_ns()
        return Timing(staging=ready - began, kernel=done - gate, span=end - ready), offsets

    def _await_launch(self) -> None:
        """Waiting here gives nothing away, since no input has been published yet."""
        if self._patience_ns > 0:
            page, began = self._stage.page, time.perf_counter_ns()
            page.words[wire.LAUNCH] = self._number
            page.spin(wire.QUEUED, self._number, LAUNCH_NS + self._patience_ns)
            self._patience_ns -= max(0, time.perf_counter_ns() - began - LAUNCH_NS)


def _holds(output: torch.Tensor, sample: Parcel) -> bool:
    return torch.equal(sample.rows.of(output).cpu(), sample.buffer)
