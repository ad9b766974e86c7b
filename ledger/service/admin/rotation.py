"""Replacing the root, log and registrar keys."""

import os
from typing import Literal, get_args

from ledger.core import b64
from ledger.core.canonical import Json
from ledger.core.errors import Invalid
from ledger.core.keys import PrivateKey, PublicKey
from ledger.local import files, keyfiles
from ledger.records.predicates import RegistrarGrant, Rotation
from ledger.service.instance import Instance
from ledger.service.transaction import Transaction
from ledger.service.write import root_chain

KeyRole = Literal["root", "log", "registrar"]
ROLES: tuple[KeyRole, ...] = get_args(KeyRole)

# No statement, checkpoint or request begins like this.
_OFFERED = b"kernel-ledger root key offer v1"


def offer(key: PrivateKey) -> str:
    """A public key with a signature by it, which shows that it can sign and is not mistyped."""
    return f"{key.public}+{b64.encode(key.sign(_OFFERED))}"


def _offered(text: str) -> PublicKey:
    """A root key that nobody holds would end the root's chain for good."""
    named, _, signature = text.strip().partition("+")
    key = PublicKey.parse(named)
    if not key.signed(_OFFERED, b64.decode(signature)):
        raise Invalid(
            f"nothing shows that {key} can sign: give the whole line that "
            "`kledger keys offer FILE` prints"
        )
    return key


def in_force(tx: Transaction, role: KeyRole) -> list[PublicKey]:
    authority = tx.facts.authority
    if role == "registrar":
        return [g.key for g in authority.grants.values() if (g.role, g.state) == (role, "active")]
    return [authority.root_key if role == "root" else authority.log_verifier(tx.log.size()).key]


def stage(instance: Instance, role: KeyRole) -> PublicKey:
    """The key that is to take over a role, made and saved first if none is waiting."""
    instance.refuse_mirror()
    staged = [keyfiles.load(path).public for path in keyfiles.all_staged(instance.folder, role)]
    with instance.read() as tx:
        waiting = [key for key in staged if not tx.facts.authority.has_used(key)]
    if len(waiting) > 1:
        raise Invalid(f"several new keys wait in keys/{role}-*.pem: delete all but one")
    if waiting:
        return waiting[0]
    key, current = PrivateKey(), keyfiles.in_ledger(instance.folder, role)
    encrypt = current.exists() and keyfiles.is_encrypted(current)
    keyfiles.create(keyfiles.staged(instance.folder, role, key.public), encrypt=encrypt, key=key)
    return key.public


def rotate(
    instance: Instance,
    role: KeyRole,
    *,
    to: str | None = None,
    compromised: bool = False,
    void_from: int | None = None,
) -> Json:
    """Log the change, and then destroy this folder's copy of the old key.

    The new key is on disk before the log names it, so no crash leaves a ledger without its key.
    `to` is the `offer` of a new root key that is kept elsewhere.
    """
    instance.refuse_mirror()
    with instance.read() as tx:
        old_root = instance.find_key("root", tx.facts.authority.root_key)
    if role == "root" and to is None and old_root is None:
        raise Invalid("the root key is offline: make its successor there, and name it with --to")
    key = stage(instance, role) if to is None else _offered(to)
    with instance.write() as tx:
        old = in_force(tx, role)
        if role == "registrar":
            _replace_registrar(instance, tx, key, compromised, void_from)
        else:
            terms = Rotation(role, str(key), compromised)
            root_chain.append(instance, tx, root_chain.key_subject(key), terms)
        size = tx.log.size()
    _destroy(instance, role, old, key)
    return {"role": role, "key": str(key), "replaced": list(map(str, old)), "treeSize": size}


def _replace_registrar(
    instance: Instance, tx: Transaction, key: PublicKey, compromised: bool, void_from: int | None
) -> None:
    for old in in_force(tx, "registrar"):
        since = tx.facts.authority.grants[old].index if void_from is None else void_from
        root_chain.revoke(
            instance, tx, old, "replaced by a new key", since if compromised else None
        )
    if compromised and void_from is not None:
        _void_former_registrars(instance, tx, void_from)
    root_chain.append(instance, tx, root_chain.key_subject(key), RegistrarGrant(str(key)))
    tx.accounts.sign_everyone_out()


def _void_former_registrars(instance: Instance, tx: Transaction, void_from: int) -> None:
    """A theft may come to light only after the stolen key was replaced."""
    for grant in list(tx.facts.authority.grants.values()):
        could_sign = grant.role == "registrar" and (grant.ended_at or 0) > void_from
        if could_sign and not grant.voids(void_from):
            root_chain.revoke(instance, tx, grant.key, "compromised", void_from)


def _destroy(instance: Instance, role: KeyRole, old: list[PublicKey], new: PublicKey) -> None:
    path = keyfiles.in_ledger(instance.folder, role)
    for key in old:
        keyfiles.staged(instance.folder, role, key).unlink(missing_ok=True)
    if (staged := keyfiles.staged(instance.folder, role, new)).exists():
        os.replace(staged, path)
    elif path.exists() and keyfiles.load(path).public in old:
        path.unlink()
    files.sync_folder(path.parent)
