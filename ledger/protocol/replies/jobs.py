"""The queue of reruns."""

from typing import NotRequired, TypedDict

from ledger.core.canonical import Json
from ledger.protocol.replies.runs import RerunView, Weighed
from ledger.protocol.replies.speedups import SpeedupView
from ledger.protocol.replies.standing import Standing
from ledger.records.states import Cache, Finding, JobState, Level, Outcome, RunStatus


class CaseOfJob(TypedDict):
    case: int
    status: RunStatus
    timeNs: int | None
    run: str
    speedup: NotRequired[SpeedupView | None]


class JobResult(TypedDict):
    """All None until a rerun counts. With no claim, these describe the rerun's own run.

    `runStanding` is always that run's, which may be of other work or hardware than the claim.
    `cases` has each case that was run. A suite's job may stop at the first that does not pass.
    """

    outcome: Outcome | Finding | None
    level: Level | None
    standing: NotRequired[Standing | None]
    runStanding: NotRequired[Standing | None]
    comparison: NotRequired[Weighed | None]
    result: RerunView | None
    cases: NotRequired[list[CaseOfJob]]
    speedup: NotRequired[SpeedupView | None]


class JobView(JobResult):
    """If it is on the `wholeSuite`, `case` is only the problem's ranked case.

    `baseline` is the revision that the kernel is timed against, or `reference`.
    `waiting` says what holds up a job that is queued, or whose lease has expired, and `reason`
    why one ended with no result.
    """

    id: int
    state: JobState
    implementation: str
    claim: str | None
    baseline: NotRequired[str | None]
    problem: str
    case: int
    wholeSuite: NotRequired[bool]
    hardware: str | None
    requestedBy: str
    requestedAt: str
    attempts: int
    attestor: str | None
    run: str | None
    leaseExpired: NotRequired[bool]
    waiting: NotRequired[str | None]
    reason: NotRequired[str | None]


class JobPage(TypedDict):
    jobs: list[JobView]
    next: int | None


class SkippedClaim(TypedDict):
    claim: str
    reason: str


class QueuedJobs(TypedDict):
    """The ids of some jobs, and the `after` of the next request, if there are more claims."""

    jobs: list[int]
    skipped: NotRequired[list[SkippedClaim]]
    next: str | None


class Lease(TypedDict):
    """A lease's position and entry, the kernel document, and how long the lease lasts.

    `policy` is the ledger's, and `cache` the state to time in. They are 1 and cold if absent.
    `baseline` is the kernel document that the entry names as its baseline, if it names one.
    `seal` says that the root trusts the attestor's harness with sealed times.
    """

    index: int
    entry: Json
    kernel: Json
    seconds: float
    policy: NotRequired[int]
    cache: NotRequired[Cache]
    baseline: NotRequired[Json]
    seal: NotRequired[bool]


class WaitReply(TypedDict):
    mayHaveJob: bool


class LeaseReply(TypedDict):
    lease: Lease | None
