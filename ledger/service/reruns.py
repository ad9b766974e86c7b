"""Asking for reruns, and leasing them to attestors."""

import time
from contextlib import suppress

from ledger.core.canonical import Json, short
from ledger.core.errors import Forbidden, Invalid, NotFound, TooLarge
from ledger.core.keys import PublicKey
from ledger.policy import hardware, reruns
from ledger.policy.authority import Authority, Problem
from ledger.policy.facts import Facts
from ledger.policy.levels import Assessor, Evidence
from ledger.records.batch import MAX_BLOB_BYTES
from ledger.records.entry import ATTESTOR_PREFIX, Stamp
from ledger.records.manifest import ENVIRONMENT, IMPLEMENTATION, RUN, Manifest
from ledger.records.quantities import timestamp
from ledger.service import indexer, listing, publish, references
from ledger.service.instance import Transaction
from ledger.store.jobs import Job, Work

LEASE_SECONDS = 60.0
MAX_ATTEMPTS = 5


def request(
    tx: Transaction, ref: str, case: int | None, on: str | None, claimless: bool, by: str
) -> Job:
    """Queue a rerun of a claim, or of a revision."""
    facts = tx.facts
    record = facts.need(references.resolve(tx, ref, RUN, IMPLEMENTATION))
    claim = record if record.kind == RUN else None
    revision = facts.need(claim.spec["implementationDigest"], IMPLEMENTATION) if claim else record
    if claim is None and case is None and not claimless:
        claim = _only_claim(facts, revision)
    return tx.queue.add(plan(facts, revision, claim, case, on), by, timestamp())


def request_unverified(tx: Transaction, after: str, by: str) -> tuple[list[Job], str | None]:
    """Queue the next lot of unverified claims that can be rerun. Also return where to go on."""
    start = tx.facts.entry(after).index if after else -1
    digests = tx.catalogue.runs_at(("reported", "reproducible"), start, indexer.CHUNK)
    jobs = []
    for evidence in listing.assess_all(tx, digests):
        claim = evidence.record
        with suppress(Invalid):
            revision = tx.facts.need(claim.spec["implementationDigest"], IMPLEMENTATION)
            work = plan(tx.facts, revision, claim, None, None)
            if _could_say_more(evidence, work):
                jobs.append(tx.queue.add(work, by, timestamp()))
    return jobs, digests[-1] if digests else None


def _could_say_more(evidence: Evidence, work: Work) -> bool:
    """Running this command again must not rerun, for ever, what has had its answer."""
    answered = {outcome for _, outcome in evidence.reruns} - {"inconclusive"}
    return not (answered - {"other_hardware"} if work.hardware else answered)


def plan(
    facts: Facts, revision: Manifest, claim: Manifest | None, case: int | None, on: str | None
) -> Work:
    kernel = facts.source(revision)
    if kernel is None and facts.kernel_digest(revision):
        raise Invalid(f"the source of {revision.name} is not held: `kledger add --source FILE`")
    if kernel is None:
        raise Invalid(f"{revision.name} names no source, so it can never be rerun")
    sizes = (facts.log.find("blob", digest) for digest in kernel.files.values())
    if sum(logged.entry["size"] for logged in sizes if logged) > MAX_BLOB_BYTES:
        raise TooLarge(f"a kernel's files hold at most {MAX_BLOB_BYTES} bytes together")
    claimed = claim.spec["workloadDigest"] if claim else None
    problem = _problem(facts.authority, revision, claimed)
    workload = claimed if claimed in problem.cases and case is None else problem.case(case)
    target = _hardware(facts, claim, on)
    claim_digest = claim.digest if claim else None
    return Work(
        revision.digest, kernel.digest, problem.definition, str(workload), claim_digest, target
    )


def lease(tx: Transaction, key: PublicKey, offer: Json, seconds: float) -> Json | None:
    """Give an attestor its next job. The lease is logged first, so a dropped attempt shows."""
    facts, position = tx.facts, tx.log.size()
    grant = facts.authority.grant("attestor", key, position)
    reruns.check_within_grant(grant, offer["hardware"], offer["isolation"])
    if offer["harness"] not in facts.authority.harnesses:
        raise Forbidden("this version of the harness is not admitted: run `kledger admit`")
    names = {name for other in facts.authority.grants.values() for name in other.hardware}
    products = [name for name in names if hardware.covers((name,), offer["hardware"])]
    while job := tx.queue.next_for(products, time.time()):
        kernel = facts.source(facts.need(job.implementation))
        if kernel and job.attempts < MAX_ATTEMPTS:
            granted = _log_lease(tx, job, key, kernel.digest, seconds)
            return granted | {"kernel": kernel.value, "seconds": seconds}
        tx.queue.update(job.id, state="abandoned", expires_at=None)
    return None


def renew(tx: Transaction, key: PublicKey, job_id: int, seconds: float) -> None:
    job = find(tx, job_id)
    if job.state != "leased" or job.attestor != str(key):
        raise Forbidden(f"job {job_id} is not leased to this attestor")
    tx.queue.update(job.id, expires_at=time.time() + seconds)


def find(tx: Transaction, job_id: int) -> Job:
    if (job := tx.queue.get(job_id)) is None:
        raise NotFound(f"there is no job {job_id}")
    return job


def attestor_name(key: PublicKey) -> str:
    """The publisher of an attestor's entries. No token's name can hold a colon."""
    return ATTESTOR_PREFIX + key.raw.hex()[:16]


def _log_lease(tx: Transaction, job: Job, key: PublicKey, kernel: str, seconds: float) -> Json:
    entry = Stamp(attestor_name(key), timestamp()).lease(
        kernel,
        job=job.id,
        attestor=str(key),
        implementation=job.implementation,
        workload=job.workload,
        problem=job.problem,
        claim=job.claim,
    )
    index = publish.admit(tx, entry).index
    held = {"attestor": str(key), "lease": index, "expires_at": time.time() + seconds}
    tx.queue.update(job.id, state="leased", attempts=job.attempts + 1, **held)
    return {"index": index, "entry": entry}


def _only_claim(facts: Facts, revision: Manifest) -> Manifest | None:
    """Rerunning a revision that has just one claim means checking that claim."""
    claims = [run for run in Assessor(facts).runs_of(revision.digest) if not run.produced]
    standing = [claim.record for claim in claims if not claim.unranked]
    problems = facts.authority.problems.values()
    if len(standing) == 1 and any(p.covers(standing[0].spec["workloadDigest"]) for p in problems):
        return standing[0]
    return None


def _problem(authority: Authority, revision: Manifest, workload: str | None) -> Problem:
    for problem in reversed(authority.problems.values()):
        if problem.operation == revision.operation and (not workload or problem.covers(workload)):
            return problem
    what = f"workload {short(workload)}" if workload else f"operation {short(revision.operation)}"
    raise Invalid(f"no admitted problem covers the {what}: see `kledger admit`")


def _hardware(facts: Facts, claim: Manifest | None, on: str | None) -> str | None:
    """The product asked for; else the claim's, if an attestor has it; else any."""
    environment = claim and facts.record(claim.spec["environmentDigest"], ENVIRONMENT)
    wanted = {"product": on} if on else environment.spec["hardware"] if environment else None
    grants = facts.authority.grants.values()
    names = sorted({name for grant in grants if grant.state == "active" for name in grant.hardware})
    found = next((name for name in names if wanted and hardware.covers((name,), wanted)), None)
    if on and found is None:
        raise Invalid(f"no attestor is granted {on!r}; there are: {', '.join(names) or 'none'}")
    return found
