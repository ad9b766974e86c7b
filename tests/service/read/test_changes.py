"""Every change of standing is explained on the page, by `show`, and in the feed."""

import contextlib
from xml.etree import ElementTree

import pytest

from ledger import verify_proof
from ledger.core.canonical import sha256
from ledger.core.errors import CouldNotCheck, Gone, Invalid
from ledger.protocol.requests import CorrectionRequest, ReportRequest
from ledger.records.batch import Batch, Record
from ledger.records.entry import StatementEntry
from ledger.replication import mirror
from ledger.replication.source import open_source
from ledger.service.auth.callers import Caller
from ledger.service.embedded import EmbeddedBackend
from ledger.service.instance import Instance
from tests.support import boards, examples
from tests.support.commands import kledger
from tests.support.lab import HARNESS_DIGEST
from tests.support.scene import HOSTILE, Page, publish

ATOM = "{http://www.w3.org/2005/Atom}"
CHANGES = {
    "revoked a key of alpha as compromised": lambda lab, by, run: lab.revoke(by, voidFrom=0),
    "because the root retracted it": lambda lab, by, run: lab.correct("retract", run),
    "made the harness void": lambda lab, by, run: lab.root_says(
        "withdrawal", HARNESS_DIGEST, reason="test", void=True
    ),
    "was taken down": lambda lab, by, run: lab.correct("takedown", sha256(examples.CODE)),
    "Retracted with its implementation": lambda lab, by, run: lab.correct(
        "retract", examples.revision().digest
    ),
}


def titles(web, ref):
    feed = ElementTree.fromstring(web.get(f"/feeds/{ref}.atom").content)
    return [entry.findtext(f"{ATOM}title") for entry in feed.iter(f"{ATOM}entry")]


@pytest.mark.parametrize("what", CHANGES)
def test_a_change_has_its_reason_and_its_statement(lab, web, what):
    claim, unrelated, attestor = lab.claim(), lab.claim(revision=publish(lab, b"#")), lab.attestor()
    rerun = attestor.rerun(claim)
    statement = CHANGES[what](lab, attestor, rerun)
    (change,) = lab.ledger.show(claim)["changes"]
    assert (what in change["what"], change["statement"], change["reason"]) == (
        True,
        statement,
        "test",
    )
    for page in (Page(web.get(f"/runs/{run}")) for run in (claim, rerun)):
        assert what in page.text
        assert f"/log?cursor={change['index'] + 1}#entry-{change['index']}" in page.values("href")
    assert "No attestor has rerun it" not in web.get(f"/runs/{claim}").text
    assert what in kledger("show", claim, "--ledger", lab.path).out
    assert what in titles(web, claim)[0]
    assert lab.ledger.show(unrelated)["changes"] == []


def test_a_lifted_dispute_is_explained_and_a_retired_key_changes_nothing(lab):
    claim, attestor = lab.claim(), lab.attestor()
    lab.correct("lift", attestor.rerun(claim, status="incorrect_numerical"))
    lab.revoke(attestor)
    for ref in (claim, "twice"):
        assert ["lifted the dispute" in c["what"] for c in lab.ledger.show(ref)["changes"]] == [
            True
        ]


def test_advice_never_suggests_what_cannot_help(lab):
    claim = lab.claim()
    lab.correct("takedown", sha256(examples.CODE))
    step = lab.backend.run(claim)["nextStep"]
    assert (step["command"], "taken down" in step["text"]) == (None, True)


def test_whoever_follows_a_kernel_its_operation_or_its_project_hears_of_a_dispute(lab, web):
    lab.backend.publish(Batch([Record(examples.revision(), project="doubling")]))
    claim = lab.claim()
    lab.attestor().rerun(claim, status="incorrect_numerical")
    publish(lab, b"#", HOSTILE)
    for ref in (claim, "twice", "double", "doubling"):
        ref = examples.revision().digest if ref == "twice" else ref
        assert [title.startswith("Disputed: ") for title in titles(web, ref)].count(True) == 1, ref
    assert titles(web, "double")[0].startswith(f"Published: {HOSTILE[:-1]}")
    assert web.get("/feeds/nothing.atom").status_code == 404


@pytest.mark.parametrize(("hardware", "case"), [(examples.L4, 1), (examples.H100, 0)])
def test_a_feed_does_not_call_a_claim_disputed_by_other_work(lab, web, hardware, case):
    claim = lab.claim(hardware=hardware, workloadDigest=examples.CASES[1].digest)
    lab.attestor().rerun(claim, status="incorrect_numerical", case=case)
    assert not lab.verified(claim)["disputed"]
    assert titles(web, claim)[0].startswith("Rerun: ")
    assert titles(web, examples.revision().digest)[0].startswith("Disputed: ")


@pytest.mark.parametrize("is_its_rerun", [False, True])
@pytest.mark.parametrize(
    ("hardware", "case", "told"),
    [(examples.L4, 1, 0), (examples.H100, 0, 0), (examples.H100, 1, 1)],
)
def test_a_run_is_told_only_of_a_lifted_dispute_that_it_had(
    lab, hardware, case, told, is_its_rerun
):
    claim = lab.claim(hardware=hardware, workloadDigest=examples.CASES[1].digest)
    rerun = claim if is_its_rerun else examples.revision().digest
    wrong = lab.attestor().rerun(rerun, status="incorrect_numerical", case=case)
    assert lab.verified(claim)["disputed"] == bool(told)
    lab.correct("lift", wrong)
    assert len(lab.ledger.show(claim)["changes"]) == told


def test_a_run_is_not_told_that_a_wrong_rerun_on_another_gpu_stopped_counting(lab):
    claim = lab.claim(hardware=examples.L4, workloadDigest=examples.CASES[1].digest)
    wrong = lab.attestor().rerun(examples.revision().digest, status="incorrect_shape", case=1)
    lab.correct("retract", wrong)
    assert lab.ledger.show(claim)["changes"] == []


def test_a_feed_does_not_call_a_revision_disputed_on_a_case_that_is_no_longer_bound(lab, web):
    boards.catalogue(lab, *boards.CASES)
    boards.admit(lab, boards.HALVE)
    revision = examples.revision(operation={"specDigest": boards.OPERATION.digest})
    lab.add(revision, blobs=[examples.CODE])
    lease = (attestor := lab.attestor()).lease(revision.digest, case=1)
    attestor.report(lease, (boards.HALVE.cases[1].digest, "incorrect_shape"))
    assert titles(web, revision.digest)[0].startswith("Disputed: ")
    boards.admit(lab, boards.HALVE, refuse=[boards.CASES[1].digest])
    assert not lab.verified(revision.digest)["disputed"]
    assert titles(web, revision.digest)[0].startswith("Rerun: ")


@pytest.mark.parametrize("lab", [1], indirect=True)
def test_under_policy_1_only_runs_are_told_of_disputes(lab, web):
    claim, revision = lab.claim(), examples.revision().digest
    wrong = lab.attestor().rerun(claim, status="incorrect_numerical")
    assert [lab.verified(ref)["disputed"] for ref in (claim, revision)] == [True, False]
    told = [titles(web, ref)[0].partition(":")[0] for ref in (claim, revision, "double")]
    assert told == ["Disputed", "Rerun", "Disputed"]
    lab.correct("lift", wrong)
    assert [len(lab.ledger.show(ref)["changes"]) for ref in (claim, revision)] == [1, 0]


def test_a_stranger_cannot_put_a_dispute_in_a_feed_by_another_operation(lab, web):
    lab.admit([boards.HALVE])
    (attestor := lab.attestor()).rerun(lab.claim())
    honest = examples.revision().digest
    misfiled = examples.revision(operation={"specDigest": boards.HALVE.operation.digest})
    lab.add(misfiled, by="stranger")
    before = [titles(web, ref) for ref in (honest, "double")]
    wrong = attestor.rerun(misfiled.digest, status="incorrect_numerical")
    assert [lab.verified(ref)["disputed"] for ref in (honest, misfiled.digest)] == [False, True]
    assert [titles(web, ref) for ref in (honest, "double")] == before
    assert titles(web, misfiled.digest)[0].startswith("Disputed: ")
    lab.correct("lift", wrong)
    assert [len(lab.ledger.show(ref)["changes"]) for ref in (honest, misfiled.digest)] == [0, 1]


def test_the_reason_for_a_withdrawal_can_be_erased_and_the_report_stays_hidden(lab, web, tmp_path):
    claim, holder = lab.claim(), EmbeddedBackend(lab.instance, Caller("reader"))
    report = holder.file_for_holder(ReportRequest(claim, "Withdrawn words."))["statement"]
    withdrawal = holder.correct(CorrectionRequest("hide", report, "A libel."))["statement"]
    with open_source(str(lab.path)) as source:
        mirror.mirror(tmp_path / "copy", source, lab.instance.trust)
    lab.backend.correct(CorrectionRequest("takedown", withdrawal, "A court order."))
    text = web.get(f"/runs/{claim}").text
    assert [words in text for words in ("libel", "Withdrawn words", "court")] == [
        False,
        False,
        True,
    ]
    with pytest.raises(Gone):
        lab.ledger.blob(withdrawal)
    for copy in (tmp_path / "copy", tmp_path / "new-copy"):
        with open_source(str(lab.path)) as source:
            mirror.mirror(copy, source, lab.instance.trust)
        with contextlib.closing(Instance.open(copy)) as opened, opened.read() as tx:
            assert tx.log.find(StatementEntry, withdrawal).body is None


def test_a_retraction_outlasts_the_takedown_of_its_reason(lab, web):
    claim = lab.claim()
    retraction = lab.ledger.retract(claim, reason="A libel.")["statement"]
    takedown = lab.backend.correct(CorrectionRequest("takedown", retraction, "Unlawful."))
    assert "libel" not in web.get(f"/runs/{claim}").text + str(lab.backend.citation(claim))
    proof = lab.ledger.proof(claim)
    assert verify_proof(proof, lab.ledger.trust())["lifecycle"] == "retracted"
    del next(item for item in proof["entries"] if item["entry"]["digest"] == retraction)["body"]
    with pytest.raises(Invalid, match="no envelope"):
        verify_proof(proof, lab.ledger.trust())
    with pytest.raises(Invalid, match="root's own statements"):
        lab.correct("takedown", takedown["statement"])


def test_a_retraction_that_lost_its_body_is_damage_and_no_reprieve(lab):
    claim = lab.claim()
    lab.ledger.retract(claim, reason="Wrong.")
    with lab.instance.write() as tx:
        tx.log.erase_body(tx.log.size() - 1)
    lab.damaged = True
    with pytest.raises(CouldNotCheck, match="lost its body"):
        lab.ledger.show(claim)
    assert lab.fsck()


@pytest.mark.parametrize("lab", [1], indirect=True)
def test_policy_1_takes_no_correction_down(lab):
    retraction = lab.ledger.retract(lab.claim(), reason="x")["statement"]
    with pytest.raises(Invalid, match="needs policy 2"):
        lab.correct("takedown", retraction)
