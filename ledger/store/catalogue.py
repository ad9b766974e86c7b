"""Listing and searching. Results come newest first; a cursor is the last log position seen."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from ledger.store import sql
from ledger.store.lookup import topic_key

_FTS5 = "SELECT rowid FROM words_fts WHERE words_fts MATCH ? AND rowid < ? ORDER BY 1 DESC LIMIT ?"
_MATCHES = "array_to_tsvector(string_to_array(words, ' ')) @@ CAST(? AS tsquery)"
_AMONG_RECENT = (
    "SELECT position FROM (SELECT * FROM words WHERE position < ? ORDER BY position DESC "
    f"LIMIT 1000) recent WHERE {_MATCHES} ORDER BY position DESC LIMIT ?"
)
_AMONG_ALL = (
    f"WITH found AS MATERIALIZED (SELECT position FROM words WHERE {_MATCHES}) "
    "SELECT position FROM found WHERE position < ? ORDER BY position DESC LIMIT ?"
)
# How each full-text index spells a word, a prefix, "or" and "and".
_SYNTAX = {"sqlite": ('"{}"', '"{}"*', " OR ", " AND "), "postgresql": ("'{}'", "'{}':*", "|", "&")}
_MAX_COMPLETIONS = 24
_END = 2**62


class Catalogue:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def records(self, kind: str | None, before: int | None, limit: int) -> list[str]:
        if kind:
            return self._newest("type = 'record' AND kind = ?", kind, before=before, limit=limit)
        return self._newest("type = 'record'", before=before, limit=limit)

    def filed(self, topic: str, before: int | None, limit: int) -> list[str]:
        values = topic_key(topic), topic
        return self._newest("topic_key = ? AND topic = ?", *values, before=before, limit=limit)

    def count(self, topic: str) -> int:
        query = "SELECT count(*) FROM filings WHERE topic_key = ? AND topic = ?"
        return int(sql.first(self._connection, query, topic_key(topic), topic))

    def reruns(self, limit: int) -> list[str]:
        """The newest rerun statements."""
        return self._newest("kind = 'rerun'", before=None, limit=limit)

    def search(self, terms: Sequence[str], before: int | None, limit: int) -> list[str]:
        """Records that have every term, as `service.words` makes them: no quotes, no spaces.

        A term that ends in `*` matches as a prefix.
        """
        dialect = self._connection.dialect.name
        word, prefix, either, both = _SYNTAX[dialect]
        parts = []
        for stem, star, _ in (term.partition("*") for term in terms):
            whole = self._completions(stem) if star else [stem]
            parts.append(either.join(map(word.format, whole)) or prefix.format(stem))
        query = both.join(f"({part})" for part in parts)
        found = self._matching(query, _END if before is None else before, limit)
        return self._newest("position IN ?", found, before=None, limit=limit) if found else []

    def previous_submission(self, position: int) -> str | None:
        """The same author's latest revision of the same operation before the one logged here."""
        query = (
            "SELECT digest FROM revisions this, revisions other JOIN filings "
            "ON filings.position = other.position WHERE this.position = ? "
            "AND other.series = this.series AND other.number < this.number "
            "ORDER BY other.number DESC LIMIT 1"
        )
        digest: str | None = sql.first(self._connection, query, position)
        return digest

    def runs_at(self, levels: Sequence[str], after: int, limit: int) -> list[str]:
        """Ranked runs at these levels, in log order."""
        query = (
            "SELECT digest FROM runs WHERE position > ? AND level IN ? AND ranked "
            "ORDER BY position LIMIT ?"
        )
        return self._column(query, after, list(levels), limit)

    def job_counts(self) -> dict[str, int]:
        return dict(sql.fetch(self._connection, "SELECT state, count(*) FROM jobs GROUP BY state"))

    def _matching(self, query: str, before: int, limit: int) -> list[int]:
        """PostgreSQL's index has no order, so it suits only what few recent records match.

        Left to choose, its planner reads the whole table for words that are common but old.
        """
        if self._connection.dialect.name == "sqlite":
            return self._column(_FTS5, query, before, limit)
        if len(found := self._column(_AMONG_RECENT, before, query, limit)) == limit:
            return found
        sql.run(self._connection, "SET LOCAL enable_seqscan = off")
        return self._column(_AMONG_ALL, query, before, limit)

    def _completions(self, stem: str) -> list[str]:
        """The words that begin so, unless they are many.

        Asked for a prefix, a full-text index first gathers every record that has it. Asked for
        whole words, it stops once the page is full.
        """
        query = "SELECT term FROM terms WHERE term BETWEEN ? AND ? LIMIT ?"
        words = self._column(query, stem, stem + chr(0x10FFFF), _MAX_COMPLETIONS + 1)
        return words if len(words) <= _MAX_COMPLETIONS else []

    def _newest(self, condition: str, *values: Any, before: int | None, limit: int) -> list[str]:
        query = f"SELECT digest FROM filings WHERE {condition} AND position < ? "
        query += "ORDER BY position DESC LIMIT ?"
        return self._column(query, *values, _END if before is None else before, limit)

    def _column(self, query: str, *values: Any) -> list[Any]:
        return [value for (value,) in sql.fetch(self._connection, query, *values)]
