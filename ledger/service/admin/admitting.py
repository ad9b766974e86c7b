"""Admitting problems and harnesses, and withdrawing them."""

from collections.abc import Sequence
from dataclasses import replace

from ledger.core.canonical import canonical, sha256, short
from ledger.core.errors import Invalid, NotFound
from ledger.policy.admitted import Harness
from ledger.policy.authority import Authority
from ledger.records import schema
from ledger.records.admissions import HarnessOffer, ProblemOffer
from ledger.records.batch import Batch
from ledger.records.kernel import file_list
from ledger.records.predicates import HarnessAdmission, Withdrawal
from ledger.service.auth.callers import OPERATOR
from ledger.service.instance import Instance
from ledger.service.transaction import Transaction
from ledger.service.write import root_chain
from ledger.service.write.publish import publish

_MIN_PREFIX = 8


def shipped(instance: Instance, tx: Transaction, offers: Sequence[ProblemOffer]) -> list[str]:
    """Admit those of a release's problems that are new, and leave the others as they are.

    Each has a statement of its own, which release 0.1.0's attestors can read.
    """
    admitted = []
    for offer in offers:
        authority = tx.facts.authority
        if offer.digest not in authority.problems:
            store(tx, [offer])
            root_chain.append(instance, tx, offer.digest, offer.admission_under(authority.policy))
            admitted.append(offer.name)
    return admitted


def harness(instance: Instance, tx: Transaction, offer: HarnessOffer) -> list[str]:
    """Admit this machine's harness with its files, unless the root has withdrawn it."""
    authority = tx.facts.authority
    terms = offer.admission_under(authority.policy)
    if not _is_news(authority, offer.digest, terms, named=False):
        return []
    store(tx, [offer])
    root_chain.append(instance, tx, offer.digest, terms)
    return ["harness"]


def harness_by_digest(
    instance: Instance, tx: Transaction, digest: str, terms: HarnessAdmission
) -> list[str]:
    """Admit a harness whose files are elsewhere. Its attestor delivers its protocol's record."""
    authority = tx.facts.authority
    if digest in authority.problems:
        raise Invalid(f"{digest} is a problem: admit it by its name or its path")
    if not _is_news(authority, digest, terms, named=True):
        return []
    root_chain.append(instance, tx, digest, terms)
    return ["harness"]


def withdraw(instance: Instance, tx: Transaction, ref: str, withdrawal: Withdrawal) -> list[str]:
    """Withdraw what has this digest, or every problem of this name. Return their digests."""
    authority, found = tx.facts.authority, _named(tx.facts.authority, ref)
    changed = [
        digest
        for admitted in (authority.problems, authority.harnesses)
        for digest in found
        if digest in admitted
        and not (admitted.is_void(digest) if withdrawal.void else admitted.withdrawal(digest))
    ]
    if not changed:
        state = "void" if withdrawal.void else "withdrawn. Add --void to stop its reruns counting"
        raise Invalid(f"{ref} is already {state}")
    if withdrawal.void and len(changed) > 1:
        raise Invalid(
            f"{ref} has several versions, and void is final: give one's digest. "
            f"The oldest first, they are {', '.join(map(short, changed))}"
        )
    for digest in changed:
        root_chain.append(instance, tx, digest, withdrawal)
        tx.queue.abandon_queued(digest)
    return changed


def _is_news(authority: Authority, digest: str, terms: HarnessAdmission, *, named: bool) -> bool:
    admitted = authority.harnesses
    if digest not in admitted:
        return True
    if admitted.withdrawal(digest):
        return named
    if not named and authority.rules(admitted[digest].index).version > 1:
        return False  # The operator may have narrowed its terms.
    return authority.policy > 1 and replace(admitted[digest], index=0) != Harness.admitted(0, terms)


def _named(authority: Authority, ref: str) -> list[str]:
    text, problems = ref.strip().lower(), authority.problems
    if named := [digest for digest in problems.digests() if problems[digest].name == text]:
        return sorted(named, key=lambda digest: problems.admissions(digest)[0].index)
    prefix = text.removeprefix("sha256:")
    digests = [*problems.digests(), *authority.harnesses.terms]
    found = [digest for digest in digests if digest.startswith(f"sha256:{prefix}")]
    if len(prefix) < _MIN_PREFIX or len(found) != 1:
        harnesses = ", ".join(map(short, authority.harnesses.terms))
        raise NotFound(
            f"{ref!a:.80} is not the name of an admitted problem, nor {_MIN_PREFIX} or more digits "
            f"of one problem's or harness's digest. See `kledger problems`; "
            f"the harnesses are {harnesses}"
        )
    return found


def store(tx: Transaction, offers: Sequence[ProblemOffer | HarnessOffer]) -> None:
    """Publish the files and records of what is about to be admitted.

    A release's file that was taken down stays so, and does not keep the rest of the release out.
    """
    blobs: list[bytes] = []
    for offer in offers:
        listing = file_list(offer.files)
        schema.validate(listing, "file-list")
        blobs += [*offer.files.values(), canonical(listing)]
    blobs = [data for data in blobs if not tx.facts.taken_down(sha256(data))]
    publish(tx, Batch([record for offer in offers for record in offer.records], blobs), OPERATOR)
