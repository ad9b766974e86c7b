"""`submit --baseline`, while an attestor answers in another thread."""

import contextlib
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support import examples, reports, servers, speedups
from tests.support.commands import kledger
from tests.support.lab import SEALED
from tests.support.speedups import SLOWER


@pytest.fixture
def submit(lab, tmp_path):
    speedups.publish(lab)
    (tmp_path / "new.py").write_bytes(examples.CODE + b"# new\n")
    where = "--problem", "double", "--ledger", lab.path
    return lambda *flags: kledger("submit", tmp_path / "new.py", *where, *flags)


@contextlib.contextmanager
def answering(attestor, baseline_ns, found=None):
    def answer():
        lease = servers.until(lambda: attestor.desk.lease(attestor.offer), 30)
        speedups.answer(attestor, lease, baseline_ns, found)

    (thread := threading.Thread(target=answer)).start()
    yield
    thread.join()


@pytest.fixture
def answered(lab, submit):
    attestor = lab.attestor()

    def answered(baseline_ns, *flags, found=None):
        with answering(attestor, baseline_ns, found):
            return submit("--baseline", SLOWER.digest[7:19], "--timeout", 30, *flags)

    return answered


@pytest.mark.parametrize(
    ("baseline_ns", "found", "code"),
    [
        ([97_088] * 3, None, 0),
        ([97_080] * 3, None, 1),
        ([90_000, 100_000, 110_000], None, 3),
        ([], None, 3),
        ([], "incorrect_numerical", 1),
        ([], "compile_error", 1),
        ([], "incomplete_evidence", 3),
    ],
)
def test_only_the_whole_interval_decides_the_gate(answered, baseline_ns, found, code):
    done = answered(baseline_ns, "--max-slowdown", "3%", "--json", found=found)
    assert (done.code, done.json["gate"]) == (code, ["passed", "failed", None, "undecided"][code])


def test_a_baseline_far_below_its_sealed_time_fails_no_kernel(lab, answered):
    lab.trust_to_seal()
    attestor, sealed = lab.attestor(), reports.timed(100_000, sealed=[100_000])
    attestor.report(attestor.lease(SLOWER.digest), (speedups.CASE, sealed), protocol=SEALED)
    done = answered([75_000] * 3, "--max-slowdown", "3%", "--json")
    assert (done.code, done.json["gate"], done.json["speedup"]) == (3, "undecided", None)


def test_a_kernel_that_was_once_incorrect_does_not_pass_by_retrying(answered):
    assert answered([], "--max-slowdown", "3%", found="incorrect_numerical").code == 1
    assert answered([200_000] * 3, "--max-slowdown", "3%").code == 1


def test_a_claim_on_other_hardware_does_not_hide_a_failure_from_the_gate(lab, submit):
    claim = submit("--time", "100us", "--hardware", "L4", "--case", 1, "--json").ok["run"]
    flags = "--baseline", SLOWER.digest, "--max-slowdown", "3%", "--timeout", 30
    with answering(lab.attestor(), [], "incorrect_numerical"):
        done = kledger("rerun", claim, *flags, "--ledger", lab.path, "--json")
    assert (done.code, done.json["outcome"], done.json["gate"]) == (1, "other_hardware", "failed")


@pytest.mark.parametrize(("hardware", "case"), [("L4", 1), ("H100", 0)])
def test_a_claim_of_other_work_does_not_let_a_gate_pass_by_retrying(lab, submit, hardware, case):
    claim = submit("--time", "100us", "--hardware", hardware, "--case", case, "--json").ok["run"]
    flags = "--baseline", SLOWER.digest, "--max-slowdown", "3%", "--case", 1, "--timeout", 30
    attestor = lab.attestor()
    for baseline_ns, found in ([], "incorrect_numerical"), ([200_000] * 3, None):
        with answering(attestor, baseline_ns, found):
            done = kledger("rerun", claim, *flags, "--ledger", lab.path, "--json")
        assert lab.verified(done.json["run"])["disputed"]
        assert (done.code, done.json["gate"]) == (1, "failed")


def test_gating_a_revision_leaves_its_claim_alone(lab, submit):
    claimed = "--baseline", SLOWER.digest, "--speedup", "2x", "--hardware", "L4", "--json"
    revision = submit(*claimed).ok["implementation"]
    lab.add(examples.revision(), blobs=[examples.CODE])
    flags = "--baseline", examples.revision().digest, "--max-slowdown", "3%", "--timeout", 30
    with answering(lab.attestor(), [140_000] * 3):
        done = kledger("rerun", revision, *flags, "--ledger", lab.path, "--json")
    assert (done.code, done.json["claim"]) == (0, None)


def test_a_pull_request_is_told_why_its_kernel_failed(answered):
    said = answered([], "--max-slowdown", "3%", "--markdown", found="compile_error").out
    heading, *rest = filter(None, said.splitlines())
    assert heading.startswith("**Gate failed.")
    assert "compile_error" in said
    assert all(line.startswith("    ") for line in rest)


def test_a_claim_whose_rerun_is_refused_is_named(lab, submit):
    done = submit("--time", "1ms", "--hardware", "L4", "--rerun", "--on", "L4", "--json")
    assert (done.code, done.json["error"].split()[1:3]) == (1, ["is", "published,"])
    assert lab.ledger.show(done.json["error"].split()[0])["primary"]["value"] == 1_000_000


def test_a_second_author_is_told_who_has_the_credit(submit):
    assert submit("--author", "Ada", "--json").ok["warnings"] == []
    assert "stays credited to Ada" in submit("--author", "Bo", "--json").ok["warnings"][0]


def test_the_table_for_a_pull_request(answered):
    assert answered([140_000] * 3, "--max-slowdown", "3%", "--markdown").out.splitlines() == [
        "**Gate passed. The kernel is at most 3% slower than the baseline.**",
        "",
        "| Workload | Baseline | Kernel | Speed-up | 95% interval |",
        "| --- | --: | --: | --: | --: |",
        "| case 1 | 140 µs | 100 µs | 1.400× | 1.400× to 1.400× |",
    ]


@pytest.mark.parametrize(("claimed", "code"), [("1.4x", 0), ("2×", 1)])
def test_a_claimed_speedup_is_checked_on_the_only_hardware(lab, answered, claimed, code):
    done = answered([140_000] * 3, "--speedup", claimed, "--rerun", "--wait", "--json")
    assert (done.code, done.json["speedup"]["ratio"]) == (code, 1.4)
    assert "the only hardware that attestors have" in done.err
    assert lab.verified(done.json["run"])["level"] == ["verified", "reported"][code]


@pytest.mark.parametrize(("claimed", "code"), [("40us", 1), ("59us", 3)])
def test_a_time_too_short_to_confirm_a_claim_can_still_fail_it(lab, submit, claimed, code):
    lab.trust_to_seal()
    flags = "--time", claimed, "--hardware", "H100", "--rerun", "--wait", "--timeout", 30
    with answering(lab.attestor(), [], reports.timed(59_000)):
        done = submit(*flags, "--json")
    assert (done.code, bool(lab.verified(done.json["run"])["refuted"])) == (code, code == 1)


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        ("--max-slowdown 3%", 2, "go with --baseline"),
        ("--speedup 2x", 2, "goes with --baseline"),
        ("--baseline twice --max-slowdown 3", 2, "such as 3%"),
        ("--baseline twice --speedup 2x --max-slowdown 3%", 2, "not with --max-slowdown"),
        (f"--baseline {SLOWER.digest} --speedup 2x", 1, "pass --hardware"),
        (f"--baseline {examples.OPERATION.digest}", 1, "not a kernel for double"),
        ("--baseline nothing", 1, "the baseline: "),
        ("--baseline nothing --max-slowdown 3%", 3, "the baseline: "),
        ("--baseline reference", 1, "written to check answers"),
    ],
)
def test_what_cannot_be_asked_logs_nothing(lab, submit, flags, code, message):
    size, done = lab.size(), submit(*flags.split())
    assert (done.code, message in done.err, lab.size()) == (code, True, size), done.err


def test_the_actions_script_fails_a_slower_head_and_writes_the_summary(lab, url, tmp_path):
    for checkout in ("the base", "-head"):
        (tmp_path / checkout).mkdir()
        (tmp_path / checkout / "$(k).py").write_bytes(examples.CODE + f"# {checkout}".encode())
    folder = Path(__file__).parents[2] / "deploy/gate"
    action = YAML(typ="safe").load(folder / "action.yml")
    inputs = {name: terms.get("default", "") for name, terms in action["inputs"].items()}
    inputs |= {"ledger": url, "token": servers.token(lab.instance, "ci", "publish", "rerun")}
    inputs |= {"adapter": "$(k).py", "base": "the base", "head": "-head", "package": ""}
    inputs |= {"problem": "double", "case": "1", "timeout": "30"}
    (step,) = action["runs"]["steps"]
    env = {name: inputs[re.search(r"inputs\.(\S+)", text)[1]] for name, text in step["env"].items()}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env["GITHUB_STEP_SUMMARY"] = str(tmp_path / "summary.md")
    with answering(lab.attestor(), [90_000] * 3):
        done = subprocess.run([folder / "gate.sh"], env=os.environ | env, cwd=tmp_path)
    assert done.returncode == 1
    assert "| case 1 | 90 µs | 100 µs | 0.900× |" in (tmp_path / "summary.md").read_text()
