"""For the operator: what each attestor last offered, and what became of its recent jobs."""

from datetime import UTC, datetime

from ledger.policy.authority import Grant
from ledger.protocol.replies.accounts import AttestorStatus, RecentJob
from ledger.records.quantities import timestamp
from ledger.service.transaction import Transaction
from ledger.store.jobs import Job

_RECENT_JOBS = 10


def statuses(tx: Transaction, start: int = 0, limit: int = 50) -> list[AttestorStatus]:
    """A page of the attestors that the root has granted, the newest first."""
    grants = [grant for grant in tx.facts.authority.grants.values() if grant.role == "attestor"]
    return [_status(tx, grant) for grant in grants[::-1][start : start + limit]]


def _status(tx: Transaction, grant: Grant) -> AttestorStatus:
    heard, jobs = tx.contacts.get(grant.key), tx.queue.leased_to(str(grant.key), _RECENT_JOBS)
    tx.log.preload(job.run for job in jobs if job.run)
    return {
        "key": str(grant.key),
        "operator": grant.operator,
        "state": grant.state,
        "lastContact": timestamp(datetime.fromtimestamp(heard.at, UTC)) if heard else None,
        "harness": heard.harness if heard else None,
        "device": heard.hardware["product"] if heard else None,
        "isolation": heard.isolation if heard else None,
        "job": next((job.id for job in jobs if job.state == "leased"), None),
        "recent": [_recent(tx, job) for job in jobs],
    }


def _recent(tx: Transaction, job: Job) -> RecentJob:
    status = tx.facts.need(job.run).status if job.run else None
    return {
        "job": job.id,
        "state": job.state,
        "leaseExpired": job.lease_ran_out,
        "status": status,
        "run": job.run,
    }
