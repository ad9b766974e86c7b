"""Questions about ranked runs. Each is answered from an index, however large the cohort."""

from collections.abc import Collection, Iterator
from itertools import starmap
from typing import NamedTuple

from sqlalchemy import Connection, bindparam
from sqlalchemy.orm import aliased
from sqlmodel import and_, case, col, false, func, select, true, tuple_

from ledger.policy.ranking import Entrant
from ledger.records.entry import topic
from ledger.records.states import RUN_CLASSES, RunClass
from ledger.store.lookup import digest_key, topic_key
from ledger.store.tables.log import Listing, Lookup, Run


class Cohort(NamedTuple):
    key: str
    run_class: RunClass


class Tally(NamedTuple):
    """The ranked runs of a cohort, or its unranked ones. `example` is the first to be logged."""

    operation: str
    key: str
    run_class: RunClass
    ranked: bool
    size: int
    example: str
    gpu: str | None
    workload_key: int

    @property
    def cohort(self) -> Cohort:
        return Cohort(self.key, self.run_class)


class Step(NamedTuple):
    """A run that beat every run observed before it. `observed` is in seconds since 1970."""

    digest: str
    value: float
    observed: float


# An operation's page runs these many times over, so they are built once.
_HAS_KEY = and_(
    col(Run.comparison_key) == bindparam("key"), col(Run.run_class) == bindparam("run_class")
)
_IN_COHORT = and_(_HAS_KEY, col(Run.ranked) == true())
_UNRANKED = (
    select(Run.digest)
    .where(_HAS_KEY, col(Run.ranked) == false())
    .order_by(col(Run.value), col(Run.observed))
    .limit(bindparam("limit"))
)
_FLAWED = (
    select(Lookup.digest)
    .join(Listing, col(Listing.position) == Lookup.position)
    .where(col(Lookup.digest_key).in_(bindparam("keys")), col(Listing.standing).contains(" "))
)
_GROUP = col(Run.operation), col(Run.ranked), col(Run.run_class), col(Run.comparison_key)
_GROUPS = (
    select(func.count().label("size"), func.min(Run.position).label("first"))
    .where(col(Run.operation).in_(bindparam("operations")))
    .group_by(*_GROUP)
    .subquery()
)
_TALLIES = (
    select(Run.operation, Run.comparison_key, Run.run_class, Run.ranked)
    .add_columns(_GROUPS.c.size, col(Run.digest), col(Listing.gpu), col(Listing.workload_key))
    .select_from(_GROUPS)
    .join(Run, col(Run.position) == _GROUPS.c.first)
    .join(Listing, col(Listing.position) == _GROUPS.c.first)
)
_HAS_INTERVAL = select(Run.position).where(_IN_COHORT, col(Run.low).is_not(None)).limit(1)
_ENTRANTS = select(Run.value, Run.low, Run.high, Run.digest).where(_IN_COHORT)
_IS_BELOW, _IS_FROM = col(Run.value) < bindparam("value"), col(Run.value) >= bindparam("start")
_VALUE_AT = (
    select(Run.value).where(_IN_COHORT).order_by(col(Run.value)).offset(bindparam("n")).limit(1)
)
_PAGE = (
    _ENTRANTS.where(_IS_FROM)
    .order_by(col(Run.value), Run.digest)
    .offset(bindparam("offset"))
    .limit(bindparam("limit"))
)
_IS_AHEAD = tuple_(Run.value, Run.digest) < tuple_(bindparam("value"), bindparam("digest"))
_AHEAD = (
    _ENTRANTS.where(_IS_AHEAD)
    .order_by(col(Run.value).desc(), col(Run.digest).desc())
    .limit(bindparam("limit"))
)
_TIES_AHEAD = select(func.count()).where(
    _IN_COHORT, col(Run.value) == bindparam("value"), col(Run.digest) < bindparam("digest")
)
_RUNS_BETWEEN = select(func.count()).where(_IN_COHORT, _IS_FROM, _IS_BELOW)
_VALUES_BETWEEN = select(func.count()).select_from(
    select(Run.value).distinct().where(_IN_COHORT, _IS_FROM, _IS_BELOW).subquery()
)
_PREVIOUS_STEP = (
    select(Run.digest, Run.value, Run.observed)
    .where(_IN_COHORT, col(Run.value) >= bindparam("value"))
    .where(col(Run.observed) < bindparam("observed"))
    .order_by(col(Run.value), col(Run.observed))
    .limit(1)
)


class Cohorts:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def has_intervals(self, cohort: Cohort) -> bool:
        return self._connection.scalar(_HAS_INTERVAL, cohort._asdict()) is not None

    def entrants(self, cohort: Cohort) -> list[Entrant]:
        return list(starmap(Entrant, self._connection.execute(_ENTRANTS, cohort._asdict())))

    def value_at(self, cohort: Cohort, offset: int) -> float | None:
        return self._connection.scalar(_VALUE_AT, cohort._asdict() | {"n": offset})

    def page(self, cohort: Cohort, start: float, offset: int, limit: int) -> list[Entrant]:
        """Runs from the value `start` on, by value and then by digest."""
        asked = cohort._asdict() | {"start": start, "offset": offset, "limit": limit}
        return list(starmap(Entrant, self._connection.execute(_PAGE, asked)))

    def ahead(self, cohort: Cohort, value: float, digest: str, limit: int) -> list[Entrant]:
        """The runs that come just before this one, in the order of `page`."""
        asked = cohort._asdict() | {"value": value, "digest": digest, "limit": limit}
        return list(starmap(Entrant, self._connection.execute(_AHEAD, asked)))[::-1]

    def ties_ahead(self, cohort: Cohort, value: float, digest: str) -> int:
        """How many runs of the same value come before this one."""
        asked = cohort._asdict() | {"value": value, "digest": digest}
        return self._connection.scalars(_TIES_AHEAD, asked).one()

    def unranked(self, cohort: Cohort, limit: int) -> list[str]:
        """The runs that would be in a cohort if nothing were wrong with them, best first."""
        return list(self._connection.scalars(_UNRANKED, cohort._asdict() | {"limit": limit}))

    def flawed(self, digests: Collection[str]) -> list[str]:
        """Those of these runs that have something to be shown beside their level."""
        keys = list(map(digest_key, digests))
        return [d for d in self._connection.scalars(_FLAWED, {"keys": keys}) if d in digests]

    def ranked_reruns(self, revision: str) -> list[str]:
        """Those of a revision's attested runs that have a rank."""
        query = (
            select(Run.digest)
            .join(Lookup, col(Lookup.position) == Run.position)
            .where(Lookup.topic_key == topic_key(topic("run", revision)))
            .where(Run.run_class == "attested", col(Run.ranked) == true())
        )
        return list(self._connection.scalars(query))

    def tallies(self, operations: Collection[str]) -> list[Tally]:
        rows = self._connection.execute(_TALLIES, {"operations": list(operations)})
        return list(starmap(Tally, rows))

    def runs_between(self, cohort: Cohort, start: float, value: float) -> int:
        """How many runs are at least `start`, and below `value`."""
        asked = cohort._asdict() | {"start": start, "value": value}
        return self._connection.scalars(_RUNS_BETWEEN, asked).one()

    def values_between(self, cohort: Cohort, start: float, value: float) -> int:
        """How many distinct values are at least `start`, and below `value`."""
        asked = cohort._asdict() | {"start": start, "value": value}
        return self._connection.scalars(_VALUES_BETWEEN, asked).one()

    def steps(self, cohort: Cohort) -> Iterator[Step]:
        """The cohort's best run, then the best before that one, and so on back in time."""
        step = Step("", float("-inf"), float("inf"))
        while row := self._connection.execute(
            _PREVIOUS_STEP, cohort._asdict() | step._asdict()
        ).first():
            yield (step := Step._make(row))

    def observed_since(self, since: float, limit: int) -> list[Cohort]:
        """Those with a ranked run that was observed since then, the latest first."""
        query = (
            select(Run.comparison_key, Run.run_class)
            .where(col(Run.observed) >= since, col(Run.ranked) == true())
            .group_by(col(Run.comparison_key), Run.run_class)
            .order_by(func.max(Run.observed).desc(), col(Run.comparison_key))
        )
        return list(starmap(Cohort, self._connection.execute(query.limit(limit))))

    def begun(self, source: str, start: int, end: int) -> int:
        """How many cohorts got their first ranked run from a source, between two positions."""
        other = aliased(Run)
        earlier = select(other.position).where(
            other.comparison_key == Run.comparison_key,
            other.run_class == Run.run_class,
            col(other.ranked) == true(),
            other.position < Run.position,
        )
        query = (
            select(func.count())
            .join_from(Run, Listing, col(Listing.position) == Run.position)
            .where(Run.position >= start, Run.position < end, Listing.source == source)
            .where(col(Run.ranked) == true(), ~earlier.exists())
        )
        return self._connection.scalars(query).one()

    def of_operation(self, operation: str, offset: int, limit: int) -> list[Cohort]:
        """Attestors' cohorts first, and within a class the largest."""
        place = case({name: n for n, name in enumerate(RUN_CLASSES)}, value=Run.run_class)
        query = (
            select(Run.comparison_key, Run.run_class)
            .where(Run.operation == operation, col(Run.ranked) == true())
            .group_by(Run.run_class, col(Run.comparison_key))
            .order_by(place, func.count().desc(), col(Run.comparison_key))
        )
        return list(starmap(Cohort, self._connection.execute(query.offset(offset).limit(limit))))
