"""Saved replies of the SOL-ExecBench leaderboard: its kernels, and their submissions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ledger.core.canonical import Json
from ledger.core.errors import Invalid, located
from ledger.importers import boards, cells, definitions
from ledger.importers.leaderboard_records import SOURCE, Problem, records_of, suite_of
from ledger.importers.rows import Holdings, Row, Skipped, Snapshot, Withdrawal, attempt, take
from ledger.records import formats
from ledger.records.batch import Record
from ledger.records.manifest import Manifest

_COLLECTIONS = {"L1", "L2", "Quant", "FlashInfer-Bench"}


def read(snapshots: Sequence[Snapshot], held: Holdings) -> Iterator[Row | Skipped]:
    board = _Board(held)
    kernels = []
    for snapshot, place, item in _items(snapshots):
        if "axes" in item:
            kernels.append(attempt(place, board.kernel, item, snapshot))
        else:
            board.survey(item)
    yield from kernels
    for snapshot, place, item in _items(snapshots):
        if "axes" not in item:
            yield attempt(place, board.submission, item, snapshot)


def _items(snapshots: Sequence[Snapshot]) -> Iterator[tuple[Snapshot, str, Json]]:
    """Every kernel and submission, out of whatever the reply wrapped it in."""
    for snapshot in snapshots:
        for place, reply in snapshot.values():
            with located(place):
                formats.refuse_other(formats.of_value(reply), "sol-leaderboard")
                items = _unwrap(reply)
            for number, item in enumerate(items, 1):
                yield snapshot, f"{place}: item {number}" if len(items) > 1 else place, item


def _unwrap(reply: Any) -> list[Json]:
    for wrapper in ("data", "submissions", "kernels"):
        reply = reply.get(wrapper, reply) if isinstance(reply, dict) else reply
    items = reply if isinstance(reply, list) else [reply]
    if not all(isinstance(item, dict) and "id" in item for item in items):
        raise Invalid("neither a kernel nor the submissions of the SOL-ExecBench leaderboard")
    return items


class _Board:
    def __init__(self, held: Holdings) -> None:
        self._held = held
        self._problems: dict[str, Problem] = {}
        self._disqualified: dict[str, str] = {}

    def kernel(self, place: str, kernel: Json, snapshot: Snapshot) -> Row:
        tags = [t for t in kernel.get("tags") or () if t not in _COLLECTIONS and t[:6] != "model:"]
        family = kernel.get("op_type") or next(iter(tags), None)
        operation = Manifest(definitions.operation(kernel | {"op_type": family}))
        suite = suite_of(kernel, operation)
        bounds = (
            [] if kernel.get("sol_is_dummy") else [w.get("sol_ms") for w in kernel["workloads"]]
        )
        floor = min((ms for ms in map(_milliseconds, bounds) if ms > 0), default=0)
        problem = Problem(snapshot, kernel["name"], operation, suite, floor)
        self._problems[take(kernel, "id", cells.serial)] = problem
        return Row(place, SOURCE, [snapshot], [Record(operation, (problem.name,)), Record(suite)])

    def survey(self, entry: Json) -> None:
        """An older reply among the files must not bring back what a newer one disqualifies."""
        with suppress(Invalid):  # The second pass reports it.
            if boards.is_set(entry, "is_disqualified"):
                why = str(entry.get("disqualification_reason") or "")[:500]
                self._disqualified[cells.serial(entry["id"])] = why.encode(
                    errors="replace"
                ).decode()

    def submission(self, place: str, entry: Json, snapshot: Snapshot) -> Row | Skipped:
        number = take(entry, "id", cells.serial)
        if number in self._disqualified or boards.is_set(entry, "is_disqualified"):
            return self._withdrawn(place, number)
        if (status := take(entry, "status", cells.words)).upper() != "COMPLETED":
            return Skipped(place, "not completed", status[:60])
        if not boards.is_set(entry, "is_correct"):
            return Skipped(place, "not correct")
        if cells.is_blank(entry.get("kernel_id")):
            return Skipped(place, "not a result for one kernel")
        kernel = take(entry, "kernel_id", cells.serial)
        if (problem := self._problems.get(kernel)) is None:
            return Skipped(place, "its kernel's reply is not among the files", f"kernel {kernel}")
        if (latency := take(entry, "latency_ms", _milliseconds)) <= 0:
            return Skipped(place, "it has no latency")
        if latency < problem.floor_ms:
            detail = f"{latency} ms, against {problem.floor_ms} ms"
            return Skipped(place, "faster than the hardware allows", detail)
        records = records_of(entry, number, latency, problem)
        return Row(place, SOURCE, [problem.snapshot, snapshot], records)

    def _withdrawn(self, place: str, number: str) -> Skipped:
        """A disqualified entry may have lost its figures, so its run is found by its id."""
        why = self._disqualified.get(number, "")
        reason = f"Disqualified by {SOURCE['name']}: {why}".removesuffix(": ")
        runs = self._held.runs(f"sol-submission-{number}", SOURCE["slug"], number)
        withdraws = [Withdrawal(run, SOURCE["slug"], reason) for run in runs]
        return Skipped(place, "disqualified by its source", why, withdraws)


def _milliseconds(value: Any) -> float:
    return boards.time_or_zero(value, "ms")
