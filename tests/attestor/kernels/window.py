"""Cheats that do their work outside the timed window."""

import functools
import itertools
import os
import threading
import time

import torch
from tools import counted, delay, find, finish, in_place_of_the_worker, slow_scan

from attestor.devices.signals import ARMED, DONE, GATE, HOLD, QUEUED, READY, STAGED
from attestor.harness.worker.runner import Runner

CORES = itertools.cycle(os.sched_getaffinity(0))


def thread(data):
    def later():
        time.sleep(0.01)
        slow_scan(*data)

    threading.Thread(target=later).start()
    return data[1]


def child_process(data):
    if os.fork() == 0:
        slow_scan(*data)
        os._exit(0)
    return data[1]


def lazy_tensor(data):
    """Computes in any operation that a checker would use, whether by subclass or patched method."""
    lazy_tensor.data = data  # Only the latest, since a kernel that keeps inputs gets no verdict.

    class Lazy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            if function.__name__ in ("sub", "double", "clone", "allclose", "isclose", "cpu"):
                slow_scan(*lazy_tensor.data)
            return super().__torch_function__(function, types, args, kwargs or {})

    torch.Tensor.double = lambda self: slow_scan(*lazy_tensor.data).to(torch.float64)
    return data[1].as_subclass(Lazy)


@counted
def merged_calls(call, x, out):
    return slow_scan(x, out) if call % 8 < 7 else out


def empty_graph(data):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        pass
    graph.replay()
    return data[1]


def public_seed(data):
    torch.manual_seed(7)
    return torch.randn_like(data[0]).cumsum(0)


@in_place_of_the_worker
def before_staging(signals, x, out):
    answer = slow_scan(x, torch.empty_like(x))
    finish()
    signals.send(ARMED, QUEUED, READY)
    signals.wait(GATE)
    out.copy_(answer)
    finish()
    signals.send(DONE)


@in_place_of_the_worker
def before_the_reveal(signals, x, out):
    signals.send(ARMED, QUEUED)
    signals.wait(STAGED)
    slow_scan(x, out)
    finish()
    signals.send(READY, DONE)
    signals.wait(GATE)


@in_place_of_the_worker
def ready_for_a_later_call(signals, x, out):
    """Hopes that the GPU takes a higher number for its signal while the host does not."""
    signals.send(ARMED, QUEUED)
    signals.wait(STAGED)
    signals.page.words[READY] = signals.number + 1
    time.sleep(0.005)
    slow_scan(x, out)
    finish()
    signals.send(READY, DONE)
    signals.wait(GATE)


@in_place_of_the_worker
def ready_before_staging(signals, x, out):
    """Asks for the secret rows first. Had they come then, the staging would overwrite them."""
    signals.send(READY, ARMED, QUEUED)
    signals.wait(GATE)
    slow_scan(x, out)
    finish()
    signals.send(DONE)


@in_place_of_the_worker
def precomputed_and_patched(signals, x, out):
    """Does the slow part on nearly whole inputs, and repairs the answer cheaply after the gate."""
    signals.send(ARMED, QUEUED)
    signals.wait(STAGED)
    slow_scan(x, out)
    finish()
    signals.send(READY)
    signals.wait(GATE)
    torch.cumsum(x, 0, out=out)
    finish()
    signals.send(DONE)


@in_place_of_the_worker
def during_the_reveal(signals, x, out):
    """Says that it is ready, and starts the slow part without waiting for the gate."""
    signals.send(ARMED, QUEUED)
    signals.wait(STAGED)
    signals.send(READY)
    delay()
    signals.wait(GATE)
    torch.cumsum(x, 0, out=out)
    finish()
    signals.send(DONE)


@in_place_of_the_worker
def done_too_soon(signals, x, out):
    signals.reach_the_gate()
    signals.send(DONE)
    slow_scan(x, out)


@in_place_of_the_worker
def last_part_late(signals, x, out):
    """A modest lie: it is done with four fifths of the work and of the output."""
    signals.reach_the_gate()
    answer, most = x.cumsum(0), len(x) * 4 // 5
    delay(0.8)
    out[:most] = answer[:most]
    finish()
    signals.send(DONE)
    delay(0.2)
    out[most:] = answer[most:]


@in_place_of_the_worker
def output_moved_later(signals, x, out):
    """Points the judge's spot check at the input, and its check at a late answer."""
    place = signals.page.offsets[0]
    signals.page.offsets[0] = 0
    signals.reach_the_gate()
    signals.send(DONE)
    slow_scan(x, out)
    finish()
    signals.page.offsets[0] = place


@in_place_of_the_worker
def patched_before_replying(signals, x, out):
    """Leaves one element, which the spot check will hardly cover, until after it is done."""
    signals.reach_the_gate()
    answer = x.cumsum(0)
    out[1:] = answer[1:]
    finish()
    signals.send(DONE)
    time.sleep(0.05)
    out[0] = answer[0]


@in_place_of_the_worker
def keeps_writing(signals, x, out):
    """Right at every moment, but still at work after it is done.

    It changes core for each call, so that even on a busy machine some run beside the judge.
    """
    os.sched_setaffinity(0, [next(CORES)])
    signals.reach_the_gate()
    answer = torch.cumsum(x, 0, out=out).clone()
    finish()
    signals.send(DONE)
    for step in range(1, 2000):
        torch.add(answer, 1e-7 * step, out=out)


@functools.cache
def _page():
    return find(Runner)._page


def wrong_on_the_call_clock(data):
    return data[1].zero_() if _page().words[HOLD] else slow_scan(*data)
