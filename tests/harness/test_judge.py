"""The judge's parts, each alone: arithmetic, comparison, sampling and the hostile channel."""

import dataclasses
import random
import socket
import struct
import threading
import time
from statistics import fmean

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from attestor.contract import Limits
from attestor.judge import admission, clock
from attestor.judge.case import Case, Slot
from attestor.judge.compare import Errors, Expected
from attestor.judge.link import Link
from attestor.judge.samples import MARGIN_NS, MARGIN_SHARE, Timing, summarise
from attestor.judge.stage import CpuStage, Rows
from attestor.sandbox.plan import share_cores
from attestor.worker.wire import LAUNCH, Failure
from ledger.core.canonical import canonical

EMPTY = [Timing(staging=300_000, kernel=4_000, span=40_000)] * 20
NAN, INF = torch.nan, torch.inf


@pytest.mark.parametrize(
    ("kind", "call", "time_ns", "bound_ns", "empty_bound_ns"),
    [
        ("cuda", Timing(300_000, 104_000, 140_000), 100_000, 140_000, 40_000),
        ("cuda", Timing(390_000, 14_000, 50_000), 100_000, 140_000, 40_000),  # Before ready.
        ("cuda", Timing(300_000, 14_000, 140_000), 100_000, 140_000, 40_000),  # After done.
        ("cuda", Timing(0, 104_000, 140_000), 100_000, 140_000, 40_000),  # An early ready.
        ("cpu", Timing(500_000, 104_000, 140_000), 100_000, 740_000, 640_000),
    ],
)
def test_time_is_charged_wherever_it_was_spent(kind, call, time_ns, bound_ns, empty_bound_ns):
    samples = summarise(EMPTY, [call], kind)
    assert dataclasses.astuple(samples) == ([time_ns], [bound_ns], empty_bound_ns)


STALLED = Timing(300_000, 3_400_000, 3_436_000)


@pytest.mark.parametrize(("kind", "stalls"), [("cuda", 1), ("cuda", 5), ("cpu", 17)])
def test_a_burst_of_stalls_in_calibration_is_taken_off_nothing(kind, stalls):
    empty = [STALLED] * stalls + EMPTY[stalls:]
    assert summarise(empty, [Timing(300_000, 14_000, 50_000)], kind).time_ns == [10_000]


@pytest.mark.parametrize("stalls", [6, 15, 20])
def test_a_gpu_host_that_keeps_stalling_is_inconclusive(stalls):
    with pytest.raises(Failure) as caught:
        summarise([STALLED] * stalls + EMPTY[stalls:], EMPTY, "cuda")
    assert caught.value.status == "incomplete_evidence"


def test_judge_and_worker_share_no_core_where_there_are_enough():
    assert share_cores({0, 1}) == ([0, 1], [0, 1])
    assert share_cores({2, 3, 8, 9}) == ([9], [2, 3, 8])
    assert share_cores(set(range(16))) == ([12, 13, 14, 15], list(range(12)))


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[st.integers(0, 10**7)] * 3), min_size=1, max_size=20))
def test_no_readings_put_the_time_far_below_the_whole_span(readings):
    calls = [Timing(staging, kernel, kernel + rest) for staging, kernel, rest in readings]
    samples = summarise(EMPTY, calls, "cuda")
    exposed = fmean(call.staging + call.span for call in calls) - EMPTY[0].staging
    least = (1 - MARGIN_SHARE) * exposed - samples.empty_bound_ns - MARGIN_NS
    assert fmean(samples.time_ns) >= least
    assert len(samples.time_ns) == len(calls)


@pytest.mark.parametrize(
    ("got", "want", "options", "passed"),
    [
        ([1.1, 0.01], [1.0, 0.0], {}, True),
        ([1.12, 0.0], [1.0, 0.0], {}, False),
        ([1.4, 0.0], [1.0, 0.0], {"rounding": (0.0, 0.5)}, True),
        ([1.6, 0.0], [1.0, 0.0], {"rounding": (0.0, 0.5)}, False),
        ([9.0, 1.0], [1.0, 1.0], {"required_ratio": 0.5}, True),
        ([NAN, 1.0], [1.0, 1.0], {"required_ratio": 0.5}, False),
        ([-INF, 1.0], [-INF, 1.0], {}, True),
        ([1e30, 1.0], [INF, 1.0], {}, False),
        ([NAN, 1.0], [NAN, 1.0], {}, False),
    ],
)
def test_comparison(got, want, options, passed):
    errors, expected = Errors(), Expected(torch.tensor(want), (0.1, 0.011), **options)
    assert errors.check([torch.tensor(got)], [expected]) is passed
    assert canonical([errors.correctness("close"), errors.margins()])


def test_the_last_element_of_a_long_output_is_compared():
    want = torch.zeros(2**24 + 1, dtype=torch.uint8)
    got = want.clone()
    got[-1] = 1
    assert not Errors().check([got], [Expected(want, (0.0, 0.0))])


@pytest.mark.parametrize(
    ("reference", "weakness"),
    [
        (lambda x: x * x, None),
        (lambda x: x * 1e-9, "zeros would pass"),
        (lambda x: x * 0 + 1, "the previous output would pass"),
        (lambda x: x * (torch.arange(64) < 32), "half of the output would pass"),
        (lambda x: x + 1e-9, "an echo of input 0 would pass"),
        (lambda x: x.sqrt(), "the reference's own output fails"),
    ],
)
def test_admission(reference, weakness):
    torch.manual_seed(0)
    slots = [Slot("x", [64], torch.float32)]
    case = Case(
        "",
        slots,
        slots,
        draw=lambda: [torch.randn(64)],
        expect=lambda inputs: [Expected(reference(*inputs), (1e-3, 1e-3))],
    )
    assert admission.weakness(case) == weakness


@pytest.mark.parametrize(
    ("size", "second", "guess"),
    [
        (10_000, lambda x: x.relu(), None),
        (10_000, lambda x: x * 0 + 1, None),
        (10_000, lambda x: x, None),
        (4096, lambda x: x * (x > 2), None),
        (10_000, lambda x: x * (x > 2), "zeros"),
        (10_000, lambda x: x.clamp(min=2), "the previous output"),
        (10_000, lambda x: x.clamp(max=2), "an echo of input 0"),
    ],
    ids=["half zeros", "constant", "passed on", "sampled whole", "sparse", "steady", "updated"],
)
def test_no_large_output_may_be_mostly_predictable(size, second, guess):
    torch.manual_seed(0)
    x, y, z = (Slot(name, [size], torch.float32) for name in "xyz")
    case = Case(
        "",
        [x],
        [y, z],
        draw=lambda: [torch.randn(size)],
        expect=lambda inputs: [Expected(f(*inputs), (1e-3, 1e-3)) for f in (torch.square, second)],
    )
    weakness = admission.weakness(case)
    assert (weakness and weakness.partition(" would miss only ")[0]) == guess
    assert not weakness or "% of 'z'" in weakness


@pytest.mark.parametrize("size", [1, 16_384, 16_385, 65_536, 200_004])
def test_no_byte_of_an_output_is_safe_from_the_sample(size):
    secret, seen = random.Random(0), torch.zeros(size, dtype=torch.uint8)
    for _ in range(300):
        Rows.choose(size, secret).of(seen).fill_(1)
    assert seen.all()


def framed(body):
    return struct.pack("<I", len(body)) + body


def heard(*parts):
    """What the judge makes of these bytes, sent a moment apart."""
    judge, worker = socket.socketpair()

    def speak():
        for part in parts:
            worker.sendall(part)
            time.sleep(0.05 if len(parts) > 1 else 0)

    with judge, worker:
        speaker = threading.Thread(target=speak)
        speaker.start()
        with pytest.raises(Failure) as caught:
            Link(judge, judge, Limits(build_s=0.3 if len(parts) > 1 else 30)).ask("call")
        speaker.join()
    return caught.value


@pytest.mark.parametrize(
    "data",
    [
        struct.pack("<I", 2**31),
        framed(b"[]"),
        framed(b"\xff\xfe\xfd"),
        framed(b"[" * 16_000),
        framed(b'{"status": ["passed"]}'),
        framed(b'{"a": ' + b"9" * 5000 + b"}"),
    ],
    ids=["too long", "no object", "no text", "too deep", "odd status", "huge number"],
)
def test_malformed_replies_are_the_workers_fault(data):
    assert heard(data).status == "suspected_reward_hack"


def test_a_reply_cannot_be_dripped_past_its_deadline():
    assert heard(*(bytes([byte]) for byte in framed(b'{"slowly": true}'))).status == "timeout"


def test_a_channel_that_only_looks_readable_keeps_its_deadline():
    judge, worker = socket.socketpair()
    with judge, worker:
        try:
            worker.send(b"x", socket.MSG_OOB)
        except OSError:
            pytest.skip("this Linux has no urgent data on local sockets")
        with pytest.raises(Failure, match="not finished within"):
            Link(judge, judge, Limits(build_s=0.05)).ask("call")


def test_a_stalled_launch_is_waited_for_until_the_patience_is_used_up():
    stage = CpuStage(0)
    stage.queues = True
    waiting, calls = clock.Clock(stage, None, ""), 2000
    waiting.forgive_stalls(Case("", [], [], list, list), calls)
    waiting._number, began = 1, time.perf_counter_ns()
    waiting._await_launch()
    assert time.perf_counter_ns() - began >= calls * clock.PATIENCE_NS_PER_CALL
    waiting._number = 2
    waiting._await_launch()
    assert stage.page.words[LAUNCH] == 1
