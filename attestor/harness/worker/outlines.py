"""All that a checker could see of a function's results, as JSON, but their values and types.

The judge gets the results as dense tensors on its device, in order. An outline says what they
were, and what held them.
"""

import hashlib
import json
from collections import namedtuple
from collections.abc import Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import torch

from attestor.harness.worker.results import TensorType

MAX_LENGTH = 4000  # A reply has room for this. A longer one is only a digest, to compare.


def of(returned: object, keys: Sequence[str]) -> str:
    """`keys` are those of the reference's dicts, in order. No other key's value is a result."""

    def outline(value: object) -> object:
        match value:
            case None:
                return None
            case torch.Tensor():
                return ["tensor", value.device.type, _gaps(value)]
            case tuple():
                return ["tuple", getattr(value, "__match_args__", ()), *map(outline, value)]
            case list():
                return ["list", *map(outline, value)]
            case Mapping():
                named = {str(key): (place, key) for place, key in enumerate(value)}
                known = [named.pop(key) for key in keys if key in named]
                items = [[place, key, outline(value[key])] for place, key in known]
                return ["dict", *items, *([*extra, None] for extra in named.values())]
        return "number" if isinstance(value, Real) else "array"

    text = json.dumps(outline(returned), default=str)
    return text if len(text) <= MAX_LENGTH else f"#{hashlib.sha256(text.encode()).hexdigest()}"


def _gaps(tensor: torch.Tensor) -> str:
    if tensor.permute(TensorType.of(tensor).order).is_contiguous():
        return ""
    return "between rows" if tensor.stride(-1) == 1 else "between elements"


def filled(outline: str, tensors: Sequence[torch.Tensor]) -> object:
    return _filled(json.loads(outline), iter(tensors))


def _filled(outline: Any, tensors: Iterator[torch.Tensor]) -> object:
    match outline:
        case ["tensor", device, gaps]:
            tensor = next(tensors).cpu() if device == "cpu" else next(tensors)
            if gaps == "between rows":
                return torch.cat([tensor, tensor], -1)[..., : tensor.shape[-1]]
            return torch.stack([tensor, tensor], -1)[..., 0] if gaps else tensor
        case "number":
            return next(tensors).item()
        case "array":
            return next(tensors).numpy(force=True)
        case ["tuple", fields, *items]:
            make: Any = namedtuple("Named", fields) if fields else lambda *values: values
            return make(*(_filled(item, tensors) for item in items))
        case ["list", *items]:
            return [_filled(item, tensors) for item in items]
        case ["dict", *items]:
            placed = sorted((place, key, _filled(item, tensors)) for place, key, item in items)
            return {tuple(key) if isinstance(key, list) else key: item for _, key, item in placed}
    return None
