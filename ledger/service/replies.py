"""A run and a revision in the shape that KernelIndex's clients expect, with our fields beside."""

from collections import Counter
from contextlib import suppress

from ledger.core.canonical import Json
from ledger.core.errors import Invalid
from ledger.policy.facts import Facts
from ledger.policy.levels import Assessor
from ledger.records.manifest import OPERATION, PROJECT, Manifest
from ledger.service import advice, listing, sources, views, words
from ledger.service.instance import Transaction
from ledger.store.cohorts import Cohort, Cohorts

# Of notes, of reports, of a run's reruns and of a revision's runs. The rest are a page away.
LISTED = 20
MAX_PLOTS = 8
MAX_POINTS = 200

_PARTS = ("implementation", "workload", "protocol", "environment")


def run(tx: Transaction, digest: str, offset: int = 0) -> Json:
    """`offset` skips the newest reruns and unanswered leases."""
    facts, view = tx.facts, views.record(tx, digest, LISTED)
    attempts = _attempts(view, offset)
    held = facts.need(digest)
    parts = {
        part: facts.record(named.digest, *named.kinds)
        for part, named in zip(_PARTS, held.references, strict=True)
    }
    revision, owner = parts["implementation"], parts["workload"] or parts["implementation"]
    parts["operation"] = facts.record(owner.operation, OPERATION) if owner else None
    native = held.spec.get("sourceNative")
    return _ours(view) | {
        "run": {
            "id": next(iter(view["published"]["aliases"]), digest),
            "digest": digest,
            "title": held.title,
            "status": view["status"],
            "observedAt": held.spec["observedAt"],
            "publishedAt": view["published"]["at"],
        },
        "evidence": view["evidence"]["level"],
        "primary": view["primary"],
        "hardware": {"model": view["hardware"]},
        "sourceNativeMetrics": (native or {}).get("metrics"),
        "cohort": {
            "comparisonKey": view["comparisonKey"],
            "profile": "source_native" if native else "strict_exact",
            "class": view["class"],
            "rank": view["rank"],
            "size": view["cohortSize"],
            "eligible": view["rank"] is not None,
            "ineligibleReasons": view["unranked"],
            "first": _first(tx, view),
        },
        "nextStep": advice.next_step(facts, Assessor(facts).assess(digest)),
        "samples": _samples(facts, held, attempts["reruns"]),
        "implementation": _revision(facts, revision) if revision else None,
        "project": _project(tx, revision) if revision else None,
        "operation": _named(parts["operation"]),
        "workload": {"digest": view["workload"], "summary": view["workloadSummary"]},
        "correctness": held.spec.get("correctness"),
        "measurements": _measurements(held),
        "artifacts": _artifacts(facts, held),
        "sourceAvailable": bool(revision and facts.source(revision)),
        "provenance": _provenance(view, revision)
        | {"externalId": (native or {}).get("externalId")},
        "attestations": view["notes"],
        "manifest": {"run": held.value}
        | {name: p.value if p else None for name, p in parts.items()},
        "attestation": view["attestation"],
        **attempts,
    }


def implementation(tx: Transaction, digest: str, include_source: bool, offset: int = 0) -> Json:
    facts, view = tx.facts, views.record(tx, digest, LISTED, offset)
    held = facts.need(digest)
    spec, operation = held.spec, _named(facts.record(held.operation, OPERATION))
    support = spec["support"]
    provenance = _provenance(view, held)
    return _ours(view) | {
        "implementation": _revision(facts, held),
        "project": _project(tx, held),
        "operation": operation,
        "interface": {field: spec["callable"].get(field) for field in ("language", "symbol")},
        "support": {
            "hardware": support.get("productsTested", []),
            "architectures": support["hardwareArchitectures"],
            "dtypes": support["dtypes"],
            "measuredOn": view["measuredOn"],
        },
        "source": {"available": view["source"] is not None, "kernel": view["source"]},
        "license": {field: spec["licensing"].get(field) for field in ("declared", "concluded")},
        "trust": {
            "evidence": view["evidence"]["level"],
            "summary": " ".join(view["evidence"]["reasons"]),
            "disputed": view["disputed"],
            "best": _result(view["best"], operation) if view["best"] else None,
        },
        "bestResults": [_result(result, operation) for result in view["runs"]],
        "resultCount": view["runCount"],
        "next": offset + LISTED if offset + LISTED < view["runCount"] else None,
        "provenance": provenance,
        "sourceCode": sources.code(tx, held, provenance["source"] or {}, include_source),
        "attestations": view["notes"],
        "manifest": held.value,
    }


def _ours(view: Json) -> Json:
    shared = (
        "lifecycle",
        "missing",
        "corrections",
        "reports",
        "published",
        "noteCount",
        "reportCount",
    )
    return {name: view[name] for name in shared} | {"derivation": view["evidence"]}


def _attempts(view: Json, offset: int) -> Json:
    """A page of each list, in log order, with the counts of the whole."""
    return {
        "reruns": view["reruns"][::-1][offset : offset + LISTED][::-1],
        "rerunCount": len(view["reruns"]),
        "outcomeCounts": dict(Counter(rerun["outcome"] for rerun in view["reruns"])),
        "unanswered": view["unanswered"][::-1][offset : offset + LISTED][::-1],
        "unansweredCount": len(view["unanswered"]),
        "disputes": view["disputes"][:LISTED],
        "disputeCount": len(view["disputes"]),
    }


def _artifacts(facts: Facts, held: Manifest) -> list[Json]:
    logs = held.spec.get("evidence", {}).get("logs", {}).get("digest")
    return [
        {"digest": d, "role": "log" if d == logs else "samples", "held": facts.holds_blob(d)}
        for d in sorted(held.named_blobs)
    ]


def _first(tx: Transaction, view: Json) -> Json | None:
    """The run that leads this one's cohort."""
    cohort = Cohort(view["comparisonKey"] or "", view["class"])
    leaders = [run.digest for run in Cohorts(tx.log.connection).page(cohort, 0, 1)]
    return next(iter(listing.summaries(tx, leaders)), None)


def _samples(facts: Facts, held: Manifest, reruns: list[Json]) -> list[Json]:
    """The run's own timed calls, then those of its latest reruns, evenly thinned for a plot."""
    own = held.spec.get("timing", {}).get("rawSamples", {}).get("digest")
    named = {held.digest: own} | {r["run"]: r["samples"] for r in reruns[-MAX_PLOTS:]}
    series = []
    for run, digest in named.items():
        with suppress(Invalid):  # Not held, or in another harness's format.
            times = facts.document(digest or "", "samples")["timeNs"]
            shown = times[:: -(-len(times) // MAX_POINTS)]
            series.append({"run": run, "digest": digest, "count": len(times), "timeNs": shown})
    return series


def _named(held: Manifest | None) -> Json | None:
    return {"slug": held.name, "name": held.title, "digest": held.digest} if held else None


def _revision(facts: Facts, held: Manifest) -> Json:
    revision = held.spec["projectRevision"]
    return {
        "slug": words.slugs(facts, held)[0],
        "name": held.title,
        "digest": held.digest,
        "revision": revision.get("commit") or revision.get("version"),
    }


def _project(tx: Transaction, revision: Manifest) -> Json | None:
    """Anyone can name a project. A held one is credited only by its owner, or by an import."""
    facts, logged = tx.facts, tx.facts.entry(revision.digest)
    if (slug := logged.entry.get("project")) is None:
        return None
    project = next(filter(None, (facts.record(d, PROJECT) for d in tx.index.named(slug))), None)
    if project is None:
        return {"slug": slug, "name": slug}
    if "source" in logged.entry or facts.owner(logged) == facts.owner(facts.entry(project.digest)):
        return {"slug": slug, "name": project.spec["name"]}
    return None


def _provenance(view: Json, revision: Manifest | None) -> Json:
    published = view["published"]
    return {
        "source": published["provenance"]["source"] if published["provenance"] else None,
        "authors": revision.authors if revision else [],
        "importedAt": published["at"],
    }


def _measurements(held: Manifest) -> list[Json]:
    timing = held.spec.get("timing", {})
    counted = {"sampleCount": timing["samples"]} if "samples" in timing else {}
    return [
        {"metric": "latency", "statistic": statistic, "unit": "ns", "value": value, **counted}
        for statistic, value in timing.get("latencyNs", {}).items()
        if statistic != "confidence95"
    ] + list(held.spec.get("measurements", ()))


def _result(result: Json, operation: Json | None) -> Json:
    kept = (
        "workloadSummary",
        "primary",
        "rank",
        "cohortSize",
        "class",
        "status",
        "unranked",
        "observedAt",
    )
    return {name: result[name] for name in kept} | {
        "runId": result["run"],
        "operation": operation,
        "hardware": {"model": result["hardware"]},
        "evidence": result["level"],
    }
