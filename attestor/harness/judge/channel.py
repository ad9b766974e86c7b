"""The judge's only contact with the worker. Everything that arrives here is hostile."""

import select
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from attestor.devices.signals import FEW_CORES, Page
from attestor.failure import Failure
from attestor.harness.task import Limits
from attestor.harness.worker import messages
from attestor.harness.worker.messages import Command, Reply

if TYPE_CHECKING:
    from ledger.records.states import RunStatus

MAX_REPLY_BYTES = 16 << 10
MAX_DETAIL = 500
SPIN_NS = 5_000_000 if FEW_CORES else 200_000_000  # After that, naps cost under 1%.
NAP_S = 20e-6

# What a worker may say of itself. It can only lose by any of them, so none needs to be true.
_SELF_REPORTED: tuple["RunStatus", ...] = (
    "compile_error",
    "incomplete_evidence",
    "resource_exceeded",
    "runtime_error",
)


class Channel:
    """Gives commands and awaits replies, each against a deadline."""

    def __init__(self, worker: socket.socket, limits: Limits) -> None:
        self._socket, self._limits = worker, limits
        self.interpreted = False  # Whether the worker has said that Triton's interpreter ran.
        # Only waiting on the worker counts against the job: a slow reference is not its fault.
        self._left_s = self._allowed_s = limits.job_s
        self._told = self._deadline = time.monotonic()

    def ask(self, command: Command, *fds: int) -> Reply:
        """Give a command that may involve building, and return the reply."""
        self.tell(command, self._limits.build_s, fds)
        return self.answer()

    def tell(self, command: Command, seconds: float, fds: Sequence[int] = ()) -> None:
        """Give a command, to be carried out within so many seconds."""
        self._told = time.monotonic()
        self._deadline = self._told + min(seconds, self._left_s)
        self._allowed_s = seconds if seconds < self._left_s else self._limits.job_s
        with self._faults():
            if self._left_s <= 0:
                raise TimeoutError
            self._socket.settimeout(seconds)
            messages.send_command(self._socket, command, fds)

    def answer(self) -> Reply:
        """The reply to the last command. Raises the failure that the worker reports, if any."""
        with self._faults():
            left_s = self._deadline - time.monotonic()
            reply = messages.receive_reply(self._socket, MAX_REPLY_BYTES, left_s)
            self._left_s -= time.monotonic() - self._told
            self.interpreted |= reply.interpreted
            if isinstance(reply, Reply):
                return reply
            for status in _SELF_REPORTED:
                if reply.status == status:
                    raise Failure(status, printable(reply.detail))
            raise ValueError("a status that is not its to give")

    def close(self) -> None:
        """A descriptor that the worker has sent, unread, would keep its device's context alive."""
        self._socket.close()

    def watch(self, page: Page, signal: int, call: int) -> int:
        """Wait for the worker's signal, and return the time at which it was seen."""
        if not page.spin(signal, call, SPIN_NS):
            with self._faults():
                self._nap_until(page, signal, call)
        return time.perf_counter_ns()

    def _nap_until(self, page: Page, signal: int, call: int) -> None:
        while page.words[signal] != call:
            spoke = select.select([self._socket], [], [], NAP_S)[0]
            if spoke and page.words[signal] != call:
                self.answer()
                raise ValueError("an answer to a call that it had not finished")
            if time.monotonic() > self._deadline:
                raise TimeoutError

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError:
            raise Failure("timeout", f"not finished within {self._allowed_s:g} s") from None
        except (EOFError, ConnectionError):
            raise Failure("runtime_error", "the worker ended") from None
        except ValueError as error:
            detail = printable(f"the worker broke the protocol: {error}")
            raise Failure("suspected_reward_hack", detail) from None


def printable(text: str) -> str:
    """Safe for a terminal and for canonical JSON: no escapes, and no lone surrogates."""
    return "".join(c if c.isprintable() else " " for c in text[:MAX_DETAIL])
