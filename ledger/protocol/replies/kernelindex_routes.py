"""Replies that only KernelIndex's clients ask for. Its OpenAPI document defines each field."""

from typing import Literal, TypedDict

from ledger.core.canonical import Json
from ledger.protocol.replies.kernelindex import Profile, Result, RunFacts
from ledger.protocol.replies.kernelindex_fields import OfKernel, Pair, Slugged
from ledger.protocol.replies.leaderboards import ProjectView
from ledger.protocol.replies.standing import Standing
from ledger.records.quantities import Figure
from ledger.records.states import Level, Unranked


class Compared(RunFacts):
    digest: str
    hardware: str
    comparisonKey: str
    workloadLabel: str
    eligible: bool
    ineligibleReasons: list[Unranked]


class ComparedField(TypedDict):
    field: str
    material: bool
    values: list[str | None]
    differs: bool


class Aligned(TypedDict):
    illustrative: bool
    runs: list[Compared]
    comparable: bool
    profile: Profile | None
    comparisonKey: str | None
    fields: list[ComparedField]
    firstMaterialMismatch: str | None
    explanation: str
    missingIds: list[str]
    policyVersion: str


class CohortHeading(TypedDict):
    comparisonKey: str
    profile: Profile
    description: str
    facts: list[Pair]


class CohortOption(TypedDict):
    key: str
    label: str
    runs: int
    head: Result | None


class Match(Slugged):
    family: str
    aliases: list[str]
    runs: int
    lastObservedAt: str | None


class Resolution(TypedDict):
    query: str
    interpretation: str
    mode: Literal["exact", "chooser", "none"]
    operation: Slugged | None
    policyVersion: str
    cohort: CohortHeading | None
    cohortOptions: list[CohortOption]
    bestVerified: Result | None
    bestDeployable: Result | None
    groups: dict[str, list[Result]]
    overflow: dict[str, int]
    matches: list[Match]
    nearest: None
    sources: list[Json]
    generatedAt: str


class Resolutions(TypedDict):
    results: list[Resolution]
    generatedAt: str


class Gpu(TypedDict):
    slug: str
    model: str
    vendor: str | None
    architecture: str | None
    kernelRuns: int
    servingRuns: int
    operations: int
    families: int
    lastObservedAt: str | None


class GpuList(TypedDict):
    hardware: list[Gpu]
    generatedAt: str


class Source(TypedDict):
    """`indexed` counts all its runs, and `runs` the ranked ones. `breadth` counts operations."""

    slug: str
    kind: Literal["kernel"]
    runs: int
    indexed: int
    breadth: int
    hardware: int
    lastFetched: str


class SourceList(TypedDict):
    sources: list[Source]
    generatedAt: str


class FamilyRow(TypedDict):
    family: str
    runs: list[int]
    total: int


class Grid(TypedDict):
    gpus: list[str]
    rows: list[FamilyRow]


class CoverageGrid(TypedDict):
    illustrative: bool
    sources: list[Source]
    hero: Grid


class Best(Standing):
    """A run that was the best of its cohort when it was observed."""

    at: str
    runId: str
    implementation: Slugged
    value: Figure | None
    previousValue: Figure | None
    improvementPct: float | None


class Interests(TypedDict):
    """What a client filters the feed by."""

    cohort: str | None
    operation: str | None
    projects: list[str]
    gpu: str | None
    models: list[str]


class Place(TypedDict):
    cohortKey: str
    operation: Slugged
    workloadId: str
    workloadSummary: str
    hardware: str


class RecordNews(Best, Place):
    kind: Literal["record"]
    match: Interests
    project: Slugged
    previous: Best


class ImportNews(TypedDict):
    kind: Literal["import"]
    at: str
    match: Interests
    source: Slugged
    runs: int
    firstRecords: int
    operations: int
    hardware: list[str]


class CorrectionNews(TypedDict):
    kind: Literal["correction"]
    at: str
    match: Interests
    runId: str
    action: Literal["retracted", "superseded"]
    reason: str
    operation: Slugged
    implementation: Slugged


News = RecordNews | ImportNews | CorrectionNews


class Day(TypedDict):
    date: str
    entries: list[News]


class NewsFeed(TypedDict):
    illustrative: bool
    days: list[Day]
    generatedAt: str


class HeldRecord(Place):
    environmentSummary: str
    current: Result
    since: str
    indexedAt: str
    history: list[Best]


class ProjectKernel(Slugged, Standing, OfKernel):
    operation: Slugged
    evidence: Level
    bestPrimary: Figure | None


class ProjectHeading(Slugged):
    kind: str
    repositoryUrl: str | None
    host: Json | None
    licenses: list[str]


class ProjectTotals(TypedDict):
    implementations: int
    runs: int
    hardware: list[str]
    lastObservedAt: str | None


class Ownership(TypedDict):
    state: Literal["unclaimed", "claimed"]
    by: str | None


class ProjectDossier(ProjectView):
    illustrative: bool
    project: ProjectHeading
    stats: ProjectTotals
    records: list[HeldRecord]
    implementations: list[ProjectKernel]
    claim: Ownership
    sources: list[Json]
