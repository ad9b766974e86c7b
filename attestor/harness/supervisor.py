"""Runs a task through a new judge and a new worker, each in a sandbox. Loads no torch."""

import fcntl
import os
import secrets
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Self

from attestor.devices.device import Device
from attestor.harness import alternation, calling, doctor, hearing, libraries
from attestor.harness.building import Builds
from attestor.harness.judge.assignment import Assignment, Report
from attestor.harness.judge.server import ForkServer, Judge, Replayer
from attestor.harness.sandbox import remedies
from attestor.harness.sandbox.cores import SPARE_CORES
from attestor.harness.sandbox.launch import Builder, Sandbox, Worker
from attestor.harness.sandbox.settings import Ending
from attestor.harness.task import JUDGE_LIMITS, Limits, Task
from attestor.harness.verdict import CaseVerdict, Verdict
from ledger.core.errors import CouldNotCheck
from ledger.records.states import Isolation

Progress = Callable[[str], None]


class Harness:
    """A context manager that runs tasks on one device, one at a time.

    `hide` names paths that no sandbox may see, even beneath a folder that it is given. With
    `keep_warm`, the next worker loads torch before its job arrives.
    """

    def __init__(
        self,
        device: Device,
        *,
        allow_unsandboxed: bool = False,
        keep_warm: bool = False,
        hide: Sequence[Path] = (),
        limits: Limits | None = None,
    ) -> None:
        self._device, self._hide, self._limits = device, hide, limits or Limits()
        self._allow_unsandboxed, self._keep_warm = allow_unsandboxed, keep_warm
        self.isolation: Isolation = "namespaces"
        self._judges: ForkServer | None = None
        self._next: Worker | None = None
        self._has_spare_cores = len(os.sched_getaffinity(0)) >= SPARE_CORES
        # Whether the next task may be built while this one runs. A CPU's kernel would feel that.
        self.builds_ahead = self._has_spare_cores and device.exclusive

    def __enter__(self) -> Self:
        if not doctor.has_torch():
            raise CouldNotCheck(doctor.NO_TORCH)
        if fault := self._device.driver_fault():
            raise CouldNotCheck(fault)
        self._software = self._device.software()
        try:
            self._next = self._new_worker()
        except CouldNotCheck as error:
            if not self._allow_unsandboxed:
                raise CouldNotCheck(f"no sandbox ({error}); {remedies.remedy()}") from error
            self.isolation = "none"
            self._next = self._new_worker()
        self._judges = ForkServer(self._device, self.isolation)
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop_judges()
        if self._next:
            self._next.stop()
            self._next = None

    def build(self, task: Task) -> Builds:
        """Start compiling what a task needs."""
        builder = partial(Builder, self._device, self.isolation, self._limits, self._hide)
        return Builds(task, builder, self._limits.build_s)

    def run(
        self, task: Task, progress: Progress = lambda line: None, builds: Builds | None = None
    ) -> Verdict:
        """Check and time one kernel. A fault of the harness is `incomplete_evidence`."""
        (builds := builds or self.build(task)).finish(progress)
        with ExitStack() as locks:
            lock = cache(lambda: locks.enter_context(_locked(self._device, progress)))
            turn = partial(self._turn, lock, progress, builds)
            if task.baseline:
                verdict = alternation.alternate(turn, task, task.baseline, progress)
            else:
                verdict = turn(task)
        return replace(verdict, libraries=libraries.imported_by(task.kernel))

    def _turn(
        self,
        lock: Callable[[], None],
        progress: Progress,
        builds: Builds,
        task: Task,
        *,
        is_retake: bool = False,
    ) -> Verdict:
        """`lock` takes the device, which is then kept for all of a task's turns."""
        seed = secrets.token_hex(32)
        kernel = calling.load_command(task.kernel, builds.cache_of(task.kernel))
        assignment = Assignment(
            task.problem, task.cases, task.cache, kernel, self._device, self._limits, seed
        )
        obstacle = _obstacle_to_sealing(task, self._device)
        try:
            lock()
            report, log = self._run(assignment, progress, seal=not obstacle)
        except (CouldNotCheck, OSError) as error:
            failed = CaseVerdict("incomplete_evidence", f"the harness failed: {error}")
            report, log = Report([failed], {}), b""
        self._warm_up()
        if report.noisy and not is_retake:
            progress(f"starting again, since {report.unsealed or report.cases[-1].detail}")
            return self._turn(lock, progress, builds, task, is_retake=True)
        whole = _of_suite(report.cases) if task.case == "all" else report.cases[0]
        verdict = Verdict(
            **vars(whole),
            seed=seed,
            isolation=self.isolation,
            software=self._software,
            conditions=report.conditions,
            log=log,
            cases=report.cases if task.case == "all" else (),
            cache=task.cache,
            sm_clock_mhz=report.sm_clock_mhz,
        )
        if verdict.status == "passed" and verdict.is_sealed and not obstacle:
            return verdict
        return verdict.without_sealed_times(obstacle or report.unsealed or "a case did not pass")

    def _run(
        self, assignment: Assignment, progress: Progress, *, seal: bool
    ) -> tuple[Report, bytes]:
        """The judge's report, and the worker's log. Every process is dead when this returns."""
        with ExitStack() as running:
            running.callback((worker := self._take_worker()).stop)
            server, runners = self._server(), list[Sandbox]([worker])
            running.callback((judge := Judge(server, JUDGE_LIMITS, self._hide)).stop)
            if seal:
                runners.append(Replayer(server, self._limits, self._hide))
                running.callback(runners[-1].stop)
            if self._has_spare_cores:
                self._warm_up()
            report = hearing.follow(judge, runners, assignment, progress)
        ending = worker.stop()
        if not report.unsealed:
            report.cases[-1] = _explained(report.cases[-1], ending)
        elif ending.limit:  # It had passed, and was being captured.
            report.unsealed = f"it used {ending.limit}"
        return report, worker.log

    def _server(self) -> ForkServer:
        if not (self._judges and self._judges.alive):
            self._stop_judges()
            self._judges = ForkServer(self._device, self.isolation)
        return self._judges

    def _take_worker(self) -> Worker:
        worker, self._next = self._next, None
        if worker and worker.usable:
            return worker
        if worker:
            worker.stop()
        return self._new_worker()

    def _new_worker(self) -> Worker:
        return Worker(self._device, self.isolation, self._limits, self._hide)

    def _warm_up(self) -> None:
        if self._keep_warm and not self._next:
            with suppress(CouldNotCheck):  # The next job will try again, and report it.
                self._next = self._new_worker()

    def _stop_judges(self) -> None:
        if self._judges:
            self._judges.stop()
            self._judges = None


def _obstacle_to_sealing(task: Task, device: Device) -> str | None:
    if not device.player_class:
        return "only a GPU's work can be replayed"
    if task.cache != "cold":
        return "a sealed time has a cold cache"
    return None if task.seal else "no sealed time was asked for"


def _of_suite(cases: Sequence[CaseVerdict]) -> CaseVerdict:
    """A suite passes if every case does. A case that blames the kernel outweighs the rest."""
    failed = [(number, case) for number, case in enumerate(cases) if case.status != "passed"]
    if not failed:
        return CaseVerdict("passed")
    number, worst = min(failed, key=lambda pair: pair[1].status == "incomplete_evidence")
    return CaseVerdict(worst.status, f"case {number}: {worst.detail}")


def _explained(verdict: CaseVerdict, ending: Ending) -> CaseVerdict:
    """The judge sees only that a worker ended. The sandbox's monitor knows why."""
    if ending.limit and verdict.status in ("passed", "runtime_error", "timeout"):
        detail = f"it used {ending.limit}"
        return replace(verdict, status="resource_exceeded", detail=detail, samples=None)
    if (code := ending.exit_code) is not None and verdict.status != "passed":
        cause = f"exit code {code}" if code >= 0 else signal.strsignal(-code)
        return replace(verdict, detail=f"{verdict.detail} ({cause})")
    return verdict


@contextmanager
def _locked(device: Device, progress: Progress) -> Iterator[None]:
    """One job on a GPU at a time. The lock is on its device file, which every user shares."""
    if not device.exclusive:
        yield
        return
    with open(device.files()[0], "rb", buffering=0) as node:
        try:
            fcntl.flock(node, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("waiting for another job on this GPU")
            fcntl.flock(node, fcntl.LOCK_EX)
        yield
