"""The ledger's trust file, problems, harnesses and attestors."""

from itertools import starmap

from ledger.policy.admitted import Harness, Problem
from ledger.policy.authority import Authority, Grant
from ledger.protocol.replies.about import (
    About,
    AttestorView,
    HarnessView,
    ProblemView,
    WithdrawalView,
)
from ledger.records.entry import ROOT_TOPIC
from ledger.records.predicates import Revocation
from ledger.service.transaction import Transaction

# Listing the problems reads a blob for each, so the list is kept while the root chain has one head.
_last_listed: list[tuple[str | None, list[Problem]]] = [(None, [])]


def about(tx: Transaction) -> About:
    authority = tx.facts.authority
    return {
        "trust": authority.trust_file().to_json(),
        "treeSize": tx.log.size(),
        "policy": authority.policy,
        "problems": problems(authority),
        "attestors": attestors(authority),
        "harnesses": list(starmap(_harness, authority.harnesses.open().items())),
        "withdrawn": _withdrawn(authority),
    }


def problems(authority: Authority) -> list[ProblemView]:
    return list(map(_problem, open_problems(authority)))


def open_problems(authority: Authority) -> list[Problem]:
    """The latest admission under each name."""
    head, listed = _last_listed[0]
    if head != authority.head:
        listed = list(authority.problems_by_name().values())
        _last_listed[0] = authority.head, listed
    return listed


def attestors(authority: Authority) -> list[AttestorView]:
    return [attestor(grant) for grant in authority.grants.values() if grant.role == "attestor"]


def attestor(grant: Grant) -> AttestorView:
    return {
        "key": str(grant.key),
        "operator": grant.operator,
        "hardware": list(grant.hardware),
        "isolation": grant.isolation,
        "state": grant.state,
        "grantedAt": grant.index,
        "endedAt": grant.ended_at,
        "voidFrom": grant.void_from,
    }


def revocation_reasons(tx: Transaction) -> dict[int, str]:
    """By the position of each revocation in the log."""
    chain = ((e.index, e.statement.predicate) for e in tx.log.by_topic(ROOT_TOPIC))
    return {index: said.reason for index, said in chain if isinstance(said, Revocation)}


def _harness(digest: str, admitted: Harness) -> HarnessView:
    return {
        "digest": digest,
        "protocol": admitted.protocol,
        "dialects": list(admitted.dialects),
        "clocks": list(admitted.clocks),
        "admittedAt": admitted.index,
    }


def _withdrawn(authority: Authority) -> list[WithdrawalView]:
    """Each with its last withdrawal, unless it was admitted again."""
    problems = authority.problems
    return [
        {
            "kind": "problem" if admitted is problems else "harness",
            "digest": digest,
            "name": problems[digest].name if admitted is problems else None,
            "reason": withdrawal.reason,
            "void": admitted.is_void(digest),
            "withdrawnAt": said[-1][0],
        }
        for admitted in (problems, authority.harnesses)
        for digest, said in admitted.withdrawals.items()
        if (withdrawal := admitted.withdrawal(digest))
    ]


def _problem(admitted: Problem) -> ProblemView:
    return {
        "name": admitted.name,
        "definition": admitted.definition,
        "operation": admitted.operation,
        "suite": admitted.suite,
        "cases": list(admitted.cases),
        "rankedCase": admitted.ranked_case,
        "dialect": admitted.dialect,
        "score": admitted.score,
        "standsFor": [{"operation": b.operation, "suite": b.suite} for b in admitted.stands_for],
    }
