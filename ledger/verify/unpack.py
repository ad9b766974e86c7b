"""A verified proof as standard files, for verifiers that we did not write."""

from collections.abc import Callable
from typing import Any

from ledger.core import intoto
from ledger.core.canonical import Json, canonical, sha256
from ledger.core.checkpoint import Checkpoint
from ledger.core.keys import PublicKey
from ledger.records.entry import AnyLogged
from ledger.records.manifest import Manifest
from ledger.records.trust import Trust
from ledger.verify import checks
from ledger.verify.packing import entries_of


def unpack(proof: Any, trust: Trust, pem: Callable[[PublicKey], bytes]) -> dict[str, bytes]:
    """The files by path. `index.json` says which key and which subject go with each statement."""
    result = checks.verify(proof, trust)
    items, blobs = entries_of(proof), checks.read_blobs(proof)
    entries = list(map(checks.read_entry, items))
    authority = checks.read_authority(items, blobs, trust)
    signed = proof["checkpoint"]
    log_key = authority.log_verifier(Checkpoint.stated(signed).size)
    made = {"checkpoint": signed.encode(), "log.vkey": f"{log_key}\n".encode()}
    hashed = [*blobs.values(), *(data for logged in entries for data in _hashed(logged))]
    made |= {_by_hash(sha256(data)): data for data in hashed}
    statements = []
    for logged, item in zip(entries, items, strict=True):
        path = "".join(f"{node}\n" for node in item["inclusion"])
        inclusion = f"c2sp.org/tlog-proof@v1\nindex {logged.index}\n{path}\n{signed}"
        made[f"entries/{logged.index}.json"] = canonical(logged.entry.to_json())
        made[f"entries/{logged.index}.tlog-proof"] = inclusion.encode()
        if logged.entry.TYPE == "statement" and logged.body:
            statements.append(described := _describe(logged, made))
            made[described["envelope"]] = logged.body
            made[described["key"]] = pem(logged.statement.signer)
    index = {"version": 1, "subject": result["subject"], "statements": statements}
    return made | {"index.json": canonical(index) + b"\n"}


def _hashed(logged: AnyLogged) -> list[bytes]:
    """The bytes that an entry hashes, and those that a statement could have as its subject."""
    if logged.body is None:
        return []
    if logged.entry.TYPE == "record":
        return [logged.body, Manifest.stored(logged.body).identity_bytes]
    named = logged.statement.fields.get("key")
    return [logged.statement.envelope.payload, *([PublicKey.parse(named).raw] if named else [])]


def _describe(logged: AnyLogged, made: dict[str, bytes]) -> Json:
    said = logged.statement
    return {
        "index": logged.index,
        "kind": said.kind,
        "predicateType": intoto.predicate_type(said.kind),
        "envelope": f"statements/{logged.index}.dsse.json",
        "key": f"keys/{said.signer.raw.hex()}.pem",
        "subjectDigest": said.subject,
        "subject": _by_hash(said.subject) if _by_hash(said.subject) in made else None,
    }


def _by_hash(digest: str) -> str:
    return digest.replace(":", "/")
