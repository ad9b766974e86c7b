"""One physical device, as seen by a process that has no context on it. Loads no torch."""

import platform
from abc import ABC, abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from typing import ClassVar, NamedTuple, NotRequired, Self, TypedDict

from ledger.core.errors import CouldNotCheck


class Absent(CouldNotCheck):
    """There is no device of this kind to use, as opposed to one that failed."""


class Hardware(TypedDict):
    """An ExecutionEnvironment's block of that name."""

    vendor: str
    product: str
    architecture: str
    memoryBytes: NotRequired[int]
    count: NotRequired[int]


class Framework(TypedDict):
    name: str
    version: str


class Software(TypedDict):
    """An ExecutionEnvironment's block of that name."""

    operatingSystem: str
    kernel: str
    framework: Framework
    libraries: dict[str, str]
    driver: NotRequired[str]


class Sensors(TypedDict, total=False):
    """The device's state at one moment. A reading that it lacks is left out."""

    smClockMhz: int
    memoryClockMhz: int
    temperatureC: int
    powerLimitWatts: int
    throttling: list[str]


class CallBudget(NamedTuple):
    """How many calls of a case a job times: as many as fit in `seconds`, within these limits."""

    least: int
    most: int
    seconds: float

    def calls_for(self, call_seconds: float) -> int:
        return min(self.most, max(self.least, int(self.seconds / max(call_seconds, 1e-9))))


@dataclass(frozen=True)
class Device(ABC):
    """`identity` tells this device from every other. The defaults suit one that has no driver."""

    identity: str
    hardware: Hardware

    # Its folder's name, and the value of `--device`.
    kind: ClassVar[str]
    # What torch calls it.
    torch_device: ClassVar[str]
    # Its `Stage` and its `Gate`, as `module:class`. They load torch, so the daemon only names them.
    stage_class: ClassVar[str]
    gate_class: ClassVar[str]
    # Its `Recorder` and its `Player` likewise, if it can seal.
    recorder_class: ClassVar[str | None] = None
    player_class: ClassVar[str | None] = None
    # Whether it runs one process's work at a time, and a job can have it alone. If so, noise makes
    # a job inconclusive, and the worker cannot compute while the judge stages the inputs.
    exclusive: ClassVar[bool]
    budget: ClassVar[CallBudget]
    # Programs that some kernels for it need, each with what it builds.
    compilers: ClassVar[Mapping[str, str]] = {}
    # What else the worker's environment needs.
    worker_variables: ClassVar[Mapping[str, str]] = {}

    @classmethod
    @abstractmethod
    def detect(cls) -> Self:
        """This machine's device of this kind. Raises `CouldNotCheck` if it is not usable."""

    @abstractmethod
    def selection(self) -> dict[str, str]:
        """The environment variables that hide every other device from a process."""

    def build_target(self) -> dict[str, str]:
        """The environment variables with which a process that lacks it compiles for it."""
        return self.selection()

    def files(self) -> list[str]:
        """The paths under /dev that a process needs to use it. Jobs lock the first."""
        return []

    def driver_fault(self) -> str | None:
        """Why its driver cannot run jobs, if it cannot."""
        return None

    def process_count(self) -> int:
        """How many processes have a context on it."""
        return 0

    def sensors(self) -> Sensors:
        return {}

    def software(self) -> Software:
        """What the workers run on. They use this same Python."""
        libraries = {"python": platform.python_version()}
        with suppress(metadata.PackageNotFoundError):
            libraries["triton"] = metadata.version("triton")
        return {
            "operatingSystem": platform.system(),
            "kernel": platform.release(),
            "framework": {"name": "pytorch", "version": metadata.version("torch")},
            "libraries": libraries,
        }
