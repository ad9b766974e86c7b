"""The Python API. Everything returns plain JSON values, as the commands' `--json` prints them."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from pathlib import Path
from typing import Self

from ledger.core.canonical import Json
from ledger.core.errors import CouldNotCheck, located
from ledger.formats.cells import typed_nanoseconds
from ledger.importers import documents
from ledger.local import files
from ledger.protocol.backend import Backend, is_url
from ledger.protocol.replies.about import AttestorView, ProblemView
from ledger.protocol.replies.coverage import BoardEntry, Coverage
from ledger.protocol.replies.jobs import JobView
from ledger.protocol.replies.lists import Comparison, SearchPage
from ledger.protocol.replies.records import RecordView
from ledger.protocol.replies.writes import (
    AttachReport,
    Corrected,
    PublishReport,
    SignedNote,
    SignedReport,
    SignedWithdrawal,
    Submitted,
)
from ledger.protocol.requests import CorrectionRequest, RerunRequest, TopRequest
from ledger.records.batch import MAX_BLOB_BYTES, Batch
from ledger.records.predicates import Note, Report
from ledger.records.states import OPEN_JOB_STATES, Action, CaseChoice, JobState, NoteType
from ledger.records.tool_protocols import Statistic
from ledger.workflows import claimed_times, importing, remarks, submitting
from ledger.workflows.importing.report import ImportReport

StrPath = str | os.PathLike[str]

_POLL_SECONDS = 0.25


def connect(location: StrPath = ".kledger", *, token: str | None = None) -> "Ledger":
    """Open the ledger in a folder or at a URL. `token` defaults to `$KLEDGER_TOKEN`."""
    return Ledger(open_backend(location, token))


def open_backend(location: StrPath, token: str | None = None) -> Backend:
    # Each kind loads only what it needs: a client no database, a folder no HTTP.
    if is_url(location):
        from ledger.client.remote import RemoteBackend
        from ledger.client.session import Session

        return RemoteBackend(Session(str(location), token or os.environ.get("KLEDGER_TOKEN")))
    from ledger.service.embedded import EmbeddedBackend
    from ledger.service.instance import Instance

    return EmbeddedBackend(Instance.open(Path(location)))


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
        """Close the database or the connection, as leaving a `with` block does."""
        self._backend.close()

    def trust(self) -> Json:
        """The trust file that the ledger offers. An auditor should get it from elsewhere."""
        return dict(self._backend.about()["trust"])

    def problems(self) -> list[ProblemView]:
        """The problems that kernels can be submitted to."""
        return list(self._backend.about()["problems"])

    def attestors(self) -> list[AttestorView]:
        """Every attestor that the root has granted, revoked ones included."""
        return list(self._backend.about()["attestors"])

    def add(
        self, *manifests: Json | StrPath, allow_missing: bool = False, dry_run: bool = False
    ) -> PublishReport:
        """Publish manifests, or files of them: all, or none."""
        records = []
        for item in manifests:
            if isinstance(item, str | os.PathLike):
                records += documents.read(files.read(Path(item)), str(item))
            else:
                records += documents.records_in(item)
        return self._backend.publish(Batch(records, allow_missing=allow_missing, dry_run=dry_run))

    def add_source(self, source: bytes | StrPath, *, dry_run: bool = False) -> AttachReport:
        """Publish bytes, such as source code or samples, that a stored record names by hash."""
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
    ) -> ImportReport:
        """Import another catalogue's files. `progress` is called with each count of rows read."""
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
        case: CaseChoice | None = None,
        time: str | None = None,
        hardware: str | None = None,
        author: str | None = None,
        license: str | None = None,
        packages: Sequence[StrPath] = (),
        times: StrPath | None = None,
        where: Mapping[str, str] | None = None,
        axes: Mapping[str, str] | None = None,
        unit: str | None = None,
        statistic: Statistic | None = None,
        baseline: str | None = None,
        speedup: str | None = None,
    ) -> Submitted:
        """Publish a kernel's source and, with `time` and `hardware`, a claim about it.

        With `case="all"`, the time is the problem's own aggregate of all its cases.
        `packages` are wheels, or projects to build them from. `times` is a benchmarking tool's
        file, which gives a claim for each case, and the four arguments after it say how to read it.
        `speedup`, such as `"1.4x"`, is claimed over `baseline`: a revision, or `"reference"`.
        """
        file = claimed_times.times_file(times, where, axes, unit, statistic)
        claiming = submitting.Claiming(case, hardware, time, file, speedup, baseline)
        wheels = [packages] if isinstance(packages, str | os.PathLike) else packages
        return submitting.submit(
            self._backend, Path(kernel), list(map(Path, wheels)), problem, claiming, author, license
        )

    def show(self, ref: str) -> RecordView:
        """A record with its level, reruns, rank and notes."""
        return deepcopy(self._backend.show(ref))  # A local ledger keeps parts of it for reuse.

    def blob(self, digest: str) -> bytes:
        """The bytes with this hash: a source file, samples, a whole manifest or a statement."""
        return self._backend.blob(digest)

    def rerun(
        self,
        ref: str,
        *,
        case: CaseChoice | None = None,
        on: str | None = None,
        claim: bool = True,
        baseline: str | None = None,
    ) -> JobView:
        """Queue a rerun of a run or a revision, and return the job.

        A revision with exactly one claim is rerun against that claim, unless `claim` is false.
        `case` is a number or `"all"`. By default, the cases that the claim's figure needs are run.
        With a `baseline`, a revision or `"reference"`, the job also measures the speed-up over it.
        """
        return self._backend.request_rerun(RerunRequest(ref, case, on, not claim, baseline))

    def rerun_top(
        self, top: int, *, boards: Sequence[str] = (), gpu: str | None = None, dry_run: bool = False
    ) -> list[BoardEntry]:
        """Queue reruns of each board's best claims, one for each author, and list their results.

        A claim that has had its answer is not queued again. A dry run queues nothing.
        """
        names = [boards] if isinstance(boards, str) else list(boards)
        return self._backend.request_top(TopRequest(top, names, gpu, dry_run))

    def coverage(self) -> Coverage:
        """The claims, counted by what still stands between them and a verdict."""
        return self._backend.coverage()

    def job(self, job_id: int) -> JobView:
        """A job's `state` and, once that is `done`, its `outcome`."""
        return self._backend.job(job_id)

    def jobs(
        self, *, state: JobState | None = None, before: int | None = None, limit: int = 100
    ) -> list[JobView]:
        """Jobs, newest first. For the next page, pass the last id as `before`."""
        return self._backend.jobs(state, before, limit)

    def wait(self, job_id: int, *, timeout: float | None = None) -> JobView:
        """Return a job once it has ended. Raises CouldNotCheck after `timeout` seconds."""
        start = time.monotonic()
        while (job := self.job(job_id))["state"] in OPEN_JOB_STATES:
            if timeout is not None and time.monotonic() - start >= timeout:
                raise CouldNotCheck(f"job {job_id} is still {job['state']}: see `kledger jobs`")
            time.sleep(_POLL_SECONDS)
        return job

    def note(
        self,
        ref: str,
        *,
        type: NoteType,
        body: str,
        author: str | None = None,
        evidence_url: str | None = None,
        observed: str | None = None,
        key: StrPath | None = None,
    ) -> SignedNote:
        """File a community note, signed with your own key. It never changes a level or a rank."""
        observed_ns = typed_nanoseconds(observed) if observed else None
        note = Note(type, body, author, evidence_url, observed_ns)
        return remarks.note(self._backend, self._backend.resolve(ref), note, key)

    def report(
        self,
        ref: str,
        *,
        body: str,
        author: str | None = None,
        evidence_url: str | None = None,
        key: StrPath | None = None,
    ) -> SignedReport:
        """Report something wrong with a record, signed with your own key."""
        report = Report(body, author, evidence_url)
        return remarks.report(self._backend, self._backend.resolve(ref), report, key)

    def withdraw(self, ref: str, *, key: StrPath | None = None) -> SignedWithdrawal:
        """Hide a note or a report that you signed."""
        return remarks.withdraw(self._backend, self._backend.resolve(ref, remark=True), key)

    def retract(self, ref: str, *, reason: str, replacement: str | None = None) -> Corrected:
        """Retract a run or a revision that you published or, given a replacement, supersede it."""
        action: Action = "supersede" if replacement else "retract"
        return self._backend.correct(CorrectionRequest(action, ref, reason, replacement))

    def search(self, query: str, *, cursor: int | None = None, limit: int = 25) -> SearchPage:
        """Find records by words, a digest, or filters such as `gpu:h100 level:verified`.

        For the next page, pass the reply's `next` as `cursor`.
        """
        return self._backend.search(query, cursor, limit)

    def compare(self, *refs: str) -> Comparison:
        """Runs side by side, or the first `difference` that makes them incomparable."""
        return deepcopy(self._backend.compare(refs))

    def proof(self, ref: str) -> Json:
        """Everything behind a record's level, for `verify_proof` to check offline."""
        return self._backend.proof(ref)
