"""Who may sign what, read from the root key's chain of statements.

Each root statement names the one before, so none can be left out from the middle. Authority starts
and ends at log positions. No signer's clock is believed.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

from ledger.core.canonical import Json
from ledger.core.errors import Forbidden, Invalid, located
from ledger.core.keys import PublicKey
from ledger.core.note import Verifier
from ledger.records.entry import Logged
from ledger.records.statement import Statement
from ledger.records.trust import Trust


@dataclass
class Grant:
    """A key's licence to act as an `attestor` or a `registrar`."""

    role: str
    key: PublicKey
    index: int
    operator: str = ""
    hardware: tuple[str, ...] = ()
    isolation: str = ""
    ended_at: int | None = None
    void_from: int | None = None

    def voids(self, index: int) -> bool:
        """Whether the key was later found to have been compromised at this position."""
        return self.void_from is not None and index >= self.void_from

    @property
    def state(self) -> str:
        if self.ended_at is None:
            return "active"
        return "retired" if self.void_from is None else "compromised"


@dataclass(frozen=True)
class Problem:
    """An admitted problem. `definition` is the digest of the file list that defines it."""

    index: int
    definition: str
    name: str
    operation: str
    suite: str | None
    cases: tuple[str, ...]
    ranked_case: int

    def case(self, number: int | None) -> str:
        """A benchmark case's digest; by default the ranked one's."""
        return self.cases[case_number(self.name, len(self.cases), self.ranked_case, number)]

    def workload(self, number: int | None) -> str:
        """What a claim names: one case, or else the suite, as the boards do."""
        return self.suite if self.suite and number is None else self.case(number)

    def covers(self, workload: str) -> bool:
        return workload == self.suite or workload in self.cases


def case_number(problem: str, count: int, ranked: int, asked: int | None) -> int:
    """The case that was asked for, or else the ranked one."""
    if asked is not None and not 0 <= asked < count:
        raise Invalid(f"{problem} has cases 0 to {count - 1}, and no case {asked}")
    return ranked if asked is None else asked


@dataclass(frozen=True)
class Harness:
    index: int
    protocol: str


class Authority:
    def __init__(self, trust: Trust, chain: Iterable[Logged]) -> None:
        self.trust = trust
        self.origin = trust.origin
        self.root_key = trust.root_key
        self.head: str | None = None
        self.grants: dict[PublicKey, Grant] = {}
        self.problems: dict[str, Problem] = {}
        self.harnesses: dict[str, Harness] = {}
        self.corrections: dict[str, list[Logged]] = defaultdict(list)
        # By record, what amendments gave it: each owner with its position, and the last metadata.
        self.owners: dict[str, list[tuple[int, str]]] = {}
        self.metadata: dict[str, Json] = {}
        self._log_keys = [(-1, trust.log_key)]
        self._used = {trust.log_key, trust.root_key}
        self._chain: list[tuple[int, str]] = []
        self._worth_pinning = self._min_tree_size = 0
        for logged in chain:
            with located(f"root statement at entry {logged.index}"):
                self.extend(logged, logged.statement)

    def extend(self, logged: Logged, signed: Statement) -> None:
        """Take in the next statement of the chain."""
        self._follow(logged.index, signed)
        self._apply(logged, signed)
        if signed.kind in ("rotation", "revocation"):
            self._worth_pinning = len(self._chain)

    def trust_file(self) -> Trust:
        """The trust file to hand out now. It pins the chain up to the last key that was ended."""
        pinned = tuple(self._chain[: self._worth_pinning])
        return replace(self.trust, root_chain=pinned, min_tree_size=self._min_tree_size)

    def check_covers(self, size: int) -> None:
        """Refuse a tree that lacks a pinned statement, as one signed by a replaced key must."""
        for index, digest in self.trust.root_chain[len(self._chain) :]:
            if index < size:
                raise Invalid(f"it lacks the root statement {digest}, pinned at entry {index}")

    def has_used(self, key: PublicKey) -> bool:
        return key in self._used or key in self.grants

    def log_verifier(self, size: int) -> Verifier:
        """The key that signs the checkpoint of this size: the last one that the tree names."""
        key = next(key for index, key in reversed(self._log_keys) if index < size)
        return Verifier(self.origin, key)

    def check_origin(self, signed: Statement) -> None:
        if (origin := signed.predicate["origin"]) != self.origin:
            raise Invalid(f"it was made for the ledger {origin}, not for {self.origin}")

    def grant(self, role: str, key: PublicKey, index: int) -> Grant:
        """The grant under which a key may act at a log position."""
        grant = self.grants.get(key)
        if grant is None or grant.role != role or index < grant.index:
            raise Forbidden(f"the root has not granted {key} the role of {role}")
        if grant.ended_at is not None and index > grant.ended_at:
            raise Forbidden(f"the grant of {key} was revoked at entry {grant.ended_at}")
        return grant

    def problem(self, definition: str, index: int) -> Problem:
        problem = self.problems.get(definition)
        if problem is None or index < problem.index:
            raise Forbidden(f"the root has not admitted the problem {definition}")
        return problem

    def harness(self, digest: str, index: int) -> Harness:
        harness = self.harnesses.get(digest)
        if harness is None or index < harness.index:
            raise Forbidden(f"the root has not admitted the harness {digest}")
        return harness

    def _follow(self, index: int, signed: Statement) -> None:
        self.check_origin(signed)
        if signed.signer != self.root_key:
            raise Forbidden(f"it is signed by {signed.signer}, not by the trusted root key")
        if not signed.in_root_chain or signed.predicate["previous"] != self.head:
            raise Invalid("it does not follow the root's previous statement")
        pinned = self.trust.root_chain[len(self._chain) : len(self._chain) + 1]
        if pinned and pinned[0] != (index, signed.digest):
            raise Invalid(f"the trust file pins {pinned[0][1]} at entry {pinned[0][0]} instead")
        self._chain.append((index, signed.digest))
        self.head = signed.digest

    def _apply(self, logged: Logged, signed: Statement) -> None:
        index, terms = logged.index, signed.predicate
        match signed.kind:
            case "attestor" | "registrar":
                self._add_grant(index, signed)
            case "revocation":
                self._revoke(index, PublicKey.parse(terms["key"]), terms.get("voidFrom"))
            case "rotation":
                self._rotate(index, signed)
            case "problem":
                self.problems.setdefault(signed.subject, _problem(index, signed))
            case "harness":
                self.harnesses.setdefault(signed.subject, Harness(index, terms["protocol"]))
            case "correction":
                self._correct(logged, signed)

    def _correct(self, logged: Logged, signed: Statement) -> None:
        terms = signed.predicate
        self.corrections[signed.subject].append(logged)
        if "owner" in terms:
            self.owners.setdefault(signed.subject, []).append((logged.index, terms["owner"]))
        if "metadata" in terms:
            self.metadata[signed.subject] = terms["metadata"]

    def _rotate(self, index: int, signed: Statement) -> None:
        terms = signed.predicate
        key = PublicKey.parse(terms["key"])
        if self.has_used(key):
            raise Invalid(f"{key} has served this ledger before; a rotation needs a new key")
        self._used.add(key)
        if terms["role"] == "root":
            self.root_key = key
            return
        self._log_keys.append((index, key))
        if terms.get("compromised"):
            self._min_tree_size = index + 1

    def _add_grant(self, index: int, signed: Statement) -> None:
        terms = signed.predicate
        key = PublicKey.parse(terms["key"])
        if key in self.grants:
            raise Invalid(f"{key} already has a grant; new terms need a new key")
        if key in self._used:
            raise Invalid(f"{key} is a root or log key, and can have no other role")
        operator, isolation = terms.get("operator", ""), terms.get("isolation", "")
        hardware = tuple(terms.get("hardware", ()))
        self.grants[key] = Grant(signed.kind, key, index, operator, hardware, isolation)

    def _revoke(self, index: int, key: PublicKey, void_from: int | None) -> None:
        """A later revocation can only void more."""
        if (grant := self.grants.get(key)) is None:
            raise Invalid(f"{key} has no grant to revoke")
        if grant.ended_at is None:
            grant.ended_at = index
        if void_from is not None and not grant.voids(void_from):
            grant.void_from = void_from


def _problem(index: int, signed: Statement) -> Problem:
    terms = signed.predicate
    cases, ranked = tuple(terms["cases"]), int(terms["rankedCase"])
    if ranked >= len(cases):
        raise Invalid("the ranked case is not one of the problem's cases")
    name, operation, suite = terms["name"], terms["operation"], terms.get("suite")
    return Problem(index, signed.subject, name, operation, suite, cases, ranked)
