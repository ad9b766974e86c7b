"""The runs that have held a cohort's record."""

from collections.abc import Iterator
from itertools import chain, islice, pairwise

from ledger.protocol.replies.kernelindex_routes import Best, Place
from ledger.records import comparison
from ledger.service.read import operations, runs
from ledger.service.read.kernelindex import common
from ledger.service.read.standing import standing
from ledger.service.transaction import Transaction
from ledger.store.cohorts import Cohort


def of(tx: Transaction, cohort: Cohort) -> Iterator[Best]:
    """The present one first."""
    steps = pairwise(chain(tx.cohorts.steps(cohort), [None]))
    for step, beaten in islice(steps, operations.MAX_STEPS):
        assert step
        run = tx.assessor.assess(step.digest)
        figure = comparison.primary(run.record)
        before = comparison.primary(tx.facts.need(beaten.digest)) if beaten else None
        gain = abs(step.value / beaten.value - 1) if beaten and beaten.value else None
        yield {
            **standing(run),
            "at": run.record.spec["observedAt"],
            "runId": step.digest,
            "implementation": common.slugged_revision(tx.facts, run.record.revision),
            "value": figure.to_json() if figure else None,
            "previousValue": before.to_json() if before else None,
            "improvementPct": None if gain is None else 100 * gain,
        }


def place(tx: Transaction, digest: str) -> Place:
    """Where a run competes."""
    run = tx.assessor.assess(digest)
    measured = runs.measurement(tx.facts, run)
    return {
        "cohortKey": measured["cohortKey"] or "",
        "operation": common.slugged(common.operation_of(tx.facts, run.record)),
        "workloadId": measured["workload"],
        "workloadSummary": measured["workloadSummary"] or "",
        "hardware": measured["hardware"] or "",
    }
