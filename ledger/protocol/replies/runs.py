"""What a run measured, its rank, and attestors' reruns."""

from typing import NotRequired, TypedDict

from ledger.protocol.replies.speedups import SpeedupView
from ledger.protocol.replies.standing import Ratios, Standing
from ledger.records.quantities import Figure
from ledger.records.states import Clock, Isolation, Outcome, RunClass, RunStatus, Unranked

# `class` is a keyword, so this field cannot be declared in a class body.
Classed = TypedDict("Classed", {"class": RunClass})


class RankedAs(TypedDict):
    run: str
    timeNs: int | None


class Timed(TypedDict):
    """The clock of an attestor's figure, and about how much of each call it could miss."""

    clock: Clock
    slackNs: int


class Caveats(TypedDict, total=False):
    """What must be known of an attested run's figure. Release 0.1.0 sends none of these.

    `unsound` says why its time shows nothing, and it then has no figure. `rankedAs` is the median
    rerun of its kernel, if that is another run.
    """

    unsound: str | None
    rankedAs: RankedAs | None
    timed: Timed | None


class Measurement(Classed, Caveats):
    """A field is None if the run has no figure, or if the record behind the field is missing."""

    status: RunStatus
    observedAt: str
    primary: Figure | None
    hardware: str | None
    workload: str
    workloadSummary: str | None
    comparisonKey: str | None
    cohortKey: NotRequired[str | None]


class Rank(TypedDict):
    rank: int | None
    cohortSize: int
    unranked: list[Unranked]


class RunOfRevision(Standing, Measurement, Rank):
    run: str


class RerunView(TypedDict):
    """The times and `samples` are None unless the kernel passed, and if they are `unsound`.

    A suite's rerun has no `case`, bounds or samples. Its time is the problem's score.
    `speedup` is over `baseline`: a kernel document's digest, or `reference@` and a problem's.
    `libraries` are the versions of the attestor's own packages that the kernel imports.
    A sealed case has the digest of its `plan`. Its bounds are still those of the queued clock.
    """

    run: str
    status: RunStatus
    detail: str
    claim: str | None
    hardware: str
    device: str
    isolation: Isolation
    attestor: str
    operator: str
    statement: str
    index: int
    timeNs: int | None
    boundNs: int | None
    emptyBoundNs: int | None
    samples: str | None
    problem: NotRequired[str]
    case: NotRequired[int | None]
    unsound: NotRequired[str | None]
    baseline: NotRequired[str | None]
    speedup: NotRequired[SpeedupView | None]
    libraries: NotRequired[dict[str, str]]
    timed: NotRequired[Timed | None]
    plan: NotRequired[str | None]
    unsealed: NotRequired[str | None]


class Weighed(TypedDict):
    """A rerun against a claim. `measuredNs` is the figure that decided, on `measuredClock`."""

    outcome: Outcome
    cause: NotRequired[str | None]
    claimedNs: float | None
    measuredNs: NotRequired[int | None]
    measuredClock: NotRequired[Clock | None]
    ratios: NotRequired[Ratios | None]


class RerunOfClaim(RerunView, Weighed):
    pass


class Findings(TypedDict, total=False):
    """What reruns verified of a revision, and what they did not. Release 0.1.0 sends none."""

    verified: list[RerunView]
    disputes: list[RerunView]
    disputeCount: int
    refutedClaims: list[RunOfRevision]
    refutedCount: int


class UnansweredLease(TypedDict):
    index: int
    attestor: str
    at: str


class Attempts(TypedDict):
    """`attestation` is the rerun that produced this run, if an attestor measured it."""

    reruns: list[RerunOfClaim]
    attestation: RerunView | None
    disputes: list[RerunView]
    unanswered: list[UnansweredLease]
