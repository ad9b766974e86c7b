"""Waiting for jobs, and the exit code that says how one ended."""

import subprocess
import time
from collections.abc import Mapping, Sequence
from fractions import Fraction
from pathlib import Path

import click

from ledger.api import Ledger
from ledger.cli import common, display, gate, options
from ledger.core.errors import CouldNotCheck
from ledger.local import attestor_command, keyfiles
from ledger.policy.trial import finding_of
from ledger.protocol.replies.jobs import JobView
from ledger.protocol.replies.standing import flaws

# A running daemon takes a job sooner than this.
_DAEMON_GRACE_S = 2.0
_AT_FAULT = ("incorrect", "failed")

rerun_options = options.together(
    options.case_or_all,
    click.option("--on", metavar="HARDWARE", help="Rerun there, whatever the claim names."),
    click.option("--wait", is_flag=True, help="Wait for the result."),
    click.option(
        "--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up waiting after this."
    ),
    click.option(
        "--baseline", metavar="REF", help="Time it against this revision, or `reference`."
    ),
    gate.gate_options,
)


def check_usage(wait: bool, timeout: float | None) -> None:
    if timeout is not None and not wait:
        raise click.UsageError("--timeout goes with --wait")


def wait_for(ledger: Ledger, ids: Sequence[int], timeout: float | None) -> list[JobView]:
    if not any(attestor["state"] == "active" for attestor in ledger.attestors()):
        raise CouldNotCheck(f"job {ids[0]} is queued, but the ledger has no attestor")
    common.tell(f"Waiting for job {ids[0]}." if len(ids) == 1 else f"Waiting for {len(ids)} jobs.")
    start = time.monotonic()
    if keyfiles.in_ledger(Path(common.location()), "attestor").exists():
        time.sleep(_DAEMON_GRACE_S)
        if all(ledger.job(each)["state"] == "queued" for each in ids):
            common.tell("No daemon took it, so this machine's attestor is starting.")
            work_queue(common.location(), timeout)
    for each in ids:
        ledger.wait(each, timeout=timeout and max(timeout - (time.monotonic() - start), 0))
    # Asked again, since a later job may have disputed the kernel of an earlier one.
    return list(map(ledger.job, ids))


def work_queue(folder: str, timeout: float | None = None) -> None:
    """Have the attestor that is enrolled in a ledger's folder work until the queue is empty."""
    command = [*attestor_command.COMMAND, "run", "--once", "--ledger", folder]
    try:
        done = subprocess.run(command, stdout=subprocess.DEVNULL, timeout=timeout, check=False)
    except subprocess.TimeoutExpired as error:
        raise CouldNotCheck("the attestor did not finish in time") from error
    if done.returncode:
        raise CouldNotCheck("this machine's attestor could not work: see `kledger-attestor doctor`")


def exit_code(*jobs: JobView) -> int:
    """One claim that is refused outweighs those that could not be checked."""
    codes = set(map(_exit_code, jobs))
    return common.REFUSED if common.REFUSED in codes else max(codes)


def emit(
    document: Mapping[str, object],
    lines: Sequence[str],
    job: JobView,
    code: int,
    max_slowdown: Fraction | None,
    markdown: bool,
) -> None:
    """Print a job that has ended, with its speed-ups if it has a baseline."""
    lines = [*lines, *display.job(job)]
    if not job.get("baseline"):
        common.emit(document, lines, code)
        return
    cases = job.get("cases", ()) if job.get("wholeSuite") else ()
    rows = [(f"case {each['case']}", each.get("speedup")) for each in cases]
    rows += [("suite" if job.get("wholeSuite") else f"case {job['case']}", job.get("speedup"))]
    is_disputed = any(s and s["disputed"] for s in (job.get("standing"), job.get("runStanding")))
    detail = job["result"]["detail"] if job["result"] else job.get("reason") or ""
    # Not by the outcome, which for a claim on other hardware says nothing of the kernel.
    failed = job["result"] is not None and finding_of(job["result"]["status"]) in _AT_FAULT
    timed = gate.Timed(rows, detail, at_fault=is_disputed or failed)
    gate.emit(document, lines, code, timed, max_slowdown, markdown)


def _exit_code(job: JobView) -> int:
    if job["result"] and job["result"].get("unsound") and job["outcome"] != "differs":
        return common.COULD_NOT_CHECK
    # A confirming rerun is not enough if earlier ones outweigh it, or dispute the kernel.
    if job["outcome"] in ("confirmed", "passed"):
        is_flawed = (standing := job.get("standing")) and flaws(standing)
        is_verified = job["level"] in ("verified", "replicated")
        return common.DONE if is_verified and not is_flawed else common.REFUSED
    return common.REFUSED if job["outcome"] in ("differs", *_AT_FAULT) else common.COULD_NOT_CHECK
