"""Times a KernelBot task's reference with its own script, and has an attestor judge that claim.

python -m tests.benchmarks.agreement TASK_FOLDER [--mode benchmark] [--runner H100]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from datetime import UTC, datetime
from pathlib import Path
from statistics import fmean, geometric_mean

import click

from attestor.problems import library
from attestor.problems.kernelbot import files
from tests.benchmarks.commands import reply
from tests.benchmarks.sweep import FROM_A_TASK

SCORES = {"last": lambda means: means[-1], "mean": fmean, "geom": geometric_mean}


def scripts_means(problem, mode):
    """Each case's mean in nanoseconds, from the script run as KernelBot runs it."""
    task = files.task(problem.files)
    for name, content in {**files.listed(problem.files), "submission.py": FROM_A_TASK}.items():
        Path(name).write_bytes(content)
    cases = ("; ".join(f"{name}: {x}" for name, x in case.items()) for case in task.benchmarks)
    Path("cases.txt").write_text("\n".join(cases))
    with open("report.txt", "w") as report:
        variables = os.environ | {"POPCORN_FD": str(report.fileno())}
        command = [sys.executable, task.script, mode, "cases.txt"]
        subprocess.run(command, env=variables, pass_fds=[report.fileno()], check=True)
    said = dict(line.partition(": ")[::2] for line in Path("report.txt").read_text().splitlines())
    return [float(said[f"benchmark.{number}.mean"]) for number in range(len(task.benchmarks))]


def claim(folder, name, runner, score_ns):
    """Import the script's score as a row of its board, and queue its rerun."""
    row = {"submission_id": 1, "problem_name": name, "runner": runner, "mode": "leaderboard"}
    row |= {"passed": True, "score": score_ns / 1e9, "code": FROM_A_TASK.decode()}
    row["submission_time"] = datetime.now(UTC).isoformat()
    Path("rows.jsonl").write_text(json.dumps(row))
    reply("ledger", "init", "--with-attestor")
    reply("ledger", "admit", folder)
    reply("ledger", "import", "kernelbot", "rows.jsonl")
    reply("ledger", "rerun", "submission/1")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, resolve_path=True))
@click.option("--mode", type=click.Choice(["leaderboard", "benchmark"]), default="leaderboard")
@click.option("--runner", default="H100", help="KernelBot's name for this GPU.")
def main(folder, mode, runner):
    problem = library.find(folder)
    with tempfile.TemporaryDirectory() as script, chdir(script):
        began = time.monotonic()
        means = scripts_means(problem, mode)
    score_ns = SCORES[files.task(problem.files).ranking_by](means)
    print(f"Its script, in {time.monotonic() - began:.0f} s: {score_ns:.0f} ns from {means}")
    with tempfile.TemporaryDirectory() as work, chdir(work):
        claim(folder, problem.name, runner, score_ns)
        began = time.monotonic()
        reply("attestor", "run", "--once")
        took, job = time.monotonic() - began, reply("ledger", "jobs")["jobs"][0]
    print(f"The attestor, in {took:.0f} s: {[case['timeNs'] for case in job['cases']]}")
    print(job["outcome"], job["comparison"], job["result"])


if __name__ == "__main__":
    main()
