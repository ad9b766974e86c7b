"""Every case of a problem in one job, with one worker and one build."""

import pytest

from attestor.harness.task import Task
from ledger.records.kernel import Kernel
from tests.attestor.support import CPU, GPU, account, scans, with_reference

SCAN = """
print("built")
def custom_kernel(data):
    return data[0].cumsum(0) * (len(data[0]) != {wrong_at})
"""


def suite(*sizes, wrong_at=0):
    return Task(scans(*sizes), "all", Kernel.single(SCAN.format(wrong_at=wrong_at).encode()))


@pytest.mark.parametrize("kind", [CPU, GPU])
def test_each_case_is_timed_and_the_kernel_is_built_once(harness, kind):
    lines = []
    verdict = harness(kind).run(suite(30_000, 1000), lines.append)
    assert (verdict.status, verdict.samples) == ("passed", None), account(verdict)
    assert [case.status for case in verdict.cases] == ["passed", "passed"]
    assert all(case.samples.call_ns and case.correctness for case in verdict.cases)
    assert verdict.log == b"built\n"
    assert [line.partition(" calls at ")[2] for line in lines[-2:]] == ["size=30000", "size=1000"]
    assert verdict.is_sealed == (kind == "cuda"), verdict.unsealed


def test_a_case_that_cannot_be_judged_does_not_hide_a_wrong_one_which_ends_the_job(harness):
    broken = """
sound = draw
def draw(axes):
    return sound(axes) if axes["size"] != 1000 else 1 / 0
"""
    task = with_reference(suite(1000, 2000, 3000, 4000, wrong_at=3000), broken)
    verdict = harness("cpu").run(task)
    statuses = [case.status for case in verdict.cases]
    assert statuses == ["incomplete_evidence", "passed", "incorrect_numerical"], account(verdict)
    assert verdict.status == "incorrect_numerical"
    assert verdict.detail.startswith("case 2: wrong at size=3000")
