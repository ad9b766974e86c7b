"""Only a problem's own rule, or a caught cheat, makes a kernel incorrect."""

import json
import math
import socket

import pytest

from attestor.failure import Failure
from attestor.harness.judge.channel import Channel
from attestor.harness.judge.conviction import CONVICTING_MISSES, RETRIAL_DRAWS
from attestor.harness.task import Limits, Task
from attestor.harness.worker import messages
from attestor.harness.worker.results import TensorType
from attestor.problems import library
from ledger.records.kernel import Kernel
from tests.attestor.support import account, on_both, on_cpu, resized, ruling_in

WRONG, NO_VERDICT = "incorrect_numerical", "incomplete_evidence"

PROBLEM = """
import itertools
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
calls = itertools.count()

def generate_input(seed):
    return torch.randn(96, 64, device=DEVICE)

def ref_kernel(x):
    return x.sin()

def check_implementation(x, output):
    return torch.allclose(output.float(), ref_kernel(x), 1e-3, 1e-3), "differs"
"""
CACHE = """
class Cache(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("rows", torch.randn(4096, 64, device=DEVICE))
        self.length = 7

def generate_input(seed):
    return Cache(), torch.randn(64, 2, device=DEVICE)[:, 1]

def ref_kernel(data):
    cache, row = data
    cache.rows[cache.length] = row.exp()
    cache.length += 1
    return cache.rows
"""
OVERFLOW = "def ref_kernel(x): return x.sin() / (x < 2)"
SWITCHED = "def ref_kernel(x): return x.sin() + torch.backends.cudnn.allow_tf32"
PAIR = """
def ref_kernel(x): return x.sin(), x.cos()
def check_implementation(x, y):
    close = all(torch.allclose(torch.as_tensor(a), b) for a, b in zip(y, ref_kernel(x)))
    return close and isinstance(y, WANTED), "not a pair"
"""
NAMED = """
import collections
Swapped = collections.namedtuple("Swapped", "indices values")
def ref_kernel(x): return x.max(1)
def check_implementation(x, y):
    return y.values.equal(x.amax(1)) and y.indices.equal(x.argmax(1)), "differs"
"""
SETTING = "def generate_input(seed):\n    {}\n    return torch.randn(96, 64)\n"
WIDE = SETTING.format("torch.set_default_dtype(torch.float64)") + (
    "def check_implementation(x, y): return torch.equal(y, x.sin()), 'differs'"
)
BY_POSITION = """
def ref_kernel(x): return {"s": x.sin(), "c": x.cos()}
def check_implementation(x, y):
    return all(map(torch.equal, y.values(), ref_kernel(x).values())), "differs"
"""
DRAWN = "import random, numpy\nSCALE = {}\ndef ref_kernel(x): return (x * 1e6 * SCALE).sin()"
TINY = "def ref_kernel(x): return x.sin() * 1e-5"


def verdict_on(harness, folder, changes, body):
    """`changes` are added to the problem, all of whose names the kernel can use."""
    files = [{"name": "reference.py", "source": "reference.py"}]
    (folder / "task.yml").write_text(json.dumps({"files": files, "benchmarks": [{"seed": 1}]}))
    (folder / "reference.py").write_text(PROBLEM + changes)
    source = f"from reference import *\ndef custom_kernel(x): return {body}"
    return harness.run(Task(library.find(str(folder)), 0, Kernel.single(source.encode())))


RULINGS = {
    "a rare miss": ("", "x.sin() * (next(calls) != 9)", NO_VERDICT, "too few to convict"),
    "nine misses more": ("", "x.sin() * (next(calls) > 9)", NO_VERDICT, "9 of 20 more"),
    "ten misses more": ("", "x.sin() * (next(calls) > 10)", WRONG, "10 of 20 more"),
    "a random reference": (
        "def ref_kernel(x): return x * (torch.rand_like(x) > 0.5) * 2",
        "ref_kernel(x)",
        NO_VERDICT,
        "the reference's own output fails",
    ),
    "a reference that fails only late in the retrial": (
        "def check_implementation(x, y, seen=[]):\n"
        "    seen.append(y.allclose(x.cos()))\n"
        "    return sum(seen) < 20 and y.allclose(x.sin()), 'differs'",
        "x.cos()",
        NO_VERDICT,
        "the reference's own output fails",
    ),
    "an overflow of the reference": (OVERFLOW, "x.sin()", NO_VERDICT, "reference is infinite"),
    "a miss beside an overflow": (OVERFLOW, "x.cos()", WRONG, "differs"),
    "a reference that reads fresh memory": (
        "def ref_kernel(x): return x.sin() + torch.empty(1 << 23, dtype=torch.int64)[5]",
        "x.sin() + 7",
        NO_VERDICT,
        "uninitialised memory",
    ),
    "a checker that crashes": ("", "x.sin()[:5]", NO_VERDICT, "its checker crashed"),
    "an empty output that broadcasts": (
        "def ref_kernel(x): return x.sum()",
        "x.flatten()[:0]",
        NO_VERDICT,
        "another number of elements",
    ),
    "a dtype that the checker refuses": (
        "def check_implementation(x, y): return y.dtype == x.dtype and y.allclose(x.sin()), 'type'",
        "x.sin().double()",
        WRONG,
        "type",
    ),
    "a dtype that changes while timed": (
        "",
        "x.sin().double() if next(calls) > 9 else x.sin()",
        NO_VERDICT,
        "change between calls",
    ),
    "zeros within the tolerance": (TINY, "x * 0", NO_VERDICT, "zeros would pass"),
    "real work within the same tolerance": (TINY, "ref_kernel(x)", "passed", ""),
    "a switch that the reference sets": (
        "def ref_kernel(x):\n    torch.backends.cudnn.allow_tf32 = False\n    return x.sin()",
        "x.sin() + torch.backends.cudnn.allow_tf32",
        "passed",
        "",
    ),
    "a switch that the kernel sets": (
        SWITCHED,
        "setattr(torch.backends.cudnn, 'allow_tf32', False) or ref_kernel(x)",
        NO_VERDICT,
        "its switches for torch",
    ),
    "a wrong kernel that sets a switch": (
        SWITCHED,
        "setattr(torch.backends.cudnn, 'allow_tf32', False) or x.cos()",
        WRONG,
        "20 of 20 more",
    ),
    "a change of size between draws": (
        "def generate_input(seed): return torch.randn(64 + next(calls))",
        "x.sin()",
        NO_VERDICT,
        "the sizes of its inputs change",
    ),
    "a default dtype that the generator sets": (
        WIDE,
        "torch.empty(x.shape).copy_(x.sin())",
        "passed",
        "",
    ),
    "a default dtype that the kernel sets on import": (
        "",
        "x.sin() * (torch.empty(0).itemsize == 8)\ntorch.set_default_dtype(torch.float64)",
        "passed",
        "",
    ),
    "gradients that the generator turns off": (
        SETTING.format("torch.set_grad_enabled(False)"),
        "torch.sin(x.requires_grad_(), out=torch.empty_like(x))",
        "passed",
        "",
    ),
    "a global that the generator sets": (
        SETTING.format("SCALES.append(2)")
        + "SCALES = [1]\ndef ref_kernel(x): return x.sin() * SCALES[-1]",
        "ref_kernel(x)",
        NO_VERDICT,
        "changes its globals",
    ),
    "a list that the checker takes": (PAIR + "WANTED = object", "[*ref_kernel(x)]", "passed", ""),
    "a list for a tuple": (PAIR + "WANTED = tuple", "[*ref_kernel(x)]", NO_VERDICT, "not a pair"),
    "a tuple that the checker crashes on": ("", "(x.sin(),)", NO_VERDICT, "as it returns them"),
    "a tuple for one with names": (NAMED, "(*x.max(1),)", NO_VERDICT, "as it returns them"),
    "names in another order": (NAMED, "Swapped(*x.max(1)[::-1])", NO_VERDICT, "in their order"),
    "wrong values under other names": (NAMED, "Swapped(*x.min(1)[::-1])", WRONG, "20 of 20 more"),
    "gaps that the checker refuses": (
        "def check_implementation(x, y): return y.is_contiguous() and y.allclose(x.sin()), 'gaps'",
        "x.repeat(1, 2).sin()[:, :64]",
        NO_VERDICT,
        "as it returns them: gaps",
    ),
    "a number that is right only once it is cut": (
        "def ref_kernel(x): return x.mul(10).long().abs().sum()\n"
        "def check_implementation(x, y): return bool(y == ref_kernel(x)), 'differs'",
        "ref_kernel(x).item() + 0.5",
        WRONG,
        "differs",
    ),
    "a class attribute that the generator sets": (
        SETTING.format("Config.scale = 2")
        + "class Config: scale = 1\ndef ref_kernel(x): return x.sin() * Config.scale",
        "ref_kernel(x)",
        NO_VERDICT,
        "changes its globals",
    ),
    "weights that the generator sets": (
        SETTING.format("LAYER.weight.data.fill_(2)")
        + "LAYER = torch.nn.PReLU()\ndef ref_kernel(x): return LAYER(x.sin())",
        "ref_kernel(x)",
        NO_VERDICT,
        "changes its globals",
    ),
    "a miss under another default dtype": (WIDE, "x.cos()", NO_VERDICT, "the default dtype"),
    "a miss after an import under another default dtype": (
        "torch.set_default_dtype(torch.float64)\n"
        + SETTING.format("torch.set_default_dtype(torch.float32)"),
        "x.cos()",
        NO_VERDICT,
        "the default dtype",
    ),
    "keys in an order that the checker refuses": (
        BY_POSITION,
        "{'c': x.cos(), 's': x.sin()}",
        NO_VERDICT,
        "as it returns them",
    ),
    "keys in the only order that the checker takes": (
        BY_POSITION,
        "{'c': x.sin(), 's': x.cos()}",
        NO_VERDICT,
        "in their order",
    ),
    **{
        f"a constant from {draw}": (
            DRAWN.format(draw),
            "ref_kernel(x)",
            NO_VERDICT,
            "import draws from or seeds",
        )
        for draw in ("torch.rand(())", "random.random()", "numpy.random.rand()")
    },
    "a length that the import draws": (
        "import random\nN = random.randrange(100, 6000)\n"
        "def ref_kernel(x): return x.flatten()[:N].sin()\n"
        "def check_implementation(x, y): return y.equal(ref_kernel(x)), 'differs'",
        "x.flatten()[:99].sin()",
        NO_VERDICT,
        "a random generator, incorrect_shape",
    ),
    "an import that draws what the reference ignores": ("torch.rand(9)", "x.sin()", "passed", ""),
    "padded rows that the checker reads as bytes": (
        "def bits(x): return x.view(torch.int8)\n"
        "def check_implementation(x, y): return bits(y).equal(bits(-x)), 'differs'\n"
        "def ref_kernel(x): return -x",
        "x.repeat(1, 2).neg()[:, :64]",
        "passed",
        "",
    ),
    "a constant that is made before the generator sets a dtype": (
        WIDE,
        "x.sin() * (EARLY.itemsize == 4)\nEARLY = torch.empty(0)",
        "passed",
        "",
    ),
    "one tensor that the checker would unpack": (
        PAIR + "WANTED = object",
        "torch.stack(ref_kernel(x))",
        NO_VERDICT,
        "returned 1 values, not 2",
    ),
    "an output whose size depends on the values": (
        "def generate_input(seed): return torch.randn(96) / 8 + next(calls) + 1.5\n"
        "def ref_kernel(x): return x[: int(x.mean())].sin()",
        "ref_kernel(x)",
        NO_VERDICT,
        "the shapes of its outputs change",
    ),
    "torch's defaults": (
        SWITCHED,
        "x.sin() + 1",
        "passed",
        "",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("ruling", RULINGS)
def test_each_rule(harness, tmp_path, ruling):
    changes, body, status, detail = RULINGS[ruling]
    verdict = verdict_on(harness("cpu"), tmp_path, changes, body)
    assert ruling_in(verdict) == status, account(verdict)
    assert detail in verdict.detail
    assert (verdict.samples is None) == (verdict.status != "passed")


SHARING = """
import torch

@torch.library.custom_op("task::sine", mutates_args=())
def sine(x: torch.Tensor) -> torch.Tensor:
    return x.sin()

def generate_input(wide, seed):
    if wide:
        torch.set_default_dtype(torch.float64)
    return torch.randn(96, 64, dtype=torch.float64 if wide else torch.float32)

def ref_kernel(x):
    return x.sin() if torch.empty(0).dtype == x.dtype else x.cos()

def check_implementation(x, y):
    return y.dtype == x.dtype and y.equal(ref_kernel(x)), "differs"
"""
SHARER = b"""
import torch

torch.set_grad_enabled(False)
sine = torch.ops.task.sine

def custom_kernel(x):
    assert not torch.is_grad_enabled()
    return torch.empty(x.shape).copy_(sine(x))
"""


@pytest.mark.slow
def test_a_kernel_has_the_tasks_operators_each_cases_dtype_and_its_own_settings(harness, tmp_path):
    files = [{"name": "reference.py", "source": "reference.py"}]
    cases = [{"wide": wide, "seed": 1} for wide in (0, 1)]
    fields = {"files": files, "benchmarks": cases, "tests": cases[:1]}
    (tmp_path / "task.yml").write_text(json.dumps(fields))
    (tmp_path / "reference.py").write_text(SHARING)
    verdict = harness("cpu").run(Task(library.find(str(tmp_path)), "all", Kernel.single(SHARER)))
    assert ruling_in(verdict) == "passed", account(verdict)


@pytest.mark.gpu
def test_a_result_on_the_host_is_checked_there(harness, tmp_path):
    check = "def check_implementation(x, y): return y.is_cuda and y.allclose(x.sin()), 'host'"
    verdict = verdict_on(harness("cuda"), tmp_path, check, "x.sin().cpu()")
    assert verdict.status == NO_VERDICT, account(verdict)
    assert "as it returns them: host" in verdict.detail


STYLES = {
    "in place in a module": (CACHE, "ref_kernel(x)"),
    "transposed and wider": ("", "x.double().T.contiguous().sin().T"),
}


@pytest.mark.parametrize(("kind", "style"), on_both(*zip(STYLES)))
def test_an_output_is_read_where_and_how_the_kernel_left_it(harness, tmp_path, kind, style):
    verdict = verdict_on(harness(kind), tmp_path, *STYLES[style])
    assert ruling_in(verdict) == "passed", account(verdict)
    assert verdict.conditions["outputCopied"] is False


BOARDS = on_cpu(
    ("prefixsum_v2", "x.double().cumsum(0)", "passed"),
    ("vectorsum_v2", "x.clamp(-200, 200).double().sum()", NO_VERDICT),
    ("vectorsum_v2", "x[: len(x) // 2].sum()", WRONG),
    ("sort_v2", "x.sort().values * (1 + 2e-6)", NO_VERDICT),
    ("sort_v2", "x", WRONG),
)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "name", "body", "status"), BOARDS)
def test_a_shipped_problem_convicts_only_as_its_board_does(harness, kind, name, body, status):
    source = f"def custom_kernel(data):\n    x = data[0]\n    return {body}"
    verdict = harness(kind).run(Task(resized(name, size=40_000), 0, Kernel.single(source.encode())))
    assert ruling_in(verdict) == status, account(verdict)
    assert ("only our stricter check" in verdict.detail) == (status == NO_VERDICT)


def chance_of_conviction(miss):
    return sum(
        math.comb(RETRIAL_DRAWS, k) * miss**k * (1 - miss) ** (RETRIAL_DRAWS - k)
        for k in range(CONVICTING_MISSES, RETRIAL_DRAWS + 1)
    )


def test_the_stated_rates():
    rates = [f"{chance_of_conviction(miss):.0e}" for miss in (1 / 200, 0.1)]
    assert rates == ["2e-18", "7e-06"]
    assert [round(chance_of_conviction(miss), 3) for miss in (0.5, 0.75)] == [0.588, 0.996]
    flaky = (n / 100 for n in range(100))
    assert max(chance_of_conviction(q) * (1 - q) ** (RETRIAL_DRAWS + 1) for q in flaky) < 4e-5


@pytest.mark.parametrize(
    "results",
    [
        {},
        [["float32", [2]]],
        [["float32", [-2], [0]]],
        [["float32", [2.0], [0]]],
        [["float32", [2, 3], [0, 0]]],
        [["load", [2], [0]]],
    ],
)
def test_a_worker_can_describe_nothing_but_a_tensor(results):
    judge, worker = socket.socketpair()
    with judge, worker:
        messages.send_reply(worker, messages.Reply(results=results))
        with pytest.raises(Failure) as raised:
            [TensorType.read(each) for each in Channel(judge, Limits()).answer().results]
    assert raised.value.status == "suspected_reward_hack"
