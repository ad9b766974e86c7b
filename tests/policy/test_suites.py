"""Jobs that run a whole suite, and problems that stand for a catalogue's records."""

import dataclasses
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ledger.core.errors import Invalid
from ledger.protocol.requests import CorrectionRequest
from ledger.records import manifest, samples
from ledger.records.batch import Batch, Record
from tests.support import examples, reports
from tests.support.lab import HARNESS, PROBLEM
from tests.support.liar import RawEntry
from tests.support.reports import timed

SUITE, (SMALL, LARGE) = examples.SUITE.digest, (case.digest for case in examples.CASES)
GEOMETRIC = dataclasses.replace(PROBLEM, files={"geom.py": b""}, score="geometric_mean")


def suite_claim(lab, ns, figure, **changes):
    lab.add_vocabulary(meanings=[{"protocol": examples.PROTOCOL.digest, "figure": figure}])
    return lab.claim(
        ns, **{"workloadDigest": SUITE, "protocolDigest": examples.PROTOCOL.digest} | changes
    )


@given(st.lists(st.integers(1, 10**10), min_size=1, max_size=40))
def test_the_geometric_mean_is_the_nearest_integer(values):
    assert (
        abs(
            samples.geometric_mean(values)
            - math.exp(math.fsum(map(math.log, values)) / len(values))
        )
        < 0.501
    )


@pytest.mark.parametrize(
    ("figure", "ns"),
    [
        ("ranked_case", 400_000),
        ("geometric_mean", 200_000),
        ("arithmetic_mean", 250_000),
        ("problem_score", 200_000),
    ],
)
def test_a_suites_figure_is_the_one_that_its_protocol_means(lab, figure, ns):
    lab.admit([GEOMETRIC])
    claim = suite_claim(lab, ns, figure)
    runs = lab.attestor().rerun_suite(claim, 200_000, 100_000, 400_000, problem=GEOMETRIC)
    assert f"at {ns // 1000} µs" in lab.assess(claim).reasons[0]
    assert [lab.verified(each)["level"] for each in (claim, *runs)] == ["verified"] * 4


def test_cases_from_separate_jobs_do_not_make_a_suites_figure(lab):
    claim, attestor = suite_claim(lab, 100_000, "geometric_mean"), lab.attestor()
    for case in (SMALL, LARGE):
        attestor.report(attestor.lease_work(claim, case), (case, timed(100_000)))
    assert lab.outcomes(claim) == ["not_comparable"] * 2


def test_a_claim_on_one_case_is_judged_by_that_case_of_a_suite(lab):
    claim = lab.claim(100_000, workloadDigest=SMALL)
    lab.attestor().rerun_suite(claim, 400_000, 100_000, 400_000)
    assert lab.outcomes(claim) == ["confirmed"]


def test_one_wrong_case_disputes_the_suite_and_one_lift_ends_that(lab):
    claims = suite_claim(lab, 1, "geometric_mean"), lab.claim(), lab.claim(workloadDigest=SMALL)
    suite, _, _ = lab.attestor().rerun_suite(
        claims[0], "incorrect_numerical", 100_000, "incorrect_numerical"
    )
    assert [lab.verified(claim)["disputed"] for claim in claims] == [True, True, False]
    lab.correct("lift", suite)
    assert [lab.verified(claim)["disputed"] for claim in claims] == [False] * 3


def test_a_suite_that_ended_otherwise_can_be_lifted_for_its_wrong_case(lab):
    claim = lab.claim(workloadDigest=SMALL)
    suite, _, _ = lab.attestor().rerun_suite(claim, "timeout", "incorrect_numerical", "timeout")
    assert lab.verified(claim)["disputed"]
    lab.backend.correct(CorrectionRequest("lift", suite, "The reference was wrong."))
    assert not lab.verified(claim)["disputed"]


def test_one_unsound_case_makes_the_suite_unsound(lab):
    lab.admit([GEOMETRIC])
    claim = suite_claim(lab, 1_000, "geometric_mean")
    runs = lab.attestor().rerun_suite(claim, 1_000, 1, 1_000_000, problem=GEOMETRIC)
    assert lab.outcomes(claim) == ["not_comparable"]
    assert [lab.assess(run).unranked for run in runs] == [["unsound_time"], ["unsound_time"], []]


def test_retracting_one_case_takes_the_suites_figure_with_it(lab):
    claim = suite_claim(lab, 400_000, "ranked_case")
    _, small, _ = lab.attestor().rerun_suite(claim, 400_000, 100_000, 400_000)
    lab.correct("retract", small)
    assert lab.verified(claim)["level"] == "reported"


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([(SUITE, 5), (SMALL, timed(5)), (LARGE, timed(9))], "not the signed time"),
        ([(SUITE, 5), (SMALL, timed(5))], "only if every case does"),
        ([(SUITE, 5), (SMALL, timed(5)), (LARGE, "timeout")], "only if every case does"),
        ([(SUITE, 5), (LARGE, timed(5)), (SMALL, timed(5))], "in order"),
        ([(SUITE, 5), (SMALL, timed(5, call_ns=9)), (LARGE, timed(5))], "or for none"),
        ([(SUITE, timed(5)), (SMALL, timed(5)), (LARGE, timed(5))], "has no samples"),
        ([(SUITE, timed(5))], "not one of the problem's cases"),
        ([(LARGE, 5), (SMALL, timed(5)), (LARGE, timed(5))], "only the run of the problem's suite"),
    ],
)
def test_a_suite_must_follow_from_its_cases(lab, runs, cause):
    attestor = lab.attestor()
    with pytest.raises(Invalid, match=cause):
        attestor.report(attestor.lease_work(lab.claim(), runs[0][0]), *runs)


def test_a_suite_cannot_borrow_the_cases_of_another_machine(lab):
    claim, attestor = lab.claim(), lab.attestor()
    lease, runs = (
        attestor.lease_work(claim, SUITE),
        [(SUITE, 5), (SMALL, timed(5)), (LARGE, timed(5))],
    )
    other = reports.report(attestor, lease, HARNESS.protocol.digest, runs, {"driver": "1"})
    lab.add(*(record.manifest for record in other.records), blobs=other.blobs)
    with pytest.raises(Invalid, match="another revision, protocol or environment"):
        attestor.report(lease, runs[0], cases=other.statements[0].fields["cases"])


@pytest.fixture
def catalogue(lab):
    """Another catalogue's operation, case, revision and claim for the same work."""
    operation = manifest.build(
        manifest.OPERATION, "theirs", examples.OPERATION.spec | {"family": "x"}
    )
    case = manifest.build(
        manifest.CASE, "theirs", examples.CASES[1].spec | {"operationSpecDigest": operation.digest}
    )
    revision = examples.revision(operation={"specDigest": operation.digest})
    lab.backend.publish(Batch([Record(operation), Record(case)]))
    return operation.digest, case.digest, lab.claim(revision=revision, workloadDigest=case.digest)


def bind(lab, *bindings):
    lab.root_says(
        "problem", PROBLEM.digest, **PROBLEM.admission.to_json(), standsFor=list(bindings)
    )


def test_a_catalogues_claim_is_judged_only_while_the_root_binds_it(lab, catalogue):
    (operation, case, claim), attestor = catalogue, lab.attestor()
    with pytest.raises(Invalid, match="no admitted problem"):
        lab.ledger.rerun(claim)
    bind(lab, {"operation": operation, "cases": {case: 1}})
    run = attestor.rerun(claim)
    assert (lab.verified(claim)["level"], lab.ledger.show(run)["rank"]) == ("verified", 1)
    attestor.rerun(claim, status="incorrect_numerical")
    assert lab.verified(claim)["disputed"]
    bind(lab)
    assert (lab.verified(claim)["disputed"], lab.outcomes(claim)) == (False, ["not_comparable"] * 2)


def test_a_catalogues_suite_is_the_problems_once_it_is_bound(lab, catalogue):
    operation, _, claim = catalogue
    spec = examples.SUITE.spec | {"operationSpecDigest": operation}
    suite, revision = (
        manifest.build(manifest.SUITE, "theirs", spec),
        lab.assess(claim).record.revision,
    )
    lab.add(suite)
    claim = lab.claim(400_000, implementationDigest=revision, workloadDigest=suite.digest)
    bind(lab, {"operation": operation, "suite": suite.digest})
    lab.attestor().rerun_suite(claim, 400_000, 100_000, 400_000)
    assert lab.outcomes(claim) == ["confirmed"]


def test_the_protocol_of_a_harness_that_runs_no_suites_means_nothing_for_one(lab):
    lab.root_says("harness", SMALL, protocol=examples.PROTOCOL.digest)
    claim = lab.claim(400_000, workloadDigest=SUITE, protocolDigest=examples.PROTOCOL.digest)
    lab.attestor().rerun_suite(claim, 400_000, 100_000, 400_000)
    assert lab.outcomes(claim) == ["not_comparable"]


def test_a_problem_with_a_dialect_may_list_one_case_twice(lab):
    twice = dataclasses.replace(PROBLEM, files={"twice.py": b""}, cases=[examples.CASES[1]] * 2)
    lab.admit([twice])
    claim, attestor = lab.claim(), lab.attestor()
    attestor.report(attestor.lease_work(claim, LARGE, twice), (LARGE, timed(100_000)))
    assert lab.outcomes(claim) == ["confirmed"]


def test_a_binding_names_only_cases_that_exist(lab, catalogue):
    with pytest.raises(Invalid, match="not one of the problem's cases"):
        bind(lab, {"operation": catalogue[0], "cases": {catalogue[1]: 2}})


def test_ending_a_binding_does_not_turn_a_disputed_revision_into_a_verified_one(lab, catalogue):
    (operation, case, claim), attestor = catalogue, lab.attestor()
    revision, another = lab.assess(claim).record.revision, f"sha256:{'0' * 64}"
    bind(lab, {"operation": operation, "cases": {case: 1, another: 0}})
    run = attestor.rerun(claim)
    attestor.report(attestor.lease_work(revision, SMALL), (SMALL, "incorrect_shape"))
    assert lab.verified(revision)["disputed"]
    for left in ([{"operation": operation, "cases": {another: 0}}], []):
        bind(lab, *left)
        assert (lab.verified(revision)["level"], lab.ledger.show(run)["rank"]) == ("reported", None)


def test_a_later_binding_does_not_excuse_an_earlier_rerun(lab, catalogue):
    (operation, case, claim), attestor = catalogue, lab.attestor()
    honest = attestor.lease(lab.claim())
    entry = honest["entry"] | {"implementation": lab.assess(claim).record.revision, "claim": claim}
    (logged,) = lab.force(entries=[(RawEntry(entry), None)])
    lease = honest | {"index": logged.index, "entry": entry}
    lab.force(reports.report(attestor, lease, HARNESS.protocol.digest, [(LARGE, timed(100_000))]))
    bind(lab, {"operation": operation, "cases": {case: 1}})
    assert lab.assess(claim).reruns == []
