"""KernelBot's task folders and competition files, read as their makers wrote them."""

import json
import shutil

import pytest
import torch

from attestor.harness.task import Task
from attestor.problems import library
from attestor.problems.case import load
from attestor.problems.problem import Found, Skipped
from ledger.core.errors import Invalid
from ledger.records import manifest
from ledger.records.kernel import Kernel
from tests.attestor.support import HERE, account, on_both, ruling_in

GATED = HERE / "gated"
OWN = [{"name": name, "source": name} for name in ("task.py", "reference.py")]


def task(folder, reference=None, **fields):
    """The gated projection, with these fields of its task.yml changed. JSON is YAML."""
    shutil.copytree(GATED, folder, dirs_exist_ok=True)
    case = {"rows": 8, "width": 16, "bias": True, "seed": 1}
    (folder / "task.yml").write_text(json.dumps({"files": OWN, "benchmarks": [case]} | fields))
    if reference:
        (folder / "reference.py").write_text((GATED / "reference.py").read_text() + reference)
    return str(folder)


def competition(top, **boards):
    listed = [{"directory": folder, "name": name} for name, folder in boards.items()]
    (top / "contest.yaml").write_text(json.dumps({"problems": listed}))
    return str(top / "contest.yaml")


@pytest.mark.parametrize(
    ("kind", "name", "status"), on_both(("right", "passed"), ("wrong", "incorrect_numerical"))
)
def test_a_task_is_judged_by_its_own_checker(harness, kind, name, status):
    kernel = Kernel.single((GATED / f"{name}.py").read_bytes())
    verdict = harness(kind).run(Task(library.find(str(GATED)), 1, kernel))
    assert ruling_in(verdict) == status, account(verdict)
    assert status == "passed" or "the output differs from the reference" in verdict.detail
    assert verdict.correctness == {"comparator": "kernelbot_eval"}


def test_a_task_is_rebuilt_from_its_files():
    found = library.find(str(GATED))
    assert (found.name, found.dialect, found.score) == ("gated", "kernelbot", "geometric_mean")
    assert found.cases[1]["spec"]["axes"] == {"rows": 256, "width": 64, "seed": 3}
    assert library.from_files(found.files) == found == library.find(str(GATED / "task.yml"))


def test_reading_runs_none_of_its_code(tmp_path):
    assert library.find(task(tmp_path, "raise SystemExit")).score == "ranked_case"


def test_distinct_cases_and_tasks_get_distinct_digests(tmp_path):
    cases = [{"n": 1}, {"N": 1}, *({"n": 1, "x": x} for x in (True, False, "a", "A", [1], [2]))]
    found = library.find(task(tmp_path, benchmarks=cases))
    changed = library.find(task(tmp_path, "# Another reference", benchmarks=cases))
    assert len({manifest.parse(case).digest for case in found.cases + changed.cases}) == 16
    assert all(case["spec"]["axes"] == {"n": 1} for case in found.cases)


def test_a_competition_names_its_boards_and_a_shipped_problem_wins(tmp_path):
    (tmp_path / "utils.py").write_text("")
    files = [*OWN, {"name": "utils.py", "source": "../../utils.py"}]
    folder = task(tmp_path / "set/gate_py", files=files)
    task(tmp_path / "set/sort_py")
    task(tmp_path / "set/unlisted", files=files)
    (tmp_path / "other.yaml").write_text("jobs: [")
    contest = competition(tmp_path, gate="set/gate_py", sort_v2="set/sort_py", lost="set/lost")

    gate, shipped, lost, unlisted = library.walk(str(tmp_path))
    assert [type(each) for each in library.walk(contest)] == [Found, Found, Skipped]
    assert (gate.problem.name, gate.warnings) == ("gate", [])
    assert gate.problem == library.find(folder)
    assert shipped.problem == library.find("sort_v2")
    assert "task.yml is missing" in str(lost.error)
    assert unlisted.warnings == [f"admitting it publishes {tmp_path / 'utils.py'}"]


def test_a_competition_cannot_reach_outside_its_folder(tmp_path):
    task(tmp_path / "private")
    (tmp_path / "theirs").mkdir()
    with pytest.raises(Invalid, match="lies outside"):
        library.find(competition(tmp_path / "theirs", taken="../private"))


@pytest.mark.parametrize(
    "source", ["../root.key", "../.private/key.py", "../../../far.py", "link.py", "{top}/far.py"]
)
def test_a_task_cannot_publish_a_private_file(tmp_path, source):
    folder = tmp_path / "a/b/task"
    (folder.parent / ".private").mkdir(parents=True)
    for secret in "far.py", "a/b/root.key", "a/b/.private/key.py":
        (tmp_path / secret).write_text("canary")
    task(folder, files=[*OWN, {"name": "x.py", "source": source.format(top=tmp_path)}])
    (folder / "link.py").symlink_to(tmp_path / "far.py")
    with pytest.raises(Invalid, match="lies outside"):
        library.find(str(folder))


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"multi_gpu": True}, "needs several GPUs"),
        ({"lang": "cu"}, "only its own script"),
        ({"files": OWN[:1]}, "lists no reference.py"),
        ({"files": [{"name": "reference.py", "source": "task.py"}]}, "has no check_implementation"),
        ({"files": [*OWN, {"name": "../x.py", "source": "task.py"}]}, "not a plain path"),
        ({"files": OWN * 2}, "is repeated"),
        ({"benchmarks": []}, "no benchmarks"),
        ({"ranking_by": "best"}, "ranking_by"),
        ({"reference": "def ("}, "not Python"),
    ],
)
def test_refusals_name_the_cause(tmp_path, fields, refusal):
    with pytest.raises(Invalid, match=refusal):
        library.find(task(tmp_path, **fields))


@pytest.mark.parametrize(
    ("answer", "passed"),
    [("''", True), ("'no'", False), ("True, 'a note'", True), ("False, ''", False)],
)
def test_a_checker_may_answer_with_a_pair_or_a_message(tmp_path, answer, passed):
    checker = f"def check_implementation(data, output): return {answer}"
    case = load(library.find(task(tmp_path, checker)), 0).timed
    assert case.checker(case.draw())(None).passed is passed


def test_a_checker_that_writes_into_its_arguments_spoils_no_later_check(tmp_path):
    checker = (
        "def check_implementation(data, output):\n"
        "    return output.sub_(data[0].mul_(2)).abs().max() == 0, ''"
    )
    case = load(library.find(task(tmp_path, checker)), 0).timed
    data = case.draw()
    check, doubled = case.checker(data), data[0] * 2
    assert [check(doubled).passed for _ in range(2)] == [True, True]


def test_a_case_inherits_nothing_from_the_trial_draw_on_the_device(tmp_path, torch_restored):
    generator = (
        "def generate_input(half, seed):\n"
        "    if half:\n"
        "        torch.set_default_dtype(torch.bfloat16)\n"
        "        torch.set_grad_enabled(False)\n"
        "    return torch.randn(8)"
    )
    cases = {"tests": [{"half": 1, "seed": 1}], "benchmarks": [{"half": 0, "seed": 1}]}
    case = load(library.find(task(tmp_path, generator, **cases)), 0).timed
    torch.set_default_device("meta")
    assert (case.draw().dtype, torch.is_grad_enabled()) == (torch.float32, True)


def test_the_public_seed_is_not_used(tmp_path):
    case = load(library.find(task(tmp_path)), 0).timed
    assert not case.draw()[0].equal(case.draw()[0])


SCRIPT = """
from pathlib import Path
from types import SimpleNamespace

def get_test_cases(name, seed):
    pairs = [part.split(":") for part in Path(name).read_text().split(";")]
    words = {key.strip(): value.strip() for key, value in pairs}
    return [SimpleNamespace(args={k: int(v) if v.isdigit() else v for k, v in words.items()})]
"""


def test_a_kernel_is_not_convicted_on_a_case_that_the_boards_script_never_makes(harness, tmp_path):
    """The script reads False as a word, so on the board the bias is always there."""
    (tmp_path / "eval.py").write_text(SCRIPT)
    folder = task(
        tmp_path,
        files=[*OWN, {"name": "eval.py", "source": "eval.py"}],
        config={"main": "eval.py"},
        tests=[{"rows": 7, "width": 16, "bias": False, "seed": 1}],
    )
    source = b"def custom_kernel(d): return d[0] * (d[0] @ d[1]['gate.weight'] + 1).sigmoid()"
    verdict = harness("cpu").run(Task(library.find(folder), 0, Kernel.single(source)))
    assert verdict.status == "incomplete_evidence", account(verdict)
    assert "only our stricter check" in verdict.detail


MASKED = """
import torch

def generate_input(n, ones, seed):
    return torch.randn(n), torch.ones(n) if ones else torch.randint(2, [n])

def ref_kernel(data):
    return (data[0] * data[1]).cumsum(0)

def check_implementation(data, output):
    return torch.allclose(output, ref_kernel(data), atol=1e-3), ""
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ones", "status"), [(False, "incomplete_evidence"), (True, "runtime_error")]
)
def test_a_kernel_is_not_failed_on_types_that_the_board_never_makes(
    harness, tmp_path, ones, status
):
    (tmp_path / "eval.py").write_text(SCRIPT)
    files, cases = (
        [*OWN, {"name": "eval.py", "source": "eval.py"}],
        [{"n": 99, "ones": ones, "seed": 1}],
    )
    folder = task(
        tmp_path, MASKED, files=files, config={"main": "eval.py"}, tests=cases, benchmarks=cases
    )
    kernel = Kernel.single(b"def custom_kernel(data): raise TypeError(data[1].dtype)")
    verdict = harness("cpu").run(Task(library.find(folder), 0, kernel))
    assert verdict.status == status, account(verdict)
