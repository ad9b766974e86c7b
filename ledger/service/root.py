"""What the root key says: grants, revocations, and admissions of problems and harnesses."""

from collections.abc import Mapping, Sequence

from ledger.core.canonical import Json, canonical, digest_of, sha256
from ledger.core.errors import Invalid
from ledger.core.keys import PublicKey
from ledger.policy import corrections
from ledger.records import schema, statement
from ledger.records.admissions import HarnessOffer, ProblemOffer
from ledger.records.batch import Batch, Record
from ledger.records.entry import Logged
from ledger.records.kernel import file_list
from ledger.service import airgap
from ledger.service.access import OPERATOR
from ledger.service.instance import Instance, Transaction
from ledger.service.publish import publish


def say(instance: Instance, tx: Transaction, kind: str, subject: str, fields: Json) -> str:
    """Sign and log the next statement of the root's chain, and return its digest.

    If the key is offline and has not signed this yet, the transaction ends by asking it to.
    """
    authority = tx.facts.authority
    chained = fields | {"previous": authority.head}
    draft = statement.draft(authority.root_key, authority.origin, kind, subject, chained)
    if key := instance.find_key("root", authority.root_key):
        (signed,) = airgap.sign([draft], key)
    elif answered := airgap.answer(instance.folder, draft):
        signed, request = answered
        tx.after_commit.append(lambda: request.unlink(missing_ok=True))
    else:
        # What the chain would refuse is refused now, and not after a journey to the key.
        if kind == "correction":
            corrections.check_terms(tx.facts, draft)
        authority.extend(Logged(tx.log.size() + len(tx.unsigned), {}), draft)
        tx.unsigned.append(draft)
        return draft.digest
    publish(tx, Batch(statements=[signed]), OPERATOR)
    return signed.digest


def key_subject(key: PublicKey) -> str:
    return sha256(key.raw)


def grant_attestor(
    instance: Instance, key: PublicKey, operator: str, hardware: Sequence[str], isolation: str
) -> str:
    terms = {"key": str(key), "operator": operator, "hardware": list(hardware)}
    with instance.write() as tx:
        return say(instance, tx, "attestor", key_subject(key), terms | {"isolation": isolation})


def revoke(
    instance: Instance, tx: Transaction, key: PublicKey, reason: str, void_from: int | None
) -> str:
    """End a grant. With `void_from`, what the key signed from that entry on no longer counts."""
    if void_from is not None and void_from > tx.log.size():
        raise Invalid(f"the log has no entry {void_from}: it holds {tx.log.size()}")
    terms: Json = {"key": str(key), "reason": reason}
    terms |= {} if void_from is None else {"voidFrom": void_from}
    return say(instance, tx, "revocation", key_subject(key), terms)


def admit(
    instance: Instance, problems: Sequence[ProblemOffer], harness: HarnessOffer | None
) -> list[str]:
    """Admit whatever is not yet admitted, with all its files. Return the names of those."""
    admitted = []
    with instance.write() as tx:
        for problem in problems:
            if digest_of(file_list(problem.files)) not in tx.facts.authority.problems:
                subject = _store(tx, problem.files, problem.records)
                say(instance, tx, "problem", subject, problem.terms)
                admitted.append(problem.name)
        if harness and digest_of(file_list(harness.files)) not in tx.facts.authority.harnesses:
            subject = _store(tx, harness.files, [Record(harness.protocol)])
            say(instance, tx, "harness", subject, {"protocol": harness.protocol.digest})
            admitted.append("harness")
    return admitted


def _store(tx: Transaction, contents: Mapping[str, bytes], records: Sequence[Record]) -> str:
    listing = file_list(contents)
    schema.validate(listing, "file-list")
    publish(tx, Batch(records, [*contents.values(), canonical(listing)]), OPERATOR)
    return sha256(canonical(listing))
