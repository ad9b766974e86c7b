"""`coverage` calls a claim ready only if its rerun would be queued."""

from dataclasses import replace

import pytest

from ledger.core.errors import Invalid
from tests.support import boards, examples
from tests.support.lab import PROBLEM


def on_a_twin_case(lab):
    twins = replace(PROBLEM, cases=[examples.CASES[1]] * 2, files={"twins.py": b""}, dialect=None)
    lab.admit([twins])
    lab.root_says("withdrawal", PROBLEM.digest, reason="Only the twins are left.", void=True)
    return lab.claim()


def on_an_unbound_case(lab):
    boards.catalogue(lab, boards.CASES[0])
    boards.admit(lab, boards.HALVE)
    revision = examples.revision(operation={"specDigest": boards.OPERATION.digest})
    return lab.claim(revision=revision, workloadDigest=boards.HALVE.cases[1].digest)


def of_a_retracted_kernel(lab):
    claim = lab.claim(by="stranger")
    lab.correct("retract", examples.revision().digest)
    return claim


@pytest.mark.parametrize(
    ("make", "refusal", "obstacle"),
    [
        (on_a_twin_case, "under one digest", "problem"),
        (on_an_unbound_case, "only some cases", "problem"),
        (of_a_retracted_kernel, "was retracted", "source"),
    ],
)
def test_a_claim_whose_rerun_is_refused_is_not_ready(lab, make, refusal, obstacle):
    lab.attestor()
    claim = make(lab)
    with pytest.raises(Invalid, match=refusal):
        lab.ledger.rerun(claim)
    counts = lab.ledger.coverage()
    assert (counts["ready"], counts["obstacles"][obstacle]) == (0, 1)
