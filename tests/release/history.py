"""A ledger's short life, in which it logs every kind of entry and statement that it can.

Keys, signatures and files are the product's own. The devices and the times are made up.
"""

from attestor import problems
from attestor.cli.describe import offer
from attestor.outbox import Outbox
from ledger.audit.witness import Cosigner
from ledger.core.canonical import sha256
from ledger.core.keys import PrivateKey
from ledger.core.note import Verifier
from ledger.keyfiles import create
from ledger.records import samples, statement
from ledger.records.admissions import ProblemOffer
from ledger.records.batch import Batch, Record
from ledger.records.kernel import Kernel
from ledger.service import corrections, root, rotation
from ledger.service.access import Caller
from ledger.service.embedded import Embedded
from tests.importers import samples as files
from tests.support import examples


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
    lose_keys(lab)
    leave_work(lab, alpha)
    return claim


def publish(lab, inputs):
    admitted = [offer(problems.find(name)) for name in ("histogram_v2", str(files.PROBLEM))]
    root.admit(lab.instance, list(map(ProblemOffer.parse, admitted)), None)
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
    lab.backend.correct("lift", wrong, "The reference was at fault.", None)


def remark(lab, claim):
    key, holder = PrivateKey(), Embedded(lab.instance, Caller("reader"))
    measured = {
        "author": "a reader",
        "evidenceUrl": "https://example.org/notes",
        "observedNs": 100_000,
        "samples": samples.document([100_000], [130_000], 30_000),
        "environment": examples.environment().spec,
    }
    notes = [
        lab.sign(key, "note", claim, type=kind, body=f"A note: {kind}.", **measured)
        for kind in statement.NOTE_TYPES
    ]
    report = lab.sign(key, "report", claim, body="A signed report.")
    for signed in (*notes, report):
        lab.backend.remark(signed)
    withdrawal = {"action": "hide", "reason": "Withdrawn by its author."}
    lab.backend.remark(lab.sign(key, "correction", notes[1].digest, **withdrawal))
    lab.backend.correct("hide", notes[2].digest, "Off topic.", None)
    lab.backend.correct("takedown", notes[3].digest, "A legal request.", None)
    lab.backend.correct("resolve", report.digest, "Looked into.", None)
    holder.vouch("note", claim, {"type": "reproduced", "body": "Filed by form."})
    vouched = holder.vouch("report", claim, {"body": "Filed by form."})["statement"]
    holder.correct("hide", vouched, "Withdrawn by its author.", None)


def correct(lab):
    author = Embedded(lab.instance, Caller("author"))
    retracted, old, new = (claim_on(lab, name, by="author") for name in ("mistake", "old", "new"))
    author.correct("retract", retracted, "The wrong unit.", None)
    author.correct("supersede", old, "Measured again.", new)
    lab.backend.correct("retract", claim_on(lab, "removed", by="author"), "Not its author's.", None)
    claim_on(lab, "amended")
    credit = {"title": "Its true title", "authors": [{"name": "its author"}]}
    corrections.amend(lab.instance, "amended", "Not its publisher's.", "author", None, credit)
    claim_on(lab, "taken-down")
    lab.backend.correct("takedown", sha256(code("taken-down")), "A legal request.", None)


def lose_keys(lab):
    stolen, since = lab.attestor("gamma"), lab.size()
    stolen.rerun(claim_on(lab, "void"))
    lab.revoke(stolen, voidFrom=since)
    rotation.rotate(lab.instance, "registrar")
    since = lab.size()
    void = {"type": "reproduced", "body": "Vouched for by a stolen key."}
    Embedded(lab.instance, Caller("reader")).vouch("note", "void-claim", void)
    rotation.rotate(lab.instance, "registrar", compromised=True, void_from=since)
    rotation.rotate(lab.instance, "log", compromised=True)
    rotation.rotate(lab.instance, "root", compromised=True)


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
