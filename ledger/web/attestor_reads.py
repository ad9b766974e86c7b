"""Attestors' reads that wait together share one transaction and one thread.

After a restart a whole fleet asks at once. Each read is little more than opening its transaction,
and in the threads that serve pages, each reader of a page would wait behind them all.
"""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from ledger.core.errors import LedgerError
from ledger.service.grouping import Groups
from ledger.service.instance import Instance
from ledger.service.transaction import Transaction

T = TypeVar("T")

MAX_GROUP = 100


class AttestorReads:
    """For the event loop's thread only."""

    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._groups = Groups[Callable[[Transaction], Any], Any](
            lambda reads: asyncio.to_thread(self._read_all, reads), MAX_GROUP
        )

    async def run(self, read: Callable[[Transaction], T]) -> T:
        """The transaction begins after this call, so it sees every earlier revocation."""
        result: T = await self._groups.ask(read)
        return result

    def _read_all(self, reads: Sequence[Callable[[Transaction], object]]) -> list[object]:
        results = []
        with self._instance.read() as tx:
            for read in reads:
                try:
                    results.append(read(tx))
                except LedgerError as error:
                    results.append(error)
        return results
