"""Ways of writing a kernel that its problem's makers accept."""

import numpy
import pytest
import torch

from attestor.harness.judge.inputs import Layout
from attestor.harness.task import Task
from attestor.harness.worker.results import TensorType, listed
from attestor.problems.case import load
from attestor.problems.library import find
from ledger.records.kernel import Kernel
from tests.attestor.support import account, resized, ruling_in

pytestmark = pytest.mark.slow

SCAN = "def run(x): return x.cumsum(0)\n"
SHARES_STATE = {
    "pkg/__init__.py": "",
    "pkg/main.py": "from . import state\nfrom pkg.glue import run\nstate.side = 0",
    "pkg/glue.py": "from pkg import state\ndef run(x): return x.cumsum(state.side)",
    "pkg/state.py": "",
}
SOLUTIONS = {
    "a file called solution": {"solution.py": "from helper import run", "helper.py": SCAN},
    "a package that shares state": SHARES_STATE,
    "relative imports at the top": {"main.py": "from .helper import run", "helper.py": SCAN},
    "a file named as its folder": {"scan/scan.py": SCAN, "other.py": ""},
    "a file named as a library": {"random.py": SCAN, "other.py": ""},
    "a file that it opens": {"main.py": f"open('tuning.json').close()\n{SCAN}", "tuning.json": ""},
    "an array": {"main.py": "import sys\nsys.stdout = 1\ndef run(x): return x.cumsum(0).numpy(),"},
}
KEEPS_ITS_WORK = """
import torch
kept = {{}}
def custom_kernel(data):
    x = data[0]
    if not (kept and {is_the_same}):
        kept.update(held={held}, at=x.data_ptr(), prepared=x.double())
    return kept["prepared"].cumsum(0).float()
"""


def run(harness, kernel, problem=None):
    return harness("cpu").run(Task(problem or resized("prefixsum_v2", size=1000), 0, kernel))


@pytest.mark.parametrize("files", SOLUTIONS.values(), ids=SOLUTIONS)
def test_a_solution_is_imported_as_its_makers_would(harness, files):
    entry = next(name for name in files if "__init__" not in name)
    kernel = Kernel({name: text.encode() for name, text in files.items()}, f"{entry}::run")
    assert ruling_in(verdict := run(harness, kernel)) == "passed", account(verdict)


@pytest.mark.parametrize(
    ("is_the_same", "held"),
    [
        ("kept['at'] == x.data_ptr()", "None"),
        ("torch.equal(kept['held'], x)", "x"),
        ("1 / (kept['at'] - x.data_ptr()) == 0", "x[:1]"),
    ],
    ids=["by address", "by value", "and raises"],
)
def test_a_kernel_that_takes_an_input_for_the_last_one_is_not_convicted(harness, is_the_same, held):
    source = KEEPS_ITS_WORK.format(is_the_same=is_the_same, held=held)
    verdict = run(harness, Kernel.single(source.encode()))
    assert verdict.status == "incomplete_evidence", account(verdict)


def test_a_numpy_scalar_takes_the_outputs_dtype():
    wanted = TensorType.contiguous(torch.zeros(()))
    case = Layout(load(resized("vectorsum_v2", size=64), 0).timed, "seed").command(recompile=False)
    assert listed(numpy.float64(1), case, [wanted])[0].dtype == torch.float32


def test_a_histogram_may_be_one_row(harness):
    source = b"def custom_kernel(data): return data[0].bincount(minlength=256)[None]"
    verdict = run(harness, Kernel.single(source), resized("histogram_v2", size=512, contention=10))
    assert ruling_in(verdict) == "passed", account(verdict)


def test_a_convolution_is_tested_only_on_shapes_of_its_board():
    shapes = [tuple(case.draw()[0].shape) for case in load(find("conv2d_v2"), 0).tests]
    assert shapes == [(2, 16, 32, 32), (2, 32, 64, 64)]


def test_a_wrong_kernel_is_convicted_though_it_keeps_its_latest_input(harness):
    source = b"kept = []\ndef custom_kernel(data):\n    kept[:] = data\n    return data[0] + 1"
    assert (verdict := run(harness, Kernel.single(source))).status == "incorrect_numerical", (
        account(verdict)
    )
