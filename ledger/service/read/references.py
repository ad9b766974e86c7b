"""From what a person types to a digest."""

import re
from collections.abc import Sequence

from ledger.core.errors import Invalid, NotFound
from ledger.protocol.backend import as_typed
from ledger.records.entry import AnyLogged, BlobEntry, Entry, StatementEntry
from ledger.records.manifest import KINDS
from ledger.service.index import search_terms
from ledger.service.index.indexer import searchable
from ledger.service.transaction import Transaction

_HEX = re.compile(r"(?:sha256:)?([0-9a-f]{4,64})")
# From this length a prefix is surely meant as one, so it wins over a name that is spelled the same.
_CITED_LENGTH = 12


def resolve(tx: Transaction, ref: str, *kinds: str) -> str:
    """The one record, of one of these kinds if any is given, that a reference names."""
    found = [each for digest in candidates(tx, ref) if (each := tx.facts.record(digest, *kinds))]
    return _only(ref, kinds, {each.digest: f"{each.kind}  {each.name}" for each in found})


def resolve_entry(tx: Transaction, ref: str, kinds: Sequence[str]) -> AnyLogged:
    """The entry of a record, or of a blob, note or report, which have only digests."""
    if set(kinds) <= KINDS.keys():
        return tx.facts.entry(resolve(tx, ref, *kinds))
    entry_types: list[type[Entry]] = [BlobEntry, StatementEntry]
    found = {
        digest: logged
        for entry_type in entry_types
        for digest in _by_prefix(tx, _plain(ref), entry_type.TYPE)
        if (logged := tx.log.find(entry_type, digest)) and (logged.entry.kind or "blob") in kinds
    }
    return found[_only(ref, kinds, {digest: e.entry.TYPE for digest, e in found.items()})]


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
        what = " or ".join(search_terms.KINDS.get(kind, kind) for kind in kinds) or "record"
        raise NotFound(f"the ledger has no {what} called {ref!r:.200}")
    if len(described) > 1:
        lines = (f"\n  {digest}  {what}" for digest, what in described.items())
        raise Invalid(f"{ref!r} is ambiguous; it could be:{''.join(lines)}")
    return next(iter(described))
