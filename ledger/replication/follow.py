"""Bringing a copy of a log up to date with a source, and checking all that it adds."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypedDict

from ledger.core import b64, cosignature, tilepaths
from ledger.core.checkpoint import Checkpoint
from ledger.core.errors import CouldNotCheck, Invalid, LedgerError, located
from ledger.policy import corrections
from ledger.records import entry
from ledger.records.batch import MAX_BLOB_BYTES
from ledger.records.entry import BlobEntry, Entry, StatementEntry
from ledger.records.manifest import MAX_MANIFEST_BYTES
from ledger.replication import worker_pool
from ledger.replication.source import LogSource
from ledger.service.admin import replay
from ledger.service.read import log_files
from ledger.service.transaction import Transaction
from ledger.store.chunking import chunks
from ledger.store.lookup import LookupRow
from ledger.verify import checks
from ledger.verify.tree import Tree

Advance = Callable[[int], None]


class BadLog(Invalid):
    """The source's log failed a check. `evidence` is two signed checkpoints that conflict."""

    def __init__(self, problems: Sequence[str], evidence: Sequence[str] = ()) -> None:
        super().__init__("\n".join(problems))
        self.problems, self.evidence = list(problems), list(evidence)


class CopiedLog(TypedDict):
    """A log that passed every check. `checkpoint` is its signed note."""

    origin: str
    entries: int
    newEntries: int
    rootHash: str
    checkpoint: str


def follow(
    tx: Transaction,
    source: LogSource,
    advance: Advance,
    remembered: Sequence[str] = (),
    seen: Sequence[str] = (),
) -> str:
    """Add what the source has beyond this copy, and return the checkpoint that was followed.

    Checkpoints that were verified before (`remembered`) or were not (`seen`) must be part of the
    same log. Any error must roll `tx` back.
    """
    try:
        return _Follower(tx, source, advance).run(remembered, seen)
    except BadLog:
        raise
    except Invalid as error:
        raise BadLog([str(error)]) from error


class _Chunk(NamedTuple):
    """Entries that are in the signed tree, and the bytes that came with each."""

    start: int
    entries: list[bytes]
    inline: list[bytes]

    def check_records(self) -> list[LookupRow]:
        return replay.check_records(*self)


class _Follower:
    def __init__(self, tx: Transaction, source: LogSource, advance: Advance) -> None:
        self._tx, self._source, self._advance = tx, source, advance
        self._start = tx.log.size()
        self._fetch_error: LedgerError | None = None
        self._withheld: list[tuple[int, str]] = []
        # In this order, the newest checkpoint cannot be older than the witnessed one.
        self._cosigned = source.witnessed()
        self._signed = (tx.facts.trust.quorum and self._cosigned) or source.checkpoint()
        with located("checkpoint"):
            self._stated = Checkpoint.stated(self._signed)

    def run(self, remembered: Sequence[str], seen: Sequence[str]) -> str:
        tx = self._tx
        self._check_trust_file()
        if own := tx.log.checkpoint():
            self._check_not_older(own)
        with self._source.requiring_files():
            tree = self._source.tree(self._stated)
            if own:
                self._check_extends(own, tree.root)
            self._copy(tree)
        # Only now is the log key known: a rotation is itself an entry.
        replay.reload(tx)
        self._open(self._signed)
        for other in filter(None, (*remembered, *seen, self._cosigned)):
            if other not in remembered:
                self._open(other)
            self._check_not_older(other)
            self._check_extends(other, tx.root_at)
        stages = self._check_withheld(), replay.check_permitted(tx, self._start)
        if problems := replay.first_problems(stages):
            raise BadLog(problems)
        self._finish()
        return self._signed

    def _check_trust_file(self) -> None:
        trust = self._tx.facts.trust
        with located("checkpoint"):
            if self._stated.origin != trust.origin:
                raise Invalid(f"it is of {self._stated.origin!a:.200}, not of {trust.origin}")
            if trust.root_chain and self._stated.size <= trust.root_chain[-1][0]:
                pinned = f"entry {trust.root_chain[-1][0]}, which is pinned"
                if Checkpoint.stated(self._source.checkpoint()).size > trust.root_chain[-1][0]:
                    raise CouldNotCheck(f"the witnesses have not yet cosigned {pinned}")
                raise Invalid(f"it ends before {pinned}")
            checks.check_believed(self._signed, trust)

    def _open(self, signed: str) -> Checkpoint:
        with located("checkpoint"):
            return checks.open_checkpoint(signed, self._tx.facts.authority)

    def _check_not_older(self, known: str) -> None:
        was, now = Checkpoint.stated(known), self._stated
        if was.size > now.size:
            trust = self._tx.facts.trust
            if len(cosignature.found(known, trust.witnesses)) < trust.quorum:
                raise CouldNotCheck(f"only {now.size} of {was.size} entries are witnessed so far")
            self._raise_conflict(
                known,
                f"rollback: the log had {was.size} entries, and this source shows {now.size} "
                "(as does a mirror that lags)",
            )
        if was.size == now.size:
            self._check_extends(known, lambda _: now.root)

    def _check_extends(self, known: str, root_at: Callable[[int], bytes]) -> None:
        was = Checkpoint.stated(known)
        if root_at(was.size) != was.root:
            self._raise_conflict(
                known,
                f"fork: this source's tree of {self._stated.size} entries does not extend the "
                f"signed tree of {was.size}",
            )

    def _raise_conflict(self, known: str, problem: str) -> None:
        """Anyone on the path can forge a note. Only one that the log signed is evidence."""
        self._open(self._signed)
        raise BadLog([problem], [known, self._signed])

    def _copy(self, tree: Tree) -> None:
        new = self._stated.size - self._start
        for chunk, passed in worker_pool.try_map(_Chunk.check_records, self._chunks(tree), new):
            self._store(chunk, passed or [])
            if chunk.start == 0:
                replay.reload(self._tx)  # With the wrong root key, stop before the long part.
            self._advance(len(chunk.entries))
        if self._fetch_error:
            raise self._fetch_error

    def _chunks(self, tree: Tree) -> Iterator[_Chunk]:
        for tiles in chunks(self._tiles(tree), worker_pool.TILES_PER_TASK):
            entries = [encoded for tile in tiles for encoded in tile.entries]
            yield _Chunk(tiles[0].start, entries, [data for t in tiles for data in t.inline])

    def _tiles(self, tree: Tree) -> Iterator[_Chunk]:
        """These are fetched ahead. A file that is withheld must not hide a lie before it."""
        try:
            for span in tilepaths.spans(self._stated.size, self._start):
                copied = max(0, self._start - span.start)
                entries, inline = tree.entries(span), self._source.bodies(span)
                yield _Chunk(span.start + copied, entries[copied:], inline[copied:])
        except LedgerError as error:
            self._fetch_error = error

    def _store(self, chunk: _Chunk, passed: Iterable[LookupRow]) -> None:
        start, entries, inline = chunk
        known = {row.position: replay.Checked(inline[row.position - start], row) for row in passed}

        def body_of(index: int, new: Entry) -> bytes | None:
            return self._body(index, new, inline[index - start])

        if problems := replay.copy(self._tx, start, entries, body_of, known):
            raise BadLog(problems)

    def _body(self, index: int, new: Entry, inline: bytes) -> bytes | None:
        """Fetch what an entry hashes. A blob goes to its store, and is no entry's body."""
        if (digest := log_files.hashed(new)) is None:
            if inline:
                raise Invalid("bytes came with it, and it hashes none")
            return None
        is_blob = isinstance(new, BlobEntry)
        limit = MAX_BLOB_BYTES if is_blob else MAX_MANIFEST_BYTES
        data = self._source.content(digest, limit, inline)
        if data is None and (is_blob or entry.is_erasable(new)):
            self._withheld.append((index, new.digest))
        if data is None or not isinstance(new, BlobEntry):
            return data
        if len(data) != new.size:
            raise Invalid(f"its blob holds {len(data)} bytes, not {new.size}")
        self._tx.log.blobs.put(data)
        return None

    def _check_withheld(self) -> Iterator[str]:
        missing = [(n, d) for n, d in self._withheld if not self._tx.facts.taken_down(d)]
        if missing and Checkpoint.stated(self._source.checkpoint()).size > self._stated.size:
            raise CouldNotCheck(
                f"the bytes of entry {missing[0][0]} are missing, and the log has grown since: a "
                "takedown may explain it. Try again"
            )
        for index, digest in missing:
            yield f"entry {index}: the bytes of {digest} are missing, and were not taken down"

    def _finish(self) -> None:
        log = self._tx.log
        if self._stated.size > self._start:
            log.add_checkpoint(self._stated.size, self._signed)
        if self._cosigned:
            self._tx.keep_witnessed(self._cosigned, Checkpoint.stated(self._cosigned))
        for digest in self._tx.facts.authority.corrections:
            if self._tx.facts.taken_down(digest):
                self._erase(digest)

    def _erase(self, digest: str) -> None:
        """A copy honours takedowns. Each is done again, in case a crash came between."""
        log = self._tx.log
        remark = log.find(StatementEntry, digest)
        if remark and remark.body and corrections.loses_its_body(self._tx.facts, remark):
            log.erase_body(remark.index)
            self._tx.erased = True
        self._tx.after_commit.append(lambda: log.blobs.delete(digest))


def describe(tx: Transaction, new: int) -> CopiedLog:
    checkpoint, signed = tx.checkpoint()
    return {
        "origin": checkpoint.origin,
        "entries": checkpoint.size,
        "newEntries": new,
        "rootHash": b64.encode(checkpoint.root),
        "checkpoint": signed,
    }
