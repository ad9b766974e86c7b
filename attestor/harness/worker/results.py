"""What a kernel returned: its tensors in order, and how each lies in memory."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Self

import torch

from attestor.failure import Failure
from attestor.harness.worker.messages import Described, UseCase


@dataclass(frozen=True)
class TensorType:
    """A tensor without gaps. `order` lists its dimensions from the outermost in memory."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    order: tuple[int, ...]

    @classmethod
    def contiguous(cls, tensor: torch.Tensor) -> Self:
        return cls(tensor.dtype, tuple(tensor.shape), tuple(range(tensor.ndim)))

    @classmethod
    def of(cls, tensor: torch.Tensor) -> Self:
        """The type that holds it as it lies, if there is one. LAPACK's results are transposed."""
        order = sorted(range(tensor.ndim), key=lambda side: -tensor.stride()[side])
        if tensor.is_contiguous() or not tensor.permute(order).is_contiguous():
            return cls.contiguous(tensor)
        return cls(tensor.dtype, tuple(tensor.shape), tuple(order))

    @classmethod
    def read(cls, described: Described) -> Self:
        dtype = vars(torch).get(described.dtype)
        if not isinstance(dtype, torch.dtype):
            raise Failure("suspected_reward_hack", "the worker named a dtype that does not exist")
        return cls(dtype, tuple(described.shape), tuple(described.order))

    def described(self) -> Described:
        return Described(str(self.dtype).removeprefix("torch."), [*self.shape], [*self.order])

    @cached_property
    def count(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def size(self) -> int:
        """In bytes."""
        return self.count * self.dtype.itemsize

    @cached_property
    def strides(self) -> tuple[int, ...]:
        inner = {side: self.order[rank + 1 :] for rank, side in enumerate(self.order)}
        return tuple(math.prod(self.shape[i] for i in inner[side]) for side in sorted(inner))

    def view(self, memory: torch.Tensor) -> torch.Tensor:
        return memory[: self.size].view(self.dtype).as_strided(self.shape, self.strides)

    def holds(self, tensor: torch.Tensor) -> bool:
        """Whether the tensor's values would fit, however it is laid out."""
        return tensor.dtype == self.dtype and tensor.shape == self.shape

    def lies_like(self, tensor: torch.Tensor) -> bool:
        if tensor.is_conj() or tensor.is_neg():
            return False
        return tensor.stride() == self.strides or tensor.permute(self.order).is_contiguous()


def listed(returned: object, case: UseCase, types: Sequence[TensorType]) -> list[torch.Tensor]:
    """The results in the reference's order."""
    results = list(_leaves(returned, case.keys))
    if len(results) != len(types):
        raise _refusal(case, f"returned {len(results)} values, not {len(types)}")
    return [_tensor(result, kind, case) for result, kind in zip(results, types, strict=True)]


def _leaves(value: object, keys: Sequence[str]) -> Iterator[object]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _leaves(item, keys)
    elif isinstance(value, Mapping):
        named = {str(key): item for key, item in value.items()}
        yield from _leaves([named[key] for key in keys if key in named], keys)
    elif value is not None:
        yield value


def _tensor(result: object, wanted: TensorType, case: UseCase) -> torch.Tensor:
    if isinstance(result, torch.Tensor):
        return result
    if isinstance(result, Real):
        cast = torch.tensor(result, dtype=wanted.dtype)
        is_cut = not (case.destinations or cast.is_floating_point()) and cast.item() != result
        return torch.tensor(result, dtype=torch.float64) if is_cut else cast
    if hasattr(result, "__array_interface__"):
        return torch.as_tensor(result)
    raise _refusal(case, f"returned a {type(result).__name__}, not a tensor")


def _refusal(case: UseCase, reason: str) -> Failure:
    """The problem's check never sees such results, so they cannot make the kernel incorrect."""
    if case.destinations:
        return Failure("runtime_error", reason)
    return Failure("incomplete_evidence", f"the task's checker could not be asked: it {reason}")
