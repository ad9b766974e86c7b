"""A GPU that is not ours alone gives no verdict on the kernel."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from attestor.harness.judge.conditions import disturbance, steady_clock
from attestor.harness.supervisor import Harness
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
