"""The SOL-ExecBench leaderboard's kernels and submissions, under KernelIndex's digests."""

import json
from dataclasses import dataclass

from ledger.core.canonical import Json, sha256, short
from ledger.importers import boards, cells
from ledger.importers.definitions import COMPARATOR, REFERENCE
from ledger.importers.rows import Snapshot, take
from ledger.policy import hardware
from ledger.records import manifest
from ledger.records.batch import Record
from ledger.records.manifest import Manifest
from ledger.records.names import slugify

SOURCE = {
    "slug": "sol-execbench",
    "name": "NVIDIA SOL-ExecBench",
    "url": "https://research.nvidia.com/benchmarks/sol-execbench",
    "attribution": "NVIDIA SOL-ExecBench",
    "terms": "NVIDIA's site terms. The leaderboard's replies are not for redistribution.",
}

_METRICS = ("sol_score", "avg_speedup", "fast_1_count", "fast_1_total")
# These words are inside digests that KernelIndex has published.
_CORRECTNESS = {
    "comparator": COMPARATOR,
    "description": "Correctness must pass on every case in the SOL evaluation stack.",
}
_COMPARABILITY = {
    "family": "sol_execbench_leaderboard",
    "notes": "Suite-mean latency and SOL-Score as published by the SOL-ExecBench leaderboard. "
    "Comparable only within one definition, GPU type, and evaluation stack version.",
}


@dataclass(frozen=True)
class Problem:
    snapshot: Snapshot
    name: str
    operation: Manifest
    suite: Manifest
    floor_ms: float


def suite_of(kernel: Json, operation: Manifest) -> Manifest:
    cases = [
        {
            "externalId": workload.get("uuid") or _case_id(workload["axes"]),
            "axes": {name.lower(): size for name, size in workload["axes"].items()},
        }
        for workload in kernel["workloads"]
    ]
    spec = {
        "operationSpecDigest": operation.digest,
        "cases": cases,
        "correctness": _CORRECTNESS,
        "aggregation": {"metric": "latency", "statistic": "mean"},
    }
    title = f"SOL workload suite: {kernel['name']}"[:200]
    return manifest.build(manifest.SUITE, f"{operation.name}-suite", spec, title=title)


def _case_id(axes: Json) -> str:
    # As JavaScript collates: `_`, then digits, then letters whatever their case.
    names = sorted(axes, key=lambda name: (name.lower().replace("_", " "), name.swapcase()))
    compact = json.dumps({name: axes[name] for name in names}, separators=(",", ":"))
    return short(sha256(compact.encode()))


def records_of(entry: Json, number: str, latency: float, problem: Problem) -> list[Record]:
    author, gpu = take(entry, "username", cells.words), take(entry, "gpu_type", cells.words)
    stack = take(entry, "evaluation_stack_version", cells.words)
    protocol, environment = _protocol(stack), _environment(gpu or "unknown", stack)
    name = f"sol-submission-{number}"
    revision = _revision(number, author, problem, environment.spec["hardware"])
    metrics = {
        m: take(entry, m, cells.number) for m in _METRICS if not cells.is_blank(entry.get(m))
    }
    finished = "submitted_at" if cells.is_blank(entry.get("finished_at")) else "finished_at"
    mean = cells.whole_nanoseconds(latency)
    spec = {
        "implementationDigest": revision.digest,
        "workloadDigest": problem.suite.digest,
        "protocolDigest": protocol.digest,
        "environmentDigest": environment.digest,
        "status": "passed",
        "observedAt": take(entry, finished, cells.moment),
        "timing": {"primaryStatistic": "mean", "latencyNs": {"mean": mean}},
        "sourceNative": {
            "source": SOURCE["slug"],
            "benchmark": problem.name,
            "externalId": number,
            "metrics": {m: float(value) for m, value in metrics.items()} | {"latency_ms": latency},
        },
    }
    worker = take(entry, "worker_id", cells.words)
    title = f"{revision.title} · {gpu}"[:200]
    run = manifest.build(
        manifest.RUN, name, spec, title=title, labels=worker and {"worker": worker}
    )
    measured = [Record(protocol), Record(environment), Record(run, (f"submission/{number}",))]
    return [*_credited(revision, author, problem), *measured]


def _revision(number: str, author: str, problem: Problem, device: Json) -> Manifest:
    spec = boards.revision_spec(number, "unknown", problem.operation, device)
    name, title = f"sol-submission-{number}", f"{author or 'unknown'} · {problem.name}"[:200]
    authors = author and [{"name": author}]
    return manifest.build(manifest.IMPLEMENTATION, name, spec, title=title, authors=authors)


def _credited(revision: Manifest, author: str, problem: Problem) -> list[Record]:
    if not author:
        return [Record(revision)]
    spec = {"name": author, "host": {"kind": "other", "id": f"sol-execbench/user/{author}"}}
    project = manifest.build(manifest.PROJECT, f"sol-user-{slugify(author)}", spec)
    slug = f"sol-{problem.operation.name}-{slugify(author)}"[:200]
    return [Record(project), Record(revision, (slug,), project.name)]


def _protocol(stack: str) -> Manifest:
    harness = "SOL-ExecBench evaluation stack"
    spec = {
        "harness": {"name": harness} | ({"version": stack} if stack else {}),
        "measurement": {"timer": "harness_reported", "primaryStatistic": "mean"},
        "correctness": {
            "reference": REFERENCE,
            "comparator": COMPARATOR,
        },
        "comparability": _COMPARABILITY,
    }
    name = slugify(f"sol-execbench-leaderboard-{stack}")
    return manifest.build(manifest.PROTOCOL, name, spec, title=f"{harness} {stack}".strip())


def _environment(gpu: str, stack: str) -> Manifest:
    device = hardware.describe(gpu)
    software = {"libraries": {"evaluation_stack": stack}} if stack else {}
    name = slugify(f"sol-execbench-{gpu}-{stack}")
    title = f"SOL-ExecBench {device['product']}, stack {stack or 'unknown'}"
    spec = {"hardware": device, "software": software}
    return manifest.build(manifest.ENVIRONMENT, name, spec, title=title)
