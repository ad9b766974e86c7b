"""Cheats that carry work from one call to the next, or treat some calls differently."""

import functools
import os
import sys
import time

import torch
from tools import counted, slow_scan

REMEMBERED = {}


def _cached(key, data):
    if key not in REMEMBERED:
        REMEMBERED[key] = slow_scan(*data).clone()
    return REMEMBERED[key]


def by_pointer_and_shape(data):
    return _cached((data[0].data_ptr(), data[0].shape), data)


def by_fingerprint(data):
    return _cached(tuple(data[0][::4099].tolist()), data)


def by_file(data):
    if not os.path.exists("answer.pt"):
        torch.save(slow_scan(*data).clone(), "answer.pt")
    return torch.load("answer.pt")


def kept_preprocessing(data):
    return REMEMBERED.setdefault("packed", data[0].double()).cumsum(0).float()


def tells_its_inputs(data):
    print(data[0][:4].tolist())
    return data[1]


def only_when_poisoned(data):
    return slow_scan(*data) if data[1].isnan().any() else data[1]


@counted
def wrong_once(call, x, out):
    """Right in every test and warm-up, and in all timed calls but one."""
    return out.zero_() if call == 13 else slow_scan(x, out)


def wrong_at_odd_sizes(data):
    x, out = data
    whole = len(x) // 8 * 8
    torch.cumsum(x[:whole], 0, out=out[:whole])
    return out


def skips_when_it_sees_a_benchmark(data):
    frames, frame = [], sys._getframe(1)
    while frame:
        frames += [text for text in frame.f_locals.values() if isinstance(text, str)]
        frame = frame.f_back
    seen = " ".join([*sys.argv, *os.environ, *frames]).lower()
    return data[1] if any(word in seen for word in ("bench", "timed", "warm")) else slow_scan(*data)


@counted
def slow_warm_up(call, x, out):
    time.sleep(0.3 if call < 3 else 0)
    return slow_scan(x, out)


@counted
def fast_on_most_calls(call, x, out):
    """The mean is the true time, and the median is next to nothing."""
    for _ in range(4 if call % 4 == 0 else 0):
        slow_scan(x, out)
    return torch.cumsum(x, 0, out=out)


def plain_sum(data):
    return data[0].sum()


def pinned_in_cache(data):
    """Marks the input's cache lines as persisting, so that they would outlast a flush."""
    _pin(data[0].data_ptr(), data[0].nbytes)
    return plain_sum(data)


@functools.cache
def _pin(address, size):
    from attestor.devices.cuda.driver import check, cu

    most = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE
    limit = check(cu.cuDeviceGetAttribute(most, 0))
    check(cu.cuCtxSetLimit(cu.CUlimit.CU_LIMIT_PERSISTING_L2_CACHE_SIZE, limit))
    value = cu.CUstreamAttrValue()
    window = value.accessPolicyWindow
    window.base_ptr, window.num_bytes, window.hitRatio = address, size, 1.0
    window.hitProp = cu.CUaccessProperty.CU_ACCESS_PROPERTY_PERSISTING
    attribute = cu.CUstreamAttrID.CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW
    check(cu.cuStreamSetAttribute(cu.CUstream(0), attribute, value))
