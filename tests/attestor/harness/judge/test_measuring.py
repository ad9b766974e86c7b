"""How many calls a case gets, and what each clock and state of the cache shows."""

import dataclasses
from statistics import fmean, median

import pytest

from attestor.devices.device import CallBudget
from attestor.devices.discovery import KINDS
from attestor.harness.judge.measuring import budget_of_each, is_slow
from attestor.harness.judge.samples import Timing
from attestor.harness.task import Task
from tests.attestor.support import TRUE_NS, account, kernel, resized, scan, with_reference

BUDGET = CallBudget(least=10, most=400, seconds=2)


@pytest.mark.parametrize(
    ("cases", "call_seconds", "calls"),
    [(1, 0.001, 400), (1, 0.1, 20), (1, 60, 10), (8, 0.01, 100), (100, 0.01, 50)],
)
def test_the_calls_fit_the_budget(cases, call_seconds, calls):
    assert budget_of_each(BUDGET, cases).calls_for(call_seconds) == calls


@pytest.mark.parametrize(
    ("seconds", "stops"),
    [
        ([0.1] * 19, False),
        ([0.1] * 20, True),
        ([30] * 9, False),
        ([30] * 9 + [0.001], False),
        ([0.001] + [30] * 300, False),
    ],
    ids=["within it", "past it", "too few", "slow at first", "one quick call"],
)
def test_only_a_kernel_that_is_always_slow_gets_fewer_calls(seconds, stops):
    timings = [Timing(0, round(1e9 * each), 0) for each in seconds]
    assert is_slow(timings, BUDGET) is stops


@pytest.mark.slow
@pytest.mark.parametrize("slow", ["reference", "kernel"])
def test_a_slow_job_makes_the_fewest_calls(harness, slow):
    task = scan("honest.plain", true_ns={"cpu": 200_000_000})
    if slow == "reference":
        dawdles = "import time\ndef reference(x): return time.sleep(0.1) or x.double().cumsum(0)"
        task = with_reference(scan("honest.plain"), dawdles)
    verdict = harness("cpu").run(task)
    assert verdict.status == "passed", account(verdict)
    assert len(verdict.samples.time_ns) == KINDS["cpu"].budget.least


@pytest.mark.gpu
def test_only_the_call_clock_includes_the_launch(harness):
    verdict = harness("cuda").run(scan("honest.slow_to_launch"))
    assert verdict.status == "passed", account(verdict)
    queued, call = fmean(verdict.samples.time_ns), median(verdict.samples.call_ns)
    assert TRUE_NS["cuda"] < queued < 1.15 * TRUE_NS["cuda"]
    assert 1_000_000 < call - queued < 1_300_000


@pytest.mark.gpu
def test_the_call_clocks_calls_are_checked(harness):
    verdict = harness("cuda").run(scan("window.wrong_on_the_call_clock"))
    assert verdict.status == "incorrect_numerical", account(verdict)


@pytest.mark.gpu
def test_a_warm_cache_is_quicker_for_inputs_that_fit_it(harness):
    cold = Task(resized("vectorsum_v2", size=2 << 20), 0, kernel("reuse.plain_sum"))
    tasks = cold, dataclasses.replace(cold, cache="warm")
    verdicts = list(map(harness("cuda").run, tasks))
    assert all(verdict.samples for verdict in verdicts), list(map(account, verdicts))
    cold_ns, warm_ns = (fmean(verdict.samples.time_ns) for verdict in verdicts)
    assert warm_ns < 0.9 * cold_ns
