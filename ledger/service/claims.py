"""What a ledger says of the records in one tile. An auditor works out the same, and compares."""

from collections.abc import Sequence

from ledger.core.canonical import Json
from ledger.core.tilepaths import Span
from ledger.policy.facts import Facts
from ledger.policy.levels import POLICY_VERSION, Assessor, Evidence
from ledger.policy.log import Log
from ledger.records.entry import Logged
from ledger.records.manifest import IMPLEMENTATION, RUN
from ledger.service import preloading
from ledger.service.instance import Transaction
from ledger.store import audit


def document(tx: Transaction, span: Span, size: int) -> Json:
    """The claims as they stood at a tree size, so that later writes cause no disagreement."""
    digests = preload(tx, span)
    past = size < tx.log.size()
    then = Assessor(Facts(Prefix(tx.log, size), tx.facts.trust) if past else tx.facts)
    records = {digest: claim(then.assess(digest)) for digest in digests}
    # Searches go by the index, which knows only the present.
    now = Assessor(tx.facts)
    for digest, listed in audit.listed_levels(tx.log.connection, span.start, span.end).items():
        said = records.get(digest)
        if said and listed != said["level"] and listed != now.assess(digest).level:
            said["level"] = listed
    return wrap(records)


def wrap(records: Json) -> Json:
    return {"version": 1, "policy": POLICY_VERSION, "records": records}


def preload(tx: Transaction, span: Span) -> list[str]:
    """The runs and revisions that a tile logs, with what assessing them will ask for."""
    digests = audit.records_of(tx.log.connection, span.start, span.end, (RUN, IMPLEMENTATION))
    preloading.with_runs(tx, digests)
    return digests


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
