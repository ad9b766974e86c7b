"""A kernel that lasts NANOSECONDS. As a script, it prints its mean span as CUPTI reports it."""

import statistics
import sys

import torch
import triton
import triton.language as tl
from triton.language.extra.cuda import globaltimer

NANOSECONDS = 0


@triton.jit(do_not_specialize=["nanoseconds"])
def spin(x, y, nanoseconds):
    began, at = globaltimer(), tl.arange(0, 128)
    values = tl.load(x + at)
    while globaltimer() - began < nanoseconds:
        pass
    tl.store(y + at, values * values)


def custom_kernel(data):
    spin[(1,)](*data, NANOSECONDS)
    return data[1]


def span_us(nanoseconds):
    """With a cold cache, as SOL-ExecBench times a call."""
    x, y, flush = (torch.zeros(size, device="cuda") for size in (128, 128, 64 << 20))
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        for _ in range(110):
            flush.zero_()
            spin[(1,)](x, y, nanoseconds)
        torch.cuda.synchronize()
    return statistics.fmean([e.device_time for e in profile.events() if e.name == "spin"][10:])


if __name__ == "__main__":
    print(*(span_us(int(argument)) for argument in sys.argv[1:]))
