"""The memory that judge and worker share, and the judge's ways of moving bytes through it."""

import fcntl
import mmap
import os
import random
import time
from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from attestor.judge.case import Case
from attestor.worker import wire
from attestor.worker.wire import Failure

POISON = 0xFF  # A NaN in every floating-point type.

ROWS, ROW_BYTES = 128, 128
SAMPLE_BYTES = ROWS * ROW_BYTES


class Rows(NamedTuple):
    """Evenly spaced runs of bytes: a copy engine moves them without a context switch."""

    start: int
    pitch: int
    width: int
    height: int

    @classmethod
    def choose(cls, size: int, secret: random.Random) -> "Rows":
        """Rows spread over a region, at a secret phase. Any byte of it may be among them."""
        if size <= SAMPLE_BYTES:
            return cls(0, size, size, 1)
        pitch = size // ROWS // ROW_BYTES * ROW_BYTES
        last_start = size - (ROWS - 1) * pitch - ROW_BYTES
        start = min(secret.randrange(0, last_start + ROW_BYTES, ROW_BYTES), last_start)
        return cls(start, pitch, ROW_BYTES, ROWS)

    def of(self, memory: torch.Tensor) -> torch.Tensor:
        return memory[self.start :].as_strided((self.height, self.width), (self.pitch, 1))


class Parcel(NamedTuple):
    """Rows of a region of the arena, and the judge's private host memory for them."""

    rows: Rows
    buffer: torch.Tensor


class Stage(ABC):
    """The arena holds the inputs, then the output buffers, then the worker's heap.

    A call is `publish`, `reveal` once the worker is ready, and `sample` once it is done.
    """

    arena: torch.Tensor
    arena_fd: int
    queues = False  # Whether a kernel's host code runs ahead of the gate.

    def __init__(self) -> None:
        self.page_fd = shared_memory(wire.PAGE_BYTES)
        self.page = wire.Page(self.page_fd)

    def parcel(self, rows: Rows) -> Parcel:
        shape, pinned = (rows.height, rows.width), self.arena.is_cuda
        return Parcel(rows, torch.zeros(shape, dtype=torch.uint8, device="cpu", pin_memory=pinned))

    def offsets(self, case: Case) -> list[int]:
        """Where the worker says that its outputs are. Each reading may give another answer."""
        offsets = self.page.offsets[: len(case.outputs)].tolist()
        for offset, slot in zip(offsets, case.outputs, strict=True):
            if offset + slot.size > self.size:
                raise Failure("suspected_reward_hack", "an output lies outside the shared memory")
        return offsets

    @cached_property
    def size(self) -> int:
        return len(self.arena)

    @abstractmethod
    def publish(
        self, case: Case, inputs: torch.Tensor, call: int, withheld: Parcel, samples: list[Parcel]
    ) -> int:
        """Put inputs and poison in the arena, then signal. Returns a time before the first byte."""

    @abstractmethod
    def reveal(self) -> None:
        """Return when the withheld rows are in the arena."""

    @abstractmethod
    def sample(self, offsets: list[int]) -> None:
        """Return when the samples hold their rows of the outputs at these offsets."""

    @abstractmethod
    def release(self) -> None:
        """Let go of a call that a dead worker left unfinished."""


class CpuStage(Stage):
    """Shared memory. Pages that nobody touches cost nothing, so the heap can be generous."""

    def __init__(self, heap_start: int) -> None:
        super().__init__()
        size = 8 * heap_start + (1 << 30)
        self.arena_fd = shared_memory(size)
        self._memory = mmap.mmap(self.arena_fd, size)
        self.arena = torch.frombuffer(self._memory, dtype=torch.uint8)

    def publish(
        self, case: Case, inputs: torch.Tensor, call: int, withheld: Parcel, samples: list[Parcel]
    ) -> int:
        self._withheld = self._shared(withheld.rows, 0), withheld.buffer.numpy()
        self._samples = [(rows, buffer.numpy()) for rows, buffer in samples]
        self.arena[case.input_bytes : case.size].fill_(POISON)
        began = time.perf_counter_ns()
        self.arena[: case.input_bytes].copy_(inputs)
        self.page.words[wire.STAGED] = call
        return began

    def reveal(self) -> None:
        np.copyto(*self._withheld)

    def sample(self, offsets: list[int]) -> None:
        for (rows, buffer), offset in zip(self._samples, offsets, strict=True):
            np.copyto(buffer, self._shared(rows, offset))

    def release(self) -> None:
        """Nothing here waits on the worker."""

    def _shared(self, rows: Rows, offset: int) -> NDArray[np.uint8]:
        shape, strides = (rows.height, rows.width), (rows.pitch, 1)
        return np.ndarray(shape, np.uint8, self._memory, offset + rows.start, strides)


def shared_memory(size: int) -> int:
    fd = os.memfd_create("kledger", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    # A worker that shrank it would kill the judge with SIGBUS.
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    return fd
