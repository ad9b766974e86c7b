"""A plan is hostile bytes. Its reader is also one of the targets in `tests/fuzz`."""

import msgspec
import pytest

from attestor.devices import plan
from attestor.devices.plan import Edge
from attestor.failure import Unsealable
from tests.support.plans import ARENA_BYTES, LAUNCH, OUTPUT_SIZES, PLAN, ROW


def read(data):
    return plan.read(data, ARENA_BYTES, OUTPUT_SIZES)


def changed(struct, **fields):
    return msgspec.structs.replace(struct, **fields)


def alone(node):
    return {"nodes": [node], "edges": []}


def test_a_plan_is_read_back():
    assert read(plan.encode(PLAN)) == PLAN


LAST_ROW = changed(ROW, start=ARENA_BYTES - ROW.width)
PAST_THE_END = changed(LAST_ROW, start=LAST_ROW.start + 1)
REFUSED = {
    "another version": ({"version": 2}, "malformed"),
    "no nodes": ({"nodes": [], "edges": []}, "malformed"),
    "too many nodes": ({"nodes": [plan.Join()] * (plan.MAX_NODES + 1)}, "malformed"),
    "a host node": ({"nodes": [{"type": "Host", "function": 1}]}, "malformed"),
    "a field that is unknown": (alone({"type": "Join", "window": 1}), "malformed"),
    "a name that C would cut short": (alone(changed(LAUNCH, name="a\0b")), "malformed"),
    "too many parameters": (alone(changed(LAUNCH, parameters=bytes(40_000))), "malformed"),
    "a place before the arena": (alone(plan.Fill(changed(ROW, start=-4), 4, 0)), "malformed"),
    "an unknown port": ({"edges": [Edge(0, 1, port=3)]}, "malformed"),
    "an output too few": ({"outputs": []}, "another number of outputs"),
    "code for the driver to compile": ({"modules": [plan.Module(b".entry", {})]}, "not compiled"),
    "a cycle": ({"edges": [Edge(0, 1), Edge(1, 0)]}, "edge"),
    "an edge to nowhere": ({"edges": [Edge(0, len(PLAN.nodes))]}, "edge"),
    "the arena kept twice": ({"kept": [plan.Span(0, ARENA_BYTES)] * 2}, "keeps more"),
    "code that it lacks": (alone(changed(LAUNCH, module=1)), "does not have"),
    "a copy that grows": (alone(plan.Copy(ROW, changed(ROW, width=8))), "different shapes"),
    "a fill outside": (alone(plan.Fill(PAST_THE_END, 4, 0)), "outside"),
    "a later row outside": (alone(plan.Fill(changed(LAST_ROW, height=2), 4, 0)), "outside"),
    "a copy from outside": (alone(plan.Copy(PAST_THE_END, ROW)), "outside"),
    "a copy to outside": (alone(plan.Copy(ROW, PAST_THE_END)), "outside"),
    "memory kept outside": ({"kept": [plan.Span(ARENA_BYTES, 1)]}, "outside"),
    "an output outside": ({"outputs": [ARENA_BYTES - 1]}, "outside"),
}


@pytest.mark.parametrize(("fields", "reason"), REFUSED.values(), ids=REFUSED)
def test_a_faulty_plan_is_refused_with_its_fault(fields, reason):
    with pytest.raises(Unsealable, match=reason):
        read(plan.encode(changed(PLAN, **fields)))


def test_a_plan_may_reach_the_arenas_last_byte():
    assert read(plan.encode(changed(PLAN, **alone(plan.Fill(LAST_ROW, 4, 0))))).nodes
