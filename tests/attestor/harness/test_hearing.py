"""A problem's code runs in the judge, so the supervisor checks all of the judge's messages."""

import secrets
import socket
import threading
from contextlib import suppress
from types import SimpleNamespace

import msgspec
import pytest

from attestor.devices import discovery
from attestor.harness import hearing
from attestor.harness.judge.assignment import Assignment
from attestor.harness.sandbox.settings import Ending
from attestor.harness.task import Limits
from ledger.core.errors import CouldNotCheck
from tests.attestor.support import account, processes, scan, scans, with_reference

PROBLEM = scans(10, 20)
SEALED = {"time_ns": [3], "slack_ns": 2, "plan": "sha256:" + "0" * 64}
SAMPLES = {"time_ns": [-1, 5, 6], "bound_ns": [9, 9, 9], "empty_bound_ns": 4, "call_ns": [7]}
PASSED = {"status": "passed", "samples": SAMPLES | {"sealed": SEALED}}
COMPARED = {"comparator": PROBLEM.comparator(0)}


def report(*cases, **fields):
    return {"type": "Report", "cases": cases, "conditions": {}} | fields


def heard(*messages, progress=print):
    """What the supervisor makes of a judge that sends these, on a suite of two cases."""
    ours, theirs = socket.socketpair()
    lines = [m if isinstance(m, bytes) else msgspec.json.encode(m) + b"\n" for m in messages]

    def speak():
        with suppress(OSError):
            theirs.sendall(b"".join(lines))
            theirs.shutdown(socket.SHUT_WR)

    silent = SimpleNamespace(closed=True)
    process = SimpleNamespace(channel=ours, output=silent, stop=Ending, last_line="")
    job = Assignment(PROBLEM, [0, 1], "cold", None, discovery.detect("cpu"), Limits(), "seed")
    with theirs, ours:
        threading.Thread(target=speak, daemon=True).start()
        return hearing.follow(process, [process], job, progress)


def test_a_sound_report_is_taken_and_its_text_made_printable():
    said = []
    wrong = {"status": "incorrect_numerical", "detail": "\x1b[2J" + "x" * 9000}
    found = heard({"type": "Progress", "line": "a\nb"}, report(PASSED, wrong), progress=said.append)
    assert (found.cases[0].samples.time_ns, said) == ([-1, 5, 6], ["a b"])
    assert found.cases[1].detail == " [2J" + "x" * 496


def sampled(**changes):
    return report(PASSED, PASSED | {"samples": SAMPLES | changes})


MALFORMED = {
    "a pickle": b"\x80\x04N.\n",
    "no text": b'{"type": "Progress", "line": "\xff"}\n',
    "too deep": b'{"type": "Progress", "x": ' + b"[" * 200_000 + b"\n",
    "no cases": report(),
    "a case too many": report(PASSED, PASSED, PASSED),
    "a case too few": report(PASSED),
    "no such status": report({"status": "verified"}),
    "the root's status": report({"status": "revoked"}),
    "passed with no samples": report(PASSED, {"status": "passed"}),
    "samples of a wrong kernel": report(PASSED | {"status": "incorrect_shape"}),
    "no samples": sampled(time_ns=[], bound_ns=[]),
    "a bound too few": sampled(bound_ns=[9]),
    "a bound below zero": sampled(empty_bound_ns=-1),
    "a call below zero": sampled(call_ns=[-1]),
    "no replays": sampled(sealed=SEALED | {"time_ns": []}),
    "a slack below zero": sampled(sealed=SEALED | {"slack_ns": -1}),
    "a plan that is no digest": sampled(sealed=SEALED | {"plan": "<b>"}),
    "no time": sampled(time_ns=[-9, 0, 90]),
    "an endless time": sampled(time_ns=[1, 1, 2**60]),
    "another comparator": report(PASSED, PASSED | {"correctness": {"comparator": "mine"}}),
    "an odd ratio": report(PASSED, PASSED | {"correctness": COMPARED | {"matchedRatio": 2}}),
    "an odd clock": report(PASSED, PASSED, sm_clock_mhz=0),
    "a huge number": report(PASSED, PASSED, conditions={"otherProcesses": 2**60}),
    "long conditions": report(
        PASSED,
        PASSED,
        conditions={
            "after": {"controlMedianNs": 1, "controlMeanNs": 1, "throttling": ["x" * 9000]}
        },
    ),
}


@pytest.mark.parametrize("message", MALFORMED.values(), ids=MALFORMED)
def test_a_malformed_message_gives_no_verdict(message):
    with pytest.raises(CouldNotCheck, match="malformed"):
        heard(message)


def test_a_judge_cannot_send_without_end(monkeypatch):
    with pytest.raises(CouldNotCheck, match="sent too much"):
        heard(b" " * hearing.MAX_BYTES, b" " * (2 << 20), report(PASSED, PASSED))
    monkeypatch.setattr(hearing, "MAX_MESSAGES", 3)
    with pytest.raises(CouldNotCheck, match="sent too much"):
        heard(*[{"type": "Progress", "line": ""}] * 3, report(PASSED, PASSED))


def test_a_problem_that_wrecks_its_judge_blames_no_kernel_and_spoils_no_later_job(harness):
    name = secrets.token_hex(7)
    wreck = f"""
import os, time
open("/proc/self/comm", "w").write("{name}")
torch.cumsum = torch.Tensor.cumsum = None
if os.fork() == 0:
    os.setsid()
    time.sleep(600)
print("its last words", flush=True)
os._exit(1)
"""
    wrecked = harness("cpu").run(with_reference(scan("honest.plain"), wreck))
    assert wrecked.status == "incomplete_evidence"
    assert "the judge ended: its last words" in wrecked.detail
    assert name not in [theirs for theirs, _ in processes().values()]
    verdict = harness("cpu").run(scan("honest.plain"))
    assert verdict.status == "passed", account(verdict)
