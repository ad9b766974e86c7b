"""Fetching in bulk what assessing some records will ask for. Only speed depends on it."""

from collections.abc import Collection

from ledger.records.entry import topic
from ledger.records.manifest import IMPLEMENTATION, RUN
from ledger.service.instance import Transaction


def with_runs(tx: Transaction, digests: Collection[str]) -> None:
    """These records and, since a revision's level comes from its runs, those too."""
    records(tx, {*digests, *runs_of(tx, digests)})


def runs_of(tx: Transaction, digests: Collection[str]) -> list[str]:
    """The runs of those of these records that are revisions."""
    tx.log.preload(digests)
    filed = [topic("run", d) for d in digests if tx.facts.record(d, IMPLEMENTATION)]
    tx.log.preload(topics=filed)
    return [run.digest for each in filed for run in tx.log.filed(each)]


def records(tx: Transaction, digests: Collection[str]) -> None:
    facts, seen, level, everything = tx.facts, set(), set(digests), []
    while level:
        tx.log.preload(level)
        held = [record for digest in level if (record := facts.record(digest))]
        everything += held
        seen |= level
        level = {named.digest for record in held for named in record.references} - seen
    revisions = [record for record in everything if record.kind == IMPLEMENTATION]
    tx.log.preload(
        (blob for record in everything for blob in record.named_blobs),
        [topic("correction", r.digest) for r in everything if r.kind in (RUN, IMPLEMENTATION)]
        + [topic("kernel", revision.digest) for revision in revisions],
    )
    kernels = (kernel for revision in revisions for kernel in facts.kernel_digests(revision))
    tx.log.preload(topics=(topic("rerun", kernel) for kernel in kernels))
