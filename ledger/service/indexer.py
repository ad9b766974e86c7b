"""Keeping the index in step with the log. Publishing and rebuilding take the same path."""

import re
from collections.abc import Callable, Collection, Sequence
from datetime import datetime

from ledger.core.canonical import digest_of
from ledger.policy import ranking
from ledger.policy.facts import Facts
from ledger.policy.levels import Assessor, Evidence
from ledger.records import comparison
from ledger.records.entry import Logged
from ledger.records.manifest import CASE, IMPLEMENTATION, OPERATION, RUN, SUITE, Manifest
from ledger.service import preloading, words
from ledger.service.instance import Transaction
from ledger.store.index import Rows, RunRow
from ledger.store.sql import chunks

CHUNK = 2_000


def update(tx: Transaction, added: Sequence[Logged]) -> None:
    """Index new entries, and look again at every record that they bear on."""
    _add_names(tx, added)
    touched = {digest for logged in added for digest in _touches(tx, logged)}
    tx.log.preload(touched)
    affected = {digest for digest in touched if tx.log.find("record", digest)}
    affected |= tx.index.linked_to(touched)
    for digests in chunks(affected.union(preloading.runs_of(tx, affected)), CHUNK):
        _refresh(tx, digests)


def rebuild(tx: Transaction, advance: Callable[[int], None]) -> None:
    """Throw the index away and make it again from the entries."""
    tx.index.clear()
    starts = range(0, tx.log.size(), CHUNK)
    for start in starts:
        tx.log.refile(start, start + CHUNK)
    for start in starts:
        tx.log.forget()
        tx.look_again()
        entries = list(tx.log.scan(start, start + CHUNK))
        _refresh(tx, [logged.digest for logged in entries if logged.entry["type"] == "record"])
        _add_names(tx, entries)
        advance(len(entries))


def _touches(tx: Transaction, logged: Logged) -> Collection[str]:
    """The digests of the records, blobs and kernels about which an entry says something new."""
    match logged.entry["type"], logged.entry.get("kind"):
        case "record" | "blob", _:
            return [logged.digest]
        case "kernel", _:
            return [logged.entry["implementation"]]
        case "statement", "rerun":
            return [logged.entry["topic"].partition("/")[2]]
        case "statement", "correction" if tx.facts.record(logged.statement.subject, OPERATION):
            # Its revisions and their runs are found by its title.
            return [logged.statement.subject, *_revisions_of(tx, logged.statement.subject)]
        case "statement", "correction":
            # Correcting a rerun changes the claims on its kernel, as well as its own run.
            run = tx.facts.record(logged.statement.subject, RUN)
            revision = run and tx.facts.record(run.spec["implementationDigest"], IMPLEMENTATION)
            kernels = tx.facts.kernel_digests(revision) if revision else []
            return [logged.statement.subject, *kernels]
        case "statement", "revocation":
            return {*tx.index.subjects("rerun"), *tx.index.subjects("correction")}
        case "statement", "harness":
            return tx.index.subjects("rerun")
    return []


def _revisions_of(tx: Transaction, operation: str) -> list[str]:
    """This reads every revision. Only the root's amendment of an operation asks for it."""
    revisions = tx.catalogue.records(IMPLEMENTATION, None, tx.log.size())
    tx.log.preload(revisions)
    return [digest for digest in revisions if tx.facts.need(digest).operation == operation]


def _add_names(tx: Transaction, entries: Sequence[Logged]) -> None:
    records = [logged for logged in entries if logged.entry["type"] == "record"]
    tx.log.preload(logged.digest for logged in records)
    tx.index.add_names([row for logged in records for row in _names(tx.facts, logged)])


def _names(facts: Facts, logged: Logged) -> list[tuple[str, int, str]]:
    record = facts.need(logged.digest)
    names = {record.name, *logged.entry.get("aliases", ())}
    if external := record.spec.get("sourceNative", {}).get("externalId"):
        names.add(external)
    return [(name, logged.index, logged.entry["publisher"]) for name in {*map(searchable, names)}]


def searchable(name: str) -> str:
    """Names match whatever their case. Databases take no NUL and no lone surrogate."""
    return name.lower().replace("\0", "\ufffd").encode(errors="replace").decode()


def _refresh(tx: Transaction, digests: Collection[str]) -> None:
    preloading.records(tx, digests)
    facts, rows = tx.facts, Rows()
    assessor, describer = Assessor(facts), words.Describer(facts)
    by_position = {facts.entry(digest).index: facts.need(digest) for digest in digests}
    for position, record in sorted(by_position.items()):
        level = None
        if record.kind == RUN:
            rows.runs.append(_run_row(facts, position, assessor.assess(record.digest)))
            level = rows.runs[-1].level
        elif record.kind == IMPLEMENTATION and record.authors:
            rows.revisions.append(_revision_row(facts, record))
        if record.kind in words.KINDS:
            rows.words.append((position, describer.terms(record, level)))
        rows.links += [(position, target) for target in _targets(facts, record)]
    tx.index.replace(list(by_position), rows)


def _targets(facts: Facts, record: Manifest) -> set[str]:
    targets = record.named_blobs | set(facts.missing(record))
    if record.kind == IMPLEMENTATION:
        targets.update(facts.kernel_digests(record))
        targets.update(kernel.files.values() if (kernel := facts.kernel(record)) else ())
    return targets


def _revision_row(facts: Facts, revision: Manifest) -> tuple[int, str, int]:
    """The owner is part of a series, so that nobody joins another's by typing their name."""
    logged = facts.entry(revision.digest)
    series = [facts.owner(logged), revision.authors[0], revision.operation]
    # A board's submission numbers give their order; the order of import does not.
    numbered = re.fullmatch(
        r"submission-([0-9]{1,15})", revision.spec["projectRevision"].get("version", "")
    )
    number = int(numbered[1]) if numbered else logged.index
    return logged.index, digest_of([*series, bool(numbered)]), number


def _run_row(facts: Facts, position: int, evidence: Evidence) -> RunRow:
    run = evidence.record
    workload = facts.record(run.spec["workloadDigest"], CASE, SUITE)
    figure = comparison.primary(run)
    # A source's own ranking has no ties by interval, so ours of its runs has none either.
    interval = figure.interval if figure and "sourceNative" not in run.spec else None
    low, high = interval or (None, None)
    return RunRow(
        position,
        run.digest,
        operation=workload.operation if workload else None,
        comparison_key=comparison.comparison_key(run, workload) if workload else None,
        run_class=ranking.run_class(facts, evidence),
        level=evidence.level,
        ranked=bool(workload and figure and not evidence.unranked),
        value=figure.value if figure else None,
        low=low,
        high=high,
        observed=datetime.fromisoformat(run.spec["observedAt"]).timestamp(),
    )
