"""What all the runs of one revision have in common: the reruns of its kernel, and its source."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from ledger.policy import corrections, outcomes, ranking, sealing
from ledger.policy.claims import Claim
from ledger.policy.facts import Facts
from ledger.policy.pools import Pool
from ledger.policy.reruns import History, Rerun
from ledger.policy.trial import Trial
from ledger.policy.vocabulary import is_same_card
from ledger.policy.weighing import Comparison
from ledger.records.hardware import Hardware
from ledger.records.manifest import IMPLEMENTATION, Manifest
from ledger.records.speedups import REFERENCE
from ledger.records.states import Lifecycle

HistoryOf = Callable[[Manifest | None], History]


class Lineage:
    """`revision` is None if it is not stored. Each run finds its own reruns by its digest."""

    def __init__(self, facts: Facts, revision: Manifest | None, history: History) -> None:
        self._facts, self.revision, self.history = facts, revision, history
        self.by_run = {rerun.run.digest: rerun for rerun in reversed(history.reruns)}
        self.by_claim: dict[str | None, list[Rerun]] = {}
        for rerun in history.reruns:
            self.by_claim.setdefault(rerun.result.claim, []).append(rerun)
        void = history.set_aside if facts.rules.unranks_void_reruns else ()
        self.void_runs = {rerun.run.digest: rerun for rerun in void}
        self._sealed = [rerun for rerun in history.reruns if rerun.trial.clock == "sealed"]
        self._sealed_pools: dict[str, list[Pool]] = {}
        self._convictions = list(filter(self._convicts, history.reruns))
        self.lacks_source = _no_source(facts, revision)

    @cached_property
    def _ranked(self) -> list[Rerun]:
        past = (rerun for rerun in self.history.reruns if rerun.bears_on_its_revision)
        active = (rerun for rerun in past if lifecycle_of(self._facts, rerun.run) == "active")
        return [rerun for rerun in active if rerun.trial.measured and not rerun.trial.unsound]

    @cached_property
    def medians(self) -> dict[str, Rerun]:
        """For each timed run of the kernel, the rerun that has its place in a ranking."""
        return ranking.median_reruns(self._facts, self._ranked)

    def ranked_with(self, median: Rerun) -> list[Rerun]:
        return [rerun for rerun in self._ranked if self.medians[rerun.run.digest] is median]

    @cached_property
    def sealed_times(self) -> list[Rerun]:
        """The sealed reruns that count towards a median.

        Under policy 1 there are none, so its proofs hold no corrections that `medians` would read.
        """
        return [rerun for rerun in self._sealed if rerun.run.digest in self.medians]

    @cached_property
    def sealed_speedups(self) -> list[Rerun]:
        return [rerun for rerun in self._sealed if rerun.trial.speedup]

    @cached_property
    def _sealed_baselines(self) -> dict[tuple[str, str | None], sealing.SealedMedians]:
        """By problem and baseline. Each version of a problem has a reference of its own."""
        found: dict[tuple[str, str | None], list[Trial]] = {}
        for rerun in self.sealed_speedups:
            found.setdefault((rerun.result.problem, rerun.result.baseline), []).append(rerun.trial)
        medians = partial(sealing.SealedMedians, self._facts.vocabulary())
        return {key: medians(trials, sealing.baseline_ns) for key, trials in found.items()}

    def baseline_hid_work(self, rerun: Rerun, baseline: str, history_of: HistoryOf) -> bool:
        """A kernel that cannot be sealed leaves its baseline unsealed too, and free to cheat.

        The baseline is held to its own sealed times, and to its sealed rounds in this kernel's
        jobs, which are all that a problem's reference has.
        """
        if rerun.trial.clock == "sealed" or rerun.trial.cache != "cold" or not rerun.trial.speedup:
            return False
        signed = self.by_claim[rerun.result.claim] if rerun.trial.is_suite else [rerun]
        job = [each.trial for each in signed if each.logged.index == rerun.logged.index]
        own = history_of(self._facts.record(baseline, IMPLEMENTATION)).sealed_medians
        beside = self._sealed_baselines.get((rerun.result.problem, rerun.result.baseline))
        return sealing.contradicts_baseline(job, [*own, beside] if beside else own)

    def sealed_pools(self, claim: Claim) -> list[Pool]:
        """The sealed jobs that bear on a claim, by meaning, for its kernel and its plain form.

        Claims that differ only in their figures share these, so the cost is not claims times jobs.
        """
        alike = claim.with_stand_in_figure()
        if alike.key not in self._sealed_pools:
            self._sealed_pools[alike.key] = self._pool_sealed(alike)
        return self._sealed_pools[alike.key]

    def _pool_sealed(self, claim: Claim) -> list[Pool]:
        compare = partial(outcomes.compare, self._facts.authority, self._facts.vocabulary(), claim)
        # Another version of the problem has another reference.
        keeps_its_version = claim.speedup and claim.speedup.baseline == REFERENCE
        votes: dict[tuple[str, Hashable], dict[int, Comparison]] = {}
        for rerun in self.sealed_speedups if claim.speedup else self.sealed_times:
            tried = [rerun.trial] if keeps_its_version else self._as_tried(rerun)
            found = (compare(self._on_its_card(claim, t)) for t in tried if claim.is_judged_by(t))
            for said in (one for one in found if one.meaning or one.ratio):
                by_job = votes.setdefault((rerun.kernel, said.measure), {})
                by_job.setdefault(rerun.logged.index, said)
        return [Pool.of(list(by_job.values())) for by_job in votes.values()]

    def _on_its_card(self, claim: Claim, trial: Trial) -> Trial:
        """A trial on the same product as a card that reran a claim is on the claim's too."""
        match = self._facts.vocabulary().match(claim.hardware, trial.hardware, claim.source)
        cards = self._cards_of(claim) if match == "ambiguous" else ()
        card = next((card for card in cards if self._is_same(card, trial.hardware)), None)
        return replace(trial, hardware=card) if card else trial

    def median_beside(self, rerun: Rerun) -> Rerun | None:
        """Its kernel's median in its cohort, even if that median leaves this rerun out."""
        if median := self.medians.get(rerun.run.digest):
            return median
        place = partial(ranking.place, self._facts)
        return next((one for one in self.medians.values() if place(one) == place(rerun)), None)

    def is_own_median(self, run: Manifest) -> bool:
        """Whether a run, of any revision, is a median at which this revision may be quoted."""
        median, revision = self.medians.get(run.digest), self.revision
        if not (revision and median and median.run.digest == run.digest):
            return False
        is_own_kernel = median.kernel == self._facts.kernel_digest(revision)
        return is_own_kernel and median.trial.bears_on(revision.operation)

    def reruns_of(self, claim: Manifest) -> list[Rerun]:
        """One rerun for each job on a claim. Of a suite's job, the claimed case comes first."""
        by_job: dict[int, Rerun] = {}
        for rerun in self.by_claim.get(claim.digest, ()):
            if rerun.run.revision == claim.revision:
                claimed = rerun.trial.problem.own_workload(claim.workload)
                if rerun.trial.workload == claimed or rerun.logged.index not in by_job:
                    by_job[rerun.logged.index] = rerun
        return list(by_job.values())

    def disputes_of(self, claim: Claim) -> list[Rerun]:
        return [rerun for rerun in self._convictions if self.reaches(claim, rerun)]

    def reaches(self, claim: Claim, rerun: Rerun) -> bool:
        """A dispute follows the kernel, workload and hardware, so a fresh claim keeps it."""
        return (
            claim.may_be_for(rerun.trial.problem)
            and any(map(claim.is_judged_by, self._as_tried(rerun)))
            and self._is_on_its_hardware(claim, rerun.trial)
        )

    def disputes_for(self, operation: str) -> list[Rerun]:
        return [rerun for rerun in self._convictions if self.is_asked_of(operation, rerun)]

    def is_asked_of(self, operation: str, rerun: Rerun) -> bool:
        """Anyone can file a kernel under another operation, and have it rerun there."""
        return any(trial.bears_on(operation) for trial in self._as_tried(rerun))

    def _convicts(self, rerun: Rerun) -> bool:
        """Lifting the dispute of a suite's job lifts those of its cases."""
        return rerun.trial.finding == "incorrect" and not any(
            self._facts.root_says("lift", digest)
            for digest in (rerun.run.digest, rerun.logged.statement.subject)
        )

    def _as_tried(self, rerun: Rerun) -> Iterator[Trial]:
        """Another version of a problem may keep a case or the suite, with other bindings."""
        yield (trial := rerun.trial)
        if self._facts.rules.disputes_reach_other_problems:
            problems = self._facts.authority.problems
            versions = problems.solving(trial.problem.operation)
            others = (problems[digest] for digest in versions if not problems.is_void(digest))
            yield from (replace(trial, problem=p) for p in others if trial.is_also_of(p))

    def _is_on_its_hardware(self, claim: Claim, trial: Trial) -> bool:
        follows = self._facts.rules.disputes_follow_the_device
        if follows and claim.hardware == trial.hardware:
            return True
        match = self._facts.vocabulary().match(claim.hardware, trial.hardware, claim.source)
        if not (follows and match == "ambiguous"):
            return match == "same"
        return is_same_card(claim.hardware, trial.hardware) or any(
            self._is_same(card, trial.hardware) or is_same_card(card, trial.hardware)
            for card in self._cards_of(claim)
        )

    def _cards_of(self, claim: Claim) -> Iterator[Hardware]:
        """The devices that reran a claim, and whose figures can verify it.

        Memory has a tolerance, so a claim may match one card and not a second that matches the
        first. What the second found must bind the claim, as it does the first's reruns.
        """
        return (card for card in claim.cards if self._is_same(claim.hardware, card, claim.source))

    def _is_same(self, stated: Hardware, device: Hardware, source: str | None = None) -> bool:
        return self._facts.vocabulary().match(stated, device, source) == "same"


def lifecycle_of(facts: Facts, run: Manifest) -> Lifecycle:
    """Retracting a revision takes its owner's runs with it; only the root takes others'."""
    revision = facts.record(run.revision, IMPLEMENTATION)
    if revision and corrections.lifecycle(facts, revision.digest) == "retracted":
        owners = {facts.owner(facts.entry(digest)) for digest in (run.digest, run.revision)}
        if len(owners) == 1 or facts.root_says("retract", run.revision):
            return "retracted"
    return corrections.lifecycle(facts, run.digest)


def _no_source(facts: Facts, revision: Manifest | None) -> str | None:
    if revision and facts.source(revision):
        return None
    if revision and not facts.kernel_digest(revision):
        return "Its revision names no source, so it cannot be rerun."
    return "Its source is not stored, so it cannot be rerun yet."
