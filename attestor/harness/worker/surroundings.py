"""What a problem's code and a kernel share where its makers run both in one process."""

import importlib
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path

import torch

from attestor.harness.worker import build_cache
from attestor.harness.worker.messages import Defaults, Surround, encoded

_STAND_INS = Path(__file__).with_name("kernelbot_modules")

# The switches under `torch.backends` that change what an operation returns.
_SWITCHES = (
    "cuda.matmul.allow_tf32",
    "cuda.matmul.allow_fp16_reduced_precision_reduction",
    "cuda.matmul.allow_bf16_reduced_precision_reduction",
    "cudnn.allow_tf32",
    "cudnn.deterministic",
)


def capture(modules: Mapping[str, bytes], at_import: Defaults) -> Surround:
    """For the judge, once the reference has run: the problem's files, and torch as it left it."""
    return Surround(encoded(modules), _switches(), at_import)


def adopt(command: Surround) -> None:
    """For the worker, before the kernel is loaded, which may then change what it likes."""
    folder = Path.home() / "problem"
    build_cache.write_sources(command.files, folder)
    sys.path.insert(0, str(folder if command.files else _STAND_INS))
    _set(command.switches)


def import_reference(command: Surround) -> None:
    """A task's script does this before it calls a kernel, which may use what it registers."""
    if "reference.py" in command.files:
        with suppress(Exception):  # A kernel that needs it will meet the same error.
            importlib.import_module("reference")
        _set(command.switches)


def defaults() -> Defaults:
    """A generator may set these for each case."""
    dtype = str(torch.get_default_dtype()).removeprefix("torch.")
    return {"dtype": dtype, "gradients": torch.is_grad_enabled()}


def restore_defaults(saved: Defaults) -> None:
    change_defaults(defaults(), saved)


def change_defaults(earlier: Defaults, later: Defaults) -> None:
    """Only those that differ, so that a kernel keeps what it has set for itself."""
    if later["dtype"] != earlier["dtype"]:
        torch.set_default_dtype(getattr(torch, later["dtype"]))
    if later["gradients"] != earlier["gradients"]:
        torch.set_grad_enabled(later["gradients"])


def changed_from(switches: Mapping[str, bool]) -> list[str]:
    now = _switches()
    return [path for path, value in switches.items() if now.get(path) != value]


@contextmanager
def flipped(paths: Collection[str]) -> Iterator[None]:
    """For the judge: change the switches that a worker names, and nothing else that it names."""
    before = _switches()
    _set({path: not value for path, value in before.items() if path in paths})
    try:
        yield
    finally:
        _set(before)


def _set(switches: Mapping[str, bool]) -> None:
    for path, value in switches.items() - _switches().items():
        owner, _, name = path.rpartition(".")
        setattr(attrgetter(owner)(torch.backends), name, value)


def _switches() -> dict[str, bool]:
    found = {}
    for path in _SWITCHES:
        with suppress(RuntimeError):  # torch refuses to read one that was set by its newer name.
            found[path] = bool(attrgetter(path)(torch.backends))
    return found
