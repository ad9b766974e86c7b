"""The first process in the sandbox. It starts the worker, enforces its limits and outlives it.

It holds one end of a lifeline. When the other end closes, because the job is over or the daemon
died, it kills everything beneath it. As process 1, with privileges that the worker lacks, it can be
neither signalled nor traced from inside.
"""

import ctypes
import json
import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

from attestor.sandbox import jail

POLL_S = 0.05

_SET_CHILD_SUBREAPER = 36
_OUTSIDE_UIDS = 1 << 30
_NOBODY = 65534


def main() -> None:
    plan = json.loads(sys.argv[1])
    lifeline = socket.socket(fileno=plan["lifeline"])
    # Python's own handler would let the worker interrupt even process 1.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    os.umask(0o022)
    os.sched_setaffinity(0, plan["cores"])
    sources = _worker_sources()
    demotion = _demotion() if plan["jail"] else []
    if plan["jail"]:
        jail.enter(**plan["jail"], disk_bytes=plan["limits"]["disk_bytes"])
    scratch = Path(jail.SCRATCH if plan["jail"] else tempfile.mkdtemp(prefix="kledger-worker-"))
    try:
        worker = _start(plan, demotion, scratch, sources)
        lifeline.sendall(b"started\n")
        ending = _watch(worker, lifeline, plan["limits"], scratch if plan["jail"] else None)
        with suppress(OSError):
            lifeline.sendall(json.dumps(ending).encode() + b"\n")
    finally:
        _kill_all()
        if not plan["jail"]:
            shutil.rmtree(scratch, ignore_errors=True)


def _worker_sources() -> dict[Path, bytes]:
    """The worker gets a copy of its own code, so that the project's folder stays out of sight."""
    package = Path(__file__).parents[1]
    paths = [package / "__init__.py", *package.glob("worker/**/*.py"), *package.glob("worker/*.c")]
    return {path.relative_to(package.parent): path.read_bytes() for path in paths}


def _demotion() -> list[str]:
    """The command that drops every privilege, and root's identity where there is another."""
    command = [shutil.which("setpriv") or "setpriv", "--no-new-privs"]
    command += ["--inh-caps=-all", "--bounding-set=-all"]
    mapped = sum(map(int, Path("/proc/self/uid_map").read_text().split()[2::3]))
    if mapped <= _NOBODY:
        return [*command, "--securebits=+noroot,+noroot_locked"]
    # Linux counts processes by user, so one worker's forks must not use up another's allowance.
    user = _OUTSIDE_UIDS + int(os.readlink("/proc/self")) if mapped > 2 * _OUTSIDE_UIDS else _NOBODY
    return [*command, f"--reuid={user}", f"--regid={user}", "--clear-groups"]


def _start(
    plan: dict[str, Any], demotion: list[str], scratch: Path, sources: dict[Path, bytes]
) -> int:
    code = scratch / ".harness"
    for path, content in sources.items():
        (code / path).parent.mkdir(parents=True, exist_ok=True)
        (code / path).write_bytes(content)

    def restrict() -> None:
        Path("/proc/self/oom_score_adj").write_text("1000")
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if plan["jail"]:  # A fork bomb outruns any poll. The slack lets the poll name the cause.
            resource.setrlimit(resource.RLIMIT_NPROC, (plan["limits"]["threads"] + 16,) * 2)

    environment = plan["environment"] | {"HOME": str(scratch), "TMPDIR": str(scratch)}
    packages = environment.get("PYTHONPATH")  # Absent where torch is not installed.
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(code), packages]))
    worker = subprocess.Popen(
        [*demotion, *plan["command"]],
        cwd=scratch,
        env=environment,
        pass_fds=[plan["channel"]],
        preexec_fn=restrict,
        start_new_session=True,
    )
    os.close(plan["channel"])
    worker.returncode = 0  # `_watch` reaps it, along with every orphan.
    return worker.pid


def _watch(
    worker: int, lifeline: socket.socket, limits: dict[str, int], disk: Path | None
) -> dict[str, Any]:
    """Wait until the worker must end, and say why."""
    while True:
        released = select.select([lifeline], [], [], POLL_S)[0]
        if limit := _exceeded(limits, disk):
            return {"limit": limit}
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == worker:
                    return {"exit": os.waitstatus_to_exitcode(ended[1])}
        if released:
            return {}


def _exceeded(limits: dict[str, int], disk: Path | None) -> str | None:
    processes = _descendants()
    if sum(int(status["Threads"]) for status in processes.values()) > limits["threads"]:
        return f"more than {limits['threads']} processes and threads"
    if sum(_resident_bytes(*process) for process in processes.items()) > limits["memory_bytes"]:
        return f"more than {limits['memory_bytes'] >> 20} MiB of memory"
    if disk and not os.statvfs(disk).f_bfree:
        return f"all {limits['disk_bytes'] >> 20} MiB of scratch space"
    if disk and not os.statvfs(disk).f_ffree:
        return "all the files that its scratch space can hold"
    return None


def _resident_bytes(pid: int, status: dict[str, str]) -> int:
    if "VmRSS" not in status:  # A process whose first thread has exited shows none of its memory.
        with suppress(OSError):
            threads = map(_status, Path(f"/proc/{pid}/task").iterdir())
            status = next((thread for thread in threads if "VmRSS" in thread), status)
    fields = ("RssAnon", "RssShmem", "VmSwap", "VmPTE")
    return 1024 * sum(int(status.get(field, "0").split()[0]) for field in fields)


def _descendants() -> dict[int, dict[str, str]]:
    children = defaultdict(list)
    for name in filter(str.isdecimal, os.listdir("/proc")):
        if status := _status(Path("/proc", name)):
            children[int(status["PPid"])].append((int(name), status))
    found = children.pop(os.getpid(), [])
    for pid, _ in found:
        found += children.pop(pid, [])
    return dict(found)


def _status(process: Path) -> dict[str, str]:
    try:
        lines = (process / "status").read_bytes().split(b"\n")
    except OSError:  # It has just exited.
        return {}
    # The first line is the process's name, which is the worker's to choose.
    return dict(line.decode().partition(":")[::2] for line in lines[1:])


def _kill_all() -> None:
    with suppress(ChildProcessError):
        while True:
            # Process 1 can kill its whole namespace at once, which no chain of forks can outrun.
            for pid in [-1] if os.getpid() == 1 else _descendants():
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            os.wait()


if __name__ == "__main__":
    main()
