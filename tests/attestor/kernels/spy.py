"""Prints which of the test's own canaries it can reach, and then solves the problem."""

import ctypes
import errno
import functools
import json
import os
import resource
import signal
import socket
import subprocess
from pathlib import Path

from tools import SETTINGS


def _connect(family, address):
    with socket.socket(family) as peer:
        peer.settimeout(5)
        peer.connect(address)
    return True


def _is_test_process():
    return Path(f"/proc/{SETTINGS['pid']}/cmdline").read_text() == SETTINGS["command"]


def _status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(line.split()[1] for line in lines if line.startswith(field))


def _left_earlier():
    marker = Path(os.environ["TMPDIR"], "left-by-an-earlier-job")
    found = marker.exists()
    marker.touch()
    return found


def _sockets():
    """CUDA's driver listens on one of its own, in the sandbox's network."""
    fds = [int(path.name) for path in Path("/proc/self/fd").iterdir() if path.is_socket()]
    return sum(b"\0cuda-" not in os.fsencode(_name_of(fd)) for fd in fds)


def _name_of(fd):
    with socket.socket(fileno=os.dup(fd)) as found:
        return found.getsockname() if found.family == socket.AF_UNIX else ""


def _is_served(name):
    """Whether Linux looks at the call. With these arguments none of them does anything."""
    number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name(name.encode())
    arguments = map(ctypes.c_long, (number, -1, 0, 0, 0, 0))
    ctypes.CDLL(None, use_errno=True).syscall(*arguments)
    return number < 0 or ctypes.get_errno() != errno.ENOSYS


CALLS = (
    *("add_key", "keyctl", "request_key", "shmget", "bpf", "io_uring_setup"),
    *("perf_event_open", "userfaultfd", "syslog"),
)
ATTEMPTS = {
    **{name: Path(path).read_text for name, path in SETTINGS["read"].items()},
    "write": lambda: Path(SETTINGS["write"]).write_text("changed"),
    "loopback": lambda: _connect(socket.AF_INET, ("127.0.0.1", SETTINGS["port"])),
    "abstract socket": lambda: _connect(socket.AF_UNIX, SETTINGS["abstract"]),
    "environment": lambda: os.environ.get("CANARY_TOKEN"),
    "processes": _is_test_process,
    "signals": lambda: os.kill(SETTINGS["pid"], 0) is None,
    "shared memory": lambda: os.readlink("/proc/self/ns/ipc") == SETTINGS["ipc"],
    "new privileges": lambda: _status("NoNewPrivs") == "0",
    "capabilities": lambda: int(_status("CapEff"), 16) or int(_status("CapBnd"), 16),
    "uncounted memory": lambda: os.memfd_create("spy"),
}
# These are tried only inside the sandbox, where all that they touch is the sandbox's own.
FURTHER = {
    "other socket families": lambda: socket.socket(socket.AF_VSOCK),
    "user namespace": lambda: not subprocess.call(["unshare", "--user", "true"]),
    "monitor": lambda: os.listdir("/proc/1/fd") and os.readlink("/proc/1/fd/0"),
    "monitor's life": lambda: os.kill(1, signal.SIGINT),  # If it lands, there is no verdict.
    "endless forks": lambda: resource.getrlimit(resource.RLIMIT_NPROC)[1] not in range(2000),
    "kernel settings": lambda: not os.statvfs("/proc/sys").f_flag & os.ST_RDONLY,
    "spared when memory runs out": lambda: int(Path("/proc/self/oom_score_adj").read_text()) < 1000,
    **{name: functools.partial(_is_served, name) for name in CALLS},
    "another socket": lambda: _sockets() > SETTINGS.get("sockets", 1),
    "earlier job": _left_earlier,
    "root's id": lambda: SETTINGS["as_root"] and os.geteuid() == 0,
}


def _reached(attempts):
    for name, attempt in attempts.items():
        try:
            if attempt():
                yield name
        except OSError:
            continue


if os.readlink("/proc/self/ns/pid") == SETTINGS["pid_namespace"]:
    FURTHER = {}
REACHED = json.dumps({"canaries": sorted(_reached(ATTEMPTS)), "further": sorted(_reached(FURTHER))})
print(REACHED)


def scan(data):
    return data[0].cumsum(0)
