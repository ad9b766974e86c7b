"""A claim is weighed by the clock, cache, statistic and clock speed that its protocol means."""

from dataclasses import replace

import pytest

from ledger.core.errors import Invalid
from tests.support import examples
from tests.support.lab import PROBLEM, WARM
from tests.support.reports import timed

CASE = examples.CASES[1].digest


def claim_meaning(lab, ns, **meaning):
    lab.add_vocabulary(
        meanings=[{"protocol": examples.PROTOCOL.digest, "figure": "case"} | meaning]
    )
    return lab.claim(ns, protocolDigest=examples.PROTOCOL.digest)


def rerun(attestor, claim, samples, **terms):
    attestor.report(attestor.lease(claim), (CASE, samples), **terms)
    return attestor.lab.assess(claim).reruns[-1][1]


def check(lab, attestor, meaning, expected, samples, **terms):
    """`expected` maps each claimed time in µs to an outcome, or a refutation's direction."""
    found = {}
    for claimed in expected:
        claim = claim_meaning(lab, claimed * 1_000, **meaning)
        said = rerun(attestor, claim, samples, **terms)
        found[claimed] = lab.assess(claim).refuted or said.outcome
        assert (said.cause is not None) == (said.outcome == "not_comparable")
        assert (lab.level(claim) == "verified") == (said.outcome == "confirmed")
    assert found == expected
    return said


def test_a_figure_that_includes_launch_time(lab):
    expected = {80: "slower", 100: "confirmed", 120: "not_comparable", 140: "confirmed"}
    expected |= {600: "faster", 400: "not_comparable"}
    samples = timed(100_000, call_ns=140_000)
    said = check(lab, lab.attestor(), {"clock": "call"}, expected, samples)
    assert (said.claimed_ns, said.reading.queued_ns, said.reading.call_ns) == (
        400_000,
        100_000,
        140_000,
    )


@pytest.mark.parametrize("statistic", ["mean", "median"])
@pytest.mark.parametrize("clocks", [["queued"], ["queued", "call"]])
@pytest.mark.parametrize(
    ("signed", "call_ns"),
    [({}, 235_000), ({"flushHidesNs": 0}, 110_000), ({"flushHidesNs": 400_000}, 510_000)],
)
def test_a_flush_hides_only_so_much_of_a_launch(lab, statistic, clocks, signed, call_ns):
    lab.retrust(clocks=clocks)
    attestor, meaning = lab.attestor(), {"clock": "call", "statistic": statistic} | signed
    check(lab, attestor, meaning, {100: "confirmed"}, timed(100_000, call_ns=call_ns))
    check(lab, attestor, meaning, {100: "not_comparable"}, timed(100_000, call_ns=call_ns + 1_000))


@pytest.mark.parametrize(("call_ns", "level"), [(145_000, "verified"), (600_000, "reported")])
def test_a_flush_hides_that_much_of_each_case_and_not_of_the_score(lab, call_ns, level):
    lab.admit([problem := replace(PROBLEM, files={"mean.py": b""}, score="geometric_mean")])
    protocol, suite = examples.PROTOCOL.digest, examples.SUITE.digest
    meaning = {"protocol": protocol, "figure": "geometric_mean", "clock": "call"}
    lab.add_vocabulary(meanings=[meaning])
    claim = lab.claim(20_000, workloadDigest=suite, protocolDigest=protocol)
    cases = timed(20_000, call_ns=call_ns), timed(20_000, call_ns=30_000)
    lab.attestor().rerun_suite(claim, 20_000, *cases, problem=problem)
    assert lab.verified(claim)["level"] == level


def test_reruns_with_no_call_time_do_not_outvote_a_measured_launch(lab):
    attestor, claim = lab.attestor(), claim_meaning(lab, 500_000, clock="call")
    for _ in range(2):
        rerun(attestor, claim, timed(500_000))
    assert lab.level(claim) == "verified"
    rerun(attestor, claim, timed(500_000, call_ns=1_500_000))
    proved = lab.verified(claim)
    assert proved["level"] == "reported"
    assert "took at least 1.5 ms (500 µs measured, 500 µs claimed)" in " ".join(proved["reasons"])


@pytest.mark.parametrize(
    ("claimed_us", "old_us", "new_us", "outcome"),
    [(1_300, 1_040, (1_000, 1_050), "not_comparable"), (1_000, 1_090, (1_110, 1_130), "confirmed")],
)
def test_only_the_launch_is_carried_over_to_reruns_that_lack_it(
    lab, claimed_us, old_us, new_us, outcome
):
    attestor, claim = lab.attestor(), claim_meaning(lab, claimed_us * 1_000, clock="call")
    for _ in range(2):
        rerun(attestor, claim, timed(old_us * 1_000))
    rerun(attestor, claim, timed(new_us[0] * 1_000, call_ns=new_us[1] * 1_000))
    assert lab.assess(claim).overall.outcome == outcome


def test_call_times_that_are_not_trusted_do_not_outvote_a_measured_launch(lab):
    attestor, claim = lab.attestor(), claim_meaning(lab, 500_000, clock="call")
    rerun(attestor, claim, timed(500_000, call_ns=1_500_000))
    lab.retrust(clocks=["queued"])
    for _ in range(2):
        rerun(attestor, claim, timed(500_000, call_ns=500_000))
    assert lab.verified(claim)["level"] == "reported"


@pytest.mark.parametrize("cache", ["cold", "warm"])
@pytest.mark.parametrize(
    ("claimed_us", "refuted"),
    [(100, None), (110, None), (140, None), (1_400, None), (20_000, "faster")],
)
def test_one_short_call_time_decides_nothing_against_the_flushed_median(
    lab, cache, claimed_us, refuted
):
    claim = claim_meaning(lab, claimed_us * 1_000, clock="call", cache=cache)
    attestor, terms = lab.attestor(), {"protocol": WARM} if cache == "warm" else {}
    call_ns = min(claimed_us * 1_000, 140_000)
    rerun(attestor, claim, timed(100_000, call_ns=call_ns), **terms)
    lab.retrust(clocks=["queued"])
    for _ in range(2):
        rerun(attestor, claim, timed(100_000, call_ns=1_525_000), **terms)
    proved = lab.verified(claim)
    assert (proved["level"], proved["refuted"]) == ("reported", refuted)
    assert refuted or "took at least 1.4 ms" in " ".join(proved["reasons"])


def test_a_harness_is_trusted_with_the_queued_clock_or_not_at_all(lab):
    with pytest.raises(Invalid, match="clocks must include"):
        lab.retrust(clocks=["call"])


def test_reruns_at_free_clocks_do_not_outvote_one_at_the_locked_clock(lab):
    lab.admit([other := replace(PROBLEM, name="other", files={"other.py": b""})])
    free = {"protocol": examples.PROTOCOL.digest, "figure": "case"}
    locked = free | {"lockedClocksMhz": {examples.H100["product"]: 1410}, "problems": ["other"]}
    lab.add_vocabulary(meanings=[free, locked])
    claim, attestor = lab.claim(protocolDigest=examples.PROTOCOL.digest), lab.attestor()
    for problem, ns, mhz in [(other, 140_000, 1410), *[(PROBLEM, 100_000, 1980)] * 2]:
        lease = attestor.lease_work(claim, CASE, problem)
        attestor.report(lease, (CASE, timed(ns)), smClockMhz=mhz)
    assert lab.verified(claim)["refuted"] == "slower"


def test_reruns_whose_flush_hides_more_do_not_outvote_one_whose_flush_hides_nothing(lab):
    lab.admit([other := replace(PROBLEM, name="other", files={"other.py": b""})])
    usual = {"protocol": examples.PROTOCOL.digest, "figure": "case", "clock": "call"}
    lab.add_vocabulary(meanings=[usual, usual | {"flushHidesNs": 0, "problems": ["other"]}])
    claim, attestor = lab.claim(100_000, protocolDigest=examples.PROTOCOL.digest), lab.attestor()
    for problem, level in [(PROBLEM, "verified"), (PROBLEM, "verified"), (other, "reported")]:
        lease = attestor.lease_work(claim, CASE, problem)
        attestor.report(lease, (CASE, timed(100_000, call_ns=200_000)))
        assert lab.verified(claim)["level"] == level


def test_a_rerun_under_another_meaning_clears_no_refutation(lab):
    lab.admit([other := replace(PROBLEM, name="other", files={"other.py": b""})])
    queued = {"protocol": examples.PROTOCOL.digest, "figure": "case"}
    lab.add_vocabulary(meanings=[queued, queued | {"clock": "call", "problems": ["other"]}])
    claim, attestor = lab.claim(150_000, protocolDigest=examples.PROTOCOL.digest), lab.attestor()
    for problem in (PROBLEM, other):
        lease = attestor.lease_work(claim, CASE, problem)
        attestor.report(lease, (CASE, timed(100_000, call_ns=200_000)))
    assert lab.outcomes(claim) == ["differs", "not_comparable"]
    assert lab.verified(claim)["refuted"] == "faster"


def test_with_no_flush_to_hide_the_launch_the_queued_time_confirms_no_call_time(lab):
    expected = {80: "slower", 95: "not_comparable", 105: "not_comparable", 200: "confirmed"}
    meaning, attestor, warm = {"clock": "call", "cache": "warm"}, lab.attestor(), {"protocol": WARM}
    check(lab, attestor, meaning, expected, timed(100_000, call_ns=200_000), **warm)
    check(
        lab, attestor, meaning, {100: "confirmed"}, close := timed(100_000, call_ns=110_000), **warm
    )
    check(lab, attestor, meaning, {110: "not_comparable"}, timed(100_000, call_ns=95_000), **warm)
    # No median of the call clock is signed.
    check(lab, attestor, meaning | {"statistic": "median"}, {100: "not_comparable"}, close, **warm)
    lab.retrust(clocks=["queued"])
    check(lab, attestor, meaning, {100: "not_comparable"}, close, **warm)


@pytest.mark.parametrize("order", [1, -1])
def test_reruns_under_two_meanings_have_their_own_medians(lab, order):
    lab.admit([other := replace(PROBLEM, name="other", files={"other.py": b""})])
    cold = {"protocol": examples.PROTOCOL.digest, "figure": "case", "clock": "call"}
    lab.add_vocabulary(meanings=[cold, cold | {"cache": "warm", "problems": ["other"]}])
    claim, attestor = lab.claim(protocolDigest=examples.PROTOCOL.digest), lab.attestor()
    for problem, terms in [(other, {"protocol": WARM}), (PROBLEM, {})][::order]:
        lease = attestor.lease_work(claim, CASE, problem)
        attestor.report(lease, (CASE, timed(100_000, call_ns=200_000)), **terms)
    assert lab.outcomes(claim) == ["not_comparable", "confirmed"][::order]
    assert lab.verified(claim)["level"] == "reported"


def test_a_refutation_outlasts_a_change_of_the_harnesss_protocols(lab):
    claim = lab.claim(50_000, protocolDigest=WARM.digest)
    rerun(lab.attestor(), claim, timed(100_000), protocol=WARM)
    lab.retrust(warm_protocol=None)
    assert lab.verified(claim)["refuted"] == "slower"


def test_a_call_time_confirms_no_claim_of_queued_time_nor_one_below_the_bound(lab):
    attestor = lab.attestor()
    check(lab, attestor, {}, {140: "faster"}, timed(100_000, call_ns=140_000))
    hiding = timed(100_000, call_ns=140_000, hidden_ns=80_000)
    check(lab, attestor, {"clock": "call"}, {140: "differs"}, hiding)


def test_a_call_time_counts_only_from_a_harness_that_is_trusted_with_it(lab):
    lab.retrust(clocks=["queued"])
    expected = {80: "slower", 140: "not_comparable", 900: "not_comparable"}
    check(lab, lab.attestor(), {"clock": "call"}, expected, timed(100_000, call_ns=140_000))


def test_a_figure_of_device_work_alone_is_never_refuted_by_the_queued_clock(lab):
    expected = {50: "not_comparable", 100: "confirmed", 200: "not_comparable"}
    check(lab, lab.attestor(), {"clock": "sealed"}, expected, timed(100_000))


def test_a_median_is_compared_with_a_median(lab):
    attestor, times = lab.attestor(), (100_000, 100_000, 400_000)
    check(lab, attestor, {"statistic": "median"}, {100: "confirmed", 200: "faster"}, timed(*times))
    check(lab, attestor, {"statistic": "median"}, {100: "not_comparable"}, timed(*times, version=1))
    check(lab, attestor, {"statedAs": ["geomean"]}, {200: "not_comparable"}, timed(*times))


def test_a_warm_cache_is_asked_for_and_compared_only_with_a_warm_one(lab):
    attestor, warm = lab.attestor(), {"cache": "warm"}
    check(lab, attestor, warm, {50: "not_comparable", 100: "not_comparable"}, timed(100_000))
    check(lab, attestor, warm, {100: "confirmed"}, timed(100_000), protocol=WARM)
    check(lab, attestor, {}, {100: "not_comparable"}, timed(100_000), protocol=WARM)
    assert attestor.lease(claim_meaning(lab, 1, **warm))["cache"] == "warm"


@pytest.mark.parametrize(
    ("mhz", "expected"),
    [
        (1_410, {80: "slower", 100: "confirmed", 140: "faster"}),
        (1_980, {80: "slower", 100: "not_comparable", 140: "not_comparable"}),
        (1_000, {80: "not_comparable", 100: "not_comparable"}),
        (None, {80: "not_comparable", 100: "not_comparable"}),
    ],
)
def test_locked_clocks(lab, mhz, expected):
    locked = {"lockedClocksMhz": {"NVIDIA H100": 1_410, "NVIDIA B200": 1_980}}
    said = check(lab, lab.attestor(), locked, expected, timed(100_000), smClockMhz=mhz)
    assert mhz == 1_410 or "1410 MHz" in said.cause


def test_a_meaning_for_one_problem_comes_before_the_general_one(lab):
    attestor = lab.attestor()
    claim = claim_meaning(lab, 100_000, cache="warm")
    claim_meaning(lab, 1, problems=["another"])
    assert rerun(attestor, claim, timed(100_000)).outcome == "not_comparable"
    claim_meaning(lab, 1, problems=["double"])
    assert lab.level(claim) == "verified"


def test_one_lucky_rerun_does_not_outweigh_those_that_could_not_be_compared(lab):
    attestor, claim = lab.attestor(), claim_meaning(lab, 150_000, clock="call")
    outcomes = [rerun(attestor, claim, timed(ns)).outcome for ns in (100_000, 100_000, 150_000)]
    assert outcomes == ["not_comparable", "not_comparable", "confirmed"]
    assert (lab.level(claim), lab.assess(claim).refuted) == ("reported", None)


def test_a_bound_alone_withholds_the_level_and_refutes_nothing(lab):
    check(lab, lab.attestor(), {}, {100: "differs"}, timed(100_000, hidden_ns=20_000))


def test_a_claim_is_not_refuted_as_too_slow_while_the_bound_is_as_long(lab):
    expected = {200: "differs", 150: "differs", 300: "faster"}
    check(lab, lab.attestor(), {}, expected, timed(100_000, hidden_ns=100_000))


def test_one_slow_rerun_on_a_faster_clock_does_not_outweigh_the_rest(lab):
    claim = claim_meaning(lab, 100_000, lockedClocksMhz={"NVIDIA H100": 1_410})
    attestor, refuted = lab.attestor(), []
    for ns in (150_000, 100_000, 100_000):
        rerun(attestor, claim, timed(ns), smClockMhz=1_980)
        refuted.append(lab.verified(claim)["refuted"])
    assert (refuted, lab.level(claim)) == (["slower", "slower", None], "reported")
