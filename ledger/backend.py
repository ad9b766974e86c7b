"""What a ledger can be asked, wherever it is. `Ledger` and the attestor rely on no more."""

import re
from collections.abc import Collection, Sequence
from typing import Protocol

from ledger.core.canonical import Json
from ledger.core.errors import NotFound
from ledger.records import schema
from ledger.records.batch import Batch
from ledger.records.entry import Logged
from ledger.records.statement import Statement

MAX_PAGE = 1_000

_PAGE = re.compile(r"https?://[^\s?#]+/sha256(?::|%3[Aa])([0-9a-f]{64})/?(?:[?#]\S*)?")


def is_url(location: object) -> bool:
    return isinstance(location, str) and "://" in location


def as_typed(ref: str) -> str:
    """A reference without what comes along when one is pasted."""
    page = _PAGE.fullmatch(ref.strip())
    return f"sha256:{page[1]}" if page else ref.strip().removesuffix("…")


def checked_digest(text: str) -> str:
    if not schema.is_a(text.encode(errors="replace").decode(), "digest"):
        raise NotFound(f"{text!a:.80} is not a digest: `sha256:` and 64 lowercase hex digits")
    return text


class Backend(Protocol):
    def close(self) -> None: ...

    def about(self) -> Json:
        """The ledger's `trust` file, `treeSize`, admitted `problems` and `attestors`."""

    def root_chain(self) -> list[Logged]:
        """The root's statements, for a caller that checks them against its own trust file."""

    def publish(self, batch: Batch) -> Json: ...

    def attach(self, data: bytes, dry_run: bool) -> Json:
        """Add bytes that a held record names by hash."""

    def held(self, digests: Collection[str]) -> dict[str, str]:
        """The kind of each of these records that is held."""

    def remark(self, signed: Statement) -> Json:
        """File a note, a report or the withdrawal of one, signed by its author."""

    def correct(self, action: str, ref: str, reason: str, replacement: str | None) -> Json:
        """Have the ledger sign a correction for the caller. Repeating one adds nothing."""

    def records(self, kind: str | None, cursor: int | None, limit: int) -> Json:
        """A page of `records`, newest first, and the `next` cursor."""

    def search(self, query: str, cursor: int | None, limit: int) -> Json:
        """A page of `results`, and the `next` cursor."""

    def cohort(self, ref: str, cursor: int | None, limit: int) -> Json:
        """A page of the `runs` that a run is ranked with, and the `next` cursor."""

    def resolve(self, ref: str, remark: bool = False) -> str:
        """The digest of a record or, if `remark`, of a note or a report."""

    def show(self, ref: str) -> Json: ...

    def run(self, ref: str) -> Json:
        """A run with all that it names, in the shape of KernelIndex's reply."""

    def implementation(self, ref: str, source: bool = False) -> Json:
        """A revision likewise. With `source`, its code and its diff too."""

    def compare(self, refs: Sequence[str]) -> Json:
        """The `runs`, whether they are `comparable`, and the first `difference` if not."""

    def citation(self, ref: str, size: int | None = None) -> Json:
        """What a citation states of a record: now, or when the log had `size` entries."""

    def record(self, digest: str) -> bytes:
        """A record's identity bytes."""

    def blob(self, digest: str) -> bytes:
        """Any other bytes that an entry hashes."""

    def proof(self, ref: str) -> Json: ...

    def request_rerun(
        self, ref: str, case: int | None, on: str | None, claimless: bool
    ) -> Json: ...

    def request_unverified(self, after: str) -> Json:
        """Queue a lot of unverified claims: their `jobs`, and the `next` value of `after`."""

    def job(self, job_id: int) -> Json: ...

    def jobs(self, state: str | None, before: int | None, limit: int) -> list[Json]: ...


class AttestorBackend(Protocol):
    """What an attestor does, as the holder of one key."""

    def lease(self, offer: Json) -> Json | None:
        """Take the next job that suits the offered `hardware`, `isolation` and `harness`."""

    def renew(self, job_id: int) -> None: ...

    def deliver(self, batch: Batch) -> None: ...
