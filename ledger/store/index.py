"""Writing the index, and finding records in it by digest prefix, name or link."""

import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, Table, bindparam
from sqlmodel import col, delete, insert, select

from ledger.records.entry import subject_of
from ledger.records.states import Level, RunClass, RunStatus
from ledger.store import raw, tables
from ledger.store.chunking import chunks
from ledger.store.lookup import digest_key
from ledger.store.tables.log import IndexBuild, Link, Lookup, Name, StaleIndex, Term

MAX_CANDIDATES = 20

_DIGEST_LENGTH = len("sha256:") + 64

# Every write runs these, so they are built once.
_DELETE = {
    table: delete(table).where(table.c.position.in_(bindparam("positions")))
    for table in tables.log.BY_RECORD
}
_LINKED = (
    select(Lookup.digest)
    .join(Link, col(Link.position) == Lookup.position)
    .where(col(Link.target_key).in_(bindparam("keys")))
)
_KNOWN_TERMS = select(Term.term).where(col(Term.term).in_(bindparam("terms")))


class NameRow(NamedTuple):
    name: str
    position: int
    publisher: str


class RevisionRow(NamedTuple):
    position: int
    series: str
    number: int


class RunRow(NamedTuple):
    position: int
    digest: str
    operation: str | None
    comparison_key: str | None
    run_class: RunClass
    level: Level
    ranked: bool
    value: float | None
    low: float | None
    high: float | None
    observed: float


class ListingRow(NamedTuple):
    position: int
    kind: str
    gpu: str | None
    standing: str | None
    source: str | None
    time_ns: float | None
    status: RunStatus | None
    workload_key: int | None


class OperationRow(NamedTuple):
    position: int
    title: str
    family: str


class ProjectRow(NamedTuple):
    position: int
    project: str
    operation: str


@dataclass
class Rows:
    """What the index says about some records. `links` and `words` go by the record's position."""

    runs: list[RunRow] = field(default_factory=list)
    revisions: list[RevisionRow] = field(default_factory=list)
    listings: list[ListingRow] = field(default_factory=list)
    operations: list[OperationRow] = field(default_factory=list)
    projects: list[ProjectRow] = field(default_factory=list)
    links: dict[int, set[str]] = field(default_factory=dict)
    words: dict[int, set[str]] = field(default_factory=dict)


class Index:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add_names(self, rows: Sequence[NameRow]) -> None:
        raw.insert(self._connection, tables.log.names, rows)

    def replace(self, positions: Collection[int], rows: Rows) -> None:
        """Replace all that the index says about the records at these positions."""
        links = {(at, digest_key(target)) for at, some in rows.links.items() for target in some}
        words = [(at, " ".join(sorted(terms))) for at, terms in rows.words.items()]
        self._replace(tables.log.runs, positions, rows.runs)
        self._replace(tables.log.revisions, positions, rows.revisions)
        self._replace(tables.log.listings, positions, rows.listings)
        # A record's kind never changes, so these have nothing to replace unless they gain rows.
        self._replace(tables.log.operations, [r.position for r in rows.operations], rows.operations)
        self._replace(
            tables.log.project_revisions, [r.position for r in rows.projects], rows.projects
        )
        self._replace(tables.log.links, positions, sorted(links))
        self._replace(tables.log.words, positions, words)
        self._add_terms(set().union(*rows.words.values()))

    def is_stale(self) -> bool:
        """Whether a migration has asked for the index to be rebuilt."""
        return self._connection.scalar(select(StaleIndex.position)) is not None

    def clear(self) -> None:
        for table in tables.log.INDEX:
            self._connection.execute(delete(table))
        self.mark_replaced()

    def mark_replaced(self) -> None:
        """A server may remember the answers of a damaged index, or a body that is now erased."""
        self._connection.execute(delete(IndexBuild))
        self._connection.execute(insert(IndexBuild), {"number": secrets.randbits(63)})

    def dump(self, table: Table) -> Iterator[tuple[object, ...]]:
        query = table.select().order_by(*table.primary_key).execution_options(yield_per=2_000)
        return map(tuple, self._connection.execute(query))

    def linked_to(self, targets: Iterable[str]) -> set[str]:
        """The records on which these digests bear, and any whose target shares a key with one."""
        found: set[str] = set()
        for keys in chunks(map(digest_key, targets)):
            found.update(self._connection.scalars(_LINKED, {"keys": keys}))
        return found

    def stored_kinds(self, digests: Collection[str]) -> dict[str, str]:
        """The kind of each of these records that is stored."""
        query = select(Lookup.digest, Lookup.kind).where(Lookup.type == "record")
        wanted = set(digests)
        return {
            digest: kind
            for keys in chunks(map(digest_key, wanted))
            for digest, kind in self._connection.execute(
                query.where(col(Lookup.digest_key).in_(keys))
            )
            if kind and digest in wanted
        }

    def subjects(self, kind: str) -> set[str]:
        """The kernels that have reruns, or the records that have corrections."""
        topics = self._connection.scalars(select(Lookup.topic).where(Lookup.kind == kind))
        return {subject_of(topic) for topic in topics if topic}

    def starting_with(self, prefix: str, entry_type: str) -> list[str]:
        first, last = prefix.ljust(_DIGEST_LENGTH, "0"), prefix.ljust(_DIGEST_LENGTH, "f")
        query = (
            select(Lookup.digest)
            .where(col(Lookup.digest_key).between(digest_key(first), digest_key(last)))
            .where(col(Lookup.digest).between(first, last), Lookup.type == entry_type)
            .order_by(col(Lookup.digest_key))
        )
        return list(self._connection.scalars(query.limit(MAX_CANDIDATES)))

    def named(self, name: str) -> list[str]:
        """A name belongs to whoever used it first, so that nobody can take over another's."""
        publishers = select(Name.publisher).where(Name.name == name).order_by(col(Name.position))
        first_publisher = publishers.limit(1).correlate(None).scalar_subquery()
        query = (
            select(Lookup.digest)
            .join(Name, col(Name.position) == Lookup.position)
            .where(Name.name == name, Name.publisher == first_publisher)
            .order_by(col(Name.position))
        )
        return list(self._connection.scalars(query.limit(MAX_CANDIDATES)))

    def _replace(
        self, table: Table, positions: Collection[int], rows: Sequence[Iterable[object]]
    ) -> None:
        for some in chunks(positions):
            self._connection.execute(_DELETE[table], {"positions": some})
        raw.insert(self._connection, table, rows)

    def _add_terms(self, terms: set[str]) -> None:
        for words in chunks(sorted(term for term in terms if not term.startswith("_"))):
            known = set(self._connection.scalars(_KNOWN_TERMS, {"terms": words}))
            new = [(word,) for word in words if word not in known]
            raw.insert(self._connection, tables.log.terms, new)
