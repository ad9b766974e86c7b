"""Runs a task through a judge and a new sandboxed worker. Loads no torch, CUDA or problem code."""

import dataclasses
import fcntl
import importlib.util
import multiprocessing
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Self

from attestor import hardware
from attestor.contract import Device, Isolation, Limits, Task, Verdict
from attestor.judge.order import Finding, Order
from attestor.sandbox import plan
from attestor.sandbox.launch import PROJECT, Worker
from ledger.core.canonical import Json
from ledger.core.errors import CouldNotCheck

JUDGE_S = 1800  # What the judge may spend on its own work, beyond waiting for the worker.
SPARE_CORES = 8  # With this many, the next worker can start up beside a job without disturbing it.

_NO_TORCH = "torch is not installed: install this package with its `attestor` extra"
_SANDBOX_NEEDS = "it needs Linux, util-linux, libseccomp, and either root or user namespaces"

Progress = Callable[[str], None]


class Harness:
    """A context manager that runs tasks on one device, one at a time.

    `hide` names paths that no worker may see, even beneath a folder that it is given. With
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
        self._judges: _Judges | None = None
        self._next: Worker | None = None

    def __enter__(self) -> Self:
        if not importlib.util.find_spec("torch"):
            raise CouldNotCheck(_NO_TORCH)
        self._software = hardware.software(self._device)
        try:
            self._next = self._new_worker()
        except CouldNotCheck as error:
            if not self._allow_unsandboxed:
                raise CouldNotCheck(f"no sandbox ({error}); {_SANDBOX_NEEDS}") from error
            self.isolation = "none"
            self._next = self._new_worker()
        self._judges = _Judges(self._device)
        return self

    def __exit__(self, *exception: object) -> None:
        self._dismiss_judges()
        if self._next:
            self._next.stop()
            self._next = None

    def run(self, task: Task, progress: Progress = lambda line: None) -> Verdict:
        """Check and time one kernel. A fault of the harness is `incomplete_evidence`."""
        order = Order(task, self._device, self._limits, secrets.token_hex(32))
        try:
            with _exclusive(self._device, progress):
                found, log = self._run(order, progress)
        except (CouldNotCheck, EOFError, OSError) as error:
            reason = str(error) or "the judge ended"
            found, log = Finding("incomplete_evidence", f"the harness failed: {reason}", {}), b""
        self._warm_up()
        return Verdict(
            seed=order.seed,
            isolation=self.isolation,
            software=self._software,
            log=log,
            **vars(found),
        )

    def _run(self, order: Order, progress: Progress) -> tuple[Finding, bytes]:
        worker = self._take_worker()
        try:
            if len(os.sched_getaffinity(0)) >= SPARE_CORES:
                self._warm_up()
            if not (self._judges and self._judges.alive):
                self._dismiss_judges()
                self._judges = _Judges(self._device)
            with self._judges.begin(order, worker) as report:
                found = _follow(report, worker, progress, self._limits.job_s + JUDGE_S)
        except BaseException:
            self._dismiss_judges()
            raise
        finally:
            ending = worker.stop()
        return _explained(found, ending), worker.log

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

    def _dismiss_judges(self) -> None:
        if self._judges:
            self._judges.stop()
            self._judges = None


def diagnose(device: Device) -> list[tuple[str, bool, str]]:
    """For each thing that jobs need: its name, whether it is in order, and detail or remedy."""
    has_torch = importlib.util.find_spec("torch") is not None
    checks = [("torch", has_torch, "installed" if has_torch else _NO_TORCH)]
    try:
        Worker(device, "namespaces", Limits(), ()).stop()
        checks.append(("sandbox", True, "namespaces, seccomp and no privileges"))
    except CouldNotCheck as error:
        checks.append(("sandbox", False, f"{error}; {_SANDBOX_NEEDS}"))
    tools = {
        "cc": "Triton, and timing a returned tensor without its copy",
        "c++": "torch.compile and C++ extensions",
        "ninja": "C++ and CUDA extensions",
    }
    if device.kind == "cuda":
        tools["nvcc"] = "CUDA extensions"
        others = hardware.gpu_processes(device)
        checks.append(("idle GPU", not others, f"{others} other processes use it"))
    for tool, purpose in tools.items():
        found = shutil.which(tool, path=plan.environment(device)["PATH"])
        checks.append((tool, bool(found), found or f"install it for {purpose}"))
    return checks


class _Judges:
    """The process that forks a judge for each job. It kills them and itself if we die."""

    def __init__(self, device: Device) -> None:
        self._control, theirs = socket.socketpair()
        path = os.pathsep.join(filter(None, [PROJECT, os.environ.get("PYTHONPATH")]))
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "attestor.judge", str(theirs.fileno())],
                env=os.environ | plan.visible(device) | {"PYTHONPATH": path},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return not wait([self._control], 0)

    @contextmanager
    def begin(self, order: Order, worker: Worker) -> Iterator[Connection]:
        report, theirs = multiprocessing.Pipe()
        with report:
            with theirs:
                fds = [theirs.fileno(), worker.channel.fileno(), worker.lifeline.fileno()]
                socket.send_fds(self._control, [b"j"], fds)
            report.send(order)
            yield report

    def stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._control.close()


def _follow(report: Connection, worker: Worker, progress: Progress, seconds: float) -> Finding:
    """Relay the judge's progress and drain the worker's output until there is a finding."""
    deadline = time.monotonic() + seconds
    output = worker.output.fileno()
    sources: list[Connection | int] = [report, output]
    while (left := deadline - time.monotonic()) > 0:
        ready = wait(sources, left)
        if output in ready and not worker.drain():
            sources.remove(output)
        if report in ready:
            if isinstance(message := report.recv(), Finding):
                return message
            progress(message)
    raise CouldNotCheck("the judge did not finish")


def _explained(found: Finding, ending: Json) -> Finding:
    """The judge sees only that a worker ended. The warden knows why."""
    if "limit" in ending and found.status in ("passed", "runtime_error", "timeout"):
        detail = f"it used {ending['limit']}"
        return dataclasses.replace(found, status="resource_exceeded", detail=detail, samples=None)
    if "exit" in ending and found.status != "passed":
        code = ending["exit"]
        cause = f"exit code {code}" if code >= 0 else signal.strsignal(-code)
        return dataclasses.replace(found, detail=f"{found.detail} ({cause})")
    return found


@contextmanager
def _exclusive(device: Device, progress: Progress) -> Iterator[None]:
    """One job on a GPU at a time. The lock is on its device file, which every user shares."""
    if device.kind == "cpu":
        yield
        return
    with open(hardware.device_nodes(device)[0], "rb", buffering=0) as node:
        try:
            fcntl.flock(node, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            progress("waiting for another job on this GPU")
            fcntl.flock(node, fcntl.LOCK_EX)
        yield
