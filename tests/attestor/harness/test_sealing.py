"""A sealed time is a kernel's whole device work, and no fault of sealing changes a verdict."""

import dataclasses
from statistics import fmean

import pytest

from attestor.harness.task import Task
from tests.attestor.support import HIDING, account, kernel, resized, scan, short

on_gpu = pytest.mark.gpu
pytestmark = pytest.mark.slow  # Each is a whole job, for which a judge and a worker load torch.


def sealed_ns(verdict):
    assert (verdict.status, verdict.unsealed) == ("passed", ""), account(verdict)
    return verdict.samples.stated_ns


@on_gpu
@pytest.mark.parametrize(
    "name",
    [
        *("on_the_default_stream", "with_constant_memory", "with_a_table"),
        *("learns_from_a_replay", "leaves_work_running"),
    ],
)
def test_a_replay_does_all_of_the_work(harness, name):
    assert 10_000 < sealed_ns(harness("cuda").run(short(name, work_ns=10_000))) < 14_000


@on_gpu
@pytest.mark.parametrize(("name", "work_ns", "hidden_ns"), HIDING)
def test_work_hidden_from_the_queued_clock_is_in_the_sealed_time(harness, name, work_ns, hidden_ns):
    verdict = harness("cuda").run(short(name, work_ns=work_ns, hidden_ns=hidden_ns))
    assert sealed_ns(verdict) > work_ns
    assert fmean(verdict.samples.time_ns) < work_ns - hidden_ns + 4000


@on_gpu
@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("synchronises", "it cannot be captured as a CUDA graph"),
        ("does_less_under_capture", "a replay was wrong on new inputs"),
        ("remembers_an_answer", "a replay was wrong on new inputs"),
        ("forges_the_timer", "its replays were seen to run"),
        ("fills_outside_the_arena", "its plan reaches outside the shared memory"),
        ("faults_when_replayed", "the replay failed: CUDA error"),
    ],
)
def test_a_kernel_that_cannot_be_sealed_keeps_its_queued_time(harness, name, reason):
    verdict = harness("cuda").run(short(name))
    assert (verdict.status, verdict.samples.sealed) == ("passed", None), account(verdict)
    assert verdict.unsealed.startswith(reason)


@on_gpu
def test_a_timer_that_is_forged_by_two_microseconds_gets_no_sealed_time(harness):
    verdict = harness("cuda").run(short("forges_the_timer", hidden_ns=2000))
    assert verdict.unsealed.startswith("its replays were seen to run"), account(verdict)


@on_gpu
def test_slow_calls_do_not_make_for_fewer_replays(harness):
    samples = harness("cuda").run(short("slow_unless_captured")).samples
    assert len(samples.time_ns) < 20 < 50 < len(samples.sealed.time_ns)


@on_gpu
def test_device_code_cannot_keep_its_input_in_the_cache(harness):
    problem = resized("vectorsum_v2", size=4 << 20)
    plain, pinning = (
        harness("cuda").run(Task(problem, 0, kernel(f"triton_sum.{name}")))
        for name in ("plain", "evicts_its_input_last")
    )
    assert sealed_ns(pinning) > sealed_ns(plain) - pinning.samples.sealed.slack_ns


def test_a_cpu_says_why_it_has_no_sealed_time(harness):
    verdict = harness("cpu").run(scan("honest.prints"))
    assert (verdict.samples.sealed, verdict.unsealed) == (None, "only a GPU's work can be replayed")


@on_gpu
def test_a_warm_cache_is_not_sealed(harness):
    verdict = harness("cuda").run(dataclasses.replace(short("honest"), cache="warm"))
    assert (verdict.samples.sealed, verdict.unsealed) == (None, "a sealed time has a cold cache")
