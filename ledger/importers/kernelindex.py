"""KernelIndex's export: JSON Lines of `{table, row}`.

Every digest and comparison key is worked out again, and its trust columns are ignored.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from sys import intern
from typing import Any

from ledger.core import strictjson
from ledger.core.canonical import Json
from ledger.core.errors import Invalid, located
from ledger.importers.rows import REFUSED, Holdings, Row, Skipped, Snapshot, Withdrawal
from ledger.records import comparison, formats, manifest, schema
from ledger.records.batch import Record
from ledger.records.manifest import Manifest

_CATALOGUE = {"slug": "kernelindex", "name": "KernelIndex"}
# For each table of manifests: the kinds it holds, and the column that states the digest.
_TABLES = {
    "projects": ((manifest.PROJECT,), None),
    "operations": ((manifest.OPERATION,), "semanticDigest"),
    "workloads": ((manifest.CASE, manifest.SUITE), "workloadDigest"),
    "implementations": ((manifest.IMPLEMENTATION,), "implementationDigest"),
}
# These hold no records: they credit, name or restate the rows of other tables.
_AUXILIARY = {"sources", "operation_aliases", "measurements", "record_events", "artifacts"}


def read(snapshots: Sequence[Snapshot], _: Holdings) -> Iterator[Row | Skipped]:
    export = _Export(snapshots)
    for place, table, row in _rows(snapshots):
        with located(place):
            export.survey(table, row)
    for place, table, row in _rows(snapshots):
        if table in _TABLES or table == "benchmark_runs":
            yield export.convert(place, table, row)
        elif table not in _AUXILIARY:
            yield Skipped(place, "not a kernel record", table)


class _Export:
    """What rows need to know of other rows. A first pass gathers it.

    It grows with the export, so texts that repeat are interned.
    """

    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        self._snapshots = snapshots
        self._sources: dict[str, Json] = {}
        self._source_ids: dict[str, str] = {}
        self._projects: dict[str, str] = {}
        self._aliases: dict[str, list[str]] = defaultdict(list)
        self._workloads: dict[str, tuple[str, str]] = {}
        self._repeated: dict[str, Manifest] = {}

    def survey(self, table: str, row: Json) -> None:
        try:
            if table == "sources":
                self._sources[row["id"]] = _credit(row)
            elif table == "projects":
                self._projects[row["id"]] = row["slug"]
            elif table == "operation_aliases":
                self._aliases[row["operationId"]].append(row["alias"])
            elif table == "benchmark_runs":
                self._source_ids |= dict.fromkeys(
                    (row["id"], row["implementationId"]), intern(row["sourceId"])
                )
        except (KeyError, TypeError, AttributeError) as error:
            raise Invalid(
                f"this `{table}` row lacks a column, or has a malformed one: {error}"
            ) from error

    def convert(self, place: str, table: str, row: Json) -> Row | Skipped:
        try:
            source = self._sources.get(self._source_ids.get(row["id"], ""), _CATALOGUE)
            if row.get("retractedAt"):
                return _retracted(place, row.get("runDigest"), source)
            records = self._run(row) if table == "benchmark_runs" else [self._record(table, row)]
        except Invalid as error:
            return Skipped(place, REFUSED, str(error))
        except (KeyError, TypeError) as error:
            return Skipped(place, REFUSED, f"a column is missing or malformed: {error}")
        return Row(place, source, self._snapshots, records)

    def _record(self, table: str, row: Json) -> Record:
        kinds, column = _TABLES[table]
        held = _parse(row["manifest"], kinds, row[column] if column else None)
        if table == "workloads":
            self._workloads[held.digest] = (
                intern(held.operation),
                intern(comparison.correctness_key(held)),
            )
        return self._named(held, row)

    def _run(self, row: Json) -> list[Record]:
        run = _parse(row["manifest"]["run"], (manifest.RUN,), row["runDigest"])
        if (workload := self._workloads.get(run.spec["workloadDigest"])) is None:
            raise Invalid("its workload does not come before it in the export")
        if (key := comparison.key_from(run, *workload)) != row["comparisonKey"]:
            raise Invalid(f"its comparison key is {key}, not {row['comparisonKey']!a:.80}")
        protocol = self._shared(
            row["manifest"]["protocol"], manifest.PROTOCOL, run.spec["protocolDigest"]
        )
        environment = self._shared(
            row["manifest"]["environment"], manifest.ENVIRONMENT, run.spec["environmentDigest"]
        )
        return [Record(protocol), Record(environment), self._named(run, row)]

    def _shared(self, value: Any, kind: str, digest: str) -> Manifest:
        """Thousands of runs repeat a few protocols and environments."""
        known = self._repeated.get(digest)
        if known is None or known.value != value:
            known = self._repeated[digest] = _parse(value, (kind,), digest)
        return known

    def _named(self, held: Manifest, row: Json) -> Record:
        names = [row["id"], row.get("slug", held.name), *self._aliases.get(row["id"], ())]
        aliases = tuple(dict.fromkeys(name for name in names if name != held.name))
        return Record(held, aliases, self._projects.get(row.get("projectId", "")))


def _rows(snapshots: Sequence[Snapshot]) -> Iterator[tuple[str, str, Json]]:
    for snapshot in snapshots:
        for place, value in snapshot.values():
            match value:
                case {"table": str(table), "row": dict(row)}:
                    yield place, table, row
                case _:
                    with located(place):
                        formats.refuse_other(formats.of_value(value), "kernelindex")
                        raise Invalid("not a row of a KernelIndex export")


def _retracted(place: str, run: Any, source: Json) -> Skipped:
    runs = [run] if schema.is_a(run, "digest") else []
    withdraws = [Withdrawal(digest, source["slug"], "Retracted by KernelIndex") for digest in runs]
    return Skipped(place, "retracted by its source", withdraws=withdraws)


def _parse(value: Any, kinds: tuple[str, ...], stated: str | None) -> Manifest:
    held = manifest.parse(value)
    if held.kind not in kinds:
        raise Invalid(f"a {held.kind} stands where a {' or '.join(kinds)} belongs")
    if held.kind != manifest.PROJECT and stated != held.digest:
        raise Invalid(f"the {held.kind}'s digest is {held.digest}, not {stated!a:.80}")
    return held


def _credit(row: Json) -> Json:
    policy = row.get("policy") or {}
    terms = {
        key: policy[key] for key in ("url", "attribution", "license", "terms") if policy.get(key)
    }
    credit = {"slug": row["slug"], "name": row["name"], **terms}
    strictjson.check(credit)
    schema.validate(credit, "provenance#/properties/source")
    return credit
