"""Log entries. Each binds one addition, who published it and when.

An entry is found by its type and digest, or by its topic. Topics file together what the policy
reads together, and follow from the content, so a misfiled entry is an invalid one.
"""

from dataclasses import dataclass
from typing import Any

from ledger.core import strictjson
from ledger.core.canonical import Json, digest_of, sha256
from ledger.core.errors import CouldNotCheck, Invalid
from ledger.records import manifest, schema, statement
from ledger.records.batch import Record
from ledger.records.manifest import Manifest
from ledger.records.statement import Statement

TYPES = ("record", "blob", "statement", "kernel", "lease")
ROOT_TOPIC = "root"
ATTESTOR_PREFIX = "attestor:"


@dataclass(slots=True)
class Logged:
    """An entry at its place in the log, with the manifest or envelope that it hashes."""

    index: int
    entry: Json
    body: bytes | None = None

    @property
    def digest(self) -> str:
        digest: str = self.entry["digest"]
        return digest

    @property
    def statement(self) -> Statement:
        if self.body is None:
            raise Invalid(f"entry {self.index} has no envelope")
        return statement.verify_stored(self.body)


@dataclass(frozen=True)
class Stamp:
    """Who is publishing, and when. It makes their entries."""

    publisher: str
    at: str

    def record(self, record: Record) -> Json:
        held = record.manifest
        is_run = held.kind == manifest.RUN
        return self._entry(
            "record",
            held.digest,
            body=sha256(held.body),
            kind=held.kind,
            topic=topic("run", held.spec["implementationDigest"]) if is_run else None,
            aliases=list(record.aliases) or None,
            project=record.project,
            source=record.source,
            provenance=record.provenance,
        )

    def blob(self, data: bytes) -> Json:
        return self._entry("blob", sha256(data), size=len(data))

    def statement(self, signed: Statement) -> Json:
        fields = {"body": sha256(signed.body), "kind": signed.kind, "topic": _filed_under(signed)}
        return self._entry("statement", signed.digest, **fields)

    def kernel(self, kernel: str, implementation: str) -> Json:
        filed = topic("kernel", implementation)
        return self._entry("kernel", kernel, implementation=implementation, topic=filed)

    def lease(self, kernel: str, **terms: Any) -> Json:
        return self._entry("lease", kernel, **terms | {"topic": topic("rerun", kernel)})

    def _entry(self, entry_type: str, digest: str, /, **fields: Any) -> Json:
        present = {name: value for name, value in fields.items() if value is not None}
        stamp = {"publisher": self.publisher, "at": self.at}
        return {"version": 1, "type": entry_type, "digest": digest, **stamp, **present}


def topic(kind: str, digest: str) -> str:
    return f"{kind}/{digest}"


def is_erasable(entry: Json) -> bool:
    """Whether a takedown may remove an entry's body. No level ever rests on one that it may."""
    return entry.get("type") == "statement" and entry.get("kind") in ("note", "report")


def validate(entry: Any) -> None:
    named = entry.get("type") if isinstance(entry, dict) else None
    if isinstance(named, str) and named not in TYPES:
        raise CouldNotCheck(f"entries of type {named!a:.60} need a newer release")
    schema.validate_versioned(entry, "entry")


def check(logged: Logged) -> None:
    validate(logged.entry)
    check_content(logged)


def check_content(logged: Logged) -> Manifest | None:
    """Check that a valid entry is exactly the one that its content calls for.

    Returns its manifest, if it is a record's.
    """
    entry, record = logged.entry, None
    if logged.body is None and is_erasable(entry):
        return None  # The policy checks that the root took it down.
    hashed = None if logged.body is None else sha256(logged.body)
    if hashed != entry.get("body"):
        raise Invalid("its content is missing, or is not what the entry hashes")
    if entry["type"] == "record":
        body = strictjson.parse(logged.body or b"")
        record = Record.parse(entry | {"manifest": body}, logged=True)
    if _expected(logged, record) != entry:
        raise Invalid("the entry does not describe its content")
    return record.manifest if record else None


def _expected(logged: Logged, record: Record | None) -> Json:
    entry = logged.entry
    stamp = Stamp(entry["publisher"], entry["at"])
    match entry["type"]:
        case "statement":
            return stamp.statement(logged.statement)
        case "kernel":
            return stamp.kernel(logged.digest, entry["implementation"])
        case "lease":
            return stamp.lease(logged.digest, **entry)
    return stamp.record(record) if record else entry


def _filed_under(signed: Statement) -> str:
    if signed.in_root_chain:
        return ROOT_TOPIC
    if signed.kind == "rerun":
        return topic("rerun", digest_of(signed.predicate["kernel"]))
    return topic(signed.kind, signed.subject)
