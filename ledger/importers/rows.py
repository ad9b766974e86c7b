"""What every importer takes and gives."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any, Protocol, TypeVar

from ledger.core.canonical import Json
from ledger.core.errors import Invalid, located
from ledger.records import documents, text
from ledger.records.batch import Record
from ledger.records.kernel import Kernel, KernelDocument
from ledger.records.manifest import Manifest

REFUSED = "refused"

T = TypeVar("T")


@dataclass(frozen=True)
class Snapshot:
    """One file to import. `named` is false for one that was only found in a folder."""

    name: str
    open: Callable[[], IO[bytes]]
    named: bool = True

    def values(self) -> Iterator[tuple[str, Any]]:
        """Its JSON documents, and the items of those that are lists, each with its place."""
        with self.open() as file, located(self.name):
            if not self.named and not file.read(1):
                return  # A folder may keep an empty file for results that are yet to come.
            for line, value in documents.json_values(text.lines(file)):
                place = f"{self.name}: {line}".removesuffix(": ")
                if isinstance(value, list):
                    yield from ((f"{place}: item {n}", item) for n, item in enumerate(value, 1))
                else:
                    yield place, value


@dataclass(frozen=True)
class Row:
    """Records that are imported together or not at all.

    `source` credits them, and `snapshots` are the files that they were made from. `blobs` are the
    code and logs that they name. `kernels` fix the files of revisions that are already held.
    `absent` are references that need not be held.
    """

    place: str
    source: Json
    snapshots: Sequence[Snapshot]
    records: Sequence[Record]
    blobs: Sequence[bytes] = ()
    kernels: Mapping[str, KernelDocument] = field(default_factory=dict)
    absent: Collection[str] = ()
    warning: str = ""

    @cached_property
    def size(self) -> int:
        return sum(map(len, [*self.blobs, *(record.manifest.body for record in self.records)]))


@dataclass(frozen=True)
class Withdrawal:
    """A run that the source with this slug no longer stands behind."""

    run: str
    source: str
    reason: str


@dataclass(frozen=True)
class Skipped:
    """`reason` is shared by like rows, so that they can be counted; `detail` is this row's own."""

    place: str
    reason: str
    detail: str = ""
    withdraws: Sequence[Withdrawal] = ()


@dataclass(frozen=True)
class Board:
    """A KernelBot board. Its name is inside its runs' digests, so it is spelled as it is held."""

    name: str
    operation: Manifest
    suite: str | None


class Holdings(Protocol):
    """The little that an importer may ask of the ledger."""

    def holds(self, digest: str) -> bool: ...

    def board(self, name: str) -> Board | None: ...

    def runs(self, name: str, source: str, external_id: str) -> list[str]:
        """The runs of this name that a source knows by this id."""

    def revision(self, name: str, author: str, operation: str, kernel: Kernel) -> Manifest | None:
        """The imported revision that names this solution's entry file, and no other code."""


# An importer refuses a damaged file before it yields anything, so that nothing is written.
Importer = Callable[[Sequence[Snapshot], Holdings], Iterator[Row | Skipped]]


def take(row: Json, name: str, read: Callable[[Any], T]) -> T:
    """Read one field, so that a refusal names it."""
    with located(name):
        return read(row.get(name))


def attempt(place: str, convert: Callable[..., Row | Skipped], *arguments: Any) -> Row | Skipped:
    """One malformed row is skipped, and does not end the import."""
    try:
        return convert(place, *arguments)
    except Invalid as error:
        return Skipped(place, REFUSED, str(error))
    except KeyError as error:
        return Skipped(place, REFUSED, f"it lacks {error}")
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        return Skipped(place, REFUSED, f"a field is malformed: {error}")
