"""Checking a proof against the whole log, which settles what a proof alone cannot."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from ledger.audit import replica
from ledger.audit.follow import Advance
from ledger.audit.source import Source
from ledger.core.canonical import Json
from ledger.policy.levels import LEVELS, Assessor
from ledger.records.trust import Trust
from ledger.service import views
from ledger.verify import checks


def lenient(trust: Trust) -> Trust:
    """A proof that is then found in a believed log needs no witnesses, and may be of any age."""
    return replace(trust, quorum=0, min_tree_size=0)


def recheck(
    proof: Any, proved: Json, source: Source, trust: Trust, advance: Advance, state: Path | None
) -> Json:
    """The standing of a proof's subject now. `proved` is what the proof itself established."""
    seen = [proof["checkpoint"]]
    with replica.caught_up(source, trust, advance, state=state, seen=seen) as copy:
        tx = copy.tx
        checkpoint = tx.checkpoint()[0]
        evidence = Assessor(tx.facts).assess(proof["subject"])
        now = checks.result(evidence, checkpoint)
        corrections = views.corrections_of(tx.facts, proof["subject"])
    stands = (
        LEVELS.index(now["level"]) >= LEVELS.index(proved["level"])
        and now["lifecycle"] == proved["lifecycle"]
        and now["disputed"] <= proved["disputed"]
    )
    then = {field: proved[field] for field in ("level", "lifecycle", "disputed", "treeSize")}
    caveat = f"This follows from all {checkpoint.size} entries of the log at {source.name}."
    return now | {"stands": stands, "proved": then, "corrections": corrections, "caveat": caveat}
