"""The judge's end of its socket to the supervisor, which is all that it can reach outside."""

import pickle
import socket

import msgspec

from attestor.devices.device import Sensors
from attestor.harness.judge import assignment
from attestor.harness.judge.assignment import Assignment, Message, Report, Runner


class Link:
    def __init__(self, supervisor: socket.socket) -> None:
        self._socket, self._answers = supervisor, supervisor.makefile("rb")

    def receive(self) -> tuple[Assignment, list[socket.socket]]:
        """The job, and the sockets that lead to its worker and to its replayer, if it has one."""
        fds = socket.recv_fds(self._socket, 1, 2)[1]
        return pickle.load(self._answers), [socket.socket(fileno=fd) for fd in fds]

    def progress(self, line: str) -> None:
        self._send(assignment.Progress(line))

    def process_count(self) -> int:
        self._send(assignment.CountProcesses())
        return int(pickle.load(self._answers))

    def sensors(self) -> Sensors:
        self._send(assignment.ReadSensors())
        sensors: Sensors = pickle.load(self._answers)
        return sensors

    def end(self, *runners: Runner) -> None:
        self._send(assignment.End(runners))
        pickle.load(self._answers)

    def report(self, report: Report) -> None:
        self._send(report)

    def _send(self, message: Message) -> None:
        self._socket.sendall(msgspec.json.encode(message) + b"\n")
