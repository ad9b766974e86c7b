"""A ledger at a URL. Whatever arrives under a digest is hashed before it is used."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any
from urllib.parse import quote

from ledger.backend import as_typed, checked_digest
from ledger.core.canonical import Json, canonical, sha256
from ledger.core.errors import CouldNotCheck, Invalid, NotFound
from ledger.core.keys import PrivateKey
from ledger.records import credential, entry, manifest, schema
from ledger.records.batch import MAX_BLOB_BYTES, Batch
from ledger.records.entry import Logged
from ledger.records.kernel import KernelDocument
from ledger.records.statement import Statement
from ledger.session import Session
from ledger.wire import API


class Remote:
    """Implements `Backend`."""

    def __init__(self, session: Session) -> None:
        self.session = session

    def close(self) -> None:
        self.session.close()

    def about(self) -> Json:
        return self._get("ledger")

    def root_chain(self) -> list[Logged]:
        items = self._get("root")["entries"]
        chain = [Logged(item["index"], item["entry"], canonical(item["body"])) for item in items]
        for logged in chain:
            entry.check(logged)
        return chain

    def publish(self, batch: Batch) -> Json:
        return self._post("records", batch.to_json())

    def attach(self, data: bytes, dry_run: bool) -> Json:
        return _object(self.session.post(f"{API}/blobs", data, dryRun=dry_run))

    def held(self, digests: Collection[str]) -> dict[str, str]:
        return dict(self._post("held", {"digests": sorted(digests)})["held"])

    def remark(self, signed: Statement) -> Json:
        return self._post("statements", signed.envelope.to_json())

    def correct(self, action: str, ref: str, reason: str, replacement: str | None) -> Json:
        return self._post(
            "corrections", _given(action=action, ref=ref, reason=reason, replacement=replacement)
        )

    def records(self, kind: str | None, cursor: int | None, limit: int) -> Json:
        page = self._get("records", kind=kind, cursor=cursor, limit=limit)
        for item in page["records"]:
            _check_manifest(item["manifest"], item["digest"])
        return page

    def search(self, query: str, cursor: int | None, limit: int) -> Json:
        return self._get("search", q=query, cursor=cursor, limit=limit)

    def cohort(self, ref: str, cursor: int | None, limit: int) -> Json:
        return self._get(_path("cohorts", ref), cursor=cursor, limit=limit)

    def resolve(self, ref: str, remark: bool = False) -> str:
        return _asked_for(ref, self._get(_path("refs", ref), remark=remark)["digest"])

    def show(self, ref: str) -> Json:
        view = self._get(_path("evidence", ref))
        _check_manifest(view["manifest"], _asked_for(ref, view["digest"]))
        return view

    def run(self, ref: str) -> Json:
        view = self._get(_path("runs", ref))
        run = _check_manifest(view["manifest"]["run"], _asked_for(ref, view["run"]["digest"]))
        for part in ("implementation", "workload", "protocol", "environment"):
            if held := view["manifest"][part]:
                _check_manifest(held, run.spec[f"{part}Digest"])
        return view

    def implementation(self, ref: str, source: bool = False) -> Json:
        view = self._get(_path("implementations", ref), include="source" if source else None)
        _check_manifest(view["manifest"], _asked_for(ref, view["implementation"]["digest"]))
        if source and (code := view["sourceCode"]):
            for file in code["files"]:
                self._check_text(file["content"], file["digest"])
            self._check_text(
                code["content"], KernelDocument.parse(view["source"]["kernel"]).main_digest
            )
        return view

    def compare(self, refs: Sequence[str]) -> Json:
        view = self._get("comparisons", refs=",".join(refs))
        if len(view["runs"]) != len(refs):
            raise CouldNotCheck("the server compared other runs than it was asked to")
        return view

    def citation(self, ref: str, size: int | None = None) -> Json:
        facts = self._get(_path("citations", ref), treeSize=size)
        _asked_for(ref, facts["subject"])
        return facts

    def record(self, digest: str) -> bytes:
        return self._hashed("records", digest, manifest.MAX_MANIFEST_BYTES)

    def blob(self, digest: str) -> bytes:
        return self._hashed("blobs", digest, MAX_BLOB_BYTES)

    def proof(self, ref: str) -> Json:
        proof = self._get(_path("proofs", ref))
        _asked_for(ref, proof["subject"])
        return proof

    def request_rerun(self, ref: str, case: int | None, on: str | None, claimless: bool) -> Json:
        return self._post("jobs", _given(ref=ref, case=case, on=on, claimless=claimless))

    def request_unverified(self, after: str) -> Json:
        return self._post("jobs/unverified", _given(after=after or None))

    def job(self, job_id: int) -> Json:
        return self._get(f"jobs/{job_id}")

    def jobs(self, state: str | None, before: int | None, limit: int) -> list[Json]:
        return list(self._get("jobs", state=state, cursor=before, limit=limit)["jobs"])

    def _get(self, path: str, **query: object) -> Json:
        return _object(self.session.get_json(f"{API}/{path}", **query))

    def _post(self, path: str, body: Json) -> Json:
        return _object(self.session.post(f"{API}/{path}", body))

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


class RemoteAttestor:
    """Implements `AttestorBackend`. Its `session` signs every request, reads included."""

    def __init__(self, url: str, origin: str, key: PrivateKey) -> None:
        self.session = Session(url, signer=partial(credential.sign, key, origin))

    def lease(self, offer: Json) -> Json | None:
        # Asking again after a lost reply takes another job. The daemon does that in its own time.
        reply = _object(self.session.post(f"{API}/attestor/leases", offer, retry=False))
        return reply["lease"] and _object(reply["lease"])

    def renew(self, job_id: int) -> None:
        self.session.post(f"{API}/attestor/jobs/{job_id}/heartbeat", {}, retry=False)

    def deliver(self, batch: Batch) -> None:
        self.session.post(f"{API}/attestor/results", batch.to_json())


class _Reply(dict[str, Any]):
    def __missing__(self, field: str) -> Any:
        raise CouldNotCheck(f"the server's reply lacks `{field}`")


def _object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise CouldNotCheck("the server's reply is not a JSON object")
    return _Reply(value)


def _given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def _path(route: str, ref: str) -> str:
    """One path segment, whatever the reference holds. Dots too, or `..` would climb."""
    if not as_typed(ref):
        raise NotFound("the reference is empty")
    return f"{route}/{quote(as_typed(ref), safe=':', errors='replace').replace('.', '%2E')}"


def _asked_for(ref: str, digest: Any) -> str:
    """A whole digest, or a prefix written with `sha256:`, leaves the server no choice."""
    text = as_typed(ref).lower()
    wanted = f"sha256:{text}" if schema.is_a(f"sha256:{text}", "digest") else text
    if not schema.is_a(digest, "digest") or (
        wanted.startswith("sha256:") and not digest.startswith(wanted)
    ):
        raise CouldNotCheck(f"the server answered with {digest!a:.80} when asked for {ref}")
    return str(digest)


def _check_manifest(value: Any, digest: str) -> manifest.Manifest:
    try:
        held = manifest.parse(value, logged=True)
    except Invalid as error:
        raise CouldNotCheck(f"the server sent a malformed manifest: {error}") from error
    if held.digest != digest:
        raise CouldNotCheck(f"the server sent another manifest for {digest}")
    return held
