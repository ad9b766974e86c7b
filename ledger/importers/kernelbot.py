"""KernelBot's rows, mapped to the digests that KernelIndex gives them."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from ledger.core.canonical import Json, sha256
from ledger.core.errors import Invalid, located
from ledger.importers import boards, cells, tables
from ledger.importers.kernels import MAX_KERNEL_BYTES
from ledger.importers.rows import (
    REFUSED,
    Holdings,
    Row,
    Skipped,
    Snapshot,
    Withdrawal,
    attempt,
    take,
)
from ledger.policy import hardware
from ledger.records import manifest
from ledger.records.batch import Record
from ledger.records.manifest import Manifest
from ledger.records.names import slugify

SOURCE = {
    "slug": "gpumode-kernelbot",
    "name": "GPU MODE KernelBot",
    "url": "https://huggingface.co/datasets/GPUMODE/kernelbot-data",
    "attribution": "GPU Mode and the KernelBot dataset",
    "license": "June 9 Researcher Reciprocity License v1.0",
    "terms": "May be shown and passed on with its notice and attribution. Training a model on it "
    "calls for reciprocity with researchers. Each kernel's own licence is unknown.",
}
TABLE = tables.Table(
    "kernelbot",
    ("submission_id", "problem_name", "runner", "mode", "passed", "score", "submission_time"),
    ("code", "file_name", "user_id", "user_name"),
)

# The catalogue's protocols, by the statistic that a board's score is.
_PROTOCOLS = {
    "unspecified": "sha256:7357ace8541377a2cac3f8a7cac881aa2e74ce8bd0cef1296828304ecb37db23",
    "geomean": "sha256:07f73e59fb4c7fac9bf84af1e107001e008035039bb08edcf6948cea84a7027f",
}
# Each runner as KernelBot spells it, and its chip.
_RUNNERS = {name: name for name in ("T4", "A100", "L4", "H100", "B200", "MI355X")} | {
    "B200_Nebius": "B200",
    "NVIDIA": "B200",
    "MI300": "MI300X",
}
_NO_CODE = "it has no code, so it cannot be rerun, and its digest is not the catalogue's"
_NO_SUITE = "its board has no suite, so its source is kept and its score is not"
_CONVERTED = "its code has CRLF line endings, as the CSV has"


def read(snapshots: Sequence[Snapshot], held: Holdings) -> Iterator[Row | Skipped]:
    for snapshot in snapshots:
        for _ in _lines(snapshot):  # A damaged file is refused before any row is given.
            pass
    for snapshot in snapshots:
        for line in _lines(snapshot):
            yield attempt(f"{snapshot.name}: {line.place}", _convert, line, snapshot, held)


def _lines(snapshot: Snapshot) -> Iterator[tables.Line]:
    with snapshot.open() as file, located(snapshot.name):
        yield from tables.read(file, TABLE)


def _convert(place: str, line: tables.Line, snapshot: Snapshot, held: Holdings) -> Row | Skipped:
    row = line.cells
    if line.fault:
        return Skipped(place, REFUSED, line.fault)
    if (mode := take(row, "mode", cells.words)).lower() != "leaderboard":
        return Skipped(place, "not a leaderboard run", mode[:60])
    passed = boards.is_set(row, "passed")
    if (score := take(row, "score", lambda cell: boards.time_or_zero(cell, "s"))) <= 0:
        return Skipped(place, "it has no positive score" if passed else "it did not pass")
    name = take(row, "problem_name", cells.required).lower()
    if (board := held.board(name)) is None:
        return Skipped(place, "its problem is not held: import the catalogue first", name[:60])
    entry = _Submission(row, board.name, board.operation)
    code = take(row, "code", _code)
    revision = entry.revision(code)
    run = entry.run(revision, board.suite, score) if board.suite else None
    if not passed:
        why = "KernelBot now reports that it did not pass"
        withdraws = [Withdrawal(run.digest, SOURCE["slug"], why)] if run else []
        return Skipped(place, "it did not pass", withdraws=withdraws)
    # Saving a CSV on Windows can rewrite the line endings inside its cells too.
    doubtful = line.crlf and b"\r\n" in code and not held.holds(revision.digest)
    if doubtful and held.holds(entry.revision(code.replace(b"\r\n", b"\n")).digest):
        return Skipped(place, REFUSED, f"{_CONVERTED}, but the ledger holds it with LF")
    records, blobs = entry.credited(revision), [code] if code else []
    if run is None:
        return Row(place, SOURCE, [snapshot], records, blobs, warning=_NO_SUITE)
    records += [Record(entry.environment), Record(run)]
    warning = f"{_CONVERTED}: if saving added them, its digest is wrong" if doubtful else ""
    warning = warning if code else _NO_CODE
    return Row(
        place, SOURCE, [snapshot], records, blobs, absent=_PROTOCOLS.values(), warning=warning
    )


class _Submission:
    def __init__(self, row: Json, board: str, operation: Manifest) -> None:
        self._row, self._board, self._operation = row, board, operation
        self._id = take(row, "submission_id", cells.serial)
        self._author = take(row, "user_name", cells.words)
        self._title = f"{board} · submission {self._id}"
        self.environment = take(row, "runner", lambda name: _environment(cells.required(name)))

    def revision(self, code: bytes) -> Manifest:
        device = self.environment.spec["hardware"]
        spec = boards.revision_spec(self._id, "python", self._operation, device)
        file_name = take(self._row, "file_name", cells.words)
        if code:
            spec["source"] = {"contentDigest": sha256(code), "sizeBytes": len(code)}
            spec["source"] |= {"fileName": file_name} if file_name else {}
        return manifest.build(
            manifest.IMPLEMENTATION,
            f"kernelbot-submission-{self._id}",
            spec,
            title=self._title,
            description=file_name,
            authors=self._author and [{"name": self._author}],
            sourceRefs=[{"url": SOURCE["url"]}],
        )

    def credited(self, revision: Manifest) -> list[Record]:
        """The revision under its slug, and its author's project if the author is known."""
        slug = (f"kernelbot-{slugify(self._board)}-{self._id}",)
        if cells.is_blank(self._row.get("user_id")):
            return [Record(revision, slug)]
        user = take(self._row, "user_id", cells.identifier)
        spec = {
            "name": self._author or f"KernelBot user {user}",
            "host": {"kind": "other", "id": f"gpumode-kernelbot/user/{user}"},
        }
        project = manifest.build(manifest.PROJECT, f"kernelbot-user-{slugify(user)}", spec)
        return [Record(project), Record(revision, slug, project.name)]

    def run(self, revision: Manifest, suite: str, score: float) -> Manifest:
        statistic = "unspecified" if self._board.endswith("_v2") else "geomean"
        spec = {
            "implementationDigest": revision.digest,
            "workloadDigest": suite,
            "protocolDigest": _PROTOCOLS[statistic],
            "environmentDigest": self.environment.digest,
            "status": "passed",
            "observedAt": take(self._row, "submission_time", cells.moment),
            "measurements": [
                {"metric": "score", "unit": "s", "statistic": statistic, "value": score}
            ],
            "sourceNative": {
                "source": SOURCE["slug"],
                "benchmark": self._board,
                "externalId": f"submission/{self._id}",
                "metrics": {"leaderboard_score_s": score},
            },
        }
        name, title = f"kernelbot-{self._id}-leaderboard", f"{self._title} · leaderboard score"
        return manifest.build(manifest.RUN, name, spec, title=title)


@cache
def _environment(typed: str) -> Manifest:
    by_name = {slugify(name): name for name in _RUNNERS}
    runner = by_name.get(slugify(typed)) or next(
        (name for name, chip in _RUNNERS.items() if hardware.named(chip) == hardware.named(typed)),
        None,
    )
    if runner is None:
        raise Invalid(f"{typed!a:.60} is none of {', '.join(_RUNNERS)}")
    device = hardware.describe(_RUNNERS[runner]) | {"formFactor": f"runner:{runner}"}
    name, title = f"gpumode-kernelbot-{slugify(runner)}", f"KernelBot runner · {device['product']}"
    spec = {"hardware": device, "software": {}}
    return manifest.build(manifest.ENVIRONMENT, name, spec, title=title)


def _code(cell: Any) -> bytes:
    if not isinstance(cell, str | bytes) and not cells.is_blank(cell):
        raise Invalid(f"expected text, found {cell!a:.60}")
    code = cell.encode() if isinstance(cell, str) else cell if isinstance(cell, bytes) else b""
    if len(code) > MAX_KERNEL_BYTES:
        raise Invalid(f"larger than {MAX_KERNEL_BYTES} bytes")
    return code
