"""Who may correct what, as the policy sees it."""

import pytest

from ledger.core.canonical import sha256
from ledger.core.errors import Forbidden, Invalid
from ledger.core.keys import PrivateKey
from ledger.policy.corrections import WITHDRAWN
from ledger.records.batch import Batch
from ledger.records.kernel import Kernel
from ledger.service import root
from ledger.service.access import Caller
from ledger.service.embedded import Embedded
from tests.support import examples


def correction(lab, key, subject, action="retract", **terms):
    return lab.sign(key, "correction", subject, action=action, reason="test", **terms)


@pytest.mark.parametrize(
    ("signer", "terms", "cause"),
    [
        ("registrar", {"onBehalfOf": "stranger"}, "did not publish"),
        ("registrar", {"onBehalfOf": "author", "action": "lift"}, "only the root"),
        ("registrar", {"onBehalfOf": "author", "action": "supersede"}, "names a replacement"),
        ("registrar", {"onBehalfOf": "author", "origin": "elsewhere"}, "made for the ledger"),
        ("registrar", {"onBehalfOf": "author", "action": "hide"}, "is not one"),
        ("anyone", {"onBehalfOf": "author"}, "role of registrar"),
        ("anyone", {}, "did not sign"),
    ],
)
def test_a_correction_without_authority_is_refused_and_never_counts(lab, signer, terms, cause):
    claim = lab.claim(by="author")
    key = lab.instance.key(signer) if signer == "registrar" else PrivateKey()
    batch = Batch(statements=[correction(lab, key, claim, **terms)])
    with pytest.raises(Invalid, match=cause):
        lab.backend.publish(batch)
    lab.force(batch)
    assert lab.ledger.show(claim)["corrections"] == []


def test_a_compromised_registrars_retractions_are_void(lab):
    claim, registrar = lab.claim(by="author"), lab.instance.key("registrar")
    position = lab.size()
    lab.add(statements=[correction(lab, registrar, claim, onBehalfOf="author")])
    assert lab.ledger.show(claim)["rank"] is None
    subject, key = root.key_subject(registrar.public), str(registrar.public)
    lab.root_says("revocation", subject, key=key, reason="Stolen.", voidFrom=position)
    assert lab.ledger.show(claim)["rank"] == 1


def test_a_registrar_cannot_retract_an_attestors_run(lab):
    run = lab.attestor().rerun(lab.claim())
    holder = lab.ledger.show(run)["published"]["by"]
    with pytest.raises(Forbidden, match="only the root"):
        lab.add(statements=[correction(lab, lab.instance.key("registrar"), run, onBehalfOf=holder)])


def test_retracting_a_disputed_claim_does_not_shed_the_dispute(lab):
    claim = lab.claim()
    lab.attestor().rerun(claim, status="incorrect_numerical")
    lab.ledger.retract(claim, reason="Never mind.")
    assert lab.ledger.show(lab.claim())["disputed"]
    assert lab.ledger.show(examples.revision().digest)["best"] is None


def test_a_revisions_owner_cannot_unrank_others_runs_and_the_root_can_overrule(lab):
    own, others, revision = (
        lab.claim(by="first"),
        lab.claim(by="second"),
        examples.revision().digest,
    )
    produced = lab.attestor().rerun(others)

    def lifecycles():
        return [lab.ledger.show(run)["lifecycle"] for run in (own, others, produced)]

    Embedded(lab.instance, Caller("first")).correct("retract", revision, "Mine.", None)
    assert lifecycles() == ["retracted", "active", "active"]
    lab.correct("lift", revision)
    assert lifecycles() == ["active"] * 3
    lab.correct("retract", revision)
    assert lifecycles() == ["retracted"] * 3


def test_a_withdrawal_carries_no_text_and_cannot_follow_a_takedown(lab):
    key, claim = PrivateKey(), lab.claim()
    note = lab.sign(key, "note", claim, type="reproduced", body="Abuse.")
    lab.add(statements=[note])
    with pytest.raises(Invalid, match="is always"):
        lab.add(statements=[correction(lab, key, note.digest, "hide")])
    lab.correct("takedown", note.digest)
    late = lab.sign(PrivateKey(), "correction", note.digest, action="hide", reason=WITHDRAWN)
    with pytest.raises(Invalid, match="already hidden"):
        lab.add(statements=[late])


def test_no_token_sheds_a_dispute_by_taking_down_a_list_of_files(lab):
    tree = Kernel({"other.py": examples.CODE}, "other.py::custom_kernel").document
    lab.add(blobs=[tree.body, b"abuse"])
    renamed = examples.revision(code=None, projectRevision={"treeDigest": tree.digest})
    claim, attestor = lab.claim(revision=renamed), lab.attestor()
    attestor.rerun(claim)
    attestor.rerun(lab.claim(), status="incorrect_numerical")
    moderator = Embedded(lab.instance, Caller("moderator", frozenset({"moderate"})))
    moderator.correct("takedown", sha256(b"abuse"), "Abuse.", None)
    with pytest.raises(Forbidden, match="own folder"):
        moderator.correct("takedown", tree.digest, "Abuse.", None)
    assert lab.level(claim) == "reported"


def test_an_owner_is_told_that_the_root_has_overruled_them(lab):
    claim = lab.claim(by="lab-a")
    lab.correct("lift", claim)
    with pytest.raises(Forbidden, match="overruled"):
        Embedded(lab.instance, Caller("lab-a", frozenset({"publish"}))).correct(
            "retract", claim, "test", None
        )
