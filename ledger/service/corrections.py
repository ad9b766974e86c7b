"""Making corrections. The policy says which are valid; this picks the key that signs them."""

from contextlib import suppress

from ledger.core.canonical import Json
from ledger.core.errors import Forbidden, Invalid
from ledger.policy import corrections
from ledger.policy.levels import Assessor
from ledger.records import statement
from ledger.records.batch import Batch
from ledger.records.entry import Logged, is_erasable
from ledger.records.manifest import RUN
from ledger.service import references, root
from ledger.service.access import OPERATOR, Caller, check_holder
from ledger.service.instance import Instance, Transaction
from ledger.service.publish import publish


def correct(
    instance: Instance, caller: Caller, action: str, ref: str, reason: str, replacement: str | None
) -> Json:
    """Log a correction, unless the same one already stands."""
    with instance.write() as tx:
        target = references.resolve_entry(tx, ref, corrections.SUBJECTS[action])
        terms = {"action": action, "reason": reason}
        terms |= {"replacement": references.resolve(tx, replacement)} if replacement else {}
        by_root = _needs_root(tx, caller, action, target)
        if not by_root and tx.facts.root_says("lift", target.digest):
            raise Forbidden(f"the root has overruled its owner's corrections of {target.digest}")
        digest = _standing(tx, target, terms, by_root) or (
            root.say(instance, tx, "correction", target.digest, terms)
            if by_root
            else vouch(instance, tx, caller, "correction", target.digest, terms)
        )
        if action == "takedown" and is_erasable(target.entry):
            tx.log.erase_body(target.index)
    if action == "takedown":
        # A crash here leaves bytes that are never served again. Repeating the takedown ends them.
        instance.blobs.delete(target.digest)
        instance.database.purge()
    return {"action": action, "subject": target.digest, "statement": digest}


def amend(
    instance: Instance, ref: str, reason: str, owner: str | None, whole: Json | None, fields: Json
) -> Json:
    """Give a record another owner, other `fields` of metadata, or a `whole` new metadata.

    No token can ask for this: a new owner undoes a retraction, and so can raise a level.
    """
    if owner is not None and owner != OPERATOR:
        check_holder(owner)
    with instance.write() as tx:
        held = tx.facts.need(references.resolve(tx, ref))
        metadata = {"name": held.name} | (held.metadata if whole is None else whole) | fields
        terms: Json = {} if metadata == held.metadata else {"metadata": metadata}
        if owner not in (None, tx.facts.owner(tx.facts.entry(held.digest))):
            terms["owner"] = owner
        if not terms:
            raise Invalid(f"this would change neither the owner nor the metadata of {held.digest}")
        terms |= {"action": "amend", "reason": reason}
        digest = root.say(instance, tx, "correction", held.digest, terms)
    return {"action": "amend", "subject": held.digest, "statement": digest}


def vouch(
    instance: Instance, tx: Transaction, caller: Caller, kind: str, subject: str, terms: Json
) -> str:
    """Have the registrar sign a statement for the holder of a token."""
    terms = terms | {"onBehalfOf": caller.name}
    signed = statement.sign(instance.key("registrar"), instance.trust.origin, kind, subject, terms)
    publish(tx, Batch(statements=[signed]), caller.name)
    return signed.digest


def _needs_root(tx: Transaction, caller: Caller, action: str, target: Logged) -> bool:
    """Whether the root must sign. Refuses a caller who may not have this signed at all."""
    if action in corrections.OPEN_TO_OWNERS and tx.facts.owner(target) == caller.name:
        caller.require("note" if action == "hide" else "publish")
        return False
    caller.require("moderate")
    if caller.scopes is not None and _bears_on_levels(tx, action, target):
        raise Forbidden(
            "this could raise a level, so it takes the ledger's own folder, not a token"
        )
    return True


def _bears_on_levels(tx: Transaction, action: str, target: Logged) -> bool:
    """Lifting a dispute, or retracting an unwelcome rerun, can raise a claim's level.

    So can erasing a kernel document, which ties a renamed file to the disputes of that file.
    """
    if target.entry["type"] == "blob":
        with suppress(Invalid):
            return bool(tx.facts.document(target.digest, "kernel"))
    is_run = target.entry.get("kind") == RUN
    return action == "lift" or (is_run and bool(Assessor(tx.facts).assess(target.digest).produced))


def _standing(tx: Transaction, target: Logged, terms: Json, by_root: bool) -> str | None:
    """An owner's word does not stand in for the root's, which reaches further and outlasts it."""
    for logged in corrections.standing(tx.facts, target.digest):
        said = logged.statement
        same = all(said.predicate.get(f) == terms.get(f) for f in ("action", "replacement"))
        if same and (said.in_root_chain or not by_root):
            return logged.digest
    return None
