"""Who may correct what. The root corrects anything; others, only what they own."""

from ledger.core.canonical import Json, canonical
from ledger.core.errors import Forbidden, Invalid, NotFound, TooLarge
from ledger.core.keys import PublicKey
from ledger.policy.facts import Facts
from ledger.records.entry import ATTESTOR_PREFIX, Logged, topic
from ledger.records.manifest import IMPLEMENTATION, KINDS, RUN, Manifest
from ledger.records.statement import Statement

# The kinds of entry that each action applies to.
SUBJECTS = {
    "retract": (RUN, IMPLEMENTATION),
    "supersede": (RUN, IMPLEMENTATION),
    "lift": (RUN, IMPLEMENTATION),
    "hide": ("note", "report"),
    "resolve": ("report",),
    "takedown": ("blob", "note", "report"),
    "amend": tuple(KINDS),
}
OPEN_TO_OWNERS = ("retract", "supersede", "hide")
WITHDRAWN = "Withdrawn by its author."
# Every proof carries the root's whole chain.
MAX_METADATA_BYTES = 1 << 14


def check(facts: Facts, logged: Logged) -> None:
    """Refuse a correction that its signer could not make at its place in the log."""
    signed = logged.statement
    target = check_terms(facts, signed)
    if not signed.in_root_chain:
        _check_signer(facts, logged, target)


def check_terms(facts: Facts, signed: Statement) -> Logged:
    """Refuse a correction that not even the root could make. Return the entry that it corrects."""
    facts.authority.check_origin(signed)
    terms, action = signed.predicate, signed.predicate["action"]
    target = _target(facts, signed.subject, action)
    if (action == "supersede") != ("replacement" in terms):
        raise Invalid("a supersession names a replacement, and no other correction does")
    if (action == "amend") != ("owner" in terms or "metadata" in terms):
        raise Invalid("an amendment gives an owner or metadata, and no other correction does")
    if action == "amend":
        _check_amendment(facts, target, terms)
    if action == "supersede":
        replacement = facts.need(terms["replacement"], target.entry["kind"])
        if replacement.digest == signed.subject:
            raise Invalid("a record cannot supersede itself")
    return target


def _check_amendment(facts: Facts, target: Logged, terms: Json) -> None:
    if "owner" in terms and target.entry["publisher"].startswith(ATTESTOR_PREFIX):
        raise Forbidden("what an attestor published can have no other owner")
    if metadata := terms.get("metadata"):
        if metadata["name"] != (name := Manifest.stored(target.body or b"").name):
            raise Invalid(f"references rest on a record's name, so it stays {name}")
        if len(canonical(metadata)) > MAX_METADATA_BYTES:
            raise TooLarge(f"an amendment holds at most {MAX_METADATA_BYTES} bytes of metadata")


def _check_signer(facts: Facts, logged: Logged, target: Logged) -> None:
    signed = logged.statement
    action = signed.predicate["action"]
    if action not in OPEN_TO_OWNERS:
        raise Forbidden(f"only the root key may sign `{action}`")
    if action == "hide" and _is_hidden_before(facts, logged):
        raise Invalid(f"{signed.subject} is already hidden")
    if holder := signed.predicate.get("onBehalfOf"):
        facts.authority.grant("registrar", signed.signer, logged.index)
        if holder.startswith(ATTESTOR_PREFIX):
            raise Forbidden("only the root key may correct what an attestor published")
        if holder != facts.owner(target, logged.index):
            raise Forbidden(f"{holder} did not publish {signed.subject}, or no longer owns it")
    elif action != "hide" or not _signed_by(facts, target, signed.signer):
        raise Forbidden(f"{signed.signer} did not sign {signed.subject}")
    elif signed.predicate["reason"] != WITHDRAWN:
        # A correction cannot be hidden or taken down, so it carries no stranger's text.
        raise Invalid(f"the reason for a withdrawal is always {WITHDRAWN!r}")


def standing(facts: Facts, digest: str) -> list[Logged]:
    """The corrections of something that are in force, in log order.

    A `lift` by the root overrules whatever the owner said, before or after. A new owner is not
    bound by what a former one said.
    """
    filed = facts.log.filed(topic("correction", digest))
    if not filed and digest not in facts.authority.corrections:
        return []
    overruled = facts.root_says("lift", digest)
    owners = [logged for logged in filed if not overruled and _counts(facts, logged)]
    by_root = facts.authority.corrections.get(digest, [])
    return sorted([*owners, *by_root], key=lambda logged: logged.index)


def lifecycle(facts: Facts, digest: str) -> str:
    actions = {logged.statement.predicate["action"] for logged in standing(facts, digest)}
    if "retract" in actions:
        return "retracted"
    return "superseded" if "supersede" in actions else "active"


def _is_hidden_before(facts: Facts, logged: Logged) -> bool:
    subject = logged.statement.subject
    said = [
        *facts.log.filed(topic("correction", subject)),
        *facts.authority.corrections.get(subject, ()),
    ]
    earlier = (other.statement for other in said if other.index < logged.index)
    return any(other.predicate["action"] in ("hide", "takedown") for other in earlier)


def _signed_by(facts: Facts, note: Logged, key: PublicKey) -> bool:
    """A note that was later taken down no longer says who signed it. It was checked at the time."""
    return facts.taken_down(note.digest) or note.statement.signer == key


def _counts(facts: Facts, logged: Logged) -> bool:
    try:
        check(facts, logged)
    except Invalid:
        return False
    grant = facts.authority.grants.get(logged.statement.signer)
    owners = facts.authority.owners.get(logged.statement.subject)
    changed_hands = owners and owners[-1][0] > logged.index
    return not (changed_hands or (grant and grant.voids(logged.index)))


def _target(facts: Facts, digest: str, action: str) -> Logged:
    kinds = SUBJECTS[action]
    for entry_type in ("record",) if RUN in kinds else ("statement", "blob"):
        logged = facts.log.find(entry_type, digest)
        if logged and logged.entry.get("kind", entry_type) in kinds:
            return logged
    raise NotFound(f"{action} applies to a {' or '.join(kinds)}, and {digest} is not one")
