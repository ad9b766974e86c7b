"""Trying a kernel, and the machine, with no ledger and no key."""

import json
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import Path
from typing import get_args

import click
import msgspec

from attestor.cli.options import sandbox_option
from attestor.daemon import admission, identity, tasks
from attestor.daemon.signing import raw_samples
from attestor.devices import discovery
from attestor.devices.device import Device
from attestor.harness.doctor import Check, diagnose
from attestor.harness.supervisor import Harness
from attestor.harness.task import Task
from attestor.harness.verdict import CaseVerdict, Verdict
from attestor.problems import library
from attestor.problems.problem import Problem
from ledger.cli import common, display, gate, library_options, options
from ledger.core import b64, strictjson
from ledger.core.canonical import Json
from ledger.core.errors import Invalid
from ledger.importers import kernels
from ledger.importers import packages as wheels
from ledger.local import files
from ledger.policy import planning
from ledger.policy.admitted import case_number
from ledger.protocol.replies import speedups
from ledger.records import ratios, samples
from ledger.records.kernel import Kernel
from ledger.records.predicates import Speedup
from ledger.records.quantities import spell_duration
from ledger.records.speedups import REFERENCE
from ledger.records.states import Cache, CaseChoice

_LOG_LINES_SHOWN = 20
_EXIT_CODES = {
    "passed": common.DONE,
    "incomplete_evidence": common.COULD_NOT_CHECK,
    "invalid_reference": common.COULD_NOT_CHECK,
}


@click.command("try")
@click.argument("path", metavar="KERNEL", type=common.FILE)
@click.option("--problem", help="A name, or a definition's path. [default: the one the file names]")
@click.option("--problem-files", type=common.FILE, hidden=True)  # From `kledger reproduce`.
@library_options.package
@options.case_or_all
@click.option(
    "--cache",
    type=click.Choice(get_args(Cache)),
    default="cold",
    help="The state of a GPU's L2 cache at each call. [default: cold]",
)
@click.option("--baseline", metavar="FILE", help="Time it against this kernel, or `reference`.")
@click.option(
    "--baseline-package",
    "baseline_packages",
    multiple=True,
    type=common.FILE,
    metavar="WHEEL_OR_PROJECT",
    help="As --package, for the baseline.",
)
@gate.gate_options
@options.device
@sandbox_option
def try_(
    path: Path,
    problem: str | None,
    problem_files: Path | None,
    packages: tuple[Path, ...],
    case: CaseChoice | None,
    cache: Cache,
    baseline: str | None,
    baseline_packages: tuple[Path, ...],
    max_slowdown: Fraction | None,
    markdown: bool,
    kind: str | None,
    allow_unsandboxed: bool,
) -> None:
    """Check and time a kernel exactly as an attestor would. Nothing is signed."""
    gate.check_usage(baseline, max_slowdown, markdown)
    if baseline_packages and baseline in (None, REFERENCE):
        raise click.UsageError("--baseline-package goes with --baseline FILE")
    kernel, declared = _kernel(path, packages)
    found = _unpacked(problem_files) if problem_files else _problem(path, problem, declared)
    if case != "all":
        case = case_number(found.name, len(found.cases), found.ranked_case, case)
    other = None if baseline is None else _baseline(baseline, baseline_packages, found)
    task = Task(found, case, kernel, cache, other)
    device, hide = discovery.detect(kind), [Path(common.location())]
    with Harness(
        device, allow_unsandboxed=allow_unsandboxed, keep_warm=bool(baseline), hide=hide
    ) as harness:
        verdict = harness.run(task, common.tell)
    result, code = _result(task, device, verdict), _EXIT_CODES.get(verdict.status, common.REFUSED)
    if baseline is None:
        common.emit(result, _lines(result), code)
    else:
        rows = [(f"case {each['case']}", each["speedup"]) for each in result.get("cases", ())]
        rows += [("suite" if case == "all" else f"case {case}", result["speedup"])]
        timed = gate.Timed(rows, result["detail"], at_fault=code == common.REFUSED)
        gate.emit(result, _lines(result), code, timed, max_slowdown, markdown)


@click.command()
@options.device
def doctor(kind: str | None) -> None:
    """Say whether this machine can rerun kernels, and what it lacks."""
    device = discovery.detect(kind)
    checks = [
        Check("device", True, f"{device.hardware['product']} ({device.identity})"),
        *diagnose(device),
    ]
    ready = all(ok for name, ok, _ in checks if name in ("torch", "sandbox", "driver"))
    result = {"ok": ready, "checks": [{"check": c, "ok": ok, "detail": d} for c, ok, d in checks]}
    rows = [("ok" if ok else "MISSING", name, detail) for name, ok, detail in checks]
    admit = admission.command(identity.harness_digest())
    lines = [*common.table(rows), "", "A ledger's operator admits this harness with:", admit]
    common.emit(result | {"admit": admit}, lines, common.DONE if ready else common.REFUSED)


def _kernel(path: Path, packages: Sequence[Path]) -> tuple[Kernel, str | None]:
    """A kernel, and the problem that its file names."""
    adapter, declared = kernels.read(files.read(path, kernels.MAX_KERNEL_BYTES), str(path))
    return wheels.attach(adapter, list(map(wheels.read, packages))), declared


def _baseline(named: str, packages: Sequence[Path], problem: Problem) -> Kernel:
    if named != REFERENCE:
        return _kernel(Path(named), packages)[0]
    planning.check_reference_can_be_timed(problem.name, problem.dialect)
    return tasks.reference_kernel(problem)


def _problem(kernel: Path, name: str | None, declared: str | None) -> Problem:
    # A path is taken only from the user: a kernel must not choose which files are read.
    if name is None and declared in {shipped.name for shipped in library.shipped()}:
        name = declared
    if name is None:
        raise Invalid(f"{kernel}: it names no shipped problem, so give one with --problem")
    return library.find(name)


def _unpacked(packed: Path) -> Problem:
    """A problem's own files, as a JSON object of base64."""
    encoded = strictjson.convert(json.loads(packed.read_bytes()), dict[str, str], str(packed))
    return library.from_files({name: b64.decode(text) for name, text in encoded.items()})


def _result(task: Task, device: Device, verdict: Verdict) -> Json:
    result: Json = _figures(verdict) | {
        "problem": task.problem.name,
        "case": task.case,
        "cache": task.cache,
        "unsealed": verdict.unsealed or None,
        "device": device.identity,
        "smClockMhz": verdict.sm_clock_mhz,
        "environment": {"hardware": device.hardware, "software": verdict.software},
        "libraries": verdict.libraries,
        "isolation": verdict.isolation,
        "conditions": verdict.conditions,
        "log": verdict.log.decode(errors="replace"),
    }
    if task.case == "all":
        result["cases"] = [{"case": n, **_figures(case)} for n, case in enumerate(verdict.cases)]
        result["score"] = task.problem.score
        queued = verdict.without_sealed_times("")
        result["scoreNs"] = result["timeNs"] = queued.score_ns(task.problem)
        result["sealedNs"] = verdict.score_ns(task.problem) if verdict.is_sealed else None
    if task.baseline:
        signable = [msgspec.convert(ratios.speedup(*rounds), Speedup) for rounds in verdict.rounds]
        views = map(speedups.view, signable)
        for block in result, *result.get("cases", ()):
            block["speedup"] = next(views, None)
    return result


def _figures(verdict: Verdict | CaseVerdict) -> Json:
    raw, taken = raw_samples(verdict), verdict.samples
    return {
        "status": verdict.status,
        "detail": verdict.detail,
        **dict.fromkeys(("timeNs", "boundNs", "emptyBoundNs", "medianNs", "callNs")),
        **(samples.measured(raw) if raw else {}),
        "sealedNs": taken.stated_ns if taken and taken.sealed else None,
        "samples": raw,
        "correctness": verdict.correctness,
    }


def _lines(result: Json) -> Iterator[str]:
    if result["status"] != "passed":
        yield from result["log"].splitlines()[-_LOG_LINES_SHOWN:]
    yield from (f"case {case['case']}: {_finding(case)}" for case in result.get("cases", ()))
    work = "suite" if "cases" in result else f"case {result['case']}"
    product = result["environment"]["hardware"]["product"]
    rule = f" ({result['score'].replace('_', ' ')})" if result.get("scoreNs") else ""
    yield f"{result['problem']} {work} on {product}: {_finding(result)}{rule}"
    if result["unsealed"]:
        yield f"Not sealed: {result['unsealed']}"


def _finding(figures: Json) -> str:
    passed = "passed, " if figures["status"] == "passed" else ""
    call = f", {spell_duration(figures['callNs'])} with its launch" if figures["callNs"] else ""
    sealed = f", {spell_duration(figures['sealedNs'])} sealed" if figures["sealedNs"] else ""
    return f"{passed}{display.finding(figures)}{call}{sealed}"
