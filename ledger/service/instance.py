"""One ledger: its folder, its storage, and the transactions over them."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ledger import files, keyfiles
from ledger.core import merkle
from ledger.core.canonical import Json
from ledger.core.checkpoint import Checkpoint
from ledger.core.errors import CouldNotCheck, Forbidden, Invalid, NotFound, located
from ledger.core.keys import PrivateKey, PublicKey
from ledger.policy.facts import Facts
from ledger.records import schema
from ledger.records.statement import Statement
from ledger.records.trust import Trust
from ledger.service import airgap
from ledger.service.marks import Marks
from ledger.store import audit
from ledger.store.blobs import Blobs
from ledger.store.catalogue import Catalogue
from ledger.store.database import REVISION, Connection, Database
from ledger.store.index import Index
from ledger.store.jobs import Queue
from ledger.store.log import SqlLog
from ledger.store.storage import Storage
from ledger.store.tokens import Tokens
from ledger.verify import proof
from ledger.verify.checks import open_checkpoint

SETTINGS = "ledger.json"


class Transaction:
    """Everything a use case may touch, all at one moment."""

    def __init__(self, connection: Connection, blobs: Blobs, trust: Trust) -> None:
        self.log = SqlLog(connection, blobs)
        self.index = Index(connection)
        self.catalogue = Catalogue(connection)
        self.queue = Queue(connection)
        self.tokens = Tokens(connection)
        self.facts = Facts(self.log, trust)
        self.unsigned: list[Statement] = []
        self.after_commit: list[Callable[[], object]] = []
        self.erased = False

    def finish(self, database: Database) -> None:
        """Do what had to wait for the commit."""
        for step in self.after_commit:
            step()
        if self.erased:
            database.purge()

    def look_again(self) -> None:
        """Forget conclusions that new entries may have overtaken."""
        self.facts = Facts(self.log, self.facts.trust)

    def checkpoint(self) -> tuple[Checkpoint, str]:
        """The latest checkpoint, verified and as it was signed."""
        signed = self.log.checkpoint() or ""
        try:
            return open_checkpoint(signed, self.facts.authority), signed
        except Invalid as error:
            raise CouldNotCheck(f"the stored checkpoint is damaged: {error}") from error

    def root_at(self, size: int) -> bytes:
        return merkle.root(self.log.subtrees(), size)

    def witnessed(self) -> str | None:
        """The newest checkpoint that a quorum cosigned, with the cosignatures."""
        return audit.witnessed(self.log.connection)

    def keep_witnessed(self, signed: str, checkpoint: Checkpoint) -> None:
        """Keep a cosigned checkpoint, unless another server has stored a newer one."""
        held = self.witnessed()
        if not held or Checkpoint.stated(held).size <= checkpoint.size:
            audit.set_witnessed(self.log.connection, checkpoint.size, signed)

    def proof(self, subject: str) -> Json:
        """A record's proof: in the witnessed tree if that holds all of it, else in the newest."""
        run = proof.best_run(self.facts, subject)
        evidence, read = proof.trace(self.log, self.facts.trust, subject, run)
        signed, cosigned = self.checkpoint()[1], self.witnessed()
        if cosigned and max(read.entries) < Checkpoint.stated(cosigned).size:
            signed = cosigned
        size, subtrees = Checkpoint.stated(signed).size, self.log.subtrees()
        return proof.assemble(
            evidence, read, signed, lambda index: merkle.prove_inclusion(subtrees, index, size)
        )

    def check_tree(self, size: int) -> None:
        """Check that the first `size` entries are the tree that was last signed."""
        signed = self.checkpoint()[0]
        if (signed.size, signed.root) != (size, self.root_at(size)):
            raise CouldNotCheck("the log no longer matches its last checkpoint; run `kledger fsck`")


class Instance:
    def __init__(self, folder: Path, trust: Trust, storage: Storage, mirror: bool = False) -> None:
        self.folder = folder
        self.is_mirror = mirror
        self.marks = Marks(folder, trust)
        self.trust = trust
        self.storage = storage
        self.database = storage.open_database(folder)
        self.blobs = storage.open_blobs(folder)

    @classmethod
    def open(cls, folder: Path) -> "Instance":
        """Open a ledger that exists. Only `init` makes one."""
        if not (folder / SETTINGS).is_file():
            raise NotFound(f"there is no ledger in {folder}: run `kledger init`, or set --ledger")
        settings = files.read_json(folder / SETTINGS)
        with located(folder / SETTINGS):
            schema.validate_versioned(settings, "settings")
            trust = Trust.parse(settings["trust"])
        instance = cls(folder, trust, Storage(**settings.get("storage", {})), "mirror" in settings)
        revision = instance.database.revision()
        if revision is None:
            raise CouldNotCheck(f"the database of the ledger in {folder} is missing or empty")
        if revision != REVISION:
            instance.database.migrate()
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

    def remember(self) -> None:
        """Mark the newest checkpoint, which another process may have signed."""
        with self.read() as tx:
            self.marks.advance(tx.checkpoint()[0])

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self.database.read() as connection:
            yield Transaction(connection, self.blobs, self.trust)

    @contextmanager
    def write(self, *, dry_run: bool = False, upkeep: bool = False) -> Iterator[Transaction]:
        """Entries, tree, index and checkpoint are committed together, or not at all.

        A mirror takes only `upkeep`, which adds no entry.
        """
        if not upkeep:
            self.refuse_mirror()
        with self.database.write() as connection:
            tx = Transaction(connection, self.blobs, self.trust)
            size = tx.log.size()
            yield tx
            if dry_run:
                connection.rollback()
                return
            if tx.unsigned:
                airgap.ask(self.folder, tx.unsigned)
            if tx.log.size() != size:
                self._sign(tx, size)
            # A crash from here to the commit leaves blobs that no entry names, which is harmless.
            self.blobs.put_all(tx.log.unsaved_blobs.values())
        tx.finish(self.database)

    def refuse_mirror(self) -> None:
        if self.is_mirror:
            raise Forbidden(f"this is a read-only mirror of {self.trust.origin}")

    def _sign(self, tx: Transaction, old_size: int) -> None:
        """Sign the new tree, but only if it extends the last one signed."""
        if old_size or tx.log.checkpoint():
            tx.check_tree(old_size)
        subtrees, size = tx.log.subtrees(), tx.log.size()
        self.marks.check(old_size, lambda marked: merkle.root(subtrees, marked))
        public = tx.facts.authority.log_verifier(size).key
        if (key := self.find_key("log", public)) is None:
            raise CouldNotCheck(f"keys/log.pem is not this ledger's log key, which is {public}")
        checkpoint = Checkpoint(self.trust.origin, size, merkle.root(subtrees, size))
        tx.log.add_checkpoint(size, checkpoint.sign(key))
        # Not before: a mark of a write that then failed would stop a sound ledger.
        tx.after_commit.append(lambda: self.marks.advance(checkpoint))
