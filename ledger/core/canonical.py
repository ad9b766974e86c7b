"""RFC 8785 canonical JSON, and the digests that are built on it."""

import hashlib
import re
from typing import Any

import orjson
import rfc8785

from ledger.core.errors import Invalid

Json = dict[str, Any]

MAX_SAFE_INTEGER = 2**53 - 1

_OPTIONS = (
    orjson.OPT_SORT_KEYS
    | orjson.OPT_STRICT_INTEGER
    | orjson.OPT_PASSTHROUGH_DATACLASS
    | orjson.OPT_PASSTHROUGH_DATETIME
    | orjson.OPT_PASSTHROUGH_SUBCLASS
)
# Floats that ECMAScript may spell otherwise: whole, with an exponent, or below a millionth.
_UNUSUAL_FLOAT = re.compile(rb"\.0(?![0-9])|e[-+0-9]|E|\.000000")
_STRING_OR_FLOAT = re.compile(rb'"(?:[^"\\]+|\\.)*+"|(-?[0-9]+[.eE][-+.eE0-9]*)')
# Keys sort alike by UTF-8 byte and by UTF-16 code unit, unless they hold such a character.
_BEYOND_16_BITS = re.compile(rb"[\xf0-\xf4]")


def canonical(value: object) -> bytes:
    """Return the RFC 8785 form of a JSON value.

    orjson is much faster than rfc8785, and gives the same bytes except in the cases below.
    """
    try:
        encoded = orjson.dumps(value, option=_OPTIONS)
    except TypeError:
        return _by_the_letter(value)
    bare = without_strings(encoded)
    has_nan = b"null" in bare and orjson.loads(encoded) != value
    if has_nan or (not encoded.isascii() and _BEYOND_16_BITS.search(encoded)):
        return _by_the_letter(value)
    return _STRING_OR_FLOAT.sub(_respelled, encoded) if _UNUSUAL_FLOAT.search(bare) else encoded


def without_strings(encoded: bytes) -> bytes:
    """Well-formed JSON's punctuation, numbers and constants."""
    if b"\\" in encoded:
        encoded = encoded.replace(b"\\\\", b"").replace(b'\\"', b"")
    return b"".join(encoded.split(b'"')[::2])


def sha256(data: bytes) -> str:
    """Return the digest of bytes, as `sha256:<hex>`."""
    return "sha256:" + hashlib.sha256(data).hexdigest()


def digest_of(value: object) -> str:
    """Return the digest of a JSON value's canonical form."""
    return sha256(canonical(value))


def short(digest: str) -> str:
    """Abbreviate a digest for people; commands accept the result as a reference."""
    return digest.removeprefix("sha256:")[:12]


def _by_the_letter(value: Any) -> bytes:
    try:
        return rfc8785.dumps(value)
    except ValueError as error:
        raise Invalid(f"not expressible as canonical JSON: {error}") from error


def _respelled(token: re.Match[bytes]) -> bytes:
    return rfc8785.dumps(float(token[1])) if token[1] else token[0]
