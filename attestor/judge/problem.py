"""Runs an admitted problem's code. Only the judge imports this."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from attestor.contract import Definition
from attestor.judge.case import Case, Slot, Unjudgeable
from attestor.judge.compare import Expected
from attestor.problems import board, lab
from ledger.core import strictjson
from ledger.core.canonical import Json
from ledger.importers import definitions

_DTYPES = {"fp16": "float16", "fp32": "float32"}

_LAB_TOLERANCE = 1e-2
_SOL_MATCHED_RATIO = 0.99  # SOL-ExecBench's default, for a workload that states a tolerance.


@dataclass(frozen=True)
class Problem:
    """The case to time, and smaller ones on which a kernel must also be right."""

    timed: Case
    tests: Sequence[Case]


def load(definition: Definition, index: int) -> Problem:
    """Run the problem's module. Its tensors are made on torch's default device."""
    files = definition.files
    if board.SPEC not in files:
        return Problem(_lab_case(files, lab.workloads(files)[index]), tests=[])
    spec, code = strictjson.loads(files[board.SPEC]), _execute(files[board.REFERENCE])
    timed, *tests = (
        _board_case(spec["operation"], code, axes)
        for axes in [spec["benchmarks"][index], *spec["tests"]]
    )
    return Problem(timed, tests)


def _board_case(operation: Json, code: dict[str, Any], given: Json) -> Case:
    axes = board.axis_sizes(operation, given)

    def slots(side: str) -> list[Slot]:
        return [_slot(item["name"], item["tensor"], axes) for item in operation[side]]

    def expect(inputs: Sequence[Any]) -> list[Expected]:
        values = code["reference"](*inputs)
        rounding = code["rounding"](values, *inputs) if "rounding" in code else None
        return [Expected(values, code["tolerance"](axes), rounding)]

    return Case(
        _label(given), slots("inputs"), slots("outputs"), lambda: code["draw"](axes), expect
    )


def _lab_case(files: Mapping[str, bytes], workload: Json) -> Case:
    definition = strictjson.loads(files[lab.DEFINITION])
    code = _execute(definition["reference"].encode())
    axes = definitions.axis_sizes(definition, workload["axes"])
    draw = _lab_draw(definition, code, axes, workload.get("inputs", {}), files)

    def expect(inputs: Sequence[Any]) -> list[Expected]:
        # A reference may change its arguments, and stored tensors serve for every call.
        result = code["run"](*(x.clone() if isinstance(x, torch.Tensor) else x for x in inputs))
        if isinstance(result, dict):
            result = [result[name] for name in definition["outputs"]]
        results = result if isinstance(result, tuple | list) else [result]
        return [_lab_expectation(torch.as_tensor(values), workload) for values in results]

    inputs = [
        value if spec["shape"] is None else _slot(name, spec, axes)
        for (name, spec), value in zip(definition["inputs"].items(), draw(), strict=True)
    ]

    def steady_draw() -> list[Any]:
        """A scalar reaches the worker before the clock starts, so it cannot be a call's secret."""
        values = draw()
        for name, first, value in zip(definition["inputs"], inputs, values, strict=True):
            if not isinstance(first, Slot) and value != first:
                raise Unjudgeable(f"the scalar {name} varies between draws: make it a tensor")
        return values

    outputs = [_slot(name, spec, axes) for name, spec in definition["outputs"].items()]
    return Case(_label(workload["axes"]), inputs, outputs, steady_draw, expect)


def _lab_draw(
    definition: Json, code: Json, axes: Json, sources: Json, files: Mapping[str, bytes]
) -> Callable[[], list[Any]]:
    """An input is a scalar, a stored tensor, the definition's own making, or else random."""
    scalars = {name: source["value"] for name, source in sources.items() if "value" in source}
    fixed = scalars | _stored(files, sources)

    def draw() -> list[Any]:
        made = fixed
        if any(source["type"] == "custom" for source in sources.values()):
            make = code[definition["custom_inputs_entrypoint"]]
            made = make(axes | scalars, torch.get_default_device()) | fixed
        return [
            made[name]
            if name in made or spec["shape"] is None
            else _random(_slot(name, spec, axes))
            for name, spec in definition["inputs"].items()
        ]

    return draw


def _lab_expectation(values: torch.Tensor, workload: Json) -> Expected:
    stated = workload.get("tolerance") or {}
    default = _LAB_TOLERANCE if values.is_floating_point() else 0.0
    ratio = stated.get("required_matched_ratio", _SOL_MATCHED_RATIO if stated else 1.0)
    tolerance = stated.get("max_rtol", default), stated.get("max_atol", default)
    return Expected(values, tolerance, required_ratio=ratio)


def _stored(files: Mapping[str, bytes], sources: Mapping[str, Json]) -> dict[str, torch.Tensor]:
    tensors = {}
    for name, source in sources.items():
        if source["type"] == "safetensors":
            import safetensors.torch

            held = safetensors.torch.load(files[lab.tensor_file(source["path"])])
            tensors[name] = held[source["tensor_key"]].to(torch.get_default_device())
    return tensors


def _random(slot: Slot) -> torch.Tensor:
    if slot.dtype.is_floating_point:
        return torch.randn(tuple(slot.shape)).to(slot.dtype)
    low, high = (0, 2) if slot.dtype == torch.bool else (-128, 128)
    return torch.randint(low, high, tuple(slot.shape)).to(slot.dtype)


def _slot(name: str, spec: Json, axes: Mapping[str, int]) -> Slot:
    shape = [axes[side] if side in axes else int(side) for side in spec["shape"] or []]
    return Slot(name, shape, getattr(torch, _DTYPES.get(spec["dtype"]) or spec["dtype"]))


def _execute(source: bytes) -> dict[str, Any]:
    names: dict[str, Any] = {"__name__": "reference"}
    exec(compile(source, "reference.py", "exec"), names)
    return names


def _label(axes: Json) -> str:
    return ", ".join(f"{name}={value}" for name, value in axes.items() if name != "seed")
