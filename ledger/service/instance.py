"""One ledger: its folder, its keys and its storage. It opens and signs transactions."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ledger.core import merkle
from ledger.core.checkpoint import Checkpoint
from ledger.core.errors import CouldNotCheck, Forbidden, Invalid, NotFound, Unavailable, located
from ledger.core.keys import PrivateKey, PublicKey
from ledger.local import files, keyfiles
from ledger.records import schema
from ledger.records.trust import Trust
from ledger.service import root_requests
from ledger.service.index import indexer
from ledger.service.memos import Memo, Memos
from ledger.service.rollback_guard import RollbackGuard
from ledger.service.transaction import Transaction
from ledger.store.database import REVISION, Connection
from ledger.store.storage import Storage

SETTINGS = "ledger.json"

_BLOBS_SOUGHT = 16


class Instance:
    def __init__(self, folder: Path, trust: Trust, storage: Storage, mirror: bool = False) -> None:
        self.folder = folder
        self.is_mirror = mirror
        self.rollback_guard = RollbackGuard(folder, trust)
        self.trust = trust
        self.storage = storage
        self.database = storage.open_database(folder)
        self.blobs = storage.open_blobs(folder)
        self._seen_blob: str | None = None
        self.memos = Memos(self.blobs)

    @classmethod
    def from_settings(cls, folder: Path) -> "Instance":
        """A ledger whose database has not been looked at."""
        if not (folder / SETTINGS).is_file():
            raise NotFound(f"there is no ledger in {folder}: run `kledger init`, or set --ledger")
        settings = files.read_json(folder / SETTINGS)
        with located(folder / SETTINGS):
            schema.validate_versioned(settings, "settings")
            trust = Trust.parse(settings["trust"])
        return cls(folder, trust, Storage(**settings.get("storage", {})), "mirror" in settings)

    @classmethod
    def open(cls, folder: Path) -> "Instance":
        """Open a ledger that exists. Only `init` makes one."""
        instance = cls.from_settings(folder)
        revision = instance.database.revision()
        if revision is None and not instance.is_mirror:  # A new mirror may have been cut short.
            raise CouldNotCheck(f"the database of the ledger in {folder} is missing or empty")
        if revision != REVISION:
            instance.database.migrate()
        with instance.read() as tx:
            is_stale = tx.index.is_stale()
        if is_stale:
            with instance.write(upkeep=True) as tx:
                indexer.rebuild_if_stale(tx)
        return instance

    def save_settings(self) -> None:
        settings = {"version": 1, "trust": self.trust.to_json(), "storage": self.storage.to_json()}
        settings |= {"mirror": True} if self.is_mirror else {}
        # A database's URL may hold its password.
        files.write(self.folder / SETTINGS, json.dumps(settings, indent=2).encode(), mode=0o600)

    def close(self) -> None:
        self.database.close()

    def key(self, role: str) -> PrivateKey:
        """The key that this folder holds for a role."""
        if role == "registrar" and keyfiles.all_staged(self.folder, role):
            with self.read() as tx:
                for grant in reversed(tx.facts.authority.grants.values()):
                    if grant.state == "active" and (key := self.find_key(role, grant.key)):
                        return key
        return keyfiles.load(keyfiles.in_ledger(self.folder, role))

    def find_key(self, role: str, public: PublicKey) -> PrivateKey | None:
        """The log says which key is in force, so a server follows a rotation made by another."""
        staged = keyfiles.staged(self.folder, role, public)
        for path in (staged, keyfiles.in_ledger(self.folder, role)):
            try:
                if (key := keyfiles.load(path)).public == public:
                    return key
            except Invalid:
                if path.exists():  # Asked afterwards, since a rotation moves the staged key.
                    raise
        return None

    def advance_guard(self) -> None:
        """Tell the rollback guard of the newest checkpoint, whichever process signed it."""
        with self.read() as tx:
            self.rollback_guard.advance(tx.checkpoint()[0])

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.database.read() as connection, self._memo(connection) as memo:
            yield Transaction(connection, self.blobs, self.trust, memo)

    @contextmanager
    def write(self, *, dry_run: bool = False, upkeep: bool = False) -> Iterator[Transaction]:
        """Entries, tree, index and checkpoint are committed together, or not at all.

        A mirror takes only `upkeep`, which adds no entry.
        """
        if not upkeep:
            self.refuse_mirror()
            self.check_blob_store()
        with self.database.write() as connection, self._memo(connection) as memo:
            tx = Transaction(connection, self.blobs, self.trust, memo)
            size = tx.log.size()
            yield tx
            if dry_run:
                connection.rollback()
                return
            if tx.unsigned:
                root_requests.ask(self.folder, tx.unsigned, tx.log.blob)
            if tx.log.size() != size:
                self._sign(tx, size)
            # A crash from here to the commit leaves blobs that no entry names, which is harmless.
            self.blobs.put_all(tx.log.unsaved_blobs.values())
            connection.commit()  # Or a reader could take its memo, and not yet see its entries.
            memo.facts.share_steps()
        tx.finish(self.database)

    @contextmanager
    def _memo(self, connection: Connection) -> Iterator[Memo]:
        memo = self.memos.take(connection, self.trust)
        try:
            yield memo
        finally:
            self.memos.keep(memo)

    def check_blob_store(self) -> None:
        """Refuse a store that has none of the log's first blobs, as an unmounted volume has not."""
        if self._seen_blob and self.blobs.has(self._seen_blob):
            return
        with self.read() as tx:
            expected = [d for d in tx.log.first_blobs(_BLOBS_SOUGHT) if not tx.facts.taken_down(d)]
        self._seen_blob = next(filter(self.blobs.has, expected), None)
        if expected and not self._seen_blob:
            raise Unavailable(
                f"the blob store is missing or empty: {self.storage.blobs or self.folder / 'blobs'}"
            )

    def refuse_mirror(self) -> None:
        if self.is_mirror:
            raise Forbidden(f"this is a read-only mirror of {self.trust.origin}")

    def _sign(self, tx: Transaction, old_size: int) -> None:
        """Sign the new tree, but only if it extends the last one signed."""
        if old_size or tx.log.checkpoint():
            tx.check_tree(old_size)
        subtrees, size = tx.log.subtrees(), tx.log.size()
        self.rollback_guard.check(lambda: old_size, lambda marked: merkle.root(subtrees, marked))
        public = tx.facts.authority.log_verifier(size).key
        if (key := self.find_key("log", public)) is None:
            raise CouldNotCheck(f"keys/log.pem is not this ledger's log key, which is {public}")
        checkpoint = Checkpoint(self.trust.origin, size, merkle.root(subtrees, size))
        tx.log.add_checkpoint(size, checkpoint.sign(key))
        # Not before: a mark of a write that then failed would stop a sound ledger.
        tx.after_commit.append(lambda: self.rollback_guard.advance(checkpoint))
