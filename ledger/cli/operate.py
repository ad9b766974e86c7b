"""The operator's commands, which work on a ledger's own folder."""

import importlib.util
from contextlib import closing
from functools import partial
from pathlib import Path

import click

from ledger import keyfiles, machine
from ledger.backend import is_url
from ledger.cli import shell
from ledger.core.canonical import Json
from ledger.core.errors import Invalid
from ledger.records import schema
from ledger.records.admissions import HarnessOffer, ProblemOffer
from ledger.service import founding, indexer, root
from ledger.service import fsck as checker
from ledger.service import move as mover
from ledger.service.instance import Instance
from ledger.store.storage import Storage

_database = partial(click.option, "--database", metavar="URL", help="postgresql://user@host/name")
_blobs = click.option("--blobs", metavar="URL", help="s3://bucket/prefix[?endpoint=URL]")


@click.command()
@_database()
@_blobs
@click.option("--with-attestor", is_flag=True, help="Enrol this machine as an attestor.")
@click.option("--origin", help="The ledger's permanent name, such as ledger.example.org/main.")
@click.option("--operator", default="local", show_default=True, help="Who runs that attestor.")
@click.option("--allow-unsandboxed", is_flag=True, help="Let that attestor sign with no sandbox.")
def init(
    with_attestor: bool,
    origin: str | None,
    operator: str,
    allow_unsandboxed: bool,
    **urls: str | None,
) -> None:
    """Create a ledger, and admit the problems and the harness that ship with it."""
    isolation = "none" if allow_unsandboxed else "namespaces"
    result = create(
        folder(), origin, operator if with_attestor else None, isolation, Storage(**urls)
    )
    lines = [f"Created the ledger {result['origin']} in {result['folder']}."]
    lines.append(f"Admitted: {', '.join(result['admitted'])}.")
    if with_attestor:
        lines.append(f"Enrolled this machine as an attestor for {', '.join(result['hardware'])}.")
        if not importlib.util.find_spec("torch"):
            lines.append("To rerun kernels, install this package with its `attestor` extra.")
    shell.emit(result, lines)


@click.command()
@click.argument("definitions", nargs=-1)
def admit(definitions: tuple[str, ...]) -> None:
    """Admit problems by path, or else this release's problems and harness.

    A definition's reference is code that attestors will run outside the sandbox. Read it first.
    """
    admitted = _admit(instance(), machine.describe(definitions), with_harness=not definitions)
    shell.emit({"admitted": admitted}, [f"Admitted: {', '.join(admitted) or 'nothing new'}."])


@click.command()
def fsck() -> None:
    """Check every entry, signature, blob, checkpoint and index row against the log."""
    with shell.progress("checking") as advance:
        report = checker.fsck(instance(), advance)
    lines = report["problems"] or [f"All {report['entries']:,} entries are sound."]
    shell.emit(report, lines, shell.DONE if report["ok"] else shell.REFUSED)


@click.command()
def reindex() -> None:
    """Rebuild every index table from the log."""
    with instance().write(upkeep=True) as tx:
        size = tx.log.size()
        with shell.progress("indexing", size) as advance:
            indexer.rebuild(tx, advance)
        tx.check_tree(size)
    shell.emit({"entries": size}, [f"Indexed {size:,} entries."])


@click.command()
@_database(required=True)
@_blobs
def move(database: str, blobs: str | None) -> None:
    """Move a ledger's data to PostgreSQL, and its blobs to S3. The folder keeps the keys."""
    with shell.progress("copying") as advance:
        moved = mover.move(instance(), Storage(database, blobs), advance)
    shell.emit(
        moved, ["Moved {entries:,} entries. The root hash is still {rootHash}.".format_map(moved)]
    )


def create(
    where: Path,
    origin: str | None,
    operator: str | None,
    isolation: str,
    storage: Storage | None = None,
) -> Json:
    """Found a ledger. With an operator's name, also enrol this machine."""
    offered = machine.describe()
    products = []
    if operator is not None:
        schema.validate(operator, "common#/$defs/slug")
        products = list(
            dict.fromkeys(machine.device(k)["hardware"]["product"] for k in (None, "cpu"))
        )
    with closing(founding.found(where, origin, storage)) as made:
        admitted = _admit(made, offered, with_harness=True)
        result = {"origin": made.trust.origin, "folder": str(where), "admitted": admitted}
        if operator is None:
            return result
        key = keyfiles.create(keyfiles.in_ledger(where, "attestor")).public
        root.grant_attestor(made, key, operator, products, isolation)
        return result | {"attestor": str(key), "hardware": products}


def folder() -> Path:
    if is_url(shell.location()):
        raise Invalid("this command works on a ledger's own folder, not on a URL")
    return Path(shell.location())


def instance() -> Instance:
    return click.get_current_context().with_resource(closing(Instance.open(folder())))


def _admit(into: Instance, offered: Json, *, with_harness: bool) -> list[str]:
    problems = [ProblemOffer.parse(problem) for problem in offered["problems"]]
    return root.admit(
        into, problems, HarnessOffer.parse(offered["harness"]) if with_harness else None
    )
