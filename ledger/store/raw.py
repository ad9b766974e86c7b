"""The only place that bypasses SQLModel and uses the driver's own cursor.

Add a statement only when a measurement shows the need, and give the reason beside it.
"""

import sqlite3
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Table

from ledger.store.chunking import chunks

_ROWS_PER_STATEMENT = 250
# COPY takes two round trips, for which a small write would hold the write lock.
_ROWS_WORTH_COPYING = 20


def insert(connection: Connection, table: Table, rows: Sequence[Iterable[object]]) -> None:
    """Insert whole rows, each in the order of the table's columns.

    An import writes several rows for each record. Through SQLAlchemy that takes about three times
    the CPU on SQLite, and cannot use PostgreSQL's COPY.
    """
    if not rows:
        return
    driver = _driver(connection)
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    is_sqlite = isinstance(driver, sqlite3.Connection)
    if not is_sqlite and len(rows) >= _ROWS_WORTH_COPYING:
        with driver.cursor().copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)
        return
    # Many rows to a statement, because the full-text index writes a segment after each statement.
    placeholders = f"({', '.join(['?' if is_sqlite else '%s'] * len(table.columns))})"
    for some in chunks(rows, _ROWS_PER_STATEMENT):
        values = ", ".join([placeholders] * len(some))
        command = f"INSERT INTO {table.name} ({names}) VALUES {values}"
        driver.execute(command, list(chain.from_iterable(some)))


def _driver(connection: Connection) -> Any:
    return connection.connection.dbapi_connection
