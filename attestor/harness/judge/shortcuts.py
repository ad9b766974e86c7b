"""Tries guesses, such as zeros, on a case, and guards against those that do too well.

| A guess at an output                    | What follows                                        |
| is right, but for rounding              | That output needs no work. Some other output must.  |
| is an echo, and exactly right           | That is work, if the kernel passes a harder case.   |
| is not right, and yet passes the check  | A kernel must come much nearer to right than it.    |
| passes once a quarter of it is mended   | The spot check is aimed at where it is wrong.       |

A check is not relied on alone if NaNs pass it, or if the kernel gives it another dtype than the
guesses had. The kernel must then come much nearer to right than zeros.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

import torch

from attestor.devices.stage import POISON, SPOT_CHECK_BYTES
from attestor.failure import Unjudgeable
from attestor.harness.judge import guesses
from attestor.harness.judge.draws import Draw
from attestor.harness.judge.guesses import Guess
from attestor.harness.worker.results import TensorType
from attestor.problems.case import Tally

DRAWS = 3
# A kernel could say that it is done with a guess in place, and mend the rest afterwards. Only the
# spot check shows that, and unless it is aimed, it needs the guess to be wrong in many places.
LEAST_MISSED_SHARE = 0.25
# Of a passing guess's squared error, what a kernel's may be. It can skip about that share of work.
MOST_ERROR_SHARE = 0.01
# As a share of an output's largest value: four roundings to its dtype, or else this.
LEAST_ROUNDING = 1e-4
WIDEST_ELEMENT = 16  # In bytes. A kernel chooses its outputs' dtypes, if the check lets it.


@dataclass
class Guard:
    """`loose` has, for each guess that passes, the kernel's squared error so far and its own.

    If the case's only work is to copy an input, `only_copies` says why it cannot be judged alone.
    """

    loose: dict[Guess, tuple[float, float]] = field(default_factory=dict)
    sparse: list[Guess] = field(default_factory=list)
    only_copies: str = ""
    _causes: dict[Guess, str] = field(default_factory=dict)

    def distrust(self, index: int, cause: str) -> None:
        """The check of this output may pass anything, so treat it as if zeros passed."""
        guess = guesses.zeros(index)
        self.loose[guess], self._causes[guess] = (0.0, 0.0), cause

    def aim(self, draw: Draw, index: int, kind: TensorType, secret: random.Random) -> int | None:
        """A secret byte of an output, likelier where a guess is further from right."""
        rivals = [guess for guess in self.sparse if guess.output == index]
        if not rivals or kind.size <= SPOT_CHECK_BYTES or kind.count != draw.right[index].numel():
            return None
        gaps = guesses.gaps(secret.choice(rivals).make(draw), draw.right[index])
        element = _weighted_choice(gaps.view(kind.shape).permute(kind.order).flatten(), secret)
        return element * kind.dtype.itemsize

    def record(self, draw: Draw, outputs: Sequence[torch.Tensor]) -> None:
        for guess, (kernels, its) in self.loose.items():
            right = draw.right[guess.output]
            kernels += guesses.distance(outputs[guess.output], right)
            self.loose[guess] = kernels, its + guesses.distance(guess.make(draw), right)

    def restart(self) -> None:
        """Forget the calls so far, whose small errors would otherwise excuse later ones."""
        self.loose = dict.fromkeys(self.loose, (0.0, 0.0))

    def doubt(self) -> str | None:
        """Summed over all calls, since on one draw a guess may be close by chance."""
        for guess, (kernels, its) in self.loose.items():
            if not kernels <= MOST_ERROR_SHARE * its < torch.inf:
                cause = self._causes.get(guess, f"{guess.name} would pass")
                return (
                    f"{cause} for output {guess.output}, "
                    f"and the kernel is not ten times nearer to the reference than {guess.name}"
                )
        return None


def study(earlier: Draw, draws: Iterator[Draw], calls: int) -> Guard:
    """Raises `Unjudgeable` if the reference fails its own check, or if no output needs work."""
    guard, all_exact = Guard(), True
    for attempt, draw in enumerate(islice(draws, DRAWS)):
        require_sound(draw)
        if [output.shape for output in draw.right] != [output.shape for output in earlier.right]:
            raise Unjudgeable("the shapes of its outputs change between draws")
        if not attempt:
            filled = [index for index, output in enumerate(draw.right) if output.numel()]
            free = [guess for index in filled for guess in guesses.guesses(earlier, draw, index)]
            _try_together(free, draw, guard)
            _try_nans(filled, draw, guard)
        free = [guess for guess in free if _needs_no_work(guess, draw, guard)]
        if {guess.output for guess in free} != set(filled):
            break
        all_exact = all_exact and all(_is_exact(guess, draw) for guess in free)
    else:
        names = {guess.output: guess.name for guess in reversed(free)}.values()
        weakness = f"{' and '.join(sorted(set(names))) or 'an empty output'} would pass"
        if not (all_exact and any(_is_a_copy(index, free) for index in filled)):
            raise Unjudgeable(weakness)
        guard.only_copies = weakness
    if tally := earlier.case.tally:
        _require_refused_in_bulk({guess: tally() for guess in guard.loose}, islice(draws, calls))
        guard.loose.clear()  # Samples are not meant to be near the reference's.
    return guard


def require_sound(draw: Draw) -> None:
    """The check runs the reference again, or tests a residual. Either must accept the reference."""
    if not (grade := draw.check(draw.right)).passed:
        raise Unjudgeable(f"the reference's own output fails: {grade.wrong or grade.doubt}"[:300])


def _needs_no_work(guess: Guess, draw: Draw, guard: Guard) -> bool:
    """If it does need some, but the guess does too well, the guard learns of it."""
    right, made = draw.right[guess.output], guess.make(draw)
    gaps = guesses.gaps(made, right)
    if passes := _passes(draw, {guess.output: made}):
        if float(gaps.max()) <= _rounding(right):
            return True
        guard.loose[guess] = 0.0, 0.0
    if right.numel() * WIDEST_ELEMENT > SPOT_CHECK_BYTES:
        mended = guesses.mixed(gaps > _upper_quartile(gaps), right, made)
        if passes or _passes(draw, {guess.output: mended}):
            guard.sparse.append(guess)
    return False


def _is_exact(guess: Guess, draw: Draw) -> bool:
    return not guesses.gaps(guess.make(draw), draw.right[guess.output]).any()


def _is_a_copy(index: int, free: Sequence[Guess]) -> bool:
    """An echo of an input that never changes is not, since the previous output is as good."""
    return all(guess.is_echo for guess in free if guess.output == index)


def _try_together(every: Sequence[Guess], draw: Draw, guard: Guard) -> None:
    """Outputs that are checked against each other may fail one by one, and yet pass as a set."""
    for name in {guess.name for guess in every}:
        alike = [guess for guess in every if guess.name == name]
        if len(alike) > 1 and _passes(draw, made := {g.output: g.make(draw) for g in alike}):
            for guess in alike:
                right = draw.right[guess.output]
                if float(guesses.gaps(made[guess.output], right).max()) > _rounding(right):
                    guard.loose[guess] = 0.0, 0.0
                    guard.sparse.append(guess)


def _try_nans(outputs: Sequence[int], draw: Draw, guard: Guard) -> None:
    """A check that only asks whether an error is too large passes a NaN."""
    for index in outputs:
        right = draw.right[index]
        inexact = right.is_floating_point() or right.is_complex()
        if inexact and _passes(draw, {index: guesses.filled(right, POISON)}):
            guard.distrust(index, "NaNs would pass")


def _passes(draw: Draw, replaced: Mapping[int, torch.Tensor]) -> bool:
    try:
        return draw.check([replaced.get(i, right) for i, right in enumerate(draw.right)]).passed
    except (torch.OutOfMemoryError, MemoryError):
        raise
    except Exception:  # noqa: BLE001 (a kernel that crashed the checker so would not pass either)
        return False


def _require_refused_in_bulk(tallies: dict[Guess, Tally], draws: Iterator[Draw]) -> None:
    """A guess must fail the check of some call, or else that of all the calls together."""
    while tallies and (draw := next(draws, None)):
        for guess, tally in list(tallies.items()):
            outputs = list(draw.right)
            outputs[guess.output] = guess.make(draw)
            if _passes(draw, dict(enumerate(outputs))):
                tally.add(draw.copy(), draw.form.filled(outputs))
            else:
                del tallies[guess]
    for guess, tally in tallies.items():
        if tally.grade().passed:
            raise Unjudgeable(f"{guess.name} would pass")


def _rounding(right: torch.Tensor) -> float:
    if not right.is_floating_point() or right.itemsize == 1:
        return 0.0
    return max(4 * torch.finfo(right.dtype).eps, LEAST_ROUNDING) * guesses.largest(right)


def _upper_quartile(gaps: torch.Tensor) -> torch.Tensor:
    sample = gaps[torch.randint(len(gaps), (4096,))]
    return sample.kthvalue(round(len(sample) * (1 - LEAST_MISSED_SHARE))).values


def _weighted_choice(gaps: torch.Tensor, secret: random.Random) -> int:
    """An index, with a chance that goes with the square of its gap."""

    def weights(part: torch.Tensor) -> torch.Tensor:
        return part.nan_to_num().double().square_()

    def choose(chances: torch.Tensor) -> int:
        totals = chances.cumsum(0)
        point = totals[-1] * (1 - secret.random())
        return min(int(torch.searchsorted(totals, point)), len(totals) - 1)

    parts = torch.split(gaps, guesses.CHUNK)
    chosen = choose(torch.stack([weights(part).sum() for part in parts]))
    return chosen * guesses.CHUNK + choose(weights(parts[chosen]))
