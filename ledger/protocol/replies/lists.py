"""Lists of records: search results, rankings and comparisons."""

from typing import Any, NotRequired, TypedDict, TypeGuard

from ledger.core.canonical import Json
from ledger.protocol.replies.history import Published
from ledger.protocol.replies.runs import Classed, Measurement, Rank
from ledger.protocol.replies.standing import Standing
from ledger.records.manifest import IMPLEMENTATION, RUN


class Summary(Standing):
    """One line of a list."""

    digest: str
    kind: str
    name: str
    title: str


class RevisionSummary(Summary):
    """`hardware` is that of its best run."""

    authors: list[str]
    operation: str | None
    operationDigest: NotRequired[str | None]
    hardware: str | None


class RunSummary(Summary, Measurement):
    authors: list[str]
    operation: str | None
    operationDigest: NotRequired[str | None]
    implementation: str
    implementationTitle: str | None


def is_run(line: Summary) -> TypeGuard[RunSummary]:
    return line["kind"] == RUN


def is_revision(line: Summary) -> TypeGuard[RevisionSummary]:
    return line["kind"] == IMPLEMENTATION


class Counts(TypedDict, total=False):
    """Unless it `countedAll`, a search has more matches than it counted and sorted.

    `facets` gives the matches for each value of some filters. Release 0.1.0 sends no counts.
    """

    total: int
    countedAll: bool
    facets: dict[str, dict[str, int]]


class SearchPage(Counts):
    """`notices` say which parts of the query did not do what they seem to ask."""

    query: str
    notices: NotRequired[list[str]]
    results: list[Summary]
    next: int | None


class ListedRecord(TypedDict):
    digest: str
    manifest: Json
    entry: Json


class RecordPage(TypedDict):
    records: list[ListedRecord]
    next: int | None


class RankedRun(RunSummary):
    rank: int


class CohortPage(Classed):
    """`comparisonKey` is the first listed run's. Another's may differ by a patch version."""

    comparisonKey: str
    cohortKey: NotRequired[str]
    size: int
    offset: NotRequired[int]
    runs: list[RankedRun]
    next: int | None


class RecordStep(TypedDict):
    """A run that beat all those observed before it. `observed` is in seconds since 1970.

    It has a `standing` if it is a refuted claim.
    """

    run: str
    value: float
    observed: float
    standing: NotRequired[Standing]


class CohortOfOperation(CohortPage):
    record: list[RecordStep]


class Named(TypedDict):
    slug: str
    name: str
    digest: str


class CohortsOfOperation(TypedDict):
    """`refuted` has the newest refuted claims, and the search that finds them all."""

    refuted: SearchPage
    cohorts: list[CohortOfOperation]
    next: int | None


class OperationView(CohortsOfOperation):
    operation: Named
    manifest: Json
    published: Published


class ComparedRun(RunSummary, Rank):
    """`ratio` is to the first run's figure, and is None unless the runs are comparable."""

    ratio: float | None


class Difference(TypedDict):
    """The two `runs`, by position, have these two `values` at `field` of their `part`."""

    part: str
    field: str | None
    values: list[Any]
    runs: list[int]


class Comparison(TypedDict):
    comparable: bool
    difference: Difference | None
    summary: str
    runs: list[ComparedRun]
