"""The tables. Only `entries` and `checkpoints` are the truth; the index is rebuilt from them.

These classes describe columns and never hold rows: SQLModel does not validate table models, and
rows are written in bulk. Positions are 64-bit, which PostgreSQL's plain integers are not.
"""

from typing import Any

from sqlalchemy import BigInteger, Column, Double, Index, Integer, Table
from sqlmodel import Field, SQLModel


def _row_number(*, automatic: bool) -> Any:
    """A 64-bit primary key. SQLite keys its rows by one only if it is spelled INTEGER."""
    wide = BigInteger().with_variant(Integer(), "sqlite")
    return Field(sa_column=Column(wide, primary_key=True, autoincrement=automatic))


class Entry(SQLModel, table=True):
    """`body` is the manifest or envelope that the entry hashes, until it is taken down."""

    __tablename__ = "entries"
    position: int = _row_number(automatic=False)
    entry: bytes
    body: bytes | None


class Checkpoint(SQLModel, table=True):
    __tablename__ = "checkpoints"
    size: int = _row_number(automatic=False)
    note: str


class Witnessed(SQLModel, table=True):
    """One row at most: the newest checkpoint that a quorum cosigned, with the cosignatures."""

    __tablename__ = "witnessed"
    size: int = _row_number(automatic=False)
    note: str


class Tile(SQLModel, table=True):
    __tablename__ = "tiles"
    level: int = Field(primary_key=True)
    number: int = Field(primary_key=True, sa_type=BigInteger)
    hashes: bytes


class Filing(SQLModel, table=True):
    """How to find an entry. The keys are those of `lookup`."""

    __tablename__ = "filings"
    __table_args__ = (
        Index("ix_filings_topic", "topic_key", "position"),
        Index("ix_filings_kind", "kind", "position"),
    )
    position: int = _row_number(automatic=False)
    type: str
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
    """For ranking and listing. A level that is shown is always worked out afresh from the log."""

    __tablename__ = "runs"
    __table_args__ = (
        Index(
            "ix_runs_cohort", "comparison_key", "run_class", "ranked", "value", "observed", "low"
        ),
        Index("ix_runs_operation", "operation", "ranked", "run_class", "comparison_key"),
    )
    position: int = _row_number(automatic=False)
    digest: str
    operation: str | None
    comparison_key: str | None
    run_class: str
    level: str
    ranked: bool
    value: float | None = Field(sa_type=Double)
    low: float | None = Field(sa_type=Double)
    high: float | None = Field(sa_type=Double)
    observed: float | None = Field(sa_type=Double)


class Revision(SQLModel, table=True):
    """One author's revisions of one operation make a series, in which `number` gives the order."""

    __tablename__ = "revisions"
    __table_args__ = (Index("ix_revisions_series", "series", "number"),)
    position: int = _row_number(automatic=False)
    series: str
    number: int = Field(sa_type=BigInteger)


class Words(SQLModel, table=True):
    """Search terms. The first migration adds each database's own full-text index over them."""

    __tablename__ = "words"
    position: int = _row_number(automatic=False)
    words: str


class Term(SQLModel, table=True):
    """Every word that a record has had, so that a search can spell out a prefix."""

    __tablename__ = "terms"
    term: str = Field(primary_key=True)


class Token(SQLModel, table=True):
    __tablename__ = "tokens"
    hash: str = Field(primary_key=True)
    holder: str
    scopes: str
    created_at: str
    revoked_at: str | None


class Job(SQLModel, table=True):
    """The queue is operational state. Its leases and their answers are in the log."""

    __tablename__ = "jobs"
    id: int = _row_number(automatic=True)
    state: str = Field(index=True)
    implementation: str
    kernel: str
    problem: str
    workload: str
    claim: str | None
    hardware: str | None
    requested_by: str
    requested_at: str
    attempts: int
    lease: int | None = Field(sa_type=BigInteger)
    attestor: str | None
    expires_at: float | None = Field(sa_type=Double)
    run: str | None


def _table(model: type[SQLModel]) -> Table:
    return SQLModel.metadata.tables[str(model.__tablename__)]


entries, checkpoints, tiles = _table(Entry), _table(Checkpoint), _table(Tile)
filings, names, links, runs = _table(Filing), _table(Name), _table(Link), _table(Run)
revisions, words, terms = _table(Revision), _table(Words), _table(Term)
jobs, tokens, witnessed = _table(Job), _table(Token), _table(Witnessed)

INDEX = (tiles, filings, names, links, runs, revisions, words, terms)
ALL = tuple(SQLModel.metadata.tables.values())
