"""The queue of reruns.

Nothing is written when a lease runs out. The job is then free to be leased again or, if that was
its last attempt, is read as abandoned.
"""

import time
from collections.abc import Collection, Iterator
from typing import Any, TypedDict, Unpack

from sqlalchemy import BindParameter, ColumnElement, Connection, Select, bindparam
from sqlalchemy.orm import aliased
from sqlmodel import and_, case, col, func, insert, or_, select, update

from ledger.records.states import OPEN_JOB_STATES, JobState
from ledger.store.tables.queue import Job as Job
from ledger.store.tables.queue import Work as Work

MAX_ATTEMPTS = 5

_PAGE = 20

_NOW: BindParameter[float] = bindparam("now", callable_=time.time)
_RAN_OUT = and_(col(Job.state) == "leased", col(Job.expires_at) < _NOW)
_STATE = case(
    (and_(_RAN_OUT, col(Job.attempts) >= MAX_ATTEMPTS), "abandoned"), else_=col(Job.state)
)
_JOBS = select(
    *(_STATE.label(name) if name == "state" else getattr(Job, name) for name in Job.model_fields)
)


def _is_in(*states: JobState) -> ColumnElement[bool]:
    """The first condition adds nothing but the use of an index."""
    return and_(col(Job.state).in_({*states, "leased"}), _STATE.in_(states))


# Attestors ask for work all the time, so these are built once.
_WAITS = and_(_is_in(*OPEN_JOB_STATES), or_(col(Job.state) == "queued", _RAN_OUT))
_IS_FREE = and_(
    _WAITS,
    or_(col(Job.hardware).is_(None), col(Job.hardware).in_(bindparam("products"))),
)
_served = aliased(Job)
_LAST_TURN = select(func.max(_served.lease)).where(_served.requested_by == Job.requested_by)
_HOLDERS_IN_TURN = (
    select(Job.requested_by)
    .where(_IS_FREE)
    .group_by(col(Job.requested_by))
    .order_by(_LAST_TURN.scalar_subquery().nulls_first(), func.min(Job.id))
)
_FREE_OF_HOLDER = (
    _JOBS.where(_IS_FREE, col(Job.requested_by) == bindparam("holder"))
    .where(col(Job.id) > bindparam("after"))
    .order_by(col(Job.id))
    .limit(_PAGE)
)
_BY_ID = _JOBS.where(col(Job.id) == bindparam("id"))
_UPDATE = update(Job).where(col(Job.id) == bindparam("job"))


class JobChanges(TypedDict, total=False):
    state: JobState
    attempts: int
    lease: int
    attestor: str
    expires_at: float | None
    run: str
    shared: bool
    reason: str | None


class Queue:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def add(self, work: Work, requested_by: str, requested_at: str) -> Job:
        """Queue work, unless the same is already waiting or running."""
        if job := self.open_job(work):
            if job.requested_by != requested_by:
                self.update(job.id, shared=True)
            return job
        request = {"requested_by": requested_by, "requested_at": requested_at}
        row = work.model_dump() | request | {"id": self._new_id(), "state": "queued", "attempts": 0}
        self._connection.execute(insert(Job), row)
        return self._jobs(_BY_ID, id=row["id"])[0]

    def open_job(self, work: Work) -> Job | None:
        query = _JOBS.filter_by(**work.model_dump()).where(_is_in(*OPEN_JOB_STATES))
        return next(iter(self._jobs(query)), None)

    def has_baseline(self, revision: str) -> bool:
        return bool(self._jobs(_JOBS.where(Job.baseline == revision).limit(1)))

    def get(self, job_id: int) -> Job | None:
        return next(iter(self._jobs(_BY_ID, id=job_id)), None) if 0 < job_id < 2**63 else None

    def page(self, state: JobState | None, before: int | None, limit: int) -> list[Job]:
        """Jobs, newest first."""
        query = _JOBS.order_by(col(Job.id).desc()).limit(limit)
        if state:
            query = query.where(_is_in(state))
        return self._jobs(query.where(Job.id < before) if before else query)

    def leased_to(self, attestor: str, limit: int) -> list[Job]:
        """The jobs that this attestor was the last to lease, newest first."""
        query = _JOBS.where(Job.attestor == attestor).order_by(col(Job.lease).desc())
        return self._jobs(query.limit(limit))

    def counts(self) -> dict[JobState, int]:
        states = select(_STATE.label("state")).subquery()
        query = select(states.c.state, func.count()).group_by(states.c.state)
        return dict(self._connection.execute(query).all())

    def open_ids(self) -> list[int]:
        return list(self._connection.scalars(select(Job.id).where(_is_in(*OPEN_JOB_STATES))))

    def count_open(self, holder: str) -> int:
        query = select(func.count()).where(Job.requested_by == holder, _is_in(*OPEN_JOB_STATES))
        return self._connection.scalars(query).one()

    def free_for(self, products: Collection[str]) -> Iterator[Job]:
        """The queued jobs for any of these products, in the order in which to lease them.

        Holders take turns: first comes whoever was served longest ago, with their oldest job.
        """
        fitting: dict[str, object] = {"products": list(products)}
        for holder in self._connection.scalars(_HOLDERS_IN_TURN, fitting).all():
            place = fitting | {"holder": holder, "after": 0}
            while page := self._connection.execute(_FREE_OF_HOLDER, place).mappings().all():
                yield from (Job(**row) for row in page)  # Most callers want only the first.
                place["after"] = page[-1]["id"]

    def abandon_queued(self, problem: str) -> None:
        queued = update(Job).where(col(Job.problem) == problem, _WAITS)
        reason = "its problem was withdrawn"
        self._connection.execute(queued.values(state="abandoned", expires_at=None, reason=reason))

    def abandon(self, job_id: int, reason: str) -> None:
        self.update(job_id, state="abandoned", expires_at=None, reason=reason)

    def finish(self, job_id: int, attestor: str, run: str) -> None:
        self.update(job_id, state="done", attestor=attestor, run=run, expires_at=None, reason=None)

    def update(self, job_id: int, **changes: Unpack[JobChanges]) -> None:
        self._connection.execute(_UPDATE, {"job": job_id, **changes})

    def _new_id(self) -> int:
        """The time in milliseconds. A counter would repeat itself after a restore."""
        last = self._connection.scalar(select(func.max(Job.id))) or 0
        return max(last + 1, time.time_ns() // 1_000_000)

    def _jobs(self, query: Select[Any], **values: object) -> list[Job]:
        return [Job(**row) for row in self._connection.execute(query, values).mappings()]
