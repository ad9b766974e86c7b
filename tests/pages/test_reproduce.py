"""`kledger reproduce`, through the real judge and sandbox on the CPU."""

import pytest

import ledger
from ledger import reproducing, wire
from ledger.core.canonical import canonical
from ledger.core.keys import PrivateKey
from ledger.importers import kernels
from ledger.records import samples
from ledger.records.kernel import Kernel
from tests.e2e.test_cpu import STEADY
from tests.support import examples
from tests.support.commands import kledger


@pytest.mark.parametrize(
    ("time", "outcome", "note_type"),
    [("100ms", "confirmed", "reproduced"), ("20ms", "differs", "could_not_reproduce")],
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


def test_a_problem_is_never_taken_from_the_ledger(lab, url):
    claim = lab.claim()
    done = kledger("reproduce", claim, "--ledger", url)
    assert (done.code, "never taken from the ledger" in done.err) == (1, True)
    done = kledger("reproduce", claim, "--problem", "prefixsum_v2", "--ledger", url)
    assert (done.code, "does not define" in done.err) == (1, True)


@pytest.mark.parametrize(
    "kernel",
    [
        Kernel.single(b"\xef\xbb\xbfx = 1\r\n"),
        Kernel({"a.cu": "// µ\r\n".encode(), "b/c.h": b""}, "a.cu::run", "cuda", True),
    ],
)
def test_the_attestor_reads_the_very_kernel_that_was_fetched(tmp_path, kernel):
    path = reproducing._write(kernel, tmp_path)
    assert kernels.read(path.read_bytes(), path.name)[0] == kernel


def test_many_samples_are_thinned_to_fit_a_note(lab):
    raw = samples.document(range(10**9, 10**9 + 20_000), [10**10] * 20_000, 5)
    tried = {"problem": "p", "case": 0, "timeNs": 10**9, "samples": raw}
    tried["environment"] = {"hardware": examples.H100, "software": {}}
    terms = reproducing._terms(tried, "confirmed")
    note = lab.sign(PrivateKey(), "note", lab.claim(), **terms)
    assert len(canonical(note.envelope.to_json())) < wire.MAX_REMARK_BYTES
    assert (terms["type"], "evenly spaced" in terms["body"]) == ("reproduced", True)
