"""Making a new ledger: its keys, its tables and its first entry."""

import secrets
import shutil
from pathlib import Path

from ledger.core.errors import Invalid
from ledger.local import files, keyfiles
from ledger.records import schema
from ledger.records.predicates import RegistrarGrant
from ledger.records.trust import Trust
from ledger.service.instance import SETTINGS, Instance
from ledger.service.write.root_chain import append, key_subject
from ledger.store.storage import Storage


def create(folder: Path, origin: str | None = None, storage: Storage | None = None) -> Instance:
    """Make a new ledger. Its settings are written last, so half a ledger never opens."""
    origin = origin or f"kernel-ledger/{secrets.token_hex(8)}"
    schema.validate(origin, "common#/$defs/origin")
    if (folder / SETTINGS).exists():
        raise Invalid(f"there is already a ledger in {folder}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Invalid(f"{folder} is not an empty folder")
    files.make_folder(folder, 0o700)
    # Of two commands that race to create a ledger, only one can create the root key.
    root = keyfiles.create(keyfiles.in_ledger(folder, "root"))
    try:
        log = keyfiles.create(keyfiles.in_ledger(folder, "log"))
        instance = Instance(folder, Trust(origin, log.public, root.public), storage or Storage())
        _begin_log(instance)
    except BaseException:
        abandon(folder)
        raise
    instance.save_settings()
    return instance


def abandon(folder: Path) -> None:
    """Empty a folder in which a ledger was being made, and which was empty before."""
    for made in folder.iterdir():
        shutil.rmtree(made) if made.is_dir() else made.unlink()


def _begin_log(instance: Instance) -> None:
    registrar = keyfiles.create(keyfiles.in_ledger(instance.folder, "registrar")).public
    instance.database.migrate()
    with instance.read() as tx:
        if tx.log.size():
            raise Invalid("that database already holds a ledger")
    with instance.write() as tx:
        append(instance, tx, key_subject(registrar), RegistrarGrant(str(registrar)))
