"""Whatever a worker sends, the judge gives a status, and in time."""

import socket
import struct
import threading
import time

import pytest

from attestor.failure import Failure
from attestor.harness.judge.channel import Channel
from attestor.harness.task import Limits
from attestor.harness.worker.messages import Call


def framed(body):
    return struct.pack("<I", len(body)) + body


def heard(*parts):
    """What the judge makes of these bytes, sent a moment apart."""
    judge, worker = socket.socketpair()

    def speak():
        for part in parts:
            worker.sendall(part)
            time.sleep(0.05 if len(parts) > 1 else 0)

    with judge, worker:
        speaker = threading.Thread(target=speak)
        speaker.start()
        with pytest.raises(Failure) as caught:
            Channel(judge, Limits(build_s=0.3 if len(parts) > 1 else 30)).ask(Call(1))
        speaker.join()
    return caught.value


@pytest.mark.parametrize(
    "data",
    [
        struct.pack("<I", 2**31),
        framed(b"[]"),
        framed(b"\xff\xfe\xfd"),
        framed(b"[" * 16_000),
        framed(b'{"status": ["passed"]}'),
        framed(b'{"reading": [1.5]}'),
        framed(b'{"a": ' + b"9" * 5000 + b"}"),
    ],
    ids=["too long", "no object", "no text", "too deep", "odd status", "odd time", "huge number"],
)
def test_malformed_replies_are_the_workers_fault(data):
    assert heard(data).status == "suspected_reward_hack"


def test_a_descriptor_that_a_worker_left_unread_goes_with_the_channel():
    (judge, worker), (ours, theirs) = socket.socketpair(), socket.socketpair()
    with worker, theirs:
        socket.send_fds(worker, [b"x"], [theirs.fileno()])
    Channel(judge, Limits()).close()
    with ours:
        assert ours.recv(1, socket.MSG_DONTWAIT) == b""


def test_a_reply_cannot_be_dripped_past_its_deadline():
    assert heard(*(bytes([byte]) for byte in framed(b'{"slowly": true}'))).status == "timeout"


def test_a_channel_that_only_looks_readable_keeps_its_deadline():
    judge, worker = socket.socketpair()
    with judge, worker:
        try:
            worker.send(b"x", socket.MSG_OOB)
        except OSError:
            pytest.skip("this Linux has no urgent data on local sockets")
        with pytest.raises(Failure, match="not finished within"):
            Channel(judge, Limits(build_s=0.05)).ask(Call(1))
