"""A ledger in this process: each use case in its own transaction."""

from collections.abc import Collection, Sequence

from ledger.backend import MAX_PAGE, checked_digest
from ledger.core.canonical import Json, sha256
from ledger.core.errors import Forbidden, Gone, Invalid, NotFound
from ledger.core.keys import PublicKey
from ledger.policy.facts import check_intact
from ledger.records import manifest, schema
from ledger.records.batch import Batch, Record
from ledger.records.entry import ROOT_TOPIC, Logged
from ledger.records.manifest import IMPLEMENTATION, KINDS, RUN
from ledger.records.statement import Statement
from ledger.service import (
    citations,
    comparing,
    corrections,
    listing,
    references,
    remarks,
    replies,
    reruns,
    views,
)
from ledger.service.access import Caller
from ledger.service.instance import Instance, Transaction
from ledger.service.publish import publish
from ledger.store.jobs import STATES


class Embedded:
    """Implements `Backend`."""

    def __init__(self, instance: Instance, caller: Caller | None = None) -> None:
        self.instance = instance
        self.caller = caller or Caller()

    def close(self) -> None:
        self.instance.close()

    def about(self) -> Json:
        with self.instance.read() as tx:
            authority = tx.facts.authority
            latest = {problem.name: problem for problem in authority.problems.values()}
            return {
                "trust": authority.trust_file().to_json(),
                "treeSize": tx.log.size(),
                "problems": [views.problem(problem) for problem in latest.values()],
                "attestors": [
                    views.attestor(g) for g in authority.grants.values() if g.role == "attestor"
                ],
            }

    def root_chain(self) -> list[Logged]:
        with self.instance.read() as tx:
            return list(tx.log.filed(ROOT_TOPIC))

    def publish(self, batch: Batch) -> Json:
        self.caller.check_batch(batch)
        with self.instance.write(dry_run=batch.dry_run) as tx:
            return publish(tx, batch, self.caller.name)

    def attach(self, data: bytes, dry_run: bool) -> Json:
        self.caller.require("publish")
        digest = sha256(data)
        with self.instance.write(dry_run=dry_run) as tx:
            naming = sorted(tx.index.linked_to([digest]))
            if not naming:
                raise NotFound(
                    f"no held record names these bytes ({digest}). They are hashed exactly: "
                    "a changed line ending makes another file"
                )
            added = publish(tx, Batch(blobs=[data]), self.caller.name)["blobsAdded"]
            return {
                "added": added,
                "present": 1 - added,
                "skipped": 0,
                "blob": digest,
                "records": naming,
            }

    def remark(self, signed: Statement) -> Json:
        self.caller.require("note")
        withdraws = signed.kind == "correction" and not signed.in_root_chain
        if "onBehalfOf" in signed.predicate or not (withdraws or signed.kind in ("note", "report")):
            raise Invalid("expected a note, a report or a withdrawal, signed by its author")
        with self.instance.write() as tx:
            publish(tx, Batch(statements=[signed]), self.caller.name)
        return {"statement": signed.digest}

    def vouch(self, kind: str, ref: str, terms: Json) -> Json:
        """File a note or a report for a token's holder, who has no key: the registrar signs it."""
        self.caller.require("note")
        with self.instance.write() as tx:
            subject = references.resolve(tx, ref)
            digest = corrections.vouch(self.instance, tx, self.caller, kind, subject, terms)
        return {"statement": digest, "subject": subject}

    def correct(self, action: str, ref: str, reason: str, replacement: str | None) -> Json:
        return corrections.correct(self.instance, self.caller, action, ref, reason, replacement)

    def records(self, kind: str | None, cursor: int | None, limit: int) -> Json:
        with self.instance.read() as tx:
            return listing.records(tx, _among(kind, KINDS), cursor, _page(limit))

    def search(self, query: str, cursor: int | None, limit: int) -> Json:
        with self.instance.read() as tx:
            return listing.search(tx, query, cursor, _page(limit))

    def cohort(self, ref: str, cursor: int | None, limit: int) -> Json:
        with self.instance.read() as tx:
            return listing.cohort(tx, ref, cursor or 0, _page(limit))

    def held(self, digests: Collection[str]) -> dict[str, str]:
        with self.instance.read() as tx:
            return tx.index.held_kinds(digests)

    def resolve(self, ref: str, remark: bool = False) -> str:
        with self.instance.read() as tx:
            if remark:
                return references.resolve_entry(tx, ref, ("note", "report")).digest
            return references.resolve(tx, ref)

    def show(self, ref: str) -> Json:
        with self.instance.read() as tx:
            return views.record(tx, references.resolve(tx, ref))

    def run(self, ref: str, cursor: int | None = None) -> Json:
        with self.instance.read() as tx:
            return replies.run(tx, references.resolve(tx, ref, RUN), cursor or 0)

    def implementation(self, ref: str, source: bool = False, cursor: int | None = None) -> Json:
        with self.instance.read() as tx:
            digest = references.resolve(tx, ref, IMPLEMENTATION)
            return replies.implementation(tx, digest, source, cursor or 0)

    def remarks(self, kind: str, ref: str, cursor: int | None, limit: int) -> Json:
        with self.instance.read() as tx:
            subject = references.resolve(tx, ref)
            return {"subject": subject} | remarks.page(tx, kind, subject, cursor, _page(limit))

    def compare(self, refs: Sequence[str]) -> Json:
        with self.instance.read() as tx:
            return comparing.compare(tx, refs)

    def citation(self, ref: str, size: int | None = None) -> Json:
        with self.instance.read() as tx:
            return citations.citation(tx, references.resolve(tx, ref), size)

    def record(self, digest: str) -> bytes:
        with self.instance.read() as tx:
            return identity_bytes(tx, digest)

    def blob(self, digest: str) -> bytes:
        with self.instance.read() as tx:
            return hashed_bytes(tx, checked_digest(digest))

    def proof(self, ref: str) -> Json:
        with self.instance.read() as tx:
            return tx.proof(references.resolve(tx, ref))

    def request_rerun(self, ref: str, case: int | None, on: str | None, claimless: bool) -> Json:
        self.caller.require("rerun")
        with self.instance.write() as tx:
            return views.job(
                tx.facts, reruns.request(tx, ref, case, on, claimless, self.caller.name)
            )

    def request_unverified(self, after: str) -> Json:
        self.caller.require("moderate")
        with self.instance.write() as tx:
            jobs, last = reruns.request_unverified(tx, after, self.caller.name)
            return {"jobs": [job.id for job in jobs], "next": last}

    def job(self, job_id: int) -> Json:
        with self.instance.read() as tx:
            return views.job(tx.facts, reruns.find(tx, job_id))

    def jobs(self, state: str | None, before: int | None, limit: int) -> list[Json]:
        with self.instance.read() as tx:
            found = tx.queue.page(_among(state, STATES), before, _page(limit))
            return [views.job(tx.facts, job) for job in found]


class EmbeddedAttestor:
    """Implements `AttestorBackend`."""

    def __init__(
        self, instance: Instance, key: PublicKey, seconds: float = reruns.LEASE_SECONDS
    ) -> None:
        self._instance = instance
        self._key = key
        self._seconds = seconds

    def lease(self, offer: Json) -> Json | None:
        schema.validate(offer, "requests#/$defs/lease")
        with self._instance.write() as tx:
            return reruns.lease(tx, self._key, offer, self._seconds)

    def renew(self, job_id: int) -> None:
        with self._instance.write() as tx:
            reruns.renew(tx, self._key, job_id, self._seconds)

    def deliver(self, batch: Batch) -> None:
        if [(signed.kind, signed.signer) for signed in batch.statements] != [("rerun", self._key)]:
            raise Invalid("an attestor delivers one rerun statement of its own")
        _check_only_its_run(batch)
        with self._instance.write() as tx:
            publish(tx, batch, reruns.attestor_name(self._key))


def _among(value: str | None, known: Collection[str]) -> str | None:
    if value is not None and value not in known:
        raise Invalid(f"{value!a:.80} is not one of {', '.join(known)}")
    return value


def _page(limit: int) -> int:
    if not 1 <= limit <= MAX_PAGE:
        raise Invalid(f"a page holds from 1 to {MAX_PAGE} items")
    return limit


def _check_only_its_run(batch: Batch) -> None:
    """An attestor's key is no token: it publishes its run and what that names, and no more."""
    runs = [r.manifest for r in batch.records if r.manifest.digest == batch.statements[0].subject]
    records = {d for run in runs for d in (run.digest, run.spec.get("environmentDigest"))}
    blobs = {digest for run in runs for digest in run.named_blobs}
    if (
        batch.kernels
        or any(r != Record(r.manifest) or r.manifest.digest not in records for r in batch.records)
        or any(sha256(data) not in blobs for data in batch.blobs)
    ):
        raise Forbidden("an attestor delivers only its run, with its environment, samples and log")


def identity_bytes(tx: Transaction, digest: str) -> bytes:
    """Nothing is parsed, so that even a large record costs a server's event loop little."""
    data = manifest.identity_in(tx.facts.entry(checked_digest(digest)).body or b"")
    check_intact(digest, sha256(data))
    return data


def hashed_bytes(tx: Transaction, digest: str) -> bytes:
    """Whatever an entry hashes: a blob, a whole manifest, an envelope or a signed payload."""
    logged = tx.log.with_body(digest) or tx.log.find("statement", digest)
    for subject in (digest, logged.digest if logged else digest):
        if tx.facts.taken_down(subject):
            said = remarks.corrections_of(tx.facts, subject)
            reason = next(each["reason"] for each in said if each["action"] == "takedown")
            raise Gone(f"the bytes of {digest} were taken down: {reason}")
    if tx.log.find("blob", digest):
        return tx.log.blob(digest)
    if logged and logged.body:
        return logged.statement.envelope.payload if logged.digest == digest else logged.body
    if lease := tx.log.find("lease", digest):
        kernel = tx.facts.kernel(tx.facts.need(lease.entry["implementation"]))
        if kernel and kernel.digest == digest:
            return kernel.body
    raise NotFound(f"the ledger holds no bytes with the hash {digest}")
