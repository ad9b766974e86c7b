"""The replayer loads hostile device code, so it has a sandbox of its own."""

import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from attestor.failure import Failure
from attestor.harness.judge.channel import Channel
from attestor.harness.judge.server import ForkServer, Replayer
from attestor.harness.task import Limits
from attestor.harness.worker.messages import Call
from tests.attestor.support import PROJECT, descendants


def test_a_replayer_is_confined_and_its_faults_blame_no_kernel(device_of):
    before = descendants(os.getpid())
    with ExitStack() as running:
        running.callback((server := ForkServer(device_of("cpu"), "namespaces")).stop)
        running.callback((replayer := Replayer(server, Limits(), [])).stop)
        with pytest.raises(Failure, match="the replay failed") as failure:
            Channel(replayer.channel, Limits()).ask(Call(1))
        (pid,) = (pid for pid in descendants(os.getpid()) - before if not descendants(pid))
        process = Path(f"/proc/{pid}")
        for name in "mnt", "net", "pid", "ipc":
            assert (process / "ns" / name).readlink() != Path("/proc/self/ns", name).readlink()
        assert "CapEff:\t0000000000000000" in (process / "status").read_text()
        assert (process / "root/usr").exists()
        assert not Path(process, "root", *PROJECT.parts[1:], "ledger").exists()
    assert failure.value.status == "incomplete_evidence"
