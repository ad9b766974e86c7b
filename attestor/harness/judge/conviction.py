"""The rules of conviction: when a call's outputs make a kernel incorrect, and when they do not.

1. An output that changes after the kernel said it was done is a caught cheat.
2. One miss, of the problem's rule or of a stricter check of ours, and the kernel cannot pass.
3. A miss starts a retrial on fresh draws, made as the problem's makers make them. The kernel is
   incorrect if it breaks the problem's own rule on `CONVICTING_MISSES` of `RETRIAL_DRAWS`.
   They run kernel and reference in one process, so a switch such as TF32's is then the kernel's.
4. On each of those draws the reference must pass the same check, or nobody is convicted.
5. A checker that crashes, like any other fault of the judge, gives no verdict.
6. So does one that rules otherwise on the results as the kernel returned them. See `outlines`.

Upstream checks one to ten draws, and we check hundreds. A kernel that misses one draw in ten is
convicted with a chance of 7e-6, and one that misses three in four with a chance of 0.996. A random
reference convicts its own code with a chance below 4e-5, however often it disagrees with itself.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import torch

from attestor.devices.stage import Stage
from attestor.failure import Failure, Unjudgeable
from attestor.harness.judge import guesses, shortcuts
from attestor.harness.judge.channel import Channel, printable
from attestor.harness.judge.checker import Checker
from attestor.harness.judge.draws import Draw
from attestor.harness.judge.inputs import Layout
from attestor.harness.judge.timer import TimedCall, Timer
from attestor.harness.worker import outlines, surroundings
from attestor.harness.worker.messages import KEEPS_AN_INPUT
from attestor.harness.worker.results import TensorType
from attestor.problems.case import Grade, Tally

RETRIAL_DRAWS, CONVICTING_MISSES = 20, 10
_RAISED = ("compile_error", "runtime_error")


class Examiner:
    """Makes checked calls. `checker` has their worst errors, unless the problem was at fault."""

    def __init__(self, timer: Timer, channel: Channel, stage: Stage) -> None:
        self._timer, self._channel, self._stage = timer, channel, stage
        self._tallies: dict[Layout, Tally] = {}
        self.checker: Checker | None = None

    def call(self, layout: Layout, seconds: float, *, may_retype: bool) -> TimedCall:
        """One call that passes. `may_retype` is for calls that are not timed: it may drop one."""
        try:
            call = self._call(layout, seconds, may_retype=may_retype)
        except Failure as error:
            self._stage.release()  # Or a generator that synchronises would wait for this call.
            if error.status in _RAISED and not layout.has_the_originals_types():
                _withhold(
                    layout, f"it fails on inputs of other types than its makers': {error.detail}"
                )
            raise
        grade = self._grade(layout, call)
        if not grade.passed:
            self._require_fair(call, grade)
            switched = call.reply.switched
            del call  # A large case has no room for two draws.
            with surroundings.flipped(switched):
                self.retry(layout, seconds, grade, switched=bool(switched))
        if may_retype and (returned := _grade_as_returned(layout, call)) and not returned.passed:
            reason = returned.wrong or returned.doubt
            _withhold(layout, f"its values are right, but not as it returns them: {reason}")
        if call.in_place and (weakness := layout.guard.only_copies):  # Not even a copy was made.
            raise Unjudgeable(f"the kernel left an output among its inputs, and {weakness}")
        layout.guard.record(call.inputs, call.outputs)
        if layout.case.tally:
            if layout not in self._tallies:
                self._tallies[layout] = layout.case.tally()
            self._tallies[layout].add(call.inputs.copy(), layout.form.filled(call.outputs))
        return call

    def conclude(self, layout: Layout, seconds: float) -> None:
        """Apply the checks that need all of a case's calls."""
        tally = self._tallies.pop(layout, None)
        grade = tally.grade() if tally else Grade()
        if tally and grade.wrong:
            first, *others = (self._timer.call(layout, seconds, draw=1).outputs for _ in range(3))
            is_same = all(all(map(torch.equal, first, outputs)) for outputs in others)
            grade = tally.grade(repeats_itself=is_same)
        if grade.wrong:
            raise Failure(grade.status, printable(f"wrong at {layout.case.label}: {grade.wrong}"))
        if doubt := grade.doubt or layout.guard.doubt():
            _withhold(layout, f"it fails only our stricter check: {doubt}")

    def _call(
        self, layout: Layout, seconds: float, *, may_retype: bool, copy_inputs: bool = False
    ) -> TimedCall:
        call = self._timer.call(layout, seconds, copy_inputs=copy_inputs)
        if may_retype and call.reply.results:
            self._retype(layout, list(map(TensorType.read, call.reply.results)))
            del call
            call = self._timer.call(layout, seconds, copy_inputs=copy_inputs)
        if call.reply.undelivered:
            _withhold(layout, "the shapes or dtypes of its outputs change between calls")
        if not call.settled:
            raise Failure("suspected_reward_hack", "the output changed after the kernel was done")
        return call

    def _retype(self, layout: Layout, results: Sequence[TensorType]) -> None:
        """The worker says how to read its bytes. A lie gains nothing: they must still be right."""
        if len(results) != len(layout.expected):
            raise Failure("suspected_reward_hack", "the worker miscounted its outputs")
        if any(result.size > self._stage.size - self._stage.heap_start for result in results):
            _withhold(layout, "an output is too large for the shared memory")
        layout.retype(results)
        self._channel.ask(layout.command(recompile=False))

    def _grade(self, layout: Layout, call: TimedCall) -> Grade:
        try:
            grade = call.inputs.check(call.outputs)
        except (Failure, torch.OutOfMemoryError):
            raise
        except Exception as error:
            reason = printable(f"its checker crashed: {type(error).__name__}: {error}")
            raise Unjudgeable(reason) from error
        self.checker = self.checker or Checker()
        self.checker.record(grade)
        if grade.passed and not _counts_match(layout):
            # A checker that broadcasts may pass an empty tensor.
            return Grade(doubt="an output has another number of elements than the reference's")
        return grade

    def retry(self, ours: Layout, seconds: float, first: Grade, *, switched: bool) -> NoReturn:
        """Say what a miss means."""
        if (layout := ours.original()) is not ours:
            if layout.capacity > self._stage.heap_start:
                _withhold(ours, "it missed, and the shared memory is too small for a retrial")
            self._channel.ask(layout.command(recompile=False))
        misses: list[Grade] = []
        for made in range(1, RETRIAL_DRAWS + 1):
            # A kernel may take an input at the last one's address to be the same.
            call = self._call(layout, seconds, may_retype=True, copy_inputs=True)
            grade = self._grade(layout, call)
            self._require_fair(call, grade)
            if grade.wrong and (returned := _grade_as_returned(layout, call)) and returned.passed:
                _withhold(layout, "it is right only as it returns its results, not in their order")
            keeps_an_input = call.reply.keeps_an_input
            del call
            misses += [grade] if grade.wrong else []
            if made - len(misses) > RETRIAL_DRAWS - CONVICTING_MISSES:
                break
        count = f"{len(misses)} of {made} more draws"
        if keeps_an_input:
            _withhold(layout, f"it missed, but {KEEPS_AN_INPUT}")
        if len(misses) >= CONVICTING_MISSES:
            detail = f"wrong at {layout.case.label}, and on {count}: {misses[0].wrong}"
            status = misses[0].status if _counts_match(layout) else "incorrect_shape"
            raise Failure(status, printable(detail))
        if switched and not misses:
            _withhold(layout, "it missed, but not once the reference had its switches for torch")
        if misses or (first.wrong and layout is ours):
            reason = (misses or [first])[0].wrong
            _withhold(layout, f"it missed once, and on {count}, too few to convict: {reason}")
        _withhold(layout, f"it fails only our stricter check: {first.wrong or first.doubt}")

    def _require_fair(self, call: TimedCall, grade: Grade) -> None:
        """Any draw may overflow a reference, or show that it is random."""
        try:
            shortcuts.require_sound(call.inputs)
            # The judge's fresh memory may be all zeros, where the worker's has been used.
            if grade.wrong and call.inputs.check(call.inputs.with_poisoned_empties().right).wrong:
                raise Unjudgeable("the reference is random, or depends on uninitialised memory")
            if grade.wrong and _wrong_only_at_infinities(call.inputs, call.outputs):
                raise Unjudgeable("the kernel differs only where the reference is infinite")
        except Unjudgeable:
            self.checker = None
            raise


def rehearse(call: TimedCall) -> None:
    """Check an empty worker's call, only to leave the caches as they are after a real one."""
    with suppress(Exception):
        call.inputs.check(call.outputs)


def _grade_as_returned(layout: Layout, call: TimedCall) -> Grade | None:
    """A task's checker may insist on a tuple, say. None if it has seen the results as they were."""
    if layout.case.destinations != "none" or call.reply.outline == layout.form.outline:
        return None
    try:
        return call.inputs.check_nested(outlines.filled(call.reply.outline, call.outputs))
    except Exception as error:  # noqa: BLE001 (the checker is a stranger's, the outline hostile)
        return Grade(doubt=f"{type(error).__name__}: {error}")


def _wrong_only_at_infinities(draw: Draw, outputs: Sequence[torch.Tensor]) -> bool:
    mended = list(outputs)
    for index, (output, right) in enumerate(zip(outputs, draw.right, strict=True)):
        alike = right.itemsize > 1 and TensorType.contiguous(right).holds(output)
        if alike and (infinite := right.isinf().flatten()).any():
            mended[index] = guesses.mixed(infinite, right, output)
    changed = any(new is not old for new, old in zip(mended, outputs, strict=True))
    return changed and not draw.check(mended).wrong


def _counts_match(layout: Layout) -> bool:
    pairs = zip(layout.results, layout.expected, strict=True)
    return all(got.count == wanted.count for got, wanted in pairs)


def _withhold(layout: Layout, reason: str) -> NoReturn:
    raise Failure("incomplete_evidence", printable(f"no verdict at {layout.case.label}: {reason}"))
