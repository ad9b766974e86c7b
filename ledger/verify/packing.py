"""A proof's entries, compressed. A kernel's reruns repeat most of their digests and tree nodes."""

import zlib

from ledger.core import b64, strictjson
from ledger.core.canonical import Json, canonical
from ledger.core.errors import Invalid, TooLarge, located
from ledger.records import schema

MAX_ENTRIES_BYTES = 256 << 20


def pack(entries: list[Json]) -> str:
    return b64.encode(zlib.compress(canonical(entries)))


def entries_of(proof: Json) -> list[Json]:
    """The entries of a proof that fits its schema, whether or not they are packed."""
    entries: list[Json] = proof.get("entries", [])
    if "packedEntries" in proof:
        with located("packedEntries"):
            entries = strictjson.loads(_inflate(b64.decode(proof["packedEntries"])))
            schema.validate(entries, "proof#/properties/entries")
    return entries


def _inflate(packed: bytes) -> bytes:
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(packed, MAX_ENTRIES_BYTES + 1)
    except zlib.error as error:
        raise Invalid(f"not a zlib stream: {error}") from error
    if len(data) > MAX_ENTRIES_BYTES:
        raise TooLarge(f"it expands to more than {MAX_ENTRIES_BYTES} bytes")
    if not stream.eof or stream.unused_data:
        raise Invalid("its zlib stream is cut short, or has bytes after its end")
    return data
