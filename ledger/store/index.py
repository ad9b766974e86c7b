"""Reading and writing the index tables that are not about finding entries."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, Table, select

from ledger.store import sql
from ledger.store import tables as t
from ledger.store.lookup import digest_key

MAX_CANDIDATES = 20


class RunRow(NamedTuple):
    position: int
    digest: str
    operation: str | None
    comparison_key: str | None
    run_class: str
    level: str
    ranked: bool
    value: float | None
    low: float | None
    high: float | None
    observed: float


@dataclass
class Rows:
    """What the index holds about some records. Every row begins with its record's position."""

    runs: list[RunRow] = field(default_factory=list)
    links: list[tuple[int, str]] = field(default_factory=list)
    revisions: list[tuple[int, str, int]] = field(default_factory=list)
    words: list[tuple[int, set[str]]] = field(default_factory=list)


class Index:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add_names(self, rows: Sequence[tuple[str, int, str]]) -> None:
        """Each row is a name, its record's position, and its publisher."""
        sql.insert(self._connection, t.names, rows)

    def replace(self, positions: list[int], rows: Rows) -> None:
        """Replace all that is held about the records at these positions."""
        links = sorted({(position, digest_key(target)) for position, target in rows.links})
        words = [(position, " ".join(sorted(terms))) for position, terms in rows.words]
        new = {t.runs: rows.runs, t.links: links, t.revisions: rows.revisions, t.words: words}
        for table, its_rows in new.items():
            sql.run(self._connection, f"DELETE FROM {table.name} WHERE position IN ?", positions)
            sql.insert(self._connection, table, its_rows)  # type: ignore[arg-type]
        self._add_terms(set().union(*(terms for _, terms in rows.words)))

    def clear(self) -> None:
        for table in t.INDEX:
            self._connection.execute(table.delete())

    def dump(self, table: Table) -> Iterator[sql.Row]:
        query = select(table).order_by(*table.primary_key).execution_options(yield_per=2_000)
        return map(tuple, self._connection.execute(query))

    def linked_to(self, targets: Iterable[str]) -> set[str]:
        """The records on which these digests bear, and any whose target shares a key with one."""
        query = "SELECT digest FROM links JOIN filings USING (position) WHERE target_key IN ?"
        rows = sql.fetch(self._connection, query, list(map(digest_key, targets)))
        return {digest for (digest,) in rows}

    def held_kinds(self, digests: Collection[str]) -> dict[str, str]:
        """The kind of each of these records that is held."""
        query = "SELECT digest, kind FROM filings WHERE digest_key IN ? AND type = 'record'"
        wanted = set(digests)
        rows = sql.fetch(self._connection, query, list(map(digest_key, wanted)))
        return {digest: kind for digest, kind in rows if digest in wanted}

    def subjects(self, kind: str) -> set[str]:
        """The kernels that have reruns, or the records that have corrections."""
        rows = sql.fetch(self._connection, "SELECT topic FROM filings WHERE kind = ?", kind)
        return {topic.partition("/")[2] for (topic,) in rows}

    def starting_with(self, prefix: str, entry_type: str) -> list[str]:
        first, last = prefix.ljust(71, "0"), prefix.ljust(71, "f")
        query = (
            "SELECT digest FROM filings WHERE digest_key BETWEEN ? AND ? "
            "AND digest BETWEEN ? AND ? AND type = ? ORDER BY digest_key LIMIT ?"
        )
        values = digest_key(first), digest_key(last), first, last, entry_type, MAX_CANDIDATES
        return [digest for (digest,) in sql.fetch(self._connection, query, *values)]

    def named(self, name: str) -> list[str]:
        """A name belongs to whoever used it first, so that nobody can take over another's."""
        query = (
            "SELECT digest FROM names JOIN filings USING (position) WHERE name = ? AND publisher = "
            "(SELECT publisher FROM names WHERE name = ? ORDER BY position LIMIT 1) "
            "ORDER BY position LIMIT ?"
        )
        rows = sql.fetch(self._connection, query, name, name, MAX_CANDIDATES)
        return [digest for (digest,) in rows]

    def _add_terms(self, terms: set[str]) -> None:
        words = {term for term in terms if not term.startswith("_")}
        if words:
            held = sql.fetch(self._connection, "SELECT term FROM terms WHERE term IN ?", [*words])
            sql.insert(self._connection, t.terms, sorted({(word,) for word in words} - set(held)))
