"""A run and a revision in the shape that KernelIndex's clients expect, with our fields added."""

from typing import Literal, NotRequired, TypedDict

from ledger.core.canonical import Json
from ledger.protocol.replies import kernelindex_fields as theirs
from ledger.protocol.replies.history import RemarkView
from ledger.protocol.replies.lists import Named, RunSummary
from ledger.protocol.replies.records import Derivation, RecordState
from ledger.protocol.replies.runs import Attempts, Caveats, Classed, Findings, Rank
from ledger.protocol.replies.standing import Standing
from ledger.records.quantities import Figure
from ledger.records.states import Direction, Level, Outcome, RunStatus, Unranked

Profile = Literal["source_native", "strict_exact"]


class Detail(RecordState):
    """`attestations` is KernelIndex's word for community notes."""

    derivation: Derivation
    attestations: list[RemarkView]


class Hardware(TypedDict):
    model: str | None
    architecture: NotRequired[str | None]


class NamedRevision(Named):
    revision: str | None
    id: NotRequired[str]
    supersededById: NotRequired[str | None]


class Project(TypedDict):
    slug: str
    name: str
    repositoryUrl: NotRequired[str | None]


class Provenance(TypedDict):
    """`source` is that block of the provenance document, if the record was imported."""

    source: Json | None
    authors: list[str]
    importedAt: str
    externalId: NotRequired[str | None]
    parserVersion: NotRequired[str | None]
    snapshotDigest: NotRequired[str | None]


class RunHeading(TypedDict):
    id: str
    digest: str
    title: str
    status: RunStatus
    observedAt: str
    publishedAt: str


class CohortPlace(Classed):
    comparisonKey: str | None
    profile: Profile
    rank: int | None
    size: int
    eligible: bool
    ineligibleReasons: list[Unranked]
    first: RunSummary | None
    headRunId: NotRequired[str | None]


class NextStep(TypedDict):
    text: str
    command: str | None


class Samples(TypedDict):
    """`timeNs` is an evenly spaced choice from `count` samples, less those that were `clamped`."""

    run: str
    digest: str
    count: int
    clamped: NotRequired[int]
    timeNs: list[int]


class Workload(theirs.OfWorkload):
    digest: str
    summary: str | None


class Artifact(theirs.OfArtifact):
    digest: str
    role: Literal["log", "samples"]
    held: bool


class RunManifests(TypedDict):
    run: Json
    implementation: Json | None
    workload: Json | None
    protocol: Json | None
    environment: Json | None
    operation: Json | None


class AttemptsPage(Attempts):
    """A page of each list, with the counts of the whole."""

    rerunCount: int
    outcomeCounts: dict[Outcome, int]
    unansweredCount: int
    disputeCount: int


class RunDetail(Detail, AttemptsPage, Caveats, theirs.OfRun):
    """A speed-up's `baseline` is a revision's digest, or `reference@` and a problem's."""

    baseline: NotRequired[str | None]
    run: RunHeading
    evidence: Level
    primary: Figure | None
    hardware: Hardware
    sourceNativeMetrics: dict[str, float] | None
    cohort: CohortPlace
    nextStep: NextStep
    samples: list[Samples]
    implementation: NamedRevision | None
    project: Project | None
    operation: Named | None
    workload: Workload
    correctness: Json | None
    measurements: list[Json]
    artifacts: list[Artifact]
    sourceAvailable: bool
    provenance: Provenance
    manifest: RunManifests


class Interface(TypedDict):
    language: str
    symbol: str | None
    framework: NotRequired[str | None]
    sourcePath: NotRequired[str | None]


class Support(TypedDict):
    hardware: list[str]
    architectures: list[str]
    dtypes: list[str]
    measuredOn: list[str]
    layouts: NotRequired[list[str]]
    axes: NotRequired[list[str]]


class SourceAvailability(TypedDict):
    available: bool
    kernel: Json | None
    url: NotRequired[str | None]
    commit: NotRequired[str | None]
    treeDigest: NotRequired[str | None]


class Licence(TypedDict):
    declared: str | None
    concluded: str | None
    evidencePath: NotRequired[str | None]


class RunFacts(Standing, Rank, Classed, Caveats, theirs.OfResult):
    runId: str
    evidence: Level
    status: RunStatus
    observedAt: str
    primary: Figure | None
    operation: Named | None
    workloadSummary: str | None


class Result(RunFacts):
    hardware: Hardware


class TrustSummary(TypedDict):
    evidence: Level
    summary: str
    disputed: bool
    refuted: NotRequired[Direction | None]
    best: Result | None


class SourceFile(TypedDict):
    """`content` is None for a file that is too large to show."""

    path: str
    digest: str
    content: str | None


class DiffLine(TypedDict):
    """Only a page has lines of kind `fold`, each in place of a long unchanged stretch."""

    kind: Literal["ctx", "del", "add", "fold"]
    text: str


class Diff(TypedDict):
    previousSlug: str
    previousName: str
    previousDigest: str
    lines: list[DiffLine]


class SourceCode(TypedDict):
    """The last three fields come only with `include=source`."""

    fileName: str
    language: str
    license: str | None
    attribution: str | None
    content: NotRequired[str | None]
    files: NotRequired[list[SourceFile]]
    diff: NotRequired[Diff | None]


class RevisionDetail(Detail, Findings, theirs.OfRevision):
    implementation: NamedRevision
    project: Project | None
    operation: Named | None
    interface: Interface
    support: Support
    source: SourceAvailability
    license: Licence
    trust: TrustSummary
    bestResults: list[Result]
    resultCount: int
    next: int | None
    provenance: Provenance
    sourceCode: SourceCode | None
    manifest: Json


class ListedRun(Standing):
    """`operation` and `implementation` are slugs. `source` is a catalogue, or the run's class."""

    id: str
    digest: str
    operation: str
    implementation: str
    hardware: str
    status: RunStatus
    primary: Figure | None
    evidence: Level
    sourceAvailable: bool
    source: str
    observedAt: str


class RunList(TypedDict):
    runs: list[ListedRun]
    nextCursor: str | None
    generatedAt: str
