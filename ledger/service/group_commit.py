"""Group commit: publishes that wait together share one transaction, checkpoint and disk sync."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ledger.core.errors import Invalid, LedgerError
from ledger.protocol.replies.writes import PublishReport
from ledger.protocol.scopes import IMPORT_PREFIX
from ledger.records.batch import Batch
from ledger.service import quotas, write_threads
from ledger.service.auth.callers import Caller
from ledger.service.grouping import Groups
from ledger.service.instance import Instance
from ledger.service.transaction import Transaction
from ledger.service.write import publish

MAX_GROUP = 256

Result = PublishReport | Exception


class Pending(NamedTuple):
    caller: Caller
    batch: Batch


class GroupCommit:
    """A server's queue of publishes. Those that arrive during one commit make up the next."""

    def __init__(self, instance: Instance) -> None:
        self._groups = Groups[Pending, PublishReport](
            lambda group: write_threads.run(commit_group, instance, group), MAX_GROUP, lingers=True
        )

    async def publish(self, caller: Caller, batch: Batch) -> PublishReport:
        """Returns only after the batch's commit is durable."""
        return await self._groups.ask(Pending(caller, batch))


def commit_group(instance: Instance, group: Sequence[Pending]) -> list[Result]:
    """Each publish's report or error. If any batch is refused, each is committed by itself."""
    mergeable = {n: pending for n, pending in enumerate(group) if _is_mergeable(pending.batch)}
    results: dict[int, Result] = {}
    if len(mergeable) > 1:
        with suppress(Invalid):
            results |= _commit_merged(instance, mergeable)
    for n in sorted(set(range(len(group))) - results.keys()):
        try:
            results[n] = commit_one(instance, *group[n])
        except LedgerError as error:
            results[n] = error
    return [results[n] for n in range(len(group))]


def commit_one(instance: Instance, caller: Caller, batch: Batch) -> PublishReport:
    caller.check_batch(batch)
    with instance.write(dry_run=batch.dry_run) as tx:
        return publish.claim_report(batch, _log_new(tx, caller, batch))


def _log_new(tx: Transaction, caller: Caller, batch: Batch) -> set[tuple[str, str]]:
    new = publish.log_new(tx, caller.stamped(batch), caller.name)
    # An import stores its input files, and sends code ahead of the records that name it.
    if not any(scope.startswith(IMPORT_PREFIX) for scope in caller.scopes or ()):
        blobs = {digest: data for digest, data in batch.files.items() if ("blob", digest) in new}
        quotas.charge_loose(tx, caller.name, blobs)
    return new


def _is_mergeable(batch: Batch) -> bool:
    return not (batch.dry_run or batch.statements or batch.kernels)


def _commit_merged(instance: Instance, group: dict[int, Pending]) -> dict[int, PublishReport]:
    """Batches merge only if they agree on caller and `allow_missing`, so none gains a right."""
    alike: dict[tuple[Caller, bool], dict[int, Batch]] = defaultdict(dict)
    for n, (caller, batch) in group.items():
        caller.check_batch(batch)
        alike[caller, batch.allow_missing][n] = batch
    reports = {}
    with instance.write() as tx:
        for (caller, allow_missing), batches in alike.items():
            merged = Batch(
                [record for batch in batches.values() for record in batch.records],
                [data for batch in batches.values() for data in batch.blobs],
                allow_missing=allow_missing,
            )
            new = _log_new(tx, caller, merged)
            for n, batch in batches.items():
                reports[n] = publish.claim_report(batch, new)
    return reports
