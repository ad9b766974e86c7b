"""Follows a judge through its job. It runs a problem's code, so all that it sends is hostile."""

import pickle
import re
import socket
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from multiprocessing.connection import wait

import msgspec

from attestor.harness.judge import assignment as said
from attestor.harness.judge.assignment import Assignment, Message, Report
from attestor.harness.judge.channel import printable
from attestor.harness.sandbox.launch import PATIENCE_S, Sandbox
from attestor.harness.verdict import CaseVerdict, Samples, Sealed
from ledger.core.canonical import canonical
from ledger.core.errors import CouldNotCheck, Invalid

JUDGE_S = 1800  # What the judge may spend on its own work, beyond waiting for the worker.
MAX_BYTES = 16 << 20
MAX_MESSAGES = 100_000
MAX_CONDITIONS_BYTES = 4 << 10
MAX_NS = 10**13

_NOT_ITS_TO_GIVE = ("revoked", "policy_violation")


def follow(
    judge: Sandbox,
    runners: Sequence[Sandbox],
    assignment: Assignment,
    progress: Callable[[str], None],
) -> Report:
    """Give a judge its job, and answer it until it reports. The first runner is the worker."""
    channel, device = judge.channel, assignment.device
    channel.settimeout(PATIENCE_S)
    socket.send_fds(channel, [b"w"], [runner.channel.fileno() for runner in runners])
    channel.sendall(pickle.dumps(assignment))
    seconds = len(runners) * assignment.limits.job_s + JUDGE_S
    lines = _lines(judge, runners, time.monotonic() + seconds)
    for _, line in zip(range(MAX_MESSAGES), lines, strict=False):
        match _parse(line):
            case said.Progress(text):
                progress(printable(text))
            case said.CountProcesses():
                channel.sendall(pickle.dumps(device.process_count()))
            case said.ReadSensors():
                channel.sendall(pickle.dumps(device.sensors()))
            case said.End(roles):
                for runner in runners:
                    if runner.role in roles:
                        runner.stop()
                channel.sendall(pickle.dumps(None))
            case Report() as report:
                return validated(report, assignment)
    raise CouldNotCheck("the judge sent too much")


def validated(report: Report, assignment: Assignment) -> Report:
    """The report, if it can be signed as a verdict on this job and on nothing more."""
    if fault := next(_faults(report, assignment), None):
        raise CouldNotCheck(f"the judge's report is malformed: {fault}")
    cases = [replace(case, detail=printable(case.detail)) for case in report.cases]
    return msgspec.structs.replace(report, cases=cases, unsealed=printable(report.unsealed))


def _lines(judge: Sandbox, runners: Sequence[Sandbox], deadline: float) -> Iterator[bytes]:
    """The judge's lines, until there are too many bytes. Every sandbox's output is drained."""
    printing, pending, room = [judge, *runners], b"", MAX_BYTES
    while room > 0:
        if (left := deadline - time.monotonic()) <= 0:
            raise CouldNotCheck("the judge did not finish")
        outputs = {each.output.fileno(): each for each in printing if not each.output.closed}
        ready = wait([judge.channel, *outputs], left)
        printing = [each for fd, each in outputs.items() if fd not in ready or each.drain()]
        if judge.channel in ready:
            if not (data := judge.channel.recv(1 << 20)):
                raise CouldNotCheck(_why_it_ended(judge))
            room -= len(data)
            *whole, pending = (pending + data).split(b"\n")
            yield from whole


def _why_it_ended(judge: Sandbox) -> str:
    if limit := judge.stop().limit:
        return f"the judge used {limit}"
    return f"the judge ended: {printable(judge.last_line) or 'it was killed, or it crashed'}"


def _parse(line: bytes) -> Message:
    try:
        message: Message = msgspec.json.decode(line, type=Message)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise CouldNotCheck(printable(f"the judge's message is malformed: {error}")) from error
    return message


def _faults(report: Report, assignment: Assignment) -> Iterator[str]:
    cases, asked = report.cases, assignment.cases
    if not 0 < len(cases) <= len(asked):
        yield "it has other cases than the job"
    if len(cases) < len(asked) and cases[-1].status == "passed":
        yield "it leaves out cases for no reason"
    for case, number in zip(cases, asked, strict=False):
        yield from _case_faults(case, assignment.problem.comparator(number))
    if report.sm_clock_mhz is not None and not 0 < report.sm_clock_mhz < 100_000:
        yield "no GPU has such a clock"
    try:
        canonical([case.correctness for case in cases])
        if len(canonical(report.conditions)) > MAX_CONDITIONS_BYTES:
            yield "its conditions are too long"
    except Invalid:
        yield "it has a number that cannot be signed"


def _case_faults(case: CaseVerdict, comparator: str) -> Iterator[str]:
    if case.status in _NOT_ITS_TO_GIVE:
        yield f"the status {case.status} is not its to give"
    if (case.status == "passed") != (case.samples is not None):
        yield "a case has samples if, and only if, it passed"
    if case.samples and not _are_calls(case.samples):
        yield "its samples are not times"
    if case.samples and case.samples.sealed and not _are_replays(case.samples.sealed):
        yield "its sealed samples are not times of a plan"
    if found := case.correctness:
        errors = found.get("maximumAbsoluteError", 0), found.get("maximumRelativeError", 0)
        in_range = min(errors) >= 0 and 0 <= found.get("matchedRatio", 1) <= 1
        if found["comparator"] != comparator or not in_range:
            yield "its errors are not those of the problem's comparator"


def _are_replays(sealed: Sealed) -> bool:
    is_digest = bool(re.fullmatch("sha256:[0-9a-f]{64}", sealed.plan))
    return is_digest and _are_times(sealed.time_ns, [sealed.slack_ns])


def _are_calls(samples: Samples) -> bool:
    durations = [*samples.bound_ns, samples.empty_bound_ns, *samples.call_ns]
    return len(samples.time_ns) == len(samples.bound_ns) and _are_times(samples.time_ns, durations)


def _are_times(times: Sequence[int], durations: Sequence[int]) -> bool:
    return (
        len(times) > 0
        and all(abs(ns) < MAX_NS for ns in times)
        and all(0 <= ns < MAX_NS for ns in durations)
        and min(statistics.fmean(times), statistics.median_high(times)) >= 1
    )
