"""The protocols that reruns name. Times are ranked together only if their protocols are equal."""

from pathlib import Path
from typing import Literal

from attestor.harness.verdict import Verdict
from ledger.core.canonical import Json, digest_of, sha256, short
from ledger.records.states import Cache

# A queued time's protocol goes by its cache. A sealed time has a cold one.
Timing = Cache | Literal["sealed"]
TIMINGS: tuple[Timing, ...] = "cold", "warm", "sealed"

# The code that decides a time: what runs while the clock does, what sets up the caches and cores
# for it, and the arithmetic on its readings. An edit to any of it makes new protocols.
TIMING_SOURCES = (
    "attestor/devices/signals.py",
    *(f"attestor/devices/**/{name}" for name in ("stage.py", "gate.py", "driver.py", "heap.[ch]")),
    *(f"attestor/harness/judge/{name}.py" for name in ("channel", "inputs", "samples", "timer")),
    *(f"attestor/harness/judge/{name}.py" for name in ("measuring", "sealing")),
    *(
        f"attestor/devices/**/{name}"
        for name in ("graph.py", "player.py", "recorder.c", "recorder.py")
    ),
    "attestor/harness/replayer/serving.py",
    *(f"attestor/harness/worker/{name}.py" for name in ("heap", "results", "runner")),
    "attestor/harness/sandbox/cores.py",
)


def timer_version(root: Path) -> str:
    """A digest of the timing sources beneath the packages' root."""
    paths = [path for pattern in TIMING_SOURCES for path in root.glob(pattern)]
    return short(digest_of({p.relative_to(root).as_posix(): sha256(p.read_bytes()) for p in paths}))


# Read as this code loads. The daemon stops if the files change afterwards.
_TIMER_VERSION = timer_version(Path(__file__).parents[2])


def identity(kind: str, spec: Json) -> Json:
    """The part of a manifest that its digest covers."""
    return {"apiVersion": "kernelindex.dev/v1alpha1", "kind": kind, "spec": spec}


def timing_of(verdict: Verdict) -> Timing:
    return "sealed" if verdict.is_sealed else verdict.cache


def protocol(timing: Timing) -> Json:
    spec: Json = {
        "harness": {"name": "kledger-attestor", "version": _TIMER_VERSION},
        "measurement": {
            "timer": "outside_clock",
            "primaryStatistic": "mean",
            "synchronization": "gate_to_done",
            "compileIncluded": False,
            "setupIncluded": False,
            "inputRegeneration": "per_sample",
            "outlierPolicy": "none",
        },
        "correctness": {
            "reference": "the admitted problem's reference, run by the judge for every call",
            "comparator": "elementwise_close",
        },
        "comparability": {
            "family": "kledger_outside_clock" + ("_warm" if timing == "warm" else ""),
            "notes": "Timed from outside the kernel's process, less an empty worker's time. "
            f"Every call has new secret inputs and is checked. On a GPU the cache is {timing}.",
        },
    }
    if timing == "sealed":
        spec["measurement"] |= {"timer": "cuda_events", "synchronization": "graph_replay"}
        spec["comparability"] = {
            "family": "kledger_sealed_replay",
            "notes": "The kernel's device work, replayed where none of its host code runs, less "
            "a graph's launch. Each replay has new secret inputs and a cold cache, and is checked.",
        }
    return identity("BenchmarkProtocol", spec)


def record(timing: Timing) -> Json:
    """The protocol as a whole manifest."""
    how = "by sealed replay" if timing == "sealed" else f"with a {timing} cache"
    title = f"Kernel Ledger's outside clock {_TIMER_VERSION}, {how}"
    name = f"kledger-outside-clock-{timing}-{_TIMER_VERSION}"
    return protocol(timing) | {"metadata": {"name": name, "title": title}}
