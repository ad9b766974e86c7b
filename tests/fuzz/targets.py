"""Every parser that we wrote, as a function of bytes, with valid inputs to start from.

A target may raise LedgerError, and nothing else. Where a format has one spelling, the target also
asserts that what was accepted is written back the same.
"""

import json
import tempfile
from functools import cache
from pathlib import Path

from attestor.devices import plan
from attestor.failure import Unsealable
from ledger.audit.levels import read_levels
from ledger.core import b64, cosignature, note, strictjson, tilepaths
from ledger.core.canonical import canonical
from ledger.core.checkpoint import Checkpoint
from ledger.core.cosignature import Request, Witness
from ledger.core.dsse import Envelope
from ledger.core.keys import PrivateKey, PublicKey
from ledger.core.tilepaths import Span
from ledger.formats import cells
from ledger.importers import documents
from ledger.policy import rules
from ledger.protocol import credential
from ledger.records import entry, manifest, quantities, statement
from ledger.records.batch import Batch, Record
from ledger.records.entry import Logged
from ledger.records.trust import Trust
from ledger.service import root_requests
from ledger.service.read import log_files
from ledger.verify import checks
from tests.support import examples, plans
from tests.support.lab import Lab

KEY = PrivateKey()
WITNESS = Witness("witness.test", KEY.public)


def text(data):
    """As a command line would give it: bytes that are not UTF-8 become lone surrogates."""
    return data.decode(errors="surrogateescape")


def base64_text(data):
    assert b64.encode(b64.decode(text(data))) == text(data)


def replay_plan(data):
    try:
        found = plan.read(data, plans.ARENA_BYTES, plans.OUTPUT_SIZES)
    except Unsealable:
        return
    assert plan.read(plan.encode(found), plans.ARENA_BYTES, plans.OUTPUT_SIZES) == found


def public_key(data):
    assert str(PublicKey.parse(text(data))) == text(data)


def verifier_key(data):
    assert str(Witness.parse(text(data))) == text(data)


def checkpoint(data):
    body, signatures = note.split(text(data))
    assert body + "\n" + "".join(map(str, signatures)) == text(data)
    cosignature.found(text(data), [WITNESS])
    assert body.split("\n")[1] == str(Checkpoint.parse(body).size)


def witness_request(data):
    assert Request.parse(data).encode() == data


def tile_path(data):
    assert str(Span.parse(text(data))) == text(data)


def entry_bundle(data):
    assert tilepaths.bundle(tilepaths.unbundle(data[1:], sum(data[:1]))) == data[1:]


def json_text(data):
    once = canonical(strictjson.loads(data))
    assert canonical(strictjson.loads(once)) == once


def log_entry(data):
    encoded, _, body = data.partition(b"\n")
    entry.check_content(Logged(0, entry.parse(strictjson.loads(encoded)), body or None))


def envelope(data):
    statement.verify(strictjson.loads(data))


def payload(data):
    """Signed here, so that a change gets past the signature to what lies behind it."""
    statement.verify(Envelope.sign(statement.PAYLOAD_TYPE, data, KEY).to_json())


def trust_file(data):
    trust = Trust.parse(strictjson.loads(data))
    assert Trust.parse(trust.to_json()).witnesses == trust.witnesses


def proof_file(data):
    checks.verify(strictjson.loads(data), _ledger()["trust"])


def root_request(data):
    root_requests.parse(strictjson.loads(data))


def levels_file(data):
    read_levels(data, rules.NEWEST)


def manifest_file(data):
    for record in documents.read(data, "file"):
        assert manifest.parse(json.loads(record.manifest.body)).digest == record.manifest.digest


def batch(data):
    Batch.parse(strictjson.loads(data))


def duration(data):
    assert quantities.nanoseconds(text(data)) >= 0


def typed_time(data):
    assert 0 <= cells.typed_nanoseconds(text(data)) < 2**53


def signed_request(data):
    credential.verify(text(data), "o", "GET", "/")


@cache
def _ledger():
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        claim = lab.claim()
        lab.attestor().rerun(claim)
        with lab.instance.read() as tx:
            return {
                "trust": lab.instance.trust,
                "proof": canonical(lab.ledger.proof(claim)),
                "entries": list(tx.log.scan(0, lab.size())),
                "levels": log_files.read(tx, f"levels/{lab.size()}/000.p/{lab.size()}"),
            }


def seeds():
    """Each target, with inputs that it accepts."""
    made = _ledger()
    signed = Checkpoint("log.test", 300, bytes(32)).sign(PrivateKey())
    signed += str(cosignature.sign(note.split(signed)[0], WITNESS.name, KEY, 1))
    kinds = {(e.entry.TYPE, e.entry.kind): e for e in made["entries"]}.values()
    said = [e.statement for e in kinds if e.entry.TYPE == "statement"]
    trust = made["trust"].to_json() | {
        "witnesses": [{"key": str(WITNESS), "url": "https://witness.test"}],
        "quorum": 1,
        "attestors": [{"key": str(KEY.public), "operator": "a"}],
        "rootChain": [{"index": 0, "statement": said[0].digest}],
        "minTreeSize": 1,
    }
    as_yaml = "\n".join(f"{k}: {json.dumps(v)}" for k, v in examples.run().value.items())
    records = [Record(examples.PROJECT, ("alias",))]
    return {
        base64_text: [b"+/+/AA=="],
        public_key: [str(KEY.public).encode()],
        replay_plan: [plan.encode(plans.PLAN)],
        verifier_key: [str(WITNESS).encode()],
        checkpoint: [signed.encode()],
        witness_request: [Request(7, [bytes(32)] * 2, signed).encode()],
        tile_path: [b"x001/x234/067.p/8", b"000"],
        entry_bundle: [b"\2" + tilepaths.bundle([b"one", b""])],
        json_text: [b'{"a": [1, -2.5e-7, true, null, "\\ud83d\\ude00"]}'],
        log_entry: [canonical(e.entry.to_json()) + b"\n" + (e.body or b"") for e in kinds],
        envelope: [one.body for one in said],
        payload: [
            one.envelope.payload.replace(str(one.signer).encode(), str(KEY.public).encode())
            for one in said
        ],
        trust_file: [canonical(trust)],
        proof_file: [made["proof"]],
        root_request: [canonical({"version": 1, "statements": [said[0].envelope.to_json()]})],
        levels_file: [made["levels"]],
        manifest_file: [*(held.body for held in examples.one_of_each()), as_yaml.encode()],
        batch: [canonical(Batch(records, [b"x"], said[:1]).to_json())],
        duration: [b"8.12 us", b"94ms"],
        typed_time: [b"1e-3s", b"1,234.5 usecond"],
        signed_request: [credential.sign(KEY, "o", "GET", "/", b"").split(" ", 1)[1].encode()],
    }


NAMES = [
    name
    for name, value in list(globals().items())
    if getattr(value, "__module__", None) == __name__ and name not in ("text", "seeds")
    if name.islower() and not name.startswith("_")
]
