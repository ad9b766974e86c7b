"""What passes between the supervisor and a judge.

The supervisor's messages are pickles, since the judge can believe them. The judge runs a problem's
code, so its own are lines of JSON, which the supervisor validates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec import Struct

from attestor.devices.device import Device
from attestor.harness.task import Limits
from attestor.harness.verdict import CaseVerdict, Conditions
from attestor.harness.worker.messages import Load
from attestor.problems.problem import Problem
from ledger.records.states import Cache

Runner = Literal["worker", "replayer"]  # The processes that run a kernel's code.


@dataclass(frozen=True)
class Assignment:
    """One job. `cases` has the numbers of those to time. The worker never learns `seed`."""

    problem: Problem
    cases: Sequence[int]
    cache: Cache
    kernel: Load
    device: Device
    limits: Limits
    seed: str


class Progress(Struct, tag=True):
    line: str


class CountProcesses(Struct, tag=True):
    """Inside its sandbox, a judge could not see the other processes that use the device."""


class ReadSensors(Struct, tag=True):
    pass


class End(Struct, tag=True):
    """Answered once these processes, and all that they started, are dead."""

    runners: Sequence[Runner]


class Report(Struct, tag=True):
    """The judge's last word: a verdict on each case that it reached, in order."""

    cases: list[CaseVerdict]
    conditions: Conditions
    sm_clock_mhz: int | None = None
    unsealed: str = ""  # Why a job that had a replayer has no sealed times.
    noisy: bool = False  # Whether noise, and nothing else, cost it a time.


Message = Progress | CountProcesses | ReadSensors | End | Report
