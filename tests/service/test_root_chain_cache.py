"""What a server keeps between transactions never changes an answer."""

from contextlib import closing
from dataclasses import replace

import pytest

from ledger.core.errors import Forbidden
from ledger.policy import outcomes, reruns
from ledger.policy.facts import Facts
from ledger.policy.levels import Assessor
from ledger.protocol.requests import LeaseOffer
from ledger.records.batch import Record
from ledger.service import root_chain_cache
from ledger.service.attestors import EmbeddedAttestor
from ledger.service.instance import Instance
from ledger.service.write.publish import publish
from tests.support import examples
from tests.support.histories import History, SealedHistory
from tests.support.lab import SEALED
from tests.support.reports import timed
from tests.support.scene import titled


@pytest.fixture
def other(lab):
    """Another server on the same database."""
    with closing(Instance.open(lab.path)) as instance:
        instance.memos.are_kept = True
        yield instance


def check_agrees(instance, *digests):
    """Return the last record's assessment, once each equals one that was made with nothing kept."""
    with instance.read() as tx:
        afresh = Assessor(Facts(tx.log, instance.trust))
        for digest in digests:
            assert tx.assessor.assess(digest) == afresh.assess(digest)
        return afresh.assess(digests[-1])


@pytest.mark.parametrize(("kind", "seed"), [(History, 0), (History, 1), (SealedHistory, 0)])
def test_two_servers_agree_with_a_fresh_assessor_after_every_step(lab, other, kind, seed):
    history = kind(lab, seed)
    for _ in range(20):
        history.advance(1)
        for instance in (lab.instance, other):
            check_agrees(instance, *history.owners)


@pytest.mark.parametrize("lab", [1, 2], indirect=True)
def test_another_server_sees_a_retraction_and_a_revocation(lab, other):
    claim, attestors = lab.claim(), [lab.attestor("alpha"), lab.attestor("beta")]
    runs = [attestor.rerun(claim) for attestor in attestors]
    assert check_agrees(other, claim).level == "replicated"
    lab.correct("retract", runs[0])
    assert check_agrees(other, claim).level == "verified"
    assert not EmbeddedAttestor(other, attestors[1].key.public).has_work(attestors[1].offer)
    lab.revoke(attestors[1], voidFrom=0)
    assert check_agrees(other, claim).level == "reported"
    with pytest.raises(Forbidden, match="revoked"):
        EmbeddedAttestor(other, attestors[1].key.public).has_work(attestors[1].offer)


def test_an_outcome_changes_when_the_claims_environment_is_logged_late(lab):
    environment = examples.environment(examples.H100 | {"count": 1})
    claim = examples.run(100_000, environmentDigest=environment.digest)
    lab.claim()
    lab.add(claim, allow_missing=True)
    attestor = lab.attestor()
    attestor.report(
        attestor.lease_work(claim.digest, claim.workload), (claim.workload, timed(100_000))
    )
    before = check_agrees(lab.instance, claim.digest).reruns[0][1]
    lab.add(environment)
    assert check_agrees(lab.instance, claim.digest).reruns[0][1] != before


def test_an_outcome_changes_when_a_sealed_time_contradicts_it(lab):
    lab.trust_to_seal()
    claim, attestor, case = lab.claim(), lab.attestor(), examples.run(1).workload
    attestor.report(attestor.lease_work(claim, case), (case, timed(100_000)))
    assert check_agrees(lab.instance, claim).reruns[0][1].outcome == "confirmed"
    sealed = timed(200_000, sealed=[200_000])
    attestor.report(attestor.lease_work(claim, case), (case, sealed), protocol=SEALED)
    assert check_agrees(lab.instance, claim).reruns[0][1].outcome == "not_comparable"


def test_a_result_that_was_rolled_back_is_not_taken_for_the_next_at_its_place(lab):
    claim, attestor = lab.claim(), lab.attestor()
    lease = attestor.lease(claim)
    with lab.instance.write(dry_run=True) as tx:
        publish(tx, attestor.result(lease, 100_000), "attestor:rolled-back")
    attestor.desk.deliver(attestor.result(lease, 200_000))
    assert check_agrees(lab.instance, claim).refuted == "slower"


def test_a_run_is_not_remembered_with_the_metadata_that_a_dry_run_gave_it(lab, monkeypatch):
    claim, attestor = lab.claim(), lab.attestor()
    result = attestor.result(attestor.lease(claim))
    monkeypatch.setattr("ledger.service.write.publish.timestamp", lambda: "2026-01-01T00:00:00Z")
    *others, run = result.records
    retitled = [*others, Record(titled(run.manifest, "Another title"))]
    lab.backend.publish(replace(result, records=retitled, dry_run=True))
    lab.backend.publish(result)
    assert check_agrees(lab.instance, run.manifest.digest).unranked == []


def test_a_delivery_checks_and_weighs_only_its_own_rerun(lab, monkeypatch):
    claim, attestor, calls = lab.claim(), lab.attestor(), []

    def count(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: calls.append(name) or real(*given))

    for _ in range(3):
        attestor.rerun(claim)
    count(reruns, "check")
    count(outcomes, "compare")
    attestor.rerun(claim)
    assert calls == ["check", "check", "compare"]  # To permit it, and then for the level.


def test_no_more_steps_are_kept_than_the_limit(lab, monkeypatch):
    monkeypatch.setattr(root_chain_cache, "MAX_STEPS", 2)
    with lab.instance.read() as tx:
        for n in range(3):
            tx.facts.reuse(n, lambda: "first")
        assert [tx.facts.reuse(n, lambda: "again") for n in (2, 0)] == ["first", "again"]


def test_an_allowed_offer_allows_no_other_offer_and_no_other_key(lab):
    attestor, stranger = lab.attestor(), lab.attestor(granted=False)
    assert not attestor.desk.has_work(attestor.offer)
    with pytest.raises(Forbidden, match="does not cover"):
        attestor.desk.has_work(LeaseOffer(examples.L4, "namespaces", attestor.offer.harness))
    with pytest.raises(Forbidden, match="has not granted"):
        stranger.desk.has_work(attestor.offer)
