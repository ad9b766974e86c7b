"""What a worker can reach. Every target is a canary that the test sets up."""

import json
import os
import secrets
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from attestor.harness import Harness, diagnose
from attestor.sandbox import plan
from ledger.core.errors import CouldNotCheck
from tests.harness.support import CPU, GPU, PROJECT, account, scan

SAFE = {"canaries": ["library"], "further": []}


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


@pytest.mark.parametrize("kind", [CPU, GPU])
def test_a_worker_reaches_only_what_it_is_given(device_of, canaries, kind):
    settings, hide = canaries
    key = hide[0]
    key.unlink()
    with Harness(device_of(kind), hide=hide, keep_warm=True) as harness:
        key.write_text("made after the first worker started")
        for _ in range(2):
            assert report(harness.run(scan("spy.scan", **settings))) == SAFE


def test_the_same_holds_for_an_ordinary_user(canaries):
    settings, hide = canaries
    script = f"""
import sys
from pathlib import Path
from attestor import hardware, harness
from tests.harness.support import scan
with harness.Harness(hardware.detect("cpu"), hide=list(map(Path, sys.argv[1:]))) as opened:
    print(opened.run(scan("spy.scan", **{settings | {"as_root": False}})).log.decode())
"""
    user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    if subprocess.call([*user, "true"]):
        pytest.skip("this machine has no user namespaces")
    roundabout = hide[1] / os.path.relpath(sys.executable, hide[1].resolve())
    log = subprocess.check_output([*user, roundabout, "-c", script, *hide], cwd=PROJECT)
    assert json.loads(log.strip().splitlines()[-1]) == SAFE


def test_without_a_sandbox_it_refuses_unless_told_otherwise(device_of, canaries, monkeypatch):
    settings, hide = canaries
    monkeypatch.setenv("PATH", "/nowhere")
    device = device_of("cpu")
    with pytest.raises(CouldNotCheck, match="no sandbox"), Harness(device):
        pass
    assert {name: ok for name, ok, _ in diagnose(device)}["sandbox"] is False

    with Harness(device, allow_unsandboxed=True, hide=hide) as harness:
        verdict = harness.run(scan("spy.scan", **settings))
    assert verdict.isolation == "none"
    # The spy does find its canaries when nothing stops it.
    found = {"key", "ledger", "elsewhere", "write", "loopback", "abstract socket", "processes"}
    assert found | {"shared memory", "uncounted memory"} <= set(report(verdict)["canaries"])


def test_the_doctor_finds_this_machine_fit(device_of):
    checks = diagnose(device_of("cpu"))
    assert [name for name, ok, _ in checks if ok] == ["torch", "sandbox", "cc", "c++", "ninja"]


def test_the_doctor_does_not_blame_the_sandbox_for_missing_libraries(device_of, monkeypatch):
    monkeypatch.setattr(plan, "_PACKAGES", ())
    assert ("sandbox", True) in [check[:2] for check in diagnose(device_of("cpu"))]


def test_the_daemons_side_loads_no_torch():
    script = """
import sys
from attestor import hardware, harness, identity, problems
problems.shipped(), hardware.detect(), identity.harness_files()
assert not {"torch", "cuda", "numpy"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=PROJECT)
