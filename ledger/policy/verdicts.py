"""What a claim's reruns say together.

Their medians give a verdict, so that retrying does not pay. `of_claim` then checks it against
other evidence. A check can take a confirmation or a refutation away, and can never give one.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from statistics import median_high
from typing import NamedTuple

from ledger.policy import outcomes
from ledger.policy.claims import Claim
from ledger.policy.facts import Facts
from ledger.policy.lineage import HistoryOf, Lineage
from ledger.policy.pools import Pool, weigh
from ledger.policy.reruns import Rerun
from ledger.policy.speedups import Ratio
from ledger.policy.weighing import Comparison, band_of, weigh_ratio


class Compared(NamedTuple):
    """What one rerun says of a claim, and what it would say if nothing in it were too short."""

    rerun: Rerun
    said: Comparison
    at_face_value: Comparison


def compare_each(
    facts: Facts, lineage: Lineage, claim: Claim, reruns: Sequence[Rerun], history_of: HistoryOf
) -> list[Compared]:
    compare = partial(outcomes.compare, facts.authority, facts.vocabulary(), claim)
    speedup, compared = claim.speedup, []
    for rerun in reruns:
        hid = speedup is not None and lineage.baseline_hid_work(rerun, speedup.baseline, history_of)
        trial = rerun.trial.without_speedup() if hid else rerun.trial
        key = "outcome", claim.key, rerun.key, hid
        said = believed = facts.reuse(key, partial(compare, trial))
        if trial.as_measured:
            believed = facts.reuse((key, "at face value"), partial(compare, trial.as_measured))
        compared.append(Compared(rerun, said, believed))
    return compared


def of_claim(
    lineage: Lineage, claim: Claim, reruns: Sequence[Compared], median: Rerun | None
) -> Comparison | None:
    """`median` is the rerun that has the claim's place, if an attestor measured the claim."""
    found = of_reruns(reruns)
    if found and claim.speedup:
        found = _held_to_sealed_ratios(found, claim.speedup.ratio, lineage.sealed_pools(claim))
    if reruns and not claim.speedup:
        sealed = lineage.sealed_pools(claim)
        found = found and _held_to_its_clock(found, claim, sealed)
        found = _held_to_sealed_times(found, claim, sealed)
    if found and found.direction and median:
        found = _held_to_its_cohort(found, lineage, median, reruns)
    return found


def of_reruns(reruns: Sequence[Compared]) -> Comparison | None:
    """The medians of a claim's reruns, or of one operator's, checked against the short ones.

    A rerun is too short because of what it measured. So near that limit only outliers remain,
    and anyone could retry until one of them confirmed or refuted the claim. A verdict must hold
    with the short reruns too, or else by the sealed ones alone.
    """
    found = _medians([one.said for one in reruns])
    if not found or all(one.said == one.at_face_value for one in reruns):
        return found
    sealed = [one for one in reruns if one.rerun.trial.clock == "sealed"]
    evidence = (_medians([one.at_face_value for one in group]) for group in (reruns, sealed))
    cause = "its reruns that were too short to judge it do not bear out the others"
    return _if_borne_out(found, evidence, cause)


def outside_cohort(lineage: Lineage, median: Rerun, reruns: Sequence[Compared]) -> list[Comparison]:
    """What was weighed against an attestor's run, and has not joined the median that ranks it."""
    weighed = (one for one in reruns if one.said.meaning)
    return [one.said for one in weighed if lineage.medians.get(one.rerun.run.digest) is not median]


def _medians(said: Sequence[Comparison]) -> Comparison | None:
    if claimed := next((one.claimed_ratio for one in said if one.ratio), None):
        return weigh_ratio(claimed, Ratio.median_of([one.ratio for one in said if one.ratio]))
    # Reruns under two problems may give a claim two meanings, and neither may outvote the other.
    by_meaning: dict[Hashable, list[Comparison]] = defaultdict(list)
    for one in said:
        if one.meaning:
            by_meaning[one.measure].append(one)
    return max(filter(None, map(_of_one_meaning, by_meaning.values())), key=_gravity, default=None)


def _gravity(said: Comparison) -> tuple[bool, ...]:
    is_slower, is_faster = said.direction == "slower", said.direction == "faster"
    return is_slower, said.is_below_sealed_time, is_faster, said.outcome != "confirmed"


def _of_one_meaning(weighed: Sequence[Comparison]) -> Comparison | None:
    pool, claimed_ns = Pool.of(weighed), weighed[-1].claimed_ns
    found = weigh(claimed_ns, pool.times)
    if pool.confirming_times is pool.times or (found and found.direction == "slower"):
        return found
    return weigh(claimed_ns, pool.confirming_times)


def _held_to_sealed_ratios(
    found: Comparison, claimed: Fraction, sealed: Iterable[Pool]
) -> Comparison:
    """Each of `sealed` has one kernel's sealed speed-ups, whoever asked for them.

    Either side can avoid sealing and hide up to a band, which must not outvote those.
    A refutation needs one kernel's to agree, and a confirmation needs them all.
    """
    evidence = [weigh_ratio(claimed, pool.ratio) for pool in sealed if pool.ratio]
    if not (against := [one for one in evidence if not _agree(found, one)]):
        return found
    cause = "its kernel's sealed jobs do not bear out what its reruns found"
    held = _if_borne_out(found, evidence if found.direction else against, cause)
    return found if held is found else replace(held, ratio=against[0].ratio)


def _held_to_its_clock(found: Comparison, claim: Claim, sealed: Iterable[Pool]) -> Comparison:
    """On the sealed clock, no queued time or outlier confirms a claim far above its kernel's."""
    if found.outcome != "confirmed":
        return found
    medians = filter(None, (weigh(claim.time_ns, pool.confirming_times) for pool in sealed))
    meant = (one for one in medians if one.meaning and one.meaning.clock == "sealed")
    return next((one for one in meant if one.is_above_sealed_time), found)


def _held_to_sealed_times(
    found: Comparison | None, claim: Claim, sealed: Iterable[Pool]
) -> Comparison | None:
    """Each of `sealed` has one kernel's ranked sealed reruns, whoever asked for them.

    Otherwise a cheat could avoid sealing only when its own claim is rerun, and keep its rank by
    hiding so much that those reruns show nothing. What they measured slower stays refuted, but
    hidden work also makes a kernel look faster than claimed, so the sealed time must say so too.
    This check leaves a claim at `differs`, where the others withhold an outcome.
    """
    if found and found.direction == "slower":
        return found
    # Times at a higher SM clock than the claim's may count against it, and must not excuse it.
    both = (times for pool in sealed for times in (pool.times, pool.confirming_times))
    for evidence in filter(None, (weigh(claim.time_ns, times) for times in both)):
        if evidence.is_below_sealed_time:
            return replace(evidence, direction=None)
        if found and not evidence.is_above_sealed_time:
            found = replace(found, direction=None)
    return found


def _held_to_its_cohort(
    found: Comparison, lineage: Lineage, median: Rerun, reruns: Sequence[Compared]
) -> Comparison:
    """An attestor's run is refuted only if its cohort, pooled with its other reruns, differs too.

    Anyone can have the median rerun run again, and one outlier must not outvote all the others.
    A rerun that neither confirms nor refutes it has no vote.
    """
    own = [rerun.trial.time_ns for rerun in lineage.ranked_with(median)]
    others = [c.measured_ns for c in outside_cohort(lineage, median, reruns) if c.is_decided]
    claimed = Fraction(found.claimed_ns or 0)
    excess = median_high(ns or 0 for ns in own + others) - claimed
    differs = Comparison("differs", direction="slower" if excess > 0 else "faster")
    cause = "the median of all its kernel's reruns does not bear out its own"
    return _if_borne_out(found, [differs] if abs(excess) > band_of(claimed) else [], cause)


def _if_borne_out(
    found: Comparison, evidence: Iterable[Comparison | None], cause: str
) -> Comparison:
    """A confirmation or a refutation stands only if some of the evidence says the same."""
    if not found.is_decided or any(_agree(found, one) for one in evidence if one):
        return found
    return found.withheld(cause)


def _agree(one: Comparison, other: Comparison) -> bool:
    return (one.outcome, one.direction) == (other.outcome, other.direction)
