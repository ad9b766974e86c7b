"""The log and its index. Only `entries` and `checkpoints` are the truth."""

from sqlalchemy import BigInteger, Double, Index, String, Table, text
from sqlmodel import Field, SQLModel

from ledger.records.entry import EntryType
from ledger.records.states import Level, RunClass
from ledger.store.tables.columns import row_number


class Entry(SQLModel, table=True):
    """`body` is the manifest or envelope that the entry hashes, until it is taken down."""

    __tablename__ = "entries"
    position: int = row_number(automatic=False)
    entry: bytes
    body: bytes | None


class Checkpoint(SQLModel, table=True):
    __tablename__ = "checkpoints"
    size: int = row_number(automatic=False)
    note: str


class Witnessed(SQLModel, table=True):
    """One row at most: the newest checkpoint that a quorum cosigned, with the cosignatures."""

    __tablename__ = "witnessed"
    size: int = row_number(automatic=False)
    note: str


class Tile(SQLModel, table=True):
    __tablename__ = "tiles"
    level: int = Field(primary_key=True)
    number: int = Field(primary_key=True, sa_type=BigInteger)
    hashes: bytes


class Lookup(SQLModel, table=True):
    """How to find an entry by its digest, body or topic. `lookup.py` computes the keys."""

    __tablename__ = "filings"
    __table_args__ = (
        Index("ix_filings_topic", "topic_key", "position"),
        Index("ix_filings_kind", "kind", "position"),
    )
    position: int = row_number(automatic=False)
    type: EntryType = Field(sa_type=String)
    kind: str | None
    digest: str
    topic: str | None
    digest_key: int = Field(sa_type=BigInteger, index=True)
    body_key: int | None = Field(sa_type=BigInteger, index=True)
    topic_key: int | None = Field(sa_type=BigInteger)


class Name(SQLModel, table=True):
    """A slug or an upstream id."""

    __tablename__ = "names"
    name: str = Field(primary_key=True)
    position: int = Field(primary_key=True, sa_type=BigInteger)
    publisher: str


class Link(SQLModel, table=True):
    """A record, and the key of a blob, kernel or missing record that bears on it."""

    __tablename__ = "links"
    position: int = Field(primary_key=True, sa_type=BigInteger)
    target_key: int = Field(primary_key=True, sa_type=BigInteger, index=True)


class Run(SQLModel, table=True):
    """For ranking and listing. A level that is shown is always assessed from the log.

    The lowest `value` is the best: a figure such as a throughput is stored negated.
    """

    __tablename__ = "runs"
    __table_args__ = (
        Index(
            "ix_runs_cohort", "comparison_key", "run_class", "ranked", "value", "observed", "low"
        ),
        Index(
            "ix_runs_interval",
            *("comparison_key", "run_class", "ranked", "low"),
            sqlite_where=text("low IS NOT NULL"),
            postgresql_where=text("low IS NOT NULL"),
        ),
        Index("ix_runs_observed", "observed", "position"),
        Index("ix_runs_operation", "operation", "ranked", "run_class", "comparison_key"),
    )
    position: int = row_number(automatic=False)
    digest: str
    operation: str | None
    comparison_key: str | None
    run_class: RunClass = Field(sa_type=String)
    level: Level = Field(sa_type=String)
    ranked: bool
    value: float | None = Field(sa_type=Double)
    low: float | None = Field(sa_type=Double)
    high: float | None = Field(sa_type=Double)
    observed: float | None = Field(sa_type=Double)


class Revision(SQLModel, table=True):
    """One author's revisions of one operation make a series, in which `number` gives the order."""

    __tablename__ = "revisions"
    __table_args__ = (Index("ix_revisions_series", "series", "number"),)
    position: int = row_number(automatic=False)
    series: str
    number: int = Field(sa_type=BigInteger)


class Words(SQLModel, table=True):
    """Search terms. The first migration adds each database's own full-text index over them."""

    __tablename__ = "words"
    position: int = row_number(automatic=False)
    words: str


class Term(SQLModel, table=True):
    """Every word that a record has had, so that a search can spell out a prefix."""

    __tablename__ = "terms"
    term: str = Field(primary_key=True)


class Listing(SQLModel, table=True):
    """What a search counts and sorts by. Its rows are narrow, since thousands are read at once.

    `standing` is a run's level and whatever qualifies it, joined by spaces.
    """

    __tablename__ = "listings"
    position: int = row_number(automatic=False)
    kind: str
    gpu: str | None
    standing: str | None
    source: str | None
    time_ns: float | None = Field(sa_type=Double)
    status: str | None
    workload_key: int | None = Field(sa_type=BigInteger)


class Operation(SQLModel, table=True):
    """`title` is in lower case, for sorting."""

    __tablename__ = "operations"
    __table_args__ = (
        Index("ix_operations_title", "title", "position"),
        Index("ix_operations_family", "family", "title", "position"),
    )
    position: int = row_number(automatic=False)
    title: str
    family: str


class ProjectRevision(SQLModel, table=True):
    """A revision whose entry names a project."""

    __tablename__ = "project_revisions"
    __table_args__ = (Index("ix_project_revisions", "project", "operation", "position"),)
    position: int = row_number(automatic=False)
    project: str
    operation: str


class StaleIndex(SQLModel, table=True):
    """A migration adds a row here if the index must be rebuilt. Rebuilding removes it."""

    __tablename__ = "stale_index"
    position: int = row_number(automatic=False)


class IndexBuild(SQLModel, table=True):
    """One row at most. A new number tells servers to forget what the index has told them."""

    __tablename__ = "index_build"
    number: int = row_number(automatic=False)


def _table(model: type[SQLModel]) -> Table:
    return SQLModel.metadata.tables[str(model.__tablename__)]


# For what handles whole tables: bulk inserts, copying, clearing and comparing.
entries, tiles, lookups = _table(Entry), _table(Tile), _table(Lookup)
names, links, runs = _table(Name), _table(Link), _table(Run)
revisions, words, terms = _table(Revision), _table(Words), _table(Term)
listings, operations = _table(Listing), _table(Operation)
project_revisions, stale_index = _table(ProjectRevision), _table(StaleIndex)

# The tables whose rows for a record are replaced whenever it is indexed again.
BY_RECORD = (links, runs, revisions, words, listings, operations, project_revisions)
INDEX = (tiles, lookups, names, *BY_RECORD, terms, stale_index)
