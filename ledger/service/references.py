"""From what a person types to a digest."""

import re
from collections.abc import Sequence

from ledger.backend import as_typed
from ledger.core.errors import Invalid, NotFound
from ledger.records.entry import Logged
from ledger.records.manifest import KINDS
from ledger.service.indexer import searchable
from ledger.service.instance import Transaction

_HEX = re.compile(r"(?:sha256:)?([0-9a-f]{4,64})")
# From this length a prefix is surely meant as one, and no name can stand in its way.
_CITED_LENGTH = 12


def resolve(tx: Transaction, ref: str, *kinds: str) -> str:
    """The one record, of one of these kinds if any is given, that a reference names."""
    found = [held for digest in candidates(tx, ref) if (held := tx.facts.record(digest, *kinds))]
    return _only(ref, kinds, {held.digest: f"{held.kind}  {held.name}" for held in found})


def resolve_entry(tx: Transaction, ref: str, kinds: Sequence[str]) -> Logged:
    """The entry of a record, or of a blob, note or report, which have only digests."""
    if set(kinds) <= KINDS.keys():
        return tx.facts.entry(resolve(tx, ref, *kinds))
    found = {
        digest: logged
        for entry_type in ("blob", "statement")
        for digest in _by_prefix(tx, _plain(ref), entry_type)
        if (logged := tx.log.find(entry_type, digest)) and logged.entry.get("kind", "blob") in kinds
    }
    return found[_only(ref, kinds, {digest: e.entry["type"] for digest, e in found.items()})]


def candidates(tx: Transaction, ref: str) -> list[str]:
    """Every record that a reference could mean."""
    text = _plain(ref)
    found = _by_prefix(tx, text, "record")
    digits = len(text.removeprefix("sha256:")) if _HEX.fullmatch(text) else 0
    if digits == 64 or (found and digits >= _CITED_LENGTH):
        return found
    return list(dict.fromkeys(found + tx.index.named(text)))


def _plain(ref: str) -> str:
    return searchable(as_typed(ref))


def _by_prefix(tx: Transaction, text: str, entry_type: str) -> list[str]:
    digits = _HEX.fullmatch(text)
    return tx.index.starting_with(f"sha256:{digits[1]}", entry_type) if digits else []


def _only(ref: str, kinds: Sequence[str], described: dict[str, str]) -> str:
    if not described:
        raise NotFound(f"the ledger holds no {' or '.join(kinds) or 'record'} called {ref!r:.200}")
    if len(described) > 1:
        lines = (f"\n  {digest}  {what}" for digest, what in described.items())
        raise Invalid(f"{ref!r} is ambiguous; it could be:{''.join(lines)}")
    return next(iter(described))
