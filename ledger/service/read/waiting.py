"""Why a queued job is not running."""

import time
from functools import partial

from ledger.core.keys import PublicKey
from ledger.policy.authority import Authority
from ledger.policy.vocabulary import covers
from ledger.records.hardware import Hardware
from ledger.service.read import matching
from ledger.service.transaction import Transaction
from ledger.store.contacts import Offering
from ledger.store.jobs import MAX_ATTEMPTS, Job

# An attestor that runs is heard from several times within this.
SILENT_MINUTES = 5


def why(tx: Transaction, job: Job) -> str | None:
    """None if it only waits for its turn."""
    if obstacle := matching.obstacle(tx.facts, job):
        return f"It will not be run: {obstacle}."
    ran_out = f"Lease {job.attempts} of {MAX_ATTEMPTS} ran out with no answer."
    return " ".join(filter(None, (ran_out if job.attempts else None, _no_taker(tx, job)))) or None


def _no_taker(tx: Transaction, job: Job) -> str | None:
    facts, authority = tx.facts, tx.facts.authority
    products = facts.reuse("granted products", partial(_granted_products, authority))
    if not products:
        return "The ledger has no attestor."
    if not any(_fits(tx, job, {"product": name}) for name in products):
        return f"No attestor is granted {job.hardware}."
    harnesses = authority.harnesses.open()
    suitable = {digest for digest in harnesses if matching.suits(facts, harnesses[digest], job)}
    if not suitable:
        return "No admitted harness can run it."
    running = {
        offering.harness
        for offering in tx.contacts.offerings
        if _fits(tx, job, offering.hardware) and _is_running(tx, offering)
    }
    if not running:
        return f"No attestor that can take it has been heard from in {SILENT_MINUTES} minutes."
    return None if running & suitable else "No running attestor has a harness that can run it."


def _granted_products(authority: Authority) -> set[str]:
    active = [grant for grant in authority.grants.values() if grant.ended_at is None]
    return {name for grant in active for name in grant.hardware}


def _fits(tx: Transaction, job: Job, device: Hardware) -> bool:
    return job.hardware is None or covers(tx.facts.vocabulary(), (job.hardware,), device)


def _is_running(tx: Transaction, offering: Offering) -> bool:
    since, grants = time.time() - 60 * SILENT_MINUTES, tx.facts.authority.grants
    return any(
        at > since and grants[PublicKey.parse(key)].ended_at is None
        for key, at in offering.heard_at.items()
    )
