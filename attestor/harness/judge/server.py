"""The supervisor's handles on a judge, a replayer, and the process that forks them. No torch."""

import json
import os
import signal
import socket
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from pathlib import Path

from attestor.devices.device import Device
from attestor.harness.sandbox import provisions
from attestor.harness.sandbox.launch import PROJECT, Sandbox, unshare
from attestor.harness.sandbox.settings import Settings
from attestor.harness.task import Limits
from ledger.records.states import Isolation


class ForkServer:
    """It ends when our own process does. A judge inherits its memory, so it is given no secret."""

    def __init__(self, device: Device, isolation: Isolation) -> None:
        self.device, self.isolation = device, isolation
        self._control, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        path = os.pathsep.join(filter(None, [PROJECT, os.environ.get("PYTHONPATH")]))
        command = [provisions.python(), "-P", "-m", "attestor.harness.judge", str(theirs.fileno())]
        command += filter(None, (device.stage_class, device.player_class))
        with theirs:
            self._process = subprocess.Popen(
                [*(unshare() if isolation == "namespaces" else ()), *command],
                env=provisions.environment(device) | {"PYTHONPATH": path},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and not wait([self._control], 0)

    def fork(self, role: str, settings: Settings, output_fd: int) -> None:
        fds = [settings["channel_fd"], settings["lifeline_fd"], output_fd]
        socket.send_fds(self._control, [json.dumps([role, settings]).encode()], fds)

    def stop(self) -> None:
        """This kills the monitor of any judge too, and with it the judge's sandbox."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
        self._control.close()


class _Forked(Sandbox):
    starting_s = 600  # The first one waits while torch loads.

    def __init__(self, server: ForkServer, limits: Limits, hide: Sequence[Path]) -> None:
        self._server = server
        super().__init__(server.device, server.isolation, limits, hide)

    def _spawn(self, settings: Settings, output_fd: int) -> None:
        self._server.fork(self.role, settings, output_fd)

    def _reap(self, *, kill: bool) -> None:
        if kill:
            self._server.stop()


class Judge(_Forked):
    role = "judge"
    also_shown = tuple(os.path.join(PROJECT, package) for package in ("attestor", "ledger"))
    allowed_calls = ("memfd_create",)  # For the memory that it shares with the worker.


class Replayer(_Forked):
    role = "replayer"
