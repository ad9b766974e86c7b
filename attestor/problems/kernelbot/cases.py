"""Runs a task's own `generate_input`, `ref_kernel` and `check_implementation`."""

import copy
import inspect
import io
import pickle
import random
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from types import ModuleType
from typing import Any

import torch

from attestor.problems.case import (
    Case,
    Cases,
    Check,
    Grade,
    Inputs,
    Outputs,
    import_from,
    label,
    module_name,
    torch_defaults,
)
from attestor.problems.kernelbot import files as admitted
from attestor.problems.kernelbot import overflow, shipped_cases
from attestor.problems.kernelbot.files import Arguments

Keywords = Mapping[str, object]


def load(files: Mapping[str, bytes], number: int) -> Cases:
    if admitted.SPEC in files:
        return shipped_cases.load(files, number)
    task, modules = admitted.task(files), admitted.listed(files)
    code = import_from(modules, "reference")
    probe = tuple(_keywords([*task.tests, *task.benchmarks][0]).items())

    imported = [sys.modules[name] for name in map(module_name, modules) if name in sys.modules]
    at_import, dtype_at_import = _globals(imported), torch.get_default_dtype()

    def has_state() -> bool:
        """Upstream, a kernel shares it. Scripts differ in whether its import sees it too."""
        dtypes = {dtype_at_import, torch.get_default_dtype()}
        return _globals(imported) != at_import or dtypes != {torch.float32}

    def case(arguments: Arguments) -> Case:
        written = Case(
            label(arguments),
            draw=lambda: _draw(code, _keywords(arguments), probe),
            reference=code.ref_kernel,
            checker=lambda inputs: _checker(code, inputs, has_state),
            destinations="none",
        )
        if not (task.script and any(value is False for value in arguments.values())):
            return written
        # Upstream passes arguments as text, and most scripts read False as a word, which is true.
        parsed = _parser(modules, task.script, arguments)
        return replace(
            written, original=replace(written, draw=lambda: _draw(code, parsed(), probe))
        )

    return Cases(case(task.benchmarks[number]), list(map(case, task.tests)))


def _keywords(arguments: Arguments) -> Keywords:
    return {name: tuple(x) if isinstance(x, list) else x for name, x in arguments.items()}


def _parser(
    modules: Mapping[str, bytes], script: str, arguments: Arguments
) -> Callable[[], Keywords]:
    """Gives a case's arguments as the task's own script reads them."""

    @cache
    def parsed() -> Keywords:
        module = import_from(modules, script.removesuffix(".py"))
        if not hasattr(module, "get_test_cases"):
            return _keywords(arguments)
        with tempfile.NamedTemporaryFile("w") as file:
            print("; ".join(f"{name}: {x}" for name, x in arguments.items()), file=file, flush=True)
            return dict(module.get_test_cases(file.name, None)[0].args)

    return parsed


def _draw(code: ModuleType, keywords: Keywords, probe: tuple[tuple[str, object], ...]) -> Inputs:
    if "seed" in keywords or "seed" in inspect.signature(code.generate_input).parameters:
        keywords = {**keywords, "seed": random.getrandbits(31)}
    quick = torch.get_default_device().type != "cpu" and _can_draw_on_device(code, probe)
    with nullcontext() if quick else torch_defaults():
        return code.generate_input(**keywords)


@cache
def _can_draw_on_device(code: ModuleType, probe: tuple[tuple[str, object], ...]) -> bool:
    """Some generators draw on the host and then move the result, which takes seconds a call.

    With the GPU as torch's default they draw there, and that serves if they make the same tensors.
    """
    dtype, gradients = torch.get_default_dtype(), torch.is_grad_enabled()
    with torch_defaults():
        as_written = _tensor_types(code.generate_input(**dict(probe)))
    try:
        return _tensor_types(code.generate_input(**dict(probe))) == as_written
    except (RuntimeError, TypeError):  # It uses numpy, say, or a generator on the host.
        return False
    finally:  # The case that is being drawn must not inherit what the probe's generator set.
        torch.set_default_dtype(dtype)
        torch.set_grad_enabled(gradients)


def _tensor_types(inputs: Inputs) -> list[object]:
    found: list[object] = []

    class Walker(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not isinstance(value, torch.Tensor):
                return None
            found.append((value.device, value.dtype, value.shape, value.stride()))
            return len(found)

    Walker(io.BytesIO()).dump(inputs)
    return found


def _globals(modules: Sequence[ModuleType]) -> list[str]:
    """With layers' weights, and the attributes of the task's own classes and their instances."""
    values = [value for module in modules for value in vars(module).values()]
    names = {module.__name__ for module in modules}
    own = [x for x in values if (x if isinstance(x, type) else type(x)).__module__ in names]
    named = (item for each in (*modules, *own) for item in getattr(each, "__dict__", {}).items())
    shown = [f"{name} {value!r}" for name, value in named if not name.startswith("__")]
    return shown + [repr(x.state_dict()) for x in values if isinstance(x, torch.nn.Module)]


def _checker(code: ModuleType, inputs: Inputs, has_state: Callable[[], bool]) -> Check:
    def check(outputs: Outputs) -> Grade:
        """It gets copies, since most checkers run a reference that writes into its inputs."""
        copies = copy.deepcopy(inputs), copy.deepcopy(outputs)
        with overflow.NanWatch() as watch:
            grade = _grade(code.check_implementation(*copies))
        # An infinity that matches the reference's also makes a NaN, when they are subtracted.
        if grade.passed and watch.seen and overflow.is_finite(outputs):
            return Grade(doubt="the task's checker passed it on a figure that is NaN")
        if grade.wrong and has_state():
            return Grade(doubt=f"the task changes its globals or the default dtype: {grade.wrong}")
        return grade

    return check


def _grade(answer: Any) -> Grade:
    """A pair, or on older boards a message that is empty for success."""
    match answer:
        case str(message):
            return Grade(message)
        case None:
            return Grade()
        case tuple((good, message)):
            return Grade("" if good else str(message) or "the task's checker refuses it")
    raise TypeError(f"it returned a {type(answer).__name__}, not a pair or a message")
