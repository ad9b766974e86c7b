"""What held a function's results, as JSON: its tuples, lists and dicts, without their values."""

import json
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real

import torch

MAX_LENGTH = 4000  # A reply has room for this. An outline that is cut cannot be filled.


def of(returned: object, keys: Sequence[str]) -> str:
    """`keys` are those of the reference's dicts, in order. No other key's value is a result."""

    def outline(value: object) -> object:
        match value:
            case None:
                return None
            case torch.Tensor():
                return "tensor"
            case tuple() | list():
                return ["tuple" if isinstance(value, tuple) else "list", *map(outline, value)]
            case Mapping():
                named = {str(key): item for key, item in value.items()}
                known = {key: outline(named[key]) for key in keys if key in named}
                return known | {key: None for key in named if key not in known}
        return "number" if isinstance(value, Real) else "array"

    return json.dumps(outline(returned))[:MAX_LENGTH]


def filled(outline: str, tensors: Sequence[torch.Tensor]) -> object:
    return _filled(json.loads(outline), iter(tensors))


def _filled(outline: object, tensors: Iterator[torch.Tensor]) -> object:
    match outline:
        case "tensor":
            return next(tensors)
        case "number":
            return next(tensors).item()
        case "array":
            return next(tensors).numpy(force=True)
        case [kind, *items]:
            values = [_filled(item, tensors) for item in items]
            return tuple(values) if kind == "tuple" else values
        case dict():
            return {key: _filled(item, tensors) for key, item in outline.items()}
    return None
