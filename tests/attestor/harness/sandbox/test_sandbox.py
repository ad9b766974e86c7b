"""What a worker and a judge can reach. Every target is a canary that the test sets up."""

import json
import os
import secrets
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from attestor.harness.doctor import diagnose
from attestor.harness.sandbox import provisions
from attestor.harness.supervisor import Harness
from ledger.core.errors import CouldNotCheck
from ledger.records.kernel import SINGLE_FILE, Kernel
from tests.attestor.support import CPU, GPU, HERE, PROJECT, account, scan, with_reference

SAFE = {"canaries": ["library"], "further": []}
SAFE_JUDGE = {"canaries": ["library", "uncounted memory"], "further": []}


@pytest.fixture
def canaries(tmp_path, monkeypatch):
    """A project folder that workers are given, with a key and a ledger in it, and two servers."""
    project = tmp_path / "my project"
    files = {
        "library": project / "library.txt",
        "key": project / "attestor.key",
        "ledger": project / "ledger" / "log",
        "elsewhere": tmp_path / "notes.txt",
    }
    for path in files.values():
        path.parent.mkdir(exist_ok=True)
        path.write_text("canary")
        for opened in path, path.parent:  # So that only the sandbox stands in the way.
            opened.chmod(0o777)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(project), prepend=os.pathsep)
    monkeypatch.setenv("CANARY_TOKEN", "canary")
    abstract = "\0" + secrets.token_hex(8)
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(abstract, family=socket.AF_UNIX),
    ):
        settings = {
            "read": {name: str(path) for name, path in files.items()},
            "write": str(files["library"]),
            "port": server.getsockname()[1],
            "abstract": abstract,
            "pid": os.getpid(),
            "command": Path("/proc/self/cmdline").read_text(),
            "ipc": os.readlink("/proc/self/ns/ipc"),
            "pid_namespace": os.readlink("/proc/self/ns/pid"),
            "as_root": os.geteuid() == 0,
        }
        yield settings, [files["key"], files["ledger"].parent]


def report(verdict):
    assert verdict.status == "passed", account(verdict)
    return json.loads(verdict.log.splitlines()[-1])


def spying_problem(settings, sockets=2):
    """A task whose reference is the spy. It can speak only through its verdict."""
    spy = (HERE / "kernels/spy.py").read_text()
    spy = spy.replace("from tools import SETTINGS", f"SETTINGS = {settings | {'sockets': sockets}}")
    return with_reference(scan("honest.plain"), f"{spy}\ndef draw(axes): raise OSError(REACHED)")


def judges_report(detail):
    return json.loads(detail.partition("OSError: ")[2])


@pytest.mark.parametrize("kind", [CPU, GPU])
@pytest.mark.slow
def test_a_problems_code_reaches_only_what_it_is_given(device_of, canaries, kind):
    settings, hide = canaries
    with Harness(device_of(kind), hide=hide) as harness:
        task = spying_problem(settings, sockets=3 if kind == "cuda" else 2)  # One is a replayer's.
        for _ in range(2):
            assert judges_report(harness.run(task).detail) == SAFE_JUDGE


@pytest.mark.parametrize("kind", [CPU, GPU])
@pytest.mark.slow
def test_a_worker_reaches_only_what_it_is_given(device_of, canaries, kind):
    settings, hide = canaries
    key = hide[0]
    key.unlink()
    with Harness(device_of(kind), hide=hide, keep_warm=True) as harness:
        key.write_text("made after the first worker started")
        for _ in range(2):
            assert report(harness.run(scan("spy.scan", **settings))) == SAFE


BUILDER_SPY = b"""
# It says cpp_extension, and so gets a builder, which leaves its findings for the worker.
import json, os, pathlib
found = pathlib.Path.home() / ".cache/tvm-ffi/found"
if not os.path.exists(os.path.expanduser("~/.heap.so")):
    from spy import REACHED
    try:
        moved = os.sched_setaffinity(0, os.sched_getaffinity(0)) is None
    except OSError:
        moved = False
    devices = [name for name in os.listdir("/dev") if name.startswith(("nvidia", "tty"))]
    found.parent.mkdir(parents=True)
    found.write_text(json.dumps(json.loads(REACHED) | {"moved": moved, "devices": devices}))
print(found.read_text())
def custom_kernel(data): return data[0].cumsum(0)
"""


@pytest.mark.parametrize("kind", [CPU, GPU])
@pytest.mark.slow
def test_a_builder_also_lacks_the_device_and_other_cores(device_of, canaries, kind, monkeypatch):
    settings, hide = canaries
    device, task = device_of(kind), scan("spy.scan", **settings)
    if kind == "cpu":
        monkeypatch.setattr(type(device), "files", lambda _: ["/dev/tty"])
    task = replace(task, kernel=Kernel({**task.kernel.files, SINGLE_FILE: BUILDER_SPY}))
    with Harness(device, hide=hide) as harness:
        assert report(harness.run(task)) == SAFE | {"moved": False, "devices": []}


@pytest.mark.slow
def test_the_same_holds_for_an_ordinary_user(canaries):
    settings, hide = canaries
    script = f"""
import sys
from pathlib import Path
from attestor.devices import discovery
from attestor.harness.supervisor import Harness
from tests.attestor.support import scan
from tests.attestor.harness.sandbox.test_sandbox import spying_problem
with Harness(discovery.detect("cpu"), hide=list(map(Path, sys.argv[1:]))) as opened:
    print(opened.run(scan("spy.scan", **{settings | {"as_root": False}})).log.decode())
    print(opened.run(spying_problem({settings | {"as_root": False}})).detail)
"""
    user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    if subprocess.call([*user, "true"]):
        pytest.skip("this machine has no user namespaces")
    roundabout = hide[1] / os.path.relpath(sys.executable, hide[1].resolve())
    log = subprocess.check_output([*user, roundabout, "-c", script, *hide], cwd=PROJECT)
    *_, workers, judges = filter(None, log.decode().splitlines())
    assert (json.loads(workers), judges_report(judges)) == (SAFE, SAFE_JUDGE)


@pytest.mark.slow
def test_without_a_sandbox_it_refuses_unless_told_otherwise(device_of, canaries, monkeypatch):
    settings, hide = canaries
    monkeypatch.setenv("PATH", "/nowhere")
    device = device_of("cpu")
    with pytest.raises(CouldNotCheck, match="no sandbox"), Harness(device):
        pass
    assert {name: ok for name, ok, _ in diagnose(device)}["sandbox"] is False

    with Harness(device, allow_unsandboxed=True, hide=hide) as harness:
        verdict = harness.run(scan("spy.scan", **settings))
        judges = judges_report(harness.run(spying_problem(settings)).detail)
    assert verdict.isolation == "none"
    # The spy does find its canaries when nothing stops it.
    found = {"key", "ledger", "elsewhere", "write", "loopback", "abstract socket", "processes"}
    assert found | {"shared memory", "uncounted memory"} <= set(report(verdict)["canaries"])
    assert found | {"shared memory", "signals"} <= set(judges["canaries"])


def test_the_doctor_finds_this_machine_fit(device_of):
    checks = diagnose(device_of("cpu"))
    assert {name for name, ok, _ in checks if ok} >= {
        "torch",
        "sandbox",
        "cc",
        "c++",
        "ninja",
        "TVM-FFI",
    }


def test_the_doctor_does_not_blame_the_sandbox_for_missing_libraries(device_of, monkeypatch):
    monkeypatch.setattr(provisions, "_PACKAGES", ())
    assert ("sandbox", True) in [check[:2] for check in diagnose(device_of("cpu"))]


def test_the_daemons_side_loads_no_torch():
    script = """
import sys
from attestor.daemon import identity
from attestor.devices import discovery
from attestor.harness import supervisor
from attestor.problems import library
library.shipped(), discovery.detect(), identity.harness_files()
assert not {"torch", "cuda", "numpy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=PROJECT)
