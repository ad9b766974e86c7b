"""Asking about many claims at once: how far they are from verdicts, and the top of each board."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

import click

from ledger.cli import common
from ledger.core.canonical import short
from ledger.protocol.replies.coverage import BoardEntry, EntryResult
from ledger.protocol.replies.jobs import SkippedClaim
from ledger.records.names import slugify
from ledger.records.quantities import spell_duration

_SKIPS_SHOWN = 20


@click.command()
def coverage() -> None:
    """Count the claims by what still stands between them and a verdict."""
    found = common.connect().coverage()
    obstacles = found["obstacles"]
    rows = [
        (obstacles["problem"], "have no admitted problem: see `kledger admit` and `kledger bind`"),
        (obstacles["protocol"], "have a protocol of unknown meaning: see `kledger vocabulary`"),
        (obstacles["source"], "have no source to run: see `kledger import` and `kledger add`"),
        (obstacles["hardware"], "are on hardware that no attestor has: see `kledger attestors`"),
        (found["ready"], "can be rerun: see `kledger rerun`"),
    ]
    heading = (
        "Of {claims:,} claims, {problemAdmitted:,} have an admitted problem and a known protocol."
    )
    common.emit(found, [heading.format_map(found), *(f"{n:>9,} {text}" for n, text in rows)])


def queue_unverified() -> None:
    backend, after = common.backend(), ""
    jobs: list[int] = []
    skipped: list[SkippedClaim] = []
    while True:
        page = backend.request_unverified(after)
        jobs += page["jobs"]
        skipped += page.get("skipped", [])
        if not (after := page["next"] or ""):
            break
    lines = [f"{len(jobs):,} claims are queued."]
    lines += [f"Skipped {short(one['claim'])}: {one['reason']}" for one in skipped[:_SKIPS_SHOWN]]
    if len(skipped) > _SKIPS_SHOWN:
        lines.append(f"{len(skipped):,} are skipped in all. --json lists them.")
    common.emit({"jobs": jobs, "skipped": skipped}, lines)


def emit_entries(entries: Sequence[BoardEntry], boards: Sequence[str]) -> None:
    listed = {slugify(entry["board"]) for entry in entries}
    for board in (board for board in boards if slugify(board) not in listed):
        common.tell(f"Warning: {board} has no such claims. Import its rows, or see `kledger bind`.")
    counted = Counter(entry["result"] for entry in entries)
    counts = {result: counted[result] for result in get_args(EntryResult)}
    summary = ", ".join(f"{count:,} {result}" for result, count in counts.items() if count)
    lines = [*_tables(entries), f"{summary}." if entries else "No admitted board has such claims."]
    common.emit({"entries": entries, "counts": counts}, lines)


def _tables(entries: Sequence[BoardEntry]) -> Iterator[str]:
    starts = [n for n, entry in enumerate(entries) if entry["place"] == 1]
    for start, end in zip(starts, [*starts[1:], len(entries)], strict=False):
        yield "{board} on {hardware}, {workload}".format_map(entries[start])
        heading = "#", "claim", "author", "claimed", "measured", "result", "reason"
        rows = [heading, *map(_row, entries[start:end])]
        yield from (f"  {line}" for line in common.table(rows))
        yield ""


def _row(entry: BoardEntry) -> tuple[object, ...]:
    times = (spell_duration(ns) if ns else None for ns in (entry["claimedNs"], entry["measuredNs"]))
    author = ", ".join(entry["authors"]) or None
    return entry["place"], short(entry["claim"]), author, *times, entry["result"], entry["reason"]
