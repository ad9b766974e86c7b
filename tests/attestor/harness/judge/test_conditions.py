"""A GPU that is not ours alone gives no verdict on the kernel."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from attestor.harness.judge.conditions import disturbance, steady_clock
from attestor.harness.supervisor import Harness
from attestor.harness.task import Task
from attestor.problems import library
from ledger.records.kernel import Kernel
from tests.attestor.support import account, scan

NEIGHBOUR = """
import select, sys, torch
print(flush=True)
input()
x = torch.ones(4096, 4096, device="cuda")
print(flush=True)
while not select.select([sys.stdin], [], [], 0)[0]:
    (x @ x).sum().item()
"""

STEADY = {"controlMedianNs": 1000, "controlMeanNs": 1020, "throttling": ["power_cap"]}


@contextmanager
def neighbour():
    """Yields a function that makes another process start work on the GPU."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-c", NEIGHBOUR], **pipes) as process:
        process.stdout.readline()
        yield lambda: process.stdin.write(b"\n") and process.stdout.readline()


@pytest.mark.gpu
@pytest.mark.parametrize("arrives", ["before the job", "loading the kernel"])
def test_a_busy_gpu_is_inconclusive(harness, arrives):
    opened = harness("cuda")
    with neighbour() as start:
        if arrives == "before the job":
            start()
        verdict = opened.run(scan("reuse.slow_warm_up"), lambda line: line == arrives and start())
    assert verdict.status == "incomplete_evidence", account(verdict)
    assert "the GPU is" in verdict.detail


@pytest.mark.gpu
def test_two_harnesses_take_turns(harness, device_of):
    lines = []
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        both = harness("cuda"), stack.enter_context(Harness(device_of("cuda")))
        verdicts = list(pool.map(lambda one: one.run(scan("honest.plain"), lines.append), both))
    assert [verdict.status for verdict in verdicts] == ["passed", "passed"]
    assert "waiting for another job on this GPU" in lines


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({}, None),
        ({"throttling": ["hardware_thermal"]}, "it is throttled (hardware_thermal)"),
        ({"controlMeanNs": 1200}, "the control kernel was interrupted"),
        (
            {"controlMedianNs": 1200},
            "the control kernel's time changed during the job, from 1000 to 1200 ns",
        ),
        (
            {"controlMedianNs": 850, "controlMeanNs": 850},
            "the control kernel's time changed during the job, from 1000 to 850 ns",
        ),
    ],
)
def test_what_counts_as_noise(change, reason):
    assert disturbance(STEADY, STEADY | change) == reason


@pytest.mark.parametrize(
    ("readings", "mhz"), [([], None), ([1980, 1980, 1965], 1980), ([1980, 1980, 1755], None)]
)
def test_a_clock_is_stated_only_if_it_was_steady(readings, mhz):
    assert steady_clock(readings) == mhz


# A problem's code runs in the judge, so it can stand in for a machine that is noisy at the end.
NOISY_REFERENCE = """
from attestor.failure import Noisy
from attestor.harness.judge.conditions import NoiseCheck

def require_steady(self, stage, moment):
    if moment == "after":
        raise Noisy("the GPU is noisy")

NoiseCheck.require_steady = require_steady

def run(x):
    return x.cumsum(0)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("body", "tries"), [("x.cumsum(0)", 2), ("1 / 0", 1)])
def test_noise_gives_one_more_try_only_to_a_job_that_was_blameless(harness, body, tries):
    vector = {"shape": ["50000"], "dtype": "float32"}
    definition = {"name": "scan", "axes": {}, "inputs": {"x": vector}, "outputs": {"y": vector}}
    definition["reference"] = NOISY_REFERENCE
    files = {"definition.json": json.dumps(definition).encode(), "workloads.jsonl": b'{"axes": {}}'}
    kernel = Kernel({"main.py": f"def run(x): return {body}".encode()}, "main.py::run")
    lines = []
    verdict = harness("cpu").run(Task(library.from_files(files), 0, kernel), lines.append)
    assert (verdict.status, verdict.detail) == ("incomplete_evidence", "the GPU is noisy")
    assert lines.count("loading the kernel") == tries
