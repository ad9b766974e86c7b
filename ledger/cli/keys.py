"""The lives of the root, log and registrar keys. Commands on a FILE need no ledger."""

import json
from collections.abc import Iterator
from pathlib import Path

import click

from ledger.cli import admin, common
from ledger.core.errors import Invalid
from ledger.core.keys import PublicKey
from ledger.core.note import Verifier
from ledger.local import keyfiles
from ledger.records.predicates import ProblemList, VocabularyUpdate
from ledger.records.statement import Statement
from ledger.service import root_requests
from ledger.service.admin import rotation
from ledger.service.instance import Instance
from ledger.vocabulary import pages

_role = click.argument("role", type=click.Choice(rotation.ROLES))


@click.group(invoke_without_command=True)
@click.pass_context
def keys(context: click.Context) -> None:
    """List, encrypt and rotate a ledger's keys, and sign with an offline root."""
    if context.invoked_subcommand is None:
        context.invoke(list_)


@keys.command("list")
def list_() -> None:
    """List the keys in force."""
    instance = admin.instance()
    with instance.read() as tx:
        found = [(role, key) for role in rotation.ROLES for key in rotation.in_force(tx, role)]
    rows = [(role, _spelled(instance, role, key)) for role, key in found]
    common.emit({"keys": [{"role": role, "key": key} for role, key in rows]}, common.table(rows))


@keys.command()
@click.argument("file", type=common.FILE)
@click.option("--encrypt", is_flag=True, help="Put it under a passphrase.")
def generate(file: Path, encrypt: bool) -> None:
    """Make a private key, and print its public key."""
    key = keyfiles.create(file, encrypt=encrypt).public
    common.emit({"key": str(key), "file": str(file)}, [str(key)])


@keys.command("encrypt")
@click.argument("file", type=common.FILE)
def encrypt_(file: Path) -> None:
    """Put a private key under a passphrase: typed, or in the file $KLEDGER_PASSPHRASE_FILE."""
    key = keyfiles.encrypt(file).public
    common.emit({"key": str(key), "file": str(file)}, [f"Encrypted {file}."])


@keys.command()
@click.argument("file", type=common.FILE)
def offer(file: Path) -> None:
    """Print the line that `rotate root --to` takes to make this key the root."""
    line = rotation.offer(keyfiles.load(file))
    common.emit({"offer": line}, [line])


@keys.command()
@_role
def stage(role: rotation.KeyRole) -> None:
    """Make the next key ahead of `rotate`, to be copied to every server's folder."""
    instance = admin.instance()
    key = rotation.stage(instance, role)
    path = keyfiles.staged(instance.folder, role, key)
    shown = _spelled(instance, role, key)
    common.emit({"key": shown, "file": str(path)}, [f"{path} is the next {role} key:", shown])


@keys.command()
@_role
@click.option("--to", metavar="OFFER", help="What `keys offer` prints of a root kept elsewhere.")
@click.option("--compromised", is_flag=True, help="The old key may be in other hands.")
@click.option(
    "--from",
    "void_from",
    type=click.IntRange(0),
    metavar="INDEX",
    help="For a compromised registrar, the first entry to void, under earlier keys too. "
    "[default: all of the current key's]",
)
def rotate(
    role: rotation.KeyRole, to: str | None, compromised: bool, void_from: int | None
) -> None:
    """Replace a key, and destroy this folder's copy of the old one."""
    if to is not None and role != "root":
        raise click.UsageError("only the root key can be kept elsewhere: --to is for it alone")
    if void_from is not None and not (compromised and role == "registrar"):
        raise click.UsageError("--from goes with `registrar --compromised`")
    result = rotation.rotate(
        admin.instance(), role, to=to, compromised=compromised, void_from=void_from
    )
    lines = [f"The {role} key is now {result['key']}."]
    lines.append("Hand out a new trust file (`kledger trust`): it shuts out the old key.")
    lines += ["Each witness needs the new key: see `kledger keys`."] if role == "log" else []
    common.emit(result, lines)


@keys.command()
@click.argument("request", type=common.FILE)
@click.option("--key", "key_file", type=common.FILE, required=True, help="The root's private key.")
@click.option("--yes", is_flag=True, help="Sign without asking.")
def sign(request: Path, key_file: Path, yes: bool) -> None:
    """Show what a ledger asks its offline root to say, and sign that in place."""
    drafts, key = root_requests.load(request), keyfiles.load(key_file)
    for draft in drafts:
        for line in _describe(request, draft):
            common.tell(line)
    if not (yes or click.confirm(f"Sign all {len(drafts)} of these?", err=True)):
        raise Invalid("nothing was signed")
    signed = root_requests.sign(drafts, key)
    root_requests.save(request, signed)
    common.emit(
        {"statements": [said.digest for said in signed], "file": str(request)},
        [f"Signed. Put {request.name} back in {root_requests.REQUESTS}/, and repeat the command."],
    )


def _spelled(instance: Instance, role: rotation.KeyRole, key: PublicKey) -> str:
    """The log's key is spelled as a witness needs it."""
    return str(Verifier(instance.trust.origin, key) if role == "log" else key)


def _describe(request: Path, draft: Statement) -> Iterator[str]:
    """Everything that is signed. The request comes from a machine that may be in other hands."""
    yield f"{draft.kind} statement about {draft.subject}"
    yield from (f"  {name}: {json.dumps(value)}" for name, value in draft.fields.items())
    if isinstance(draft.predicate, ProblemList):
        for digest, terms in root_requests.listed_problems(request, draft.predicate):
            yield f"  admits {terms.name}, {digest}: {json.dumps(terms.to_json())}"
    if isinstance(draft.predicate, VocabularyUpdate):
        for key, page in root_requests.vocabulary_pages(request, draft.predicate).items():
            yield f"  the page {json.dumps(key)} will hold only:"
            yield from (f"    {json.dumps(item.to_json())}" for item in pages.items(page))
