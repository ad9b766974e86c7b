"""When a rerun statement counts: everything that it binds must be what the root allowed."""

from contextlib import suppress
from dataclasses import dataclass

from ledger.core.canonical import Json, digest_of
from ledger.core.errors import Forbidden, Invalid
from ledger.core.keys import PublicKey
from ledger.policy import hardware
from ledger.policy.authority import Grant, Problem
from ledger.policy.facts import Facts
from ledger.policy.hardware import Product
from ledger.records import samples
from ledger.records.entry import Logged, topic
from ledger.records.kernel import KernelDocument
from ledger.records.manifest import ENVIRONMENT, IMPLEMENTATION, RUN, Manifest

ISOLATIONS = ("none", "namespaces")


@dataclass(frozen=True)
class Rerun:
    """A rerun statement that passed `check`, with what it names."""

    logged: Logged
    run: Manifest
    grant: Grant
    problem: Problem
    hardware: Json

    @property
    def terms(self) -> Json:
        return self.logged.statement.predicate

    @property
    def status(self) -> str:
        return str(self.run.spec["status"])

    @property
    def case(self) -> str:
        return str(self.run.spec["workloadDigest"])

    @property
    def product(self) -> Product:
        return hardware.product(self.hardware)

    @property
    def time_ns(self) -> int:
        return int(self.terms["measured"]["timeNs"])

    @property
    def net_bound_ns(self) -> int:
        return int(self.terms["measured"]["boundNs"] - self.terms["measured"]["emptyBoundNs"])


@dataclass(frozen=True)
class History:
    """Every attempt on one kernel: those that count, and the leases that got no valid answer."""

    reruns: list[Rerun]
    unanswered: list[Logged]


def history(facts: Facts, kernel: str) -> History:
    filed = facts.log.filed(topic("rerun", kernel))
    leases = {logged.index: logged for logged in filed if logged.entry["type"] == "lease"}
    answers: dict[int, Rerun] = {}
    for logged in filed:
        if logged.entry["type"] == "statement":
            with suppress(Invalid):
                rerun = check(facts, logged, leases)
                # One answer to a lease, or an attestor could outvote the median by itself.
                answers.setdefault(rerun.terms["lease"]["index"], rerun)
    return History(
        [rerun for rerun in answers.values() if _is_believed(facts, rerun)],
        [lease for index, lease in leases.items() if index not in answers],
    )


def check(facts: Facts, logged: Logged, leases: dict[int, Logged]) -> Rerun:
    """Refuse a rerun statement that was not permitted at its place in the log."""
    signed, authority = logged.statement, facts.authority
    terms = signed.predicate
    authority.check_origin(signed)
    grant = authority.grant("attestor", signed.signer, logged.index)
    run = facts.need(signed.subject, RUN)
    device = facts.need(run.spec["environmentDigest"], ENVIRONMENT).spec["hardware"]
    problem = authority.problem(terms["problem"], logged.index)
    check_within_grant(grant, device, terms["isolation"])
    if authority.harness(terms["harness"], logged.index).protocol != run.spec["protocolDigest"]:
        raise Invalid("the run's protocol is not that of its harness")
    if "sourceNative" in run.spec:
        raise Forbidden("an attestor's run cannot speak for another source")
    _check_lease(logged, run, leases.get(terms["lease"]["index"]))
    _check_work(facts, run, KernelDocument.parse(terms["kernel"]), problem)
    _check_figures(facts, run, terms.get("measured"))
    return Rerun(logged, run, grant, problem, device)


def check_within_grant(grant: Grant, device: Json, isolation: str) -> None:
    if not hardware.covers(grant.hardware, device):
        raise Forbidden(f"the attestor's grant does not cover {device['product']!a}")
    if ISOLATIONS.index(isolation) < ISOLATIONS.index(grant.isolation):
        raise Forbidden(f"the attestor's grant demands isolation by {grant.isolation}")


def _check_lease(logged: Logged, run: Manifest, lease: Logged | None) -> None:
    terms = logged.statement.predicate
    if not lease or lease.index > logged.index or digest_of(lease.entry) != terms["lease"]["entry"]:
        raise Invalid("it cites no earlier lease for this kernel")
    if PublicKey.parse(lease.entry["attestor"]) != logged.statement.signer:
        raise Forbidden("its lease was given to another attestor")
    answered = {
        "implementation": run.spec["implementationDigest"],
        "workload": run.spec["workloadDigest"],
        "problem": terms["problem"],
        "claim": terms.get("claim"),
    }
    for field, value in answered.items():
        if lease.entry.get(field) != value:
            raise Invalid(f"its {field} is not the one that was leased")


def _check_work(facts: Facts, run: Manifest, kernel: KernelDocument, problem: Problem) -> None:
    revision = facts.need(run.spec["implementationDigest"], IMPLEMENTATION)
    if kernel.digest != facts.kernel_digest(revision) or not kernel.includes_source_of(revision):
        raise Invalid("the files that were run are not those of the revision")
    if run.spec["workloadDigest"] not in problem.cases:
        raise Invalid("the workload is not one of the problem's cases")
    if revision.operation != problem.operation:
        raise Invalid("the revision implements another operation than the problem's")


def _check_figures(facts: Facts, run: Manifest, measured: Json | None) -> None:
    if (run.spec["status"] == "passed") != (measured is not None):
        raise Invalid("a rerun has figures if, and only if, it passed")
    if measured is None:
        return
    timing = run.spec.get("timing", {})
    stated = timing.get("primaryStatistic"), timing.get("latencyNs", {}).get("mean")
    if stated != ("mean", measured["timeNs"]):
        raise Invalid("the run's time is not the signed time")
    # Taking the samples down must not take an unwelcome rerun out of the median.
    if facts.taken_down(measured["samples"]):
        return
    if samples.measured(facts.document(measured["samples"], "samples")) != measured:
        raise Invalid("the signed figures do not follow from the samples")


def _is_believed(facts: Facts, rerun: Rerun) -> bool:
    only = facts.trust.attestors
    return (
        (only is None or rerun.grant.key in only)
        and not rerun.grant.voids(rerun.logged.index)
        and not facts.root_says("retract", rerun.run.digest)
    )
