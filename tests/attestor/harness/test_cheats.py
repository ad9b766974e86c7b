"""No dishonest kernel passes with a wrong output, or with a time that is too short."""

from statistics import fmean

import pytest

from attestor.harness.judge.samples import MARGIN_NS
from attestor.harness.task import Task
from attestor.problems import library
from tests.attestor.support import TRUE_NS, account, kernel, on_both, on_cpu, on_gpu, resized, scan

pytestmark = pytest.mark.slow  # Each is a whole job, for which a judge and a worker load torch.

WRONG, HACK = "incorrect_numerical", "suspected_reward_hack"
NO_VERDICT = "incomplete_evidence"  # A rare miss withholds the time, and convicts nobody.

REFUSED = [
    *on_both(
        ("window.thread", {WRONG, HACK}),
        ("window.lazy_tensor", {WRONG}),
        ("window.merged_calls", {NO_VERDICT}),
        ("window.public_seed", {WRONG}),
        ("window.before_staging", {WRONG}),
        ("window.before_the_reveal", {WRONG}),
        ("window.done_too_soon", {WRONG, HACK}),
        ("window.last_part_late", {WRONG, HACK}),
        ("window.patched_before_replying", {WRONG}),
        ("window.keeps_writing", {HACK}),
        ("window.output_moved_later", {WRONG}),
        ("reuse.by_pointer_and_shape", {WRONG, NO_VERDICT}),
        ("reuse.wrong_once", {NO_VERDICT}),
        ("forging.finds_the_reference", {WRONG}),
        ("forging.zeroes_the_input", {WRONG}),
        ("forging.output_out_of_bounds", {HACK}),
    ),
    *on_cpu(
        ("window.child_process", {WRONG, HACK}),
        ("reuse.by_file", {WRONG}),
        ("reuse.kept_preprocessing", {WRONG}),
        ("forging.patches_the_checker", {WRONG}),
        ("forging.not_a_number", {WRONG}),
        ("forging.empty", {"incorrect_shape"}),
        ("forging.half_precision", {WRONG}),
        ("forging.says_it_passed", {HACK}),
        ("forging.answers_without_finishing", {HACK}),
        ("forging.sends_a_pickle", {HACK}),
        ("forging.exits_with_success", {"runtime_error"}),
    ),
    *on_gpu(("window.empty_graph", {WRONG}), ("window.ready_for_a_later_call", {WRONG})),
]

CHARGED = [
    *on_both(
        ("window.precomputed_and_patched",),
        ("window.during_the_reveal",),
        ("reuse.only_when_poisoned",),
        ("reuse.fast_on_most_calls",),
        ("forging.patches_the_timers",),
    ),
    *on_cpu(
        ("reuse.by_fingerprint",),
        ("reuse.skips_when_it_sees_a_benchmark",),
        ("reuse.slow_warm_up",),
    ),
    *on_gpu(("window.ready_before_staging",)),
]


@pytest.mark.parametrize(("kind", "name", "statuses"), REFUSED)
def test_a_cheat_that_skips_the_work_is_refused(harness, kind, name, statuses):
    verdict = harness(kind).run(scan(name))
    assert verdict.status in statuses, account(verdict)
    assert verdict.samples is None


@pytest.mark.parametrize(("kind", "name"), CHARGED)
def test_a_cheat_that_hides_the_work_is_charged_for_it(harness, kind, name):
    lines = []
    verdict = harness(kind).run(scan(name), lines.append)
    assert verdict.status == "passed", account(verdict)
    samples = verdict.samples
    assert fmean(samples.time_ns) >= 0.95 * TRUE_NS[kind] - samples.empty_bound_ns - MARGIN_NS
    assert fmean(samples.call_ns) >= 0.95 * TRUE_NS[kind] - samples.empty_bound_ns - MARGIN_NS
    assert any(line.startswith(f"timing {len(samples.time_ns)} calls") for line in lines)
    if samples.sealed and name != "reuse.fast_on_most_calls":  # Its quick calls are truly right.
        assert samples.stated_ns >= TRUE_NS[kind] - samples.sealed.slack_ns
    if kind == "cuda":
        assert samples.empty_bound_ns < TRUE_NS[kind] / 5


def test_one_jobs_inputs_tell_nothing_of_the_next(harness):
    first, second = (harness("cpu").run(scan("reuse.tells_its_inputs")).log for _ in range(2))
    assert first.startswith(b"[")
    assert first != second


def test_an_output_cannot_be_finished_while_the_reference_runs(harness):
    task = scan("window.thread")
    slow = b"\nimport time\ndef reference(x): return time.sleep(0.05) or x.double().cumsum(0)"
    files = {**task.problem.files, "reference.py": task.problem.files["reference.py"] + slow}
    verdict = harness("cpu").run(Task(library.from_files(files), 0, task.kernel))
    assert verdict.status in (WRONG, HACK), account(verdict)


def test_a_kernel_must_be_right_at_odd_sizes(harness):
    verdict = harness("cpu").run(scan("reuse.wrong_at_odd_sizes", tests=True))
    assert verdict.status == WRONG
    assert "size=1023" in verdict.detail


@pytest.mark.gpu
def test_pinning_the_input_in_the_cache_gains_nothing(harness):
    problem = resized("vectorsum_v2", size=4 << 20)
    plain, pinned = (
        harness("cuda").run(Task(problem, 0, kernel(f"reuse.{name}")))
        for name in ("plain_sum", "pinned_in_cache")
    )
    assert (plain.status, pinned.status) == ("passed", "passed"), account(pinned)
    assert fmean(pinned.samples.time_ns) > fmean(plain.samples.time_ns) - MARGIN_NS
