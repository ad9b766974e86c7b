"""The log, its index, the job queue and tokens."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ROW = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
# Digests are compared as ranges, which needs byte order whatever the database's locale.
_TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")
_FULL_TEXT = {
    "sqlite": [
        "CREATE VIRTUAL TABLE words_fts USING fts5(words, content=words, content_rowid=position, "
        "detail=none, columnsize=0, tokenize=\"ascii tokenchars '_'\")",
        "CREATE TRIGGER words_added AFTER INSERT ON words BEGIN "
        "INSERT INTO words_fts(rowid, words) VALUES (new.position, new.words); END",
        "CREATE TRIGGER words_removed AFTER DELETE ON words BEGIN INSERT INTO "
        "words_fts(words_fts, rowid, words) VALUES ('delete', old.position, old.words); END",
    ],
    "postgresql": [
        "CREATE INDEX words_fts ON words USING gin (array_to_tsvector(string_to_array(words, ' ')))"
    ],
}


def upgrade() -> None:
    op.create_table(
        "entries",
        _key("position", _ROW),
        _required("entry", sa.LargeBinary),
        sa.Column("body", sa.LargeBinary),
    )
    op.create_table("checkpoints", _key("size", _ROW), _required("note"))
    op.create_table("witnessed", _key("size", _ROW), _required("note"))
    _create_index_tables()
    _create_search_tables()
    op.create_table(
        "tokens",
        _key("hash"),
        *map(_required, ("holder", "scopes", "created_at")),
        sa.Column("revoked_at", sa.String),
    )
    op.create_table(
        "jobs",
        sa.Column("id", _ROW, primary_key=True),
        _required("state", index=True),
        *map(_required, ("implementation", "kernel", "problem", "workload")),
        sa.Column("claim", sa.String),
        sa.Column("hardware", sa.String),
        _required("requested_by"),
        _required("requested_at"),
        _required("attempts", sa.Integer),
        sa.Column("lease", sa.BigInteger),
        sa.Column("attestor", sa.String),
        sa.Column("expires_at", sa.Double),
        sa.Column("run", sa.String),
    )


def _create_index_tables() -> None:
    op.create_table(
        "tiles",
        _key("level", sa.Integer),
        _key("number", sa.BigInteger),
        _required("hashes", sa.LargeBinary),
    )
    op.create_table(
        "filings",
        _key("position", _ROW),
        _required("type"),
        sa.Column("kind", sa.String),
        _required("digest"),
        sa.Column("topic", sa.String),
        _required("digest_key", sa.BigInteger, index=True),
        sa.Column("body_key", sa.BigInteger, index=True),
        sa.Column("topic_key", sa.BigInteger),
        sa.Index("ix_filings_topic", "topic_key", "position"),
        sa.Index("ix_filings_kind", "kind", "position"),
    )
    _create_keyed("names", _key("name"), _key("position", sa.BigInteger), _required("publisher"))
    _create_keyed(
        "links", _key("position", sa.BigInteger), _key("target_key", sa.BigInteger, index=True)
    )
    op.create_table(
        "runs",
        _key("position", _ROW),
        _required("digest"),
        sa.Column("operation", sa.String),
        sa.Column("comparison_key", sa.String),
        _required("run_class"),
        _required("level"),
        _required("ranked", sa.Boolean),
        *(sa.Column(name, sa.Double) for name in ("value", "low", "high", "observed")),
        sa.Index(
            "ix_runs_cohort", "comparison_key", "run_class", "ranked", "value", "observed", "low"
        ),
        sa.Index("ix_runs_operation", "operation", "ranked", "run_class", "comparison_key"),
    )


def _create_search_tables() -> None:
    op.create_table(
        "revisions",
        _key("position", _ROW),
        _required("series"),
        _required("number", sa.BigInteger),
        sa.Index("ix_revisions_series", "series", "number"),
    )
    op.create_table("words", _key("position", _ROW), _required("words"))
    _create_keyed("terms", _key("term"))
    for command in _FULL_TEXT[op.get_bind().dialect.name]:
        op.execute(command)


def _create_keyed(name: str, *columns: sa.Column[Any]) -> None:
    """A table that is little but its key. SQLite would otherwise store that twice."""
    op.create_table(name, *columns, sqlite_with_rowid=False)


def _key(name: str, kind: Any = _TEXT, index: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False, index=index)


def _required(name: str, kind: Any = _TEXT, index: bool = False) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False, index=index)
