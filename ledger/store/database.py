"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import URL, Engine, create_engine, event, inspect, make_url
from sqlalchemy import Connection as Connection
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlmodel import String, column, select, table

from ledger.core.errors import CouldNotCheck, Unavailable

REVISION = "0004"
LOCK_TIMEOUT_S = 120

_MIGRATIONS = Path(__file__).with_name("migrations")
_VERSION = table("alembic_version", column("version_num", String))
_POOL = {"pool_size": 8, "max_overflow": 32}


class Database(ABC):
    _engine: Engine

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot, so that a proof and its tree size cannot disagree."""
        with self._connection() as connection:
            connection.begin()
            self._begin_read(connection)
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Hold the one write lock. What is written is durable when the block has ended."""
        with self._connection() as connection:
            connection.begin()
            self._begin_write(connection)
            yield connection
            connection.commit()

    def revision(self) -> str | None:
        with self.read() as connection:
            if not inspect(connection).has_table(_VERSION.name):
                return None
            return str(connection.scalar(select(_VERSION.c.version_num)))

    def migrate(self) -> None:
        """Bring the tables up to this release, in one transaction."""
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.write() as connection:
            settings.attributes["connection"] = connection
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise CouldNotCheck(f"this ledger needs a newer release: {error}") from error

    @abstractmethod
    def is_corrupt(self) -> bool:
        """Whether its files are damaged. A server looks after its own."""

    @abstractmethod
    def purge(self) -> None:
        """Drop any copies of erased rows that the database still keeps."""

    @abstractmethod
    def _begin_read(self, connection: Connection) -> None: ...

    @abstractmethod
    def _begin_write(self, connection: Connection) -> None: ...

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        driver = self._engine.dialect.loaded_dbapi
        try:
            with self._engine.connect() as connection:
                yield connection
        except (DBAPIError, driver.Error) as error:
            cause = error.orig if isinstance(error, DBAPIError) else error
            if isinstance(cause, driver.IntegrityError):
                raise CouldNotCheck(f"the database refused the write: {cause}") from error
            raise Unavailable(f"the database failed: {cause}") from error
        except PoolTimeout as error:
            raise Unavailable("the database is too busy") from error


class Sqlite(Database):
    def __init__(self, path: Path, *, private: bool = False) -> None:
        """Nobody reads a `private` database while it is written, so it needs no write-ahead log.

        A long transaction would write every page there first.
        """
        self.path = path
        self._journal = "DELETE" if private else "WAL"
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": LOCK_TIMEOUT_S}, **_POOL)
        event.listen(self._engine, "connect", self._configure)

    def is_corrupt(self) -> bool:
        try:
            with self._engine.connect() as connection:
                return bool(connection.exec_driver_sql("PRAGMA integrity_check").scalar() != "ok")
        except DBAPIError as error:
            return type(error.orig) is sqlite3.DatabaseError  # Being busy is a subclass of it.

    def purge(self) -> None:
        with self._connection() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def _begin_read(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def _begin_write(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE")

    def _configure(self, connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # Transactions begin where we say, DDL included.
        connection.execute(f"PRAGMA journal_mode = {self._journal}")
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")  # A takedown leaves nothing in free pages.
        connection.execute("PRAGMA cache_size = -32768")


class Postgres(Database):
    _WRITE_LOCK = int.from_bytes(b"kledger")

    def __init__(self, url: str) -> None:
        address = make_url(url).set(drivername="postgresql+psycopg")
        # A pooler such as PgBouncer may give each transaction another session. So nothing is kept
        # in one: no prepared statement, no setting and no lock.
        # Transactions begin where we say, which saves the driver's own BEGIN a round trip.
        options = {"prepare_threshold": None, "autocommit": True}
        try:
            self._engine = create_engine(address, connect_args=options, pool_pre_ping=True, **_POOL)
        except ImportError as error:
            raise CouldNotCheck("PostgreSQL needs this package's `postgres` extra") from error

    def is_corrupt(self) -> bool:
        return False

    def purge(self) -> None:
        with self._connection() as connection:
            connection.exec_driver_sql("VACUUM entries")

    def _begin_read(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def _begin_write(self, connection: Connection) -> None:
        # A snapshot taken while waiting for the lock would miss the last writer's entries.
        connection.exec_driver_sql(
            "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL synchronous_commit = on; "
            f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT_S}s'; "
            f"SELECT pg_advisory_xact_lock({self._WRITE_LOCK})"
        )
