"""Attestors' reads that wait together share one transaction and one thread.

After a restart a whole fleet asks at once. Each read is little more than opening its transaction,
and in the threads that serve pages, each reader of a page would wait behind them all.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ledger.core.errors import LedgerError
from ledger.service.instance import Instance
from ledger.service.transaction import Transaction

T = TypeVar("T")

MAX_GROUP = 100


class AttestorReads:
    """For the event loop's thread only."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._waiting: list[tuple[Callable[[Transaction], Any], asyncio.Future[Any]]] = []
        self._reader: asyncio.Task[None] | None = None

    async def run(self, read: Callable[[Transaction], T]) -> T:
        """The transaction begins after this call, so it sees every earlier revocation."""
        future: asyncio.Future[T | Exception] = asyncio.get_running_loop().create_future()
        self._waiting.append((read, future))
        if self._reader is None or self._reader.done():
            self._reader = asyncio.create_task(self._serve())
        if isinstance(result := await future, Exception):
            raise result
        return result

    async def _serve(self) -> None:
        while self._waiting:
            taken, self._waiting = self._waiting[:MAX_GROUP], self._waiting[MAX_GROUP:]
            try:
                results = await asyncio.to_thread(self._read_all, [read for read, _ in taken])
            except Exception as error:  # noqa: BLE001 - it is raised in every request that waits
                results = [error for _ in taken]
            for (_, future), result in zip(taken, results, strict=True):
                if not future.cancelled():
                    future.set_result(result)

    def _read_all(self, reads: Sequence[Callable[[Transaction], object]]) -> list[object]:
        results = []
        with self._instance.read() as tx:
            for read in reads:
                try:
                    results.append(read(tx))
                except LedgerError as error:
                    results.append(error)
        return results
