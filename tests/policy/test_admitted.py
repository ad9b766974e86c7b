"""Withdrawing problems and harnesses, and admitting a harness by its digest."""

import dataclasses

import msgspec
import pytest

from attestor.daemon import admission
from ledger.core.canonical import sha256, short
from ledger.core.errors import Forbidden, Invalid
from ledger.records import manifest
from ledger.records.batch import Record
from tests.support import boards, examples, reports
from tests.support.commands import kledger
from tests.support.lab import HARNESS, PROBLEM
from tests.support.liar import RawEntry
from tests.support.reports import timed

CASE = examples.CASES[1].digest


def unadmit(lab, what, *flags):
    return kledger(
        "unadmit", what, "--reason", "It is broken.", *flags, "--ledger", lab.path, "--json"
    )


def admit_again(lab, offer=PROBLEM):
    return boards.admit_alone(lab, offer)


def test_a_withdrawn_problem_takes_no_new_jobs_and_keeps_its_reruns(lab):
    claim, attestor = lab.claim(), lab.attestor()
    in_flight = attestor.lease(claim)
    waiting = lab.ledger.rerun(lab.claim())["id"]
    assert unadmit(lab, "Double").ok["withdrawn"] == [PROBLEM.digest]
    attestor.desk.deliver(attestor.result(in_flight))
    assert lab.verified(claim)["level"] == "verified"
    assert (lab.ledger.job(waiting)["state"], lab.ledger.problems()) == ("abandoned", [])
    assert attestor.lease_work(claim, CASE) is None
    with pytest.raises(Invalid, match="no admitted problem"):
        lab.ledger.rerun(claim)
    assert "Add --void" in unadmit(lab, "double").err
    assert (lab.admit([PROBLEM]), admit_again(lab)) == ([], ["double"])
    attestor.rerun(claim)


def test_a_lease_on_a_withdrawn_problem_is_invalid_and_its_answer_never_counts(lab):
    claim, attestor = lab.claim(), lab.attestor()
    honest = attestor.lease(claim)
    unadmit(lab, "double")
    (forced,) = lab.force(entries=[(RawEntry(honest["entry"]), None)])
    assert any("withdrew the problem" in problem for problem in lab.fsck())
    with pytest.raises(Forbidden, match="withdrew the problem"):
        attestor.desk.deliver(attestor.result(honest | {"index": forced.index}))


@pytest.mark.parametrize("what", [PROBLEM.digest, HARNESS.digest[7:19]], ids=["problem", "harness"])
def test_void_takes_back_levels_and_disputes_for_good(lab, what):
    wrong = examples.revision(callable={"language": "python", "symbol": "wrong"})
    sound, disputed, attestor = lab.claim(), lab.claim(revision=wrong), lab.attestor()
    attestor.rerun(sound)
    attestor.rerun(disputed, status="incorrect_numerical")
    assert unadmit(lab, what).code == 0
    assert (lab.level(sound), lab.verified(disputed)["disputed"]) == ("verified", True)
    assert unadmit(lab, what, "--void").code == 0
    assert (lab.verified(sound)["level"], lab.verified(disputed)["disputed"]) == ("reported", False)
    assert lab.ledger.search("level:verified")["results"] == []
    assert lab.ledger.trust()["rootChain"][-1]["index"] == lab.size() - 1
    assert "already void" in unadmit(lab, what, "--void").err


def test_what_was_made_void_or_is_other_work_cannot_be_admitted_again(lab):
    with pytest.raises(Invalid, match="admitted before as other work"):
        admit_again(lab, dataclasses.replace(PROBLEM, ranked_case=0))
    with pytest.raises(Invalid, match="admitted before as other work"):
        lab.retrust(protocol=examples.PROTOCOL)
    unadmit(lab, "double", "--void")
    with pytest.raises(Invalid, match="void, which is final"):
        admit_again(lab)


def test_a_name_does_not_make_a_mended_version_void_too(lab):
    mended = dataclasses.replace(PROBLEM, files={"reference.py": b"# mended\n"})
    admit_again(lab, mended)
    refused = unadmit(lab, "double", "--void")
    assert refused.code == 1
    assert f"{short(PROBLEM.digest)}, {short(mended.digest)}" in refused.err
    assert unadmit(lab, short(PROBLEM.digest), "--void").ok["withdrawn"] == [PROBLEM.digest]
    assert [problem["definition"] for problem in lab.ledger.problems()] == [mended.digest]


def test_a_withdrawn_harness_gets_no_job_and_cannot_answer_a_later_lease(lab):
    newer = dataclasses.replace(HARNESS, files={"judge.py": b"# mended\n"})
    claim, attestor = lab.claim(), lab.attestor()
    lab.admit(harness=newer)
    unadmit(lab, HARNESS.digest)
    with pytest.raises(Forbidden, match="withdrew the harness"):
        attestor.lease(claim)
    lease = attestor.desk.lease(msgspec.structs.replace(attestor.offer, harness=newer.digest))
    with pytest.raises(Forbidden, match="withdrew the harness"):
        attestor.desk.deliver(attestor.result(lease))
    assert lab.admit() == []


@pytest.mark.parametrize("what", ["triple", "abc", sha256(b"")])
def test_only_what_was_admitted_can_be_withdrawn(lab, what):
    assert unadmit(lab, what).code == 1
    with pytest.raises(Invalid, match="no admitted problem or harness"):
        lab.root_says("withdrawal", sha256(b""), reason="test")


def test_a_harness_is_admitted_by_digest_and_its_attestor_brings_its_protocol(lab):
    digest, spec = sha256(b"elsewhere"), examples.PROTOCOL.spec | {"harness": {"name": "elsewhere"}}
    protocol = manifest.build(manifest.PROTOCOL, "elsewhere", spec)
    claim, attestor = lab.claim(), lab.attestor()
    attestor.offer = msgspec.structs.replace(attestor.offer, harness=digest)
    with pytest.raises(Forbidden, match="not admitted"):
        attestor.lease(claim)
    terms = "--harness", digest, "--protocol", protocol.digest, "--ledger", lab.path, "--json"
    assert [kledger("admit", *terms).ok["admitted"] for _ in range(2)] == [["harness"], []]
    result = reports.report(
        attestor, attestor.lease(claim), protocol.digest, [(CASE, timed(100_000))]
    )
    attestor.desk.deliver(dataclasses.replace(result, records=[*result.records, Record(protocol)]))
    assert lab.verified(claim)["level"] == "verified"


def test_with_no_option_a_harness_has_this_releases_terms_or_keeps_its_own(lab):
    def terms(digest, *flags):
        assert kledger("admit", "--harness", digest, *flags, "--ledger", lab.path).code == 0
        with lab.instance.read() as tx:
            return tx.facts.authority.harnesses[digest].admission

    older = terms(sha256(b"older"), "--protocol", examples.PROTOCOL.digest)
    assert (older.dialects, terms(sha256(b"older"))) == ([], older)
    printed = admission.command(sha256(b"as it prints")).split()[3:]
    assert terms(sha256(b"elsewhere")) == terms(*printed)
