"""A ledger at a URL. Whatever arrives under a digest is hashed before it is used."""

from collections.abc import Collection, Sequence
from typing import Any
from urllib.parse import quote

from ledger.client import replies
from ledger.client.replies import read
from ledger.client.session import Session
from ledger.core.canonical import Json, canonical, sha256
from ledger.core.errors import CouldNotCheck, Invalid, NotFound
from ledger.policy import rules
from ledger.protocol.backend import as_typed, checked_digest
from ledger.protocol.replies.about import About, RootChain
from ledger.protocol.replies.citations import CitationFacts
from ledger.protocol.replies.coverage import BoardEntries, BoardEntry, Coverage
from ledger.protocol.replies.jobs import JobPage, JobView, QueuedJobs
from ledger.protocol.replies.kernelindex import RevisionDetail, RunDetail
from ledger.protocol.replies.leaderboards import Leaderboard
from ledger.protocol.replies.lists import CohortPage, Comparison, RecordPage, SearchPage
from ledger.protocol.replies.records import RecordView, Resolved, StoredKinds
from ledger.protocol.replies.writes import AttachReport, Corrected, Filed, PublishReport
from ledger.protocol.requests import (
    CorrectionRequest,
    RerunRequest,
    StoredRequest,
    TopRequest,
    UnverifiedRequest,
)
from ledger.protocol.wire import API
from ledger.records import entry, manifest, schema
from ledger.records.batch import MAX_BLOB_BYTES, Batch
from ledger.records.entry import AnyLogged, Logged
from ledger.records.kernel import KernelDocument
from ledger.records.statement import Statement
from ledger.records.states import JobState


class RemoteBackend:
    """Implements `Backend`."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def close(self) -> None:
        self.session.close()

    def about(self) -> About:
        about = read(self._get("ledger"), About)
        read(about["trust"], replies.TrustHeading)
        return about

    def root_chain(self) -> list[AnyLogged]:
        chain = [
            Logged(item["index"], entry.parse(item["entry"]), canonical(item["body"]))
            for item in read(self._get("root", policy=rules.NEWEST), RootChain)["entries"]
        ]
        for logged in chain:
            entry.check_content(logged)
        return chain

    def publish(self, batch: Batch) -> PublishReport:
        return read(self._post("records", batch.to_json()), PublishReport)

    def attach(self, data: bytes, dry_run: bool) -> AttachReport:
        return read(self.session.post(f"{API}/blobs", data, dryRun=dry_run), AttachReport)

    def stored_kinds(self, digests: Collection[str]) -> dict[str, str]:
        request = StoredRequest(sorted(digests))
        return read(self._post("held", request.to_json()), StoredKinds)["held"]

    def remark(self, signed: Statement) -> Filed:
        return read(self._post("statements", signed.envelope.to_json()), Filed)

    def correct(self, request: CorrectionRequest) -> Corrected:
        return read(self._post("corrections", request.to_json()), Corrected)

    def records(self, kind: str | None, cursor: int | None, limit: int) -> RecordPage:
        page = read(self._get("records", kind=kind, cursor=cursor, limit=limit), RecordPage)
        for item in page["records"]:
            _check_manifest(item["manifest"], item["digest"])
        return page

    def search(self, query: str, cursor: int | None, limit: int) -> SearchPage:
        return replies.search_page(self._get("search", q=query, cursor=cursor, limit=limit))

    def cohort(self, ref: str, cursor: int | None, limit: int) -> CohortPage:
        return read(self._get(_path("cohorts", ref), cursor=cursor, limit=limit), CohortPage)

    def leaderboard(
        self, ref: str, gpu: str | None, case: str | None, cursor: int | None, limit: int
    ) -> Leaderboard:
        path = _path("leaderboards", ref)
        return read(self._get(path, gpu=gpu, case=case, cursor=cursor, limit=limit), Leaderboard)

    def resolve(self, ref: str, remark: bool = False) -> str:
        resolved = read(self._get(_path("refs", ref), remark=remark), Resolved)
        return _asked_for(ref, resolved["digest"])

    def show(self, ref: str) -> RecordView:
        view = replies.record_view(self._get(_path("evidence", ref)))
        _check_manifest(view["manifest"], _asked_for(ref, view["digest"]))
        return view

    def run(self, ref: str) -> RunDetail:
        view = read(self._get(_path("runs", ref)), RunDetail)
        sent = view["manifest"]
        run = _check_manifest(sent["run"], _asked_for(ref, view["run"]["digest"]))
        parts = sent["implementation"], sent["workload"], sent["protocol"], sent["environment"]
        if run.kind != manifest.RUN:
            raise CouldNotCheck(f"the server sent a record of kind {run.kind} as a run")
        for part, named in zip(parts, run.references, strict=True):
            if part:
                _check_manifest(part, named.digest)
        return view

    def implementation(self, ref: str, source: bool = False) -> RevisionDetail:
        reply = self._get(_path("implementations", ref), include="source" if source else None)
        view = read(reply, RevisionDetail)
        _check_manifest(view["manifest"], _asked_for(ref, view["implementation"]["digest"]))
        if source and (code := view["sourceCode"]):
            for file in code.get("files", ()):
                self._check_text(file["content"], file["digest"])
            kernel = KernelDocument.parse(view["source"]["kernel"])
            self._check_text(code.get("content"), kernel.main_digest)
        return view

    def compare(self, refs: Sequence[str]) -> Comparison:
        view = read(self._get("comparisons", refs=",".join(refs)), Comparison)
        if len(view["runs"]) != len(refs):
            raise CouldNotCheck("the server compared other runs than it was asked to")
        return view

    def citation(self, ref: str, size: int | None = None) -> CitationFacts:
        facts = read(self._get(_path("citations", ref), treeSize=size), CitationFacts)
        _asked_for(ref, facts["subject"])
        return facts

    def record(self, digest: str) -> bytes:
        return self._hashed("records", digest, manifest.MAX_MANIFEST_BYTES)

    def blob(self, digest: str) -> bytes:
        return self._hashed("blobs", digest, MAX_BLOB_BYTES)

    def proof(self, ref: str) -> Json:
        proof: Json = self._get(_path("proofs", ref))
        _asked_for(ref, read(proof, replies.ProofHeading)["subject"])
        return proof

    def request_rerun(self, request: RerunRequest) -> JobView:
        return read(self._post("jobs", request.to_json()), JobView)

    def request_unverified(self, after: str) -> QueuedJobs:
        return read(self._post("jobs/unverified", UnverifiedRequest(after).to_json()), QueuedJobs)

    def request_top(self, request: TopRequest) -> list[BoardEntry]:
        return read(self._post("jobs/top", request.to_json()), BoardEntries)["entries"]

    def cancel(self, job_id: int) -> JobView:
        return read(self._post(f"jobs/{job_id}/cancel", {}), JobView)

    def coverage(self) -> Coverage:
        return read(self._get("claims/coverage"), Coverage)

    def job(self, job_id: int) -> JobView:
        return read(self._get(f"jobs/{job_id}"), JobView)

    def jobs(self, state: JobState | None, before: int | None, limit: int) -> list[JobView]:
        return read(self._get("jobs", state=state, cursor=before, limit=limit), JobPage)["jobs"]

    def _get(self, path: str, **query: object) -> Any:
        return self.session.get_json(f"{API}/{path}", **query)

    def _post(self, path: str, body: Json) -> Any:
        return self.session.post(f"{API}/{path}", body)

    def _check_text(self, text: str | None, digest: str) -> None:
        """A file that is not UTF-8 comes with replacements, and must be fetched to be checked."""
        if text is None or sha256(text.encode(errors="replace")) == digest:
            return
        if self.blob(digest).decode(errors="replace") != text:
            raise CouldNotCheck(f"the server sent other text for {digest}")

    def _hashed(self, route: str, digest: str, limit: int) -> bytes:
        data = self.session.get(f"{API}/{route}/{checked_digest(digest)}", limit=limit)
        if sha256(data) != digest:
            raise CouldNotCheck(f"the server sent other bytes for {digest}")
        return data


def _path(route: str, ref: str) -> str:
    """One path segment, whatever the reference contains. Dots are escaped, or `..` would go up."""
    if not as_typed(ref):
        raise NotFound("the reference is empty")
    return f"{route}/{quote(as_typed(ref), safe=':', errors='replace').replace('.', '%2E')}"


def _asked_for(ref: str, digest: str) -> str:
    """A whole digest, or a prefix written with `sha256:`, leaves the server no choice."""
    text = as_typed(ref).lower()
    wanted = f"sha256:{text}" if schema.is_a(f"sha256:{text}", "digest") else text
    if not schema.is_a(digest, "digest") or (
        wanted.startswith("sha256:") and not digest.startswith(wanted)
    ):
        raise CouldNotCheck(f"the server answered with {digest!a:.80} when asked for {ref}")
    return digest


def _check_manifest(value: Any, digest: str) -> manifest.Manifest:
    try:
        parsed = manifest.parse(value, logged=True)
    except Invalid as error:
        raise CouldNotCheck(f"the server sent a malformed manifest: {error}") from error
    if parsed.digest != digest:
        raise CouldNotCheck(f"the server sent another manifest for {digest}")
    return parsed
