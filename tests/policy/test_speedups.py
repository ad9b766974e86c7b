"""Claimed speed-ups, and the reruns that measure them."""

import contextlib
import dataclasses

import pytest

from ledger.core.errors import Invalid
from ledger.protocol import wording
from ledger.protocol.requests import RerunRequest
from ledger.records import entry, manifest, ratios, submission
from ledger.records import speedups as protocols
from ledger.service.write import publish, reruns
from tests.support import boards, examples, reports, speedups
from tests.support.lab import HARNESS, PROBLEM
from tests.support.speedups import KERNEL, SLOWER

OURS = [100_000] * 3


@pytest.mark.parametrize(
    ("claimed", "baseline_us", "outcome", "refuted"),
    [
        (1.4, [139, 140, 141], "confirmed", None),
        (1.4, [127, 127, 127], "confirmed", None),
        (1.4, [125, 125, 125], "differs", "slower"),
        (1.4, [155, 155, 155], "differs", "faster"),
        (1.4, [100, 125, 150], "not_comparable", None),
        (1.4, [100, 140, 180], "not_comparable", None),
        (1.05, [99, 102, 105], "not_comparable", None),
        (1.05, [98, 98, 98], "differs", "slower"),
        (0.5, [50, 50, 51], "confirmed", None),
        (0.95, [102, 102, 102], "differs", "faster"),
    ],
)
def test_the_ratio_and_its_interval_decide(lab, claimed, baseline_us, outcome, refuted):
    claim, attestor = speedups.claim(lab, claimed), lab.attestor()
    speedups.answer(attestor, attestor.lease(claim), [1000 * us for us in baseline_us])
    offline = lab.verified(claim)
    assert (lab.outcomes(claim), offline["refuted"]) == ([outcome], refuted)
    assert (offline["level"] == "verified") == (outcome == "confirmed")


def test_one_lucky_rerun_does_not_outweigh_the_others_and_both_figures_are_shown(lab):
    claim, attestor = speedups.claim(lab, 1.4), lab.attestor()
    for ns in (110_000, 110_000, 140_000):
        speedups.answer(attestor, attestor.lease(claim), [ns] * 3)
    assert wording.standing(lab.ledger.show(claim)) == (
        "reported, claim refuted (slower): "
        "1.100× measured (95% interval 1.100× to 1.100×), 1.400× claimed"
    )


def test_a_baseline_that_could_not_be_timed_confirms_nothing(lab):
    claim, attestor = speedups.claim(lab, 1.4), lab.attestor()
    speedups.answer(attestor, attestor.lease(claim), [])
    assert lab.outcomes(claim) == ["not_comparable"]


def test_a_rerun_against_another_baseline_confirms_nothing(lab):
    claim, attestor = speedups.claim(lab, 1.4), lab.attestor()
    with pytest.raises(Invalid, match="another baseline"):
        lab.ledger.rerun(claim, baseline=KERNEL.digest)
    with lab.instance.write() as tx:  # As a dishonest server would queue it.
        job = reruns.request(tx, RerunRequest(claim), "operator")
        tx.queue.update(job.id, baseline=KERNEL.digest)
    speedups.answer(attestor, attestor.desk.lease(attestor.offer), [140_000] * 3)
    assert lab.outcomes(claim) == ["not_comparable"]


def test_a_protocol_that_only_looks_like_a_speedups_means_nothing(lab):
    speedups.publish(lab)
    run, protocol, _ = made = submission.speedup_claim(
        KERNEL, speedups.CASE, 1.4, SLOWER.digest, examples.H100
    )
    measurement = protocol.spec["measurement"] | {"timer": "warm_cache"}
    other = manifest.build(manifest.PROTOCOL, "other", protocol.spec | {"measurement": measurement})
    assert (protocols.baseline_of(protocol), protocols.baseline_of(other)) == (SLOWER.digest, None)
    claim = manifest.build(manifest.RUN, "c", run.spec | {"protocolDigest": other.digest})
    lab.add(*made, other, claim)
    assert lab.ledger.rerun(claim.digest)["baseline"] is None


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ({"speedup": ratios.speedup(OURS, OURS) | {"ratioPpm": 1_400_000}}, "does not follow"),
        ({"speedup": ratios.speedup([50_000] * 3, OURS)}, "median round"),
        ({"speedup": ratios.speedup([50_000, 50_000, 100_000], OURS)}, "median round"),
        ({"found": "timeout"}, "needs a job that passed"),
        ({"baseline": "reference"}, "baseline is not the one that was leased"),
    ],
)
def test_a_statement_whose_speedup_is_not_its_jobs_is_refused(lab, terms, message):
    claim, attestor = speedups.claim(lab, 1.4), lab.attestor()
    with pytest.raises(Invalid, match=message):
        speedups.answer(attestor, attestor.lease(claim), [140_000] * 3, **terms)


@pytest.mark.parametrize(
    ("of_suite", "of_cases", "message"),
    [
        (140_000, [20_000, 140_000], None),
        (200_000, [20_000, 140_000], "suite's rounds do not follow"),
        (140_000, [20_000, None], "one for each case"),
    ],
)
def test_a_suites_speedup_follows_from_its_cases(lab, of_suite, of_cases, message):
    speedups.publish(lab)
    attestor, times = lab.attestor(), (10_000, 100_000)
    lease = attestor.lease(KERNEL.digest, case="all", baseline=SLOWER.digest)
    cases = [(c.digest, reports.timed(ns)) for c, ns in zip(examples.CASES, times, strict=True)]
    protocol, runs = HARNESS.protocol.digest, [(examples.SUITE.digest, 100_000), *cases]
    plain = reports.report(attestor, lease, protocol, runs, baseline=lease["entry"]["baseline"])
    (signed,) = plain.statements
    fields = signed.fields | {"speedup": ratios.speedup(OURS, [of_suite] * 3)}
    for case, ours, theirs in zip(fields["cases"], times, of_cases, strict=True):
        case |= {"speedup": ratios.speedup([ours] * 3, [theirs] * 3)} if theirs else {}
    again = lab.sign(attestor.key, "rerun", signed.subject, **fields)
    with pytest.raises(Invalid, match=message) if message else contextlib.nullcontext():
        attestor.desk.deliver(dataclasses.replace(plain, statements=[again]))
    job = lab.ledger.job(lease["entry"]["job"])
    assert [case["speedup"]["ratio"] for case in job["cases"]] == ([] if message else [2.0, 1.4])


@pytest.mark.parametrize("lab", [1], indirect=True)
def test_policy_1_has_no_speedups(lab):
    claim, attestor = speedups.claim(lab, 1.4), lab.attestor()
    with pytest.raises(Invalid, match="kledger upgrade"):
        lab.ledger.rerun(KERNEL.digest, baseline=SLOWER.digest)
    leased = attestor.lease(claim)["entry"]
    assert "baseline" not in leased
    with pytest.raises(Invalid, match="needs policy 2"), lab.instance.write() as tx:
        publish.append_checked(tx, entry.from_json(leased | {"baseline": "reference"}))


@pytest.mark.parametrize("lab", [1], indirect=True)
def test_a_speedup_that_was_claimed_before_an_upgrade_is_indexed(lab):
    speedups.claim(lab, 1.4)
    lab.upgrade()
    assert lab.fsck() == []


def terms_of(lab, problem):
    with lab.instance.read() as tx:
        return tx.facts.authority.problems[problem].admission.to_json()


def admit_reference(lab, ns):
    files = {"reference.py": b"# takes %d ns\n" % ns}
    lab.admit([version := dataclasses.replace(PROBLEM, files=files, dialect="sol_execbench")])
    return version.digest


@pytest.mark.parametrize(
    ("first_ns", "later_ns", "standing"),
    [(140_000, 100_000, ("verified", None)), (100_000, 140_000, ("reported", "slower"))],
)
def test_a_speedup_is_not_weighed_against_a_later_versions_reference(
    lab, first_ns, later_ns, standing
):
    admit_reference(lab, first_ns)
    attestor, claim = lab.attestor(), speedups.claim(lab, 1.4, "reference")
    for count, ns in enumerate((first_ns, later_ns), 1):
        admit_reference(lab, ns)
        for _ in range(count):
            speedups.answer(attestor, attestor.lease(claim), [ns] * 3)
    proved = lab.verified(claim)
    assert (proved["level"], proved["refuted"]) == standing
    assert lab.outcomes(claim)[1:] == ["not_comparable"] * 2


@pytest.mark.parametrize("later_ns", [100_000, 140_000])
@pytest.mark.parametrize("is_void", [False, True])
def test_a_reference_that_came_after_a_claim_does_not_judge_it(lab, later_ns, is_void):
    first = admit_reference(lab, 240_000 - later_ns)
    attestor, claim = lab.attestor(), speedups.claim(lab, 1.4, "reference")
    if is_void:
        lab.root_says("withdrawal", first, reason="test", void=True)
    admit_reference(lab, later_ns)
    speedups.answer(attestor, attestor.lease(claim), [later_ns] * 3)
    proved = lab.verified(claim)
    assert (proved["level"], proved["refuted"]) == ("reported", None)
    assert lab.outcomes(claim) == ["not_comparable"]


def test_a_claim_that_came_before_every_version_takes_its_first_reruns_reference(lab):
    revision = examples.revision(operation={"specDigest": boards.HALVE.operation.digest})
    case = boards.HALVE.cases[1].digest
    records = submission.speedup_claim(revision, case, 1.4, "reference", examples.H100)
    lab.add(boards.HALVE.operation, *boards.HALVE.cases, revision, *records, blobs=[examples.CODE])
    attestor, claim = lab.attestor(), records[0].digest
    for ns in (140_000, 100_000):
        lab.admit([boards.offer(files={"reference.py": b"# takes %d ns\n" % ns})])
        terms = {"baseline": "reference", "speedup": ratios.speedup(OURS, [ns] * 3)}
        attestor.report(attestor.lease(claim), (case, reports.timed(100_000)), **terms)
    assert lab.outcomes(claim) == ["confirmed", "not_comparable"]
    assert lab.verified(claim)["level"] == "verified"


@pytest.mark.parametrize("baseline_ns", [40_000, 140_000])
def test_a_speedup_that_is_not_weighed_still_fixes_the_reference(lab, baseline_ns):
    """What the statement signs decides, so a verifier need not know why it was not weighed."""
    older, newer = admit_reference(lab, 100_000), admit_reference(lab, baseline_ns)
    lab.trust_to_seal()
    for version in (PROBLEM.digest, older, newer):
        lab.root_says("withdrawal", version, reason="test")
    claim = speedups.claim(lab, 1.4, "reference")
    for version in (older, newer):
        lab.root_says("problem", version, **terms_of(lab, version))
    elsewhere, attestor = lab.attestor(hardware=examples.L4), lab.attestor()
    speedups.answer(elsewhere, elsewhere.lease(claim), [baseline_ns] * 3)
    lab.root_says("withdrawal", newer, reason="test")
    speedups.answer(attestor, attestor.lease(claim), [100_000] * 3)
    assert lab.outcomes(claim) == ["other_hardware", "not_comparable"]


@pytest.mark.parametrize("older_ns", [100_000, 140_000])
@pytest.mark.parametrize("history", ["withdrawn", "void", "readmitted", "queued"])
def test_a_reference_that_was_replaced_before_a_claim_does_not_judge_it(lab, older_ns, history):
    older, newer = (admit_reference(lab, ns) for ns in (older_ns, 240_000 - older_ns))
    attestor, claim = lab.attestor(), speedups.claim(lab, 1.4, "reference")
    if history == "readmitted":
        lab.root_says("withdrawal", older, reason="test")
        lab.root_says("problem", older, **terms_of(lab, older))
    elif history != "queued":
        lab.root_says("withdrawal", newer, reason="test", void=history == "void")
    with lab.instance.write() as tx:
        job = reruns.request(tx, RerunRequest(claim), "operator")
        if history == "queued":  # As a dishonest server would queue it.
            tx.queue.update(job.id, problem=older)
    lease = attestor.desk.lease(attestor.offer)
    assert lease["entry"]["problem"] == older
    speedups.answer(attestor, lease, [older_ns] * 3)
    proved = lab.verified(claim)
    assert (proved["level"], proved["refuted"]) == ("reported", None)
    assert lab.outcomes(claim) == ["not_comparable"]


@pytest.mark.parametrize("history", ["withdrawn", "readmitted", "other cases"])
def test_a_speedup_is_over_the_reference_that_took_its_jobs_when_it_was_claimed(lab, history):
    older = admit_reference(lab, 140_000)
    if history == "other cases":
        terms = terms_of(lab, older) | {"cases": [examples.CASES[0].digest], "rankedCase": 0}
        lab.root_says("problem", examples.SUITE.digest, **terms)
    else:
        newer = admit_reference(lab, 100_000)
        lab.root_says("withdrawal", newer if history == "withdrawn" else older, reason="test")
    if history == "readmitted":
        lab.root_says("problem", older, **terms_of(lab, older))
    attestor, claim = lab.attestor(), speedups.claim(lab, 1.4, "reference")
    speedups.answer(attestor, attestor.lease(claim), [140_000] * 3)
    lab.root_says("withdrawal", older, reason="test")
    assert lab.verified(claim)["level"] == "verified"
