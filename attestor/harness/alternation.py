"""Times a kernel against a baseline, in turns. Loads no torch.

Each turn is a whole job with a new judge and a new worker, and the last turn's are dead before it
begins. So neither kernel runs, or keeps any memory, while the other is timed.
"""

from collections.abc import Callable
from dataclasses import replace

from attestor.harness.task import Kernel, Task
from attestor.harness.verdict import Rounds, Verdict

# Both are even, so that each kernel goes first as often as the other.
ROUNDS = 6
SEALED_ROUNDS = 4  # Sealed times are steadier, so fewer give as narrow an interval.


def alternate(
    run: Callable[[Task], Verdict], task: Task, baseline: Kernel, progress: Callable[[str], None]
) -> Verdict:
    """The kernel's verdict: that of its first turn that did not pass, or else of its median turn.

    The order is kernel, baseline, baseline, kernel, and so on, which cancels a steady drift.
    """
    ours: list[Verdict] = []
    theirs: list[Verdict] = []
    turns = [("kernel", task.kernel, ours), ("baseline", baseline, theirs)]
    for number in range(ROUNDS):
        if number == SEALED_ROUNDS and all(verdict.is_sealed for verdict in ours + theirs):
            break
        for name, kernel, verdicts in turns[:: -1 if number % 2 else 1]:
            progress(f"round {number + 1} of at most {ROUNDS}: the {name}")
            verdicts.append(latest := run(replace(task, kernel=kernel, baseline=None)))
            if latest.status == "passed":
                continue
            if verdicts is ours:
                return latest
            detail = f"the baseline could not be timed: {latest.status}: {latest.detail}"
            return replace(_median(_on_one_clock(ours)[0], task), detail=detail)
    ours, theirs = _on_one_clock(ours, theirs)
    by_workload = (zip(*(_times(v, task) for v in side), strict=True) for side in (ours, theirs))
    return replace(_median(ours, task), rounds=list(map(Rounds, *by_workload)))


def _on_one_clock(*sides: list[Verdict]) -> list[list[Verdict]]:
    """Sealed times count only if every turn has them."""
    for whose, verdicts in zip(("", "the baseline was not sealed: "), sides, strict=False):
        if why := next((verdict.unsealed for verdict in verdicts if verdict.unsealed), None):
            return [[each.without_sealed_times(whose + why) for each in side] for side in sides]
    return list(sides)


def _median(verdicts: list[Verdict], task: Task) -> Verdict:
    """Of two middle turns, the slower."""
    return sorted(verdicts, key=lambda verdict: _times(verdict, task)[0])[len(verdicts) // 2]


def _times(verdict: Verdict, task: Task) -> list[int]:
    """The time of a case, or a suite's score and then the time of each of its cases."""
    if verdict.samples:
        return [verdict.samples.stated_ns]
    cases = [case.samples.stated_ns for case in verdict.cases if case.samples]
    return [verdict.score_ns(task.problem) or 0, *cases]
