"""The two halves of sealing, for a device that can: one makes a plan, and the other replays it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from attestor.devices.plan import Edge, Module, Node, Plan
from attestor.devices.signals import Page


class Work(NamedTuple):
    """The part of a plan that the device knows."""

    modules: list[Module]
    nodes: list[Node]
    edges: list[Edge]


class Recorder(ABC):
    """For the worker. Make it before the device's context, so that it sees all code load."""

    @abstractmethod
    def record(self, call: Callable[[], object], arena: range) -> Work:
        """What `call` would have the device do. `arena` has the addresses of the shared memory."""


class Reading(NamedTuple):
    """One replay, in nanoseconds, less what a graph of one empty kernel reads.

    `elapsed` is by the device's own timer, whose memory hostile code may reach. `watched` is how
    long the host saw the replay running. A stall can only shorten that, and the code cannot.
    """

    elapsed: int
    watched: int


class Player(ABC):
    """For the replayer. Making one makes its context."""

    host_is_safe: bool  # Whether device code can reach only the host memory that is mapped for it.

    @abstractmethod
    def map(self, page: Page, arena_fd: int, size: int) -> None: ...

    @abstractmethod
    def load(self, plan: Plan) -> None: ...

    @abstractmethod
    def play(self, call: int) -> Reading:
        """Run the plan once, with the signals of a worker's call.

        Until a plan is loaded it runs one empty kernel, and those readings are its overhead.
        """
