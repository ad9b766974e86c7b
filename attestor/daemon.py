"""The process that holds the key. It loads no kernel, problem, torch or CUDA code.

It believes its trust file and not the ledger: a problem's reference runs outside the sandbox, so
the daemon hands the judge only files that the root key has admitted.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from attestor import identity, problems
from attestor.contract import Device, Task
from attestor.harness import Harness
from attestor.outbox import Outbox
from attestor.signing import Signer
from ledger.backend import AttestorBackend, Backend
from ledger.core import strictjson
from ledger.core.canonical import Json, sha256, short
from ledger.core.errors import CouldNotCheck, Invalid, LedgerError, Unavailable
from ledger.core.keys import PrivateKey
from ledger.policy.authority import Authority
from ledger.records import entry, manifest
from ledger.records.kernel import KernelDocument
from ledger.records.trust import Trust

IDLE_SECONDS = 0.5
RETRY_SECONDS = 2.0

_VERSION = identity.harness_digest()  # Read as this code loads, before any judge or worker does.


class Upgraded(CouldNotCheck):
    """Judges and workers are read from disk, so they are no longer what `_VERSION` names."""


@dataclass(frozen=True)
class Link:
    """A ledger to read, the same ledger as this attestor's key may use it, and whom to believe."""

    ledger: Backend
    desk: AttestorBackend
    trust: Trust


@dataclass
class Daemon:
    link: Link
    key: PrivateKey
    device: Device
    harness: Harness
    outbox: Outbox
    tell: Callable[[str], None]

    def __post_init__(self) -> None:
        self.stopping = False  # A signal handler sets this, so it must take no lock.
        self.tally = {"signed": 0, "dropped": 0}
        self._signer = Signer(self.key, self.link.trust.origin, self.device, _VERSION)

    def serve(self, *, once: bool) -> None:
        """Work until `stopping` is set or, if `once`, until the queue is empty."""
        while not self.stopping:
            try:
                if not self._step():
                    if once:
                        return
                    time.sleep(IDLE_SECONDS)
            except Unavailable as error:
                if once:
                    raise
                self.tell(f"The ledger is not answering, and will be tried again: {error}")
                time.sleep(RETRY_SECONDS)

    def _step(self) -> bool:
        """Do one job, if there is one."""
        self._flush()
        _require_same_code()
        offer = {"hardware": self.device.hardware, "isolation": self.harness.isolation}
        lease = self.link.desk.lease(offer | {"harness": _VERSION})
        if lease is None:
            return False
        job = lease["entry"]["job"]
        with self._heartbeat(job, lease["seconds"]):
            try:
                self._answer(lease, lambda line: self.tell(f"job {job}: {line}"))
            except (Unavailable, Upgraded):
                raise
            except LedgerError as error:  # One bad job must not stop the rest.
                self.tell(f"job {job}: dropped: {error}")
                self.tally["dropped"] += 1
            self._flush()
        return True

    def _answer(self, lease: Json, tell: Callable[[str], None]) -> None:
        task = self._task(lease)
        tell(f"{short(lease['entry']['implementation'])}, {task.problem.name} case {task.case}")
        verdict = self.harness.run(task, tell)
        _require_same_code()
        self.outbox.keep(self._signer.sign(lease, verdict))
        self.tally["signed"] += 1
        tell(f"signed: {verdict.status}")

    def _flush(self) -> None:
        self.tally["dropped"] += self.outbox.flush(self.link.desk.deliver, self.tell)

    def _task(self, lease: Json) -> Task:
        leased = lease["entry"]
        entry.validate(leased)
        admitted = Authority(self.link.trust, self.link.ledger.root_chain()).problems.get(
            leased["problem"]
        )
        if admitted is None:
            raise Invalid("the root key has not admitted its problem")
        listing = strictjson.loads(self._fetch(admitted.definition))
        problem = problems.from_files(
            {path: self._fetch(d) for path, d in listing["files"].items()}
        )
        cases = [manifest.parse(case).digest for case in problem.cases]
        if leased["workload"] not in cases:
            raise Invalid("its workload is not one of its problem's cases")
        kernel = KernelDocument.parse(lease["kernel"]).load(self._fetch)
        return Task(problem, cases.index(leased["workload"]), kernel)

    def _fetch(self, digest: str) -> bytes:
        data = self.link.ledger.blob(digest)
        if sha256(data) != digest:
            raise Invalid(f"the ledger gave other bytes for {digest}")
        return data

    @contextmanager
    def _heartbeat(self, job: int, seconds: float) -> Iterator[None]:
        finished = threading.Event()

        def beat() -> None:
            while not finished.wait(seconds / 3):
                # A lost lease is no reason to stop: its answer still counts when it arrives.
                with suppress(LedgerError):
                    self.link.desk.renew(job)

        thread = threading.Thread(target=beat, daemon=True)
        thread.start()
        try:
            yield
        finally:
            finished.set()
            thread.join()


def _require_same_code() -> None:
    with suppress(OSError):  # An upgrade may be removing files at this moment.
        if identity.harness_digest() == _VERSION:
            return
    raise Upgraded("the harness's files have changed since it started: start it again")
