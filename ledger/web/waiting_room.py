"""Idle attestors wait here for work. One read of the queue serves them all, and takes no lock.

Waiting gives no lease: an attestor that is woken asks for one. So one that died while it waited
costs no job an attempt.
"""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice

from ledger.core.errors import LedgerError
from ledger.core.keys import PublicKey
from ledger.protocol.attestor import WAIT_SECONDS
from ledger.protocol.requests import LeaseOffer
from ledger.service import write_threads
from ledger.service.instance import Instance
from ledger.service.read import matching
from ledger.service.read.matching import Ability
from ledger.store.contacts import Heard
from ledger.web.attestor_reads import AttestorReads

# Other processes queue jobs too, and leases run out, so the queue is polled.
LOOK_SECONDS = 0.25
# An attestor's contact is saved at most this often, and all that are due are saved together.
CONTACT_SECONDS = 60.0
SAVE_SECONDS = 2.0

_log = logging.getLogger(__name__)


class WaitingRoom:
    """For the event loop's thread only."""

    def __init__(self, instance: Instance, reads: AttestorReads) -> None:
        self.is_closing: Callable[[], bool] = lambda: False
        self._instance, self._reads = instance, reads
        self._waiting: dict[Ability, list[asyncio.Event]] = {}
        self._noted: dict[PublicKey, Heard] = {}
        self._unsaved: dict[PublicKey, Heard] = {}
        self._watcher: asyncio.Task[None] | None = None
        self._saver: asyncio.Task[None] | None = None

    async def wait(self, key: PublicKey, offer: LeaseOffer) -> bool:
        """Whether a job for this attestor came. It waits `WAIT_SECONDS` at most."""
        able = await self._reads.run(lambda tx: matching.ability(tx, key, offer))
        self.note_contact(key, offer)
        line, woken = self._waiting.setdefault(able, []), asyncio.Event()
        line.append(woken)
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            with suppress(TimeoutError):
                # Or a fleet that came at once, after a restart, would always come again at once.
                await asyncio.wait_for(woken.wait(), WAIT_SECONDS * random.uniform(0.6, 1))
        finally:
            line.remove(woken)
        return woken.is_set()

    def note_contact(self, key: PublicKey, offer: LeaseOffer) -> None:
        """Have a contact saved soon. Nobody waits for that."""
        heard = Heard(time.time(), offer.hardware, offer.isolation, offer.harness)
        last = self._noted.get(key)
        if last and last._replace(at=heard.at) == heard and heard.at - last.at < CONTACT_SECONDS:
            return
        self._noted[key] = self._unsaved[key] = heard
        if self._saver is None or self._saver.done():
            self._saver = asyncio.create_task(self._save_contacts())

    async def _watch(self) -> None:
        """Wake as many attestors as there are jobs for, those that have waited longest first."""
        while waiting := {able: len(line) for able, line in self._waiting.items() if line}:
            if not self.is_closing():
                with suppress(LedgerError):  # All are woken, and each is told when it asks.
                    waiting = await asyncio.to_thread(self._count_jobs, waiting)
            for able, count in waiting.items():
                for woken in self._waiting[able][:count]:
                    woken.set()
            await asyncio.sleep(LOOK_SECONDS)

    async def _save_contacts(self) -> None:
        while self._unsaved:
            await asyncio.sleep(SAVE_SECONDS)
            due, self._unsaved = self._unsaved, {}
            try:
                await write_threads.run(self._save, due)
            except LedgerError as error:
                _log.warning("attestors' contacts were not saved: %s", error)

    def _count_jobs(self, most: Mapping[Ability, int]) -> dict[Ability, int]:
        with self._instance.read() as tx:
            return {
                able: len(list(islice(matching.free_jobs(tx, able), count)))
                for able, count in most.items()
            }

    def _save(self, contacts: Mapping[PublicKey, Heard]) -> None:
        with self._instance.write(upkeep=True) as tx:
            tx.contacts.save(contacts)
