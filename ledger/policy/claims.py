"""A run as a claim: all of it that is weighed against reruns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

from ledger.policy.admitted import Problem
from ledger.policy.planning import board_of, is_for_another_board
from ledger.policy.speedups import Claimed
from ledger.policy.trial import Trial
from ledger.records.comparison import primary, primary_field
from ledger.records.hardware import Hardware
from ledger.records.manifest import Manifest
from ledger.records.states import Statistic


@dataclass(frozen=True)
class Claim:
    """It has no manifest, so two claims with one `key` cannot be judged differently."""

    protocol: str
    workload: str
    # That of its revision, if the revision is stored.
    operation: str | None
    board: str
    source: str | None
    hardware: Hardware
    # The devices that have rerun it.
    cards: Sequence[Hardware]
    time_ns: float | None
    # What it calls its figure, and what that figure is if it is something else.
    statistic: str | None
    other_statistic: Statistic | None
    speedup: Claimed | None

    @classmethod
    def of(
        cls,
        run: Manifest,
        revision: Manifest | None,
        source: str | None,
        hardware: Hardware,
        cards: Sequence[Hardware] = (),
        speedup: Claimed | None = None,
    ) -> Self:
        figure, timing = primary(run), run.spec.get("timing")
        is_time = figure and run.status == "passed" and figure.metric in ("latency", "score")
        field = primary_field(timing) if timing else None
        return cls(
            protocol=run.protocol,
            workload=run.workload,
            operation=revision.operation if revision else None,
            board=board_of(run),
            source=source,
            hardware=hardware,
            cards=cards,
            time_ns=figure.nanoseconds if figure and is_time else None,
            statistic=figure.statistic if figure else None,
            other_statistic=field if figure and field != figure.statistic else None,
            speedup=speedup,
        )

    @cached_property
    def key(self) -> str:
        """Every field, so none may have a `repr` that leaves something out."""
        return repr(self)

    def with_stand_in_figure(self) -> Self:
        """Which reruns can be weighed against a claim depends on its figure's sign alone."""
        time_ns = None if self.time_ns is None else int(self.time_ns > 0)
        speedup = self.speedup._replace(ratio=Fraction(1)) if self.speedup else None
        return replace(self, time_ns=time_ns, speedup=speedup)

    def is_judged_by(self, trial: Trial) -> bool:
        return self.may_be_for(trial.problem) and trial.is_within(self.workload)

    def may_be_for(self, problem: Problem) -> bool:
        operation = self.operation
        return not (operation and is_for_another_board(self.board, self.source, operation, problem))
