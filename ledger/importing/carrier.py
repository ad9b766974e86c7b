"""Publishing rows, and counting what became of each. A dry run takes the same steps."""

from collections.abc import Sequence
from sys import intern

from ledger.backend import Backend
from ledger.core import strictjson
from ledger.core.canonical import Json, sha256
from ledger.core.errors import Invalid
from ledger.importers.rows import REFUSED, Row, Skipped, Withdrawal
from ledger.importing.snapshots import Archive
from ledger.records import schema
from ledger.records.batch import Batch, Record

EXAMPLES_PER_REASON = 5
# In base64 this still fits a request.
MAX_ROW_BYTES = 64 << 20


class Carrier:
    def __init__(self, backend: Backend, archive: Archive, dry_run: bool) -> None:
        self._backend, self._archive, self._dry_run = backend, archive, dry_run
        self._kinds: dict[str, str] = {}
        self._counted: set[str] = set()
        self._sent: set[str] = set()
        self._permitted: set[tuple[str | None, str | None]] = set()
        self._new_sources: dict[str, str] = {}
        self._withdrawals: list[Withdrawal] = []
        self._report: Json = dict.fromkeys(("added", "present", "skipped", "retracted", "files"), 0)
        self._report |= {"rows": dict.fromkeys(("added", "present", "skipped"), 0)}
        self._report |= {"reasons": {}, "warnings": {}}
        # Asked first, so that a missing token is an error and not a reason to skip every row.
        backend.publish(Batch(dry_run=True))

    def take(self, chunk: Sequence[Row | Skipped]) -> None:
        manifests = [r.manifest for row in chunk if isinstance(row, Row) for r in row.records]
        named = {m.digest for m in manifests} | {r.digest for m in manifests for r in m.references}
        self._kinds |= self._backend.held(named - self._kinds.keys())
        new: list[tuple[Row, list[Record]]] = []
        for row in chunk:
            checked = self._check(row) if isinstance(row, Row) else row
            if isinstance(checked, Skipped):
                self._skip(checked)
            else:
                new.append((checked, self._count(checked)))
        self._publish(new)

    def finish(self) -> Json:
        """Retract last, so that the order of rows does not matter."""
        held = self._backend.held({each.run for each in self._withdrawals})
        for each in {each.run: each for each in self._withdrawals}.values():
            if self._standing_source(each.run, each.run in held) == each.source:
                self._report["retracted"] += 1
                if not self._dry_run:
                    self._backend.correct("retract", each.run, each.reason, None)
        return self._report

    def _standing_source(self, run: str, held: bool) -> str | None:
        """A file may withdraw only its own source's runs: never a claim, or an attestor's run."""
        if not held:
            return self._new_sources.get(run)
        view = self._backend.show(run)
        lifted = any(each["action"] == "lift" for each in view["corrections"])
        return None if lifted or view["lifecycle"] == "retracted" else view["published"]["source"]

    def _check(self, row: Row) -> Row | Skipped:
        """Skip a row that the ledger would refuse, so that it cannot take its chunk with it."""
        if row.size > MAX_ROW_BYTES:
            return Skipped(row.place, REFUSED, f"it holds more than {MAX_ROW_BYTES} bytes")
        own = {record.manifest.digest: record.manifest.kind for record in row.records}
        for record in row.records:
            for named in record.manifest.references:
                kind = own.get(named.digest) or self._kinds.get(named.digest)
                if kind not in named.kinds and named.digest not in row.absent:
                    return Skipped(row.place, "it names a record that is not held", named.digest)
            if not (record.aliases or record.project):
                continue
            try:
                labels: Json = record.to_json() | {"manifest": {}}
                strictjson.check(labels)
                schema.validate(labels, "batch#/properties/records/items")
            except Invalid as error:
                return Skipped(row.place, REFUSED, str(error))
        return row

    def _count(self, row: Row) -> list[Record]:
        """Count a row, and return those of its records that are new."""
        new = []
        for record in row.records:
            digest = record.manifest.digest
            if digest not in self._counted:
                self._counted.add(digest)
                self._report["present" if digest in self._kinds else "added"] += 1
            if digest not in self._kinds:
                self._kinds[digest], slug = intern(record.manifest.kind), row.source["slug"]
                if self._dry_run:  # Otherwise the ledger will say.
                    self._new_sources[digest] = slug
                credit = sha256(self._archive.provenance(row))
                new.append(Record(record.manifest, record.aliases, record.project, slug, credit))
        self._report["rows"]["added" if new else "present"] += 1
        if row.warning:
            self._note("warnings", row.warning, row.place)
        return new

    def _publish(self, rows: Sequence[tuple[Row, list[Record]]]) -> None:
        """Files go first: a crash then leaves no record whose snapshot a second run would omit."""
        adding = [row for row, records in rows if records]
        for row, records in rows:
            for record in records:
                self._check_permission(row, record)
        self._send_files([row for row, _ in rows if row.blobs])
        if adding and not self._dry_run:
            self._archive.keep(adding)
            credits = list(dict.fromkeys(map(self._archive.provenance, adding)))
            records = [record for _, new in rows for record in new]
            self._backend.publish(Batch(records, credits, allow_missing=True))

    def _send_files(self, rows: Sequence[Row]) -> None:
        """Code that was taken down, or is not ours to attach, must not hold up the rest."""
        by_digest = {sha256(data): data for row in rows for data in row.blobs}
        blobs = [data for digest, data in by_digest.items() if digest not in self._sent]
        kernels = {digest: kernel for row in rows for digest, kernel in row.kernels.items()}
        if not blobs and not kernels:
            return
        try:
            reply = self._backend.publish(Batch([], blobs, kernels=kernels, dry_run=self._dry_run))
        except Invalid as error:
            if len(rows) == 1:
                self._note("warnings", "its files were refused", f"{rows[0].place}: {error}")
                return
            self._send_files(rows[: len(rows) // 2])
            self._send_files(rows[len(rows) // 2 :])
        else:
            self._sent.update(by_digest)
            self._report["files"] += reply["blobsAdded"]

    def _check_permission(self, row: Row, record: Record) -> None:
        """Try one record of each source before any file of that source is made public."""
        sources = record.source, record.manifest.spec.get("sourceNative", {}).get("source")
        if sources not in self._permitted:
            credit = self._archive.provenance(row)
            self._backend.publish(Batch([record], [credit], allow_missing=True, dry_run=True))
            self._permitted.add(sources)

    def _skip(self, row: Skipped) -> None:
        self._report["skipped"] += 1
        self._report["rows"]["skipped"] += 1
        self._withdrawals += row.withdraws
        self._note("reasons", row.reason, f"{row.place}: {row.detail}".removesuffix(": "))

    def _note(self, heading: str, reason: str, example: str) -> None:
        noted = self._report[heading].setdefault(reason, {"count": 0, "examples": []})
        noted["count"] += 1
        if len(noted["examples"]) < EXAMPLES_PER_REASON:
            noted["examples"].append(example)
