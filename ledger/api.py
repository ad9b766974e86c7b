"""The Python API. Everything returns plain JSON values, as the commands' `--json` prints them."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Self

from ledger import files, importing, keyfiles, machine
from ledger.backend import Backend, is_url
from ledger.core.canonical import Json
from ledger.core.errors import CouldNotCheck, Invalid, NotFound, located
from ledger.importers import kernels
from ledger.policy import hardware as products
from ledger.policy.authority import Authority, Problem
from ledger.policy.corrections import WITHDRAWN
from ledger.records import documents, statement, submission
from ledger.records.batch import MAX_BLOB_BYTES, Batch, Record
from ledger.records.manifest import Manifest
from ledger.records.quantities import nanoseconds
from ledger.records.trust import Trust

StrPath = str | os.PathLike[str]

_POLL_SECONDS = 0.25


def connect(location: StrPath = ".kledger", *, token: str | None = None) -> "Ledger":
    """Open the ledger in a folder or at a URL. `token` defaults to `$KLEDGER_TOKEN`."""
    return Ledger(open_backend(location, token))


def open_backend(location: StrPath, token: str | None = None) -> Backend:
    # Each kind loads only what it needs: a client no database, a folder no HTTP.
    if is_url(location):
        from ledger.client import Remote
        from ledger.session import Session

        return Remote(Session(str(location), token or os.environ.get("KLEDGER_TOKEN")))
    from ledger.service.embedded import Embedded
    from ledger.service.instance import Instance

    return Embedded(Instance.open(Path(location)))


def sign_remark(
    backend: Backend, kind: str, subject: str, terms: Json, key: StrPath | None
) -> Json:
    """File a note, a report or a withdrawal under a key file, by default the user's own."""
    given = {name: value for name, value in terms.items() if value is not None}
    signer = keyfiles.personal(Path(key) if key else None)
    signed = statement.sign(signer, backend.about()["trust"]["origin"], kind, subject, given)
    backend.remark(signed)
    return {kind: signed.digest, "subject": subject, "signer": str(signed.signer)}


class Ledger:
    """A ledger. Get one from `connect`: the constructor is internal.

    A `ref` is a digest, a unique prefix, a slug or an upstream id.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Let go of the database or the connection, as leaving a `with` block does."""
        self._backend.close()

    def trust(self) -> Json:
        """The trust file that the ledger offers. An auditor gets it by some other way."""
        return dict(self._backend.about()["trust"])

    def problems(self) -> list[Json]:
        """The problems that kernels can be submitted to."""
        return list(self._backend.about()["problems"])

    def attestors(self) -> list[Json]:
        """Every attestor that the root has granted, revoked ones included."""
        return list(self._backend.about()["attestors"])

    def add(
        self, *manifests: Json | StrPath, allow_missing: bool = False, dry_run: bool = False
    ) -> Json:
        """Publish manifests, or files of them: all, or none."""
        records = []
        for item in manifests:
            if isinstance(item, str | os.PathLike):
                records += documents.read(files.read(Path(item)), str(item))
            else:
                records += documents.records_in(item)
        return self._backend.publish(Batch(records, allow_missing=allow_missing, dry_run=dry_run))

    def add_source(self, source: bytes | StrPath, *, dry_run: bool = False) -> Json:
        """Publish bytes, such as source code or samples, that a held record names by hash."""
        if isinstance(source, bytes):
            return self._backend.attach(source, dry_run)
        data = files.read(Path(source), MAX_BLOB_BYTES)
        with located(source):
            return self._backend.attach(data, dry_run)

    def import_(
        self,
        importer: str,
        *paths: StrPath,
        dry_run: bool = False,
        store_files: bool | None = None,
        attribution: str | None = None,
        terms: str | None = None,
        progress: Callable[[int], None] = lambda rows: None,
    ) -> Json:
        """Import another catalogue's files. `progress` is told of each further lot of rows."""
        return importing.run(
            self._backend,
            importer,
            [Path(p) for p in paths],
            dry_run,
            progress,
            store_files=store_files,
            attribution=attribution,
            terms=terms,
        )

    def submit(
        self,
        kernel: StrPath,
        *,
        problem: str | None = None,
        case: int | None = None,
        time: str | None = None,
        hardware: str | None = None,
        author: str | None = None,
        license: str | None = None,
    ) -> Json:
        """Publish a kernel's source and, with `time` and `hardware`, a claim about it."""
        if (time is None) != (hardware is None):
            raise Invalid("a claim needs both a time and the hardware that it was measured on")
        path = Path(kernel)
        code, declared = kernels.read(files.read(path, kernels.MAX_KERNEL_BYTES), str(path))
        admitted = self._problem(problem or declared)
        workload = admitted.workload(case)
        operation = Manifest.stored(self._backend.record(admitted.operation))
        revision = submission.revision(code, path.name, operation, author, license)
        claim = []
        if time is not None and hardware is not None:
            claim = submission.claim(revision, workload, nanoseconds(time), _hardware(hardware))
        blobs = [*code.files.values(), *([] if "source" in revision.spec else [code.document.body])]
        self._backend.publish(Batch([Record(held) for held in (revision, *claim)], blobs))
        return {"implementation": revision.digest, "run": claim[0].digest if claim else None}

    def show(self, ref: str) -> Json:
        """A record with its level, reruns, rank and notes."""
        return self._backend.show(ref)

    def blob(self, digest: str) -> bytes:
        """The bytes with this hash: a source file, samples, a whole manifest or a statement."""
        return self._backend.blob(digest)

    def rerun(
        self, ref: str, *, case: int | None = None, on: str | None = None, claim: bool = True
    ) -> Json:
        """Queue a rerun of a run or a revision, and return the job.

        A revision with exactly one claim is rerun against that claim, unless `claim` is false.
        """
        return self._backend.request_rerun(ref, case, on, not claim)

    def job(self, job_id: int) -> Json:
        """A job's `state` and, once that is `done`, its `outcome`."""
        return self._backend.job(job_id)

    def jobs(
        self, *, state: str | None = None, before: int | None = None, limit: int = 100
    ) -> list[Json]:
        """Jobs, newest first. For the next page, pass the last id as `before`."""
        return self._backend.jobs(state, before, limit)

    def wait(self, job_id: int, *, timeout: float | None = None) -> Json:
        """Return a job once it has ended. Raises CouldNotCheck after `timeout` seconds."""
        start = time.monotonic()
        while (job := self.job(job_id))["state"] in ("queued", "leased"):
            if timeout is not None and time.monotonic() - start >= timeout:
                raise CouldNotCheck(f"job {job_id} is still {job['state']}: see `kledger jobs`")
            time.sleep(_POLL_SECONDS)
        return job

    def note(
        self,
        ref: str,
        *,
        type: str,
        body: str,
        author: str | None = None,
        evidence_url: str | None = None,
        observed: str | None = None,
        key: StrPath | None = None,
    ) -> Json:
        """File a community note, signed with your own key. It never changes a level or a rank."""
        observed_ns = nanoseconds(observed) if observed else None
        fields = {"type": type, "body": body, "author": author, "evidenceUrl": evidence_url}
        return sign_remark(
            self._backend,
            "note",
            self._backend.resolve(ref),
            fields | {"observedNs": observed_ns},
            key,
        )

    def report(
        self,
        ref: str,
        *,
        body: str,
        author: str | None = None,
        evidence_url: str | None = None,
        key: StrPath | None = None,
    ) -> Json:
        """Report something wrong with a record, signed with your own key."""
        fields = {"body": body, "author": author, "evidenceUrl": evidence_url}
        return sign_remark(self._backend, "report", self._backend.resolve(ref), fields, key)

    def withdraw(self, ref: str, *, key: StrPath | None = None) -> Json:
        """Hide a note or a report that you signed."""
        subject = self._backend.resolve(ref, remark=True)
        return sign_remark(
            self._backend, "correction", subject, {"action": "hide", "reason": WITHDRAWN}, key
        )

    def retract(self, ref: str, *, reason: str, replacement: str | None = None) -> Json:
        """Retract a run or a revision that you published or, given a replacement, supersede it."""
        return self._backend.correct(
            "supersede" if replacement else "retract", ref, reason, replacement
        )

    def search(self, query: str, *, cursor: int | None = None, limit: int = 25) -> Json:
        """Find records by words, a digest, or filters such as `gpu:h100 level:verified`.

        For the next page, pass the reply's `next` as `cursor`.
        """
        return self._backend.search(query, cursor, limit)

    def compare(self, *refs: str) -> Json:
        """Runs side by side, or the first `difference` that makes them incomparable."""
        return self._backend.compare(refs)

    def proof(self, ref: str) -> Json:
        """Everything behind a record's level, for `verify_proof` to check offline."""
        return self._backend.proof(ref)

    def _problem(self, name: str | None) -> Problem:
        if name is None:
            raise Invalid("name the problem with --problem, or with a `#!POPCORN leaderboard` line")
        admitted = Authority(Trust.parse(self.trust()), self._backend.root_chain()).problems
        latest = {problem.name: problem for problem in admitted.values()}
        if name.lower() not in latest:
            raise NotFound(f"no problem {name!r} is admitted; there are: {', '.join(latest)}")
        return latest[name.lower()]


def _hardware(name: str) -> Json:
    return machine.device()["hardware"] if name.lower() == "local" else products.describe(name)
