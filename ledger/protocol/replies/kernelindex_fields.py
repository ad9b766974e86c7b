"""Fields that only KernelIndex's clients read. Release 0.1.0 sends none of them."""

from typing import Any, Literal, TypedDict


class Pair(TypedDict):
    key: str
    value: str


class Slugged(TypedDict):
    slug: str
    name: str


class Install(TypedDict):
    kind: str
    command: str


class Requirement(TypedDict):
    name: str
    constraint: str


class Usage(TypedDict):
    install: Install | None
    invocationExample: str | None
    requirements: list[Requirement]


class OfRun(TypedDict, total=False):
    illustrative: bool
    stale: bool
    protocol: list[Pair]
    environment: list[Pair]


class OfWorkload(TypedDict, total=False):
    id: str
    label: str
    axes: dict[str, Any]
    tensors: list[Pair]
    tolerance: list[Pair]


class OfArtifact(TypedDict, total=False):
    mediaType: str
    sizeBytes: int | None
    uri: str | None
    availability: Literal["public", "unavailable"]


class Records(TypedDict):
    """How many of the listed runs lead their cohorts."""

    records: int


class OfRevision(TypedDict, total=False):
    illustrative: bool
    usage: Usage
    standing: Records
    limitations: list[str]


class OfKernel(TypedDict, total=False):
    implementation: Slugged
    project: Slugged
    revision: str | None
    framework: str | None
    language: str | None
    baseline: bool
    install: Install | None
    installable: bool
    sourceAvailable: bool
    license: dict[str, str | None]


class OfResult(OfKernel, total=False):
    solScore: float | None
    match: Literal["exact"]
    mismatches: list[Pair]
    tiedWithPrevious: bool
    lastTestedAt: str
    indexedAt: str
    stale: bool
    caveats: list[str]
    attestations: int
