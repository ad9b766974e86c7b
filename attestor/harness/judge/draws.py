"""One draw of a case's inputs, which the problem's code and the kernel see only as copies."""

import hashlib
import pickle
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from attestor.devices.signals import MAX_OUTPUTS
from attestor.devices.stage import POISON
from attestor.failure import Failure, Unjudgeable
from attestor.harness.judge.channel import printable
from attestor.harness.worker import nests, outlines
from attestor.problems.case import Case, Check, Grade, Inputs, Outputs, torch_defaults

_UNINITIALISED = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}


class Form(NamedTuple):
    """How the reference nests its outputs: their tuples, lists and dicts, with numbered leaves."""

    nest: Outputs
    keys: list[str]
    outline: str

    def filled(self, tensors: Sequence[torch.Tensor]) -> Outputs:
        return _mapped(self.nest, tensors.__getitem__)


class Draw:
    """Without a `form`, that of this draw's own reference is used."""

    def __init__(self, case: Case, parts: nests.Parts, form: Form | None = None) -> None:
        self.case, self.parts, self._form = case, parts, form

    @classmethod
    def new(cls, case: Case, secret: str, form: Form | None = None) -> Self:
        _seed(secret)
        with _running("generator"), _PoisonedEmpties():
            inputs = case.draw()
        try:
            return cls(case, nests.take_apart(inputs, torch.get_default_device().type), form)
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise Unjudgeable(f"its inputs cannot be given to a kernel: {error}") from error

    def copy(self) -> Inputs:
        """References write into their inputs, and a generator may keep what it returned."""
        return nests.put_together(self.parts.skeleton, [x.clone() for x in self.parts.storages])

    @property
    def right(self) -> list[torch.Tensor]:
        """The reference's outputs, in order."""
        return self._reference[0]

    @property
    def form(self) -> Form:
        return self._form or self._reference[1]

    def check(self, outputs: Sequence[torch.Tensor]) -> Grade:
        return self.check_nested(self.form.filled(outputs))

    def check_nested(self, nested: Outputs) -> Grade:
        check = self._check
        with torch_defaults():
            return check(nested)

    def with_poisoned_empties(self) -> "Draw":
        """The same inputs, for a reference whose uninitialised memory holds something else."""

        def reference(inputs: Inputs) -> Outputs:
            with _PoisonedEmpties():
                return self.case.reference(inputs)

        return Draw(replace(self.case, reference=reference), self.parts, self._form)

    @cached_property
    def _check(self) -> Check:
        with torch_defaults():
            return self.case.checker(self.copy())

    @cached_property
    def _reference(self) -> tuple[list[torch.Tensor], Form]:
        with _running("reference"), torch_defaults():
            returned = self.case.reference(self.copy())
        keys, tensors = list(dict.fromkeys(_keys(returned))), list[torch.Tensor]()

        def numbered(leaf: object) -> int:
            if not isinstance(leaf, torch.Tensor | int | float):
                raise Unjudgeable(f"the reference returns a {type(leaf).__name__}, not a tensor")
            tensors.append(torch.as_tensor(leaf).detach())
            return len(tensors) - 1

        form = Form(_mapped(returned, numbered, keys), keys, outlines.of(returned, keys))
        if not 0 < len(tensors) <= MAX_OUTPUTS:
            raise Unjudgeable(f"the reference must return from 1 to {MAX_OUTPUTS} tensors")
        return tensors, form


def derive(secret: str, purpose: str) -> int:
    return int.from_bytes(hashlib.sha256(f"{secret} {purpose}".encode()).digest())


def generator_states() -> list[object]:
    """Those of the global generators, which differ once anything has drawn from or seeded one."""
    states = [torch.get_rng_state()]
    if torch.get_default_device().type == "cuda":
        states.append(torch.cuda.get_rng_state())
    return [random.getstate(), pickle.dumps(np.random.get_state()), *(x.tolist() for x in states)]


@contextmanager
def _running(part: str) -> Iterator[None]:
    """Say which part of the problem failed. Most often it needs a GPU, or another kind of one."""
    try:
        yield
    except (Failure, torch.OutOfMemoryError):
        raise
    except (Exception, SystemExit) as error:
        reason = f"its {part} raised {type(error).__name__}: {error}"
        raise Unjudgeable(printable(reason)) from error


def _seed(secret: str) -> None:
    """Each generator gets its own seed, so that values from one tell nothing of another's."""
    random.seed(derive(secret, "python"))
    np.random.seed(derive(secret, "numpy") % 2**32)
    torch.default_generator.manual_seed(derive(secret, "host") % 2**63)
    if torch.get_default_device().type == "cuda":
        torch.cuda.manual_seed(derive(secret, "device") % 2**63)


class _PoisonedEmpties(TorchFunctionMode):
    """An uninitialised buffer among the inputs would hand the worker the judge's freed memory."""

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        result = function(*args, **kwargs or {})
        if getattr(function, "__name__", "") in _UNINITIALISED and result.layout == torch.strided:
            nests.bytes_of(result).fill_(POISON)
        return result


def _mapped(nest: Outputs, change: Callable[[Any], object], keys: Sequence[str] = ()) -> Outputs:
    """Dicts are walked in the order of `keys`, as the worker walks a kernel's."""
    if isinstance(nest, Mapping):
        ordered = sorted(nest, key=lambda key: keys.index(str(key))) if keys else nest
        return {key: _mapped(nest[key], change, keys) for key in ordered}
    if isinstance(nest, tuple | list):
        items = [_mapped(item, change, keys) for item in nest]
        return type(nest)(*items) if hasattr(nest, "_fields") else type(nest)(items)
    return None if nest is None else change(nest)


def _keys(nest: Outputs) -> Iterator[str]:
    if isinstance(nest, Mapping):
        yield from map(str, nest)
        nest = list(nest.values())
    if isinstance(nest, tuple | list):
        for item in nest:
            yield from _keys(item)
