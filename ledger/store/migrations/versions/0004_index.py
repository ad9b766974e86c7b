"""The tables behind search's counts, the list of operations, and projects' pages."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_ROW = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TEXT = sa.String().with_variant(sa.String(collation="C"), "postgresql")


def upgrade() -> None:
    _create(
        "listings",
        _required("kind"),
        *(sa.Column(name, _TEXT) for name in ("gpu", "standing", "source")),
        sa.Column("time_ns", sa.Double),
        sa.Column("status", _TEXT),
        sa.Column("workload_key", sa.BigInteger),
    )
    op.create_index(
        "ix_runs_interval",
        "runs",
        ["comparison_key", "run_class", "ranked", "low"],
        sqlite_where=sa.text("low IS NOT NULL"),
        postgresql_where=sa.text("low IS NOT NULL"),
    )
    op.create_index("ix_runs_observed", "runs", ["observed", "position"])
    _create(
        "operations",
        *map(_required, ("title", "family")),
        sa.Index("ix_operations_title", "title", "position"),
        sa.Index("ix_operations_family", "family", "title", "position"),
    )
    _create(
        "project_revisions",
        *map(_required, ("project", "operation")),
        sa.Index("ix_project_revisions", "project", "operation", "position"),
    )
    op.create_table("index_build", sa.Column("number", _ROW, primary_key=True, autoincrement=False))
    # Only the policy can fill these, and search terms have changed too.
    _create("stale_index")
    op.execute("INSERT INTO stale_index SELECT position FROM entries WHERE position = 0")


def _create(name: str, *parts: sa.Column[Any] | sa.Index) -> None:
    position = sa.Column("position", _ROW, primary_key=True, autoincrement=False)
    op.create_table(name, position, *parts)


def _required(name: str) -> sa.Column[Any]:
    return sa.Column(name, _TEXT, nullable=False)
