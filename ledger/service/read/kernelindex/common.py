"""The fields that a run's reply and a revision's reply share."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta

from ledger.core.canonical import Json
from ledger.policy.facts import Facts
from ledger.protocol import fields
from ledger.protocol.replies.kernelindex import Detail, NamedRevision, Profile, Project, Provenance
from ledger.protocol.replies.kernelindex_fields import Pair, Slugged
from ledger.protocol.replies.lists import Named
from ledger.protocol.replies.records import RecordView
from ledger.protocol.replies.standing import standing_in
from ledger.records.manifest import IMPLEMENTATION, OPERATION, PROJECT, Manifest
from ledger.service.index import search_terms
from ledger.service.read import history
from ledger.service.transaction import Transaction

# How many notes, reports, reruns or runs one reply lists.
LISTED = 20
# KernelIndex has no null for a project, an operation or a revision that a row names.
NONE: Slugged = {"slug": "", "name": ""}
_STALE_AFTER = timedelta(days=180)  # KernelIndex's rule.


def detail(view: RecordView) -> Detail:
    return {
        **standing_in(view),
        "missing": view["missing"],
        "published": view["published"],
        "corrections": view["corrections"],
        "derivation": view["evidence"],
        "changes": view["changes"],
        "attestations": view["notes"],
        "noteCount": view["noteCount"],
        "reports": view["reports"],
        "reportCount": view["reportCount"],
    }


def is_stale(observed_at: str) -> bool:
    return datetime.now(UTC) - datetime.fromisoformat(observed_at) > _STALE_AFTER


def named(record: Manifest | None) -> Named | None:
    return {"slug": record.name, "name": record.title, "digest": record.digest} if record else None


def slugged(record: Manifest | None) -> Slugged:
    return {"slug": record.name, "name": record.title} if record else NONE


def slugged_revision(facts: Facts, digest: str) -> Slugged:
    if (revision := facts.record(digest, IMPLEMENTATION)) is None:
        return NONE
    return {"slug": search_terms.slugs(facts, revision)[0], "name": revision.title}


def operation_of(facts: Facts, run: Manifest) -> Manifest | None:
    revision = facts.record(run.revision, IMPLEMENTATION)
    return facts.record(revision.operation, OPERATION) if revision else None


def profile(run: Manifest) -> Profile:
    return "source_native" if run.spec.get("sourceNative") else "strict_exact"


def pairs(block: Json) -> list[Pair]:
    return [{"key": label, "value": value} for label, value in fields.flattened(block)]


def named_revision(facts: Facts, revision: Manifest) -> NamedRevision:
    upstream = revision.spec["projectRevision"]
    return {
        "slug": search_terms.slugs(facts, revision)[0],
        "name": revision.title,
        "digest": revision.digest,
        "revision": upstream.get("commit") or upstream.get("version"),
    }


def project(tx: Transaction, revision: Manifest) -> Project | None:
    facts, logged = tx.facts, tx.facts.entry(revision.digest)
    if (slug := logged.entry.project) is None:
        return None
    found = next(filter(None, (facts.record(d, PROJECT) for d in tx.index.named(slug))), None)
    if found is None:
        stated = revision.spec["projectRevision"].get("repository")
        return {"slug": slug, "name": slug, "repositoryUrl": stated}
    if history.is_credited(facts, revision.digest, found.digest):
        return {
            "slug": slug,
            "name": found.spec["name"],
            "repositoryUrl": found.spec.get("repository"),
        }
    return None


def provenance(view: RecordView, revision: Manifest | None) -> Provenance:
    published, spec = view["published"], view["manifest"]["spec"]
    credit, external = published["provenance"] or {}, spec.get("sourceNative", {}).get("externalId")
    seen = {"externalId": external, "observedAt": spec.get("observedAt")}
    return {
        "source": _source(credit) | seen if credit else None,
        "externalId": external,
        "parserVersion": credit.get("importer"),
        "snapshotDigest": next((each["digest"] for each in credit.get("snapshots", ())), None),
        "authors": revision.authors if revision else [],
        "importedAt": published["at"],
    }


def sources(facts: Facts, digests: Iterable[str]) -> list[Json]:
    """Those from which these records were imported."""
    one_of_each = {facts.entry(digest).entry.source: digest for digest in digests}
    credits = (history.published(facts, digest)["provenance"] for digest in one_of_each.values())
    return [_source(credit) for credit in credits if credit]


def _source(credit: Json) -> Json:
    unknown = dict.fromkeys(("url", "license", "externalId", "observedAt"))
    return {**unknown, "kind": "import", **credit["source"]}
