"""Which problem and cases check a claim. An attestor's rerun and a reader's trial choose alike."""

from ledger.core.errors import Invalid
from ledger.policy.admitted import Problem
from ledger.policy.authority import Authority
from ledger.records.manifest import Manifest
from ledger.records.states import Dialect
from ledger.records.vocabulary import Meaning


def problems_for(authority: Authority, operation: str, workload: str | None) -> list[Problem]:
    """The problems that take jobs on this work, the newest first."""
    admitted = authority.problems
    versions = admitted.open_among(admitted.solving(operation)).values()
    found = (problem for problem in reversed(versions) if not admitted.is_replaced(problem))
    return [p for p in found if p.solves(operation) and (not workload or p.covers(workload))]


def problem_for(
    authority: Authority, revision: Manifest, claim: Manifest | None, source: str | None
) -> Problem | None:
    """Two boards may share an operation and a suite, so the one that a claim names comes first.

    `source` is the claim's import source, if it was imported.
    """
    problems = problems_for(authority, revision.operation, claim.workload if claim else None)
    board = board_of(claim) if claim else ""
    named = [one for one in problems if one.is_called(board)]
    found = next(iter(named or problems), None)
    if found and (rival := authority.problems.rival_of(found)):
        raise Invalid(
            f"{found.name} and {rival.name} were admitted as one operation, so either could judge "
            "the other's kernels: the operator must, under policy 2, `kledger unadmit --void` one"
        )
    if found and is_for_another_board(board, source, revision.operation, found):
        raise Invalid(f"the claim is for {board!a:.80}, and the admitted problem is {found.name}")
    return found


def is_for_another_board(board: str, source: str | None, operation: str, problem: Problem) -> bool:
    """A catalogue's digests leave out the reference, so two boards may have the same.

    Only an importer may say that a claim is another board's, or an author could escape.
    """
    if not (source and board) or problem.is_called(board):
        return False
    is_bound = operation != problem.operation
    return problem.dialect == "flashinfer_bench" or (problem.dialect == "kernelbot" and is_bound)


def least_workload(problem: Problem, claim: Manifest | None, meaning: Meaning | None) -> str:
    """The case or suite that gives a claim's figure; with no claim, the ranked case."""
    own = problem.own_workload(claim.workload) if claim else None
    if own is None:
        return problem.case(None)
    if own != problem.suite:
        return own
    figure = meaning.figure if meaning and meaning.figure != "problem_score" else problem.score
    return problem.case(None) if figure == "ranked_case" else own


def check_workload(problem: Problem, revision: Manifest, workload: str) -> None:
    if not problem.asks_of(revision.operation, workload):
        raise Invalid(
            f"only some cases of {problem.name} are bound to this kernel's operation, and it need "
            "not be right on the others: rerun one of its claims, or choose a bound --case"
        )
    if problem.has_twin(workload):
        raise Invalid(
            f"two cases of {problem.name} were admitted under one digest, so a rerun could time "
            "the wrong one: the operator must `kledger admit` it again, and the claim be made anew"
        )


def check_reference_can_be_timed(problem: str, dialect: Dialect | None) -> None:
    if dialect == "shipped":
        raise Invalid(
            f"the reference of {problem} is written to check answers, in extra precision, so a "
            "speed-up over it would mean nothing: name a kernel as the baseline"
        )


def board_of(claim: Manifest) -> str:
    """The board that an imported run names, if any. A run of one case says `board/case`."""
    return str(claim.spec.get("sourceNative", {}).get("benchmark", "")).partition("/")[0]
