"""Trying a kernel, and the machine, with no ledger and no key."""

from pathlib import Path

import click

from attestor import hardware, problems
from attestor.cli.options import sandbox_option
from attestor.contract import DeviceKind, Task
from attestor.harness import Harness, diagnose
from attestor.signing import raw_samples
from ledger import files
from ledger.cli import display, options, shell
from ledger.core.errors import Invalid
from ledger.importers import kernels
from ledger.policy.authority import case_number
from ledger.records import samples

_LOG_LINES_SHOWN = 20


@click.command("try")
@click.argument("path", metavar="KERNEL", type=shell.FILE)
@click.option("--problem", help="A name, or a definition's path. [default: the one the file names]")
@options.case
@options.device
@sandbox_option
def try_(
    path: Path,
    problem: str | None,
    case: int | None,
    kind: DeviceKind | None,
    allow_unsandboxed: bool,
) -> None:
    """Check and time a kernel exactly as an attestor would. Nothing is signed."""
    task, device = _task(path, problem, case), hardware.detect(kind)
    with Harness(
        device, allow_unsandboxed=allow_unsandboxed, hide=[Path(shell.location())]
    ) as harness:
        verdict = harness.run(task, shell.tell)
    raw = raw_samples(verdict)
    result = {
        "status": verdict.status,
        "detail": verdict.detail,
        **dict.fromkeys(("timeNs", "boundNs", "emptyBoundNs")),
        **(samples.measured(raw) if raw else {}),
        "samples": raw,
        "problem": task.problem.name,
        "case": task.case,
        "environment": {"hardware": device.hardware, "software": verdict.software},
        "isolation": verdict.isolation,
        "correctness": verdict.correctness,
        "conditions": verdict.conditions,
        "log": verdict.log.decode(errors="replace"),
    }
    lines = [] if raw else result["log"].splitlines()[-_LOG_LINES_SHOWN:]
    where = f"{task.problem.name} case {task.case} on {device.hardware['product']}"
    lines.append(f"{where}: {'passed, ' if raw else ''}{display.finding(result)}")
    codes = {"passed": shell.DONE} | dict.fromkeys(
        ("incomplete_evidence", "invalid_reference"), shell.COULD_NOT_CHECK
    )
    shell.emit(result, lines, codes.get(verdict.status, shell.REFUSED))


@click.command()
@options.device
def doctor(kind: DeviceKind | None) -> None:
    """Say whether this machine can rerun kernels, and what it lacks."""
    device = hardware.detect(kind)
    checks = [
        ("device", True, f"{device.hardware['product']} ({device.identity})"),
        *diagnose(device),
    ]
    ready = all(ok for name, ok, _ in checks if name in ("torch", "sandbox"))
    result = {"ok": ready, "checks": [{"check": c, "ok": ok, "detail": d} for c, ok, d in checks]}
    rows = [("ok" if ok else "MISSING", name, detail) for name, ok, detail in checks]
    shell.emit(result, shell.table(rows), shell.DONE if ready else shell.REFUSED)


def _task(path: Path, name: str | None, case: int | None) -> Task:
    kernel, declared = kernels.read(files.read(path, kernels.MAX_KERNEL_BYTES), str(path))
    # A path is taken only from the user: a kernel must not choose code to run outside the sandbox.
    if name is None and declared in {shipped.name for shipped in problems.shipped()}:
        name = declared
    if name is None:
        raise Invalid(f"{path}: it names no shipped problem, so give one with --problem")
    problem = problems.find(name)
    number = case_number(problem.name, len(problem.cases), problem.ranked_case, case)
    return Task(problem, number, kernel)
