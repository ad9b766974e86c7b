"""A project's reply, with the fields that KernelIndex's clients expect."""

from datetime import datetime

from ledger.policy.assessment import Assessment
from ledger.protocol.replies.kernelindex import Result
from ledger.protocol.replies.kernelindex_routes import HeldRecord, ProjectDossier, ProjectKernel
from ledger.protocol.replies.leaderboards import ProjectView
from ledger.records.manifest import ENVIRONMENT, OPERATION
from ledger.service.read import history, listing, runs
from ledger.service.read.kernelindex import bests, common, results
from ledger.service.read.standing import standing
from ledger.service.transaction import Transaction
from ledger.store.cohorts import Cohort

REVISIONS_READ = 200


def project(tx: Transaction, view: ProjectView) -> ProjectDossier:
    """The added fields are of its latest revisions, whatever their operation."""
    facts, record, ranker = tx.facts, view["record"], runs.Ranker(tx)
    digests = tx.catalogue.project_revisions(view["slug"], None, 0, REVISIONS_READ)
    digests = [d for d in digests if not record or history.is_credited(facts, d, record)]
    kernels = [_kernel(tx, revision) for revision in listing.assess_all(tx, digests)]
    rows = [ranker.row(run) for digest in digests for run in tx.assessor.runs_of(digest)]
    spec = facts.need(record).spec if record else {}
    logged = facts.entry(record) if record else None
    owner = facts.owner(logged) if logged and not logged.entry.source else None
    observed = (row["observedAt"] for row in rows)
    return {
        **view,
        "illustrative": False,
        "project": {
            "slug": view["slug"],
            "name": view["name"],
            "kind": spec.get("kind", "library"),
            "repositoryUrl": spec.get("repository"),
            "host": spec.get("host"),
            "licenses": sorted({name for k in kernels if (name := k["license"]["concluded"])}),
        },
        "stats": {
            "implementations": len(kernels),
            "runs": len(rows),
            "hardware": sorted({row["hardware"] for row in rows if row["hardware"]}),
            "lastObservedAt": max(observed, key=datetime.fromisoformat, default=None),
        },
        "records": [_held(tx, run) for run in results.of(tx, [r for r in rows if r["rank"] == 1])],
        "implementations": kernels,
        "claim": {"state": "claimed" if owner else "unclaimed", "by": owner},
        "sources": common.sources(facts, digests),
    }


def _kernel(tx: Transaction, revision: Assessment) -> ProjectKernel:
    stated, best = results.kernel(tx, revision.record.digest), revision.best
    return {
        **stated,
        **stated["implementation"],
        **standing(revision),
        "operation": common.slugged(tx.facts.record(revision.record.operation, OPERATION)),
        "evidence": revision.level,
        "bestPrimary": runs.measurement(tx.facts, best)["primary"] if best else None,
    }


def _held(tx: Transaction, run: Result) -> HeldRecord:
    place = bests.place(tx, run["runId"])
    environment = tx.facts.record(tx.facts.need(run["runId"]).environment, ENVIRONMENT)
    return {
        **place,
        "environmentSummary": environment.title if environment else "",
        "current": run,
        "since": run["observedAt"],
        "indexedAt": run["indexedAt"],
        "history": list(bests.of(tx, Cohort(place["cohortKey"], run["class"]))),
    }
