"""The harness's handle on one worker: start it, drain its output, learn how it ended."""

import dataclasses
import io
import json
import os
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from attestor import hardware
from attestor.contract import Device, Isolation, Limits
from attestor.sandbox import plan
from ledger.core.canonical import Json
from ledger.core.errors import CouldNotCheck

PROJECT = str(Path(__file__).parents[2])
KEPT_LOG_BYTES = 32 << 10
PIPE_BYTES = 1 << 20  # The most that Linux lets a pipe hold, by default.
PATIENCE_S = 30


class Worker:
    """A process for one job. `channel` leads to it; shutting `lifeline` ends it."""

    def __init__(
        self, device: Device, isolation: Isolation, limits: Limits, hide: Sequence[Path]
    ) -> None:
        self._limits, self._hide, self._hidden = limits, hide, _in_view(hide)
        self._head, self._tail, self._written = b"", b"", 0
        self.channel, channel = socket.socketpair()
        self.lifeline, lifeline = socket.socketpair()
        # Whatever the worker does with its end, a read of ours must not wait.
        reading, writing = os.pipe()
        os.set_blocking(reading, False)
        self.output, output = io.FileIO(reading), io.FileIO(writing, "w")
        with channel, lifeline, output:
            orders = _orders(device, isolation, limits, hide, channel.fileno(), lifeline.fileno())
            self._process = _spawn(orders, output)
        self.lifeline.settimeout(PATIENCE_S)
        self._reports = self.lifeline.makefile("rb")
        if self._report() != b"started\n":
            self.stop()
            reason = self.log.decode(errors="replace").strip().rpartition("\n")[2]
            raise CouldNotCheck(f"the worker did not start: {reason}")

    @property
    def usable(self) -> bool:
        """Whether it still runs, and no hidden path has appeared or been replaced since."""
        return self._process.poll() is None and self._hidden == _in_view(self._hide)

    @property
    def log(self) -> bytes:
        """The start and the end of what it printed."""
        cut = self._written > len(self._head) + len(self._tail)
        return self._head + b"\n[...]\n" * cut + self._tail

    def drain(self) -> bool:
        """Read some output, ending the worker if there is too much. False once it is closed."""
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

    def stop(self) -> Json:
        """End it and all that it started. Returns its `exit` code or the `limit` it passed."""
        self._release()
        try:
            self._process.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        ending: Json = json.loads(self._report() or "{}")
        self.drain()
        for handle in self._reports, self.lifeline, self.channel, self.output:
            handle.close()
        if self._written > self._limits.output_bytes:
            return {"limit": f"more than {self._limits.output_bytes >> 10} KiB of output"}
        return ending

    def _release(self) -> None:
        with suppress(OSError):
            self.lifeline.shutdown(socket.SHUT_WR)

    def _report(self) -> bytes:
        try:
            return self._reports.readline()
        except OSError:
            return b""


def _orders(
    device: Device,
    isolation: Isolation,
    limits: Limits,
    hide: Sequence[Path],
    channel: int,
    lifeline: int,
) -> Json:
    jail = None
    if isolation == "namespaces":
        shown, devices = plan.shown(), hardware.device_nodes(device)
        jail = {"shown": shown, "covered": plan.covered(shown, hide), "devices": devices}
    return {
        "command": [plan.python(), "-P", "-m", "attestor.worker", device.kind, str(channel)],
        "environment": plan.environment(device),
        "limits": dataclasses.asdict(limits),
        "cores": plan.share_cores(os.sched_getaffinity(0))[1],
        "jail": jail,
        "channel": channel,
        "lifeline": lifeline,
    }


def _spawn(orders: Json, output: io.FileIO) -> subprocess.Popen[bytes]:
    command = [plan.python(), "-S", "-P", "-m", "attestor.sandbox.warden", json.dumps(orders)]
    if orders["jail"]:
        user = ["--user", "--map-root-user"] if os.geteuid() else []
        namespaces = ["--mount", "--pid", "--net", "--ipc", "--uts"]
        command = ["unshare", *user, *namespaces, "--fork", "--kill-child", *command]
    try:
        return subprocess.Popen(
            command,
            env={"PATH": os.environ.get("PATH", os.defpath), "PYTHONPATH": PROJECT},
            stdin=subprocess.DEVNULL,
            stdout=output.fileno(),
            stderr=output.fileno(),
            pass_fds=[orders["channel"], orders["lifeline"]],
            start_new_session=True,
        )
    except OSError as error:
        raise CouldNotCheck(f"the worker did not start: {error}") from error


def _in_view(hide: Sequence[Path]) -> list[int]:
    """The inodes of the hidden paths that need covering. A cover is lost with its inode."""
    shown = plan.shown()
    return [path.stat().st_ino for path in hide if plan.covered(shown, [path])]
