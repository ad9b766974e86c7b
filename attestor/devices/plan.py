"""A *plan*: the device work of one call of a kernel, which can be replayed without its host code.

A worker makes it, so it is hostile. These types are its schema, and it travels as MessagePack.
Every place in it is an offset into the arena. A kernel's parameters hold addresses instead, so a
worker and a replayer map the arena at the same address.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from attestor.devices.signals import MAX_OUTPUTS
from attestor.failure import Unsealable

MAX_BYTES = 512 << 20
MAX_NODES = 20_000

Bytes = Annotated[int, Meta(ge=0, lt=1 << 48)]
Count = Annotated[int, Meta(ge=0, lt=1 << 31)]
Name = Annotated[str, Meta(pattern=r"\A[!-~]+\Z", max_length=16_384)]
Shape = tuple[Count, Count, Count]


class Span(NamedTuple):
    start: Bytes
    size: Bytes


class _Part(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Module(_Part, frozen=True):
    """Compiled device code, and what its global and constant variables held at the capture."""

    code: bytes
    variables: Annotated[dict[Name, bytes], Meta(max_length=4096)]


class Launch(_Part, frozen=True, tag=True):
    """`cluster` is zeros if the launch named none. `carveout` is a percentage, or -1 for any."""

    module: Count
    name: Name
    parameters: Annotated[bytes, Meta(max_length=32_764)]
    grid: Shape
    block: Shape
    cluster: Shape
    shared_bytes: Count
    carveout: Annotated[int, Meta(ge=-1, le=100)]
    cooperative: bool


class Rectangle(_Part, frozen=True):
    """`height` runs of `width` bytes, which start `pitch` bytes apart."""

    start: Bytes
    width: Bytes
    height: Annotated[int, Meta(ge=1, lt=1 << 31)]
    pitch: Bytes

    @property
    def span(self) -> Span:
        return Span(self.start, (self.height - 1) * self.pitch + self.width)


class Fill(_Part, frozen=True, tag=True):
    target: Rectangle
    element_bytes: Literal[1, 2, 4]
    value: Annotated[int, Meta(ge=0, lt=1 << 32)]


class Copy(_Part, frozen=True, tag=True):
    source: Rectangle
    target: Rectangle


class Join(_Part, frozen=True, tag=True):
    """Does nothing but wait for the nodes before it."""


Node = Launch | Fill | Copy | Join


class Edge(NamedTuple):
    """Unless `port` is 0, `after` may start before `before` has ended, as CUDA's ports say."""

    before: Count
    after: Count
    port: Literal[0, 1, 2] = 0
    programmatic: bool = False


class Plan(_Part, frozen=True):
    """`kept` is the memory that the kernel held before the call. `outputs` are where it answers."""

    version: Literal[1]
    modules: Annotated[list[Module], Meta(max_length=1024)]
    nodes: Annotated[list[Node], Meta(min_length=1, max_length=MAX_NODES)]
    edges: Annotated[list[Edge], Meta(max_length=4 * MAX_NODES)]
    kept: Annotated[list[Span], Meta(max_length=4096)]
    outputs: Annotated[list[Bytes], Meta(max_length=MAX_OUTPUTS)]


def encode(plan: Plan) -> bytes:
    return msgspec.msgpack.encode(plan)


def read(data: bytes, arena_bytes: int, output_sizes: Sequence[int]) -> Plan:
    """A plan for a case with outputs of these sizes. Raises `Unsealable`, and nothing else."""
    try:
        plan = msgspec.msgpack.decode(data, type=Plan)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Unsealable(f"its plan is malformed: {error}") from error
    if fault := next(_faults(plan, arena_bytes, output_sizes), None):
        raise Unsealable(f"its plan {fault}")
    return plan


def _faults(plan: Plan, arena_bytes: int, output_sizes: Sequence[int]) -> Iterator[str]:
    if len(plan.outputs) != len(output_sizes):
        yield "has another number of outputs than the case"
    if not all(module.code.startswith(b"\x7fELF") for module in plan.modules):
        yield "has code that is not compiled"
    if not all(edge.before < edge.after < len(plan.nodes) for edge in plan.edges):
        yield "has an edge that does not lead to a later node"
    if sum(span.size for span in plan.kept) > arena_bytes:
        yield "keeps more memory than there is"
    spans = [*plan.kept, *map(Span, plan.outputs, output_sizes)]
    for node in plan.nodes:
        match node:
            case Launch() if node.module >= len(plan.modules):
                yield "launches code that it does not have"
            case Fill(target):
                spans.append(target.span)
            case Copy(source, target):
                spans += source.span, target.span
                if (source.width, source.height) != (target.width, target.height):
                    yield "copies between rectangles of different shapes"
    if any(span.start + span.size > arena_bytes for span in spans):
        yield "reaches outside the shared memory"
