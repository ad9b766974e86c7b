"""Mirrors and static exports of an honest ledger."""

import contextlib

import httpx

import ledger
from ledger.core.canonical import sha256
from ledger.core.keys import PrivateKey
from ledger.policy.corrections import WITHDRAWN
from ledger.protocol.requests import CorrectionRequest
from ledger.records.entry import StatementEntry
from ledger.service.instance import Instance
from tests.support import servers
from tests.support.commands import kledger
from tests.support.lab import Lab
from tests.support.liar import Auditor


def holds(folder, data):
    return any(data in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_mirror_serves_the_same_answers_and_takes_no_writes(lab, claim, auditor):
    folder = lab.folder / "mirror"
    with servers.serving(lab.instance) as url:
        assert auditor.mirror(url).ok["entries"] == lab.size()
        lab.attestor("beta").rerun(claim)
        assert 0 < auditor.mirror(url).ok["newEntries"] < 10
    with contextlib.closing(Instance.open(folder)) as copy, servers.serving(copy) as url:
        with ledger.connect(url) as remote:
            assert remote.show(claim) == lab.ledger.show(claim)
            assert auditor.verify(remote.proof(claim)).ok["level"] == "replicated"
        assert auditor.audit(url).ok["levels"]["replicated"] == 1
    assert kledger("fsck", "--ledger", folder).code == 0
    assert not (folder / "keys").exists()
    for command in (
        ("rerun", claim),
        ("retract", claim, "--reason", "x"),
        ("keys", "rotate", "log"),
    ):
        assert "read-only mirror" in kledger(*command, "--ledger", folder).err


def test_a_mirror_never_replaces_anything_else(lab, auditor, tmp_path):
    assert "not a mirror" in auditor.run("mirror", lab.path).err
    assert "neither an empty folder" in auditor.run("mirror", tmp_path).err
    with Lab(tmp_path / "other") as other:
        assert auditor.mirror(other.path).code == 1
        assert auditor.mirror().code == 0
        assert "another ledger" in Auditor(other).run("mirror", tmp_path / "mirror").err
        assert kledger("export-site", tmp_path / "site", "--ledger", other.path).code == 0
    assert "does not extend" in kledger("export-site", tmp_path / "site", "--ledger", lab.path).err
    (tmp_path / "www/log/content").mkdir(parents=True)
    assert "other files" in kledger("export-site", tmp_path / "www", "--ledger", lab.path).err


def test_every_copy_honours_a_takedown(lab, claim, auditor, export):
    document = b'{"unlawful": true}'
    lab.add(blobs=[document])
    note = lab.ledger.note(claim, type="reproduced", body="unlawful")["note"]
    unlawful = lab.ledger.blob(note), document
    for taken_down in (False, True):
        site = export()
        assert (auditor.mirror().code, auditor.audit(site).code) == (0, 0)
        for folder in (site, lab.folder / "mirror", auditor.state):
            assert holds(folder, document) != taken_down
        with ledger.connect(lab.folder / "mirror") as copy:
            assert copy.show(claim)["notes"][0]["hidden"] == taken_down
        for data in unlawful:
            lab.backend.correct(CorrectionRequest("takedown", sha256(data), "court order"))
    with contextlib.closing(Instance.open(lab.folder / "mirror")) as copy, copy.read() as tx:
        assert tx.log.find(StatementEntry, note).body is None
    assert auditor.audit(site, "--full").code == 0


def test_a_copy_that_still_has_an_erased_withdrawal_takes_the_next_one(lab, claim, auditor):
    key = PrivateKey()
    note = lab.sign(key, "note", claim, type="reproduced", body="A mistake.")
    terms = {"action": "hide", "reason": WITHDRAWN}
    first, second = (
        lab.sign(key, "correction", note.digest, **terms, issuedAt=f"2026-01-0{day}T00:00:00Z")
        for day in (1, 2)
    )
    lab.add(statements=[note])
    lab.add(statements=[first])
    assert (auditor.mirror().code, auditor.audit().code) == (0, 0)
    lab.backend.correct(CorrectionRequest("takedown", first.digest, "court order"))
    lab.add(statements=[second])
    done = auditor.mirror(), auditor.audit()
    assert [each.code for each in done] == [0, 0], done[0].out


def test_the_routes_follow_tlog_tiles(lab, auditor):
    size = lab.size()
    with servers.serving(lab.instance) as url, httpx.Client(base_url=url, trust_env=False) as http:
        checkpoint, tile = http.get("/log/checkpoint"), http.get(f"/log/tile/0/000.p/{size}")
        assert checkpoint.headers["content-type"] == "text/plain; charset=utf-8"
        assert checkpoint.headers["cache-control"] == "no-store"
        assert (len(tile.content), tile.headers["content-type"]) == (
            32 * size,
            "application/octet-stream",
        )
        assert "immutable" in tile.headers["cache-control"]
        absent = ["0/000", f"0/000.p/{size + 1}", "entries/000", "00/000.p/1", "1/000.p/1", "0/0"]
        absent += [
            "0/x000/000.p/1",
            "0/000.p/01",
            "0/000.p/0",
            f"{10**17}/000",
            "0/" + "x999/" * 9 + "999",
        ]
        assert {http.get(f"/log/tile/{path}").status_code for path in absent} == {404}
        assert http.get(f"/log/levels/{size + 1}/000.p/1").status_code == 404
    with servers.serving(lab.instance, closed=True) as url:
        result = auditor.audit(url)
        assert (result.code, "needs a token" in result.err) == (3, True)
