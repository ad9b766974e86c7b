"""Listing and searching. Results come newest first; a cursor is the last log position seen."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from ledger.store import sql
from ledger.store.lookup import topic_key

_MATCHING = {
    "sqlite": "SELECT rowid FROM words_fts WHERE words_fts MATCH ? AND rowid < ? "
    "ORDER BY rowid DESC LIMIT ?",
    "postgresql": "SELECT position FROM words WHERE array_to_tsvector(string_to_array(words, ' ')) "
    "@@ CAST(? AS tsquery) AND position < ? ORDER BY position DESC LIMIT ?",
}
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
        found = self._column(_MATCHING[dialect], query, _END if before is None else before, limit)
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
