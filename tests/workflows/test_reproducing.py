"""`kledger reproduce`, through the real judge and sandbox on the CPU."""

import dataclasses
import shutil

import pytest

import ledger
from attestor.cli import describe
from attestor.problems import library
from attestor.problems.problem import DIALECT_FILE
from ledger.core.canonical import canonical
from ledger.core.errors import Invalid
from ledger.core.keys import PrivateKey
from ledger.importers import kernels
from ledger.local import attestor_command
from ledger.policy.trial import Trial
from ledger.protocol import wire
from ledger.records import samples
from ledger.records.admissions import ProblemOffer
from ledger.records.kernel import CompileOptions, Kernel
from ledger.service.embedded import EmbeddedBackend
from ledger.workflows import reproducing
from ledger.workflows.fetching import source_of
from tests.attestor.problems.definitions import RULES
from tests.e2e.test_cpu import STEADY
from tests.service.admin.test_binding import claim_on_board
from tests.service.read.test_coverage import on_a_twin_case, on_an_unbound_case
from tests.support import boards, examples
from tests.support.commands import kledger
from tests.support.lab import HARNESS, PROBLEM
from tests.support.reports import timed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("time", "outcome", "note_type"),
    [("108ms", "confirmed", "reproduced"), ("20ms", "differs", "could_not_reproduce")],
)
def test_a_reader_files_a_signed_note_that_changes_nothing(
    tmp_path, monkeypatch, time, outcome, note_type
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "steady.py").write_text(STEADY)
    assert kledger("init").code == 0
    claimed = ("--case", 0, "--time", time, "--hardware", "local", "--json")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    claim = kledger("submit", "steady.py", *claimed).ok["run"]
    filed = kledger("reproduce", claim, "--device", "cpu", "--json").ok
    assert (filed["outcome"], filed["type"]) == (outcome, note_type)
    with ledger.connect() as held:
        view = held.show(claim)
    (note,) = view["notes"]
    assert (view["evidence"]["level"], view["reruns"]) == ("reported", [])
    assert (note["type"], note["signer"]) == (note_type, filed["signer"])
    assert note["observedNs"] == samples.mean(filed["samples"]["timeNs"]) >= 100_000_000
    assert (note["sampleCount"] > 1, note["vouchedFor"]) == (True, None)
    assert note["environment"]["hardware"]["product"] == view["hardware"]
    assert kledger("withdraw", filed["note"]).code == 0


def test_a_problem_that_was_named_must_be_the_records(lab, url):
    done = kledger("reproduce", lab.claim(), "--problem", "prefixsum_v2", "--ledger", url)
    assert (done.code, "does not define" in done.err) == (1, True)


@pytest.mark.usefixtures("wrong_trial")
def test_a_reader_may_name_the_folder_that_release_0_1_0_admitted(lab, tmp_path):
    folder = shutil.copytree(RULES / "twin-workloads", tmp_path / "problem")
    workloads = folder / "workload.jsonl"
    first, second = workloads.read_text().splitlines()
    workloads.write_text(first)
    files = {n: data for n, data in library.find(str(folder)).files.items() if n != DIALECT_FILE}
    lab.admit([old := ProblemOffer.parse(describe.offer(library.from_files(files)))])
    revision = examples.revision(operation={"specDigest": old.operation.digest})
    claim = lab.claim(revision=revision, workloadDigest=old.cases[0].digest)
    named = reproducing.Choices(str(folder))
    assert reproducing.reproduce(lab.backend, claim, named, print).outcome == "incorrect"
    workloads.write_text(second)
    with pytest.raises(Invalid, match="does not define"):
        reproducing.reproduce(lab.backend, claim, named, print)


def test_the_ledgers_problem_is_checked_against_the_root_chain(lab):
    class Meddling(EmbeddedBackend):
        def blob(self, digest):
            data = super().blob(digest)
            return b"# thrice\n" if data == PROBLEM.files["reference.py"] else data

    claim = lab.claim()
    with pytest.raises(Invalid, match="other bytes"):
        reproducing.reproduce(Meddling(lab.instance), claim, reproducing.Choices(), print)
    stranger = dataclasses.replace(lab.instance.trust, root_key=PrivateKey().public)
    with pytest.raises(Invalid, match="not by the trusted root key"):
        reproducing.reproduce(lab.backend, claim, reproducing.Choices(trust=stranger), print)
    lab.root_says("withdrawal", PROBLEM.digest, reason="broken")
    with pytest.raises(Invalid, match="neither this release nor the ledger"):
        reproducing.reproduce(lab.backend, claim, reproducing.Choices(), print)


@pytest.mark.parametrize(
    "kernel",
    [
        Kernel.single(b"\xef\xbb\xbfx = 1\r\n"),
        Kernel({"a.cu": "// µ\r\n".encode(), "b/c.h": b""}, "a.cu::run", "cuda", True),
        Kernel({"a.cu": b""}, "a.cu::run", "cuda", False, CompileOptions(("-O1",), (), ("-lm",))),
    ],
)
def test_the_attestor_reads_the_very_kernel_that_was_fetched(tmp_path, kernel):
    path = reproducing._write(kernel, tmp_path)
    assert kernels.read(path.read_bytes(), path.name)[0] == kernel


@pytest.mark.parametrize(
    ("board", "status", "outcome"),
    [
        ("halve", "incorrect_numerical", "incorrect"),
        ("halve", "runtime_error", "failed"),
        ("other", "incorrect_numerical", "not_comparable"),
        ("other", "runtime_error", "not_comparable"),
    ],
)
def test_a_claim_of_another_board_is_not_said_to_be_wrong(lab, board, status, outcome):
    boards.catalogue(lab, boards.SUITE)
    boards.admit(lab, boards.HALVE)
    source = source_of(lab.backend, claim_on_board(lab, board))
    with lab.instance.read() as tx:
        problem = (authority := tx.facts.authority).problems[boards.HALVE.digest]
        wrong = Trial(status, problem, problem.suite, examples.H100)
        assert reproducing._outcome(lab.backend, authority, source, wrong) == outcome


@pytest.mark.parametrize(("case", "outcome"), [(0, "not_comparable"), (1, "failed")])
def test_a_failure_on_another_case_is_not_held_against_a_claim(lab, case, outcome):
    source = source_of(lab.backend, lab.claim())
    with lab.instance.read() as tx:
        problem = (authority := tx.facts.authority).problems[PROBLEM.digest]
        crashed = Trial("runtime_error", problem, problem.case(case), examples.H100)
        assert reproducing._outcome(lab.backend, authority, source, crashed) == outcome


def test_many_samples_are_thinned_to_fit_a_note(lab):
    raw = samples.document(range(10**9, 10**9 + 20_000), [10**10] * 20_000, 5)
    tried = {"problem": "p", "case": 0, "timeNs": 10**9, "samples": raw}
    tried["environment"] = {"hardware": examples.H100, "software": {}}
    terms = reproducing._note(tried, "confirmed", 2).to_json()
    note = lab.sign(PrivateKey(), "note", lab.claim(), **terms)
    assert len(canonical(note.envelope.to_json())) < wire.MAX_REMARK_BYTES
    assert (terms["type"], "evenly spaced" in terms["body"]) == ("reproduced", True)


@pytest.mark.parametrize(
    ("lab", "claimed_us", "raw", "device", "outcome"),
    [
        (2, 20, timed(20_000), "GPU-1", "not_comparable"),
        (2, 200, timed(20_000), "GPU-1", "not_comparable"),
        (2, 10, timed(20_000), "GPU-1", "differs"),
        (2, 60, timed(60_000), "GPU-1", "confirmed"),
        (2, 20, timed(20_000, sealed=[18_000]), "GPU-1", "confirmed"),
        (2, 20, timed(20_000), "CPU-1", "confirmed"),
        (1, 20, timed(20_000), "GPU-1", "confirmed"),
        (2, 1, timed(1), "CPU-1", "not_comparable"),
        (2, 20, timed(1, 1, 60_000), "CPU-1", "not_comparable"),
        (2, 1, timed(1, 1, 60_000), "GPU-1", "not_comparable"),
        (2, 20, timed(20_000, sealed=[1]), "GPU-1", "not_comparable"),
        (1, 1, timed(1), "CPU-1", "confirmed"),
    ],
    indirect=["lab"],
)
def test_under_policy_2_a_trial_that_is_too_short_confirms_nothing(
    lab, claimed_us, raw, device, outcome
):
    source = source_of(lab.backend, lab.claim(1000 * claimed_us))
    tried = {"status": "passed", "samples": raw, "cache": "cold", "smClockMhz": None}
    tried |= {"device": device, "environment": {"hardware": examples.H100}}
    with lab.instance.read() as tx:
        problem = (authority := tx.facts.authority).problems[PROBLEM.digest]
        trial = reproducing._trial(tried, problem, source.run.workload, authority)
        assert reproducing._outcome(lab.backend, authority, source, trial) == outcome


@pytest.fixture
def wrong_trial(monkeypatch):
    """The reader's trial finds wrong output on whichever case it is given."""

    def tried(_kernel, _files, flags):
        found = {"status": "incorrect_numerical", "timeNs": None, "problem": "p"}
        found |= {"case": int(flags[0].removeprefix("--case=")), "device": "GPU-1"}
        conditions = {"cache": "cold", "smClockMhz": None}
        return found | conditions | {"environment": {"hardware": examples.H100}}

    monkeypatch.setattr(reproducing, "_try", tried)


@pytest.mark.usefixtures("wrong_trial")
def test_a_kernel_is_not_said_to_be_wrong_on_a_case_that_its_board_never_had(lab):
    revision = lab.assess(on_an_unbound_case(lab)).record.revision
    with pytest.raises(Invalid, match="only some cases"):
        reproducing.reproduce(lab.backend, revision, reproducing.Choices(), print)
    bound = reproducing.reproduce(lab.backend, revision, reproducing.Choices(case=0), print)
    assert bound.outcome == "incorrect"


@pytest.mark.usefixtures("wrong_trial")
def test_a_claim_is_not_judged_on_a_twin_case(lab):
    claim = on_a_twin_case(lab)
    with pytest.raises(Invalid, match="under one digest"):
        reproducing.reproduce(lab.backend, claim, reproducing.Choices(), print)


@pytest.mark.usefixtures("wrong_trial")
def test_a_shipped_problem_that_is_void_judges_only_if_the_reader_names_it(lab, monkeypatch):
    monkeypatch.setattr(attestor_command, "offers", lambda _: ([PROBLEM], HARNESS))
    claim = lab.claim()
    lab.root_says("withdrawal", PROBLEM.digest, reason="Its reference is wrong.", void=True)
    with pytest.raises(Invalid, match="was made void"):
        reproducing.reproduce(lab.backend, claim, reproducing.Choices(), print)
    named = reproducing.reproduce(lab.backend, claim, reproducing.Choices("double"), print)
    assert named.outcome == "incorrect"
    lab.admit([mended := dataclasses.replace(PROBLEM, files={"reference.py": b"# mended\n"})])
    with lab.instance.read() as tx:
        source = source_of(lab.backend, claim)
        assert (
            reproducing._problem(lab.backend, tx.facts.authority, source, None)[1] == mended.files
        )
