"""Which jobs an attestor can take, and which nobody ever will. Nothing here writes."""

import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import NamedTuple

from ledger.core.canonical import digest_of
from ledger.core.errors import Forbidden
from ledger.core.keys import PublicKey
from ledger.policy import corrections, reruns
from ledger.policy.admitted import Harness
from ledger.policy.facts import Facts
from ledger.policy.vocabulary import covers
from ledger.protocol.requests import LeaseOffer
from ledger.records.manifest import Manifest
from ledger.records.speedups import REFERENCE
from ledger.service.read.rerun_plan import cache_for
from ledger.service.transaction import Transaction
from ledger.store.jobs import Job, Work

# A job that needs a warm cache waits this long for a harness that has one.
WARM_WAIT_SECONDS = 3600.0


class Ability(NamedTuple):
    """The granted products that an attestor's device is, and the digest of its harness."""

    products: frozenset[str]
    harness: str


def ability(tx: Transaction, key: PublicKey, offer: LeaseOffer) -> Ability:
    """What an attestor can take. An offer that the root has not allowed is refused."""
    asked = "ability", key, digest_of(offer.to_json())
    return tx.facts.reuse(asked, partial(_ability, tx.facts, key, offer))


def _ability(facts: Facts, key: PublicKey, offer: LeaseOffer) -> Ability:
    authority, vocabulary = facts.authority, facts.vocabulary()
    grant = authority.grant("attestor", key)
    reruns.check_within_grant(vocabulary, grant, offer.hardware, offer.isolation)
    if offer.harness not in authority.harnesses:
        advice = "run `kledger admit`, with `--harness` if it is of another release than the server"
        raise Forbidden(f"the harness {offer.harness} is not admitted: {advice}")
    if withdrawal := authority.harnesses.withdrawal(offer.harness):
        raise Forbidden(f"the root withdrew the harness {offer.harness}: {withdrawal.reason}")
    names = {name for other in authority.grants.values() for name in other.hardware}
    products = (name for name in names if covers(vocabulary, (name,), offer.hardware))
    return Ability(frozenset(products), offer.harness)


def has_work(tx: Transaction, key: PublicKey, offer: LeaseOffer) -> bool:
    return any(free_jobs(tx, ability(tx, key, offer)))


def free_jobs(tx: Transaction, able: Ability) -> Iterator[Job]:
    """The jobs to lease to such an attestor, or to abandon, in order."""
    harness = tx.facts.authority.harnesses[able.harness]
    return (job for job in tx.queue.free_for(able.products) if suits(tx.facts, harness, job))


def suits(facts: Facts, harness: Harness, job: Job) -> bool:
    """Whether a harness may take a job, or must leave it for another."""
    authority, problem = facts.authority, facts.authority.problems[job.problem]
    if authority.policy > 1 and not harness.can_judge(problem):
        return False
    if harness.is_first_release and _needs_a_later_release(facts, job):
        return False
    if harness.warm_protocol or cache_for(facts, job.claim, problem) == "cold":
        return True
    waited = time.time() - datetime.fromisoformat(job.requested_at).timestamp()
    others = authority.harnesses.open().values()
    return waited > WARM_WAIT_SECONDS or not any(
        other.warm_protocol and other.can_judge(problem) for other in others
    )


def obstacle(facts: Facts, work: Work) -> str | None:
    """Why work that was once planned is no longer to be run."""
    problems, revision = facts.authority.problems, facts.need(work.implementation)
    problem = problems[work.problem]
    if corrections.lifecycle(facts, revision.digest) == "retracted":
        return "its kernel was retracted"
    if facts.source(revision) is None:
        return "its source was taken down"
    if (baseline := baseline_revision(facts, work)) and facts.source(baseline) is None:
        return "its baseline's source was taken down"
    if problems.withdrawal(work.problem):
        return "its problem was withdrawn"
    if problems.is_replaced(problem):
        return "its problem was admitted again, so ask for the rerun anew"
    if rival := problems.rival_of(problem):
        return f"its problem was admitted as one operation with {rival.name}"
    if (
        problem.has_twin(work.workload)
        or not problem.asks_of(revision.operation, work.workload)
        or (work.claim and not problem.covers(facts.need(work.claim).workload))
    ):
        return "its problem was admitted again, and no longer covers it"
    return None


def baseline_revision(facts: Facts, work: Work) -> Manifest | None:
    """None if there is no baseline, or if it is the problem's reference."""
    return facts.need(work.baseline) if work.baseline and work.baseline != REFERENCE else None


def _needs_a_later_release(facts: Facts, job: Job) -> bool:
    kernel = facts.kernel(facts.need(job.implementation))
    is_suite = job.workload == facts.authority.problems[job.problem].suite
    return is_suite or bool(job.baseline) or (kernel is not None and kernel.needs_policy > 1)
