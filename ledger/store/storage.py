"""Where a ledger keeps its data, and copying it from one place to another."""

from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import func, select, text

from ledger.core.canonical import Json
from ledger.records import schema
from ledger.store import sql, tables
from ledger.store.blobs import Blobs, FolderBlobs
from ledger.store.database import Connection, Database, Postgres, Sqlite
from ledger.store.s3 import S3Blobs

_ROWS_PER_COPY = 2_000


@dataclass(frozen=True)
class Storage:
    """URLs of PostgreSQL and of S3. What is not given is kept in the ledger's folder."""

    database: str | None = None
    blobs: str | None = None

    def __post_init__(self) -> None:
        schema.validate(self.to_json(), "settings#/properties/storage")

    def to_json(self) -> Json:
        return {name: url for name, url in vars(self).items() if url is not None}

    def open_database(self, folder: Path) -> Database:
        return Postgres(self.database) if self.database else Sqlite(folder / "ledger.db")

    def open_blobs(self, folder: Path) -> Blobs:
        return S3Blobs(self.blobs) if self.blobs else FolderBlobs(folder / "blobs")


def freeze(connection: Connection) -> None:
    """Make an SQLite ledger refuse every later entry, from processes that have it open too.

    Otherwise one of them could sign a fork of the log that has moved away.
    """
    connection.exec_driver_sql(
        "CREATE TRIGGER IF NOT EXISTS moved BEFORE INSERT ON entries BEGIN "
        "SELECT RAISE(ABORT, 'this ledger is being moved, or has been: see `kledger move`'); END"
    )


def thaw(connection: Connection) -> None:
    connection.exec_driver_sql("DROP TRIGGER IF EXISTS moved")


def copy_tables(source: Connection, target: Connection) -> None:
    """Replace everything in a PostgreSQL database with the rows of another ledger database."""
    for table in tables.ALL:
        target.execute(table.delete())
        for rows in source.execute(select(table)).partitions(_ROWS_PER_COPY):
            sql.insert(target, table, [tuple(row) for row in rows])
    if last := target.scalar(select(func.max(tables.jobs.c.id))):
        target.execute(text("SELECT setval(pg_get_serial_sequence('jobs', 'id'), :n)"), {"n": last})
