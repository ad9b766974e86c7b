"""Listing and searching. Results come newest first; a cursor is the last log position seen."""

from collections.abc import Collection, Sequence
from itertools import starmap
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam
from sqlalchemy.orm import aliased
from sqlmodel import and_, col, func, select, true, tuple_

from ledger.records.states import Level, RunStatus
from ledger.store import search
from ledger.store.lookup import topic_key
from ledger.store.search import Matches, Terms
from ledger.store.tables.log import Listing, Lookup, Operation, ProjectRevision, Revision, Run

_PAST_THE_END = 2**62
# A revision's page asks this for each of its runs, so it is built once.
_COUNT = select(func.count()).where(
    Lookup.topic_key == bindparam("key"), Lookup.topic == bindparam("topic")
)


class RunFilter(NamedTuple):
    """None matches any. `since` is in seconds since 1970."""

    operation: str | None
    gpu: str | None
    source: str | None
    status: RunStatus | None
    since: float | None


class Total(NamedTuple):
    """The runs of one source, chip and operation. `example` is the last logged, at `position`."""

    source: str | None
    gpu: str | None
    operation: str | None
    runs: int
    ranked: int
    observed: float
    position: int
    example: str


class Catalogue:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def records(self, kind: str | None, before: int | None, limit: int) -> list[str]:
        wanted = col(Lookup.type) == "record"
        return self._newest(wanted & (col(Lookup.kind) == kind) if kind else wanted, before, limit)

    def by_topic(self, topic: str, before: int | None, limit: int) -> list[str]:
        """The digests of the entries under a topic."""
        wanted = and_(Lookup.topic_key == topic_key(topic), Lookup.topic == topic)
        return self._newest(wanted, before, limit)

    def count(self, topic: str) -> int:
        return self._connection.scalars(_COUNT, {"key": topic_key(topic), "topic": topic}).one()

    def statements(self, kind: str, before: int | None, limit: int) -> list[str]:
        return self._newest(col(Lookup.kind) == kind, before, limit)

    def observed(self, wanted: RunFilter, after: tuple[float, int] | None, limit: int) -> list[str]:
        """Runs, the latest observed first. `after` is the time and position of the last seen."""
        order = col(Run.observed), col(Run.position)
        latest_first = (each.desc() for each in order)
        query = select(Run.digest).join(Listing, col(Listing.position) == Run.position)
        columns = Run.operation, Listing.gpu, Listing.source, Listing.status
        query = query.where(*(col(c) == v for c, v in zip(columns, wanted, strict=False) if v))
        if wanted.since is not None:
            query = query.where(col(Run.observed) >= wanted.since)
        if after:
            query = query.where(tuple_(*order) < after)
        return list(self._connection.scalars(query.order_by(*latest_first).limit(limit)))

    def totals(
        self, start: int = 0, end: int = _PAST_THE_END, operation: str | None = None
    ) -> list[Total]:
        """Of the runs that were logged from `start` and before `end`. It reads each of them."""
        group = col(Listing.source), col(Listing.gpu), col(Run.operation)
        wanted = col(Run.operation) == operation if operation else true()
        found = (
            select(*group)
            .add_columns(func.count(), func.count().filter(col(Run.ranked)))
            .add_columns(func.max(Run.observed), func.max(Run.position).label("last"))
            .join_from(Run, Listing, col(Listing.position) == Run.position)
            .where(wanted, col(Run.position) >= start, col(Run.position) < end)
            .group_by(*group)
            .subquery()
        )
        query = found.select().add_columns(col(Run.digest))
        query = query.join_from(found, Run, found.c.last == Run.position)
        return list(starmap(Total, self._connection.execute(query)))

    def search(self, terms: Terms, before: int | None, limit: int) -> list[str]:
        """The newest records that match."""
        end = _PAST_THE_END if before is None else before
        found = search.positions(self._connection, terms, end, limit)
        return self._newest(col(Lookup.position).in_(found), None, limit) if found else []

    def fastest(self, terms: Terms, offset: int, limit: int) -> list[str]:
        """The matches with the least time, of the `search.MAX_COUNTED` that are looked at."""
        found = search.fastest(self._connection, terms, offset, limit)
        query = select(Lookup.position, Lookup.digest).where(col(Lookup.position).in_(found))
        digests = dict(self._connection.execute(query).all())
        return [digests[position] for position in found]

    def matches(self, terms: Terms) -> list[Matches]:
        return search.counts(self._connection, terms)

    def operations(self, family: str | None, offset: int, limit: int) -> list[str]:
        """Operations in the order of their titles."""
        page = select(Operation.position, Operation.title)
        page = page.where(Operation.family == family) if family else page
        order = col(Operation.title), col(Operation.position)
        found = page.order_by(*order).offset(offset).limit(limit).subquery()
        query = select(Lookup.digest).join(found, found.c.position == Lookup.position)
        return list(self._connection.scalars(query.order_by(found.c.title, found.c.position)))

    def families(self) -> dict[str, int]:
        """How many operations each family has."""
        query = select(Operation.family, func.count()).group_by(Operation.family)
        return dict(self._connection.execute(query).all())

    def family_of_each(self) -> dict[str, str]:
        """The family of each operation, by its digest."""
        query = select(Lookup.digest, Operation.family)
        query = query.join_from(Operation, Lookup, col(Lookup.position) == Operation.position)
        return dict(self._connection.execute(query).all())

    def project_operations(self, project: str) -> dict[str, int]:
        """How many of a project's revisions each operation has, the latest published first."""
        query = (
            select(ProjectRevision.operation, func.count())
            .where(ProjectRevision.project == project)
            .group_by(ProjectRevision.operation)
            .order_by(func.max(ProjectRevision.position).desc())
        )
        return dict(self._connection.execute(query).all())

    def project_revisions(
        self, project: str, operation: str | None, offset: int, limit: int
    ) -> list[str]:
        """The latest published first."""
        query = (
            select(Lookup.digest)
            .join(ProjectRevision, col(ProjectRevision.position) == Lookup.position)
            .where(ProjectRevision.project == project)
            .where(ProjectRevision.operation == operation if operation else true())
            .order_by(col(ProjectRevision.position).desc())
        )
        return list(self._connection.scalars(query.offset(offset).limit(limit)))

    def previous_submission(self, position: int) -> str | None:
        """The same author's latest revision of the same operation before the one logged here."""
        this = aliased(Revision)
        query = (
            select(Lookup.digest)
            .join(Revision, col(Revision.position) == Lookup.position)
            .join(this, and_(this.series == Revision.series, this.number > Revision.number))
            .where(this.position == position)
            .order_by(col(Revision.number).desc())
        )
        return self._connection.scalar(query.limit(1))

    def runs_at(self, levels: Sequence[Level], after: int, limit: int) -> list[str]:
        """Ranked runs at these levels, in log order."""
        query = (
            select(Run.digest)
            .where(Run.position > after, col(Run.level).in_(levels), col(Run.ranked))
            .order_by(col(Run.position))
        )
        return list(self._connection.scalars(query.limit(limit)))

    def unranked_runs(self) -> list[str]:
        return list(self._connection.scalars(select(Run.digest).where(~col(Run.ranked))))

    def claims(self) -> list[str]:
        """Every run that no attestor measured, in log order."""
        query = select(Run.digest).where(Run.run_class != "attested").order_by(col(Run.position))
        return list(self._connection.scalars(query))

    def timed_claims(self, operations: Collection[str]) -> dict[str, str]:
        """The comparison key of each claim on these operations, ranked or not, the lowest first."""
        query = (
            select(Run.digest, Run.comparison_key)
            .where(col(Run.operation).in_(operations), Run.run_class != "attested")
            .where(col(Run.value).is_not(None))
            .order_by(col(Run.value), col(Run.position))
        )
        return {digest: key for digest, key in self._connection.execute(query) if key}

    def _newest(self, wanted: ColumnElement[bool], before: int | None, limit: int) -> list[str]:
        query = select(Lookup.digest).where(wanted).order_by(col(Lookup.position).desc())
        if before is not None:
            query = query.where(Lookup.position < before)
        return list(self._connection.scalars(query.limit(limit)))
