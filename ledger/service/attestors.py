"""An attestor's access to a ledger in a folder."""

from ledger.core.canonical import sha256
from ledger.core.errors import CouldNotCheck, Forbidden, Invalid
from ledger.core.keys import PublicKey
from ledger.protocol.replies.jobs import Lease
from ledger.protocol.requests import LeaseOffer
from ledger.records.batch import Batch, Record
from ledger.records.manifest import RUN
from ledger.records.predicates import RerunResult
from ledger.service.instance import Instance
from ledger.service.read import matching
from ledger.service.write import reruns
from ledger.service.write.publish import publish


class EmbeddedAttestor:
    """Implements `AttestorBackend`."""

    def __init__(
        self, instance: Instance, key: PublicKey, seconds: float = reruns.LEASE_SECONDS
    ) -> None:
        self._instance = instance
        self._key = key
        self._seconds = seconds

    def lease(self, offer: LeaseOffer) -> Lease | None:
        return self.take_job(offer) if self.has_work(offer) else None

    def has_work(self, offer: LeaseOffer) -> bool:
        """Asked first, so that an idle attestor takes no lock."""
        LeaseOffer.parse(offer.to_json())  # The same limits as over HTTP.
        with self._instance.read() as tx:
            return matching.has_work(tx, self._key, offer)

    def take_job(self, offer: LeaseOffer) -> Lease | None:
        with self._instance.write() as tx:
            return reruns.lease(tx, self._key, offer, self._seconds)

    def wait(self, offer: LeaseOffer) -> bool:
        """A folder cannot wake anyone, and is cheap to ask again."""
        return True

    def renew(self, job_id: int) -> None:
        with self._instance.write() as tx:
            reruns.renew(tx, self._key, job_id, self._seconds)

    def deliver(self, batch: Batch) -> None:
        if [(signed.kind, signed.signer) for signed in batch.statements] != [("rerun", self._key)]:
            raise Invalid("an attestor delivers one rerun statement of its own")
        _check_only_its_run(batch)
        with self._instance.write() as tx:
            # After a restore its lease may yet be recovered, so the result must not be refused.
            if (leased_at := batch.statements[0].says(RerunResult).lease.index) >= tx.log.size():
                raise CouldNotCheck(
                    f"the log ends before this result's lease, entry {leased_at}. If it was "
                    "restored from a backup, its operator must run `kledger recover`"
                )
            publish(tx, batch, reruns.attestor_name(self._key))


def _check_only_its_run(batch: Batch) -> None:
    """An attestor's key is no token: it publishes its run and what that names, and no more."""
    (signed,) = batch.statements
    named = {signed.subject, *(case.run for case in signed.says(RerunResult).cases or ())}
    runs = [
        r.manifest for r in batch.records if r.manifest.digest in named and r.manifest.kind == RUN
    ]
    records = {digest for run in runs for digest in (run.digest, run.environment, run.protocol)}
    blobs = {digest for run in runs for digest in run.named_blobs}
    if (
        batch.kernels
        or any(r != Record(r.manifest) or r.manifest.digest not in records for r in batch.records)
        or any(sha256(data) not in blobs for data in batch.blobs)
    ):
        raise Forbidden(
            "an attestor delivers only its run, with its environment, protocol, samples and log"
        )
