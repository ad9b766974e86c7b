"""What was measured of one kernel, and the figure in it that a protocol means."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

from ledger.policy.admitted import Problem
from ledger.records import samples
from ledger.records.hardware import Hardware
from ledger.records.predicates import Measured, Speedup
from ledger.records.states import Cache, Clock, Finding, RunStatus, Score
from ledger.records.vocabulary import Meaning

# Release 0.1.0 raised every sample that was below the empty worker's to this.
CLAMPED_NS = 1

_INCORRECT: set[RunStatus] = {
    "incorrect_shape",
    "incorrect_dtype",
    "incorrect_numerical",
    "suspected_reward_hack",
    "policy_violation",
}
_FAILED: set[RunStatus] = {"compile_error", "runtime_error", "timeout", "resource_exceeded"}


def finding_of(status: RunStatus) -> Finding:
    if status == "passed":
        return "passed"
    if status in _INCORRECT:
        return "incorrect"
    return "failed" if status in _FAILED else "inconclusive"


@dataclass(frozen=True)
class Reading:
    """One figure on each clock. `bound_ns` is less an empty worker's bound.

    `flushed_ns` is the least that a board could read if it launches while its flush is running.
    Unless it `has_trusted_launch`, the true figure may be more. If it `lacks_queued_time`, some
    case was too short for that clock, and `queued_ns` is only a lower bound.
    """

    queued_ns: int
    bound_ns: int
    flushed_ns: int | None
    call_ns: int | None
    sealed_ns: int | None = None
    has_trusted_launch: bool = False
    lacks_queued_time: bool = False

    def on(self, clock: Clock) -> int | None:
        return {"queued": self.queued_ns, "call": self.call_ns, "sealed": self.sealed_ns}[clock]

    @classmethod
    def combined(cls, readings: Sequence["Reading"], rule: Callable[[list[int]], int]) -> Self:
        """A suite's, from its cases'. It lacks any clock that one of them lacks."""

        def of_all(figures: list[int | None]) -> int | None:
            known = [ns for ns in figures if ns is not None]
            return rule(known) if len(known) == len(figures) else None

        return cls(
            rule([one.queued_ns for one in readings]),
            rule([one.bound_ns for one in readings]),
            of_all([one.flushed_ns for one in readings]),
            of_all([one.call_ns for one in readings]),
            of_all([one.sealed_ns for one in readings]),
            all(one.has_trusted_launch for one in readings),
        )


@dataclass(frozen=True)
class Trial:
    """As much of a rerun as an outcome depends on. A reader's unsigned trial has it too.

    If it passed, `measured` has the figures of its case, or of every case of its suite.
    `unsound` says why those figures confirm nothing, if so, and some such `can_refute` a claim all
    the same. `speedup` is over `baseline`. If its time or its speed-up was set aside for being too
    short, `as_measured` is the trial before that. Without `trusts_call_clock`, a call time can only
    withhold a confirmation or a refutation.
    """

    status: RunStatus
    problem: Problem
    workload: str
    hardware: Hardware
    measured: Sequence[Measured] = ()
    cache: Cache = "cold"
    sm_clock_mhz: int | None = None
    unsound: str | None = None
    baseline: str | None = None
    speedup: Speedup | None = None
    trusts_call_clock: bool = True
    can_refute: bool = False
    as_measured: "Trial | None" = None

    def too_short(self, cause: str, *, can_refute: bool) -> Self:
        measured = self.as_measured or self
        return replace(self, unsound=cause, can_refute=can_refute, as_measured=measured)

    def unless_clamped(self, stated_ns: Iterable[int] = ()) -> Self:
        """A time of 1 ns or less shows nothing. `stated_ns` are others that its runs state."""
        # A kernel that hides all its work from the queued clock must not spoil its sealed time.
        cases = (case.sealed or case for case in self.measured)
        times = [*stated_ns, *(ns for case in cases for ns in (case.time_ns, case.median_ns))]
        if all(ns is None or ns > CLAMPED_NS for ns in times):
            return self
        return self.too_short("the kernel was too short for the clock to measure", can_refute=False)

    def without_speedup(self) -> Self:
        return replace(self, speedup=None, as_measured=self.as_measured or self)

    @cached_property
    def finding(self) -> Finding:
        return finding_of(self.status)

    @property
    def is_suite(self) -> bool:
        return self.workload == self.problem.suite

    @cached_property
    def time_ns(self) -> int | None:
        """The mean time of its case, or the problem's score for its suite, on its `clock`."""
        times = [case.run_ns for case in self.measured]
        return self._combined(self.problem.score, times) if times else None

    @cached_property
    def clock(self) -> Clock:
        return "sealed" if any(case.sealed for case in self.measured) else "queued"

    def slack_ns(self, clock: Clock) -> int:
        """About how much work could be hidden from a clock, in each case that was timed."""
        sealed = clock == "sealed"
        return max(case.slack_ns if sealed else case.empty_bound_ns for case in self.measured)

    def is_within(self, workload: str) -> bool:
        """Whether a workload is what was run, or the suite that holds it."""
        own = self.problem.own_workload(workload)
        return own is not None and own in (self.workload, self.problem.suite)

    def is_also_of(self, other: Problem) -> bool:
        """Whether another problem has the case that was run, or the suite with the same cases."""
        if self.is_suite:
            return (other.suite, other.cases) == (self.workload, self.problem.cases)
        return self.workload in other.cases

    def bears_on(self, operation: str) -> bool:
        """Whether an operation's kernels must be right on what was run."""
        return self.problem.asks_of(operation, self.workload)

    def has_cases_for(self, meaning: Meaning) -> bool:
        """A suite's figure needs every case from one job, unless it is one case's time."""
        if meaning.figure == "case" or self.is_suite:
            return True
        return self._rule(meaning) == "ranked_case" and self.workload == self.problem.case(None)

    def reading(self, meaning: Meaning) -> Reading | None:
        """The figure that a protocol means, unless its statistic was not signed."""
        cases = [_reading(case, meaning, self.trusts_call_clock) for case in self.measured]
        readings = [reading for reading in cases if reading]
        if len(readings) < len(cases):
            return None
        rule = self._rule(meaning)
        found = Reading.combined(readings, partial(self._combined, rule))
        # A sealed case is sound even if its queued time is none, and no mean may hide that.
        parts = [found] if rule == "ranked_case" else readings
        if self.clock == "sealed" and any(one.queued_ns <= CLAMPED_NS for one in parts):
            return replace(found, lacks_queued_time=True)
        return found

    def _rule(self, meaning: Meaning) -> Score:
        if meaning.figure == "case" or meaning.figure == "problem_score":
            return self.problem.score
        return meaning.figure

    def _combined(self, rule: Score, times: Sequence[int]) -> int:
        return samples.score(rule, self.problem.ranked_case, times) if self.is_suite else times[0]


def _reading(case: Measured, meaning: Meaning, trusts_call_clock: bool) -> Reading | None:
    is_mean, sealed = meaning.statistic == "mean", case.sealed
    queued = case.time_ns if is_mean else case.median_ns
    bound = case.bound_ns if is_mean else case.median_bound_ns
    if queued is None or bound is None:
        return None
    return Reading(
        queued,
        bound - case.empty_bound_ns,
        None if case.call_ns is None else max(queued, case.call_ns - meaning.flush_hides_ns),
        case.call_ns if is_mean and trusts_call_clock else None,
        (sealed.time_ns if is_mean else sealed.median_ns) if sealed else None,
        has_trusted_launch=trusts_call_clock and case.call_ns is not None,
    )
