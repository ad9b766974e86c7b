"""Reading entries from the database: finding them, and refusing any that is damaged."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec
from sqlalchemy import Connection, bindparam
from sqlmodel import col, select

from ledger.core.canonical import sha256
from ledger.core.errors import CouldNotCheck
from ledger.records.entry import AnyLogged, Logged, from_json, is_erasable
from ledger.store.chunking import chunks
from ledger.store.lookup import digest_key, topic_key
from ledger.store.tables.log import Entry, Lookup

# The fields of an entry by which it can be found.
Field = Literal["digest", "body", "topic"]

# About what an entry takes besides its body, and an answer besides its entries.
_ENTRY_BYTES, _ANSWER_BYTES = 500, 200

_QUERIES = {
    field: select(key, Entry.position, Entry.entry, Entry.body)
    .join(Entry, col(Entry.position) == Lookup.position)
    .where(key.in_(bindparam("keys")))
    for field, key in (
        ("digest", col(Lookup.digest_key)),
        ("body", col(Lookup.body_key)),
        ("topic", col(Lookup.topic_key)),
    )
}


class EntryRow(NamedTuple):
    """An entry as it is stored. Nothing about it has been checked."""

    position: int
    entry: bytes
    body: bytes | None

    def parse(self) -> AnyLogged:
        """Damage must stop a reader: skipping an unreadable dispute would raise a level."""
        position, encoded, body = self
        try:
            entry = from_json(msgspec.json.decode(encoded))
            intact = entry.body == (sha256(body) if body else None)
            intact = intact or (body is None and is_erasable(entry))
        except (ValueError, RecursionError):
            intact = False
        if not intact:
            raise CouldNotCheck(f"entry {position} is damaged in the database; run `kledger fsck`")
        return Logged(position, entry, body)


class EntryCache:
    """The entries that have been looked up. Each is parsed once, however it is found."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.size_bytes = 0
        self._parsed: dict[int, AnyLogged] = {}
        self._found: dict[Field, dict[str, list[AnyLogged]]] = {
            "digest": {},
            "body": {},
            "topic": {},
        }

    def get(self, field: Field, value: str) -> list[AnyLogged]:
        """The entries with this value in a field, in log order."""
        known = self._found[field]
        if value not in known:
            self.load(field, [value])
        return known[value]

    def load(self, field: Field, values: Iterable[str]) -> None:
        known = self._found[field]
        found: dict[str, list[AnyLogged]] = {value: [] for value in values if value not in known}
        key_of = topic_key if field == "topic" else digest_key
        for keys in chunks(set(map(key_of, found))):
            rows = self.connection.execute(_QUERIES[field], {"keys": keys}).all()
            for key, position, encoded, body in sorted(map(tuple, rows)):
                logged = self._parsed.get(position) or EntryRow(position, encoded, body).parse()
                self._remember(logged)
                value = getattr(logged.entry, field)
                if value in found:
                    found[value].append(logged)
                elif value is None or key_of(value) != key:
                    raise CouldNotCheck(
                        f"the index misfiles entry {position}; run `kledger reindex`"
                    )
        known |= found
        self.size_bytes += _ANSWER_BYTES * len(found)

    def extend(self, added: Iterable[AnyLogged]) -> None:
        """Keep the cached answers true after entries have been appended."""
        for logged in added:
            for field, known in self._found.items():
                if (value := getattr(logged.entry, field)) in known:
                    known[value] = [*known[value], logged]
                    self._remember(logged)

    def _remember(self, logged: AnyLogged) -> None:
        if logged.index not in self._parsed:
            self._parsed[logged.index] = logged
            self.size_bytes += _ENTRY_BYTES + len(logged.body or b"")
