"""Evidence levels. `Assessor.assess` is the one function that gives them, online and offline."""

from dataclasses import dataclass, field
from itertools import combinations

from ledger.core.canonical import short
from ledger.policy import corrections, hardware, outcomes, reruns
from ledger.policy.facts import Facts
from ledger.policy.reruns import History, Rerun
from ledger.records.entry import Logged, topic
from ledger.records.manifest import ENVIRONMENT, IMPLEMENTATION, RUN, Manifest

POLICY_VERSION = 1
LEVELS = ("reported", "reproducible", "verified", "replicated")


@dataclass(frozen=True)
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


class Assessor:
    """Assesses records of one log, reading each kernel's history only once."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self._histories: dict[str, History] = {}

    def assess(self, digest: str) -> Evidence:
        record = self.facts.need(digest)
        if record.kind == RUN:
            return self._run(record)
        if record.kind == IMPLEMENTATION:
            return self._revision(record)
        missing = self.facts.missing(record)
        return Evidence(record, "reported", ["It is in the ledger."], missing=missing)

    def runs_of(self, revision: str) -> list[Evidence]:
        return [self.assess(run.digest) for run in self.facts.log.filed(topic("run", revision))]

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
        revision = facts.record(run.spec["implementationDigest"], IMPLEMENTATION)
        past = self.history(revision)
        on = hardware.product(self._hardware(run) or {"product": ""})
        judged = [
            (rerun, outcomes.outcome(facts.authority, run, on, rerun))
            for rerun in past.reruns
            if rerun.terms.get("claim") == run.digest
            and rerun.run.spec["implementationDigest"] == run.spec["implementationDigest"]
        ]
        produced = next((rerun for rerun in past.reruns if rerun.run.digest == run.digest), None)
        disputes = [rerun for rerun in past.reruns if self._disputes(rerun, run, on)]
        missing = facts.missing(run)
        support, reasons = self._support(run, produced, judged, disputes)
        shortfalls = self._shortfalls(run, revision, missing)
        level, reason = self._level(support, shortfalls)
        lifecycle = self._lifecycle(run, revision)
        return Evidence(
            run,
            level,
            [reason, *reasons, *([] if support else shortfalls)],
            lifecycle,
            missing,
            judged,
            [lease for lease in past.unanswered if lease.entry.get("claim") == run.digest],
            produced,
            disputes,
            _unranked(facts, run, lifecycle, disputes),
        )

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

    def _lifecycle(self, run: Manifest, revision: Manifest | None) -> str:
        """Retracting a revision takes its owner's runs with it; only the root takes others'."""
        facts = self.facts
        if revision and corrections.lifecycle(facts, revision.digest) == "retracted":
            owners = {facts.owner(facts.entry(held.digest)) for held in (run, revision)}
            if len(owners) == 1 or facts.root_says("retract", revision.digest):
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

    def _shortfalls(
        self, run: Manifest, revision: Manifest | None, missing: list[str]
    ) -> list[str]:
        """What keeps a run from being reproducible."""
        refs = [run.spec.get(block, {}).get("rawSamples") for block in ("timing", "evidence")]
        checks = {
            "It did not pass.": run.spec["status"] == "passed",
            "Some records that it names are not held.": not missing,
            _no_source(self.facts, revision): revision and self.facts.source(revision),
            "Its raw samples are not held.": any(
                self.facts.holds_blob(ref["digest"]) for ref in refs if ref
            ),
        }
        return [shortfall for shortfall, met in checks.items() if not met]

    def _level(self, support: list[Rerun], shortfalls: list[str]) -> tuple[str, str]:
        if any(self._independent(*pair) for pair in combinations(support, 2)):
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


def _unranked(facts: Facts, run: Manifest, lifecycle: str, disputes: list[Rerun]) -> list[str]:
    reasons = {
        "not_passed": run.spec["status"] != "passed",
        lifecycle: lifecycle != "active",
        "disputed": bool(disputes),
        "different_operations": facts.spans_operations(run),
    }
    return [reason for reason, applies in reasons.items() if applies]
