"""Putting records in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ledger import files, importing
from ledger.cli import shell
from ledger.core.canonical import Json, short
from ledger.importers.rows import REFUSED
from ledger.records import documents

_files = click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=shell.FILE)
_dry_run = click.option("--dry-run", is_flag=True, help="Report what would happen; write nothing.")


@click.command()
@_files
def digest(paths: tuple[Path, ...]) -> None:
    """Print the digest of each manifest in the files. Needs no ledger."""
    found = [
        {"digest": held.digest, "kind": held.kind, "name": held.name, "file": str(path)}
        for path in paths
        for held in (record.manifest for record in documents.read(files.read(path), str(path)))
    ]
    shell.emit({"manifests": found}, (f"{m['digest']}  {m['kind']}  {m['name']}" for m in found))


@click.command()
@_files
@click.option("--source", is_flag=True, help="The files are bytes that held records name by hash.")
@click.option("--allow-missing", is_flag=True, help="Accept records whose references are not held.")
@_dry_run
def add(paths: tuple[Path, ...], source: bool, allow_missing: bool, dry_run: bool) -> None:
    """Publish manifests in JSON, JSON Lines or YAML: all of them, or none."""
    ledger = shell.connect()
    if not source:
        report = ledger.add(*paths, allow_missing=allow_missing, dry_run=dry_run)
        shell.emit(report, _counts(report, dry_run))
        return
    # Try them all first, so that one wrong file stops the rest.
    results = [ledger.add_source(path, dry_run=True) for path in paths]
    if not dry_run:
        results = [ledger.add_source(path) for path in paths]
    report = {count: sum(r[count] for r in results) for count in ("added", "present", "skipped")}
    report["records"] = [record for result in results for record in result["records"]]
    named_by = f"Named by: {', '.join(map(short, report['records']))}"
    shell.emit(report, [*_counts(report, dry_run), named_by])


@click.command("import")
@click.argument("importer", type=click.Choice(list(importing.IMPORTERS)))
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=shell.FILE)
@click.option(
    "--store-files/--no-store-files",
    default=None,
    help="Keep the files, which any reader can then fetch. [default: all but sol-leaderboard]",
)
@click.option("--attribution", metavar="TEXT", help="Whom to credit for the files.")
@click.option("--terms", metavar="TEXT", help="The terms that they came under.")
@_dry_run
def import_(importer: str, paths: tuple[Path, ...], dry_run: bool, **options: Any) -> None:
    """Import another catalogue's files, or folders of them. Run it again to resume."""
    with shell.progress("rows read") as advance:
        report = shell.connect().import_(
            importer, *paths, dry_run=dry_run, progress=advance, **options
        )
    unreadable = REFUSED in report["reasons"] and not report["added"] + report["present"]
    shell.emit(report, _counts(report, dry_run), shell.REFUSED if unreadable else shell.DONE)


def _counts(report: Json, dry_run: bool) -> Iterator[str]:
    counts = "{added:,} added, {present:,} already present, {skipped:,} skipped".format_map(report)
    for count, what in (("retracted", "retracted"), ("files", "source files and logs added")):
        counts += f", {report[count]:,} {what}" if report.get(count) else ""
    yield f"{counts} (dry run: nothing was written)" if dry_run else counts
    for heading, what in (("reasons", "skipped"), ("warnings", "with a warning")):
        for reason, rows in report.get(heading, {}).items():
            yield f"  {rows['count']:,} {what}: {reason}"
            yield from (f"    {example}" for example in rows["examples"])
