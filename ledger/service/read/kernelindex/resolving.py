"""From a description of some work to the best kernels of its leaderboard."""

from contextlib import suppress

from ledger.core.errors import Invalid
from ledger.protocol.replies.kernelindex import Result
from ledger.protocol.replies.kernelindex_routes import CohortOption, Match, Resolution
from ledger.protocol.replies.leaderboards import Leaderboard
from ledger.protocol.replies.standing import flaws
from ledger.protocol.requests import ResolvePolicy, ResolveRequest
from ledger.records.manifest import ENVIRONMENT, Manifest
from ledger.records.quantities import timestamp
from ledger.records.states import LEVELS
from ledger.service.index import search_query, search_terms, spellings
from ledger.service.read import leaderboards, operations, runs
from ledger.service.read.kernelindex import common, results, totals
from ledger.service.read.leaderboards import choices
from ledger.service.transaction import Transaction

ROWS_READ = 50
_GROUPS = ("exact", "compatible", "supportedUnmeasured", "reported")


def resolve(tx: Transaction, asked: ResolveRequest) -> Resolution:
    """A request that has no answer is not an error, since it may be one of a batch."""
    text, gpu = search_query.without_gpu(asked.query)
    gpu = asked.environment.hardware_product or gpu
    words = [asked.operation.name, *(word for word in text.split() if "=" not in word)]
    axes = [word for word in text.split() if "=" in word]
    axes += [f"{axis}={size:.17g}" for axis, size in asked.operation.axes.items()]
    reply: Resolution = {
        "query": asked.query,
        "interpretation": "No operation matches.",
        "mode": "none",
        "operation": None,
        "policyVersion": str(tx.facts.authority.policy),
        "cohort": None,
        "cohortOptions": [],
        "bestVerified": None,
        "bestDeployable": None,
        "groups": {name: [] for name in _GROUPS},
        "overflow": dict.fromkeys(_GROUPS, 0),
        "matches": [],
        "nearest": None,
        "sources": [],
        "generatedAt": timestamp(),
    }
    try:
        found = _operations(tx, " ".join(words).strip(), asked)
        found = [one for one in found if gpu and _was_run_on(tx, one, gpu)] or found
        if len(found) == 1:
            board = leaderboards.leaderboard(tx, found[0].digest, gpu, ",".join(axes), 0, ROWS_READ)
            _answer(tx, reply, board, asked.policy)
        elif found:
            reply["mode"], reply["interpretation"] = "chooser", "Several operations match."
            reply["matches"] = [_match(tx, operation) for operation in found]
    except Invalid as error:
        reply["interpretation"] = str(error)
    return reply


def _operations(tx: Transaction, text: str, asked: ResolveRequest) -> list[Manifest]:
    """The operation that has this name, or else those that have these words."""
    with suppress(Invalid):
        text = text and f"op:{choices.subject(tx, text)[0].digest}"
    filters = {"op": asked.operation.family, "dtype": asked.environment.dtype}
    query = " ".join([text, *map(search_query.as_filter, filters, filters.values())])
    return [tx.facts.need(one["digest"]) for one in operations.matching(tx, query, common.LISTED)]


def _was_run_on(tx: Transaction, operation: Manifest, gpu: str) -> bool:
    measured = tx.catalogue.totals(operation=operation.digest)
    return spellings.chip(gpu) in {each.gpu for each in measured}


def _match(tx: Transaction, operation: Manifest) -> Match:
    measured = tx.catalogue.totals(operation=operation.digest)
    return {
        **common.slugged(operation),
        "family": operation.spec["family"],
        "aliases": search_terms.slugs(tx.facts, operation)[:-1],
        "runs": sum(each.ranked for each in measured),
        "lastObservedAt": totals.last_observed(measured),
    }


def _answer(tx: Transaction, reply: Resolution, board: Leaderboard, policy: ResolvePolicy) -> None:
    """`exact` is the first ranking with a run that the policy allows. `reported` is the rest."""
    chosen = (choice["label"] for choice in (board["gpu"], board["case"]) if choice)
    reply["mode"], reply["operation"] = "exact", board["operation"]
    reply["interpretation"] = " · ".join([board["operation"]["name"], *chosen])
    ranker, allowed = runs.Ranker(tx), list[Result]()
    for ranking in board["rankings"]:
        rows = [
            ranker.row(tx.assessor.assess(row["digest"]))
            for row in board["rows"]
            if row["rank"]
            and (row["cohortKey"], row["class"]) == (ranking["key"], ranking["class"])
        ]
        ranked = list(results.of(tx, rows))
        said = ranking["class"], ranking["protocol"], ranking["variant"], ranking["measure"]
        option: CohortOption = {
            "key": ranking["key"],
            "label": " · ".join(filter(None, said)),
            "runs": ranking["size"],
            "head": next(iter(ranked), None),
        }
        reply["cohortOptions"].append(option)
        kept = [run for run in ranked if _allows(policy, run)]
        if leads := kept and not allowed:
            example = tx.facts.need(kept[0]["runId"])
            environment = tx.facts.record(example.environment, ENVIRONMENT)
            reply["cohort"] = {
                "comparisonKey": option["key"],
                "profile": common.profile(example),
                "description": option["label"],
                "facts": common.pairs(environment.spec if environment else {}),
            }
        reply["groups"]["exact" if leads else "reported"] += kept
        reply["overflow"]["exact" if leads else "reported"] += ranking["size"] - len(ranked)
        allowed += kept
    sound = [run for run in allowed if not flaws(run)]
    reply["bestVerified"] = next((r for r in sound if _allows(ResolvePolicy("verified"), r)), None)
    reply["bestDeployable"] = next(filter(_is_deployable, sound), None)
    reply["sources"] = common.sources(tx.facts, [run["runId"] for run in allowed])


def _allows(policy: ResolvePolicy, run: Result) -> bool:
    licences = spellings.licence_names(run["license"]["concluded"] or "unknown")
    return (
        LEVELS.index(run["level"]) >= LEVELS.index(policy.minimum_trust)
        and (run["sourceAvailable"] or not policy.source_required)
        and (run["installable"] or not policy.installable_required)
        and (not policy.license or spellings.licence(policy.license) in licences)
    )


def _is_deployable(run: Result) -> bool:
    return bool(run["license"]["concluded"]) and (run["sourceAvailable"] or run["installable"])
