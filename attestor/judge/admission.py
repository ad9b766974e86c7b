"""Whether a case can tell work from no work. A time means nothing on one that cannot."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from attestor.judge.case import Case
from attestor.judge.compare import Errors, Expected
from attestor.judge.stage import SAMPLE_BYTES

DRAWS = 3
# A kernel could say that it is done with a guess in place, and mend the rest afterwards. Only the
# sample shows that, so a guess must be wrong in enough places for the sample to meet one.
LEAST_MISSED_SHARE = 0.25

_HALF = "half of the output"
_UNSOUND = "the reference's own output fails"


def weakness(case: Case) -> str | None:
    """Say which shortcut does too well on every draw, or that the reference itself fails."""
    previous = _rounded(case, case.expect(case.draw()))
    # For each shortcut, the outputs that it has failed, with the largest share that it missed.
    failed: dict[str, dict[int, float]] = defaultdict(dict)
    for _ in range(DRAWS):
        inputs = case.draw()
        expected = case.expect(inputs)
        right = _rounded(case, expected)
        if not Errors().check(right, expected):
            return _UNSOUND
        for index, wanted in enumerate(expected):
            for name, guess in _shortcuts(inputs, right[index], previous[index]):
                shares, errors = failed[name], Errors()
                if guess is None or not errors.check([guess], [wanted]):
                    share = 1 if guess is None else 1 - errors.matched_ratio
                    shares[index] = max(shares.get(index, 0), share)
        if not (found := next(_weaknesses(case, failed), None)):
            return None
        previous = right
    return found


def reference_fault(
    case: Case, outputs: Sequence[torch.Tensor], expected: Sequence[Expected]
) -> str | None:
    """Why a kernel is not to blame for these outputs failing. Any draw may overflow a reference."""
    right = _rounded(case, expected)
    if not Errors().check(right, expected):
        return _UNSOUND
    if Errors().check(list(map(_with_infinities, outputs, right)), expected):
        return "the kernel differs only where the reference is infinite"
    return None


def _with_infinities(output: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
    right = right.double()
    return torch.where(right.isinf(), right, output.flatten().double())


def _weaknesses(case: Case, failed: dict[str, dict[int, float]]) -> Iterator[str]:
    """An output that a shortcut passes, such as a constant, leaves nothing to mend."""
    yield from (f"{name} would pass" for name, shares in failed.items() if not shares)
    for name, shares in failed.items():
        for index, share in shares.items():
            slot = case.outputs[index]
            if name != _HALF and slot.size > SAMPLE_BYTES and share < LEAST_MISSED_SHARE:
                yield (
                    f"{name} would miss only {100 * share:.2g}% of {slot.name!r}, so a kernel "
                    f"could finish that output late unseen; {LEAST_MISSED_SHARE:.0%} must miss: "
                    "tighten the tolerance, vary the inputs more, or return only what changes"
                )


def _rounded(case: Case, expected: Sequence[Expected]) -> list[torch.Tensor]:
    pairs = zip(case.outputs, expected, strict=True)
    return [output.values.to(slot.dtype).flatten() for slot, output in pairs]


def _shortcuts(
    inputs: Sequence[Any], right: torch.Tensor, previous: torch.Tensor
) -> Iterator[tuple[str, torch.Tensor | None]]:
    """Guesses at one output. An input that is too short for it gives none."""
    count = len(right)
    yield "zeros", torch.zeros_like(right)
    yield "the previous output", previous
    yield _HALF, torch.cat([right[: count // 2], previous[count // 2 :]])
    for position, value in enumerate(inputs):
        if isinstance(value, torch.Tensor):
            echo = value.flatten()[:count] if value.numel() >= count else None
            yield f"an echo of input {position}", echo
