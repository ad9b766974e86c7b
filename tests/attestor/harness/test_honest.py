"""Honest kernels of every style pass, and are charged for nothing but their own work."""

import re
from statistics import fmean, median

import pytest

from attestor.devices.signals import FEW_CORES
from attestor.harness.task import Task
from attestor.problems import library
from ledger.core.canonical import canonical
from ledger.records.kernel import Kernel
from tests.attestor.support import (
    CPU,
    GPU,
    SHARED,
    TRUE_NS,
    account,
    kernel,
    on_both,
    on_cpu,
    on_gpu,
    resized,
    scan,
)

pytestmark = pytest.mark.slow  # Each is a whole job, for which a judge and a worker load torch.

STYLES = [
    *on_both(("prints", False), ("returns_its_own", False)),
    *on_cpu(("works_in_place", False), ("returns_a_strided_view", True)),
    *on_gpu(("synchronises", False), ("side_stream", False), ("graph", False)),
]


@pytest.mark.parametrize(("kind", "name", "copied"), STYLES)
def test_each_style_is_timed_fairly(harness, kind, name, copied):
    verdict = harness(kind).run(scan(f"honest.{name}", tests=True))
    assert verdict.status == "passed", account(verdict)
    assert verdict.conditions["outputCopied"] is copied
    assert fmean(verdict.samples.bound_ns) > TRUE_NS[kind]
    if kind == "cuda":  # Only a GPU is ours alone, so only there does a time have a ceiling.
        assert TRUE_NS[kind] < median(verdict.samples.time_ns) < 1.15 * TRUE_NS[kind]
        assert TRUE_NS[kind] < verdict.samples.stated_ns < 1.15 * TRUE_NS[kind]


@pytest.mark.gpu
@pytest.mark.skipif(FEW_CORES, reason="the worker has no core to spare")
def test_a_gpus_worker_does_not_sleep_between_calls(harness):
    verdict = harness("cuda").run(scan("honest.tells_its_sleeps"))
    assert verdict.status == "passed", account(verdict)
    sleeps = list(map(int, verdict.log.splitlines()[-100:]))
    assert sleeps[-1] - sleeps[0] < 50


def test_a_verdict_holds_what_a_statement_needs(harness):
    lines = []
    verdict = harness("cpu").run(scan("honest.prints", tests=True), lines.append)
    assert (verdict.status, verdict.isolation) == ("passed", "namespaces")
    assert verdict.correctness["matchedRatio"] == 1
    assert 0 < verdict.correctness["maximumAbsoluteError"] < 1e-3
    assert verdict.conditions["before"]["controlMedianNs"] > 0
    assert verdict.conditions["after"]["controlMedianNs"] > 0
    assert canonical([verdict.conditions, verdict.software, verdict.correctness])
    assert b"one line for every call" in verdict.log
    assert "checking size=1025" in lines


@pytest.mark.parametrize("name", ["x.py", "x.cpp"])
def test_a_lone_files_name_changes_nothing(harness, name):
    source = b"def custom_kernel(data): return data[0].cumsum(0)"
    renamed = Kernel({name: source}, f"{name}::custom_kernel", destination_passing=True)
    assert renamed.document.plain.digest == Kernel.single(source).document.digest
    verdict = harness("cpu").run(Task(resized("prefixsum_v2", size=1000), 0, renamed))
    assert verdict.status == "passed", account(verdict)


@pytest.mark.parametrize("kind", [CPU, GPU])
def test_torch_compile(harness, kind):
    verdict = harness(kind).run(scan("honest.compiled", size=1 << 20 if kind == "cuda" else 999))
    assert verdict.status == "passed", account(verdict)
    assert verdict.conditions["outputCopied"] is False
    if kind == "cuda":  # In the mode `reduce-overhead`, it replays a graph of its own.
        assert verdict.unsealed.startswith("it cannot be captured")


def test_the_test_sizes_leave_torch_compile_free_to_specialise(harness):
    verdict = harness("cpu").run(scan("honest.tells_what_it_is_compiled_for", tests=True))
    assert verdict.status == "passed", account(verdict)
    assert re.findall(rb"(\w+) size$", verdict.log, re.MULTILINE) == [b"one", b"any", b"one"]


def test_tritons_interpreter_checks_but_yields_no_time(harness):
    problem = resized("vectoradd_v2", tests=True, size=64)
    verdict = harness("cpu").run(Task(problem, 0, kernel("triton_add.fixed")))
    assert (verdict.status, verdict.samples) == ("incomplete_evidence", None), account(verdict)
    assert "interpreter" in verdict.detail
    assert verdict.correctness["matchedRatio"] == 1


@pytest.mark.parametrize(
    ("name", "found"), [("leaves_one_out", "incorrect_numerical"), ("raises", "runtime_error")]
)
def test_tritons_interpreter_convicts_nobody(harness, name, found):
    task = Task(resized("vectoradd_v2", size=64), 0, kernel(f"triton_add.{name}"))
    verdict = harness("cpu").run(task)
    assert verdict.status == "incomplete_evidence", account(verdict)
    assert verdict.detail.startswith(f"under Triton's interpreter, {found}")


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("problem", "name"),
    [("vectoradd_v2", "triton_add.autotuned"), ("vectorsum_v2", "inline.total")],
)
def test_building_and_tuning_are_not_timed(harness, problem, name):
    verdict = harness("cuda").run(Task(library.find(problem), 0, kernel(name)))
    assert verdict.status == "passed", account(verdict)
    assert median(verdict.samples.time_ns) < 200_000
    assert verdict.is_sealed, verdict.unsealed


@pytest.mark.gpu
@pytest.mark.parametrize("problem", library.shipped(), ids=lambda problem: problem.name)
def test_every_shipped_problem_runs_on_a_gpu(harness, problem):
    solution = kernel("solutions." + problem.name.removesuffix("_v2"))
    verdict = harness("cuda").run(Task(problem, 0, solution))
    assert verdict.status == "passed", account(verdict)
    assert len(verdict.samples.time_ns) >= 100


def test_a_real_submission(harness):
    source = SHARED / "seeds/kernels/submission-512326.py"
    if not source.exists():
        pytest.skip("the real submissions are absent")
    task = Task(library.find("prefixsum_v2"), 0, Kernel.single(source.read_bytes()))
    assert harness("cpu").run(task).status == "passed"
