"""An audit: replay the log, derive every level again, and compare with what the source says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ledger.audit import crew, replica
from ledger.audit.follow import Advance, Caught
from ledger.audit.replica import Replica
from ledger.audit.source import Source
from ledger.audit.tally import Tally, derive
from ledger.core import b64, strictjson, tilepaths
from ledger.core.canonical import Json
from ledger.core.errors import CouldNotCheck, Invalid, located
from ledger.policy.levels import POLICY_VERSION
from ledger.records import schema
from ledger.records.trust import Trust
from ledger.service import replay
from ledger.service.instance import Transaction
from ledger.store.sql import chunks

MAX_LEVELS_BYTES = 16 << 20


def audit(
    source: Source,
    trust: Trust,
    advance: Advance = lambda _: None,
    *,
    state: Path | None = None,
    full: bool = False,
    seen: Sequence[str] = (),
) -> Json:
    # The ledger's claims know nothing of which attestors this auditor believes.
    ledgers_view = replace(trust, attestors=None)
    try:
        with replica.caught_up(
            source, ledgers_view, advance, state=state, full=full, seen=seen
        ) as copy:
            tally = Tally()
            problems = replay.first_problems([_disagreements(copy, source, trust, tally)])
            found = failure(Caught(problems)) if problems else tally.to_json()
            return summary(copy.tx, copy.new) | found
    except Caught as caught:
        return {"origin": trust.origin, "entries": None} | failure(caught)


def summary(tx: Transaction, new: int) -> Json:
    checkpoint, signed = tx.checkpoint()
    return {
        "ok": True,
        "origin": checkpoint.origin,
        "entries": checkpoint.size,
        "newEntries": new,
        "rootHash": b64.encode(checkpoint.root),
        "checkpoint": signed,
        "problems": [],
        "evidence": [],
    }


def failure(caught: Caught) -> Json:
    return {"ok": False, "problems": caught.problems, "evidence": caught.evidence}


def _disagreements(copy: Replica, source: Source, trust: Trust, tally: Tally) -> Iterator[str]:
    size = copy.tx.log.size()
    stretches = chunks(tilepaths.spans(size), crew.TILES_PER_JOB)
    work = partial(replica.consult, copy.folder, copy.tx.facts.trust, partial(derive, trust))
    for spans, done in crew.helped(work, stretches, size):
        documents, counted = done or derive(trust, copy.tx, spans)
        tally.add(counted)
        for span, derived in zip(spans, documents, strict=True):
            path = f"levels/{size}/{span}"
            if (said := source.get(path, MAX_LEVELS_BYTES)) != derived:
                with located(path):
                    yield from _differences(read_claims(said), read_claims(derived))


def read_claims(data: bytes) -> Json:
    value = strictjson.loads(data)
    schema.validate_versioned(value, "levels")
    if value["policy"] != POLICY_VERSION:
        raise CouldNotCheck(f"the ledger goes by policy {value['policy']}: get the same release")
    records: Json = value["records"]
    return records


def _differences(said: Json, derived: Json) -> Iterator[str]:
    if extra := said.keys() - derived.keys():
        raise Invalid(f"the ledger gives a level to {min(extra)}, which is not logged there")
    for digest, claim in derived.items():
        if digest not in said:
            yield f"{digest}: it is logged, and the ledger does not show it"
            continue
        for field, value in claim.items():
            if said[digest][field] != value:
                yield (
                    f"{digest}: {field}: the ledger says {said[digest][field]}, "
                    f"and its log gives {value}"
                )
