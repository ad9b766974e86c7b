"""The log in SQL, within one transaction. It answers the policy's questions and appends."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import starmap
from typing import Any, NamedTuple

import orjson
from sqlalchemy import Connection, select

from ledger.core import merkle, tiles
from ledger.core.canonical import Json, canonical, sha256
from ledger.core.errors import CouldNotCheck
from ledger.records.entry import Logged, is_erasable
from ledger.store import sql
from ledger.store import tables as t
from ledger.store.blobs import Blobs
from ledger.store.lookup import digest_key, topic_key

_KEYS: dict[str, Callable[[str], int]] = {
    "digest": digest_key,
    "body": digest_key,
    "topic": topic_key,
}
_FILED = {
    field: f"SELECT {field}_key, position, entry, body FROM filings JOIN entries USING (position) "
    f"WHERE {field}_key IN ?"
    for field in _KEYS
}


class Stored(NamedTuple):
    """An entry as it is stored. Nothing about it has been checked."""

    position: int
    entry: bytes
    body: bytes | None


class SqlLog:
    def __init__(self, connection: Connection, blobs: Blobs) -> None:
        self.connection = connection
        self.blobs = blobs
        self.unsaved_blobs: dict[str, bytes] = {}
        self._by_digest: dict[str, list[Logged]] = {}
        self._by_topic: dict[str, list[Logged]] = {}

    def find(self, entry_type: str, digest: str) -> Logged | None:
        if digest not in self._by_digest:
            self.preload(digests=[digest])
        for logged in self._by_digest[digest]:
            if logged.entry["type"] == entry_type:
                return logged
        return None

    def filed(self, topic: str) -> Sequence[Logged]:
        if topic not in self._by_topic:
            self.preload(topics=[topic])
        return self._by_topic[topic]

    def blob(self, digest: str) -> bytes:
        if digest in self.unsaved_blobs:
            return self.unsaved_blobs[digest]
        return self.blobs.get(digest)

    def preload(self, digests: Iterable[str] = (), topics: Iterable[str] = ()) -> None:
        """Answer many coming questions with few queries."""
        self._load("digest", digests, self._by_digest)
        self._load("topic", topics, self._by_topic)

    def forget(self) -> None:
        """Drop what has been read, so that a long pass needs little memory."""
        self._by_digest.clear()
        self._by_topic.clear()

    def with_body(self, digest: str) -> Logged | None:
        """The entry whose manifest or envelope has this hash."""
        found: dict[str, list[Logged]] = {}
        self._load("body", [digest], found)
        return next(iter(found[digest]), None)

    def at(self, position: int) -> Logged | None:
        return next(self.scan(position, position + 1), None)

    def scan(self, start: int, end: int) -> Iterator[Logged]:
        return starmap(_logged, self.rows(start, end))

    def rows(self, start: int, end: int) -> list[Stored]:
        query = "SELECT * FROM entries WHERE position >= ? AND position < ? ORDER BY position"
        return list(map(Stored._make, sql.fetch(self.connection, query, start, end)))

    def encoded(self, start: int, end: int) -> list[bytes]:
        """Stored entries, without their bodies."""
        query = "SELECT entry FROM entries WHERE position >= ? AND position < ? ORDER BY position"
        return [entry for (entry,) in sql.fetch(self.connection, query, start, end)]

    def size(self) -> int:
        last = sql.first(self.connection, "SELECT max(position) FROM entries")
        return 0 if last is None else int(last) + 1

    def append(self, additions: Sequence[tuple[Json, bytes | None]]) -> list[Logged]:
        """Add entries with their bodies. The caller holds the write lock."""
        if not additions:
            return []
        added = [Logged(n, entry, body) for n, (entry, body) in enumerate(additions, self.size())]
        rows = [Stored(logged.index, canonical(logged.entry), logged.body) for logged in added]
        sql.insert(self.connection, t.entries, rows)
        self._file(rows, [filing(logged) for logged in added])
        for logged in added:
            for field, known in (("digest", self._by_digest), ("topic", self._by_topic)):
                if (name := logged.entry.get(field)) in known:
                    known[name] = [*known[name], logged]
        return added

    def store(self, rows: Sequence[Stored], filings: Sequence[sql.Row]) -> None:
        """Add the next entries as the bytes that they came in."""
        self.forget()
        sql.insert(self.connection, t.entries, rows)
        self._file(rows, filings)

    def refile(self, start: int, end: int) -> None:
        """File stored entries again, once the index has been cleared."""
        rows = self.rows(start, end)
        self._file(rows, [filing(_logged(*row)) for row in rows])

    def _file(self, rows: Sequence[Stored], filings: Sequence[sql.Row]) -> None:
        """Put the next stored entries into the tree, and make them findable."""
        if not rows:
            return
        leaves = [merkle.leaf_hash(row.entry) for row in rows]
        for (level, number), hashes in tiles.extend(self.tile, rows[0].position, leaves).items():
            sql.run(
                self.connection,
                "INSERT INTO tiles VALUES (?, ?, ?) "
                "ON CONFLICT (level, number) DO UPDATE SET hashes = excluded.hashes",
                *(level, number, hashes),
            )
        sql.insert(self.connection, t.filings, filings)

    def erase_body(self, position: int) -> None:
        sql.run(self.connection, "UPDATE entries SET body = NULL WHERE position = ?", position)

    def tile(self, level: int, number: int) -> bytes:
        query = "SELECT hashes FROM tiles WHERE level = ? AND number = ?"
        return sql.first(self.connection, query, level, number) or b""

    def subtrees(self) -> merkle.Subtrees:
        return tiles.subtrees(self.tile)

    def checkpoint(self) -> str | None:
        """The latest signed checkpoint."""
        query = "SELECT note FROM checkpoints ORDER BY size DESC LIMIT 1"
        note: str | None = sql.first(self.connection, query)
        return note

    def checkpoints(self) -> Iterable[Any]:
        """Every checkpoint's size and signed note, oldest first."""
        return self.connection.execute(select(t.checkpoints).order_by("size"))

    def add_checkpoint(self, size: int, note: str) -> None:
        sql.run(self.connection, "INSERT INTO checkpoints VALUES (?, ?)", size, note)

    def _load(self, field: str, wanted: Iterable[str], known: dict[str, list[Logged]]) -> None:
        found: dict[str, list[Logged]] = {name: [] for name in wanted if name not in known}
        if not found:
            return
        key_of = _KEYS[field]
        rows = sql.fetch(self.connection, _FILED[field], list(map(key_of, found)))
        for key, position, encoded, body in sorted(rows):
            logged = _logged(position, encoded, body)
            name = logged.entry.get(field)
            if name in found:
                found[name].append(logged)
            elif name is None or key_of(name) != key:
                raise CouldNotCheck(f"the index misfiles entry {position}; run `kledger reindex`")
        known |= found


def _logged(position: int, encoded: bytes, body: bytes | None) -> Logged:
    """Damage must stop a reader: an unreadable dispute that was passed over would raise a level."""
    try:
        entry = orjson.loads(encoded)
        intact = entry.get("body") == (sha256(body) if body else None)
        intact = intact or (body is None and is_erasable(entry))
    except (ValueError, AttributeError, TypeError):
        intact = False
    if not intact:
        raise CouldNotCheck(f"entry {position} is damaged in the database; run `kledger fsck`")
    return Logged(position, entry, body)


def filing(logged: Logged) -> sql.Row:
    """An entry's row in `filings`."""
    entry = logged.entry
    digest, body, topic = entry["digest"], entry.get("body"), entry.get("topic")
    keys = digest_key(digest), body and digest_key(body), topic and topic_key(topic)
    return logged.index, entry["type"], entry.get("kind"), digest, topic, *keys
