"""What is signed of a verdict, and that ledgers under each policy take it."""

import dataclasses

import pytest

from attestor.daemon import admission, protocols, results
from attestor.daemon.signing import Signer
from attestor.harness.verdict import CaseVerdict, Samples, Sealed, Verdict
from attestor.problems.problem import Problem
from ledger.core import strictjson
from ledger.records import manifest
from ledger.records.manifest import PROTOCOL
from tests.support.lab import HARNESS, HARNESS_DIGEST, PROBLEM, Lab

NOISY = Samples([-300, 0, 900, 1000, 1100, 9300], [41_000] * 6, 39_000, [12_000, 14_000])


def answer(lab, samples, state="cold", **changes):
    """The result for a lease, delivered."""
    attestor = lab.attestor()
    lease = attestor.lease(lab.claim()) | changes
    lease = {name: value for name, value in lease.items() if value is not None}
    signer = Signer(attestor.key, lab.origin, attestor.device, HARNESS_DIGEST)
    verdict = Verdict("passed", "", "seed", "namespaces", {}, {}, samples=samples, cache=state)
    why = "" if samples.sealed else "it synchronises"
    verdict = dataclasses.replace(verdict, sm_clock_mhz=1980, unsealed=why)
    result = results.signed(signer, lease, verdict)
    attestor.desk.deliver(result)
    return result


@pytest.fixture
def old_lab(tmp_path):
    with Lab(tmp_path, policy=1) as made:
        yield made
        assert not made.fsck()


def test_no_sample_is_clamped_and_no_statistic_is_less_than_a_duration(lab):
    result = answer(lab, NOISY)
    assert strictjson.loads(result.blobs[0])["timeNs"] == NOISY.time_ns
    latency = result.records[-1].manifest.spec["timing"]["latencyNs"]
    assert latency == {"mean": 2000, "median": 1000, "p95": 9300, "maximum": 9300, "mad": 550}
    measured = result.statements[0].predicate.measured
    assert (measured.median_ns, measured.call_ns) == (1000, 13_000)


def test_policy_1_gets_version_1_samples(old_lab):
    result = answer(old_lab, Samples([900, 1100], [41_000] * 2, 39_000, [12_000]))
    assert strictjson.loads(result.blobs[0])["version"] == 1
    assert result.statements[0].predicate.needs_policy == 1


def test_policy_1_gets_no_time_rather_than_a_clamped_sample(old_lab):
    result = answer(old_lab, NOISY)
    run, signed = result.records[-1].manifest, result.statements[0].predicate
    assert (run.status, signed.measured, result.blobs) == ("incomplete_evidence", None, [])
    assert "timing" not in run.spec
    assert "kledger upgrade" in signed.detail


def test_the_first_releases_server_is_sent_no_protocol(old_lab):
    result = answer(old_lab, Samples([900], [41_000], 39_000), policy=None, cache=None)
    assert PROTOCOL not in [record.manifest.kind for record in result.records]


@pytest.mark.parametrize(
    ("last", "outcome"), [("passed", "confirmed"), ("incorrect_numerical", "incorrect")]
)
def test_a_suite_is_signed_with_a_run_for_each_case(lab, last, outcome):
    cases = [case.value for case in PROBLEM.cases]
    problem = Problem("double", {}, None, cases, PROBLEM.ranked_case, {}, "", "shipped")
    times = [Samples([ns], [ns + 30_000], 30_000) for ns in (7000, 100_000)]
    found = [CaseVerdict("passed", samples=times[0])]
    found.append(CaseVerdict(last, samples=times[1] if last == "passed" else None))
    verdict = Verdict(last, "", "seed", "namespaces", {}, {}, cases=found, sm_clock_mhz=1410)
    attestor, claim = lab.attestor(), lab.claim(workloadDigest=PROBLEM.suite.digest)
    signer = Signer(attestor.key, lab.origin, attestor.device, HARNESS_DIGEST)
    result = results.signed(signer, attestor.lease(claim, case="all"), verdict, problem)
    attestor.desk.deliver(result)
    signed = result.statements[0].predicate
    assert (len(signed.cases), signed.cases[0].measured.time_ns) == (2, 7000)
    assert (signed.sm_clock_mhz, lab.outcomes(claim)[0]) == (1410, outcome)


def test_a_warm_rerun_has_a_protocol_of_its_own(lab):
    warm = manifest.parse(protocols.record("warm"))
    lab.retrust(warm_protocol=warm)
    assert answer(lab, NOISY, "warm").records[-1].manifest.protocol == warm.digest
    assert answer(lab, NOISY, "cold").records[-1].manifest.protocol == HARNESS.protocol.digest


@pytest.fixture
def sealing_lab(lab):
    lab.retrust(clocks=admission.CLOCKS, sealed_protocol=manifest.parse(protocols.record("sealed")))
    return lab


def test_a_sealed_rerun_states_its_replays_under_a_protocol_of_its_own(sealing_lab):
    replays = Sealed([700, 900], 2000, "sha256:" + "a" * 64)
    result = answer(sealing_lab, dataclasses.replace(NOISY, sealed=replays))
    run, measured = result.records[-1].manifest, result.statements[0].predicate.measured
    assert run.protocol == manifest.parse(protocols.record("sealed")).digest
    assert (run.spec["timing"]["latencyNs"]["mean"], measured.time_ns) == (800, 2000)
    assert (measured.sealed.slack_ns, measured.sealed.plan) == (2000, replays.plan)


def test_why_a_kernel_was_not_sealed_is_signed_where_the_root_trusts_sealing(sealing_lab):
    assert answer(sealing_lab, NOISY).statements[0].predicate.unsealed == "it synchronises"


def test_a_harness_that_is_not_trusted_to_seal_is_not_asked_to(lab):
    assert lab.attestor().lease(lab.claim())["seal"] is False
    assert answer(lab, NOISY).statements[0].predicate.unsealed is None
