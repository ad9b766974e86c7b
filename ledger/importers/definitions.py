"""SOL-ExecBench and FlashInfer-Bench definitions, workloads and solutions, in our terms."""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ledger.core.canonical import MAX_SAFE_INTEGER, Json
from ledger.core.errors import Invalid
from ledger.records import manifest
from ledger.records.kernel import Kernel
from ledger.records.names import slugify

# These words are inside digests that KernelIndex has published.
COMPARATOR = "sol_execbench_eval"
REFERENCE = "definition reference implementation"

_DTYPES = {
    "bfloat16": "bf16",
    "float16": "fp16",
    "float32": "fp32",
    "float64": "fp64",
    "float8_e4m3fn": "fp8_e4m3",
    "float8_e5m2": "fp8_e5m2",
    "float4_e2m1": "fp4_e2m1",
}
_ARITHMETIC: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_TOLERANCES = {
    "max_atol": "maxAbsoluteError",
    "max_rtol": "maxRelativeError",
    "required_matched_ratio": "requiredMatchedRatio",
}


def operation(definition: Json) -> Json:
    """The OperationSpec of a definition."""
    with _shaped_like("definition"):
        spec = {
            "family": slugify(definition.get("op_type") or "other"),
            "axes": {name.lower(): _axis(axis) for name, axis in definition["axes"].items()},
            "inputs": [_argument(*item) for item in definition["inputs"].items()],
            "outputs": [_argument(*item) for item in definition["outputs"].items()],
            "semantics": {"mutation": "none", "determinism": "unspecified"},
        }
        if definition.get("reference"):
            spec["reference"] = {"language": "python"}
        name, description = definition["name"], (definition.get("description") or "")[:2000]
        return manifest.build(
            manifest.OPERATION, slugify(name), spec, title=name, description=description
        ).value


def case(definition: Json, workload_line: Json) -> Json:
    """The WorkloadCase of one workload line, bare or wrapped in a trace."""
    digest = manifest.Manifest(operation(definition)).digest
    with _shaped_like("workload"):
        line = workload_line.get("workload", workload_line)
        tolerance = line.get("tolerance") or {}
        bounds = {ours: tolerance[key] for key, ours in _TOLERANCES.items() if key in tolerance}
        spec = {
            "operationSpecDigest": digest,
            "axes": {name.lower(): size for name, size in line["axes"].items()},
            "correctness": {"comparator": COMPARATOR, **bounds},
            **_inputs(definition, line),
        }
        axes = ", ".join(f"{name}={size}" for name, size in line["axes"].items())
        name = slugify(f"{definition['name']:.80}-{line.get('uuid') or axes:.8}")
        title = f"{definition['name']} · {axes}"[:200]
        return manifest.build(manifest.CASE, name, spec, title=title).value


def kernel(solution: Json) -> Kernel:
    """Every source file of a solution, and the way to call it."""
    with _shaped_like("solution"):
        spec = solution["spec"]
        files = {source["path"]: source["content"].encode() for source in solution["sources"]}
        if len(files) != len(solution["sources"]):
            raise Invalid("sources: two files have the same path")
        language = spec.get("language") or spec["languages"][0]
        # Both formats pass destinations unless told otherwise.
        passing = spec.get("destination_passing_style", True)
        return Kernel(files, spec["entry_point"], slugify(language).replace("-", "_"), passing)


def axis_sizes(definition: Json, given: Mapping[str, int]) -> dict[str, int]:
    """Every axis's size for one workload: given, constant or derived."""
    axes = definition["axes"]
    sizes = {name: axis["value"] for name, axis in axes.items() if axis["type"] == "const"}
    sizes |= given
    for name, axis in axes.items():
        if axis["type"] == "expr" and name not in sizes:
            sizes[name] = _evaluate(ast.parse(axis["expression"], mode="eval").body, sizes)
    return sizes


def dtype(name: str) -> str:
    return _DTYPES.get(name, name)


@contextmanager
def _shaped_like(what: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise Invalid(f"not a complete {what}: it lacks {error}") from error
    except (
        AttributeError,
        IndexError,
        TypeError,
        ValueError,
        SyntaxError,
        ArithmeticError,
    ) as error:
        raise Invalid(f"not a well-formed {what}: {error}") from error


def _axis(axis: Json) -> Json:
    match axis["type"]:
        case "var":
            return {"role": "variable", "type": "integer"}
        case "const":
            return {"role": "constant", "type": "integer", "value": axis["value"]}
        case "expr":
            return {"role": "derived", "type": "integer", "expression": axis["expression"]}
    raise Invalid(f"an axis is var, const or expr, not {axis['type']!a:.40}")


def _argument(name: str, argument: Json) -> Json:
    described: Json = {"dtype": dtype(argument["dtype"])}
    if not argument.get("shape"):
        return {"name": name.lower(), "scalar": described}
    shape = [int(size) if str(size).isdecimal() else size.lower() for size in argument["shape"]]
    return {"name": name.lower(), "tensor": described | {"shape": shape}}


def _inputs(definition: Json, line: Json) -> Json:
    sizes = axis_sizes(definition, line["axes"])
    tensors, scalars = {}, {}
    for name, argument in definition["inputs"].items():
        given = line.get("inputs", {}).get(name, {})
        described: Json = {"dtype": dtype(argument["dtype"])}
        if argument.get("shape"):
            shape = [int(s) if str(s).isdecimal() else sizes[s] for s in argument["shape"]]
            generator = "safetensors" if given.get("type") == "safetensors" else "random"
            tensors[name.lower()] = described | {"shape": shape, "data": {"generator": generator}}
        elif type(given.get("value")) in (int, float):
            scalars[name.lower()] = described | {"value": given["value"]}
    return {"tensors": tensors} | ({"scalars": scalars} if scalars else {})


def _evaluate(node: ast.expr, sizes: Mapping[str, int]) -> int:
    """Integer arithmetic over axis names. An expression is data, and is never run."""
    value: Any = None
    if isinstance(node, ast.Constant):
        value = node.value
    elif isinstance(node, ast.Name):
        value = sizes[node.id]
    elif isinstance(node, ast.BinOp) and type(node.op) in _ARITHMETIC:
        left, right = _evaluate(node.left, sizes), _evaluate(node.right, sizes)
        value = _ARITHMETIC[type(node.op)](left, right)
    if type(value) is not int or abs(value) > MAX_SAFE_INTEGER:
        raise Invalid(f"{ast.unparse(node)!a:.80} is not integer arithmetic over axes")
    return value
