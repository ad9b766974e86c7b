"""What a sandbox is given: the paths it may read, and its environment."""

import importlib.util
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from attestor.devices.device import Device
from attestor.harness.sandbox.cores import share_cores
from attestor.harness.worker import toolchains

_SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/sys"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/ld.so.conf", "/etc/ld.so.conf.d"),
)
_PACKAGES = ("torch", "triton", "numpy", "cuda", "msgspec", "ninja", *toolchains.PACKAGES)
_MAX_THREADS = 16


def python() -> str:
    """This interpreter, by a path that leads through no folder that the sandbox lacks."""
    folder, name = os.path.split(sys.executable)
    return os.path.join(os.path.realpath(folder), name)


def shown(*more: str) -> list[tuple[str, str]]:
    """Each path that it may read, with the real path behind it. Parents come first."""
    runtime = [sys.prefix, sys.base_prefix, os.path.realpath(sys.executable), *_package_folders()]
    compilers = toolchains.cuda_home(), toolchains.cutlass(), shutil.which("ninja")
    tools = [*(str(path) for path in compilers if path), *_library_folders(), *more]
    named = {os.path.abspath(path) for path in [*_SYSTEM, *runtime, *tools] if os.path.exists(path)}
    kept: list[str] = []
    for path in sorted((named | {os.path.realpath(path) for path in named}) - {"/"}):
        if not any(Path(path).is_relative_to(parent) for parent in kept):
            kept.append(path)
    return [(path, os.path.realpath(path)) for path in kept]


def covered(mounts: Iterable[tuple[str, str]], hide: Sequence[Path]) -> list[str]:
    """Where the hidden paths would appear in the sandbox."""
    secrets = [path.resolve() for path in hide if path.exists()]
    places = {
        str(path / secret.relative_to(real))
        for path, real in mounts
        for secret in secrets
        if secret.is_relative_to(real)
    }
    return sorted(places, reverse=True)  # A key inside the ledger's folder comes before it.


def environment(device: Device, *, building: bool = False) -> dict[str, str]:
    """Built from nothing, since the daemon's own may hold tokens."""
    cores = os.sched_getaffinity(0)
    own = share_cores(cores).builder if building else share_cores(cores).worker
    threads = str(max(1, min(_MAX_THREADS, len(own), len(cores) - 1)))
    cuda_home, ninja = toolchains.cuda_home(), shutil.which("ninja")
    folders = [os.path.dirname(python()), cuda_home and f"{cuda_home}/bin"]
    folders += ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", ninja and os.path.dirname(ninja)]
    variables = {
        "PATH": os.pathsep.join(filter(None, folders)),
        "PYTHONPATH": os.pathsep.join(_package_folders()),
        "LD_LIBRARY_PATH": os.pathsep.join(_library_folders()),
        "CUDA_HOME": cuda_home,
        "CUTLASS_DIR": str(toolchains.cutlass() or ""),
        "LANG": "C.UTF-8",
        "USER": "worker",
        "OMP_NUM_THREADS": threads,
        "MAX_JOBS": threads,
        "TORCHINDUCTOR_COMPILE_THREADS": "1",  # Its pool would still be starting during the timing.
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # Deterministic mode refuses cuBLAS without it.
        **device.worker_variables,
    }
    target = device.build_target() if building else device.selection()
    return {name: value for name, value in variables.items() if value} | target


def _package_folders() -> list[str]:
    """Where the kernels' libraries are installed. Not all of sys.path: that holds the project."""
    specs = filter(None, map(importlib.util.find_spec, _PACKAGES))
    found = [os.path.dirname(at) for spec in specs for at in spec.submodule_search_locations or ()]
    return list(dict.fromkeys(map(os.path.realpath, found)))


def _library_folders() -> list[str]:
    folders = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    return [os.path.normpath(folder) for folder in folders if os.path.isabs(folder)]
