"""What the harness is asked to do, and the limits on doing it. Loads no torch."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from attestor.problems.problem import Problem
from ledger.records.states import Cache, CaseChoice

_MACHINE_BYTES = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


class Kernel(Protocol):
    """The fields of the ledger's `Kernel`. The harness reads them and runs none of its code."""

    @property
    def files(self) -> Mapping[str, bytes]: ...

    @property
    def entry(self) -> str:
        """The function to call, as `path::name`."""

    @property
    def destination_passing(self) -> bool: ...

    @property
    def compile_options(self) -> Sequence[Sequence[str]] | None: ...

    @property
    def packages(self) -> Sequence[str]:
        """The paths of those of its files that are wheels."""


@dataclass(frozen=True)
class Task:
    """One kernel to check and time on one benchmark case, or on all of a problem's.

    With a `baseline`, the two kernels are timed in turns. With `seal`, a kernel that passes is
    also timed by sealed replay, if it can be.
    """

    problem: Problem
    case: CaseChoice
    kernel: Kernel
    cache: Cache = "cold"
    baseline: Kernel | None = None
    seal: bool = True

    @property
    def cases(self) -> Sequence[int]:
        return range(len(self.problem.cases)) if self.case == "all" else [self.case]


@dataclass(frozen=True)
class Limits:
    """What a worker may use. `build_s` applies to loading, and to each call that may compile."""

    build_s: float = 600
    call_s: float = 30
    job_s: float = 1800
    memory_bytes: int = min(32 << 30, _MACHINE_BYTES // 2)
    disk_bytes: int = 2 << 30
    output_bytes: int = 16 << 20
    threads: int = 1024


# A judge keeps several copies of a case's inputs, and its references may work in double precision.
JUDGE_LIMITS = Limits(memory_bytes=_MACHINE_BYTES * 3 // 4)
