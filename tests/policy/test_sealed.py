"""Sealed times, and what an unsealed one may still show once a harness can seal."""

import dataclasses

import pytest

from ledger.core.errors import Forbidden, Invalid
from ledger.policy import outcomes
from ledger.policy.levels import Assessor
from ledger.protocol.requests import CorrectionRequest
from ledger.records import ratios, submission
from ledger.records.samples import score
from ledger.records.speedups import Baseline
from ledger.service.auth.callers import Caller
from ledger.service.embedded import EmbeddedBackend
from tests.policy.test_evasions import renamed_copy
from tests.policy.test_outcomes import CASE, check, claim_meaning, rerun
from tests.support import boards, examples, reports, speedups
from tests.support.lab import HARNESS, HARNESS_DIGEST, PROBLEM, SEALED
from tests.support.reports import timed
from tests.support.scene import cited

ON_SEALED = {"protocol": SEALED}


@pytest.fixture
def attestor(lab):
    lab.trust_to_seal()
    return lab.attestor()


def own_run(attestor, samples, **terms):
    attestor.lab.add(examples.revision(), blobs=[examples.CODE])
    lease = attestor.lease(examples.revision().digest)
    return attestor.report(lease, (CASE, samples), **terms)[0]


def test_a_claim_of_device_work_is_weighed_against_the_sealed_time(lab, attestor):
    expected = {8: "slower", 9: "confirmed", 13: "confirmed", 14: "not_comparable"}
    expected |= {19: "not_comparable", 900: "not_comparable"}
    samples = timed(19_000, sealed=[11_000])
    said = check(lab, attestor, {"clock": "sealed"}, expected, samples, **ON_SEALED)
    assert (said.clock, said.measured_ns) == ("sealed", 11_000)


def test_a_sealed_median_is_compared_with_a_median(lab, attestor):
    meaning = {"clock": "sealed", "statistic": "median"}
    samples = timed(90_000, sealed=[30_000, 30_000, 90_000])
    check(lab, attestor, meaning, {30: "confirmed", 50: "not_comparable"}, samples, **ON_SEALED)


def test_a_queued_claim_is_refuted_only_below_both_times(lab, attestor):
    expected = {8: "slower", 11: "not_comparable", 19: "confirmed", 40: "faster"}
    check(lab, attestor, {}, expected, timed(19_000, sealed=[11_000]), **ON_SEALED)


@pytest.mark.parametrize("clock", ["queued", "call"])
def test_work_that_was_hidden_from_the_other_clocks_confirms_nothing(lab, attestor, clock):
    samples = timed(10_000, call_ns=20_000, sealed=[40_000])
    expected = {5: "slower", 10: "differs", 20: "differs", 900: "faster"}
    expected[40] = "differs" if clock == "queued" else "not_comparable"
    check(lab, attestor, {"clock": clock}, expected, samples, **ON_SEALED)


@pytest.mark.parametrize(("sealed_ns", "level"), [(77_000, "verified"), (78_000, "reported")])
def test_a_claim_whose_own_rerun_avoids_sealing_is_held_to_the_sealed_time(
    lab, attestor, sealed_ns, level
):
    rerun(attestor, claim := lab.claim(70_000), timed(75_000))
    rerun(attestor, lab.claim(70_000), timed(70_000, sealed=[sealed_ns]), **ON_SEALED)
    assert (lab.verified(claim)["level"], lab.verified(claim)["refuted"]) == (level, None)
    assert lab.ledger.show(claim)["unranked"] == ["below_sealed_time"] * (level == "reported")


@pytest.mark.parametrize(
    ("claimed_ns", "unranked"),
    [(20_000, ["refuted"]), (70_000, ["below_sealed_time"]), (500_000, [])],
)
def test_hiding_work_from_the_queued_clock_keeps_no_rank(lab, attestor, claimed_ns, unranked):
    claim = lab.claim(claimed_ns)
    rerun(attestor, claim, timed(70_000, sealed=[500_000]), **ON_SEALED)
    view = lab.ledger.show(claim)
    assert (view["unranked"], view["rank"] is None) == (unranked, bool(unranked))
    assert attestor.lease(examples.revision().digest)["entry"]["claim"] == claim


@pytest.mark.parametrize(
    ("claimed_ns", "reruns"),
    [
        (70_000, [timed(70_000)]),
        (440_000, [timed(470_000), timed(470_000, hidden_ns=90_000)]),
        (0, [timed(1_000, sealed=[500_000])]),
        (70_000, [timed(1)]),
    ],
    ids=["too short to confirm", "its bound disagrees", "no time", "all of it hidden"],
)
def test_a_claim_below_the_sealed_time_gains_no_rank_by_being_unconfirmed(
    lab, attestor, claimed_ns, reruns
):
    claim = lab.claim(claimed_ns)
    for samples in reruns:
        rerun(attestor, claim, samples, **ON_SEALED if "sealed" in samples else {})
    rerun(attestor, honest := lab.claim(500_000), timed(500_000, sealed=[500_000]), **ON_SEALED)
    view, proved = lab.ledger.show(claim), lab.verified(claim)
    assert (view["unranked"], lab.ledger.show(honest)["rank"]) == (["below_sealed_time"], 1)
    assert (proved["level"], proved["refuted"]) == ("reported", None)
    assert "sealed time (500 µs measured" in " ".join(proved["reasons"])


def test_a_claim_of_no_time_can_be_refuted_and_not_confirmed(lab, attestor):
    for sealed_ns, expected in (900, "not_comparable"), (9000, "slower"):
        samples = timed(sealed_ns, sealed=[sealed_ns])
        check(lab, attestor, {"clock": "sealed"}, {0: expected}, samples, **ON_SEALED)


@pytest.mark.parametrize(("sealed_ns", "holds"), [(110_000, True), (111_000, False)])
def test_an_unsealed_time_far_below_the_sealed_one_shows_nothing(lab, attestor, sealed_ns, holds):
    claim = speedups.claim(lab, 1.4)
    run = speedups.answer(attestor, attestor.lease(claim), [140_000] * 3)
    suite, *_ = attestor.rerun_suite(speedups.KERNEL.digest, 100_000, 100_000, 100_000)
    lease = attestor.lease_work(speedups.KERNEL.digest, CASE)
    attestor.report(lease, (CASE, timed(100_000, sealed=[sealed_ns])), **ON_SEALED)
    assert [lab.verified(ref)["level"] == "verified" for ref in (claim, run, suite)] == [holds] * 3


@pytest.mark.parametrize(
    ("sealed_us", "level"),
    [([92], "reported"), ([69, 69, 138], "reported"), ([68, 68, 140], "verified")],
)
def test_a_median_far_below_the_sealed_one_is_no_better_for_an_honest_mean(
    lab, attestor, sealed_us, level
):
    protocol, suite = examples.PROTOCOL.digest, examples.SUITE.digest
    meaning = {"protocol": protocol, "figure": "geometric_mean", "statistic": "median"}
    lab.add_vocabulary(meanings=[meaning])
    claim = lab.claim(62_000, workloadDigest=suite, protocolDigest=protocol)
    uneven = timed(62_000, 62_000, 152_000)
    attestor.rerun_suite(claim, 92_000, uneven, uneven)
    assert lab.level(claim) == "verified"
    for case in examples.CASES:
        samples = timed(92_000, sealed=[1000 * us for us in sealed_us])
        lease = attestor.lease_work(examples.revision().digest, case.digest)
        attestor.report(lease, (case.digest, samples), **ON_SEALED)
    assert (lab.verified(claim)["level"], lab.fsck()) == (level, [])


@pytest.mark.parametrize(
    ("product", "statistic", "samples"),
    [
        (examples.H100["product"], "median", timed(62_000, 62_000, 152_000)),
        ("NVIDIA H100", "mean", timed(62_000)),
    ],
    ids=["an honest mean", "another name"],
)
def test_a_claim_below_the_sealed_time_is_not_refuted_as_faster(
    lab, attestor, product, statistic, samples
):
    own_run(attestor, timed(92_000, sealed=[92_000]), **ON_SEALED)
    claim = claim_meaning(lab, 75_000, statistic=statistic)
    other = lab.attestor("beta", examples.H100 | {"product": product})
    other.report(other.lease_work(claim, CASE), (CASE, samples))
    view = lab.ledger.show(claim)
    assert (view["refuted"], view["unranked"]) == (None, ["below_sealed_time"])
    assert lab.verified(examples.revision().digest)["refuted"] is None


@pytest.mark.parametrize("is_copy", [False, True])
@pytest.mark.parametrize(
    ("product", "sealed_ns", "unsealed_ns", "refuted"),
    [
        ("NVIDIA H100", 100_000, 70_000, None),
        (examples.H100["product"], 90_000, 85_000, None),
        (examples.H100["product"], 89_999, 85_000, "faster"),
    ],
)
def test_a_claim_is_faster_only_if_its_kernels_sealed_time_is_too(
    lab, attestor, product, sealed_ns, unsealed_ns, refuted, is_copy
):
    revision = renamed_copy(lab)[0] if is_copy else examples.revision()
    claim = lab.claim(100_000, revision=revision)
    other = lab.attestor("beta", examples.H100 | {"product": product})
    other.report(other.lease_work(claim, CASE), (CASE, timed(unsealed_ns)))
    assert lab.verified(claim)["refuted"] == "faster"
    rerun(attestor, lab.claim(sealed_ns), timed(sealed_ns, sealed=[sealed_ns]), **ON_SEALED)
    assert [lab.verified(ref)["refuted"] for ref in (claim, revision.digest)] == [refuted] * 2
    assert (lab.level(claim), lab.ledger.show(claim)["unranked"]) == ("reported", [])
    assert lab.fsck() == []


@pytest.mark.parametrize(
    ("product", "level"), [("NVIDIA H100", "reproducible"), ("NVIDIA H100 PCIe", "verified")]
)
def test_a_sealed_time_binds_its_product_under_any_name(lab, attestor, product, level):
    own_run(attestor, timed(92_000, sealed=[92_000]), **ON_SEALED)
    run = own_run(lab.attestor("beta", examples.H100 | {"product": product}), timed(62_000))
    assert (lab.verified(run)["level"], lab.level(run), lab.fsck()) == (level, level, [])


@pytest.fixture(params=["NVIDIA GeForce RTX 3060", "NVIDIA Graphics Device"])
def namesakes(lab, request):
    """Attestors of a slower product and a faster one, whose drivers report one name."""
    lab.trust_to_seal()
    card = {"vendor": "nvidia", "architecture": "sm_86"}
    product = card | {"models": ["RTX 3060"], "forms": ["pcie"]}
    lab.add_vocabulary(
        products=[product | {"name": f"RTX 3060 {gib}GB", "memoryGib": gib} for gib in (8, 12)]
    )
    blocks = (card | {"product": request.param, "memoryBytes": gib << 30} for gib in (8, 12))
    return [lab.attestor(hardware=block) for block in blocks]


def seal_on(attestor, ns, revision=speedups.KERNEL):
    lease = attestor.lease_work(revision.digest, CASE)
    attestor.report(lease, (CASE, timed(ns, sealed=[ns])), **ON_SEALED)


def test_another_products_sealed_time_refutes_no_claim(lab, namesakes):
    slower, faster = namesakes
    claim = lab.claim(100_000, faster.device.hardware)
    first, *_ = (
        faster.report(faster.lease_work(claim, CASE), (CASE, timed(ns)))[0]
        for ns in (100_000, 100_000, 115_000)
    )
    assert lab.level(claim) == "verified"
    seal_on(slower, 125_000)
    proved = lab.verified(claim)
    assert (proved["refuted"], proved["level"]) == (None, "verified")
    assert (lab.level(first), lab.fsck()) == ("verified", [])


def test_another_products_sealed_times_excuse_no_hidden_work(lab, namesakes):
    slower, faster = namesakes
    speedups.publish(lab)
    seal_on(slower, 150_000)
    (run,) = slower.report(slower.lease_work(speedups.KERNEL.digest, CASE), (CASE, timed(100_000)))
    assert lab.level(run) == "reproducible"
    for _ in range(2):
        seal_on(faster, 100_000)
    assert (lab.verified(run)["level"], lab.ledger.show(run)["rank"]) == ("reproducible", None)


@pytest.mark.parametrize(("gib", "level"), [(80, "reproducible"), (40, "verified")])
def test_a_sealed_time_binds_its_product_though_its_bare_name_is_ambiguous(
    lab, attestor, gib, level
):
    card = {"vendor": "nvidia", "architecture": "sm_80"}
    vague = card | {"product": "NVIDIA A100-SXM4", "memoryBytes": gib << 30}
    exact = card | {"product": "NVIDIA A100-SXM4-80GB", "memoryBytes": 80 << 30}
    speedups.publish(lab)
    seal_on(lab.attestor(hardware=vague), 150_000)
    other = lab.attestor(hardware=exact)
    (run,) = other.report(other.lease_work(speedups.KERNEL.digest, CASE), (CASE, timed(100_000)))
    assert (lab.verified(run)["level"], lab.level(run), lab.fsck()) == (level, level, [])


def test_another_products_sealed_times_excuse_no_baseline(lab, namesakes):
    slower, faster = namesakes
    speedups.publish(lab)
    terms = CASE, 1.5, Baseline(speedups.SLOWER.digest), slower.device.hardware
    lab.add(*(records := submission.speedup_claim(speedups.KERNEL, *terms)))
    seal_on(slower, 150_000, speedups.SLOWER)
    speedups.answer(slower, slower.lease(claim := records[0].digest), [105_000] * 3)
    assert lab.outcomes(claim) == ["not_comparable"]
    for _ in range(2):
        seal_on(faster, 100_000, speedups.SLOWER)
    assert (lab.verified(claim)["refuted"], lab.outcomes(claim)) == (None, ["not_comparable"])


@pytest.mark.parametrize(("sealed_gib", "level"), [(85, "reported"), (80, "verified")])
def test_a_claims_memory_does_not_free_it_from_its_cards_sealed_times(lab, sealed_gib, level):
    lab.trust_to_seal()
    sealed_on, rerun_on, claimed = (
        examples.H100 | {"product": "NVIDIA R900", "memoryBytes": gib << 30}
        for gib in (sealed_gib, 90, 96)
    )
    first, second = lab.attestor(hardware=sealed_on), lab.attestor(hardware=rerun_on)
    speedups.publish(lab)
    terms = CASE, 1.05, Baseline(speedups.SLOWER.digest), claimed
    lab.add(*(records := submission.speedup_claim(speedups.KERNEL, *terms)))
    claims = lab.claim(91_000, claimed), records[0].digest
    rerun(second, claims[0], timed(100_000))
    answer_in_rounds(second, claims[1], [105] * 3)
    lease = first.lease(speedups.KERNEL.digest, case=1, baseline=speedups.SLOWER.digest)
    sealed, rounds = timed(108_000, sealed=[108_000]), ratios.speedup([108_000] * 3, [105_000] * 3)
    speedups.answer(first, lease, [], sealed, speedup=rounds, **ON_SEALED)
    assert ([lab.verified(claim)["level"] for claim in claims], lab.fsck()) == ([level] * 2, [])


def test_a_sealed_time_on_a_faster_clock_still_bars_a_claim_below_it(lab, attestor):
    claim = claim_meaning(lab, 70_000, lockedClocksMhz={examples.H100["product"]: 1500})
    rerun(attestor, claim, timed(70_000, sealed=[95_000]), **ON_SEALED, smClockMhz=1900)
    rerun(attestor, claim, timed(70_000), smClockMhz=1500)
    assert lab.verified(claim)["level"] == "reported"


def test_a_short_unsealed_time_refutes_but_never_confirms(lab, attestor):
    expected = {40: "slower", 59: "not_comparable", 200: "not_comparable"}
    said = check(lab, attestor, {}, expected, timed(59_999))
    assert "not sealed" in said.cause
    check(lab, attestor, {}, {60: "confirmed"}, timed(60_000))


def test_a_short_median_is_no_better_for_a_long_mean(lab, attestor):
    samples = timed(10_000, 10_000, 400_000)
    check(lab, attestor, {"statistic": "median"}, {10: "not_comparable"}, samples)


def test_short_unsealed_times_cannot_pull_a_median_into_the_band(lab, attestor):
    claim = claim_meaning(lab, 10_000)
    for ns in (10_000, 20_000, 20_000):
        rerun(attestor, claim, timed(ns, sealed=[ns]), **ON_SEALED)
    for _ in range(3):
        rerun(attestor, claim, timed(10_000))
    assert (lab.level(claim), lab.assess(claim).refuted) == ("reported", "slower")


def test_the_rule_for_short_times_is_only_for_a_gpu_and_a_harness_that_can_seal(lab):
    check(lab, lab.attestor(), {}, {10: "confirmed"}, timed(10_000))
    lab.trust_to_seal()
    check(lab, lab.attestor(device="CPU-0123"), {}, {10: "confirmed"}, timed(10_000))


def test_a_short_unsealed_run_has_no_level_or_rank_and_says_why(lab, attestor):
    run = own_run(attestor, timed(10_000), unsealed="it synchronises")
    view = lab.ledger.show(run)
    assert (lab.level(run), view["unranked"]) == ("reproducible", ["unsound_time"])
    assert view["attestation"]["unsealed"] == "it synchronises"
    assert lab.verified(run)["level"] == "reproducible"


def test_a_revision_whose_run_is_too_short_is_not_said_to_be_at_fault(lab, attestor):
    own_run(attestor, timed(10_000))
    reasons = lab.verified(examples.revision().digest)["reasons"]
    assert reasons == ["It has no run that passed and may give it a level."]


def test_a_short_unsealed_kernel_confirms_no_speedup(lab, attestor):
    claim = speedups.claim(lab, 1.4)
    rounds = ratios.speedup([10_000] * 3, [14_000] * 3)
    for samples, terms in (timed(10_000), {}), (timed(19_000, sealed=[10_000]), ON_SEALED):
        lease = attestor.lease(claim)
        against = {"baseline": lease["entry"]["baseline"], "speedup": rounds}
        attestor.report(lease, (CASE, samples), **terms, **against)
    assert lab.outcomes(claim) == ["not_comparable", "confirmed"]


@pytest.mark.parametrize("claimed", [0.1, 1.4])
def test_a_short_unsealed_baseline_shows_nothing(lab, attestor, claimed):
    claim = speedups.claim(lab, claimed)
    run = speedups.answer(attestor, attestor.lease(claim), [10_000] * 3)
    assert (lab.outcomes(claim), lab.level(run)) == (["not_comparable"], "verified")


@pytest.mark.parametrize(
    ("kernel_us", "baseline_us", "sealed_us", "claimed", "outcome"),
    [
        ([30, 60], [120, 120], None, 2.6, "not_comparable"),
        ([52, 70], [120, 120], None, 2, "confirmed"),
        ([70, 100], [200, 200], 100, 2.35, "not_comparable"),
        ([84, 100], [200, 200], 100, 2.2, "confirmed"),
        ([100, 100], [30, 60], None, 0.75, "not_comparable"),
    ],
)
def test_a_speedup_is_no_sounder_than_the_means_of_its_rounds(
    lab, attestor, kernel_us, baseline_us, sealed_us, claimed, outcome
):
    claim = speedups.claim(lab, claimed)
    ours, theirs = ([1000 * us for us in side] * 3 for side in (kernel_us, baseline_us))
    rounds = ratios.speedup(ours, theirs)
    speedups.answer(attestor, attestor.lease(claim), [], timed(max(ours)), speedup=rounds)
    if sealed_us:
        lease = attestor.lease_work(speedups.KERNEL.digest, CASE)
        attestor.report(lease, (CASE, timed(100_000, sealed=[1000 * sealed_us])), **ON_SEALED)
    assert lab.outcomes(claim) == [outcome]
    assert (lab.verified(claim)["level"] == "verified") == (outcome == "confirmed")


@pytest.mark.parametrize(
    ("usual_us", "uneven_us", "sealed_us", "claimed", "outcome"),
    [
        (61, (1, 200), None, 5.3, "not_comparable"),
        (70, (60, 80), None, 2.9, "confirmed"),
        (200, (25, 600), 200, 1.24, "not_comparable"),
        (100, (90, 110), 100, 2, "confirmed"),
    ],
)
def test_a_suite_cannot_hide_each_case_in_other_rounds(
    lab, attestor, usual_us, uneven_us, sealed_us, claimed, outcome
):
    lab.admit([task := boards.offer()])
    lab.trust_to_seal()
    kernel = examples.revision(operation={"specDigest": task.operation.digest})
    suite, usual = task.suite.digest, 1000 * usual_us
    records = submission.speedup_claim(
        kernel, suite, claimed, Baseline("reference", task.digest), examples.H100
    )
    lab.add(kernel, *records, blobs=[examples.CODE])
    claim, (short, long) = records[0].digest, (1000 * us for us in uneven_us)
    cases = [[usual] * 5 + [a, b, a, b, a] for a, b in ((short, long), (long, short))]
    scores = [score(task.score, 0, each) for each in zip(*cases, strict=True)]
    whole, *parts = (ratios.speedup(ours, [200_000] * 10) for ours in (scores, *cases))
    runs = [(suite, usual), *((case.digest, timed(usual)) for case in task.cases)]
    terms = {"baseline": "reference", "speedup": whole}
    plain = reports.report(attestor, attestor.lease(claim), HARNESS.protocol.digest, runs, **terms)
    (signed,) = plain.statements
    each = [case | {"speedup": s} for case, s in zip(signed.fields["cases"], parts, strict=True)]
    again = lab.sign(attestor.key, "rerun", signed.subject, **signed.fields | {"cases": each})
    attestor.desk.deliver(dataclasses.replace(plain, statements=[again]))
    for case in task.cases if sealed_us else ():
        lease = attestor.lease_work(kernel.digest, case.digest, task)
        attestor.report(lease, (case.digest, timed(usual, sealed=[1000 * sealed_us])), **ON_SEALED)
    assert lab.outcomes(claim) == [outcome]
    assert (lab.verified(claim)["level"] == "verified") == (outcome == "confirmed")


def test_a_suites_baseline_is_held_to_the_sealed_time_of_each_case(lab, attestor):
    speedups.publish(lab)
    suite, terms = examples.SUITE.digest, (1.4, Baseline(speedups.SLOWER.digest), examples.H100)
    lab.add(*(records := submission.speedup_claim(speedups.KERNEL, suite, *terms)))
    lease = attestor.lease(claim := records[0].digest, case="all")
    rounds = {"speedup": ratios.speedup([100_000] * 3, [105_000] * 3)}
    runs = [(suite, 100_000), *((case.digest, timed(100_000)) for case in examples.CASES)]
    against = rounds | {"baseline": lease["entry"]["baseline"]}
    plain = reports.report(attestor, lease, HARNESS.protocol.digest, runs, **against)
    (signed,) = plain.statements
    fields = signed.fields | {"cases": [case | rounds for case in signed.fields["cases"]]}
    again = lab.sign(attestor.key, "rerun", signed.subject, **fields)
    attestor.desk.deliver(dataclasses.replace(plain, statements=[again]))
    assert lab.outcomes(claim) == ["differs"]
    lease = attestor.lease_work(speedups.SLOWER.digest, CASE)
    attestor.report(lease, (CASE, timed(105_000, sealed=[140_000])), **ON_SEALED)
    assert (lab.outcomes(claim), lab.verified(claim)["refuted"]) == (["not_comparable"], None)


@pytest.mark.parametrize(("sealed_us", "holds"), [(115, True), (116, False)])
def test_a_baseline_is_held_to_its_own_sealed_time(lab, attestor, sealed_us, holds):
    claims = [speedups.claim(lab, ratio) for ratio in (1.4, 1.05)]
    for claim in claims:
        speedups.answer(attestor, attestor.lease(claim), [105_000] * 6)
    lease = attestor.lease_work(speedups.SLOWER.digest, CASE)
    samples = timed(105_000, sealed=[1000 * sealed_us])
    (sealed,) = attestor.report(lease, (CASE, samples), **ON_SEALED)
    assert lab.verified(speedups.KERNEL.digest)["refuted"] == ("slower" if holds else None)
    assert lab.verified(claims[1])["level"] == ("verified" if holds else "reported")
    assert lab.fsck() == []
    lab.correct("retract", sealed)
    assert [lab.outcomes(claim) for claim in claims] == [["differs"], ["confirmed"]]


@pytest.mark.parametrize("is_reference", [False, True])
def test_a_baseline_is_held_to_its_sealed_rounds_beside_the_same_kernel(
    lab, attestor, is_reference
):
    if is_reference:
        with lab.instance.read() as tx:
            terms = tx.facts.authority.problems[PROBLEM.digest].admission.to_json()
        lab.root_says("problem", PROBLEM.digest, **terms | {"dialect": "sol_execbench"})
    claim = speedups.claim(lab, 1.4, "reference" if is_reference else speedups.SLOWER.digest)
    for _ in range(2):
        speedups.answer(attestor, attestor.lease(claim), [105_000] * 6)
    sealed = timed(100_000, sealed=[100_000])
    other = attestor.lease(speedups.KERNEL.digest, case=1, baseline=speedups.KERNEL.digest)
    speedups.answer(attestor, other, [140_000] * 6, sealed, **ON_SEALED)
    assert lab.outcomes(claim) == ["differs"] * 2
    speedups.answer(attestor, attestor.lease(claim), [140_000] * 6, sealed, **ON_SEALED)
    assert lab.verified(speedups.KERNEL.digest)["refuted"] is None
    assert lab.outcomes(claim) == ["not_comparable", "not_comparable", "confirmed"]


@pytest.mark.parametrize("is_own_rerun", [True, False])
@pytest.mark.parametrize(
    ("claimed", "sealed_us", "level"),
    [(1.2, 119, "verified"), (1.2, 109, "reported"), (1.05, 107, "reported")],
)
def test_a_speedup_is_held_to_the_sealed_one(
    lab, attestor, claimed, sealed_us, level, is_own_rerun
):
    claim, sealed = speedups.claim(lab, claimed), timed(109_000, sealed=[109_000])
    for _ in range(2):  # The kernel avoids sealing, and hides less than a band.
        speedups.answer(attestor, attestor.lease(claim), [109_000] * 3)
    assert lab.level(claim) == "verified"
    lease = attestor.lease(claim if is_own_rerun else speedups.claim(lab, 1.01))
    rounds = ratios.speedup([109_000] * 3, [1000 * sealed_us] * 3)
    speedups.answer(attestor, lease, [], sealed, speedup=rounds, **ON_SEALED)
    assert (lab.verified(claim)["level"], lab.verified(claim)["refuted"]) == (level, None)


@pytest.mark.parametrize(("sealed_us", "refuted"), [(105, None), (98, "slower")])
def test_a_speedup_that_sealed_reruns_confirm_is_not_refuted(lab, attestor, sealed_us, refuted):
    claim, sealed = speedups.claim(lab, 1.05), timed(100_000, sealed=[100_000])
    for _ in range(2):  # The baseline avoids sealing, and hides less than a band.
        speedups.answer(attestor, attestor.lease(claim), [96_000] * 3)
    speedups.answer(attestor, attestor.lease(claim), [1000 * sealed_us] * 3, sealed, **ON_SEALED)
    assert (lab.verified(claim)["level"], lab.verified(claim)["refuted"]) == ("reported", refuted)
    assert lab.verified(speedups.KERNEL.digest)["refuted"] == refuted


def answer_in_rounds(attestor, claim, baseline_us, is_sealed=False):
    """The kernel takes 100 µs in every round."""
    found, terms = (timed(100_000, sealed=[100_000]), ON_SEALED) if is_sealed else (None, {})
    rounds = [1000 * us for us in baseline_us]
    speedups.answer(attestor, attestor.lease(claim), rounds, found, **terms)


@pytest.mark.parametrize(
    ("claimed", "unsealed_us", "sealed_us", "said"),
    [
        (1.08, 108, [99, 100, 101], "confirmed"),  # No speed-up, once it is sealed.
        (0.95, 95, [99, 100, 101], "confirmed"),
        (0.95, 95, [103] * 3, "confirmed"),  # The baseline hides, and says that it won.
        (1.2, 128, [135] * 3, "confirmed"),
        (1.05, 97, [100, 104, 108], "differs"),
        (0.97, 103, [97] * 3, "differs"),
    ],
)
def test_unsealed_speedups_decide_nothing_that_sealed_ones_do_not(
    lab, attestor, claimed, unsealed_us, sealed_us, said
):
    claim = speedups.claim(lab, claimed)
    for _ in range(2):
        answer_in_rounds(attestor, claim, [unsealed_us] * 3)
    answer_in_rounds(attestor, claim, sealed_us, is_sealed=True)
    assert lab.outcomes(claim)[:2] == [said] * 2
    assert (lab.verified(claim)["level"], lab.verified(claim)["refuted"]) == ("reported", None)
    assert lab.verified(speedups.KERNEL.digest)["refuted"] is None
    assert "sealed" in " ".join(lab.verified(claim)["reasons"])


@pytest.mark.parametrize(
    ("unsealed_us", "own_us", "plain_us", "standing"),
    [
        (105, 105, 105, ("verified", None)),
        (105, None, 98, ("reported", None)),
        (105, 105, 98, ("reported", None)),
        (105, 98, 105, ("reported", None)),
        (98, None, 105, ("reported", None)),
        (98, 98, 105, ("reported", "slower")),
        (98, 105, 98, ("reported", "slower")),
    ],
)
def test_a_copys_speedup_is_held_to_its_own_sealed_jobs_and_its_plain_forms(
    lab, attestor, unsealed_us, own_us, plain_us, standing
):
    plain, (copy, _) = speedups.claim(lab, 1.05), renamed_copy(lab)
    terms = CASE, 1.05, Baseline(speedups.SLOWER.digest), examples.H100
    lab.add(*(records := submission.speedup_claim(copy, *terms)))
    for _ in range(2):
        answer_in_rounds(attestor, claim := records[0].digest, [unsealed_us] * 3)
    for ref, us in (claim, own_us), (plain, plain_us):
        if us:
            answer_in_rounds(attestor, ref, [us] * 3, is_sealed=True)
    assert (lab.verified(claim)["level"], lab.verified(claim)["refuted"]) == standing
    assert (lab.verified(plain)["level"] == "verified") == (plain_us == 105)
    assert lab.fsck() == []


def test_a_kernel_is_not_held_to_its_sealed_rounds_as_anothers_baseline(lab, attestor):
    """A limit that docs/evidence.md states."""
    answer_in_rounds(attestor, speedups.claim(lab, 1.4), [140] * 3, is_sealed=True)
    rerun(attestor, claim := lab.claim(100_000, revision=speedups.SLOWER), timed(100_000))
    assert lab.verified(claim)["level"] == "verified"


def test_a_signed_median_of_zero_is_no_time_though_the_run_leaves_it_out(lab, attestor):
    claim = claim_meaning(lab, 1_000, statistic="median")
    runs = [(CASE, timed(0, 0, 300_000))]
    result = reports.report(attestor, attestor.lease(claim), HARNESS.protocol.digest, runs)
    timing = result.records[-1].manifest.spec["timing"] | {"latencyNs": {"mean": 100_000}}
    attestor.desk.deliver(attestor.altered(result, run={"timing": timing}))
    assert lab.outcomes(claim) == ["not_comparable"]


def test_a_citation_gives_the_figure_that_confirmed_a_claim(lab, attestor):
    rerun(attestor, claim := lab.claim(19_000), timed(19_000, sealed=[11_000]), **ON_SEALED)
    assert "at 19 µs on NVIDIA H100 80GB HBM3 (queued clock" in cited(lab, claim)


def test_sealed_and_queued_times_are_never_ranked_together(lab, attestor):
    sealed = own_run(attestor, timed(90_000, sealed=[86_000]), **ON_SEALED)
    views = [lab.ledger.show(run) for run in (sealed, own_run(attestor, timed(90_000)))]
    assert [(v["primary"]["value"], v["rank"], v["cohortSize"]) for v in views] == [
        (86_000, 1, 1),
        (90_000, 1, 1),
    ]


def test_a_suite_is_scored_by_its_sealed_times_and_is_as_short_as_its_shortest_case(lab, attestor):
    lab.add(revision := examples.revision(), blobs=[examples.CODE])
    cases = [timed(ns + 5_000, sealed=[ns]) for ns in (4_000, 80_000)]
    assert PROBLEM.score == "ranked_case"
    suite, *_ = attestor.rerun_suite(revision.digest, 80_000, *cases, **ON_SEALED)
    assert lab.level(suite) == "verified"
    runs = attestor.rerun_suite(revision.digest, 85_000, 9_000, 85_000)
    assert list(map(lab.level, runs)) == ["reported", "reproducible", "verified"]
    with pytest.raises(Invalid, match="not the signed time"):
        attestor.rerun_suite(revision.digest, 85_000, *cases, **ON_SEALED)


@pytest.mark.parametrize(
    ("samples", "terms"), [(timed(90_000), ON_SEALED), (timed(90_000, sealed=[86_000]), {})]
)
def test_a_sealed_time_and_the_sealed_protocol_go_together(attestor, samples, terms):
    with pytest.raises(Invalid, match="if, and only if, it has the sealed protocol"):
        own_run(attestor, samples, **terms)


def test_a_harness_that_is_not_trusted_to_seal_signs_no_sealed_time(lab):
    with pytest.raises(Invalid, match="sealed protocol"):
        own_run(lab.attestor(), timed(90_000, sealed=[86_000]))


@pytest.mark.parametrize("change", [{"medianNs": 1}, {"slackNs": 0}, {"plan": CASE}])
def test_the_sealed_figures_must_follow_from_the_samples(attestor, change):
    samples = timed(90_000, sealed=[86_000])
    measured = reports.figures(samples)
    measured["sealed"] |= change
    with pytest.raises(Invalid, match="do not follow from the samples"):
        own_run(attestor, samples, measured=measured, **ON_SEALED)


@pytest.mark.parametrize(
    "terms",
    [
        {"clocks": ["queued", "sealed"]},
        {"clocks": ["queued"], "sealedProtocol": SEALED.digest},
        {"clocks": ["queued", "sealed"], "sealedProtocol": HARNESS.protocol.digest},
    ],
)
def test_the_sealed_clock_needs_a_protocol_of_its_own(lab, terms):
    with pytest.raises(Invalid, match="sealed"):
        lab.root_says(
            "harness",
            HARNESS_DIGEST,
            protocol=HARNESS.protocol.digest,
            dialects=["shipped"],
            **terms,
        )


@pytest.mark.parametrize(
    ("samples", "terms", "words"),
    [
        (timed(100_000), {}, "queued clock, which could hide about 30 µs"),
        (
            timed(104_000, sealed=[100_000]),
            ON_SEALED,
            "sealed clock, which could hide about 1.5 µs",
        ),
    ],
)
def test_proofs_and_citations_name_the_clock_and_its_slack(lab, attestor, samples, terms, words):
    claim = claim_meaning(lab, 100_000, clock="sealed")
    (run,) = attestor.report(attestor.lease(claim), (CASE, samples), **terms)
    for ref in (claim, run, examples.revision().digest):
        assert words in " ".join(lab.verified(ref)["reasons"])
        assert words in cited(lab, ref)


def test_hiding_all_work_from_the_queued_clock_leaves_the_sealed_time_sound(lab, attestor):
    claim = lab.claim(70_000)
    rerun(attestor, claim, timed(0, 0, 900, sealed=[500_000]), **ON_SEALED)
    rerun(attestor, claim, timed(70_000))
    proved = lab.verified(claim)
    assert [each["outcome"] for each in proved["reruns"]] == ["differs", "not_comparable"]
    assert proved["level"] == "reported"


def test_a_queued_time_of_nothing_confirms_nothing_beside_a_sealed_time(lab, attestor):
    check(lab, attestor, {}, {1: "not_comparable"}, timed(1, sealed=[1_500]), **ON_SEALED)


@pytest.mark.parametrize(("sealed_ns", "level"), [(77_000, "verified"), (78_000, "reproducible")])
def test_a_renamed_copy_is_held_to_its_plain_forms_sealed_time(lab, attestor, sealed_ns, level):
    plain = own_run(attestor, timed(sealed_ns, sealed=[sealed_ns]), **ON_SEALED)
    copy, _ = renamed_copy(lab)
    (run,) = attestor.report(attestor.lease(copy.digest), (CASE, timed(70_000)))
    assert [lab.verified(ref)["level"] for ref in (plain, run)] == ["verified", level]


def test_a_renamed_copys_sealed_time_does_not_bind_its_plain_form(lab, attestor):
    plain, (copy, _) = own_run(attestor, timed(70_000)), renamed_copy(lab)
    slow = timed(500_000, sealed=[500_000])
    attestor.report(attestor.lease(copy.digest), (CASE, slow), **ON_SEALED)
    assert lab.verified(plain)["level"] == "verified"


def test_a_plain_forms_sealed_time_does_not_loosen_a_copys_own(lab, attestor):
    copy, _ = renamed_copy(lab)
    rerun(attestor, claim := lab.claim(70_000, revision=copy), timed(76_000))
    lease = attestor.lease_work(copy.digest, CASE)
    attestor.report(lease, (CASE, timed(83_000, sealed=[83_000])), **ON_SEALED)
    assert lab.level(claim) == "reported"
    own_run(attestor, timed(70_000, sealed=[70_000]), **ON_SEALED)
    assert lab.verified(claim)["level"] == "reported"


def test_a_moderators_token_cannot_free_a_copy_from_its_plain_forms_sealed_time(lab, attestor):
    copy, _ = renamed_copy(lab)
    own_run(attestor, timed(83_000, sealed=[83_000]), **ON_SEALED)
    rerun(attestor, claim := lab.claim(70_000, revision=copy), timed(76_000))
    assert lab.level(claim) == "reported"
    moderator = EmbeddedBackend(lab.instance, Caller("mod", frozenset({"moderate"})))
    with pytest.raises(Forbidden, match="could raise a level"):
        moderator.correct(CorrectionRequest("retract", examples.revision().digest, "Spam."))


def test_claims_that_differ_only_in_their_figures_share_one_pass_over_sealed_jobs(
    lab, attestor, monkeypatch
):
    claims = [lab.claim(ns) for ns in (50_000, 95_000, 100_000, 105_000, 110_000)]
    for claim in claims:
        lease = attestor.lease_work(claim, CASE)
        attestor.report(lease, (CASE, timed(100_000, sealed=[98_000])), **ON_SEALED)
    calls, compare = [], outcomes.compare
    monkeypatch.setattr(outcomes, "compare", lambda *given: calls.append(1) or compare(*given))
    with lab.instance.read() as tx:
        assessor = Assessor(tx.facts)
        found = [assessor.assess(claim).overall.outcome for claim in claims]
    assert found == ["differs", *["confirmed"] * 4]
    assert len(calls) <= 2 * len(claims)
