"""Taking records out."""

import sys
from collections.abc import Iterable
from pathlib import Path

import click

from ledger import exporting
from ledger.cli import options, shell
from ledger.core.canonical import Json
from ledger.records.manifest import KINDS


@click.command()
@click.argument("refs", metavar="[REF]...", nargs=-1)
@click.option("--kind", type=click.Choice(list(KINDS), False), help="Only records of this kind.")
@click.option("--cohort", metavar="RUN", help="Write the ranking that a run belongs to, as CSV.")
@options.output
def export(
    refs: tuple[str, ...], kind: str | None, cohort: str | None, output: Path | None
) -> None:
    """Write records as JSON Lines that `add` reads back, or a cohort as CSV.

    With REFs, those records and all that they name. Without, every record.
    """
    if sum(map(bool, (refs, kind, cohort))) > 1:
        raise click.UsageError("give only one of REF, --kind and --cohort")
    backend = shell.backend()
    if cohort:
        runs = exporting.cohort(backend, cohort)
        _write("runs", runs, [exporting.cohort_csv(runs)], output)
        return
    found = (
        exporting.with_references(backend, refs) if refs else exporting.everything(backend, kind)
    )
    records = list(found)
    _write("records", [each.value for each in records], map(exporting.json_line, records), output)
    named = {each.digest for record in records for each in record.references}
    if missing := named - {record.digest for record in records}:
        shell.tell(f"They name {len(missing):,} more: `kledger add` may need --allow-missing.")


def _write(noun: str, items: list[Json], content: Iterable[bytes], output: Path | None) -> None:
    if output:
        shell.save(output, b"".join(content))
        summary = f"Wrote {len(items):,} {noun} to {output}."
        shell.emit({"count": len(items), "file": str(output)}, [summary])
    elif shell.wants_json():
        shell.emit({"count": len(items), noun: items}, ())
    else:
        sys.stdout.buffer.writelines(content)
