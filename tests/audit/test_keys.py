import getpass
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ledger import cli, files, keyfiles
from ledger.core.canonical import sha256
from ledger.core.errors import CouldNotCheck, Forbidden, Invalid
from ledger.core.keys import PrivateKey
from ledger.records.admissions import HarnessOffer
from ledger.records.batch import Batch
from ledger.records.entry import Stamp
from ledger.service import airgap, root, rotation
from tests.support import examples, servers
from tests.support.commands import kledger
from tests.support.lab import HARNESS, PROBLEM
from tests.support.liar import Auditor, entries, forge

GRANT = ("--operator", "alpha", "--hardware", "NVIDIA H100")
STAMP = Stamp("thief", "2026-01-01T00:00:00Z")


def proof_from(folder, ref):
    return kledger("proof", ref, "--ledger", folder).json


@pytest.fixture
def passphrase(tmp_path, monkeypatch):
    (tmp_path / "passphrase").write_text("a long one, of course\r\n")
    monkeypatch.setenv(keyfiles.PASSPHRASE_FILE, str(tmp_path / "passphrase"))


@pytest.fixture
def offline(lab, tmp_path):
    """Moves the root key away, and gives a function that signs the one waiting request."""
    key = shutil.move(keyfiles.in_ledger(lab.path, "root"), tmp_path / "vault.pem")

    def sign(*flags):
        (request,) = (lab.path / airgap.REQUESTS).iterdir()
        return kledger("keys", "sign", request, "--key", key, *flags)

    return sign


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
    rewritten = [(e | {"at": STAMP.at} if body else e, body) for e, body in entries(lab)]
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
    chain = [entry["digest"] for entry, _ in before if entry.get("topic") == "root"]
    before = before[: len(before) - dropped]
    assert operator("keys", "rotate", "root").code == 0
    terms = {"role": "log", "key": str(own.public), "previous": chain[-2 if dropped else -1]}
    said = lab.sign(stolen, "rotation", root.key_subject(own.public), **terms)
    forged = forge(lab, [*before, (STAMP.statement(said), said.body)], key=own)
    proof = proof_from(forged, examples.OPERATION.digest)
    assert auditor.verify(proof).code == 0  # An old trust file cannot know.
    assert "the trust file pins" in Auditor(lab, "informed").verify(proof).err
    terms["previous"] = entries(lab)[-1][0]["digest"]
    late = lab.sign(stolen, "rotation", root.key_subject(own.public), **terms)
    with pytest.raises(Forbidden, match="not by the trusted root key"):
        lab.backend.publish(Batch(statements=[late]))


def test_a_new_trust_file_refuses_a_proof_that_leaves_out_a_revocation(lab, auditor):
    made, attestor = lab.claim(), lab.attestor()
    attestor.rerun(made)
    honest = lab.ledger.proof(made)
    lab.revoke(attestor, voidFrom=0)
    proof = lab.ledger.proof(made)
    proof |= {"entries": proof["entries"][:-1], "verdict": honest["verdict"]}
    assert auditor.verify(proof).ok["level"] == "verified"
    assert "pinned at entry" in Auditor(lab, "informed").verify(proof).err


def test_a_stolen_registrars_retractions_are_void(lab, claim, operator):
    since = lab.size()
    lab.ledger.retract(claim, reason="by a thief")
    assert operator("keys", "rotate", "registrar", "--compromised", "--from", since).code == 0
    assert lab.ledger.show(claim)["lifecycle"] == "active"


def test_a_server_follows_a_registrar_that_another_rotated(lab, claim, operator, tmp_path):
    assert operator("keys", "stage", "registrar").code == 0
    shutil.copytree(lab.path / "keys", tmp_path / "keys")
    assert operator("keys", "rotate", "registrar").code == 0
    shutil.copytree(tmp_path / "keys", lab.path / "keys", dirs_exist_ok=True)
    lab.ledger.retract(claim, reason="signed with the staged key")
    assert lab.ledger.show(claim)["lifecycle"] == "retracted"


def test_every_root_command_works_with_the_key_offline(lab, claim, auditor, operator, offline):
    key = str(PrivateKey().public)
    for command in (
        ("attestors", "grant", key, *GRANT),
        ("attestors", "revoke", key),
        ("keys", "rotate", "log"),
        ("keys", "rotate", "registrar"),
        ("keys", "rotate", "root", "--to", rotation.offer(PrivateKey())),
    ):
        size = lab.size()
        for _ in range(2):
            assert "root key is not here" in operator(*command).err
        assert lab.size() == size
        assert f'origin: "{lab.origin}"' in offline("--yes").err
        assert (operator(*command).code, lab.size() > size) == (0, True)
    assert auditor.audit().code == 0


def test_admissions_and_takedowns_wait_for_the_offline_root(lab, claim, offline):
    source, harness = sha256(examples.CODE), HarnessOffer(HARNESS.protocol, {"judge.py": b"# 2\n"})
    for act in (
        lambda: root.admit(lab.instance, [], harness),
        lambda: lab.backend.correct("takedown", source, "court order", None),
    ):
        with pytest.raises(Forbidden, match="nothing was changed"):
            act()
        assert lab.ledger.blob(source) == examples.CODE
        assert offline("--yes").code == 0
        assert act()
    with pytest.raises(Invalid, match="taken down"):
        lab.ledger.blob(source)


def test_a_file_that_was_taken_down_stops_no_later_admission(lab):
    for offer in (PROBLEM, HARNESS):
        for data in offer.files.values():
            lab.backend.correct("takedown", sha256(data), "court order", None)
    assert root.admit(lab.instance, [PROBLEM], HARNESS) == []


def test_an_offline_signature_serves_only_what_was_shown(lab, operator, offline, tmp_path):
    key = str(PrivateKey().public)
    assert "no other role" in operator("attestors", "grant", lab.instance.trust.log_key, *GRANT).err
    assert operator("attestors", "grant", key, *GRANT).code == 1
    (request,) = (lab.path / airgap.REQUESTS).iterdir()
    unsigned = request.read_text()
    assert (offline().code, request.read_text()) == (1, unsigned)
    wrong = keyfiles.in_ledger(lab.path, "log")
    assert "is for the root key" in kledger("keys", "sign", request, "--key", wrong, "--yes").err
    assert offline("--yes").code == 0
    assert (
        "root key is not here"
        in operator("attestors", "grant", key, *GRANT, "--isolation", "none").err
    )
    value = json.loads(request.read_text())
    value["statements"][0]["signatures"][0]["sig"] = "AAAA"
    request.write_text(json.dumps(value))
    refusal = operator("attestors", "grant", key, *GRANT).err
    assert ("is wrong" in refusal, request.name in refusal) == (True, True)


def test_the_offline_root_signs_only_its_own_chain(lab, tmp_path):
    key = keyfiles.in_ledger(lab.path, "root")
    note = lab.sign(keyfiles.load(key), "note", sha256(b""), type="reproduced", body="x")
    airgap.save(tmp_path / "request", [note])
    assert (
        "not of the root's chain"
        in kledger("keys", "sign", tmp_path / "request", "--key", key, "--yes").err
    )


def test_encrypted_keys_sign_stay_encrypted_and_are_never_printed(
    lab, operator, passphrase, tmp_path, monkeypatch
):
    path = keyfiles.in_ledger(lab.path, "log")
    secret = path.read_text().splitlines()[1]
    said = [kledger("keys", "encrypt", path), operator("keys")]
    lab.add(examples.PROJECT)
    said.append(operator("keys", "rotate", "log"))
    assert [result.code for result in said] == [0, 0, 0]
    assert (keyfiles.is_encrypted(path), path.stat().st_mode & 0o777) == (True, 0o600)
    assert secret not in str(said) + repr(lab.instance.key("log"))
    (tmp_path / "wrong").write_text("another")
    monkeypatch.setenv(keyfiles.PASSPHRASE_FILE, str(tmp_path / "wrong"))
    assert "passphrase is wrong" in operator("attestors", "grant", PrivateKey().public, *GRANT).err
    monkeypatch.delenv(keyfiles.PASSPHRASE_FILE)
    assert "needs a passphrase" in operator("attestors", "grant", PrivateKey().public, *GRANT).err


def test_openssl_opens_an_encrypted_key(tmp_path, passphrase):
    assert kledger("keys", "generate", tmp_path / "key.pem", "--encrypt").code == 0
    command = [
        servers.program("openssl"),
        "pkey",
        "-in",
        tmp_path / "key.pem",
        "-pubout",
        "-passin",
    ]
    pem = subprocess.check_output([*command, "pass:a long one, of course"])
    assert pem == keyfiles.public_pem(keyfiles.load(tmp_path / "key.pem").public)


def test_a_key_of_another_kind_or_an_empty_passphrase_is_refused(tmp_path, passphrase):
    other = X25519PrivateKey.generate().private_bytes(
        Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
    )
    files.write(tmp_path / "other.pem", other, mode=0o600)
    assert "not an Ed25519 key" in kledger("keys", "offer", tmp_path / "other.pem").err
    (tmp_path / "passphrase").write_text("\n")
    assert "1 to" in kledger("keys", "generate", tmp_path / "key.pem", "--encrypt").err
    assert not (tmp_path / "key.pem").exists()


def test_a_mistyped_passphrase_locks_no_key_away(tmp_path, monkeypatch):
    typed = iter(["a long one", "a long noe"])
    monkeypatch.setattr(getpass, "getpass", lambda _: next(typed))
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: True))
    with pytest.raises(Invalid, match="differ"):
        keyfiles.create(tmp_path / "key.pem", encrypt=True)


def test_an_answer_of_no_signs_nothing(lab, operator, offline, tmp_path):
    operator("keys", "rotate", "log")
    (request,) = (lab.path / airgap.REQUESTS).iterdir()
    unsigned = request.read_text()
    command = ["keys", "sign", str(request), "--key", str(tmp_path / "vault.pem")]
    assert CliRunner().invoke(cli.main, command, input="n\n").exit_code == 1
    assert request.read_text() == unsigned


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


def test_a_mark_that_is_there_and_cannot_be_opened_stops_the_log_key(lab):
    lab.instance.marks.paths[0].unlink()
    lab.instance.marks.paths[0].mkdir()
    with pytest.raises(CouldNotCheck, match="cannot be opened"):
        lab.add(examples.PROJECT)


def test_a_mark_never_goes_back(lab):
    with lab.instance.read() as tx:
        earlier = tx.checkpoint()[0]
    lab.add(examples.PROJECT)
    lab.instance.marks.advance(earlier)
    with lab.instance.read() as tx, pytest.raises(CouldNotCheck, match="would fork"):
        lab.instance.marks.check(earlier.size, tx.root_at)


def test_a_new_key_gets_a_private_folder_and_replaces_none(tmp_path):
    key = keyfiles.create(path := tmp_path / "keys/key.pem")
    assert "already there" in kledger("keys", "generate", path).err
    assert (keyfiles.load(path).public, path.parent.stat().st_mode & 0o777) == (key.public, 0o700)
