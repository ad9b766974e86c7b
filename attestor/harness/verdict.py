"""What the harness found. The typed dicts are signed as they stand. Loads no torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, NotRequired, Self, TypedDict

from attestor.devices.device import Sensors, Software
from attestor.problems.problem import Problem
from ledger.records.samples import mean, score
from ledger.records.states import Cache, Isolation, RunStatus

# A busy device can make a kernel slow or starve it, but cannot make it wrong.
WRONG = ("incorrect_dtype", "incorrect_numerical", "incorrect_shape", "suspected_reward_hack")


@dataclass(frozen=True)
class Sealed:
    """Every replay of the plan with this digest, and the time that one could still hide."""

    time_ns: Sequence[int]
    slack_ns: int
    plan: str


@dataclass(frozen=True)
class Samples:
    """Every timed call on the judge's clock, in nanoseconds.

    A time runs from gate to done, less an empty worker's. A bound is the whole span, which is true
    even if the worker lies; `empty_bound_ns` is the same span for an empty worker. Noise can take a
    time below zero. `call_ns` are the calls on the call clock, which includes their launch.
    """

    time_ns: Sequence[int]
    bound_ns: Sequence[int]
    empty_bound_ns: int
    call_ns: Sequence[int] = ()
    sealed: Sealed | None = None

    @property
    def stated_ns(self) -> int:
        """The time that its run states: the mean of the replays if there are any."""
        return mean((self.sealed or self).time_ns)


class Correctness(TypedDict):
    """A BenchmarkRun's block of that name. An error too large for a manifest is left out."""

    comparator: str
    matchedRatio: NotRequired[float]
    maximumAbsoluteError: NotRequired[float]
    maximumRelativeError: NotRequired[float]


class Margins(TypedDict, total=False):
    """The worst error, as a multiple of what each of the two rules allows."""

    ofTolerance: float
    ofRoundingBound: float


class Reading(Sensors):
    """The control kernel's times, and the device's state just after them."""

    controlMedianNs: int
    controlMeanNs: int


class Conditions(TypedDict, total=False):
    """The circumstances of a job, as far as it got."""

    otherProcesses: int
    before: Reading
    after: Reading
    sharedHeap: bool  # Whether torch allocated from the shared memory.
    outputCopied: bool  # Whether any timed call had to copy its result there.
    worstError: Margins


@dataclass(frozen=True)
class CaseVerdict:
    """The status `incomplete_evidence` blames no kernel. Only `passed` comes with `samples`."""

    status: RunStatus
    detail: str = ""
    correctness: Correctness | None = None
    samples: Samples | None = None

    def with_sealed(self, sealed: Sealed | None) -> Self:
        return replace(self, samples=self.samples and replace(self.samples, sealed=sealed))


class Rounds(NamedTuple):
    """A case's or a suite's time in each round of a job that has a baseline."""

    kernel_ns: Sequence[int]
    baseline_ns: Sequence[int]


@dataclass(frozen=True)
class Verdict:
    """That of one case has the fields of its `CaseVerdict`. That of a suite has `cases` instead.

    Those are in the problem's order, and end early if a case ended the job. If a kernel and its
    baseline passed, `rounds` has the times of the case or suite, and then those of a suite's cases.
    Every case has sealed times, or none has. Then `unsealed` says why, unless no case has a time.
    """

    status: RunStatus
    detail: str
    seed: str
    isolation: Isolation
    software: Software
    conditions: Conditions
    correctness: Correctness | None = None
    samples: Samples | None = None
    log: bytes = b""
    cases: Sequence[CaseVerdict] = ()
    cache: Cache = "cold"
    sm_clock_mhz: int | None = None
    libraries: dict[str, str] | None = None  # Those installed here that the kernel imports.
    rounds: Sequence[Rounds] = ()
    unsealed: str = ""

    @property
    def is_sealed(self) -> bool:
        taken = [case.samples for case in self.cases] or [self.samples]
        return all(each and each.sealed for each in taken)

    def without_sealed_times(self, why: str) -> Self:
        cases = [case.with_sealed(None) for case in self.cases]
        samples = self.samples and replace(self.samples, sealed=None)
        is_timed = samples or any(case.samples for case in cases)
        return replace(self, samples=samples, cases=cases, unsealed=why if is_timed else "")

    def score_ns(self, problem: Problem) -> int | None:
        """The problem's own figure for a suite, if every case passed."""
        times = [case.samples.stated_ns for case in self.cases if case.samples]
        if len(times) < len(problem.cases):
            return None
        return score(problem.score, problem.ranked_case, times)
