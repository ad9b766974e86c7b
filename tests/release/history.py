"""A ledger's short life, in which it logs every kind of entry and statement that it can.

Keys, signatures and files are the product's own. The devices and the times are made up.
"""

import dataclasses

from attestor.cli.describe import offer
from attestor.daemon.outbox import Outbox
from attestor.problems import library
from ledger.core.canonical import sha256
from ledger.core.keys import PrivateKey
from ledger.core.note import Verifier
from ledger.local.keyfiles import create
from ledger.protocol.requests import CorrectionRequest, NoteRequest, ReportRequest
from ledger.records import samples
from ledger.records.admissions import ProblemOffer
from ledger.records.batch import Batch, Record
from ledger.records.build import Build
from ledger.records.kernel import Kernel
from ledger.records.states import NOTE_TYPES
from ledger.service.admin import rotation
from ledger.service.auth.callers import Caller
from ledger.service.embedded import EmbeddedBackend
from ledger.service.write import corrections
from ledger.witness.cosigner import Cosigner
from tests.importers import samples as files
from tests.support import examples, reports, speedups, wheels
from tests.support.commands import kledger
from tests.support.lab import HARNESS, SEALED


def live(lab, inputs):
    """Return the claim that ends up `replicated`. `inputs` is a folder for files to import."""
    publish(lab, inputs)
    alpha, beta = lab.attestor("alpha"), lab.attestor("beta")
    claim = lab.claim()
    alpha.rerun(claim)
    rotation.rotate(lab.instance, "log")
    rotation.rotate(lab.instance, "root")
    beta.rerun(claim, 101_000)
    lab.revoke(beta)
    rerun(lab, alpha)
    remark(lab, claim)
    correct(lab)
    withdraw(lab)
    lose_keys(lab)
    maintain(lab, alpha, inputs)
    seal(lab, alpha)
    leave_work(lab, alpha)
    return claim


def publish(lab, inputs):
    lab.admit([ProblemOffer.parse(offer(library.find("histogram_v2")))])
    assert kledger("admit", files.PROBLEM, "--ledger", lab.path, "--json").ok["admitted"]
    lab.add(*examples.one_of_each())
    lab.add(examples.run(name="incomplete", workloadDigest=sha256(b"absent")), allow_missing=True)
    lab.ledger.import_("kernelbot", files.save(inputs / "rows.csv", files.table(files.ROW)))
    traces = {"definition": files.DEFINITION, "solution": files.SOLUTION, "trace": files.TRACE}
    lab.ledger.import_("traces", *(files.save(inputs / f"{n}.json", v) for n, v in traces.items()))
    unfixed, kernel = examples.revision(None, "fixed-later"), Kernel.single(b"# fixed later\n")
    blobs = [*kernel.files.values(), kernel.document.body]
    imported = Record(unfixed, source="catalogue")
    lab.backend.publish(Batch([imported], blobs, kernels={unfixed.digest: kernel.document}))


def rerun(lab, attestor):
    """The other outcomes, each on a kernel of its own so that no dispute spreads."""
    attestor.rerun(claim_on(lab, "verified"))
    attestor.rerun(claim_on(lab, "differs"), 200_000)
    attestor.rerun(claim_on(lab, "failed"), status="compile_error")
    attestor.rerun(claim_on(lab, "inconclusive"), status="incomplete_evidence")
    attestor.rerun(claim_on(lab, "disputed"), status="incorrect_numerical")
    attestor.rerun(claim_on(lab, "elsewhere", hardware=examples.L4))
    attestor.rerun(claim_on(lab, "unknown-protocol", protocolDigest=examples.PROTOCOL.digest))
    wrong = attestor.rerun(claim_on(lab, "lifted"), status="incorrect_numerical")
    lab.backend.correct(CorrectionRequest("lift", wrong, "The reference was at fault."))


def remark(lab, claim):
    key, holder = PrivateKey(), EmbeddedBackend(lab.instance, Caller("reader"))
    measured = {
        "author": "a reader",
        "evidenceUrl": "https://example.org/notes",
        "observedNs": 100_000,
        "samples": samples.document([100_000], [130_000], 30_000),
        "environment": examples.environment().spec,
    }
    notes = [
        lab.sign(key, "note", claim, type=kind, body=f"A note: {kind}.", **measured)
        for kind in NOTE_TYPES
    ]
    report = lab.sign(key, "report", claim, body="A signed report.")
    for signed in (*notes, report):
        lab.backend.remark(signed)
    withdrawal = {"action": "hide", "reason": "Withdrawn by its author."}
    lab.backend.remark(lab.sign(key, "correction", notes[1].digest, **withdrawal))
    lab.backend.correct(CorrectionRequest("hide", notes[2].digest, "Off topic."))
    lab.backend.correct(CorrectionRequest("takedown", notes[3].digest, "A legal request."))
    lab.backend.correct(CorrectionRequest("resolve", report.digest, "Looked into."))
    holder.file_for_holder(NoteRequest(claim, "reproduced", "Filed by form."))
    vouched = holder.file_for_holder(ReportRequest(claim, "Filed by form."))["statement"]
    holder.correct(CorrectionRequest("hide", vouched, "Withdrawn by its author."))


def correct(lab):
    author = EmbeddedBackend(lab.instance, Caller("author"))
    retracted, old, new = (claim_on(lab, name, by="author") for name in ("mistake", "old", "new"))
    author.correct(CorrectionRequest("retract", retracted, "The wrong unit."))
    author.correct(CorrectionRequest("supersede", old, "Measured again.", new))
    lab.backend.correct(
        CorrectionRequest("retract", claim_on(lab, "removed", by="author"), "Not its author's.")
    )
    claim_on(lab, "amended")
    credit = {"title": "Its true title", "authors": [{"name": "its author"}]}
    corrections.amend(lab.instance, "amended", "Not its publisher's.", "author", None, credit)
    claim_on(lab, "taken-down")
    lab.backend.correct(
        CorrectionRequest("takedown", sha256(code("taken-down")), "A legal request.")
    )


def withdraw(lab):
    broken = dataclasses.replace(HARNESS, files={"judge.py": b"# a broken harness\n"})
    lab.admit(harness=broken)
    lab.root_says("withdrawal", broken.digest, reason="Its timer was wrong.", void=True)


def lose_keys(lab):
    stolen, since = lab.attestor("gamma"), lab.size()
    stolen.rerun(claim_on(lab, "void"))
    lab.revoke(stolen, voidFrom=since)
    rotation.rotate(lab.instance, "registrar")
    since = lab.size()
    void = {"type": "reproduced", "body": "Vouched for by a stolen key."}
    EmbeddedBackend(lab.instance, Caller("reader")).file_for_holder(
        NoteRequest("void-claim", **void)
    )
    rotation.rotate(lab.instance, "registrar", compromised=True, void_from=since)
    rotation.rotate(lab.instance, "log", compromised=True)
    rotation.rotate(lab.instance, "root", compromised=True)


def maintain(lab, attestor, inputs):
    """A library's life: a wheel, a claim from CI, and enough reruns that its proof is packed."""
    adapter, wheel = inputs / "adapter.py", wheels.saved(inputs, {"scanlib.py": "twice = 2"})
    adapter.write_bytes(code("packaged"))
    lab.ledger.submit(adapter, problem="double", packages=[wheel])
    build = Build("https://ci.test", "tiny/norm", "c" * 40, ".github/workflows/bench.yml")
    revision = examples.revision(code("nightly"), "nightly")
    job = EmbeddedBackend(lab.instance, Caller("author", build=build))
    job.publish(Batch([Record(revision)], [code("nightly")]))
    claim = claim_on(lab, "nightly", by="author")
    for night in range(11):
        attestor.rerun(claim, 100_000 + 100 * night)
    card = {"name": "NVIDIA R900", "vendor": "nvidia", "architecture": "sm_140", "memoryGib": 288}
    lab.add_vocabulary(products=[card | {"models": ["R900"]}])


def seal(lab, attestor):
    """A sealed case and suite, a speed-up, and a time that is too short without a seal."""
    lab.trust_to_seal()
    replayed = reports.timed(104_000, call_ns=150_000, sealed=[100_000])
    lease = attestor.lease(claim_on(lab, "sealed"))
    attestor.report(lease, (speedups.CASE, replayed), protocol=SEALED)
    lease = attestor.lease_work(lease["entry"]["implementation"], examples.SUITE.digest)
    cases = [(case.digest, replayed) for case in examples.CASES]
    attestor.report(lease, (examples.SUITE.digest, 100_000), *cases, protocol=SEALED)
    speedups.answer(attestor, attestor.lease(speedups.claim(lab, 1.4)), [139_000, 141_000] * 2)
    lease = attestor.lease(claim_on(lab, "short"))
    attestor.report(lease, (speedups.CASE, reports.timed(20_000)), unsealed="it synchronises")


def leave_work(lab, attestor):
    """What an upgrade may interrupt: a result that was not delivered, and a queued job."""
    create(lab.path / "keys" / "attestor.pem", key=attestor.key)
    result = attestor.result(attestor.lease(claim_on(lab, "undelivered")))
    Outbox(lab.path / "keys" / "attestor.outbox").keep(result)
    lab.ledger.rerun(claim_on(lab, "queued"))


def cosign(lab, memory):
    """Have a new witness cosign the log as it stands, and return that witness."""
    with lab.instance.write() as tx:
        checkpoint, signed = tx.checkpoint()
        log = Verifier(lab.origin, rotation.in_force(tx, "log")[0])
        witness = Cosigner("witness.test", PrivateKey(), [log], memory)
        line = witness.add_checkpoint(f"old 0\n\n{signed}".encode())
        tx.keep_witnessed(signed + line, checkpoint)
    return witness.verifier


def code(name):
    return examples.CODE + f"# {name}\n".encode()


def claim_on(lab, name, by="operator", **changes):
    revision = examples.revision(code(name), name)
    lab.add(revision, blobs=[code(name)], by=by)
    return lab.claim(revision=revision, by=by, name=f"{name}-claim", **changes)
