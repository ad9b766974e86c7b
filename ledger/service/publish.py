"""The one path into the log."""

from collections.abc import Sequence

from ledger.core.canonical import Json
from ledger.core.errors import Forbidden, Invalid, TooLarge, located
from ledger.policy import admission
from ledger.records import entry
from ledger.records.batch import MAX_BLOB_BYTES, Batch, Record
from ledger.records.entry import Logged, Stamp
from ledger.records.manifest import IMPLEMENTATION, KINDS, RUN, Manifest
from ledger.records.quantities import timestamp
from ledger.records.statement import Statement
from ledger.service import indexer
from ledger.service.instance import Transaction

_ORDER = list(KINDS)
_MISSING_SHOWN = 8


def publish(tx: Transaction, batch: Batch, publisher: str) -> Json:
    """Log whatever in a batch is new. Any refusal must roll the transaction back."""
    return claim_report(batch, log_new(tx, batch, publisher))


def log_new(tx: Transaction, batch: Batch, publisher: str) -> set[tuple[str, str]]:
    """Publish, and return the type and digest of each new entry."""
    stamp = Stamp(publisher, timestamp())
    blobs = _new_blobs(tx, batch)
    distinct = _distinct(batch.records)
    tx.log.preload(
        distinct.keys() | {r.digest for one in batch.records for r in one.manifest.references}
    )
    records = [one for digest, one in distinct.items() if not tx.log.find("record", digest)]
    added = _append(tx, [(stamp.blob(data), None) for data in blobs])
    added += _append(tx, [(stamp.record(one), one.manifest.body) for one in records])
    for record in records:
        tx.facts.remember(record.manifest)
    for record in records:
        _check_record(tx, record, batch.allow_missing)
    for revision, kernel in batch.kernels.items():
        if kernel.digest != tx.facts.kernel_digest(tx.facts.need(revision, IMPLEMENTATION)):
            added.append(admit(tx, stamp.kernel(kernel.digest, revision)))
    for signed in batch.statements:
        if not tx.log.find("statement", signed.digest):
            added.append(_admit_statement(tx, stamp, signed))
    indexer.update(tx, added)
    return {(logged.entry["type"], logged.digest) for logged in added}


def claim_report(batch: Batch, new: set[tuple[str, str]]) -> Json:
    """What a batch added. It takes its share out of `new`, so nothing is counted for two."""
    digests = list(_distinct(batch.records))
    records = {("record", digest) for digest in digests}
    blobs = {("blob", digest) for digest in batch.files}
    added, blobs_added = len(records & new), len(blobs & new)
    new -= records | blobs
    return {
        "added": added,
        "present": len(records) - added,
        "skipped": 0,
        "blobsAdded": blobs_added,
        "records": digests,
        "statements": [signed.digest for signed in batch.statements],
    }


def admit(tx: Transaction, new: Json, body: bytes | None = None) -> Logged:
    """Append an entry that needs authority, and judge it in place as any auditor will."""
    (logged,) = _append(tx, [(new, body)])
    if new["topic"] == entry.ROOT_TOPIC:
        tx.look_again()
    admission.check(tx.facts, logged)
    return logged


def _append(tx: Transaction, additions: Sequence[tuple[Json, bytes | None]]) -> list[Logged]:
    for new, _ in additions:
        entry.validate(new)
    return tx.log.append(additions)


def _distinct(records: Sequence[Record]) -> dict[str, Record]:
    """The first of each digest, with whatever is referred to before what refers to it."""
    first: dict[str, Record] = {}
    for record in sorted(records, key=lambda one: _ORDER.index(one.manifest.kind)):
        first.setdefault(record.manifest.digest, record)
    return first


def _new_blobs(tx: Transaction, batch: Batch) -> list[bytes]:
    by_digest = dict(batch.files)
    if any(len(data) > MAX_BLOB_BYTES for data in by_digest.values()):
        raise TooLarge(f"a blob holds at most {MAX_BLOB_BYTES} bytes")
    for digest in [digest for digest in by_digest if tx.facts.taken_down(digest)]:
        # A kernel chooses its log, so refusing that would let it suppress its own verdict.
        if not any(signed.kind == "rerun" for signed in batch.statements):
            raise Forbidden(f"the bytes of {digest} were taken down, and cannot be added again")
        del by_digest[digest]
    tx.log.preload(by_digest)
    tx.log.unsaved_blobs |= by_digest  # Those already logged too, which mends a damaged copy.
    return [data for digest, data in by_digest.items() if not tx.log.find("blob", digest)]


def _check_record(tx: Transaction, record: Record, allow_missing: bool) -> None:
    held = record.manifest
    with located(f"{held.kind} {held.name}"):
        missing = _missing(tx, held)
        if missing and not allow_missing:
            raise Invalid(
                f"it names records that are not held: {', '.join(missing[:_MISSING_SHOWN])}; "
                "add them too, or pass --allow-missing"
            )
        if record.provenance:
            with located("provenance"):
                credited = tx.facts.document(record.provenance, "provenance")["source"]["slug"]
            if credited != record.source:
                raise Forbidden(f"its provenance credits {credited}, which is not its source")
        if held.kind == RUN and tx.facts.spans_operations(held):
            raise Invalid("its implementation and its workload belong to different operations")


def _missing(tx: Transaction, held: Manifest) -> list[str]:
    missing = []
    for reference in held.references:
        found = tx.log.find("record", reference.digest)
        if found is None:
            missing.append(reference.digest)
        elif (kind := found.entry["kind"]) not in reference.kinds:
            raise Invalid(f"{reference.digest} is a {kind}, not a {' or '.join(reference.kinds)}")
    return missing


def _admit_statement(tx: Transaction, stamp: Stamp, signed: Statement) -> Logged:
    with located(f"{signed.kind} statement"):
        logged = admit(tx, stamp.statement(signed), signed.body)
    if signed.kind == "rerun" and (lease := tx.log.at(signed.predicate["lease"]["index"])):
        job = tx.queue.get(lease.entry["job"])
        if job and job.state != "done":
            tx.queue.update(job.id, state="done", run=signed.subject, expires_at=None)
    return logged
