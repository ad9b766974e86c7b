"""Two kernels in turns."""

import dataclasses

import pytest

from attestor.daemon import tasks
from attestor.harness import alternation
from attestor.harness.task import Task
from attestor.harness.verdict import CaseVerdict, Samples, Sealed, Verdict
from attestor.problems import library
from ledger.records import ratios
from ledger.records.kernel import Kernel
from tests.attestor.support import CPU, GPU, HERE, account, processes, scans

OURS, THEIRS = Kernel.single(b"ours"), Kernel.single(b"theirs")


def verdict(found):
    """From a status, a case's time, or a list of a suite's times."""
    if isinstance(found, Verdict):
        return found
    made = Verdict("passed", "", "seed", "namespaces", {}, {})
    if isinstance(found, str):
        return dataclasses.replace(made, status=found, detail="why")
    if isinstance(found, int):
        return dataclasses.replace(made, samples=Samples([found], [found], 0))
    return dataclasses.replace(
        made, cases=[CaseVerdict("passed", samples=verdict(ns).samples) for ns in found]
    )


def alternate(ours, theirs, case=0):
    """The verdict when each kernel's turns go so, and the order of the turns."""
    order, left = [], {b"ours": iter(ours), b"theirs": iter(theirs)}

    def run(task):
        assert task.baseline is None
        (name,) = task.kernel.files.values()
        order.append(name.decode()[0])
        return verdict(next(left[name]))

    found = alternation.alternate(run, Task(scans(8, 9), case, OURS), THEIRS, lambda line: None)
    return found, "".join(order)


def test_each_goes_first_as_often_and_the_median_turn_is_the_verdict():
    found, order = alternate([14, 11, 16, 12, 15, 13], range(21, 27))
    assert order == "otto" * 3
    assert found.samples.time_ns == [14]
    assert found.rounds == [((14, 11, 16, 12, 15, 13), (21, 22, 23, 24, 25, 26))]


def test_a_suite_has_rounds_for_its_score_and_for_each_case():
    found, _ = alternate([[1, 10]] * 6, [[3, 20]] * 6, "all")
    assert found.rounds == [
        ((ours,) * 6, (theirs,) * 6) for ours, theirs in [(10, 20), (1, 3), (10, 20)]
    ]


@pytest.mark.parametrize("status", ["incorrect_numerical", "timeout", "incomplete_evidence"])
def test_one_turn_that_does_not_pass_is_the_kernels_verdict(status):
    found, order = alternate([5, 5, status], [5] * 6)
    assert (found.status, found.rounds, order) == (status, (), "ottoo")


def test_a_wrong_baseline_never_blames_the_kernel():
    found, _ = alternate([5] * 6, [5, "incorrect_numerical"])
    assert (found.status, found.rounds) == ("passed", ())
    assert found.detail == "the baseline could not be timed: incorrect_numerical: why"


HOG = b"""
import ctypes, os, time, torch

reading, writing = os.pipe()
if not os.fork():
    os.setsid()
    ctypes.CDLL(None).prctl(15, b"hog")  # Its name.
    os.write(writing, b"named")
    time.sleep(600)
os.read(reading, 5)

def run(x, weight, eps):
    time.sleep(0.02)
    for _ in range(10):  # A sealed time leaves the sleep out.
        scale = torch.rsqrt(x.float().square().mean(-1) + eps)
    return (x.float() * scale[:, None] * weight).to(x.dtype), scale
"""


@pytest.mark.slow
@pytest.mark.parametrize("kind", [CPU, GPU])
def test_nothing_of_a_kernel_lives_while_the_reference_is_timed(harness, monkeypatch, kind):
    monkeypatch.setattr(alternation, "ROUNDS", 2)
    problem, seen, turn = library.find(str(HERE / "rmsnorm")), set(), []
    kernel = Kernel({"hog.py": HOG}, "hog.py::run")

    def progress(line):
        if line.startswith("round"):
            turn[:] = line.split()[-1:]
        if line.startswith("timing") and "hog" in dict(processes().values()):
            seen.update(turn)

    task = Task(problem, 0, kernel, baseline=tasks.reference_kernel(problem))
    found = harness(kind).run(task, progress)
    assert found.rounds, account(found)
    assert seen == {"kernel"}
    assert ratios.speedup(*found.rounds[0])["ratioPpm"] < ratios.MILLION


def sealed(ns):
    replays = Sealed([ns], 2000, "plan")
    return dataclasses.replace(verdict(ns), samples=Samples([ns + 5], [ns], 0, sealed=replays))


def test_a_speed_up_is_of_sealed_times_only_if_every_turn_has_one():
    found, order = alternate([sealed(10)] * 6, [sealed(20)] * 6)
    assert (found.is_sealed, found.rounds, order) == (True, [((10,) * 4, (20,) * 4)], "otto" * 2)
    unsealed = sealed(20).without_sealed_times("it synchronises")
    found, _ = alternate([sealed(10)] * 6, [*[sealed(20)] * 3, unsealed, *[sealed(20)] * 2])
    assert (found.is_sealed, found.rounds) == (False, [((15,) * 6, (25,) * 6)])
    assert found.unsealed == "the baseline was not sealed: it synchronises"
