"""Makes what the ledger needs to log one rerun.

The ledger's code that this calls may refuse a result. It cannot change what was signed, so the
harness digest need not cover it.
"""

from attestor.daemon import protocols, signing
from attestor.harness.verdict import Verdict
from attestor.problems.problem import Problem
from ledger.core.canonical import Json
from ledger.protocol.replies.jobs import Lease
from ledger.records import manifest, statement
from ledger.records.batch import Batch, Record
from ledger.records.names import slugify
from ledger.records.quantities import timestamp


def signed(
    signer: signing.Signer, lease: Lease, verdict: Verdict, problem: Problem | None = None
) -> Batch:
    rerun = signer.sign(lease, verdict, timestamp(), problem)
    product, name = signer.device.hardware["product"], f"rerun-{lease['index']}"
    title = f"Rerun on {product}"[:180]
    records = [
        _record(rerun.environment, slugify(product), product),
        *(
            _record(run, f"{name}-case-{number}", f"{title}, case {number}")
            for number, run in enumerate(rerun.case_runs)
        ),
        _record(rerun.run, name, title),
    ]
    # A ledger that admitted this harness by its digest lacks the protocol's record. Release 0.1.0
    # cannot admit one so, and would refuse the record; its leases name no policy.
    if "policy" in lease:
        records.insert(0, Record(manifest.parse(protocols.record(protocols.timing_of(verdict)))))
    return Batch(records, rerun.blobs, [statement.verify(rerun.envelope.to_json())])


def _record(identity: Json, name: str, title: str) -> Record:
    return Record(manifest.parse(identity | {"metadata": {"name": name, "title": title}}))
