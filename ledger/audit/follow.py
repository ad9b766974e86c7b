"""Bringing a copy of a log up to date with a source, or catching the source out."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from ledger.audit import crew
from ledger.audit.source import Source
from ledger.core import cosignature, tilepaths
from ledger.core.canonical import Json
from ledger.core.checkpoint import Checkpoint
from ledger.core.errors import CouldNotCheck, Invalid, LedgerError, located
from ledger.records import entry
from ledger.records.batch import MAX_BLOB_BYTES
from ledger.records.manifest import MAX_MANIFEST_BYTES
from ledger.service import published, replay
from ledger.service.instance import Transaction
from ledger.store.sql import chunks
from ledger.verify import checks
from ledger.verify.tree import Tree

Advance = Callable[[int], None]


class Caught(Invalid):
    """The source is wrong. `evidence` is two signed checkpoints that it cannot both stand by."""

    def __init__(self, problems: Sequence[str], evidence: Sequence[str] = ()) -> None:
        super().__init__("\n".join(problems))
        self.problems, self.evidence = list(problems), list(evidence)


def follow(
    tx: Transaction,
    source: Source,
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
    except Caught:
        raise
    except Invalid as error:
        raise Caught([str(error)]) from error


class _Stretch(NamedTuple):
    """Entries that are in the signed tree, and the bytes that came with each."""

    start: int
    entries: list[bytes]
    inline: list[bytes]

    def check_records(self) -> dict[int, replay.Checked]:
        return replay.check_records(*self)


class _Follower:
    def __init__(self, tx: Transaction, source: Source, advance: Advance) -> None:
        self._tx, self._source, self._advance = tx, source, advance
        self._start = tx.log.size()
        self._cut_short: LedgerError | None = None
        self._withheld: list[tuple[int, str]] = []
        # In this order, the newest checkpoint cannot be older than the witnessed one.
        self._cosigned = source.witnessed()
        self._signed = (tx.facts.trust.quorum and self._cosigned) or source.checkpoint()
        with located("checkpoint"):
            self._stated = Checkpoint.stated(self._signed)

    def run(self, remembered: Sequence[str], seen: Sequence[str]) -> str:
        tx = self._tx
        self._check_believed()
        if held := tx.log.checkpoint():
            self._check_not_older(held)
        with self._source.needed():
            tree = self._source.tree(self._stated)
            if held:
                self._check_extends(held, tree.root)
            self._copy(tree)
        # Only now is the log key known: a rotation is itself an entry.
        replay.afresh(tx)
        self._open(self._signed)
        for other in filter(None, (*remembered, *seen, self._cosigned)):
            if other not in remembered:
                self._open(other)
            self._check_not_older(other)
            self._check_extends(other, tx.root_at)
        if problems := replay.first_problems([self._unexcused(), replay.judge(tx, self._start)]):
            raise Caught(problems)
        self._keep()
        return self._signed

    def _check_believed(self) -> None:
        trust = self._tx.facts.trust
        with located("checkpoint"):
            if self._stated.origin != trust.origin:
                raise Invalid(f"it is of {self._stated.origin!a:.200}, not of {trust.origin}")
            if trust.root_chain and self._stated.size <= trust.root_chain[-1][0]:
                raise Invalid(f"it ends before entry {trust.root_chain[-1][0]}, which is pinned")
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
            self._accuse(
                known,
                f"rollback: the log had {was.size} entries, and this source shows {now.size} "
                "(as does a mirror that lags)",
            )
        if was.size == now.size:
            self._check_extends(known, lambda _: now.root)

    def _check_extends(self, known: str, root_at: Callable[[int], bytes]) -> None:
        was = Checkpoint.stated(known)
        if root_at(was.size) != was.root:
            self._accuse(
                known,
                f"fork: this source's tree of {self._stated.size} entries does not extend the "
                f"signed tree of {was.size}",
            )

    def _accuse(self, known: str, problem: str) -> None:
        """Anyone on the path can forge a note. Only one that the log signed is evidence."""
        self._open(self._signed)
        raise Caught([problem], [known, self._signed])

    def _copy(self, tree: Tree) -> None:
        new = self._stated.size - self._start
        for stretch, passed in crew.helped(_Stretch.check_records, self._stretches(tree), new):
            self._store(stretch, passed or {})
            if stretch.start == 0:
                replay.afresh(self._tx)  # With the wrong root key, stop before the long part.
            self._advance(len(stretch.entries))
        if self._cut_short:
            raise self._cut_short

    def _stretches(self, tree: Tree) -> Iterator[_Stretch]:
        for tiles in chunks(self._tiles(tree), crew.TILES_PER_JOB):
            entries = [encoded for tile in tiles for encoded in tile.entries]
            yield _Stretch(tiles[0].start, entries, [data for t in tiles for data in t.inline])

    def _tiles(self, tree: Tree) -> Iterator[_Stretch]:
        """These are fetched ahead. A file that is withheld must not hide a lie before it."""
        try:
            for span in tilepaths.spans(self._stated.size, self._start):
                held = max(0, self._start - span.start)
                entries, inline = tree.entries(span), self._source.bodies(span)
                yield _Stretch(span.start + held, entries[held:], inline[held:])
        except LedgerError as error:
            self._cut_short = error

    def _store(self, stretch: _Stretch, passed: Mapping[int, replay.Checked]) -> None:
        start, entries, inline = stretch
        known = {index: (inline[index - start], checked) for index, checked in passed.items()}

        def body_of(index: int, value: Json) -> bytes | None:
            return self._body(index, value, inline[index - start])

        if problems := replay.copy(self._tx, start, entries, body_of, known):
            raise Caught(problems)

    def _body(self, index: int, value: Json, inline: bytes) -> bytes | None:
        """Fetch what an entry hashes. A blob goes to its store, and is no entry's body."""
        if (digest := published.hashed(value)) is None:
            if inline:
                raise Invalid("bytes came with it, and it hashes none")
            return None
        is_blob = value["type"] == "blob"
        limit = MAX_BLOB_BYTES if is_blob else MAX_MANIFEST_BYTES
        data = self._source.content(digest, limit, inline)
        if data is None and (is_blob or entry.is_erasable(value)):
            self._withheld.append((index, value["digest"]))
        if data is None or not is_blob:
            return data
        if len(data) != value["size"]:
            raise Invalid(f"its blob holds {len(data)} bytes, not {value['size']}")
        self._tx.log.blobs.put(data)
        return None

    def _unexcused(self) -> Iterator[str]:
        missing = [(n, d) for n, d in self._withheld if not self._tx.facts.taken_down(d)]
        if missing and Checkpoint.stated(self._source.checkpoint()).size > self._stated.size:
            raise CouldNotCheck(
                f"the bytes of entry {missing[0][0]} are missing, and the log has grown since: a "
                "takedown may explain it. Try again"
            )
        for index, digest in missing:
            yield f"entry {index}: the bytes of {digest} are missing, and were not taken down"

    def _keep(self) -> None:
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
        remark = log.find("statement", digest)
        if remark and remark.body and entry.is_erasable(remark.entry):
            log.erase_body(remark.index)
            self._tx.erased = True
        self._tx.after_commit.append(lambda: log.blobs.delete(digest))
