"""A real ledger with real keys, whose attestors sign whatever figures a test chooses.

Everything but the harness is the product's own code. `force` lets the ledger lie: it logs and
signs entries that publishing would refuse.
"""

import dataclasses
import itertools

from attestor.contract import Device, Samples, Verdict
from attestor.identity import PROTOCOL
from attestor.signing import Signer
from ledger.api import Ledger
from ledger.core.canonical import digest_of
from ledger.core.keys import PrivateKey
from ledger.records import manifest, statement, submission
from ledger.records.admissions import HarnessOffer, ProblemOffer
from ledger.records.batch import Batch, Record
from ledger.records.entry import Stamp
from ledger.records.kernel import file_list
from ledger.records.quantities import timestamp
from ledger.service import founding, fsck, root
from ledger.service.access import OPERATOR, Caller
from ledger.service.embedded import Embedded, EmbeddedAttestor
from tests.support import examples

PROBLEM = ProblemOffer(
    "double", examples.OPERATION, examples.SUITE, examples.CASES, 1, {"reference.py": b"# twice\n"}
)
HARNESS = HarnessOffer(manifest.parse(PROTOCOL), {"judge.py": b"# a harness\n"})
HARNESS_DIGEST = digest_of(file_list(HARNESS.files))
EMPTY_BOUND_NS = 30_000

_serial = itertools.count(1)


class Lab:
    def __init__(self, folder, origin="ledger.test/lab", storage=None):
        self.folder = folder
        self.path = folder / "ledger"
        self.origin = origin
        self.instance = founding.found(self.path, origin, storage)
        root.admit(self.instance, [PROBLEM], HARNESS)
        self.backend = Embedded(self.instance)
        self.ledger = Ledger(self.backend)
        self.damaged = False

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.instance.close()

    def fsck(self):
        return fsck.fsck(self.instance)["problems"]

    def size(self):
        return self.backend.about()["treeSize"]

    def level(self, ref):
        return self.ledger.show(ref)["evidence"]["level"]

    def outcomes(self, ref):
        return [rerun["outcome"] for rerun in self.ledger.show(ref)["reruns"]]

    def add(self, *manifests, blobs=(), by=OPERATOR, **options):
        batch = Batch([Record(held) for held in manifests], blobs, **options)
        return Embedded(self.instance, Caller(by)).publish(batch)

    def claim(self, ns=100_000, hardware=examples.H100, by=OPERATOR, **changes):
        """Publish a fresh claim about the example kernel, and return its digest."""
        revision = changes.pop("revision", None) or examples.revision()
        environment = examples.environment(hardware)
        spec = {
            "implementationDigest": revision.digest,
            "protocolDigest": submission.CLAIM_PROTOCOL.digest,
            "environmentDigest": environment.digest,
            "observedAt": f"2026-01-01T00:00:00.{next(_serial):06}Z",
        }
        run = examples.run(ns, **spec | changes)
        protocols = submission.CLAIM_PROTOCOL, examples.PROTOCOL
        self.add(revision, environment, *protocols, run, blobs=[examples.CODE], by=by)
        return run.digest

    def attestor(self, operator="alpha", hardware=examples.H100, device=None, granted=True):
        made = Attestor(
            self, PrivateKey(), Device("cuda", device or f"GPU-{next(_serial)}", hardware)
        )
        if granted:
            products = [hardware["product"]]
            root.grant_attestor(self.instance, made.key.public, operator, products, "namespaces")
        return made

    def root_says(self, kind, subject, **fields):
        with self.instance.write() as tx:
            return root.say(self.instance, tx, kind, subject, fields)

    def revoke(self, attestor, **fields):
        key = attestor.key.public
        return self.root_says(
            "revocation", root.key_subject(key), key=str(key), reason="test", **fields
        )

    def correct(self, action, subject, **fields):
        return self.root_says("correction", subject, action=action, reason="test", **fields)

    def sign(self, key, kind, subject, /, **fields):
        return statement.sign(key, self.origin, kind, subject, fields)

    def force(self, batch=None, entries=()):
        """Log a batch, or raw entries with their bodies, with no check at all."""
        self.damaged = True
        batch, stamp = batch or Batch(), Stamp("liar", timestamp())
        with self.instance.write() as tx:
            for data in batch.blobs:
                self.instance.blobs.put(data)
            additions = [(stamp.blob(data), None) for data in batch.blobs]
            additions += [(stamp.record(record), record.manifest.body) for record in batch.records]
            additions += [(stamp.statement(signed), signed.body) for signed in batch.statements]
            return tx.log.append([*additions, *entries])


class Attestor:
    def __init__(self, lab, key, device):
        self.lab, self.key, self.device = lab, key, device
        self.desk = EmbeddedAttestor(lab.instance, key.public)
        self.offer = {
            "hardware": device.hardware,
            "isolation": "namespaces",
            "harness": HARNESS_DIGEST,
        }

    def lease(self, ref, **options):
        self.lab.ledger.rerun(ref, on=self.device.hardware["product"], **options)
        return self.desk.lease(self.offer)

    def result(self, lease, ns=100_000, status="passed", hidden_ns=0):
        """A signed answer to a lease. `hidden_ns` is time that only the bound shows."""
        times = [ns - 10, ns, ns + 10]
        bounds = [time + EMPTY_BOUND_NS + hidden_ns for time in times]
        samples = Samples(times, bounds, EMPTY_BOUND_NS) if status == "passed" else None
        log = f"log {next(_serial)}".encode()
        verdict = Verdict(status, "", "seed", "namespaces", {}, {}, samples=samples, log=log)
        return Signer(self.key, self.lab.origin, self.device, HARNESS_DIGEST).sign(lease, verdict)

    def rerun(self, ref, ns=100_000, status="passed", hidden_ns=0, **options):
        """Rerun a claim or a revision, and return the digest of the new run."""
        result = self.result(self.lease(ref, **options), ns, status, hidden_ns)
        self.desk.deliver(result)
        return result.statements[0].subject

    def altered(self, result, key=None, run=None, **terms):
        """The same result with some of its run's fields or its terms changed, signed again."""
        (signed,) = result.statements
        *others, last = result.records
        made = manifest.build(manifest.RUN, "altered", last.manifest.spec | (run or {}))
        key = key or self.key
        terms = signed.predicate | {"signer": str(key.public)} | terms
        terms = {name: value for name, value in terms.items() if value is not None}
        again = self.lab.sign(key, "rerun", made.digest, **terms)
        return dataclasses.replace(result, records=[*others, Record(made)], statements=[again])
