"""The tokens that let others write to a served ledger."""

import click

from ledger.cli import operate, shell
from ledger.service import access


@click.group(invoke_without_command=True)
@click.pass_context
def tokens(context: click.Context) -> None:
    """List, create and revoke access tokens."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@tokens.command("list")
def list_() -> None:
    """List tokens. Their secrets are not kept."""
    with operate.instance().read() as tx:
        found = [access.describe(token) for token in tx.tokens.all()]
    rows = [(t["id"], t["holder"], " ".join(t["scopes"]), t["revokedAt"]) for t in found]
    shell.emit({"tokens": found}, shell.table([("id", "holder", "scopes", "revoked"), *rows]))


@tokens.command()
@click.argument("holder")
@click.option(
    "--scope",
    "scopes",
    multiple=True,
    required=True,
    help=f"{', '.join(access.SCOPES)}, import:SOURCE or import:*. Repeat it, or join with commas.",
)
def create(holder: str, scopes: tuple[str, ...]) -> None:
    """Make a token and print it, once. HOLDER owns whatever is published with it."""
    with operate.instance().write(upkeep=True) as tx:
        made = access.issue(tx, holder, ",".join(scopes).split(","))
    shell.emit(made, [made["token"]])


@tokens.command()
@click.argument("which", metavar="ID_OR_HOLDER")
def revoke(which: str) -> None:
    """Revoke one token, or all of a holder's."""
    with operate.instance().write(upkeep=True) as tx:
        revoked = access.revoke(tx, which)
    shell.emit({"revoked": revoked}, [f"Revoked: {', '.join(revoked)}"])
