"""Submitting kernels, and asking for reruns."""

import subprocess
import time
from pathlib import Path
from typing import Any

import click

from ledger import keyfiles, machine
from ledger.api import Ledger
from ledger.backend import MAX_PAGE
from ledger.cli import display, options, shell
from ledger.core.canonical import Json, short
from ledger.core.errors import CouldNotCheck

# A running daemon takes a job sooner than this.
_DAEMON_GRACE_S = 2.0
_AGAINST = ("differs", "incorrect", "failed")

_rerun_options = options.together(
    options.case,
    click.option("--on", metavar="HARDWARE", help="Rerun there, whatever the claim names."),
    click.option("--wait", is_flag=True, help="Wait for the result."),
    click.option(
        "--timeout", type=click.FloatRange(0), metavar="SECONDS", help="Give up waiting after this."
    ),
)


@click.command()
def problems() -> None:
    """List the problems that kernels can be submitted to."""
    found = shell.connect().problems()
    rows = [(p["name"], len(p["cases"]), p["rankedCase"], short(p["operation"])) for p in found]
    shell.emit(
        {"problems": found}, shell.table([("problem", "cases", "ranked", "operation"), *rows])
    )


@click.command()
@click.argument("kernel", type=shell.FILE)
@click.option("--problem", help="[default: the file's `#!POPCORN leaderboard` line]")
@click.option("--time", metavar="TIME", help="The mean time that you claim, such as 94us.")
@click.option("--hardware", metavar="NAME", help="Where you measured it; `local` for this machine.")
@options.author
@click.option("--license", metavar="SPDX", help="The kernel's licence, such as MIT.")
@click.option("--rerun", is_flag=True, help="Ask an attestor to rerun it.")
@_rerun_options
def submit(
    kernel: Path, rerun: bool, on: str | None, wait: bool, timeout: float | None, **details: Any
) -> None:
    """Publish a kernel, and a claim about its time.

    With --rerun --wait, exits 0 only if the claim was confirmed or, with no claim, if it passed.
    """
    if (wait or on) and not rerun:
        raise click.UsageError("--wait and --on go with --rerun")
    _check_waiting(wait, timeout)
    if (details["time"] is None) != (details["hardware"] is None):
        raise click.UsageError("--time and --hardware go together")
    ledger = shell.connect()
    result = ledger.submit(kernel, **details)
    lines = [f"Implementation {result['implementation']}"]
    lines += [f"Claim          {result['run']}"] if result["run"] else []
    if not rerun:
        shell.emit(result, lines)
        return
    subject = result["run"] or result["implementation"]
    job = ledger.rerun(subject, case=details["case"], on=on, claim=False)
    job = _follow(ledger, job, timeout) if wait else job
    result |= {"run": result["run"] or job["run"], "job": job, "outcome": job["outcome"]}
    shell.emit(result, [*lines, *display.job(job)], _gate(job) if wait else shell.DONE)


@click.command()
@click.argument("ref", required=False)
@click.option("--unverified", is_flag=True, help="Queue every unverified claim that can be rerun.")
@_rerun_options
def rerun(
    ref: str | None,
    unverified: bool,
    case: int | None,
    on: str | None,
    wait: bool,
    timeout: float | None,
) -> None:
    """Ask an attestor to rerun a claim or a revision.

    With --wait, exits 1 if the rerun speaks against it, and 3 if the rerun was inconclusive.
    """
    if unverified == (ref is not None) or (unverified and (wait or on or case is not None)):
        raise click.UsageError("give a REF, or --unverified alone")
    _check_waiting(wait, timeout)
    if ref is None:
        _queue_unverified()
        return
    ledger = shell.connect()
    job = ledger.rerun(ref, case=case, on=on)
    job = _follow(ledger, job, timeout) if wait else job
    says_nothing = job["outcome"] in ("other_hardware", "not_comparable")
    shell.emit(job, display.job(job), _gate(job) if wait and not says_nothing else shell.DONE)


@click.command()
@click.option("--state", type=click.Choice(["queued", "leased", "done", "abandoned"]))
@click.option("--before", type=int, metavar="ID", help="Only jobs older than this one.")
@click.option("--limit", type=click.IntRange(1, MAX_PAGE), default=100, show_default=True)
def jobs(state: str | None, before: int | None, limit: int) -> None:
    """List rerun jobs, newest first."""
    found = shell.connect().jobs(state=state, before=before, limit=limit)
    fields = ("id", "state", "problem", "case", "hardware", "attempts", "outcome")
    rows = [(*map(job.get, fields), short(job["claim"] or job["implementation"])) for job in found]
    shell.emit({"jobs": found}, shell.table([(*fields, "of"), *rows]) if rows else ["No jobs."])


def _check_waiting(wait: bool, timeout: float | None) -> None:
    if timeout is not None and not wait:
        raise click.UsageError("--timeout goes with --wait")


def _queue_unverified() -> None:
    backend = shell.backend()
    lot = backend.request_unverified("")
    queued = list(lot["jobs"])
    while lot["next"]:
        lot = backend.request_unverified(lot["next"])
        queued += lot["jobs"]
    shell.emit({"jobs": queued}, [f"{len(queued):,} claims are queued."])


def _gate(job: Json) -> int:
    # A confirming rerun is not enough if earlier ones outweigh it, or dispute the kernel.
    if job["outcome"] in ("confirmed", "passed"):
        return shell.DONE if job["level"] in ("verified", "replicated") else shell.REFUSED
    return shell.REFUSED if job["outcome"] in _AGAINST else shell.COULD_NOT_CHECK


def _follow(ledger: Ledger, job: Json, timeout: float | None) -> Json:
    if not any(attestor["state"] == "active" for attestor in ledger.attestors()):
        raise CouldNotCheck(f"job {job['id']} is queued, but the ledger has no attestor")
    shell.tell(f"Waiting for job {job['id']}.")
    if keyfiles.in_ledger(Path(shell.location()), "attestor").exists():
        time.sleep(_DAEMON_GRACE_S)
        if ledger.job(job["id"])["state"] == "queued":
            shell.tell("No daemon took it, so this machine's attestor is starting.")
            work_queue(shell.location(), timeout)
    return ledger.wait(job["id"], timeout=timeout)


def work_queue(folder: str, timeout: float | None = None) -> None:
    """Have the attestor that is enrolled in a ledger's folder work until the queue is empty."""
    command = [*machine.COMMAND, "run", "--once", "--ledger", folder]
    try:
        done = subprocess.run(command, stdout=subprocess.DEVNULL, timeout=timeout, check=False)
    except subprocess.TimeoutExpired as error:
        raise CouldNotCheck("the attestor did not finish in time") from error
    if done.returncode:
        raise CouldNotCheck("this machine's attestor could not work: see `kledger-attestor doctor`")
