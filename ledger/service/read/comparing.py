"""Whether runs may be compared and, if not, the first thing that sets them apart."""

from collections.abc import Sequence
from typing import Any

from ledger.core.errors import Invalid, NotFound
from ledger.policy.assessment import Assessment
from ledger.policy.facts import Facts
from ledger.protocol import fields
from ledger.protocol.replies.lists import ComparedRun, Comparison, Difference
from ledger.records import comparison
from ledger.records.manifest import CASE, IMPLEMENTATION, RUN, SUITE, Manifest
from ledger.service.read import listing, references
from ledger.service.read.runs import Ranker
from ledger.service.transaction import Transaction

MAX_COMPARED = 8

# Where two specs differ in several places, these are the ones that people ask about first.
_CHECKED_FIRST = ("family", "axes", "hardware", "product", "harness", "name")


def compare(tx: Transaction, refs: Sequence[str]) -> Comparison:
    """A ratio is given only between runs that share a comparison key or an attested cohort."""
    if not 2 <= len(refs) <= MAX_COMPARED:
        raise Invalid(f"a comparison takes from 2 to {MAX_COMPARED} runs")
    found, ranker = [_run(tx, ref) for ref in refs], Ranker(tx)
    runs: list[ComparedRun] = []
    for run in found:
        line = listing.run_summary(tx, run)
        runs.append({**line, **ranker.rank(run, line), "ratio": None})
    keys = [key_parts(tx.facts, run.record) for run in found]
    # An attested cohort spans environments that differ only in patch versions.
    keys = [
        keys[0] if _one_cohort(runs[0], run) else key for run, key in zip(runs, keys, strict=True)
    ]
    difference = _first_difference(tx.facts, keys)
    obstacle = _explain(difference) if difference else next(filter(None, map(_lacks, runs)), None)
    if not obstacle:
        _add_ratios(runs)
    return {
        "comparable": not obstacle,
        "difference": difference,
        "summary": obstacle or _agreement(runs),
        "runs": runs,
    }


def _run(tx: Transaction, ref: str) -> Assessment:
    assessment = tx.assessor.assess(references.resolve(tx, ref, RUN, IMPLEMENTATION))
    if assessment.record.kind == RUN:
        return assessment
    if assessment.best is None:
        raise NotFound(f"{ref!r} is a revision with no run that counts, so nothing to compare")
    # A kernel is compared at its median, as it is ranked, and not at a lucky rerun.
    median = assessment.ranked_as
    return tx.assessor.assess(median.run.digest) if median else assessment.best


def _one_cohort(first: ComparedRun, other: ComparedRun) -> bool:
    both_attested = first["class"] == other["class"] == "attested"
    is_timed = bool(first["primary"] and other["primary"])
    return both_attested and is_timed and first["cohortKey"] == other["cohortKey"]


def _add_ratios(runs: Sequence[ComparedRun]) -> None:
    first = runs[0]["primary"]
    for run in runs:
        if first and first["value"] and run["primary"]:
            run["ratio"] = run["primary"]["value"] / first["value"]


def key_parts(facts: Facts, run: Manifest) -> dict[str, str | None]:
    """What a comparison key is made of, in its order. The workload fixes the correctness rule."""
    workload, figure = facts.record(run.workload, CASE, SUITE), comparison.primary(run)
    return {
        "operation": workload.operation if workload else None,
        "workload": run.workload,
        "protocol": run.protocol,
        "environment": run.environment,
        "metric": f"{figure.metric}:{figure.statistic}:{figure.unit}" if figure else "none",
    }


def _first_difference(facts: Facts, keys: Sequence[dict[str, str | None]]) -> Difference | None:
    for part, ours in keys[0].items():
        for number, theirs in enumerate(key[part] for key in keys):
            if ours and theirs and ours != theirs:
                pair = [ours, theirs]
                specs = [record.spec for digest in pair if (record := facts.record(digest))]
                path, values = _descend(specs) if len(specs) == 2 else ([], pair)
                field = ".".join(path) or None
                return {"part": part, "field": field, "values": values, "runs": [0, number]}
    return None


def _descend(pair: Sequence[Any]) -> tuple[list[str], list[Any]]:
    """The path to the first place where two JSON values differ, and what each has there."""
    if all(isinstance(value, list) for value in pair):
        pair = [{str(n): item for n, item in enumerate(value)} for value in pair]
    if all(isinstance(value, dict) for value in pair):
        for key in dict.fromkeys([*_CHECKED_FIRST, *pair[0], *pair[1]]):
            if pair[0].get(key) != pair[1].get(key):
                path, values = _descend([value.get(key) for value in pair])
                return [key, *path], values
    return [], list(pair)


def _explain(difference: Difference) -> str:
    ours, theirs = (f"{fields.spell(value):.120}" for value in difference["values"])
    place = f" in {difference['field']}" if difference["field"] else ""
    pair = "Runs {} and {}".format(*(number + 1 for number in difference["runs"]))
    return (
        f"{pair} cannot be compared: their {difference['part']}s differ{place} "
        f"({ours} against {theirs})."
    )


def _lacks(run: ComparedRun) -> str | None:
    if run["comparisonKey"] is None:
        return "These runs cannot be compared: a workload that they name is not stored."
    if run["unsound"]:
        return f"These runs cannot be compared: the time of one shows nothing, as {run['unsound']}."
    return None if run["primary"] else "These runs cannot be compared: they have no figure."


def _agreement(runs: Sequence[ComparedRun]) -> str:
    text = "These runs share an operation, a workload, a protocol, an environment and a metric."
    if len({run["comparisonKey"] for run in runs}) > 1:
        text += " Their environments differ only in details that a ranking ignores."
    if any(run["refuted"] for run in runs):
        text += " A ratio to a refuted claim is to what it claims, and not to what was measured."
    if len({run["class"] for run in runs}) > 1:
        text += " They are ranked apart, since attested, imported and self-reported runs never mix."
    if any(run["unranked"] for run in runs):
        text += " Do not rely on an unranked run's figure."
    return text
