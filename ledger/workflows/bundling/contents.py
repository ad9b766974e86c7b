"""The files of a bundle, as they follow from its index and its proofs."""

import dataclasses
import json
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypedDict

from ledger.core import strictjson
from ledger.core.canonical import Json, canonical, sha256
from ledger.core.checkpoint import Checkpoint
from ledger.core.errors import Invalid, located
from ledger.policy.facts import Facts
from ledger.policy.levels import Assessor
from ledger.policy.log import MemoryLog
from ledger.protocol.replies.citations import Citation
from ledger.records import schema
from ledger.records.manifest import Manifest
from ledger.records.trust import Trust
from ledger.service.read import citations
from ledger.verify import checks
from ledger.verify.packing import entries_of
from ledger.verify.proof import OneRun
from ledger.workflows import citing, exporting, notices
from ledger.workflows.citing import tables

INDEX = "bundle.json"

_README = """\
This is a bundle of records from a Kernel Ledger. To check all of it, offline:

    kledger verify BUNDLE.zip --trust trust.json

Get trust.json from the ledger's operator, and not from whoever sent you this.

references.txt, .bib, .json  The citations as text, BibTeX and CSL-JSON
table.csv, table.tex         The cited figures
records.jsonl                The cited records, and those that they name
sources/                     Each stored kernel, under its revision's digest
provenance/                  Where imported records came from
proofs/                      The log's entries behind each citation
bundle.json                  What is cited, the address in the links, and the access date
"""

# Gives the bytes with a digest, which a bundle keeps at a path.
Fetch = Callable[[str, str], bytes]


class Index(TypedDict):
    version: int
    site: str
    accessed: str
    records: list[str]


class Contents(NamedTuple):
    files: dict[str, bytes]
    citations: list[Citation]


def proof_path(digest: str) -> str:
    return f"proofs/{_hex(digest)}.json"


def derive(index: Index, proofs: Sequence[Json], trust: Trust, fetch: Fetch) -> Contents:
    """The proofs have been verified, and are those of the index's records."""
    files = {"README.txt": _README.encode(), INDEX: json.dumps(index, indent=1).encode() + b"\n"}
    records: dict[str, Manifest] = {}
    cited = []
    for proof in proofs:
        with located(proof_path(proof["subject"])):
            proved = _Proved(proof, trust, fetch, files)
            cited.append(citing.cite(proved.citation, index["site"], index["accessed"]))
            records |= {record.digest: record for record in proved.records()}
            proved.add_source()
        files[proof_path(proof["subject"])] = canonical(proof)
    for suffix, format in zip(("txt", "bib", "json"), citing.FORMATS, strict=True):
        files[f"references.{suffix}"] = f"{citing.spell_all(cited, format)}\n".encode()
    files["table.csv"], files["table.tex"] = (tables.table(cited, f) for f in tables.TABLE_FORMATS)
    files["records.jsonl"] = b"".join(map(exporting.json_line, records.values()))
    return Contents(dict(sorted(files.items())), cited)


class _Proved:
    """One verified proof. Whatever it names by hash is fetched, checked and added to `files`."""

    def __init__(self, proof: Json, trust: Trust, fetch: Fetch, files: dict[str, bytes]) -> None:
        self._fetch, self._files = fetch, files
        entries = MemoryLog(map(checks.read_entry, entries_of(proof)), checks.read_blobs(proof))
        log = OneRun(entries, proof["subject"], proof["verdict"]["bestRun"])
        # The author cited the ledger's view, whichever attestors this reader believes.
        self._facts = Facts(log, dataclasses.replace(trust, attestors=None))
        tree = Checkpoint.stated(proof["checkpoint"])
        self.citation = citations.stated(
            Assessor(self._facts), proof["subject"], tree, self._provenance
        )

    def records(self) -> Iterator[Manifest]:
        """The cited record, and the run whose figure it has, each after those that it names."""
        run = self.citation.get("run")
        yield from self._with_references(self.citation["subject"])
        yield from self._with_references(run["digest"]) if run else ()

    def add_source(self) -> None:
        kernel = self.citation.get("kernel")
        revision = self._facts.need(kernel["digest"]) if kernel else None
        if not (revision and (document := self._facts.source(revision))):
            return
        folder = f"sources/{_hex(revision.digest)}"
        notices.refuse_clashes(list(document.files))
        for path, digest in document.files.items():
            self._add(f"{folder}/files/{path}", digest)
        provenance = self._provenance(revision.digest)
        credit = provenance["source"] if provenance else None
        self._files[f"{folder}/NOTICE.txt"] = notices.notice(revision, credit)
        self._files[f"{folder}/kernel.json"] = document.body

    def _with_references(self, digest: str) -> Iterator[Manifest]:
        if record := self._facts.record(digest):
            for named in record.references:
                yield from self._with_references(named.digest)
            yield record

    def _provenance(self, digest: str) -> Json | None:
        named = self._facts.entry(digest).entry.provenance
        if named is None or self._facts.taken_down(named):
            return None
        document: Json = strictjson.loads(self._add(f"provenance/{_hex(named)}.json", named))
        schema.validate_versioned(document, "provenance")
        return document

    def _add(self, path: str, digest: str) -> bytes:
        data = self._fetch(path, digest)
        if sha256(data) != digest:
            raise Invalid(f"{path} does not have the hash that the log gives it")
        self._files[path] = data
        return data


def _hex(digest: str) -> str:
    return digest.removeprefix("sha256:")
