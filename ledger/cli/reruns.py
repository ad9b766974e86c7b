"""Asking for reruns, and looking after the jobs."""

from fractions import Fraction

import click

from ledger.cli import common, display, gate, organising, waiting
from ledger.core.canonical import short
from ledger.protocol import wording
from ledger.protocol.backend import MAX_PAGE
from ledger.protocol.replies.jobs import JobView
from ledger.records.states import JOB_STATES, CaseChoice, JobState


@click.command()
def problems() -> None:
    """List the problems that kernels can be submitted to, the harnesses, and what was withdrawn."""
    about = common.backend().about()
    shown = {name: about.get(name, []) for name in ("problems", "harnesses", "withdrawn")}
    common.emit(shown, display.admitted(about))


@click.command()
@click.argument("ref", required=False)
@click.option("--unverified", is_flag=True, help="Queue every unverified claim that can be rerun.")
@click.option(
    "--top",
    type=click.IntRange(1, 1000),
    metavar="N",
    help="Queue each board's best N entries, and list their results.",
)
@click.option("--board", "boards", multiple=True, metavar="NAME", help="With --top: only this one.")
@click.option("--gpu", metavar="NAME", help="With --top: only the entries that were timed on this.")
@click.option("--dry-run", is_flag=True, help="With --top: list the results, and queue nothing.")
@waiting.rerun_options
def rerun(
    ref: str | None,
    unverified: bool,
    top: int | None,
    boards: tuple[str, ...],
    gpu: str | None,
    dry_run: bool,
    case: CaseChoice | None,
    on: str | None,
    wait: bool,
    timeout: float | None,
    baseline: str | None,
    max_slowdown: Fraction | None,
    markdown: bool,
) -> None:
    """Ask an attestor to rerun a claim or a revision.

    With a REF and --wait, exits 1 if the time differs, the kernel is incorrect or failed, or the
    claim is disputed, refuted, retracted or superseded. Otherwise exits 3 if inconclusive.
    """
    if [ref is not None, unverified, top is not None].count(True) != 1:
        raise click.UsageError("give a REF, or --unverified alone, or --top")
    if (ref is None and (on or baseline or case is not None)) or (unverified and wait):
        raise click.UsageError(
            "--case, --on and --baseline go with a REF, and --wait with a REF or --top"
        )
    if (top is None and (boards or gpu or dry_run)) or (dry_run and wait):
        raise click.UsageError("--board, --gpu and --dry-run go with --top; a dry run never waits")
    gate.check_usage(baseline, max_slowdown, markdown)
    wait = wait or max_slowdown is not None or markdown
    waiting.check_usage(wait, timeout)
    ledger = common.connect()
    if top is not None:
        entries = ledger.rerun_top(top, boards=boards, gpu=gpu, dry_run=dry_run)
        if wait and (queued := [entry["job"] for entry in entries if entry["job"]]):
            waiting.wait_for(ledger, queued, timeout)
            entries = ledger.rerun_top(top, boards=boards, gpu=gpu, dry_run=True)
        organising.emit_entries(entries, boards)
        return
    if ref is None:
        organising.queue_unverified()
        return
    job = ledger.rerun(ref, case=case, on=on, claim=max_slowdown is None, baseline=baseline)
    if not wait:
        common.emit(job, display.job(job))
        return
    (job,) = waiting.wait_for(ledger, [job["id"]], timeout)
    code = waiting.exit_code(job)
    if code == common.COULD_NOT_CHECK and job["outcome"] in ("other_hardware", "not_comparable"):
        code = common.DONE
    waiting.emit(job, [], job, code, max_slowdown, markdown)


@click.command()
@click.option("--state", type=click.Choice(JOB_STATES))
@click.option("--before", type=int, metavar="ID", help="Only jobs older than this one.")
@click.option("--limit", type=click.IntRange(1, MAX_PAGE), default=100, show_default=True)
def jobs(state: JobState | None, before: int | None, limit: int) -> None:
    """List rerun jobs, newest first."""
    found = common.connect().jobs(state=state, before=before, limit=limit)
    heads = "id", "state", "problem", "case", "hardware", "attempts", "outcome", "of", "level now"
    lines = common.table([heads, *map(_row, found)]) if found else ["No jobs."]
    common.emit({"jobs": found}, lines)


@click.command()
@click.argument("job_id", metavar="JOB", type=int)
def cancel(job_id: int) -> None:
    """Take a job off the queue. A rerun that has begun is still logged, and counts."""
    job = common.backend().cancel(job_id)
    common.emit(job, display.job(job))


def _row(job: JobView) -> tuple[object, ...]:
    work = job["problem"], "all" if job.get("wholeSuite") else job["case"], job["hardware"]
    now = wording.standing(standing) if (standing := job.get("standing")) else None
    subject = short(job["claim"] or job["implementation"])
    return job["id"], wording.job_state(job), *work, job["attempts"], job["outcome"], subject, now
