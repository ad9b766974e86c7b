"""Device code that has found the replayer's own signals."""

import subprocess
import sys

import pytest

from tests.attestor.support import PROJECT

# It runs apart, since a context in the tests' own process would make every later job noisy.
ENDS_EARLY = """
import struct
from attestor.devices.cuda import player
from attestor.devices.cuda.graph import Graph
from attestor.devices.plan import Launch, Module
from attestor.devices.replay import Work
from attestor.devices.signals import GATE

PTX = b'''.version 7.0\\n.target sm_75\\n.address_size 64
.visible .entry ends(.param .u64 word) {
    .reg .u64 at;
    ld.param.u64 at, [word];
    st.volatile.global.u32 [at], 1;
    nanosleep.u32 500000;
}'''
replayer, one = player.CudaPlayer(), (1, 1, 1)
for word in 1000, player._ENDED:
    address = struct.pack("Q", replayer._ours._address + 4 * word)
    launch = Launch(0, "ends", address, one, one, (0, 0, 0), 0, -1, False)
    graph = Graph(Work([Module(PTX, {})], [launch], []))
    for _ in range(10):
        replayer._private.words[GATE] = 0
        replayer._ours.wait(GATE, 1)
        replayer._queue(graph)
        replayer._private.words[GATE] = 1
        replayer._watch()
    print("replayed")
"""


@pytest.mark.gpu
def test_a_forged_end_is_seen_twice(device_of):
    device_of("cuda")
    command = [sys.executable, "-c", ENDS_EARLY]
    done = subprocess.run(command, capture_output=True, text=True, cwd=PROJECT, timeout=100)
    assert done.stdout == "replayed\n", done.stderr
    assert done.stderr.endswith("its device code wrote to the replayer's signals\n")
