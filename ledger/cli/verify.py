"""`kledger verify`, alone in its module so that it starts quickly."""

from collections.abc import Iterator
from pathlib import Path

import click

from ledger import files, offline
from ledger.cli import shell
from ledger.core.canonical import Json, short
from ledger.core.errors import located
from ledger.verify import checks

trust_option = click.option(
    "--trust", type=shell.FILE, required=True, help="The trust file that you believe."
)
state_option = click.option(
    "--state",
    type=shell.FILE,
    metavar="FOLDER",
    help="Where to remember the log. [default: ~/.local/state/kernel-ledger/audits]",
)


@click.command()
@click.argument("file", type=shell.FILE)
@trust_option
@state_option
def verify(file: Path, trust: Path, state: Path | None) -> None:
    """Check a proof file offline or, with --ledger, against the whole log as it is now."""
    # $KLEDGER alone does not count: a check that was meant to be offline must stay so.
    if not shell.names_ledger():
        result = offline.verify_proof(file, trust)
        shell.emit(result, describe(result))
        return
    result = _recheck(file, trust, state)
    shell.emit(result, describe(result), shell.DONE if result["stands"] else shell.REFUSED)


@click.command()
@click.argument("file", type=shell.FILE)
@click.argument("folder", type=shell.FILE)
@trust_option
def unpack(file: Path, folder: Path, trust: Path) -> None:
    """Check a proof, and write it as standard files for cosign and other verifiers."""
    paths = offline.unpack_proof(file, trust, folder)
    shell.emit(
        {"files": paths}, [f"Wrote {len(paths)} files. {folder}/index.json lists the statements."]
    )


def _recheck(file: Path, trust: Path, state: Path | None) -> Json:
    from ledger.audit import recheck, report
    from ledger.audit.follow import Caught
    from ledger.audit.source import open_source
    from ledger.cli.findings import refuse

    believed, proof = offline.read_trust(trust), files.read_json(file)
    with located(file):
        proved = checks.verify(proof, recheck.lenient(believed))
    try:
        with open_source(shell.location()) as source, shell.progress("replaying") as advance:
            return recheck.recheck(proof, proved, source, believed, advance, state)
    except Caught as caught:
        refuse(report.failure(caught))


def describe(result: Json) -> Iterator[str]:
    standing = [result["level"]]
    standing += [result["lifecycle"].upper()] if result["lifecycle"] != "active" else []
    standing += ["DISPUTED"] if result["disputed"] else []
    if result.get("stands", True):
        yield f"The proof holds. {result['kind']} {result['subject']}"
    else:
        yield f"The proof NO LONGER STANDS. {result['kind']} {result['subject']}"
        yield "At {treeSize} entries it showed: {level}, {lifecycle}".format(**result["proved"])
    yield f"Level: {', '.join(standing)}"
    yield from (f"  {reason}" for reason in result["reasons"])
    yield from (f"  Rerun {short(r['run'])}: {r['outcome']}" for r in result["reruns"])
    for correction in result.get("corrections", ()):
        yield "  Entry {index}, {action} by {by}: {reason}".format(**correction)
    yield f"Ledger: {result['origin']}, policy {result['policy']}"
    yield result["caveat"]
