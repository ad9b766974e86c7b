"""What a rerun says about a claim. Part of policy version 1: a change needs a new version."""

from collections.abc import Sequence
from fractions import Fraction
from statistics import median
from typing import Protocol

from ledger.policy import hardware
from ledger.policy.authority import Authority, Problem
from ledger.records.comparison import primary
from ledger.records.manifest import Manifest

# Identical sources on one board differ by 1% at the median and 5% at the 90th percentile.
RELATIVE_BAND = Fraction(1, 10)
ABSOLUTE_BAND_NS = 2_000

_INCORRECT = {
    "incorrect_shape",
    "incorrect_dtype",
    "incorrect_numerical",
    "suspected_reward_hack",
    "policy_violation",
}
_FAILED = {"compile_error", "runtime_error", "timeout", "resource_exceeded"}

# The protocols whose figure is a mean time, and whether it is that of the case that a run names
# or, for a run that names a suite, of the suite's ranked case. Admitted harnesses time one case.
_CASE, _RANKED_CASE = "case", "ranked case"
_PROTOCOLS = {
    # KernelBot's `_v2` boards.
    "sha256:7357ace8541377a2cac3f8a7cac881aa2e74ce8bd0cef1296828304ecb37db23": {_RANKED_CASE},
    # KernelBot's per-case figures.
    "sha256:7c66da4b5866502eb10444a7ba013d0f6bdf1620c55847945008cad2fbf98aec": {_CASE},
    # `kledger submit --time`.
    "sha256:dec46a0cd1884fe90f9ca8357839a8c4163c3ecf1f65ac76ffc629c34f810758": {
        _CASE,
        _RANKED_CASE,
    },
}
# The `_v2` boards leave their statistic unspecified; it is a mean.
_MEANS = ("mean", "unspecified")


class Trial(Protocol):
    """As much of a rerun as an outcome depends on. A reader's unsigned trial has it too."""

    @property
    def status(self) -> str: ...
    @property
    def problem(self) -> Problem: ...
    @property
    def case(self) -> str: ...
    @property
    def product(self) -> hardware.Product: ...
    @property
    def time_ns(self) -> int: ...
    @property
    def net_bound_ns(self) -> int: ...


def is_within(rerun: Trial, workload: str) -> bool:
    """Whether a workload is the case that was run, or the suite that holds it."""
    return workload in (rerun.case, rerun.problem.suite)


def finding(rerun: Trial) -> str:
    """What a rerun found about the kernel, whatever was claimed."""
    status = rerun.status
    if status == "passed":
        return "passed"
    if status in _INCORRECT:
        return "incorrect"
    return "failed" if status in _FAILED else "inconclusive"


def outcome(authority: Authority, claim: Manifest, on: hardware.Product, rerun: Trial) -> str:
    found = finding(rerun)
    if found in ("failed", "inconclusive"):
        return found
    match = hardware.compare(on, rerun.product)
    if match == "other":
        return "other_hardware"
    if match == "ambiguous" or not is_within(rerun, claim.spec["workloadDigest"]):
        return "not_comparable"
    if found == "incorrect":
        return found
    claimed = claimed_time(authority, claim, rerun)
    if claimed is None:
        return "not_comparable"
    return "confirmed" if agrees(claimed, [rerun]) else "differs"


def claimed_time(authority: Authority, claim: Manifest, rerun: Trial) -> float | None:
    """The claim in nanoseconds, if it is known to be a time of what the rerun timed."""
    protocol, workload = claim.spec["protocolDigest"], claim.spec["workloadDigest"]
    ours = any(harness.protocol == protocol for harness in authority.harnesses.values())
    meanings = {_CASE} if ours else _PROTOCOLS.get(protocol, set())
    problem = rerun.problem
    same_work = (_CASE in meanings and workload == rerun.case) or (
        _RANKED_CASE in meanings and workload == problem.suite and rerun.case == problem.case(None)
    )
    figure = primary(claim)
    if not same_work or claim.spec["status"] != "passed" or figure is None:
        return None
    is_mean_time = figure.metric in ("latency", "score") and figure.statistic in _MEANS
    return figure.nanoseconds if is_mean_time else None


def agrees(claimed_ns: float, reruns: Sequence[Trial]) -> bool:
    """Whether the median time, and the median bound less an empty worker's, are both in band."""
    claimed = Fraction(claimed_ns)
    band = max(claimed * RELATIVE_BAND, Fraction(ABSOLUTE_BAND_NS))
    time = median(Fraction(rerun.time_ns) for rerun in reruns)
    bound = median(Fraction(rerun.net_bound_ns) for rerun in reruns)
    return abs(time - claimed) <= band and abs(bound - claimed) <= band
