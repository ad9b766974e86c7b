"""Telling which runs and revisions the log has only listed, without reading them.

Most of a catalogue is such records, and the policy gives each the same answer: `reported`, active,
never rerun. To get any other, a run or its revision must be *touched*:

- a correction names it, or a `kernel` entry does; or
- it has a link to a blob that is logged, or to a kernel that has a lease or a rerun.

A revision is also touched by any of its runs. Erring towards "touched" costs only time, so keys
are compared and texts are not.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from ledger.records.kernel import KernelDocument
from ledger.records.manifest import IMPLEMENTATION, RUN, Manifest
from ledger.store import sql, tables
from ledger.store.lookup import digest_key, topic_offset

# A link to this marks a record that names, at some depth, one that was not logged before it.
_LOOSE = -1


def _filed(kind: str, key: str) -> str:
    return f"EXISTS (SELECT 1 FROM filings WHERE topic_key = {key} + {topic_offset(kind)})"


def _touched(record: str) -> str:
    key = f"{record}.digest_key"
    return f"""({key} IN ? OR {_filed("correction", key)} OR {_filed("kernel", key)} OR EXISTS (
        SELECT 1 FROM links WHERE links.position = {record}.position AND (
            target_key = {_LOOSE} OR {_filed("rerun", "target_key")}
            OR EXISTS (SELECT 1 FROM filings WHERE digest_key = target_key AND type = 'blob'))))"""


_SORTED = f"""SELECT digest, kind, {_touched("own")} OR CASE WHEN kind = '{RUN}'
    THEN EXISTS (SELECT 1 FROM filings its WHERE {_touched("its")}
        AND its.digest_key = own.topic_key - {topic_offset("run")})
    ELSE EXISTS (SELECT 1 FROM filings its WHERE {_touched("its")}
        AND its.topic_key = own.digest_key + {topic_offset("run")}) END
    FROM filings own WHERE position >= ? AND position < ? AND type = 'record'
    AND kind || '' IN ('{RUN}', '{IMPLEMENTATION}')"""

_WHOLE = f"""SELECT digest, kind FROM filings WHERE digest_key IN ? AND type = 'record'
    AND NOT EXISTS (SELECT 1 FROM links WHERE position = filings.position AND target_key = {_LOOSE})
    """


class Sorted(NamedTuple):
    touched: list[str]
    untouched_runs: list[str]
    untouched_revisions: list[str]


def sort(connection: Connection, start: int, end: int, corrected: Iterable[str]) -> Sorted:
    """The runs and revisions in a range. `corrected` are the subjects of the root's corrections."""
    keys, found = list(map(digest_key, corrected)), Sorted([], [], [])
    for digest, kind, touched in sql.fetch(connection, _SORTED, keys, keys, keys, start, end):
        plain = found.untouched_runs if kind == RUN else found.untouched_revisions
        (found.touched if touched else plain).append(digest)
    return found


class Ties(NamedTuple):
    """What a record names: other records, and the blobs and kernels that could touch it."""

    position: int
    digest: str
    kind: str
    references: Sequence[tuple[str, Collection[str]]]
    targets: Collection[str]

    @classmethod
    def of(cls, position: int, record: Manifest) -> "Ties":
        targets = record.named_samples if record.kind == RUN else []
        if record.kind == IMPLEMENTATION:
            single = KernelDocument.of_single_file(record)
            kernels = single and single.digest, record.spec["projectRevision"].get("treeDigest")
            targets = [digest for digest in kernels if isinstance(digest, str)]
        references = [(digest, kinds) for digest, kinds in record.references]
        return cls(position, record.digest, record.kind, references, targets)


def link(connection: Connection, records: Sequence[Ties]) -> None:
    """Give the next records of a copy the links that `sort` needs. A full index has them already.

    An incomplete run counts as touched here, so that an audit sees what it lacks.
    """
    named = {digest for record in records for digest, _ in record.references}
    whole: dict[str, str] = dict(sql.fetch(connection, _WHOLE, list(map(digest_key, named))))
    rows = set()
    for position, digest, kind, references, targets in records:
        rows.update([(position, digest_key(target)) for target in targets])
        if all(whole.get(other, "") in kinds for other, kinds in references):
            whole[digest] = kind
        else:
            rows.add((position, _LOOSE))
    sql.insert(connection, tables.links, sorted(rows))
