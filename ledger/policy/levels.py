"""Evidence levels. `Assessor.assess` is the one function that gives them, online and offline."""

from dataclasses import dataclass, field
from itertools import combinations, starmap
from typing import NamedTuple

from ledger.core.canonical import short
from ledger.policy import corrections, hardware, outcomes, reruns
from ledger.policy.facts import Facts
from ledger.policy.reruns import History, Rerun
from ledger.records.entry import Logged, topic
from ledger.records.manifest import ENVIRONMENT, IMPLEMENTATION, RUN, Manifest

POLICY_VERSION = 1
LEVELS = ("reported", "reproducible", "verified", "replicated")


@dataclass(slots=True)
class Evidence:
    """A record's level, and what lies behind it.

    For a run: `reruns` are those of it as a claim, each with its outcome; `produced` is the rerun
    that made it; `disputes` caught its kernel out; `unranked` says why it has no rank. For a
    revision: `best` is the run that gives it its level.
    """

    record: Manifest
    level: str
    reasons: list[str]
    lifecycle: str = "active"
    missing: list[str] = field(default_factory=list)
    reruns: list[tuple[Rerun, str]] = field(default_factory=list)
    unanswered: list[Logged] = field(default_factory=list)
    produced: Rerun | None = None
    disputes: list[Rerun] = field(default_factory=list)
    unranked: list[str] = field(default_factory=list)
    best: "Evidence | None" = None


class _Lineage(NamedTuple):
    """What all the runs of one revision have in common."""

    history: History
    retracted: bool
    lacks_source: str | None


class Assessor:
    """Assesses records of one prefix of a log, and works nothing out twice."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._histories: dict[str, History] = {}
        self._lineages: dict[str, _Lineage] = {}
        self._assessed: dict[str, Evidence] = {}

    def assess(self, digest: str) -> Evidence:
        if digest not in self._assessed:
            record = self.facts.need(digest)
            self._assessed[digest] = (
                self._run(record) if record.kind == RUN else self._other(record)
            )
        return self._assessed[digest]

    def runs_of(self, revision: str) -> list[Evidence]:
        return [self.assess(run.digest) for run in self.facts.log.filed(topic("run", revision))]

    def _other(self, record: Manifest) -> Evidence:
        if record.kind == IMPLEMENTATION:
            return self._revision(record)
        missing = self.facts.missing(record)
        return Evidence(record, "reported", ["It is in the ledger."], missing=missing)

    def _revision(self, revision: Manifest) -> Evidence:
        standing = [run for run in self.runs_of(revision.digest) if not run.unranked]
        best = max(standing, key=lambda run: LEVELS.index(run.level), default=None)
        reasons = ["It has no standing run."]
        if best:
            device = self._hardware(best.record).get("product", "unstated hardware")
            reasons = [f"Its best run, {short(best.record.digest)}, is on {device}.", *best.reasons]
        return Evidence(
            revision,
            best.level if best else "reported",
            reasons,
            corrections.lifecycle(self.facts, revision.digest),
            self.facts.missing(revision),
            best=best,
        )

    def _run(self, run: Manifest) -> Evidence:
        facts = self.facts
        lineage = self._lineage(run.spec["implementationDigest"])
        past = lineage.history
        missing = facts.missing(run)
        found = Evidence(run, "reported", [], self._lifecycle(run, lineage), missing)
        found.unanswered = [e for e in past.unanswered if e.entry.get("claim") == run.digest]
        support, remarks = self._weigh(found, past.reruns) if past.reruns else ([], [])
        shortfalls = self._shortfalls(run, lineage, missing)
        found.level, reason = self._level(support, shortfalls)
        found.reasons = [reason, *remarks, *([] if support else shortfalls)]
        found.unranked = _unranked(facts, found)
        return found

    def _weigh(self, found: Evidence, past: list[Rerun]) -> tuple[list[Rerun], list[str]]:
        """Note what a kernel's reruns say of one of its runs, and return `_support`'s answer."""
        run = found.record
        on = hardware.product(self._hardware(run) or {"product": ""})
        found.reruns = [
            (rerun, outcomes.outcome(self.facts.authority, run, on, rerun))
            for rerun in past
            if rerun.terms.get("claim") == run.digest
            and rerun.run.spec["implementationDigest"] == run.spec["implementationDigest"]
        ]
        found.produced = next((rerun for rerun in past if rerun.run.digest == run.digest), None)
        found.disputes = [rerun for rerun in past if self._disputes(rerun, run, on)]
        return self._support(run, found.produced, found.reruns, found.disputes)

    def _lineage(self, digest: str) -> _Lineage:
        if digest not in self._lineages:
            facts = self.facts
            revision = facts.record(digest, IMPLEMENTATION)
            self._lineages[digest] = _Lineage(
                self.history(revision),
                revision is not None and corrections.lifecycle(facts, digest) == "retracted",
                None if revision and facts.source(revision) else _no_source(facts, revision),
            )
        return self._lineages[digest]

    def history(self, revision: Manifest | None) -> History:
        """Every attempt on the kernels that bear on a revision."""
        merged = History([], [])
        for kernel in self.facts.kernel_digests(revision) if revision else ():
            if kernel not in self._histories:
                self._histories[kernel] = reruns.history(self.facts, kernel)
            merged.reruns.extend(self._histories[kernel].reruns)
            merged.unanswered.extend(self._histories[kernel].unanswered)
        return merged

    def _hardware(self, run: Manifest) -> dict[str, str]:
        environment = self.facts.record(run.spec["environmentDigest"], ENVIRONMENT)
        return dict(environment.spec["hardware"]) if environment else {}

    def _lifecycle(self, run: Manifest, lineage: _Lineage) -> str:
        """Retracting a revision takes its owner's runs with it; only the root takes others'."""
        facts, revision = self.facts, run.spec["implementationDigest"]
        if lineage.retracted:
            owners = {facts.owner(facts.entry(digest)) for digest in (run.digest, revision)}
            if len(owners) == 1 or facts.root_says("retract", revision):
                return "retracted"
        return corrections.lifecycle(facts, run.digest)

    def _disputes(self, rerun: Rerun, run: Manifest, on: hardware.Product) -> bool:
        """A dispute follows the kernel, workload and hardware, so a fresh claim keeps it."""
        return (
            outcomes.finding(rerun) == "incorrect"
            and outcomes.is_within(rerun, run.spec["workloadDigest"])
            and hardware.compare(on, rerun.product) == "same"
            and not self.facts.root_says("lift", rerun.run.digest)
        )

    def _support(
        self,
        run: Manifest,
        produced: Rerun | None,
        judged: list[tuple[Rerun, str]],
        disputes: list[Rerun],
    ) -> tuple[list[Rerun], list[str]]:
        """The reruns that vouch for a run, and what there is to say about the others."""
        if disputes:
            caught = short(disputes[0].run.digest)
            return [], [f"Disputed: rerun {caught} found this kernel incorrect on this hardware."]
        support = [produced] if produced and run.spec["status"] == "passed" else []
        timed = [rerun for rerun, outcome in judged if outcome in ("confirmed", "differs")]
        if not timed:
            return support, [_UNTIMED[outcome] for outcome in sorted({o for _, o in judged})]
        claimed = outcomes.claimed_time(self.facts.authority, run, timed[0])
        confirmed = [rerun for rerun, outcome in judged if outcome == "confirmed"]
        # Retrying does not pay: one lucky rerun cannot outweigh the rest.
        if claimed is None or not confirmed or not outcomes.agrees(claimed, timed):
            return support, ["Not reproduced: the reruns on its hardware found another time."]
        return support + confirmed, []

    def _shortfalls(self, run: Manifest, lineage: _Lineage, missing: list[str]) -> list[str]:
        """What keeps a run from being reproducible."""
        has_samples = any(map(self.facts.holds_blob, run.named_samples))
        shortfalls = (
            "It did not pass." if run.spec["status"] != "passed" else None,
            "Some records that it names are not held." if missing else None,
            lineage.lacks_source,
            None if has_samples else "Its raw samples are not held.",
        )
        return list(filter(None, shortfalls))

    def _level(self, support: list[Rerun], shortfalls: list[str]) -> tuple[str, str]:
        if any(starmap(self._independent, combinations(support, 2))):
            return (
                "replicated",
                "Attestors of two operators, on different devices, found this time.",
            )
        if support:
            operator, device = self._operator(support[0]), support[0].hardware["product"]
            return "verified", f"An attestor of {operator} found this time on {device}."
        if not shortfalls:
            return "reproducible", "It passed, and its source, samples and records are held."
        return "reported", "It is in the ledger, and no attestor vouches for it."

    def _independent(self, first: Rerun, second: Rerun) -> bool:
        return (
            self._operator(first) != self._operator(second)
            and first.terms["device"] != second.terms["device"]
        )

    def _operator(self, rerun: Rerun) -> str:
        """The auditor's word on who runs a key comes before the root's."""
        return (self.facts.trust.attestors or {}).get(rerun.grant.key, rerun.grant.operator)


_UNTIMED = {
    "other_hardware": "A rerun on other hardware says nothing of this time.",
    "not_comparable": "A rerun cannot be compared: the claim's protocol or hardware is unclear.",
    "incorrect": "A rerun found it incorrect, and the root lifted the dispute.",
    "failed": "A rerun failed to build or to finish.",
    "inconclusive": "A rerun was inconclusive, through no fault of the kernel.",
}


def _no_source(facts: Facts, revision: Manifest | None) -> str:
    if revision and not facts.kernel_digest(revision):
        return "Its revision names no source, so it cannot be rerun."
    return "Its source is not held, so it cannot be rerun yet."


def _unranked(facts: Facts, found: Evidence) -> list[str]:
    reasons = (
        "not_passed" if found.record.spec["status"] != "passed" else None,
        found.lifecycle if found.lifecycle != "active" else None,
        "disputed" if found.disputes else None,
        "different_operations" if facts.spans_operations(found.record) else None,
    )
    return list(filter(None, reasons))
