"""What a ledger says of the records in one tile. An auditor works out the same, and compares."""

from collections.abc import Sequence

from ledger.core.canonical import Json
from ledger.core.tilepaths import Span
from ledger.policy.facts import Facts
from ledger.policy.levels import POLICY_VERSION, Assessor, Evidence
from ledger.policy.log import Log
from ledger.records.entry import Logged
from ledger.service import preloading
from ledger.service.instance import Transaction
from ledger.store import audit, untouched
from ledger.store.untouched import Sorted

# What the policy gives every record that `store.untouched` finds.
UNTOUCHED = {
    "level": "reported",
    "lifecycle": "active",
    "disputed": False,
    "reruns": [],
    "unanswered": 0,
}


def document(tx: Transaction, span: Span, size: int) -> Json:
    """The claims as they stood at a tree size, so that later writes cause no disagreement."""
    now = Assessor(tx.facts)
    then = Assessor(Facts(Prefix(tx.log, size), tx.facts.trust)) if size < tx.log.size() else now
    records = of_tile(then, sort(tx, span))
    # Searches go by the index, which knows only the present.
    for digest, listed in audit.listed_levels(tx.log.connection, span.start, span.end).items():
        said = records.get(digest)
        if said and listed != said["level"] and listed != now.assess(digest).level:
            records[digest] = said | {"level": listed}
    return wrap(records)


def wrap(records: Json) -> Json:
    return {"version": 1, "policy": POLICY_VERSION, "records": records}


def sort(tx: Transaction, span: Span) -> Sorted:
    """A tile's runs and revisions. What assessing the touched ones will ask for is fetched."""
    corrected = tx.facts.authority.corrections
    found = untouched.sort(tx.log.connection, span.start, span.end, corrected)
    preloading.with_runs(tx, found.touched)
    return found


def of_tile(assessor: Assessor, found: Sorted) -> Json:
    plain = dict.fromkeys([*found.untouched_runs, *found.untouched_revisions], UNTOUCHED)
    return plain | {digest: claim(assessor.assess(digest)) for digest in found.touched}


def claim(evidence: Evidence) -> Json:
    return {
        "level": evidence.level,
        "lifecycle": evidence.lifecycle,
        "disputed": bool(evidence.disputes),
        "reruns": [outcome for _, outcome in evidence.reruns],
        "unanswered": len(evidence.unanswered),
    }


class Prefix:
    """A log as it was when it had `size` entries."""

    def __init__(self, log: Log, size: int) -> None:
        self._log, self._size = log, size

    def find(self, entry_type: str, digest: str) -> Logged | None:
        logged = self._log.find(entry_type, digest)
        return logged if logged and logged.index < self._size else None

    def filed(self, topic: str) -> Sequence[Logged]:
        return [logged for logged in self._log.filed(topic) if logged.index < self._size]

    def blob(self, digest: str) -> bytes:
        return self._log.blob(digest)
