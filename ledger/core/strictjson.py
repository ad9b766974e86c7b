"""JSON that every reader understands alike: no duplicate keys, no number a double would round."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

import orjson

from ledger.core.canonical import MAX_SAFE_INTEGER, Json, without_strings
from ledger.core.errors import Invalid, TooLarge

MAX_DEPTH = 32

_SURROGATE = re.compile("[\ud800-\udfff]")
_WHOLE_FLOAT = re.compile(rb"\.0(?![0-9])|e[+0-9]|E")  # Every float from 2^53 on is one.
_PLAIN_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,60}")


def loads(data: bytes | str, *, first_line: int = 1) -> Any:
    """Parse JSON and apply every limit of `check`."""
    value = parse(data, first_line=first_line)
    check(value)
    return value


def parse(data: bytes | str, *, first_line: int = 1) -> Any:
    """Parse JSON, refusing duplicate keys. Whatever is kept from it must still pass `check`."""
    try:
        # Text that a value is written back to, byte for byte, lost no key and no digit.
        value = orjson.loads(data)
        if orjson.dumps(value) == (data if isinstance(data, bytes) else data.encode()):
            return value
    except (ValueError, TypeError):
        pass
    try:
        return _DECODER.decode(data.decode() if isinstance(data, bytes) else data)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise Invalid(f"line {line}, column {error.colno}: not JSON: {error.msg}") from error
    except UnicodeDecodeError as error:
        raise Invalid(f"byte {error.start}: not UTF-8") from error
    except RecursionError as error:
        raise TooLarge(f"nested more than {MAX_DEPTH} levels deep") from error
    except ValueError as error:
        raise Invalid("a number has too many digits") from error


def check(value: Any, path: tuple[str | int, ...] = ()) -> None:
    """Refuse a value that two JSON implementations could hash differently."""
    if not _is_plainly_fine(value, MAX_DEPTH - len(path)):
        _walk(value, path)


def _is_plainly_fine(value: Any, depth: int) -> bool:
    """A quick test that most values pass, and none that `_walk` would refuse."""
    try:
        encoded = orjson.dumps(value, option=orjson.OPT_STRICT_INTEGER)
    except TypeError:
        return False
    bare = without_strings(encoded)
    containers = bare.count(b"{") + bare.count(b"[")
    return containers <= depth and not _WHOLE_FLOAT.search(bare) and orjson.loads(encoded) == value


def _walk(value: Any, path: tuple[str | int, ...]) -> None:
    if isinstance(value, str):
        if not value.isascii() and _SURROGATE.search(value):
            raise Invalid(f"{place(path)}: the text holds a lone surrogate")
    elif isinstance(value, dict | list):
        _check_members(value, path)
    elif isinstance(value, float) and not math.isfinite(value):
        raise Invalid(f"{place(path)}: NaN and infinities are not allowed")
    elif isinstance(value, int | float):
        if abs(value) > MAX_SAFE_INTEGER:
            raise Invalid(f"{place(path)}: numbers must be smaller than 2^53 in magnitude")
    elif value is not None:
        raise Invalid(f"{place(path)}: a {type(value).__name__} is not a JSON value")


def place(path: Iterable[str | int]) -> str:
    """Spell a path into a document, such as `spec.inputs[0].name`."""
    steps = [f".{step}" if _PLAIN_KEY.fullmatch(str(step)) else f"[{step!a:.64}]" for step in path]
    return "".join(steps).removeprefix(".") or "top level"


def _check_members(value: dict[Any, Any] | list[Any], path: tuple[str | int, ...]) -> None:
    if len(path) >= MAX_DEPTH:
        raise TooLarge(f"{place(path[:4])}: nested more than {MAX_DEPTH} levels deep")
    if isinstance(value, dict):
        try:
            _walk("".join(value), path)
        except TypeError as error:
            raise Invalid(f"{place(path)}: a key is not a string") from error
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        if type(item) is not str or not item.isascii():  # Most values are, and need no call.
            _walk(item, (*path, step))


def _unique(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) != len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise Invalid(f"duplicate key {key!a:.64}")
            seen.add(key)
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_unique)
