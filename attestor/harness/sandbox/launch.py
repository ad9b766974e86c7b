"""The supervisor's handle on one sandbox: start it, drain its output, learn how it ended."""

import io
import json
import os
import shutil
import signal
import socket
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from attestor.devices.device import Device
from attestor.harness.sandbox import provisions
from attestor.harness.sandbox.cores import share_cores
from attestor.harness.sandbox.settings import Ending, Jail, Settings
from attestor.harness.task import Limits
from ledger.core.errors import CouldNotCheck

if TYPE_CHECKING:
    from ledger.records.states import Isolation

PROJECT = str(Path(__file__).parents[3])
KEPT_LOG_BYTES = 32 << 10
PIPE_BYTES = 1 << 20  # The most that Linux lets a pipe hold, by default.
PATIENCE_S = 30


class Sandbox(ABC):
    """A confined process for one job. `channel` leads to it."""

    role: ClassVar[str]
    starting_s: ClassVar[float] = PATIENCE_S
    # What it may read and call beyond what every sandbox may.
    also_shown: ClassVar[Sequence[str]] = ()
    allowed_calls: ClassVar[Sequence[str]] = ()
    # A builder runs while another job is timed, so it gets no device and cannot leave its cores.
    builds: ClassVar[bool] = False

    def __init__(
        self, device: Device, isolation: "Isolation", limits: Limits, hide: Sequence[Path]
    ) -> None:
        self._device, self._limits = device, limits
        self._head, self._tail, self._written = b"", b"", 0
        self._ending: Ending | None = None
        jail = self._jail(hide) if isolation == "namespaces" else None
        self.channel, channel = socket.socketpair()
        self._lifeline, lifeline = socket.socketpair()
        # Whatever it does with its end, a read of ours must not wait.
        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        self.output, output = io.FileIO(reading), io.FileIO(writing, "w")
        with channel, lifeline, output:
            settings = _settings(jail, limits, self.builds, channel.fileno(), lifeline.fileno())
            self._spawn(settings, output.fileno())
        self._lifeline.settimeout(self.starting_s)
        self._reports = self._lifeline.makefile("rb")
        if self._report() != b"started\n":
            self.stop()
            raise CouldNotCheck(f"the {self.role} did not start: {self.last_line}")

    @abstractmethod
    def _spawn(self, settings: Settings, output_fd: int) -> None:
        """Start the monitor."""

    @abstractmethod
    def _reap(self, *, kill: bool) -> None:
        """Clear up after the monitor, which has ended unless it must be killed."""

    @property
    def log(self) -> bytes:
        """The start and the end of what it printed."""
        cut = self._written > len(self._head) + len(self._tail)
        return self._head + b"\n[...]\n" * cut + self._tail

    @property
    def last_line(self) -> str:
        return self.log.decode(errors="replace").strip().rpartition("\n")[2]

    def drain(self) -> bool:
        """Read some output, ending the process if there is too much. False once it is closed."""
        data: bytes | None = self.output.read(PIPE_BYTES)
        if data is None:
            return True
        self._written += len(data)
        room = KEPT_LOG_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-KEPT_LOG_BYTES:]
        if self._written > self._limits.output_bytes:
            self._release()
        return bool(data)

    def stop(self) -> Ending:
        """End it and all that it started. Stopping it again gives the same answer."""
        if self._ending is None:
            self._ending = self._stop()
        return self._ending

    def _stop(self) -> Ending:
        self._release()
        self._lifeline.settimeout(PATIENCE_S)
        ending = Ending(*json.loads(self._report() or "[]"))
        # The monitor keeps its end open until all that is beneath it is dead.
        self._reap(kill=self._report() is None)
        self.drain()
        for handle in self._reports, self._lifeline, self.channel, self.output:
            handle.close()
        if self._written > self._limits.output_bytes:
            return Ending(limit=f"more than {self._limits.output_bytes >> 10} KiB of output")
        return ending

    def _release(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def _report(self) -> bytes | None:
        """The monitor's next line: empty if it has ended, and None if it does not answer."""
        try:
            return self._reports.readline()
        except OSError:
            return None

    def _jail(self, hide: Sequence[Path]) -> Jail:
        shown = provisions.shown(*self.also_shown)
        return {
            "shown": shown,
            "covered": provisions.covered(shown, hide),
            "devices": [] if self.builds else self._device.files(),
            "allowed_calls": list(self.allowed_calls),
            "refused_calls": ["sched_setaffinity"] if self.builds else [],
        }


class Worker(Sandbox):
    role = "worker"

    def __init__(
        self, device: Device, isolation: "Isolation", limits: Limits, hide: Sequence[Path]
    ) -> None:
        self._hide, self._hidden = hide, _in_view(hide)
        super().__init__(device, isolation, limits, hide)

    @property
    def usable(self) -> bool:
        """Whether it still runs, and no hidden path has appeared or been replaced since."""
        return self._process.poll() is None and self._hidden == _in_view(self._hide)

    def _spawn(self, settings: Settings, output_fd: int) -> None:
        device, channel_fd = self._device, settings["channel_fd"]
        command = [provisions.python(), "-S", "-P", "-m", "attestor.harness.sandbox.monitor"]
        command += map(json.dumps, (settings, provisions.environment(device, building=self.builds)))
        command += [provisions.python(), "-P", "-m", *self._program(), str(channel_fd)]
        if settings["jail"]:
            namespaces = ["--mount", "--pid", "--net", "--ipc", "--uts"]
            command = [*unshare(), *namespaces, "--fork", "--kill-child", *command]
        try:
            self._process = subprocess.Popen(
                command,
                env={"PATH": os.environ.get("PATH", os.defpath), "PYTHONPATH": PROJECT},
                stdin=subprocess.DEVNULL,
                stdout=output_fd,
                stderr=output_fd,
                pass_fds=[channel_fd, settings["lifeline_fd"]],
                start_new_session=True,
            )
        except OSError as error:
            raise CouldNotCheck(f"the {self.role} did not start: {error}") from error

    def _program(self) -> list[str]:
        return ["attestor.harness.worker", self._device.kind, self._device.gate_class]

    def _reap(self, *, kill: bool) -> None:
        if kill:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()


class Builder(Worker):
    role = "builder"
    builds = True

    def _program(self) -> list[str]:
        return ["attestor.harness.worker.builder"]


def unshare() -> list[str]:
    """The start of a command that runs a program with the right to make namespaces."""
    program = shutil.which("unshare") or "unshare"
    return [program, "--user", "--map-root-user"] if os.geteuid() else [program]


def _settings(
    jail: Jail | None, limits: Limits, builds: bool, channel_fd: int, lifeline_fd: int
) -> Settings:
    shares = share_cores(os.sched_getaffinity(0))
    return {
        "builds": builds,
        "cores": shares.builder if builds else shares.worker,
        "jail": jail,
        "memory_bytes": limits.memory_bytes,
        "disk_bytes": limits.disk_bytes,
        "threads": limits.threads,
        "channel_fd": channel_fd,
        "lifeline_fd": lifeline_fd,
    }


def _in_view(hide: Sequence[Path]) -> list[int]:
    """The inodes of the hidden paths that need covering. A cover is lost with its inode."""
    shown = provisions.shown()
    return [path.stat().st_ino for path in hide if provisions.covered(shown, [path])]
