"""One case of a problem as the judge runs it. A format supplies everything that is its own."""

import importlib
import pkgutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple, Protocol

import torch

from attestor.problems.problem import Problem

# Any nest of tuples, lists, dicts, dataclasses, modules, tensors and plain values.
Inputs = Any
# A tensor, or tuples, lists and dicts of them.
Outputs = Any


class Errors(NamedTuple):
    """The worst errors of a comparison, and the share of the elements that matched."""

    absolute: float = 0.0
    relative: float = 0.0
    of_tolerance: float = 0.0
    of_rounding: float = 0.0
    matched_ratio: float = 1.0

    def worst(self, other: "Errors") -> "Errors":
        largest = map(max, self[:-1], other[:-1])
        return Errors._make([*largest, min(self.matched_ratio, other.matched_ratio)])


@dataclass(frozen=True)
class Grade:
    """What a check says of some outputs.

    `wrong` says how they break the problem's own rule, and only that can convict. `doubt` says how
    they fail a stricter check of ours, which withholds the verdict.
    """

    wrong: str = ""
    status: Literal["incorrect_numerical", "incorrect_shape", "incorrect_dtype"] = (
        "incorrect_numerical"
    )
    doubt: str = ""
    errors: Errors | None = None

    @property
    def passed(self) -> bool:
        return not (self.wrong or self.doubt)


# It gets outputs that are nested as the reference's are, with the shapes and dtypes that the kernel
# gave them. It may be called many times, and must change neither them nor the inputs.
Check = Callable[[Outputs], Grade]


class Tally(Protocol):
    """Judges many calls together, as a test of a sampler's distribution does."""

    def add(self, inputs: Inputs, outputs: Outputs) -> None: ...

    def grade(self, *, repeats_itself: bool = False) -> Grade: ...


@dataclass(frozen=True)
class Case:
    """How to make a call's inputs, and how to judge its outputs.

    `draw` uses the global generators of torch, numpy and `random`, each seeded with a secret of its
    own, and runs with the job's device as torch's default. `reference` and `checker` run with
    torch's defaults, and each gets its own copy of the inputs as they were before the call.
    """

    label: str
    draw: Callable[[], Inputs]
    reference: Callable[[Inputs], Outputs]
    checker: Callable[[Inputs], Check]
    # How the output buffers start. With "none" there are none, and the kernel is called as
    # `f(inputs)`. Otherwise the inputs are a sequence of arguments.
    destinations: Literal["none", "poisoned", "zeroed"] = "poisoned"
    # Plain values reach the worker before the clock starts. They may change between draws only if
    # they tell nothing of the tensors' seed, as when they come from `random`.
    redraws_values: bool = False
    tally: Callable[[], Tally] | None = None
    # If our inputs are harder than those of the problem's makers: their case, which alone convicts.
    original: "Case | None" = None


class Cases(NamedTuple):
    """The case to time, and others on which a kernel must also be right."""

    timed: Case
    tests: Sequence[Case]


# What each format provides: from a problem's files and the number of a case, to `Cases`.
Loader = Callable[[Mapping[str, bytes], int], Cases]


def load(problem: Problem, number: int) -> Cases:
    """Run the problem's code."""
    loader: Loader = pkgutil.resolve_name(problem.loader)
    return loader(problem.files, number)


@contextmanager
def torch_defaults() -> Iterator[None]:
    """A problem's makers ran its code with the CPU as torch's default device."""
    device = torch.get_default_device()
    torch.set_default_device(None)
    try:
        yield
    finally:
        torch.set_default_device(None if device.type == "cpu" else device)


def execute(reference: bytes) -> dict[str, Any]:
    """Import a reference of one file, and return the names that it defines."""
    return vars(import_from({"reference.py": reference}, "reference"))


def import_from(files: Mapping[str, bytes], name: str) -> ModuleType:
    """Import one of a problem's modules. The files are real, since Triton reads its source."""
    _unpacked(tuple(files.items()))
    with torch_defaults():
        return importlib.import_module(name)


@lru_cache(maxsize=1)
def _unpacked(files: tuple[tuple[str, bytes], ...]) -> tempfile.TemporaryDirectory[str]:
    """The cases of one problem share its modules. The folder lasts until another problem comes."""
    folder = tempfile.TemporaryDirectory(prefix="kledger-problem-")
    for name, content in files:
        path = Path(folder.name, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        sys.modules.pop(module_name(name), None)
    sys.path.insert(0, folder.name)
    return folder


def module_name(path: str) -> str:
    return path.removesuffix(".py").replace("/", ".")


def label(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in arguments.items() if name != "seed")
