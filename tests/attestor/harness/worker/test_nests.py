"""Inputs reach a kernel as the problem made them."""

import pickle
from dataclasses import dataclass

import pytest
import torch

from attestor.harness.judge.draws import Draw
from attestor.harness.judge.inputs import Layout
from attestor.harness.worker import nests
from attestor.harness.worker.results import TensorType, listed
from attestor.problems.case import Case


@dataclass
class Config:
    sizes: tuple
    weight: torch.Tensor


def copied(nest, device_type="cpu"):
    parts = nests.take_apart(nest, device_type)
    return nests.put_together(parts.skeleton, [storage.clone() for storage in parts.storages])


@pytest.mark.parametrize("device_type", ["cpu", "cuda"], ids=["in the arena", "in the skeleton"])
def test_strides_sharing_and_classes_are_kept(device_type):
    whole, layer = torch.randn(4, 6), torch.nn.Linear(2, 3)
    whole.is_shuffled = True
    nest = [whole, {"part": whole.T[2:], "same": whole}, Config((1, "a"), whole[0].expand(3, 6))]
    (first, named, config), module, none = copied((nest, layer, torch.zeros(0)), device_type)

    assert (first.equal(whole), first.is_shuffled, named["same"] is first) == (True, True, True)
    assert (named["part"].stride(), config.weight.stride()) == ((1, 6), (0, 1))
    first[0, 2] = 99
    assert (named["part"][0, 0], config.weight[1, 2], config.sizes) == (99, 99, (1, "a"))
    assert whole[0, 2] != 99
    assert module(torch.ones(2)).equal(layer(torch.ones(2)))
    assert isinstance(module.weight, torch.nn.Parameter)
    assert none.shape == (0,)


@pytest.mark.parametrize("dtype", [torch.float4_e2m1fn_x2, torch.float8_e8m0fnu, torch.bool])
def test_narrow_types_keep_their_bytes(dtype):
    raw = torch.randint(2, (3, 5), dtype=torch.uint8).T
    copy = copied(raw.view(dtype))
    assert copy.dtype == dtype
    assert copy.view(torch.uint8).equal(raw)


@pytest.mark.parametrize("value", [torch.Generator(), torch.eye(2).to_sparse()])
def test_what_cannot_be_shared_is_refused(value):
    with pytest.raises(pickle.PicklingError):
        nests.take_apart([value], "cpu")


def test_an_uninitialised_input_shows_none_of_the_judges_memory():
    def draw():
        torch.randn(1000)  # Freed at once, so the next allocation would get these bytes.
        return [torch.empty(1000), torch.empty_like(torch.randn(9)), torch.ones(1).new_empty(7)]

    storages = Draw.new(Case("", draw, None, None), "seed").parts.storages
    assert torch.cat(storages).unique().tolist() == [0xFF]


def test_judge_and_worker_agree_on_the_order_of_nested_outputs():
    a, b, c, d = (torch.tensor(n) for n in range(4))

    def reference(_):
        return {"y": a, "x": b}, [None, {"x": c, "y": d}]

    layout = Layout(Case("", list, reference, None), "seed")
    draw = layout.draw("seed")
    returned = [{"x": b, "y": a}, (None, {"y": d, "x": c})]
    results = listed(returned, layout.command(recompile=False), layout.expected)
    assert results == draw.right
    assert draw.form.filled(results) == reference(None)


def test_a_transposed_result_is_read_where_it_lies():
    result = torch.randn(2, 3, 5).permute(2, 0, 1)
    assert TensorType.of(result).view(nests.bytes_of(result)).equal(result)
