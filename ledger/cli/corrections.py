"""Corrections. Each is a logged statement with a reason; nothing is edited or deleted."""

from pathlib import Path

import click

from ledger import files
from ledger.cli import shell
from ledger.core.canonical import Json, short
from ledger.core.errors import Invalid

_ref = click.argument("ref")
_reason = click.option("--reason", required=True, help="Shown for good beside what is corrected.")


@click.command()
@_ref
@_reason
def retract(ref: str, reason: str) -> None:
    """Retract a run, or a revision with your own runs of it."""
    _correct("retract", ref, reason)


@click.command()
@_ref
@click.argument("replacement")
@_reason
def supersede(ref: str, replacement: str, reason: str) -> None:
    """Say that another run or revision replaces this one."""
    _correct("supersede", ref, reason, replacement)


@click.command()
@click.argument("action", type=click.Choice(["hide", "resolve", "takedown", "lift"]))
@_ref
@_reason
def moderate(action: str, ref: str, reason: str) -> None:
    """Act as the operator, with the root key.

    \b
    hide      stop showing a note or a report
    resolve   close a report
    takedown  erase the bytes of a blob, a note or a report, for good
    lift      end the dispute that a rerun began, or overrule an owner's retraction
    """
    _correct(action, ref, reason)


@click.command()
@_ref
@click.option("--owner", metavar="HOLDER", help="The token holder who is to own it, or `operator`.")
@click.option("--title", help="Its true title.")
@click.option("--author", "authors", multiple=True, help="A true author. These replace all others.")
@click.option("--metadata", type=shell.FILE, help="A JSON object that replaces all its metadata.")
@_reason
def amend(
    ref: str,
    owner: str | None,
    title: str | None,
    authors: tuple[str, ...],
    metadata: Path | None,
    reason: str,
) -> None:
    """Give a record another owner or other metadata, with the root key."""
    from ledger.cli import operate
    from ledger.service import corrections

    whole = files.read_json(metadata) if metadata else None
    if metadata and not isinstance(whole, dict):
        raise Invalid(f"{metadata} does not hold a JSON object")
    fields: Json = {} if title is None else {"title": title}
    fields |= {"authors": [{"name": name} for name in authors]} if authors else {}
    _report(corrections.amend(operate.instance(), ref, reason, owner, whole, fields))


def _correct(action: str, ref: str, reason: str, replacement: str | None = None) -> None:
    _report(shell.backend().correct(action, ref, reason, replacement))


def _report(made: Json) -> None:
    line = f"Logged: {made['action']} {made['subject']} (statement {short(made['statement'])})."
    shell.emit(made, [line])
