"""What witnessing and replaying ask of the database."""

from sqlalchemy import Connection

from ledger.store import sql

_WITHIN = "position >= ? AND position < ?"


def drop_serving_indexes(connection: Connection) -> None:
    """An auditor's copy is never listed, nor asked for an entry by the hash of its body."""
    for name in ("ix_filings_body_key", "ix_filings_kind", "ix_links_target_key"):
        sql.run(connection, f"DROP INDEX IF EXISTS {name}")


def witnessed(connection: Connection) -> str | None:
    """The newest checkpoint that a quorum cosigned, with the cosignatures."""
    note: str | None = sql.first(connection, "SELECT note FROM witnessed")
    return note


def set_witnessed(connection: Connection, size: int, note: str) -> None:
    sql.run(connection, "DELETE FROM witnessed")
    sql.run(connection, "INSERT INTO witnessed VALUES (?, ?)", size, note)


def topics_needing_authority(connection: Connection, start: int, end: int) -> set[str]:
    """The topics of the entries in a range that are neither records nor blobs."""
    query = f"SELECT topic FROM filings WHERE {_WITHIN} AND type NOT IN ('record', 'blob')"
    return {topic for (topic,) in sql.fetch(connection, query, start, end)}


def repeats(connection: Connection, start: int) -> list[tuple[int, int]]:
    """Each record, blob or statement from `start` on that was logged before, and where."""
    query = (
        "SELECT later.position, earlier.position FROM filings later JOIN filings earlier "
        "ON earlier.digest_key = later.digest_key AND earlier.position < later.position "
        "WHERE later.position >= ? AND later.type IN ('record', 'blob', 'statement') "
        "AND earlier.digest = later.digest AND earlier.type = later.type"
    )
    return sql.fetch(connection, query, start)


def listed_levels(connection: Connection, start: int, end: int) -> dict[str, str]:
    """The levels by which the index lists and filters the runs in a range."""
    return dict(
        sql.fetch(connection, f"SELECT digest, level FROM runs WHERE {_WITHIN}", start, end)
    )
