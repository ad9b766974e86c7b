"""Gives every problem under a folder its own reference as the solution, and tabulates verdicts.

    python -m tests.benchmarks.sweep FOLDER RESULTS.jsonl [--case all] [--seconds 60]

Each result is written as it comes. A problem that is already in the results is not run again.
"""

import json
import math
import random
import signal
import time
from collections import Counter
from pathlib import Path

import click

from attestor.devices import discovery
from attestor.harness.supervisor import Harness
from attestor.harness.task import Task
from attestor.problems import library
from attestor.problems.problem import Skipped
from ledger.records.kernel import Kernel
from ledger.records.samples import mean

FROM_A_TASK = b"from reference import ref_kernel as custom_kernel\n"
FROM_A_SHIPPED_PROBLEM = b"""
def custom_kernel(data):
    *inputs, output = data
    return output.copy_(reference(*inputs).view(output.shape))
"""


class OutOfTime(BaseException):
    """Not an `Exception`, so that the harness stops its processes and lets it through."""


def reference_as_kernel(problem):
    if problem.dialect == "kernelbot":
        return Kernel.single(FROM_A_TASK)
    if problem.dialect == "shipped":
        return Kernel.single(problem.files["reference.py"] + FROM_A_SHIPPED_PROBLEM)
    reference = json.loads(problem.files["definition.json"])["reference"]
    return Kernel({"main.py": reference.encode()}, "main.py::run")


def smallest_case(problem):
    """By the elements of its inputs, or where it declares none, by the product of its axes."""

    def size(number):
        spec = problem.cases[number]["spec"]
        elements = sum(math.prod(tensor["shape"]) for tensor in spec["tensors"].values())
        return elements, math.prod(n or 1 for axis, n in spec["axes"].items() if axis != "seed")

    return min(range(len(problem.cases)), key=size)


def attempt(harness, task, seconds):
    """The status and its cause, and the last step that the job began."""
    steps = ["starting"]

    def stop(*_):
        raise OutOfTime

    signal.signal(signal.SIGALRM, stop)
    signal.alarm(seconds)
    try:
        verdict = harness.run(task, steps.append)
    except OutOfTime:
        return {"status": "out_of_time", "detail": f"after {seconds} s, while {steps[-1]}"}
    finally:
        signal.alarm(0)
    found = {"status": verdict.status, "detail": verdict.detail, "unsealed": verdict.unsealed}
    if taken := verdict.samples:
        found |= {"timeNs": mean(taken.time_ns), "sealedNs": taken.sealed and taken.stated_ns}
    return found


def in_order(folder, first, seed):
    """The problems by their paths from the folder: those named first, and then shuffled."""
    found = {str(each.path.relative_to(folder)): each for each in library.walk(str(folder))}
    names = sorted(found)
    random.Random(seed).shuffle(names)
    return {name: found[name] for name in [*first, *names]}


def read(results):
    lines = results.read_text().splitlines() if results.exists() else []
    return {row["path"]: row for row in map(json.loads, lines)}


def table(rows, total):
    counts = Counter(map(result_of, rows))
    yield from ("| Result | Problems |", "|---|---|")
    yield from (f"| {result} | {count} |" for result, count in counts.most_common())
    yield from (
        f"| Not run | {total - len(rows)} |",
        "",
        "| Problem | Result | Cause |",
        "|---|---|---|",
    )
    for row in rows:
        if cause := " ".join(cause_of(row).replace("|", "/").split())[:200]:
            yield f"| {row['path']} | {result_of(row)} | {cause} |"


def result_of(row):
    if row["status"] != "passed":
        return f"`{row['status']}`"
    return "`passed`, " + ("not sealed" if row["unsealed"] else "sealed")


def cause_of(row):
    return row["detail"] or row["unsealed"]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("results", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--case", type=click.Choice(["smallest", "ranked", "all"]), default="smallest")
@click.option("--seconds", default=120, help="The time limit for each problem.")
@click.option("--total-seconds", default=math.inf, help="Start no problem after this long.")
@click.option("--device", type=click.Choice(["cpu", "cuda"]))
@click.option("--first", multiple=True, help="A problem to run before the rest, by its path.")
@click.option("--skip", multiple=True, help="A problem to leave out, by its path.")
@click.option("--again", multiple=True, help="Run again the problems that have this status.")
@click.option("--seed", default=0, help="Decides the order.")
def main(folder, results, case, seconds, total_seconds, device, first, skip, again, seed):
    deadline, device = time.monotonic() + total_seconds, discovery.detect(device)
    problems = {n: x for n, x in in_order(folder, first, seed).items() if n not in skip}
    done = {path for path, row in read(results).items() if row["status"] not in again}
    with Harness(device, keep_warm=device.kind == "cuda") as harness, results.open("a") as out:
        for path, found in problems.items():
            if path in done or (started := time.monotonic()) > deadline:
                continue
            if isinstance(found, Skipped):
                row = {"status": "skipped", "detail": str(found.error).replace(f"{folder}/", "")}
            else:
                problem = found.problem
                choices = {"smallest": smallest_case(problem), "ranked": problem.ranked_case}
                task = Task(problem, choices.get(case, "all"), reference_as_kernel(problem))
                row = {"name": problem.name, "case": task.case, **attempt(harness, task, seconds)}
            took = round(time.monotonic() - started, 1)
            row = {"path": path, **row, "seconds": took, "device": device.hardware["product"]}
            print(json.dumps(row), file=out, flush=True)
            click.echo(f"{path}: {row['status']} in {took} s {cause_of(row)[:200]}", err=True)
    rows = [row for path, row in read(results).items() if path in problems]
    print(*table(rows, len(problems)), sep="\n")


if __name__ == "__main__":
    main()
