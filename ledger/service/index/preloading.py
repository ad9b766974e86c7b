"""Fetching in bulk what assessing some records will ask for. Only speed depends on it."""

from collections.abc import Collection
from contextlib import suppress

from ledger.core.errors import Invalid
from ledger.records.entry import topic
from ledger.records.manifest import IMPLEMENTATION, RUN, Manifest
from ledger.service.transaction import Transaction


def with_runs(tx: Transaction, digests: Collection[str]) -> None:
    """These records and, since a revision's level comes from its runs, those too."""
    runs = (run.digest for each in _run_topics(tx, digests) for run in tx.log.to_preload(each))
    records(tx, {*digests, *runs})


def runs_of(tx: Transaction, digests: Collection[str]) -> list[str]:
    """The runs of those of these records that are revisions."""
    return [run.digest for each in _run_topics(tx, digests) for run in tx.log.by_topic(each)]


def _run_topics(tx: Transaction, digests: Collection[str]) -> list[str]:
    tx.log.preload(digests)
    topics = [topic("run", d) for d in digests if tx.facts.record(d, IMPLEMENTATION)]
    tx.log.preload(topics=topics)
    return topics


def records(tx: Transaction, digests: Collection[str]) -> None:
    """These records, all that they name, and their blobs' entries, corrections and reruns."""
    facts, everything = tx.facts, _with_references(tx, digests)
    revisions = [record for record in everything if record.kind == IMPLEMENTATION]
    tx.log.preload(
        (blob for record in everything for blob in record.named_blobs),
        [topic("correction", r.digest) for r in everything if r.kind in (RUN, IMPLEMENTATION)]
        + [topic("kernel", revision.digest) for revision in revisions],
    )
    kernels = (kernel for revision in revisions for kernel in facts.kernel_digests(revision))
    tx.log.preload(topics=(attempts := {topic("rerun", kernel) for kernel in kernels}))
    signed = [e for each in attempts for e in tx.log.to_preload(each) if e.entry.kind == "rerun"]
    with suppress(Invalid):  # The policy will meet it too, and decide.
        runs = [logged.statement.subject for logged in signed]
        tx.log.preload(runs, (topic("correction", run) for run in runs))


def _with_references(tx: Transaction, digests: Collection[str]) -> list[Manifest]:
    seen, wanted, everything = set(), set(digests), []
    while wanted:
        tx.log.preload(wanted)
        stored = [record for digest in wanted if (record := tx.facts.record(digest))]
        everything += stored
        seen |= wanted
        wanted = {named.digest for record in stored for named in record.references} - seen
    return everything
