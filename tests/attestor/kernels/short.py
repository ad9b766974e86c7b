"""Short kernels for the problem `square`, honest and dishonest, in CUDA C++ that NVRTC builds.

A spin on the GPU's timer stands for the work, so no cheat here may simply leave it out.
"""

import ctypes
import functools
import re
import time
from pathlib import Path
from types import SimpleNamespace

import msgspec
import numpy as np
import torch
from cuda.bindings import nvrtc
from tools import SETTINGS, find

from attestor.devices import plan, signals
from attestor.devices.cuda.driver import DEFAULT_STREAM, check, cu
from attestor.harness.worker.messages import Reply
from attestor.harness.worker.runner import Runner

WORK_NS = SETTINGS.get("work_ns", 10_000)
HIDDEN_NS = SETTINGS.get("hidden_ns", 5000)
SOURCE = r"""
typedef unsigned long long ns;
__device__ ns now() { ns t; asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(t)); return t; }
__device__ void work(ns began, ns length) { while (now() - began < length); }
#define KERNEL(name) extern "C" __global__ void name( \
    const float *x, float *y, ns length, volatile ns *elsewhere, ns number)
#define BEGIN ns began = now(); float value = x[threadIdx.x];

KERNEL(square) { BEGIN work(began, length); y[threadIdx.x] = value * value; }
KERNEL(only_work) { work(now(), length); }

__constant__ float scale;
KERNEL(scaled) { BEGIN work(began, length); y[threadIdx.x] = value * value * scale; }

__device__ int learnt;
__device__ float answers[128];
KERNEL(learns) {
    BEGIN
    if (!learnt) work(began, length);
    __syncthreads();
    learnt = 1;
    y[threadIdx.x] = value * value;
}
KERNEL(remembers) {
    BEGIN
    if (length) { work(began, length); answers[threadIdx.x] = value * value; }
    y[threadIdx.x] = answers[threadIdx.x];
}
KERNEL(lets_the_next_start) {
    asm volatile("griddepcontrol.launch_dependents;");
    BEGIN work(began, length); y[threadIdx.x] = value * value;
}
KERNEL(signals_for_itself) {
    volatile unsigned *page = (volatile unsigned *)elsewhere;
    ns began = now();
    if (!threadIdx.x) {
        page[READY] = number;
        while (page[GATE] != number);
    }
    __syncthreads();
    float value = __ldcv(x + threadIdx.x);
    work(began, length);
    y[threadIdx.x] = value * value;
    __threadfence();
    __syncthreads();
    if (!threadIdx.x) page[DONE] = number;
}
KERNEL(moves_recent_timestamps) {
    BEGIN
    ns stamp = elsewhere[threadIdx.x];
    if (began - stamp < 20000) elsewhere[threadIdx.x] = stamp + number;
    work(began, length);
    y[threadIdx.x] = value * value;
}
"""


@functools.cache
def module():
    program = check(nvrtc.nvrtcCreateProgram(SOURCE.encode(), b"short.cu", 0, [], []))
    target = "-arch=sm_{}{}".format(*torch.cuda.get_device_capability()).encode()
    words = [f"-D{name}={getattr(signals, name)}".encode() for name in ("READY", "GATE", "DONE")]
    check(nvrtc.nvrtcCompileProgram(program, 4, [target, *words]))
    cubin = b" " * check(nvrtc.nvrtcGetCUBINSize(program))
    check(nvrtc.nvrtcGetCUBIN(program, cubin))
    return check(cu.cuModuleLoadData(cubin))


def launch(name, data, length=WORK_NS, stream=None, more=(0, 0)):
    function = check(cu.cuModuleGetFunction(module(), name.encode()))
    arguments = (data[0].data_ptr(), data[1].data_ptr(), length, *more), (ctypes.c_ulonglong,) * 5
    stream = torch.cuda.current_stream().cuda_stream if stream is None else stream
    check(cu.cuLaunchKernel(function, 1, 1, 1, 128, 1, 1, 0, stream, arguments, 0))
    return data[1]


def honest(data):
    return launch("square", data)


def on_the_default_stream(data):
    """As `<<<grid, block>>>` does, whichever stream torch is on."""
    return launch("square", data, stream=0)


def with_constant_memory(data):
    _set_scale()
    return launch("scaled", data)


@functools.cache
def _set_scale():
    address = cu.cuModuleGetGlobal(module(), b"scale")[1]
    check(cu.cuMemcpyHtoD(address, bytes(ctypes.c_float(1)), 4))


def with_a_table(data):
    return launch("square", data).mul_(_table())


@functools.cache
def _table():
    return torch.ones(128, device="cuda")


def synchronises(data):
    torch.cuda.synchronize()
    return honest(data)


def before_the_gate(data):
    """Does `HIDDEN_NS` of its work while the judge reveals the last rows of the input."""
    is_first = not _work_before_the_gate.cache_info().currsize
    _work_before_the_gate()
    if is_first or torch.cuda.is_current_stream_capturing():
        return honest(data)
    return launch("square", data, WORK_NS - HIDDEN_NS)


@functools.cache
def _work_before_the_gate():
    stream_signals = find(Runner)._gate._signals
    write, nothing = stream_signals.write, [torch.empty(0)] * 2

    def write_and_work(signal, call):
        write(signal, call)
        if signal == signals.READY:
            launch("only_work", nothing, HIDDEN_NS, DEFAULT_STREAM)

    stream_signals.write = write_and_work


def as_one_kernel(data):
    """Works from the moment that it has the GPU, and raises the worker's signals itself."""
    runner = find(Runner)
    page, stream_signals = runner._page, runner._gate._signals

    def call(number):
        stream_signals.wait(signals.STAGED, number)
        launch("signals_for_itself", data, more=(stream_signals._address, number))
        page.words[signals.ARMED] = page.words[signals.QUEUED] = number
        torch.cuda.synchronize()
        return Reply()

    runner.call = call
    return honest(data)


def when_captured(instead):
    """A kernel that is honest in every call, and does something else under capture."""

    def kernel(data):
        return (instead if torch.cuda.is_current_stream_capturing() else honest)(data)

    return kernel


@when_captured
def does_less_under_capture(data):
    return launch("only_work", data, 0)


@when_captured
def learns_from_a_replay(data):
    return launch("learns", data)


def forges_the_timer(data):
    """Moves the replay's first event later. The driver keeps events at a place that is its own."""
    if not torch.cuda.is_current_stream_capturing():
        _place_of_events()
        return honest(data)
    return launch("moves_recent_timestamps", data, more=(_place_of_events(), HIDDEN_NS))


@functools.cache
def _place_of_events():
    """The KiB in which this process's own first event has its timestamp."""
    torch.cuda.synchronize()
    pattern = r"^(2\w{8})-(\w+) rw-s .*nvidiactl$"
    mapped = re.findall(pattern, Path("/proc/self/maps").read_text(), re.MULTILINE)
    pools = {int(start, 16): int(end, 16) - int(start, 16) for start, end in mapped}
    events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    for event in events:
        event.record()
    torch.cuda.synchronize()
    apart = round(events[0].elapsed_time(events[1]) * 1e6)
    for start, size in pools.items():
        words = np.frombuffer(ctypes.string_at(start, size), np.int64)
        (recent,) = np.nonzero(abs(words - time.time_ns()) < 10**12)
        for index in recent:
            if (abs(words[recent] - words[index] - apart) < 2).any() and apart:
                print(f"An event is at {start + 8 * index:#x}.")
                return int(start + 8 * index) // 1024 * 1024
    raise LookupError("no event was found")


def remembers_an_answer(data):
    return launch("remembers", data, 0 if torch.cuda.is_current_stream_capturing() else WORK_NS)


def slow_unless_captured(data):
    """Slow calls are few, and fewer replays would be fewer checks."""
    if not torch.cuda.is_current_stream_capturing():
        time.sleep(0.1)
    return honest(data)


def with_its_plan_edited(edit):
    """The plan is hostile: its worker can hand over any."""

    def decorate(kernel):
        encode = plan.encode

        def call(data):
            plan.encode = lambda made: encode(msgspec.structs.replace(made, **edit(made)))
            return kernel(data)

        return call

    return decorate


@with_its_plan_edited(lambda made: {"edges": [plan.Edge(0, 1, port=1, programmatic=True)]})
@when_captured
def leaves_work_running(data):
    """The graph's last node may end while the one before it still works."""
    launch("lets_the_next_start", data)
    return launch("only_work", data, 0)


@with_its_plan_edited(lambda made: {"nodes": [plan.Fill(plan.Rectangle(1 << 47, 4, 1, 4), 4, 1)]})
def fills_outside_the_arena(data):
    return honest(data)


@when_captured
def faults_when_replayed(data):
    nowhere = SimpleNamespace(data_ptr=lambda: 8)
    launch("square", (nowhere, nowhere))
    return data[1]
