"""The run, protocol and environment that one trace's evaluation states."""

import re
from typing import Any

from ledger.core.canonical import Json, sha256
from ledger.core.errors import Invalid
from ledger.importers import cells
from ledger.importers.definitions import COMPARATOR, REFERENCE
from ledger.importers.rows import take
from ledger.policy import hardware
from ledger.records import manifest
from ledger.records.manifest import Manifest
from ledger.records.names import slugify

FLASHINFER, SOL = "flashinfer-bench", "sol-execbench"

_PROTOCOLS = {
    # The catalogue's, so that a FlashInfer-Bench trace has the digest that it has there.
    FLASHINFER: manifest.build(
        manifest.PROTOCOL,
        "flashinfer-bench-trace",
        {
            "harness": {
                "name": "flashinfer-bench",
                "repository": "https://github.com/flashinfer-ai/flashinfer-bench",
            },
            "measurement": {"timer": "harness_reported", "primaryStatistic": "mean"},
            "correctness": {"reference": REFERENCE, "comparator": "flashinfer_bench_eval"},
            "comparability": {"family": "flashinfer_bench_trace"},
        },
        title="FlashInfer-Bench trace harness",
    ),
    # That harness offers two timers and two statistics, and a trace names neither.
    SOL: manifest.build(
        manifest.PROTOCOL,
        "sol-execbench-trace",
        {
            "harness": {"name": "SOL-ExecBench"},
            "measurement": {"timer": "harness_reported", "primaryStatistic": "unspecified"},
            "correctness": {"reference": REFERENCE, "comparator": COMPARATOR},
            "comparability": {"family": "sol_execbench_trace"},
        },
        title="SOL-ExecBench trace harness",
    ),
}
_STATUSES = {"reward_hack": "suspected_reward_hack"}
_ERRORS = {
    "max_absolute_error": "maximumAbsoluteError",
    "max_relative_error": "maximumRelativeError",
}
_METRICS = ("reference_latency_ms", "speedup_factor")


def convert(
    trace: Json, harness: str, revision: Manifest, case: Manifest
) -> tuple[list[Manifest], list[bytes]]:
    """The protocol, the environment and the run; and the log of a run that failed."""
    evaluation = trace["evaluation"]
    protocol, environment = _PROTOCOLS[harness], _environment(evaluation["environment"])
    status = take(evaluation, "status", cells.words).lower()
    spec: Json = {
        "implementationDigest": revision.digest,
        "workloadDigest": case.digest,
        "protocolDigest": protocol.digest,
        "environmentDigest": environment.digest,
        "status": _STATUSES.get(status, status),
        "observedAt": take(evaluation, "timestamp", cells.moment),
        "sourceNative": {"source": harness, "benchmark": trace["definition"]},
    }
    if errors := evaluation.get("correctness"):
        spec["correctness"] = {"comparator": COMPARATOR} | _numbers(errors, _ERRORS)
    logs = []
    if status == "passed":
        spec["timing"], spec["sourceNative"]["metrics"] = _timing(evaluation, protocol)
    elif log := (evaluation.get("log") or "").encode():
        logs.append(log)
        digest = sha256(log)
        spec["evidence"] = {"logs": {"uri": f"kernelindex:artifact/{digest}", "digest": digest}}
    title = f"{trace['solution']} · {trace['definition']}"[:200]
    run = manifest.build(manifest.RUN, f"sol-trace-{case.name}", spec, title=title)
    return [protocol, environment, run], logs


def _timing(evaluation: Json, protocol: Manifest) -> tuple[Json, Json]:
    figures = evaluation.get("performance") or {}
    latency = float(take(figures, "latency_ms", lambda value: cells.duration(value, "ms")))
    if (ns := cells.whole_nanoseconds(latency)) <= 0:
        raise Invalid("latency_ms: a run that passed takes some time")
    statistic = protocol.spec["measurement"]["primaryStatistic"]
    metrics = {"latency_ms": latency} | _numbers(figures, {name: name for name in _METRICS})
    return {"primaryStatistic": statistic, "latencyNs": {"mean": ns}}, metrics


def _numbers(given: Json, names: dict[str, str]) -> Json:
    """Those that a manifest can hold. A kernel gone wrong has errors of NaN, infinity or 1e38."""
    found = {ours: _finite(given.get(theirs)) for theirs, ours in names.items()}
    return {name: value for name, value in found.items() if value is not None}


def _finite(value: Any) -> float | None:
    try:
        return float(cells.number(value))
    except Invalid:
        return None


def _environment(stated: Json) -> Manifest:
    name = " ".join(take(stated, "hardware", cells.words).split()) or "unknown"
    libraries = {_token(key): cells.words(item) for key, item in (stated.get("libs") or {}).items()}
    libraries = {key: version for key, version in libraries.items() if version}
    slug = slugify(" ".join(["sol-trace", name, *libraries.values()]))
    software: Json = {}
    if torch := libraries.pop("torch", None):
        software["framework"] = {"name": "pytorch", "version": torch}
    if cuda := libraries.pop("cuda", None):
        software["cudaToolkit"] = cuda
    software |= {"libraries": libraries} if libraries else {}
    spec = {"hardware": _hardware(name), "software": software}
    title = f"{name:.160} (trace-reported software)"
    return manifest.build(manifest.ENVIRONMENT, slug, spec, title=title)


def _hardware(name: str) -> Json:
    """A name as a driver gives it stays as it is, with no architecture, as in the catalogue."""
    if " " not in name:
        return hardware.describe(name)
    maker = name.split()[0].lower()
    vendor = maker if maker in ("nvidia", "amd") else hardware.describe(name)["vendor"]
    return {"vendor": vendor, "product": name, "architecture": "unknown"}


def _token(name: str) -> str:
    return re.sub("[^a-z0-9]+", "_", name.lower())
