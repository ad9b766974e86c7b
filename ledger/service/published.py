"""A ledger as files under one prefix, the same whether served, exported or read in place.

checkpoint, tile/...    C2SP tlog-tiles
witnessed               the newest checkpoint that a quorum cosigned
bodies/<N>              for each entry of tile N, the bytes that it hashes, if they are small
content/<hex>           any such bytes, by their SHA-256
levels/<size>/<N>       what the ledger says of tile N's runs and revisions at a tree size
"""

import json
import re
from contextlib import suppress
from typing import Any

from ledger.core import tilepaths
from ledger.core.canonical import Json, canonical
from ledger.core.errors import CouldNotCheck, Invalid, NotFound, Unavailable
from ledger.core.merkle import HASH_SIZE
from ledger.core.tilepaths import Span
from ledger.service import claims
from ledger.service.embedded import hashed_bytes
from ledger.service.instance import Transaction

BODY_PREFIX_BYTES = 4
MAX_INLINE_BYTES = 1 << 16

_NUMBER = re.compile("0|[1-9][0-9]{0,17}")


def read(tx: Transaction, path: str) -> bytes:
    size = tx.log.size()
    match path.split("/"):
        case ["checkpoint"] if signed := tx.log.checkpoint():
            return signed.encode()
        case ["witnessed"] if signed := tx.witnessed():
            return signed.encode()
        case ["tile", "entries", *rest] if span := _span(rest, size):
            return tilepaths.bundle(tx.log.encoded(span.start, span.end))
        case ["tile", level, *rest] if _NUMBER.fullmatch(level):
            if span := _span(rest, tilepaths.row(size, int(level))):
                return tx.log.tile(int(level), span.number)[: span.width * HASH_SIZE]
        case ["bodies", *rest] if span := _span(rest, size):
            rows = tx.log.rows(span.start, span.end)
            return tilepaths.bundle((_inline(tx, row) for row in rows), BODY_PREFIX_BYTES)
        case ["content", digits] if re.fullmatch("[0-9a-f]{64}", digits):
            return _content(tx, f"sha256:{digits}")
        case ["levels", at, *rest] if _NUMBER.fullmatch(at) and int(at) <= size:
            if span := _span(rest, int(at)):
                return canonical(claims.document(tx, span, int(at)))
    raise NotFound(f"the log has no file {path!a:.100}")


def hashed(entry: Json) -> str | None:
    """The digest of the bytes that go with an entry, if any do."""
    digest: str | None = entry["digest"] if entry["type"] == "blob" else entry.get("body")
    return digest


def _span(path: list[str], count: int) -> Span | None:
    with suppress(Invalid):
        if (span := Span.parse("/".join(path))).end <= count:
            return span
    return None


def _inline(tx: Transaction, row: Any) -> bytes:
    """Nothing stands for bytes that are large, damaged or taken down, and are asked for singly."""
    if row.body is not None:
        return bytes(row.body) if len(row.body) <= MAX_INLINE_BYTES else b""
    with suppress(NotFound, ValueError, KeyError, TypeError):
        entry = json.loads(row.entry)
        if entry["size"] <= MAX_INLINE_BYTES and not tx.facts.taken_down(entry["digest"]):
            return _content(tx, entry["digest"], is_blob=True)
    return b""


def _content(tx: Transaction, digest: str, *, is_blob: bool = False) -> bytes:
    try:
        return tx.log.blob(digest) if is_blob else hashed_bytes(tx, digest)
    except Unavailable:
        raise
    except CouldNotCheck as error:
        raise NotFound(f"the ledger no longer has the bytes of {digest}") from error
