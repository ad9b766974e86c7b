"""Granting, revoking and rotating keys, and what a thief of an old key can do."""

import shutil

import pytest

from ledger.core.canonical import sha256
from ledger.core.errors import Forbidden
from ledger.core.keys import PrivateKey
from ledger.local import keyfiles
from ledger.protocol.requests import CorrectionRequest
from ledger.records.batch import Batch
from ledger.records.entry import Stamp
from ledger.service.admin import rotation
from ledger.service.write import root_chain
from tests.support import examples, servers
from tests.support.commands import kledger
from tests.support.lab import HARNESS, PROBLEM
from tests.support.liar import Auditor, changed, entries, forge

GRANT = ("--operator", "alpha", "--hardware", "NVIDIA H100")
STAMP = Stamp("thief", "2026-01-01T00:00:00Z")


def proof_from(folder, ref):
    return kledger("proof", ref, "--ledger", folder).json


def test_revoking_takes_back_levels_from_a_position_and_retiring_does_not(lab, operator):
    attestor, early, late = lab.attestor(), lab.claim(), lab.claim()
    attestor.rerun(early)
    since = lab.size()
    attestor.rerun(late)
    key = str(attestor.key.public)
    assert operator("attestors", "retire", key[8:16]).ok["state"] == "retired"
    assert (lab.level(early), lab.level(late)) == ("verified", "verified")
    assert operator("attestors", "revoke", key, "--from", since).ok["voidFrom"] == since
    assert (lab.level(early), lab.level(late)) == ("verified", "reported")
    assert operator("attestors", "revoke", key).code == 0
    assert lab.level(early) == "reported"
    with servers.serving(lab.instance) as url:
        assert kledger("attestors", "--ledger", url, "--json").ok == operator("attestors").ok


def test_mistaken_grants_and_revocations_change_nothing(lab, operator):
    key = str(PrivateKey().public)
    assert operator("attestors", "grant", key, *GRANT).ok["state"] == "active"
    size = lab.size()
    for arguments, cause in (
        (("grant", key, *GRANT), "already has a grant"),
        (("grant", lab.instance.trust.log_key, *GRANT), "no other role"),
        (("grant", "ed25519:" + "00" * 32, *GRANT), "small order"),
        (("retire", key[:10]), "not one attestor's key"),
        (("revoke", key, "--from", size + 1), "has no entry"),
    ):
        result = operator("attestors", *arguments)
        assert (result.code, cause in result.err, lab.size()) == (1, True, size)


@pytest.mark.parametrize("role", ["root", "log", "registrar"])
def test_old_and_new_trust_files_and_proofs_work_across_rotations(lab, claim, operator, role):
    auditors, proofs = [Auditor(lab, "founding")], [lab.ledger.proof(claim)]
    assert auditors[0].audit().code == 0
    for turn in range(2):
        old = lab.instance.key(role).public
        assert operator("keys", "rotate", role).ok["replaced"] == [str(old)]
        assert lab.instance.key(role).public != old
        lab.attestor()
        lab.ledger.retract(lab.claim(), reason="signed by the registrar")
        auditors.append(Auditor(lab, f"after-{turn}"))
        proofs.append(lab.ledger.proof(claim))
    assert {a.verify(p).ok["level"] for a in auditors for p in proofs} == {"verified"}
    assert {a.audit().ok["entries"] for a in auditors} == {lab.size()}
    assert len(list((lab.path / "keys").iterdir())) == 3


def test_a_lost_log_key_is_replaced_by_the_root_alone(lab, auditor, operator):
    keyfiles.in_ledger(lab.path, "log").unlink()
    assert operator("keys", "rotate", "log").code == 0
    lab.add(examples.PROJECT)
    assert auditor.audit().ok["entries"] == lab.size()


def test_a_key_never_serves_twice(lab, operator):
    used = [lab.instance.key("root"), lab.attestor().key]
    assert operator("keys", "rotate", "root").code == 0
    for offer in map(rotation.offer, [*used, lab.instance.key("root")]):
        assert "needs a new key" in operator("keys", "rotate", "root", "--to", offer).err


def test_the_root_passes_only_to_a_key_that_has_shown_it_can_sign(lab, operator, tmp_path):
    key = kledger("keys", "generate", tmp_path / "next.pem", "--json").ok["key"]
    offer, size = kledger("keys", "offer", tmp_path / "next.pem").out, lab.size()
    mistyped = offer.replace(key, str(PrivateKey().public))
    for wrong in (key, mistyped, offer[:-9], ""):
        assert (operator("keys", "rotate", "root", "--to", wrong).code, lab.size()) == (1, size)
    assert operator("keys", "rotate", "log", "--to", offer).code == 2
    assert operator("keys", "rotate", "root", "--to", offer).ok["key"] == key
    assert not keyfiles.in_ledger(lab.path, "root").exists()
    assert "name it with --to" in operator("keys", "rotate", "root").err


def test_the_thief_of_an_old_log_key_cannot_extend_the_log(lab, claim, auditor, operator):
    stolen, before = lab.instance.key("log"), entries(lab)
    assert operator("keys", "rotate", "log").code == 0
    informed, padding = Auditor(lab, "informed"), (STAMP.blob(b"x"), None)
    lab.instance.blobs.put(b"x")
    hiding = forge(lab, [*before, padding], key=stolen)
    assert auditor.verify(proof_from(hiding, claim)).code == 0  # An old trust file cannot know.
    assert "pinned at entry" in informed.verify(proof_from(hiding, claim)).err
    assert "pinned at entry" in informed.catches(hiding)
    assert "which is pinned" in informed.catches(forge(lab, before, "frozen", key=stolen))
    showing = forge(lab, entries(lab), "showing", key=stolen)
    assert "not signed by the trusted key" in auditor.catches(showing)


def test_proofs_under_a_stolen_log_key_count_only_once_they_are_found_in_the_log(
    lab, claim, operator
):
    honest, stolen = lab.ledger.proof(claim), lab.instance.key("log")
    rewritten = [(changed(e, at=STAMP.at) if body else e, body) for e, body in entries(lab)]
    forged = proof_from(forge(lab, rewritten, key=stolen), claim)
    assert operator("keys", "rotate", "log", "--compromised").code == 0
    informed = Auditor(lab)
    assert [informed.verify(proof).code for proof in (honest, forged)] == [3, 3]
    assert informed.verify(lab.ledger.proof(claim)).code == 0
    assert informed.verify(honest, lab.path).ok["level"] == "verified"
    assert informed.verify(forged, lab.path).json["problems"][0].startswith("fork")


@pytest.mark.parametrize("dropped", [0, 2])
def test_the_thief_of_an_old_root_key_can_say_nothing_new(lab, auditor, operator, dropped):
    stolen, own = lab.instance.key("root"), PrivateKey()
    before = [*entries(lab)]
    chain = [entry.digest for entry, _ in before if entry.topic == "root"]
    before = before[: len(before) - dropped]
    assert operator("keys", "rotate", "root").code == 0
    terms = {"role": "log", "key": str(own.public), "previous": chain[-2 if dropped else -1]}
    said = lab.sign(stolen, "rotation", root_chain.key_subject(own.public), **terms)
    forged = forge(lab, [*before, (STAMP.statement(said), said.body)], key=own)
    proof = proof_from(forged, examples.OPERATION.digest)
    # An old trust file knows only of a fork that drops what it pins.
    assert auditor.verify(proof).code == (1 if dropped else 0)
    assert "the trust file pins" in Auditor(lab, "informed").verify(proof).err
    terms["previous"] = entries(lab)[-1][0].digest
    late = lab.sign(stolen, "rotation", root_chain.key_subject(own.public), **terms)
    with pytest.raises(Forbidden, match="not by the trusted root key"):
        lab.backend.publish(Batch(statements=[late]))


def test_a_new_trust_file_refuses_a_proof_that_leaves_out_a_revocation(lab, auditor):
    made, attestor = lab.claim(), lab.attestor()
    attestor.rerun(made)
    honest = lab.ledger.proof(made)
    lab.revoke(attestor, voidFrom=0)
    proof = lab.ledger.proof(made)
    proof |= {
        "entries": proof["entries"][:-1],
        "verdict": honest["verdict"],
        "blobs": honest["blobs"],
    }
    assert auditor.verify(proof).ok["level"] == "verified"
    assert "pinned at entry" in Auditor(lab, "informed").verify(proof).err


def test_a_stolen_registrars_retractions_are_void(lab, claim, operator):
    since = lab.size()
    lab.ledger.retract(claim, reason="by a thief")
    assert operator("keys", "rotate", "registrar", "--compromised", "--from", since).code == 0
    assert lab.ledger.show(claim)["lifecycle"] == "active"


@pytest.mark.parametrize("is_known_stolen", [False, True])
def test_a_theft_reaches_back_to_a_registrar_that_was_replaced(lab, operator, is_known_stolen):
    honest, forged = lab.claim(), lab.claim()
    lab.ledger.retract(honest, reason="by its author")
    since = lab.size()
    lab.ledger.retract(forged, reason="by a thief")
    first = ("--compromised", "--from", lab.size()) if is_known_stolen else ()
    rotate = "keys", "rotate", "registrar"
    for flags, lifecycle in (
        (first, "retracted"),
        (["--compromised"], "retracted"),
        (["--compromised", "--from", since], "active"),
    ):
        assert operator(*rotate, *flags).code == 0
        assert [lab.verified(ref)["lifecycle"] for ref in (honest, forged)] == [
            "retracted",
            lifecycle,
        ]


def test_a_server_follows_a_registrar_that_another_rotated(lab, claim, operator, tmp_path):
    assert operator("keys", "stage", "registrar").code == 0
    shutil.copytree(lab.path / "keys", tmp_path / "keys")
    assert operator("keys", "rotate", "registrar").code == 0
    shutil.copytree(tmp_path / "keys", lab.path / "keys", dirs_exist_ok=True)
    lab.ledger.retract(claim, reason="signed with the staged key")
    assert lab.ledger.show(claim)["lifecycle"] == "retracted"


def test_a_file_that_was_taken_down_stops_no_later_admission(lab):
    for offer in (PROBLEM, HARNESS):
        for data in offer.files.values():
            lab.backend.correct(CorrectionRequest("takedown", sha256(data), "court order"))
    assert lab.admit([PROBLEM], HARNESS) == []


def test_a_rotation_in_doubt_changes_nothing(lab, operator):
    size = lab.size()
    assert operator("keys", "rotate", "registrar", "--from", 0).code == 2
    for key in (PrivateKey(), PrivateKey()):
        keyfiles.create(keyfiles.staged(lab.path, "log", key.public), key=key)
    assert ("several new keys" in operator("keys", "rotate", "log").err, lab.size()) == (True, size)


def test_a_grant_is_not_ended_twice(lab, operator):
    key = lab.attestor().key.public
    assert operator("attestors", "revoke", key).code == 0
    assert "already compromised" in operator("attestors", "retire", key).err
    assert "already void" in operator("attestors", "revoke", key).err
