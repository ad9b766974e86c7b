"""A call's inputs: where they lie in the arena, how they are drawn, and what is withheld."""

import base64
import random
from collections.abc import Sequence
from typing import NamedTuple

import torch

from attestor.devices.stage import POISON, PrivateRows, Regions, Rows, Stage, round_up
from attestor.failure import Unjudgeable
from attestor.harness.judge import shortcuts
from attestor.harness.judge.draws import Draw, derive
from attestor.harness.worker import surroundings
from attestor.harness.worker.messages import Placement, UseCase
from attestor.harness.worker.results import TensorType
from attestor.problems.case import Case

ALIGNMENT = 512
LEAST_INPUT_BYTES = 64 << 10  # Room to scatter the rows that are revealed last.


class Layout:
    """Where each storage and output of a case lies in the arena. Making one runs the reference."""

    regions: Regions

    def __init__(self, case: Case, seed: str) -> None:
        self.case, self._seed = case, seed
        first = Draw.new(case, f"{seed} layout")
        self.form, self._skeleton = first.form, first.parts.skeleton
        self._sizes = [len(storage) for storage in first.parts.storages]
        self.expected = list(map(TensorType.contiguous, first.right))
        self.results = self.expected  # As the kernel returns them.
        self._defaults = surroundings.defaults()
        self.guard = shortcuts.Guard()
        self._arrange(fixed=[False] * len(self._sizes))

    @property
    def capacity(self) -> int:
        """The bytes that it needs of the arena, beside the worker's heap."""
        return self.regions.outputs_end

    def study(self, calls: int) -> None:
        """Get ready to time so many calls. Raises `Unjudgeable` if a time would mean nothing."""
        draws = (self.draw(f"{self._seed} study {number}") for number in range(calls + 10))
        earlier = next(draws)
        later = next(draws).parts.storages
        self._arrange(list(map(torch.equal, earlier.parts.storages, later)))
        del later
        self.guard = shortcuts.study(earlier, draws, calls)

    def original(self) -> "Layout":
        """That of the case as its makers run it."""
        return Layout(self.case.original, self._seed) if self.case.original else self

    def has_the_originals_types(self) -> bool:
        original = self.case.original
        return not original or not self.new_skeleton(Draw.new(original, f"{self._seed} layout"))

    def retype(self, results: Sequence[TensorType]) -> None:
        """From now on, read the outputs as these types. The problem's check rules on them."""
        for index, (result, kind) in enumerate(zip(results, self.expected, strict=True)):
            # A check that casts the reference to the output's dtype finds any values close in bool.
            if result.dtype != kind.dtype and not self.case.tally:
                self.guard.distrust(index, f"the kernel chose {result.dtype}")
        self.results = list(results)
        self.regions = self.regions._replace(output_sizes=[result.size for result in results])

    def command(self, *, recompile: bool) -> UseCase:
        """Tells the worker this layout."""
        places = zip(self.expected, self._output_offsets, strict=True)
        return UseCase(
            skeleton=_text(self._skeleton),
            storages=list(zip(self._offsets, self._sizes, strict=True)),
            outputs=[Placement(type=kind.described(), offset=offset) for kind, offset in places],
            results=[result.described() for result in self.results],
            keys=self.form.keys,
            destinations=self.case.destinations != "none",
            defaults=self._defaults,
            recompile=recompile,
        )

    def draw(self, secret: str) -> Draw:
        surroundings.restore_defaults(self._defaults)  # After another case.
        drawn = Draw.new(self.case, secret, self.form)
        if list(map(len, drawn.parts.storages)) != self._sizes:
            raise Unjudgeable("the sizes of its inputs change between draws")
        if self.new_skeleton(drawn) and not self.case.redraws_values:
            raise Unjudgeable(
                "an input that is not a tensor on the device changes between draws, "
                "and a kernel would see it before the clock starts"
            )
        return drawn

    def new_skeleton(self, drawn: Draw) -> str | None:
        return None if drawn.parts.skeleton == self._skeleton else _text(drawn.parts.skeleton)

    def to_bytes(self, drawn: Draw) -> torch.Tensor:
        """Lay drawn inputs out as the worker will see them."""
        memory = torch.zeros(self.regions.inputs_end, dtype=torch.uint8)
        for storage, offset in zip(drawn.parts.storages, self._offsets, strict=True):
            memory[offset : offset + len(storage)].copy_(storage)
        return memory

    def _arrange(self, fixed: Sequence[bool]) -> None:
        """What changes between draws comes first: withholding the rest would hide nothing."""
        order = sorted(range(len(fixed)), key=fixed.__getitem__)
        starts = _pack(0, [self._sizes[index] for index in order])
        self._offsets = [start for _, start in sorted(zip(order, starts, strict=False))]
        self.secret_bytes = max(starts[fixed.count(False)], LEAST_INPUT_BYTES)
        inputs_end = max(starts[-1], LEAST_INPUT_BYTES)
        *self._output_offsets, end = _pack(inputs_end, [kind.size for kind in self.expected])
        fill = 0 if self.case.destinations == "zeroed" else POISON
        self.regions = Regions(inputs_end, end, [kind.size for kind in self.results], fill)


class Secrets(NamedTuple):
    """All that the worker must not know before a call."""

    inputs: Draw
    staged: torch.Tensor  # The inputs' bytes, with noise in the withheld rows.
    withheld: PrivateRows
    spot_checks: list[PrivateRows]  # For each output, the rows to read at `done`.


def draw(layout: Layout, stage: Stage, seed: str, call: int) -> Secrets:
    """Each call has its own secrets, and none of them tells anything of the next."""
    secret = random.Random(derive(seed, f"{call} rows"))
    inputs = layout.draw(f"{seed} {call}")
    spot_checks = []  # First, since aiming runs the reference on a copy of the inputs.
    for index, kind in enumerate(layout.results):
        rows = Rows.choose(kind.size, secret)
        if secret.getrandbits(1):  # The other calls reach both ends of the output.
            rows = rows.closer(kind.size, secret)
        if (byte := layout.guard.aim(inputs, index, kind, secret)) is not None:
            rows = covering(rows, byte, kind.size)
        spot_checks.append(stage.private_rows(rows))
    staged = layout.to_bytes(inputs)
    withheld = stage.private_rows(Rows.choose(layout.secret_bytes, secret))
    withheld.buffer.copy_(withheld.rows.of(staged))
    withheld.rows.of(staged).random_()
    return Secrets(inputs, staged, withheld, spot_checks)


def covering(rows: Rows, byte: int, size: int) -> Rows:
    """The same rows of a region, moved so that one of them has this byte."""
    last = rows.height - 1
    start = byte // rows.width * rows.width - min(last, byte // rows.pitch) * rows.pitch
    return rows._replace(start=min(start, size - last * rows.pitch - rows.width))


def _text(skeleton: bytes) -> str:
    return base64.b64encode(skeleton).decode()


def _pack(start: int, sizes: Sequence[int]) -> list[int]:
    """Where each tensor starts, and then where the last one ends."""
    offsets = [start]
    for size in sizes:
        offsets.append(offsets[-1] + round_up(size, ALIGNMENT))
    return offsets
