"""`kledger reproduce`."""

import click

from ledger import reproducing
from ledger.api import sign_remark
from ledger.backend import is_url
from ledger.cli import options, shell
from ledger.core.canonical import short


@click.command()
@click.argument("ref")
@options.device
@click.option("--problem", metavar="PATH", help="A definition you trust. [default: a shipped one]")
@click.option("--case", type=int, help="A benchmark case's index. [default: the claim's]")
@options.author
@click.option("--dry-run", is_flag=True, help="Show the note, and file nothing.")
@options.key
def reproduce(
    ref: str, kind: str | None, problem: str | None, case: int | None, **filing: str | None
) -> None:
    """Rerun a kernel in the sandbox on your own device, and file a signed note of the result."""
    backend, where = shell.backend(), shell.location()
    flags = [f"--device={kind}"] if kind else []
    flags += [] if is_url(where) else [f"--ledger={where}"]  # The sandbox hides that folder.
    found = reproducing.reproduce(backend, ref, problem, case, flags, shell.tell)
    terms = found.pop("terms") | {"author": filing["author"]}
    # Said first, so that a note which is refused does not take the measurement with it.
    shell.narrate([f"{terms['type']}: {terms['body']}"])
    if filing["dry_run"]:
        shell.emit(found | terms | {"note": None}, ["Nothing was filed."])
        return
    filed = sign_remark(backend, "note", found["subject"], terms, filing["key"])
    line = f"Filed note {short(filed['note'])} on {short(found['subject'])}."
    shell.emit(found | terms | filed, [f"{line} Notes never change a level."])
