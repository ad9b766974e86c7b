"""What one rerun says about one claim."""

from dataclasses import replace
from fractions import Fraction
from itertools import chain

import msgspec

from ledger.policy.admitted import Problem
from ledger.policy.authority import Authority
from ledger.policy.claims import Claim
from ledger.policy.speedups import Claimed, Ratio
from ledger.policy.trial import Trial
from ledger.policy.vocabulary import Vocabulary, covers
from ledger.policy.weighing import Comparison, Medians, weigh_ratio, weigh_time
from ledger.records.manifest import Manifest
from ledger.records.states import Cache, Clock
from ledger.records.vocabulary import Meaning

# A card runs "at" a locked clock if it is this close to it.
CLOCK_TOLERANCE = Fraction(2, 100)


def compare(authority: Authority, vocabulary: Vocabulary, claim: Claim, trial: Trial) -> Comparison:
    """The first rule that applies gives the outcome."""
    meaning, finding = meaning_of(authority, vocabulary, claim, trial.problem), trial.finding
    if claim.speedup:
        meaning = _own_meaning(claim, trial.problem, "cold", trial.clock)
    is_within = claim.is_judged_by(trial)
    has_cases = meaning is not None and is_within and trial.has_cases_for(meaning)
    is_stated = meaning is not None and has_cases and claim.statistic in meaning.stated_as
    claimed = claim.time_ns if is_stated else None

    def not_comparable(cause: str) -> Comparison:
        return Comparison("not_comparable", cause, claimed)

    if finding == "failed" or finding == "inconclusive":
        return Comparison(finding, claimed_ns=claimed)
    match = vocabulary.match(claim.hardware, trial.hardware, claim.source)
    if match == "other":
        return Comparison("other_hardware", claimed_ns=claimed)
    if match == "ambiguous":
        return not_comparable("it is not certain that the claim's hardware is the rerun's")
    if not is_within:
        return not_comparable("the rerun is of other work than the claim")
    if finding == "incorrect":
        return Comparison(finding, claimed_ns=claimed)
    if meaning is None:
        return not_comparable("the ledger does not know what the claim's protocol measures")
    if not has_cases:
        return not_comparable("the claim's figure is of other cases than were rerun")
    if claim.speedup:
        return _compare_ratios(claim.speedup, trial)
    if claimed is None:
        return not_comparable("the claim states no time of the kind that its protocol measures")
    rules, stated = authority.rules(), claim.other_statistic
    if rules.checks_the_claimed_statistic and stated and stated != meaning.statistic:
        # It is ranked with the protocol's own figures, so it must not be safe from refutation.
        as_stated = msgspec.structs.replace(meaning, statistic=stated)
        weighed = _compare_times(vocabulary, claimed, as_stated, trial)
        cause = f"the claim's figure is a {stated}, and its protocol measures a {meaning.statistic}"
        return _only_refuting(weighed, cause) if weighed.meaning else weighed
    weighed = _compare_times(vocabulary, claimed, meaning, trial)
    if claimed <= 0 and rules.discounts_unsound_times:
        return _only_refuting(weighed, "the claim's time is not above zero")
    return weighed


def meaning_of(
    authority: Authority, vocabulary: Vocabulary, run: Manifest | Claim, problem: Problem
) -> Meaning | None:
    """What a run's figure is. A meaning for its problem comes before one for all problems."""
    of_suite = problem.is_suite(run.workload)
    if own := harness_timing(authority, run.protocol, of_suite=of_suite):
        return _own_meaning(run, problem, *own)
    if authority.policy == 1 and harness_timing(authority, run.protocol, of_suite=False):
        return None  # There a harness's protocol means one case, whatever `version1` lists.
    fitting = [
        one for one in vocabulary.meanings(run.protocol) if of_suite != (one.figure == "case")
    ]
    special = [one for one in fitting if problem.name in one.problems]
    return next(iter(special or [one for one in fitting if not one.problems]), None)


def harness_timing(
    authority: Authority, protocol: str, *, of_suite: bool
) -> tuple[Cache, Clock] | None:
    """Reruns under a harness's former terms still count, so its former protocols count here."""
    for harness in chain.from_iterable(map(reversed, authority.harnesses.terms.values())):
        if (cache := harness.cache_of(protocol)) and (harness.dialects or not of_suite):
            return cache, "sealed" if protocol == harness.sealed_protocol else "queued"
    return None


def _own_meaning(run: Manifest | Claim, problem: Problem, cache: Cache, clock: Clock) -> Meaning:
    """What an attestor measures: a case's mean, or the problem's score."""
    of_suite = problem.is_suite(run.workload)
    return Meaning(run.protocol, "problem_score" if of_suite else "case", clock, cache)


def _compare_times(
    vocabulary: Vocabulary, claimed: float, meaning: Meaning, trial: Trial
) -> Comparison:
    if trial.unsound and not trial.can_refute:
        return Comparison("not_comparable", trial.unsound, claimed)
    if (reading := trial.reading(meaning)) is None:
        return Comparison("not_comparable", "the claim is a median, and none was signed", claimed)
    if meaning.cache != trial.cache:
        cause = f"the claim is for a {meaning.cache} cache, and the rerun's was {trial.cache}"
        return Comparison("not_comparable", cause, claimed, reading)
    weighed = weigh_time(claimed, meaning, Medians.of([reading]))
    if meaning.locked_clocks_mhz:
        weighed = _at_locked_clocks(vocabulary, meaning, trial, weighed)
    return _only_refuting(weighed, trial.unsound) if trial.unsound else weighed


def _compare_ratios(claimed: Claimed, trial: Trial) -> Comparison:
    if not claimed.kernel or claimed.kernel != trial.baseline or trial.cache != "cold":
        return Comparison(
            "not_comparable", "the rerun did not time the claim's baseline as it says"
        )
    if claimed.problem not in (None, trial.problem.definition):
        return Comparison("not_comparable", "the rerun timed another version's reference")
    if trial.unsound or not trial.speedup:
        return Comparison("not_comparable", trial.unsound or "the baseline could not be timed")
    return weigh_ratio(claimed.ratio, Ratio.of(trial.speedup))


def _at_locked_clocks(
    vocabulary: Vocabulary, meaning: Meaning, trial: Trial, weighed: Comparison
) -> Comparison:
    clocks, ran_at = meaning.locked_clocks_mhz, trial.sm_clock_mhz
    locked = next(
        (clocks[name] for name in sorted(clocks) if covers(vocabulary, [name], trial.hardware)),
        None,
    )
    if locked and ran_at and abs(ran_at - locked) <= locked * CLOCK_TOLERANCE:
        return weighed
    theirs, ours = (f"{mhz} MHz" if mhz else "an unknown speed" for mhz in (locked, ran_at))
    cause = f"the claim's protocol locks the clock at {theirs}, and the rerun ran at {ours}"
    if locked and ran_at and ran_at > locked:
        return _only_refuting(weighed, cause)
    return replace(weighed.withheld(cause), meaning=None)


def _only_refuting(weighed: Comparison, cause: str) -> Comparison:
    if weighed.direction != "slower":
        weighed = weighed.withheld(cause)
    return replace(weighed, only_refutes=True)
