"""Statements on the driver's own cursor, for the paths that every record takes.

SQLAlchemy's handling of a query, and of each value, costs more than these queries do.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import chain, islice
from typing import Any, TypeVar

import orjson
from sqlalchemy import Connection, Table

Row = tuple[Any, ...]
T = TypeVar("T")

_ROWS_PER_STATEMENT = 250


def fetch(connection: Connection, query: str, *values: Any) -> list[Row]:
    """Run a query. `?` stands for a value, and `IN ?` for a list of any length."""
    rows: list[Row] = _execute(connection, query, values).fetchall()
    return rows


def first(connection: Connection, query: str, *values: Any) -> Any:
    """The first column of the first row, or None."""
    rows = fetch(connection, query, *values)
    return rows[0][0] if rows else None


def run(connection: Connection, command: str, *values: Any) -> None:
    _execute(connection, command, values)


def insert(connection: Connection, table: Table, rows: Sequence[Row]) -> None:
    """Insert whole rows, each in the order of the table's columns."""
    if not rows:
        return
    driver = _driver(connection)
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    if not isinstance(driver, sqlite3.Connection):
        with driver.cursor().copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return
    # Many rows to a statement: the full-text index writes a segment at the end of each.
    marks = f"({', '.join('?' * len(table.columns))})"
    for some in chunks(rows, _ROWS_PER_STATEMENT):
        command = f"INSERT INTO {table.name} ({names}) VALUES {', '.join([marks] * len(some))}"
        driver.execute(command, list(chain.from_iterable(some)))


def chunks(items: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk


def _execute(connection: Connection, statement: str, values: Sequence[Any]) -> Any:
    driver = _driver(connection)
    if not isinstance(driver, sqlite3.Connection):
        return driver.execute(_for_postgres(statement), values, binary=True)
    values = [orjson.dumps(item).decode() if type(item) is list else item for item in values]
    return driver.execute(_for_sqlite(statement), values)


def _driver(connection: Connection) -> Any:
    return connection.connection.dbapi_connection


@cache
def _for_sqlite(statement: str) -> str:
    return statement.replace("IN ?", "IN (SELECT value FROM json_each(?))")


@cache
def _for_postgres(statement: str) -> str:
    return statement.replace("IN ?", "= ANY(?)").replace("?", "%s")
