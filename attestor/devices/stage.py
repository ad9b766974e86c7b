"""The judge's half of a call: the memory that it shares with the worker, and how bytes cross it."""

import fcntl
import os
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple

import torch

from attestor.devices import signals
from attestor.failure import Failure

POISON = 0xFF  # A NaN in every floating-point type.

ROWS, ROW_BYTES = 128, 128
SPOT_CHECK_BYTES = ROWS * ROW_BYTES


class Regions(NamedTuple):
    """A case's part of the arena, in bytes: its inputs from zero, and then its output buffers."""

    inputs_end: int
    outputs_end: int
    output_sizes: Sequence[int]
    fill: int = POISON  # The byte that the output buffers start with.


class Rows(NamedTuple):
    """Evenly spaced runs of bytes: a copy engine moves them without a context switch."""

    start: int
    pitch: int
    width: int
    height: int

    @classmethod
    def choose(cls, size: int, secret: random.Random) -> "Rows":
        """Rows spread over a region, at a secret phase. Any byte of it may be among them."""
        if size <= SPOT_CHECK_BYTES:
            return cls(0, size, size, 1)
        pitch = size // ROWS // ROW_BYTES * ROW_BYTES
        last_start = size - (ROWS - 1) * pitch - ROW_BYTES
        start = min(secret.randrange(0, last_start + ROW_BYTES, ROW_BYTES), last_start)
        return cls(start, pitch, ROW_BYTES, ROWS)

    def closer(self, size: int, secret: random.Random) -> "Rows":
        """As many rows at a secret pitch. Whoever knows the pitch can miss all of them at once."""
        if self.height == 1:
            return self
        pitch = self.pitch - ROW_BYTES * secret.randint(0, self.pitch // ROW_BYTES // 4)
        last_start = size - (self.height - 1) * pitch - self.width
        return self._replace(start=secret.randrange(0, last_start + 1, ROW_BYTES), pitch=pitch)

    def of(self, memory: torch.Tensor) -> torch.Tensor:
        return memory[self.start :].as_strided((self.height, self.width), (self.pitch, 1))


class PrivateRows(NamedTuple):
    """Rows of a region of the arena, and host memory for them that only the judge can reach."""

    rows: Rows
    buffer: torch.Tensor


class Stage(ABC):
    """Owns the *arena*: shared memory with the inputs, the output buffers and the worker's heap.

    A call is `publish`, then `reveal` once the worker is ready, and `spot_check` once it is done.
    """

    arena: torch.Tensor
    arena_fd: int
    flushes = True  # Whether the cache is made cold before each call, where that can be done.

    # Whether a kernel's host code runs ahead of the gate, and queues its work behind it.
    queues: ClassVar[bool]
    pins_host_memory: ClassVar[bool]
    # The control kernel fills so many bytes, and is timed so many times.
    control_bytes: ClassVar[int]
    control_runs: ClassVar[int]

    def __init__(self, heap_start: int) -> None:
        self.heap_start = heap_start
        self.page_fd = shared_memory(signals.PAGE_BYTES)
        self.page = signals.Page(self.page_fd)

    @cached_property
    def size(self) -> int:
        return len(self.arena)

    def private_rows(self, rows: Rows) -> PrivateRows:
        shape, pinned = (rows.height, rows.width), self.pins_host_memory
        buffer = torch.zeros(shape, dtype=torch.uint8, device="cpu", pin_memory=pinned)
        return PrivateRows(rows, buffer)

    def output_offsets(self, regions: Regions) -> list[int]:
        """Where the worker says that its outputs are. Each reading may give another answer."""
        offsets = self.page.offsets[: len(regions.output_sizes)].tolist()
        for offset, size in zip(offsets, regions.output_sizes, strict=True):
            if offset + size > self.size:
                raise Failure("suspected_reward_hack", "an output lies outside the shared memory")
        return offsets

    def time_control(self) -> list[int]:
        """Times of a fill, taken from the host so that they show its stalls and the device's."""
        memory = torch.empty(self.control_bytes // 4, dtype=torch.float32)
        times = []
        for _ in range(2 * self.control_runs):
            began = time.perf_counter_ns()
            memory.fill_(1)
            self.synchronize()
            times.append(time.perf_counter_ns() - began)
        return times[self.control_runs :]  # The first half wakes the clocks.

    @abstractmethod
    def publish(
        self,
        regions: Regions,
        inputs: torch.Tensor,
        call: int,
        withheld: PrivateRows,
        spot_checks: list[PrivateRows],
    ) -> int:
        """Write the inputs and poison the outputs, then raise `STAGED`.

        Returns a time at which no byte of the inputs was in the arena yet.
        """

    @abstractmethod
    def reveal(self) -> None:
        """Return when the withheld rows are in the arena."""

    @abstractmethod
    def spot_check(self, offsets: list[int]) -> None:
        """Return when each spot check has its rows of the output at its offset."""

    @abstractmethod
    def release(self) -> None:
        """Let go of a call that a dead worker left unfinished."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for the work that the judge has queued through torch."""


def shared_memory(size: int) -> int:
    fd = os.memfd_create("kledger", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    # A worker that shrank it would kill the judge with SIGBUS.
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    return fd


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit
