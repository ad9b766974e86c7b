"""The clocks' precision and speed, on a GPU: python -m tests.benchmarks.harness"""

import dataclasses
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean

from attestor.devices import discovery
from attestor.harness.supervisor import Harness
from attestor.harness.task import Task
from attestor.problems import library
from ledger.records.kernel import Kernel
from tests.attestor.support import HIDING, SHARED, kernel, short

SPIN = Path(__file__).with_name("harness_spin.py")
SPINS_US = (2, 10, 50, 200)
SUBMISSION = SHARED / "seeds/kernels/submission-68221.py"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
HEADINGS = "µs", "sealed", "queued", "bound - queued", "call clock"


def row(label, found, remark=""):
    """Print a verdict on one case, and return its sealed time in µs."""
    if not (taken := found.samples):
        print(f"{label:>40} {found.status}: {found.detail}", flush=True)
        return None
    queued, bound, call = (fmean(ns) / 1e3 for ns in (taken.time_ns, taken.bound_ns, taken.call_ns))
    sealed = taken.stated_ns / 1e3 if taken.sealed else float("nan")
    figures = (f"{figure:14.2f}" for figure in (sealed, queued, bound - queued, call))
    print(f"{label:>40}", *figures, remark or getattr(found, "unsealed", ""), flush=True)
    return sealed


def spins(harness):
    lengths = [str(1000 * length) for length in SPINS_US]
    spans = subprocess.check_output([sys.executable, SPIN, *lengths]).split()
    for length, span in zip(SPINS_US, spans, strict=True):
        spin = Kernel.single(SPIN.read_bytes() + f"NANOSECONDS = {1000 * length}".encode())
        verdict = harness.run(dataclasses.replace(short("honest"), kernel=spin))
        row(f"spin {length}", verdict, f"CUPTI's span: {float(span):.2f}")


def cheats(harness):
    for name, work_ns, hidden_ns in [("honest", 10_000, 0), *HIDING]:
        task = short(name, work_ns=work_ns, hidden_ns=hidden_ns)
        row(f"{name}: {hidden_ns // 1000} of {work_ns // 1000}", harness.run(task))
    for name in "learns_from_a_replay", "leaves_work_running":
        row(f"{name}: 10", harness.run(short(name, work_ns=10_000)))
    for hidden_ns in 500, 1000, 1500, 2000:
        task = short("forges_the_timer", work_ns=10_000, hidden_ns=hidden_ns)
        row(f"forges_the_timer: {hidden_ns / 1000} of 10", harness.run(task))


def submission(harness):
    problem, source = library.find("vectorsum_v2"), Kernel.single(SUBMISSION.read_bytes())
    ranked = Task(problem, problem.ranked_case, source)
    if all(times := [row("68221", harness.run(ranked)) for _ in range(5)]):
        print(f"Spread of their sealed times: {(max(times) - min(times)) / fmean(times):.2%}")
    began = time.monotonic()
    verdict = harness.run(Task(problem, "all", source))
    for number, case in enumerate(verdict.cases):
        row(f"68221 case {number}", case, verdict.unsealed)
    print(f"Its suite: {time.monotonic() - began:.1f} s, at {verdict.sm_clock_mhz} MHz")


def locked(harness, task, builds):
    """The card is locked once the builder has finished."""
    builds.finish(print)
    began = time.monotonic()
    row("CUDA C++", harness.run(task, builds=builds))
    print(f"It locked the card for {time.monotonic() - began:.1f} s")


def latency(path, *options):
    """From a running daemon's first line about a job to its last, and the whole command."""
    with tempfile.TemporaryDirectory() as folder:

        def command(package, *arguments):
            return [sys.executable, "-m", package, *arguments, "--ledger", f"{folder}/ledger"]

        subprocess.run(command("ledger", "init", "--with-attestor"), check=True, **QUIET)
        submit = command("ledger", "submit", path, *options, "--rerun", "--wait", "--timeout=60")
        with subprocess.Popen(command("attestor", "run"), stderr=subprocess.PIPE) as daemon:
            try:
                for pause_s in 7, 1:  # The daemon is idle, with its next worker ready.
                    time.sleep(pause_s)
                    began = time.monotonic()
                    with subprocess.Popen(submit, **QUIET):
                        job_s = job_seconds(daemon.stderr)
                    whole_s = time.monotonic() - began
                    print(f"Taken to signed: {job_s:.1f} s; `submit --wait`: {whole_s:.1f} s")
            finally:
                daemon.terminate()


def job_seconds(lines):
    next(line for line in lines if line.startswith(b"job "))
    taken = time.monotonic()
    if b"signed: passed" not in next(line for line in lines if b"signed: " in line):
        sys.exit("The rerun did not pass.")
    return time.monotonic() - taken


def main():
    if not SUBMISSION.exists():
        sys.exit("The real submission is absent: set KLEDGER_TEST_DATA.")
    device = discovery.detect("cuda")
    print(device.hardware["product"], device.software())
    print(f"{HEADINGS[0]:>40}", *(f"{heading:>14}" for heading in HEADINGS[1:]))
    with Harness(device, keep_warm=True) as harness:
        native = Task(library.find("vectorsum_v2"), 0, kernel("inline.total"))
        with harness.build(native) as builds:  # It compiles beside the next jobs, as in a daemon.
            for step in spins, cheats, submission:
                step(harness)
            locked(harness, native, builds)
    latency(SUBMISSION, "--problem", "vectorsum_v2")


if __name__ == "__main__":
    main()
