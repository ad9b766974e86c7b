"""What `show` and `jobs` say, as plain JSON."""

from collections.abc import Callable
from functools import cache, partial

from ledger.backend import MAX_PAGE
from ledger.core.canonical import Json
from ledger.policy import outcomes, ranking
from ledger.policy.authority import Grant, Problem
from ledger.policy.facts import Facts
from ledger.policy.levels import POLICY_VERSION, Assessor, Evidence
from ledger.policy.reruns import Rerun
from ledger.records import comparison
from ledger.records.entry import Logged
from ledger.records.manifest import CASE, ENVIRONMENT, IMPLEMENTATION, RUN, SUITE, Manifest
from ledger.service import preloading, remarks
from ledger.service.instance import Transaction
from ledger.service.remarks import corrections_of as corrections_of
from ledger.service.standings import Standings
from ledger.store.cohorts import Cohort
from ledger.store.jobs import Job

Lookup = Callable[[Cohort], Standings]


def record(tx: Transaction, digest: str, limit: int = MAX_PAGE, offset: int = 0) -> Json:
    """At most `limit` notes, reports and runs, each with its total. `offset` skips runs."""
    facts = tx.facts
    preloading.with_runs(tx, [digest])
    assessor = Assessor(facts)
    evidence = assessor.assess(digest)
    view = {
        "digest": digest,
        "kind": evidence.record.kind,
        "manifest": evidence.record.value,
        "evidence": {
            "level": evidence.level,
            "reasons": evidence.reasons,
            "policy": POLICY_VERSION,
            "treeSize": tx.log.size(),
        },
        "lifecycle": evidence.lifecycle,
        "missing": evidence.missing,
        "published": published(facts, facts.entry(digest)),
        "corrections": corrections_of(facts, digest),
    }
    for kind in remarks.KINDS:
        page = remarks.page(tx, kind, digest, None, limit)
        view |= {f"{kind}s": page["items"], f"{kind}Count": page["total"]}
    if evidence.record.kind == RUN:
        return view | _run(tx, evidence)
    if evidence.record.kind == IMPLEMENTATION:
        return view | _revision(tx, assessor, evidence, slice(offset, offset + limit))
    return view


def published(facts: Facts, logged: Logged) -> Json:
    entry = logged.entry
    credit = entry.get("provenance")
    return {
        "index": logged.index,
        "by": facts.owner(logged),
        "loggedBy": entry["publisher"],
        "at": entry["at"],
        "aliases": entry.get("aliases", []),
        "project": entry.get("project"),
        "source": entry.get("source"),
        "provenance": facts.document(credit, "provenance")
        if credit and facts.holds_blob(credit)
        else None,
    }


def measurement(facts: Facts, evidence: Evidence) -> Json:
    """A run's figure, and what it was measured on."""
    run = evidence.record
    workload = facts.record(run.spec["workloadDigest"], CASE, SUITE)
    environment = facts.record(run.spec["environmentDigest"], ENVIRONMENT)
    figure = comparison.primary(run)
    return {
        "status": run.spec["status"],
        "observedAt": run.spec["observedAt"],
        "primary": figure.to_json() if figure else None,
        "hardware": environment.spec["hardware"]["product"] if environment else None,
        "workload": run.spec["workloadDigest"],
        "workloadSummary": workload_summary(workload) if workload else None,
        "comparisonKey": comparison.comparison_key(run, workload) if workload else None,
        "class": ranking.run_class(facts, evidence),
    }


def standing(tx: Transaction, evidence: Evidence, standings: Lookup | None = None) -> Json:
    """A run's measurement, and its place among its like."""
    view, rank = measurement(tx.facts, evidence), None
    key, figure = view["comparisonKey"], view["primary"]
    places = (standings or partial(Standings, tx))(Cohort(key, view["class"])) if key else None
    if places and figure and not evidence.unranked:
        rank = places.rank(evidence.record.digest, figure["value"])
    size = places.size if places else 0
    return view | {"rank": rank, "cohortSize": size, "unranked": evidence.unranked}


def workload_summary(workload: Manifest) -> str:
    if workload.kind == SUITE:
        return f"suite of {len(workload.spec['cases'])} cases"
    return ", ".join(f"{axis}={size}" for axis, size in workload.spec["axes"].items()) or "one case"


def job(facts: Facts, job: Job) -> Json:
    problem = facts.authority.problems[job.problem]
    return {
        "id": job.id,
        "state": job.state,
        "implementation": job.implementation,
        "claim": job.claim,
        "problem": problem.name,
        "case": problem.cases.index(job.workload),
        "hardware": job.hardware,
        "requestedBy": job.requested_by,
        "requestedAt": job.requested_at,
        "attempts": job.attempts,
        "attestor": job.attestor,
        "run": job.run,
        **_result(facts, job),
    }


def problem(admitted: Problem) -> Json:
    return {
        "name": admitted.name,
        "definition": admitted.definition,
        "operation": admitted.operation,
        "suite": admitted.suite,
        "cases": list(admitted.cases),
        "rankedCase": admitted.ranked_case,
    }


def attestor(grant: Grant) -> Json:
    return {
        "key": str(grant.key),
        "operator": grant.operator,
        "hardware": list(grant.hardware),
        "isolation": grant.isolation,
        "state": grant.state,
        "grantedAt": grant.index,
        "endedAt": grant.ended_at,
        "voidFrom": grant.void_from,
    }


def _run(tx: Transaction, evidence: Evidence) -> Json:
    return standing(tx, evidence) | {
        "reruns": [
            _rerun(rerun)
            | {
                "outcome": outcome,
                "claimedNs": outcomes.claimed_time(tx.facts.authority, evidence.record, rerun),
            }
            for rerun, outcome in evidence.reruns
        ],
        "attestation": _rerun(evidence.produced) if evidence.produced else None,
        "disputed": bool(evidence.disputes),
        "disputes": [_rerun(rerun) for rerun in evidence.disputes],
        "unanswered": [
            {"index": lease.index, "attestor": lease.entry["attestor"], "at": lease.entry["at"]}
            for lease in evidence.unanswered
        ],
    }


def _revision(tx: Transaction, assessor: Assessor, evidence: Evidence, page: slice) -> Json:
    standings = cache(partial(Standings, tx))

    def row(run: Evidence) -> Json:
        return {"run": run.record.digest, "level": run.level, **standing(tx, run, standings)}

    runs = sorted(assessor.runs_of(evidence.record.digest), key=_fastest_first)
    places = {run.record.spec["environmentDigest"] for run in runs}
    environments = filter(None, (tx.facts.record(digest, ENVIRONMENT) for digest in places))
    source = tx.facts.source(evidence.record)
    return {
        "source": source.value if source else None,
        "best": row(evidence.best) if evidence.best else None,
        "runs": [row(run) for run in runs[page]],
        "disputed": any(run.disputes for run in runs),
        "runCount": len(runs),
        "measuredOn": sorted({held.spec["hardware"]["product"] for held in environments}),
    }


def _fastest_first(run: Evidence) -> tuple[bool, float]:
    figure = comparison.primary(run.record)
    ns = figure.nanoseconds if figure else None
    return ns is None or bool(run.unranked), ns or 0


def _rerun(rerun: Rerun) -> Json:
    return {
        "run": rerun.run.digest,
        "status": rerun.status,
        "detail": rerun.terms["detail"],
        "claim": rerun.terms.get("claim"),
        "hardware": rerun.hardware["product"],
        "device": rerun.terms["device"],
        "isolation": rerun.terms["isolation"],
        "attestor": str(rerun.grant.key),
        "operator": rerun.grant.operator,
        "statement": rerun.logged.digest,
        "index": rerun.logged.index,
        **dict.fromkeys(("timeNs", "boundNs", "emptyBoundNs", "samples")),
        **rerun.terms.get("measured", {}),
    }


def _result(facts: Facts, job: Job) -> Json:
    """What came of a job: the rerun, its outcome, and the level that its claim now has."""
    assessor = Assessor(facts)
    past = assessor.history(facts.need(job.implementation)).reruns if job.run else []
    found = next((rerun for rerun in past if rerun.run.digest == job.run), None)
    if found is None:
        return {"outcome": None, "level": None, "result": None}
    evidence = assessor.assess(job.claim or found.run.digest)
    judged = {rerun.run.digest: outcome for rerun, outcome in evidence.reruns}
    outcome = judged.get(found.run.digest) or outcomes.finding(found)
    return {"outcome": outcome, "level": evidence.level, "result": _rerun(found)}
