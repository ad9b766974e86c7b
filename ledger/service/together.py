"""The hot use cases, for many callers in one transaction. Each gets what it would get alone."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from ledger.core.canonical import Json
from ledger.core.errors import Invalid, LedgerError
from ledger.records.batch import Batch
from ledger.service import access, publish
from ledger.service.access import Caller
from ledger.service.embedded import Embedded, identity_bytes
from ledger.service.instance import Instance

T = TypeVar("T")


def records(instance: Instance, digests: Sequence[str]) -> list[bytes | Exception]:
    with instance.read() as tx:
        tx.log.preload(digests)
        known = {digest: _attempt(identity_bytes, tx, digest) for digest in set(digests)}
    return [known[digest] for digest in digests]


def callers(instance: Instance, tokens: Sequence[str]) -> list[Caller | Exception]:
    with instance.read() as tx:
        known = {token: _attempt(access.authenticate, tx, token) for token in set(tokens)}
    return [known[token] for token in tokens]


def publishes(instance: Instance, asked: Sequence[tuple[Caller, Batch]]) -> list[Json | Exception]:
    """Group commit: one checkpoint and one sync. If any batch is refused, each goes alone."""
    plain = [n for n, (_, b) in enumerate(asked) if not (b.dry_run or b.statements or b.kernels)]
    done: dict[int, Json] = {}
    if len(plain) > 1:
        with suppress(Invalid):
            done = dict(zip(plain, _commit(instance, [asked[n] for n in plain]), strict=True))
    return [
        done.get(n) or _attempt(Embedded(instance, caller).publish, batch)
        for n, (caller, batch) in enumerate(asked)
    ]


def _commit(instance: Instance, asked: Sequence[tuple[Caller, Batch]]) -> list[Json]:
    alike: dict[tuple[str, bool], list[int]] = defaultdict(list)
    for n, (caller, batch) in enumerate(asked):
        caller.check_batch(batch)
        alike[caller.name, batch.allow_missing].append(n)
    reports: dict[int, Json] = {}
    with instance.write() as tx:
        for (publisher, allow_missing), members in alike.items():
            batches = [asked[n][1] for n in members]
            merged = Batch(
                [record for batch in batches for record in batch.records],
                [data for batch in batches for data in batch.blobs],
                allow_missing=allow_missing,
            )
            new = publish.log_new(tx, merged, publisher)
            reports |= {n: publish.claim_report(asked[n][1], new) for n in members}
    return [reports[n] for n in range(len(asked))]


def _attempt(call: Callable[..., T], *arguments: object) -> T | Exception:
    try:
        return call(*arguments)
    except LedgerError as error:
        return error
