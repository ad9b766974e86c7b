"""Community notes and reports, a page at a time."""

from ledger.core.canonical import Json
from ledger.policy import corrections
from ledger.policy.facts import Facts
from ledger.records.entry import Logged, topic
from ledger.service.instance import Transaction

KINDS = ("note", "report")

_SHOWN = ("type", "body", "author", "evidenceUrl", "observedNs", "environment", "signer")


def page(tx: Transaction, kind: str, subject: str, before: int | None, limit: int) -> Json:
    """The newest before a position, in log order. Hidden ones keep their place, not their text."""
    filed = topic(kind, subject)
    digests = tx.catalogue.filed(filed, before, limit + 1)
    shown = digests[:limit][::-1]
    tx.log.preload(shown, (topic("correction", digest) for digest in shown))
    found = filter(None, (tx.log.find("statement", digest) for digest in shown))
    items = [_remark(tx.facts, logged) for logged in found]
    more = len(digests) > limit
    return {
        "items": items,
        "total": tx.catalogue.count(filed) if more or before is not None else len(items),
        "next": items[0]["index"] if more else None,
    }


def corrections_of(facts: Facts, digest: str) -> list[Json]:
    return [
        {
            "action": (terms := logged.statement.predicate)["action"],
            "reason": terms["reason"],
            **{field: terms.get(field) for field in ("replacement", "owner", "metadata")},
            "by": "root" if logged.statement.in_root_chain else terms.get("onBehalfOf", "author"),
            "statement": logged.digest,
            "index": logged.index,
            "at": logged.entry["at"],
        }
        for logged in corrections.standing(facts, digest)
    ]


def _remark(facts: Facts, logged: Logged) -> Json:
    corrected = corrections_of(facts, logged.digest)
    actions = {correction["action"] for correction in corrected}
    view = {"digest": logged.digest, "index": logged.index, "at": logged.entry["at"]}
    view |= {"corrections": corrected, "resolved": "resolve" in actions, "void": False}
    hidings = [each for each in corrected if each["action"] in ("hide", "takedown")]
    if logged.body is None or hidings:
        return view | {"hidden": True, "hiding": hidings[-1] if hidings else None}
    terms, grant = logged.statement.predicate, facts.authority.grants.get(logged.statement.signer)
    # Whoever stole the registrar's key could have put any holder's name to any words.
    if "onBehalfOf" in terms and (grant is None or grant.voids(logged.index)):
        return view | {"hidden": True, "void": True}
    return (
        view
        | {field: terms.get(field) for field in _SHOWN}
        | {
            "hidden": False,
            "vouchedFor": terms.get("onBehalfOf"),
            "sampleCount": len(terms["samples"]["timeNs"]) if "samples" in terms else None,
        }
    )
