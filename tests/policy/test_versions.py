"""Each difference between policy 1 and policy 2, on one history before and after `upgrade`."""

import dataclasses

import msgspec
import pytest

from ledger import verify_proof
from ledger.core.canonical import sha256
from ledger.core.errors import CouldNotCheck, Forbidden, Invalid
from ledger.core.keys import PrivateKey
from ledger.policy.corrections import WITHDRAWN
from ledger.protocol.requests import CorrectionRequest
from ledger.records.batch import Batch, Record
from ledger.records.kernel import CompileOptions, Kernel
from ledger.records.submission import CLAIM_PROTOCOL
from ledger.service.auth.callers import Caller
from ledger.service.embedded import EmbeddedBackend
from tests.support import boards, examples
from tests.support.lab import HARNESS, PROBLEM, Lab
from tests.support.liar import RawEntry
from tests.support.reports import timed

CASE, REVISION = examples.CASES[1].digest, examples.revision().digest


@pytest.fixture
def lab(tmp_path, storage):
    with Lab(tmp_path, storage=storage, policy=1) as made:
        yield made
        assert made.damaged or made.fsck() == []


def standing(lab, ref):
    proved = lab.verified(ref)
    return proved["level"], proved["disputed"], proved["refuted"]


def rerun(attestor, ref, *times, **terms):
    lease = attestor.lease(ref)
    return attestor.report(lease, (lease["entry"]["workload"], timed(*times, version=1)), **terms)[
        0
    ]


def test_a_proof_is_checked_by_the_policy_that_it_names(lab):
    claim = lab.claim()
    rerun(lab.attestor(), claim, 100_000)
    old, old_trust = lab.ledger.proof(claim), lab.ledger.trust()
    before = verify_proof(old, old_trust)
    lab.upgrade()
    new, trust = lab.ledger.proof(claim), lab.ledger.trust()
    assert verify_proof(old, trust) == before
    assert (before["policy"], before["level"]) == (1, "verified")
    assert [verify_proof(new, each)["policy"] for each in (old_trust, trust)] == [2, 2]
    for proof, other in ((old, 2), (new, 1)):
        with pytest.raises(Invalid, match=f"names policy {other}"):
            verify_proof(proof | {"version": other, "policy": other}, trust)
        with pytest.raises(Invalid, match="version is that of its policy"):
            verify_proof(proof | {"version": other}, trust)


def test_a_new_trust_file_refuses_a_later_proof_that_hides_the_upgrade(lab):
    claim, attestor = lab.claim(), lab.attestor()
    rerun(attestor, claim, 100_000)
    old = lab.ledger.proof(claim)
    lab.upgrade()
    new = lab.ledger.proof(claim)
    entries = [item for item in new["entries"] if item["index"] in old["verdict"]["entries"]]
    with pytest.raises(Invalid, match="lacks the root statement"):
        verify_proof(
            old | {"checkpoint": new["checkpoint"], "entries": entries}, lab.ledger.trust()
        )


def test_a_policy_is_adopted_once_and_only_if_it_is_known(lab):
    with pytest.raises(CouldNotCheck, match="policy version 3 needs a newer release"):
        lab.root_says("policy", CASE, version=3, shippedProblems=[])
    lab.upgrade()
    size = lab.size()
    with pytest.raises(Invalid, match="already follows policy 2"):
        lab.root_says("policy", CASE, version=2, shippedProblems=[])
    lab.upgrade()
    assert lab.size() == size


def test_until_then_the_log_takes_nothing_that_release_0_1_0_would_call_invalid(lab):
    claim, attestor = lab.claim(), lab.attestor()
    for attempt in (
        lambda: lab.root_says("withdrawal", PROBLEM.digest, reason="broken"),
        lambda: lab.root_says("vocabulary", CASE, pages={"product/1": CASE}),
        lambda: lab.root_says("harness", CASE, protocol=CASE, dialects=["shipped"]),
        lambda: lab.root_says("problem", CASE, **PROBLEM.admission.to_json()),
        lambda: lab.root_says("problems", CASE, pages={"0": CASE}),
        lambda: attestor.report(attestor.lease(claim), (CASE, timed(100_000))),
        lambda: rerun(attestor, lab.claim(), 100_000, smClockMhz=1_410),
        lambda: rerun(attestor, lab.claim(), 100_000, cases=[{"run": CASE}]),
    ):
        with pytest.raises(Invalid, match="needs policy 2"):
            attempt()


def test_policy_1_reads_no_kernel_with_compile_options(lab):
    options = CompileOptions(("-O1",), (), ())
    kernel = Kernel({"submission.py": examples.CODE}, compile_options=options).document
    tree = examples.revision(None, projectRevision={"treeDigest": kernel.digest})
    timing = examples.run().spec["timing"]
    timing |= {"rawSamples": {"uri": "samples", "digest": sha256(examples.CODE)}}
    lab.add(tree, blobs=[kernel.body])
    claim = lab.claim(revision=tree, timing=timing)
    imported = Batch([Record(examples.revision(), source="board")], kernels={REVISION: kernel})
    with pytest.raises(Invalid, match="needs policy 2"):
        lab.backend.publish(imported)
    assert lab.level(claim) == "reported"
    lab.upgrade()
    lab.backend.publish(imported)
    assert lab.level(claim) == "reproducible"


def test_a_revision_shares_the_dispute_of_any_run_of_its_kernel(lab):
    claim, attestor = lab.claim(), lab.attestor()
    rerun(attestor, claim, 100_000)
    (caught,) = attestor.report(
        attestor.lease(REVISION, case=0), (examples.CASES[0].digest, "incorrect_shape")
    )
    assert standing(lab, REVISION) == ("verified", False, None)
    lab.upgrade()
    assert standing(lab, REVISION) == ("reproducible", True, None)
    assert standing(lab, claim) == ("verified", False, None)
    assert "incorrect on case 0 of double" in lab.verified(REVISION)["reasons"][0]
    lab.correct("lift", caught)
    assert standing(lab, REVISION) == ("verified", False, None)


def test_a_file_that_is_wrong_for_one_problem_is_not_disputed_for_another(lab):
    lab.upgrade()
    other = examples.revision(operation={"specDigest": sha256(b"other")})
    claim, attestor = lab.claim(), lab.attestor()
    lab.add(other, allow_missing=True)
    attestor.report(attestor.lease(claim), (CASE, "incorrect_shape"))
    assert (standing(lab, REVISION)[1], standing(lab, other.digest)[1]) == (True, False)


def test_a_refuted_claim_is_marked_and_one_measured_slower_loses_its_rank(lab):
    boast, honest, modest = (lab.claim(ns) for ns in (10_000, 100_000, 500_000))
    attestor = lab.attestor()
    for claim in (modest, boast):
        rerun(attestor, claim, 100_000)

    def ranks():
        return [lab.ledger.show(claim)["rank"] for claim in (boast, honest, modest)]

    assert (ranks(), standing(lab, boast)) == ([1, 2, 3], ("reported", False, None))
    lab.upgrade()
    assert (ranks(), lab.ledger.show(boast)["unranked"]) == ([None, 1, 2], ["refuted"])
    assert [standing(lab, claim)[2] for claim in (boast, honest, modest)] == [
        "slower",
        None,
        "faster",
    ]
    assert standing(lab, REVISION) == ("verified", False, "slower")
    reasons = " ".join(lab.verified(REVISION)["reasons"])
    assert "correct on case 1 of double, at 100 µs on NVIDIA H100" in reasons
    assert "slower than claimed (100 µs measured, 10 µs claimed)" in reasons
    lab.ledger.retract(boast, reason="mistimed")
    assert standing(lab, REVISION) == ("verified", False, "faster")


def test_only_its_owners_claims_mark_a_revision_refuted(lab):
    lab.upgrade()
    attestor, honest = lab.attestor(), lab.claim(by="author")
    smear = lab.claim(1_000, by="stranger")
    for claim in (honest, smear):
        rerun(attestor, claim, 100_000)
    assert [standing(lab, each)[2] for each in (smear, REVISION)] == ["slower", None]
    lab.correct("amend", REVISION, owner="stranger")
    rerun(attestor, lab.claim(500_000, by="author"), 100_000)
    assert standing(lab, REVISION)[2] == "slower"
    lab.correct("retract", smear)
    assert standing(lab, REVISION)[2] == "faster"  # A new owner does not shed the publisher's.


def test_a_disputed_revision_without_its_source_is_not_reproducible(lab):
    lab.upgrade()
    attestor = lab.attestor()
    rerun(attestor, lab.claim(), 100_000)
    attestor.report(attestor.lease(REVISION, case=0), (examples.CASES[0].digest, "incorrect_shape"))
    lab.correct("takedown", sha256(examples.CODE))
    assert standing(lab, REVISION) == ("reported", True, None)


def test_a_proof_cannot_state_a_better_standing(lab):
    lab.upgrade()
    rerun(lab.attestor(), lab.claim(10_000), 100_000)
    proof = lab.ledger.proof(REVISION)
    silent = {name: value for name, value in proof["verdict"].items() if name != "refuted"}
    for verdict in (proof["verdict"] | {"refuted": None}, silent):
        with pytest.raises(Invalid, match=r"check 8"):
            verify_proof(proof | {"verdict": verdict}, lab.ledger.trust())


def test_a_kernel_has_one_place_at_its_median_whatever_the_patch_versions(lab):
    rival = examples.revision(examples.CODE + b"# rival\n", "rival")
    lab.add(examples.revision(), rival, blobs=[examples.CODE, examples.CODE + b"# rival\n"])
    attestor = lab.attestor()

    def on(python, revision, ns):
        return rerun(attestor, revision, ns, software={"libraries": {"python": python}})

    lucky, unlucky, middle = (on("3.12.3", REVISION, ns) for ns in (80_000, 120_000, 110_000))
    steady, newer = on("3.12.4", rival.digest, 100_000), on("3.13.0", rival.digest, 50_000)
    runs = lucky, middle, unlucky, steady, newer

    def ranks():
        return [lab.ledger.show(run)["rank"] for run in runs]

    assert ranks() == [1, 2, 3, 1, 1]
    lab.upgrade()
    assert ranks() == [None, 2, None, 1, 1]
    page, own = lab.backend.cohort(newer, 0, 1), lab.ledger.show(newer)
    assert page["comparisonKey"] == own["comparisonKey"] != own["cohortKey"] == page["cohortKey"]
    assert (lab.assess(lucky).ranked_as.run.digest, lab.level(lucky)) == (middle, "verified")
    lab.correct("retract", middle)
    assert ranks() == [None, None, 2, 1, 1]  # Of two, the slower.
    lab.correct("supersede", unlucky, replacement=lucky)
    assert ranks() == [1, None, None, 2, 1]


def test_another_name_for_a_kernel_gets_no_second_place(lab):
    lab.upgrade()
    again = examples.revision(name="again", licensing={"declared": "MIT"})
    lab.add(examples.revision(), again, blobs=[examples.CODE])
    attestor = lab.attestor()
    slow, fast = rerun(attestor, REVISION, 120_000), rerun(attestor, again.digest, 80_000)
    assert [lab.ledger.show(run)["rank"] for run in (slow, fast)] == [1, None]
    lab.correct("retract", REVISION)
    assert [lab.ledger.show(run)["rank"] for run in (slow, fast)] == [None, 1]


def test_a_median_is_of_sound_reruns_on_cards_of_about_one_size(lab):
    lab.upgrade()
    lab.add(examples.revision(), blobs=[examples.CODE])
    first, second = (
        lab.attestor(hardware=examples.H100 | {"memoryBytes": mib << 20})
        for mib in (81_559, 81_560)
    )
    for ns in (700, 800):
        rerun(first, REVISION, 1, 1, ns)
    lucky = rerun(first, REVISION, 50_000)
    slower = rerun(second, lucky, 100_000)
    assert (lab.assess(lucky).refuted, lab.assess(lucky).unranked) == ("slower", ["not_median"])
    assert lab.ledger.show(slower)["rank"] == 1


def test_a_clamped_time_shows_nothing(lab):
    claim = lab.claim(1_000)
    run = rerun(lab.attestor(), claim, 1, 1, 700)
    assert [lab.level(each) for each in (claim, run)] == ["verified", "verified"]
    lab.upgrade()
    assert [standing(lab, each)[0] for each in (claim, run)] == ["reported", "reproducible"]
    assert lab.ledger.show(run)["unranked"] == ["unsound_time"]


def test_a_rerun_of_a_twin_case_shows_nothing_and_no_more_are_run(lab):
    twins = dataclasses.replace(
        PROBLEM, cases=[examples.CASES[1]] * 2, files={"twins.py": b""}, dialect=None
    )
    claim, attestor = lab.claim(), lab.attestor()
    lease = attestor.lease(claim)
    lab.admit([twins])
    entry = lease["entry"] | {"problem": twins.digest}  # As release 0.1.0 would have leased it.
    (logged,) = lab.force(entries=[(RawEntry(entry), None)])
    attestor.report(
        lease | {"index": logged.index, "entry": entry}, (CASE, timed(100_000, version=1))
    )
    assert lab.level(claim) == "verified"
    lab.upgrade()
    assert (standing(lab, claim)[0], lab.outcomes(claim)) == ("reported", ["not_comparable"])
    assert attestor.lease_work(claim, CASE, twins) is None
    lab.root_says("withdrawal", PROBLEM.digest, reason="Only the twins are left.", void=True)
    for case in (None, "all"):
        with pytest.raises(Invalid, match="admitted under one digest"):
            lab.ledger.rerun(REVISION if case else claim, case=case)
    lab.root_says("problem", twins.digest, **twins.admission.to_json() | {"dialect": "kernelbot"})
    assert lab.outcomes(claim) == ["not_comparable"]


def test_a_wrong_twin_disputes_nothing(lab):
    twins = dataclasses.replace(PROBLEM, cases=[examples.CASES[1]] * 2, files={"twins.py": b""})
    claim, attestor = lab.claim(), lab.attestor()
    lease = attestor.lease(claim)
    lab.admit([twins])
    entry = lease["entry"] | {"problem": twins.digest}
    (logged,) = lab.force(entries=[(RawEntry(entry), None)])
    attestor.report(lease | {"index": logged.index, "entry": entry}, (CASE, "incorrect_numerical"))
    assert lab.verified(claim)["disputed"]
    lab.upgrade()
    assert (lab.verified(claim)["disputed"], lab.outcomes(claim)) == (False, ["inconclusive"])
    assert "A rerun was inconclusive, and shows nothing." in lab.verified(claim)["reasons"]


def test_an_old_admission_takes_no_job_once_the_problem_is_admitted_again(lab):
    claim, _ = lab.claim(workloadDigest=examples.CASES[0].digest), lab.attestor()
    lab.admit([dataclasses.replace(PROBLEM, files={"old.py": b""}, dialect=None)])
    lab.upgrade()
    lab.root_says("withdrawal", PROBLEM.digest, reason="Only the old one is left.", void=True)
    job = lab.ledger.rerun(claim)["id"]
    again = {"files": {"again.py": b""}, "cases": examples.CASES[1:], "ranked_case": 0}
    lab.admit([later := dataclasses.replace(PROBLEM, name="double-", **again)])
    lab.root_says("withdrawal", later.digest, reason="That does not bring the old one back.")
    assert "was admitted again" in lab.ledger.job(job)["waiting"]
    with pytest.raises(Invalid, match="no admitted problem"):
        lab.ledger.rerun(claim)


def test_a_card_of_no_known_product_disputes_its_own_runs(lab):
    lab.claim()
    attestor = lab.attestor(hardware=examples.H100 | {"memoryBytes": 10 << 30})
    run = rerun(attestor, REVISION, 100_000)
    attestor.report(attestor.lease(REVISION, claim=False), (CASE, "incorrect_numerical"))
    assert standing(lab, run) == ("verified", False, None)
    lab.upgrade()
    assert standing(lab, run) == ("reproducible", True, None)


def test_a_lift_that_lifted_nothing_no_longer_silences_the_author(lab):
    claim = lab.claim(by="author")
    lab.correct("lift", claim)
    author, retraction = (
        EmbeddedBackend(lab.instance, Caller("author")),
        CorrectionRequest("retract", claim, "mine"),
    )
    with pytest.raises(Forbidden, match="overruled"):
        author.correct(retraction)
    lab.upgrade()
    author.correct(retraction)
    assert lab.verified(claim)["lifecycle"] == "retracted"
    lab.backend.correct(CorrectionRequest("lift", claim, "It was sound."))
    assert lab.verified(claim)["lifecycle"] == "active"


def test_an_old_harness_takes_new_jobs_only_on_the_shipped_problems(lab):
    old = dataclasses.replace(HARNESS, files={"judge.py": b"# release 0.1.0\n"})
    lab.admit([own := boards.offer(dialect=None)], old)
    revision = examples.revision(operation={"specDigest": own.operation.digest})
    own_case = own.cases[1].digest
    own_claim = lab.claim(revision=revision, workloadDigest=own_case)
    claim, attestor = lab.claim(), lab.attestor()
    attestor.offer = msgspec.structs.replace(attestor.offer, harness=old.digest)
    early = attestor.lease_work(own_claim, own_case, own)
    lab.upgrade()
    attestor.report(early, (own_case, timed(100_000, version=1)))
    assert attestor.lease_work(own_claim, own_case, own) is None
    attestor.report(attestor.lease_work(claim, CASE), (CASE, timed(100_000, version=1)))
    assert [lab.outcomes(each) for each in (own_claim, claim)] == [["confirmed"]] * 2
    borrowed = attestor.desk.lease(msgspec.structs.replace(attestor.offer, harness=HARNESS.digest))
    with pytest.raises(Forbidden, match="does not trust the harness"):
        attestor.report(borrowed, (own_case, timed(100_000, version=1)))


def test_a_reader_of_policy_1_is_served_the_part_of_the_chain_that_it_can_read(lab, url, web):
    before = web.get("/api/v1/root").json()["entries"]
    lab.upgrade()
    assert web.get("/api/v1/root").json()["entries"] == before
    kinds = [item["entry"]["kind"] for item in web.get("/api/v1/root?policy=2").json()["entries"]]
    assert kinds[len(before) :] == ["policy", "vocabulary", "harness"]


def test_a_revision_quotes_its_median_rerun_and_not_its_luckiest(lab):
    lab.upgrade()
    lab.add(examples.revision(), blobs=[examples.CODE])
    attestor = lab.attestor()
    runs = [rerun(attestor, REVISION, ns) for ns in (50_000, 100_000, 120_000)]
    assert lab.ledger.proof(REVISION)["verdict"]["bestRun"] == runs[1]
    assert "at 100 µs" in lab.verified(REVISION)["reasons"][1]


def test_a_moderators_token_cannot_move_a_kernels_median(lab):
    lab.upgrade()
    again, idle = (examples.revision(licensing={"declared": name}) for name in ("MIT", "ISC"))
    lab.add(examples.revision(), again, idle, blobs=[examples.CODE])
    attestor = lab.attestor()
    rerun(attestor, REVISION, 120_000), rerun(attestor, again.digest, 80_000)
    moderator = EmbeddedBackend(lab.instance, Caller("mo", frozenset({"moderate"})))
    with pytest.raises(Forbidden, match="a level or a rank"):
        moderator.correct(CorrectionRequest("retract", REVISION, "slow"))
    moderator.correct(CorrectionRequest("retract", idle.digest, "spam"))
    assert lab.assess(idle.digest).lifecycle == "retracted"


@pytest.mark.parametrize("status", ["passed", "incorrect_numerical"])
def test_two_references_under_one_operation_judge_nothing_until_one_is_void(lab, status):
    lab.attestor().rerun(claim := lab.claim(), status=status)
    job = lab.ledger.rerun(claim)["id"]
    lab.admit([rival := dataclasses.replace(PROBLEM, name="negate", files={"negate.py": b""})])
    assert "as one operation with negate" in lab.ledger.job(job)["waiting"]
    before = lab.verified(claim)
    assert before["level"] == "verified" or before["disputed"]
    lab.upgrade()
    after = lab.verified(claim)
    assert (after["level"], after["disputed"], lab.outcomes(claim)) == (
        "reported",
        False,
        ["inconclusive"],
    )
    with pytest.raises(Invalid, match="admitted as one operation"):
        lab.ledger.rerun(claim)
    lab.root_says("withdrawal", rival.digest, reason="It is other work.", void=True)
    after = lab.verified(claim)
    assert (after["level"], after["disputed"]) == (before["level"], before["disputed"])


def test_a_later_statement_does_not_make_an_earlier_takedown_invalid(lab):
    key = PrivateKey()
    note = lab.sign(key, "note", lab.claim(), type="environment_note", body="Hello.")
    hide = lab.sign(key, "correction", note.digest, action="hide", reason=WITHDRAWN)
    lab.add(blobs=[hide.envelope.payload], statements=[note])
    lab.backend.correct(CorrectionRequest("takedown", hide.digest, "Spam."))
    lab.add(statements=[hide])
    assert lab.fsck() == []


@pytest.mark.parametrize(
    "later", [{"name": "renamed"}, {"name": "double-", "files": {"later.py": b""}}]
)
def test_a_problem_is_no_rival_of_itself_or_of_its_next_version(lab, later):
    lab.attestor().rerun(claim := lab.claim(), status="incorrect_numerical")
    lab.upgrade()
    offer = dataclasses.replace(PROBLEM, **later)
    lab.root_says("problem", offer.digest, **offer.admission.to_json())
    assert lab.verified(claim)["disputed"]


def test_the_time_of_a_rival_that_was_made_void_is_not_shown(lab):
    run = lab.attestor().rerun(lab.claim())
    lab.admit([dataclasses.replace(PROBLEM, name="negate", files={"negate.py": b""})])
    lab.upgrade()
    lab.root_says("withdrawal", PROBLEM.digest, reason="It is other work.", void=True)
    assert lab.ledger.show(run)["primary"] is None


def test_one_lucky_rerun_no_longer_replicates_a_claim(lab):
    claim, alpha = lab.claim(100_000), lab.attestor("alpha", device="GPU-a")
    beta = lab.attestor("beta", device="GPU-b")
    for attestor, ns in [(alpha, 100_000)] * 3 + [
        (beta, 115_000),
        (beta, 115_000),
        (beta, 109_000),
    ]:
        rerun(attestor, claim, ns)
    assert standing(lab, claim)[0] == "replicated"
    lab.upgrade()
    assert standing(lab, claim)[0] == "verified"
    for _ in range(2):
        rerun(beta, claim, 100_000)
    assert standing(lab, claim)[0] == "replicated"


@pytest.mark.parametrize(
    ("claimed_ns", "before", "after"),
    [
        (1_000, "verified", ("reported", False, None)),
        (5_000, "reported", ("reported", False, None)),
        (2_000, "verified", ("verified", False, None)),
        (9_000, "reported", ("reported", False, "faster")),
    ],
)
def test_no_outlier_outvotes_clamped_reruns(lab, claimed_ns, before, after):
    claim, attestor = lab.claim(claimed_ns), lab.attestor()
    for ns in (1, 1, 1, 4_000):
        rerun(attestor, claim, ns)
    assert standing(lab, claim) == (before, False, None)
    lab.upgrade()
    assert standing(lab, claim) == after
    assert standing(lab, REVISION)[2] == after[2]
    assert lab.ledger.show(claim)["rank"] == 1


def test_under_policy_1_a_harness_hides_a_listed_protocols_meaning_for_a_suite(lab):
    claim, attestor = lab.claim(workloadDigest=examples.SUITE.digest), lab.attestor()
    lab.root_says("harness", sha256(b"another"), protocol=CLAIM_PROTOCOL.digest)
    attestor.report(attestor.lease_work(claim, CASE), (CASE, timed(100_000, version=1)))
    assert (lab.verified(claim)["level"], lab.outcomes(claim)) == ("reported", ["not_comparable"])


def test_a_proof_of_policy_1_holds_no_correction_of_another_revision(lab):
    """Release 0.1.0 reads none, and refuses an entry that it did not read."""
    attestor, claim = lab.attestor(), lab.claim()
    twin = examples.revision(projectRevision={"version": "copy"})
    for each in claim, lab.claim(revision=twin):
        attestor.rerun(each)
    lab.ledger.retract(twin.digest, reason="Mine.")
    kinds = [item["entry"].get("kind") for item in lab.ledger.proof(claim)["entries"]]
    assert (kinds.count("rerun"), kinds.count("correction")) == (2, 0)
