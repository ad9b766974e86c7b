"""Whether this machine has what jobs need."""

import importlib.util
import shutil
from typing import NamedTuple

from attestor.devices.device import Device
from attestor.harness.sandbox import provisions, remedies
from attestor.harness.sandbox.launch import Worker
from attestor.harness.task import Limits
from attestor.harness.worker.toolchains import TOOLCHAINS
from ledger.core.errors import CouldNotCheck

NO_TORCH = "torch is not installed: install this package with its `attestor` extra"

_COMPILERS = {
    "cc": "Triton, and timing a returned tensor without its copy",
    "c++": "torch.compile and C++ extensions",
    "ninja": "C++ and CUDA extensions",
}


class Check(NamedTuple):
    """`detail` says what was found, or else the remedy."""

    name: str
    ok: bool
    detail: str


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def diagnose(device: Device) -> list[Check]:
    checks = [Check("torch", has_torch(), "installed" if has_torch() else NO_TORCH)]
    try:
        Worker(device, "namespaces", Limits(), ()).stop()
        checks.append(Check("sandbox", True, "namespaces, seccomp and no privileges"))
    except CouldNotCheck as error:
        checks.append(Check("sandbox", False, f"{error}; {remedies.remedy()}"))
    if device.exclusive:
        fault = device.driver_fault()
        checks.append(Check("driver", not fault, fault or "new enough"))
        others = device.process_count()
        checks.append(Check("idle GPU", not others, f"{others} other processes use it"))
    for tool, purpose in {**_COMPILERS, **device.compilers}.items():
        found = shutil.which(tool, path=provisions.environment(device)["PATH"])
        checks.append(Check(tool, bool(found), found or f"install it for {purpose}"))
    return checks + toolchain_checks(on_gpu=device.kind != "cpu")


def toolchain_checks(*, on_gpu: bool) -> list[Check]:
    checks = []
    for toolchain in TOOLCHAINS:
        if on_gpu or not toolchain.needs_gpu:
            place = toolchain.find()
            remedy = f"for the solutions that use it: {toolchain.remedy}"
            checks.append(Check(toolchain.name, bool(place), str(place or remedy)))
    return checks
