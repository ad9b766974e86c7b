"""One case of a problem as the judge runs it, and where its tensors lie in the arena."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch

from attestor.judge.compare import Expected
from attestor.worker.wire import Failure, Message

ALIGNMENT = 512
LEAST_INPUT_BYTES = 64 << 10  # Room to scatter the rows that are revealed last.

Scalar = bool | int | float


class Unjudgeable(Failure):
    """A fault of the problem's, whenever it shows."""

    def __init__(self, reason: str) -> None:
        super().__init__("incomplete_evidence", f"this case cannot be judged: {reason}")


@dataclass(frozen=True)
class Slot:
    """A contiguous tensor's type."""

    name: str
    shape: Sequence[int]
    dtype: torch.dtype

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def view(self, memory: torch.Tensor, offset: int) -> torch.Tensor:
        return memory[offset : offset + self.size].view(self.dtype).view(tuple(self.shape))

    def describe(self, offset: int) -> Message:
        dtype = str(self.dtype).removeprefix("torch.")
        place = {"offset": offset, "size": self.size}
        return {"name": self.name, "shape": self.shape, "dtype": dtype, **place}


@dataclass(frozen=True)
class Case:
    """`draw` makes new inputs from torch's generator; `expect` runs the reference on them."""

    label: str
    inputs: Sequence[Slot | Scalar]
    outputs: Sequence[Slot]
    draw: Callable[[], Sequence[Any]]
    expect: Callable[[Sequence[Any]], list[Expected]]

    @cached_property
    def input_offsets(self) -> list[int]:
        """Where each input starts, and then where the last one ends."""
        return _pack(0, [slot.size if isinstance(slot, Slot) else 0 for slot in self.inputs])

    @cached_property
    def output_offsets(self) -> list[int]:
        """Where each output buffer starts, and then where the last one ends."""
        return _pack(self.input_bytes, [slot.size for slot in self.outputs])

    @property
    def input_bytes(self) -> int:
        return max(self.input_offsets[-1], LEAST_INPUT_BYTES)

    @property
    def size(self) -> int:
        return self.output_offsets[-1]

    def describe(self) -> Message:
        """The case as the worker is told it."""
        inputs = zip(self.inputs, self.input_offsets, strict=False)
        return {
            "inputs": [s.describe(offset) if isinstance(s, Slot) else s for s, offset in inputs],
            "outputs": list(map(Slot.describe, self.outputs, self.output_offsets)),
        }

    def write(self, inputs: Sequence[Any], memory: torch.Tensor) -> None:
        """Lay drawn inputs out as the worker will see them."""
        for value, slot, offset in zip(inputs, self.inputs, self.input_offsets[:-1], strict=True):
            if not isinstance(slot, Slot):
                continue
            if (list(value.shape), value.dtype) != (list(slot.shape), slot.dtype):
                raise ValueError(f"the input {slot.name} is not of its declared shape and dtype")
            slot.view(memory, offset).copy_(value)


def round_up(size: int, unit: int) -> int:
    return -(-size // unit) * unit


def _pack(start: int, sizes: Sequence[int]) -> list[int]:
    offsets = [start]
    for size in sizes:
        offsets.append(offsets[-1] + round_up(size, ALIGNMENT))
    return offsets
