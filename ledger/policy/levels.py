"""Levels. `Assessor.assess` is the one function that gives them, online and offline."""

from collections.abc import Callable
from itertools import chain, combinations
from typing import Any, TypeVar

from ledger.policy import corrections, reasons, reruns, speedups, verdicts
from ledger.policy.assessment import Assessment
from ledger.policy.claims import Claim
from ledger.policy.facts import Facts
from ledger.policy.lineage import Lineage, lifecycle_of
from ledger.policy.reruns import History, Rerun
from ledger.policy.verdicts import Compared
from ledger.records.entry import topic
from ledger.records.hardware import Hardware
from ledger.records.manifest import ENVIRONMENT, IMPLEMENTATION, RUN, Manifest
from ledger.records.states import LEVELS, Level, Unranked

T = TypeVar("T")


class Assessor:
    """Assesses records of one prefix of a log, and works nothing out twice."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._histories: dict[tuple[str, ...], History] = {(): History()}
        self._lineages: dict[str, Lineage] = {}
        self._assessed: dict[str, Assessment] = {}
        self._derived: dict[tuple[object, str], Any] = {}

    def assess(self, digest: str) -> Assessment:
        if digest not in self._assessed:
            self._assessed[digest] = self._assess(self.facts.need(digest))
        return self._assessed[digest]

    def once(self, derive: Callable[["Assessor", str], T], digest: str) -> T:
        """Remember something else about a record. `derive` may read only this assessor."""
        if (derive, digest) not in self._derived:
            self._derived[derive, digest] = derive(self, digest)
        derived: T = self._derived[derive, digest]
        return derived

    def free_assessments(self) -> None:
        """Save memory in a long pass. Kernels' histories cost more to derive, and are kept."""
        self._assessed.clear()

    def runs_of(self, revision: str) -> list[Assessment]:
        return [self.assess(run.digest) for run in self.facts.log.by_topic(topic("run", revision))]

    def history(self, revision: Manifest | None) -> History:
        """Every attempt on the kernels that bear on a revision."""
        return self._history(*self.facts.kernel_digests(revision) if revision else ())

    def _history(self, *kernels: str) -> History:
        if kernels not in self._histories:
            own, *plain = kernels
            self._histories[kernels] = reruns.history(self.facts, own, self._history(*plain))
        return self._histories[kernels]

    def lineage(self, revision: str) -> Lineage:
        if revision not in self._lineages:
            record = self.facts.record(revision, IMPLEMENTATION)
            self._lineages[revision] = Lineage(self.facts, record, self.history(record))
        return self._lineages[revision]

    def flaws_of(self, revision: Manifest) -> Assessment:
        """A revision's standing, with no level yet.

        This reads the kernel's reruns and not the revision's runs, of which a proof has one.
        """
        lifecycle = corrections.lifecycle(self.facts, revision.digest)
        found = Assessment(revision, "reported", [], lifecycle, self.facts.missing(revision))
        if self.facts.rules.revisions_share_standing:
            lineage = self.lineage(revision.digest)
            found.disputes = lineage.disputes_for(revision.operation)
            claims = (self.facts.need(each, RUN) for each in lineage.by_claim if each)
            own = (self.assess(claim.digest) for claim in claims if self._is_own(claim, revision))
            refuted = [claim for claim in own if claim.refuted and claim.lifecycle == "active"]
            found.refuted_claims = sorted(refuted, key=lambda claim: claim.refuted != "slower")
            found.refuted = found.refuted_claims[0].refuted if refuted else None
        return found

    def _assess(self, record: Manifest) -> Assessment:
        if record.kind == RUN:
            return self._run(record)
        if record.kind == IMPLEMENTATION:
            return self._revision(record)
        missing = self.facts.missing(record)
        return Assessment(record, "reported", ["It is in the ledger."], missing=missing)

    def _revision(self, revision: Manifest) -> Assessment:
        eligible = filter(self._may_be_quoted, self.runs_of(revision.digest))
        best = max(eligible, key=_merit, default=None)
        found = self.flaws_of(revision)
        if best:
            found.best, found.level, found.support = best, best.level, best.support
        if found.disputes and found.support:
            lacks_source = self.lineage(revision.digest).lacks_source
            found.level, found.support = "reported" if lacks_source else "reproducible", []
        if best and best.support and self.facts.rules.one_place_per_kernel:
            medians = filter(None, map(self.lineage(revision.digest).median_beside, best.support))
            median = max(medians, key=lambda rerun: rerun.trial.time_ns or 0, default=None)
            found.ranked_as = median if median and median.run != best.record else None
        product = self._hardware(best.record)["product"] if best else ""
        found.reasons = reasons.for_revision(found, product or "unstated hardware")
        return found

    def _may_be_quoted(self, run: Assessment) -> bool:
        """If a kernel's median is refuted, no luckier rerun or claim may take its place."""
        if not (run.is_eligible and self.facts.rules.one_place_per_kernel):
            return run.is_eligible
        lineage = self.lineage(run.record.revision)
        if run.refuted and not lineage.is_own_median(run.record):  # That would mark the revision.
            return False
        behind = [run.produced] if run.produced else run.support
        medians = filter(None, map(lineage.median_beside, behind))
        return not any("refuted" in self.assess(median.run.digest).unranked for median in medians)

    def _is_own(self, claim: Manifest, revision: Manifest) -> bool:
        """Anyone may claim an absurd time for a revision, and that must not mark it refuted.

        A revision is quoted at its kernel's median rerun, so that is its own too.
        """
        if self.lineage(revision.digest).is_own_median(claim):
            return True
        if claim.revision != revision.digest:
            return False
        entries = self.facts.entry(claim.digest), self.facts.entry(revision.digest)
        first, second = ({each.entry.publisher, self.facts.owner(each)} for each in entries)
        return not first.isdisjoint(second)

    def _run(self, run: Manifest) -> Assessment:
        lineage = self.lineage(run.revision)
        past = lineage.history
        found = Assessment(
            run, "reported", [], lifecycle_of(self.facts, run), self.facts.missing(run)
        )
        found.unanswered = [lease for lease in past.unanswered if lease.entry.claim == run.digest]
        compared = self._note_reruns(found, lineage) if past.reruns else []
        found.void = None if found.produced else lineage.void_runs.get(run.digest)
        shortfalls = self._shortfalls(found, lineage)
        found.level = self._level(found, compared, shortfalls)
        found.unranked = self._unranked(found, lineage, compared)
        operator = self._operator(found.support[0]) if found.support else None
        found.reasons = reasons.for_run(found, operator, shortfalls)
        return found

    def _note_reruns(self, found: Assessment, lineage: Lineage) -> list[Compared]:
        """Note what a kernel's reruns say of one of its runs."""
        its_reruns = lineage.reruns_of(found.record)
        facts, claim = self.facts, self._claim(found.record, its_reruns)
        found.produced = lineage.by_run.get(found.record.digest)
        if found.produced and facts.rules.one_place_per_kernel:
            found.ranked_as = lineage.medians.get(found.record.digest)
        compared = verdicts.compare_each(facts, lineage, claim, its_reruns, self.history)
        found.reruns = [(one.rerun, one.said) for one in compared]
        found.overall = verdicts.of_claim(lineage, claim, compared, found.ranked_as)
        found.disputes = lineage.disputes_of(claim)
        found.support = [] if found.disputes else _support(found)
        if found.overall and facts.rules.marks_refuted_claims:
            found.refuted = found.overall.direction
        return compared

    def is_against(self, rerun: Rerun, record: Manifest) -> bool:
        """Whether a rerun disputes a run or a revision, or would if it counted and had no lift."""
        if rerun.trial.finding != "incorrect":
            return False
        if record.kind == RUN:
            lineage = self.lineage(record.revision)
            return lineage.reaches(self._claim(record, lineage.reruns_of(record)), rerun)
        is_shared = self.facts.rules.revisions_share_standing
        return is_shared and self.lineage(record.digest).is_asked_of(record.operation, rerun)

    def _claim(self, run: Manifest, its_reruns: list[Rerun]) -> Claim:
        lineage, source = self.lineage(run.revision), self.facts.entry(run.digest).entry.source
        cards = {repr(one.trial.hardware): one.trial.hardware for one in its_reruns}
        speedup = speedups.claimed(self.facts, run)
        return Claim.of(
            run, lineage.revision, source, self._hardware(run), [*cards.values()], speedup
        )

    def _hardware(self, run: Manifest) -> Hardware:
        environment = self.facts.record(run.environment, ENVIRONMENT)
        return environment.hardware if environment else {"product": ""}

    def _shortfalls(self, found: Assessment, lineage: Lineage) -> list[str]:
        """What keeps a run from being reproducible."""
        has_samples = any(map(self.facts.stores_blob, found.record.named_samples))
        shortfalls = (
            "It did not pass." if found.record.status != "passed" else None,
            "Some records that it names are not stored." if found.missing else None,
            lineage.lacks_source,
            None if has_samples else "Its raw samples are not stored.",
        )
        return list(filter(None, shortfalls))

    def _level(self, found: Assessment, compared: list[Compared], shortfalls: list[str]) -> Level:
        sources = {(self._operator(rerun), rerun.result.device) for rerun in found.support}
        pairs = [{a[0], b[0]} for a, b in combinations(sources, 2) if a[0] != b[0] and a[1] != b[1]]
        agreeing = {each for each in set(chain(*pairs)) if self._replicates(each, found, compared)}
        if any(pair <= agreeing for pair in pairs):
            return "replicated"
        if found.support:
            return "verified"
        return "reported" if shortfalls else "reproducible"

    def _replicates(self, operator: str, found: Assessment, compared: list[Compared]) -> bool:
        """One lucky rerun replicates nothing if the same operator's others find another time."""
        if not self.facts.rules.replicates_by_medians:
            return True
        if (made := found.produced) is found.support[0] and self._operator(made) == operator:
            return True
        own = verdicts.of_reruns([one for one in compared if self._operator(one.rerun) == operator])
        return own is not None and own.outcome == "confirmed"

    def _operator(self, rerun: Rerun) -> str:
        """The auditor's word on who runs a key comes before the root's."""
        return (self.facts.trust.attestors or {}).get(rerun.grant.key, rerun.grant.operator)

    def _unranked(
        self, found: Assessment, lineage: Lineage, compared: list[Compared]
    ) -> list[Unranked]:
        signed, median = found.produced or found.void, found.ranked_as
        # Reruns that have joined the median which ranks a run have had their effect on its rank.
        is_spared = median and not verdicts.outside_cohort(lineage, median, compared)
        causes: tuple[Unranked | None, ...] = (
            "not_passed" if found.record.status != "passed" else None,
            found.lifecycle if found.lifecycle != "active" else None,
            "disputed" if found.disputes else None,
            "different_operations" if self._spans_operations(found) else None,
            "refuted" if found.refuted == "slower" and not is_spared else None,
            "below_sealed_time" if _is_below_sealed_time(found) else None,
            "void" if found.void else None,
            "unsound_time" if signed and signed.trial.unsound else None,
            "not_median" if median and median.run != found.record else None,
        )
        return list(filter(None, causes))

    def _spans_operations(self, found: Assessment) -> bool:
        """Ending a binding ends a revision's disputes, so it must end the revision's level too."""
        is_bound = all(rerun.bears_on_its_revision for rerun in found.support)
        return self.facts.spans_operations(found.record) or not is_bound


def _is_below_sealed_time(claim: Assessment) -> bool:
    """This refutes nothing, since a replay may be slower, but it is how hidden work looks."""
    is_below = claim.overall is not None and claim.overall.is_below_sealed_time
    return is_below and not (claim.refuted or claim.produced)


def _merit(run: Assessment) -> tuple[int, bool, bool]:
    """One lucky rerun can confirm a claim, so a run that is shown with its median comes first."""
    return LEVELS.index(run.level), run.ranked_as is not None, not run.unranked


def _support(found: Assessment) -> list[Rerun]:
    own = found.produced
    support = [own] if own and own.trial.measured and not own.trial.unsound else []
    if found.overall and found.overall.outcome == "confirmed":
        support += [rerun for rerun, said in found.reruns if said.outcome == "confirmed"]
    return support
