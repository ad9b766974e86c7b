"""Deriving the levels of some tiles: as the ledger should, and as the auditor sees them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from ledger.core.canonical import Json, canonical
from ledger.core.tilepaths import Span
from ledger.policy.facts import Facts
from ledger.policy.levels import LEVELS, POLICY_VERSION, Assessor, Evidence
from ledger.records.manifest import RUN
from ledger.records.trust import Trust
from ledger.service import claims, replay
from ledger.service.instance import Transaction

MAX_CHANGES_LISTED = 1_000


@dataclass
class Tally:
    """`levels` and `incomplete` count runs. `changes` are due to the trust file's attestors."""

    levels: Counter[str] = field(default_factory=Counter)
    incomplete: int = 0
    changed: int = 0
    changes: list[Json] = field(default_factory=list)

    def count(self, ledgers: Evidence, own: Evidence) -> None:
        if own.record.kind == RUN:
            self.levels[own.level] += 1
            self.incomplete += bool(own.missing)
        if own.level != ledgers.level:
            self.changed += 1
            change = {"digest": own.record.digest, "ledger": ledgers.level, "level": own.level}
            self.changes.append(change)

    def add(self, other: "Tally") -> None:
        self.levels += other.levels
        self.incomplete += other.incomplete
        self.changed += other.changed
        self.changes = [*self.changes, *other.changes][:MAX_CHANGES_LISTED]

    def to_json(self) -> Json:
        levels = {level: self.levels[level] for level in LEVELS}
        return {"policy": POLICY_VERSION, **vars(self), "levels": levels}


def derive(trust: Trust, tx: Transaction, spans: Sequence[Span]) -> tuple[list[bytes], Tally]:
    """For each tile, the file of levels that the ledger should serve."""
    replay.afresh(tx)
    ledgers = Assessor(tx.facts)
    own = ledgers if trust.attestors is None else Assessor(Facts(tx.log, trust))
    documents, tally = [], Tally()
    for span in spans:
        found = claims.sort(tx, span)
        documents.append(canonical(claims.wrap(claims.of_tile(ledgers, found))))
        tally.levels["reported"] += len(found.untouched_runs)
        for digest in found.touched:
            tally.count(ledgers.assess(digest), own.assess(digest))
    return documents, tally
