"""An outline rebuilds what held a kernel's results, around the judge's copies of them."""

import numpy as np
import pytest
import torch

from attestor.harness.worker import outlines

ONE = torch.ones(1)


def test_each_container_and_kind_of_result_comes_back():
    returned = [(ONE, None), {"other": ONE, "b": 2.0, "a": np.ones(1)}]
    copies = [torch.tensor([value]) for value in (5.0, 6.0, 7.0)]
    pair, named = rebuilt = outlines.filled(outlines.of(returned, ["a", "b"]), copies)
    assert (type(rebuilt), pair) == (list, (copies[0], None))
    assert named == {"a": [6.0], "b": 7.0, "other": None}
    assert (type(named["a"]), type(named["b"])) == (np.ndarray, float)


def test_keys_keep_their_type_and_fields_their_names():
    (named,) = outlines.filled(outlines.of([{1: ONE.max(0)}], ["1"]), [ONE, ONE + 1])
    assert (named[1].values, named[1].indices) == (1, 2)


def test_a_transposed_tensor_has_no_gaps():
    square = torch.ones(4, 4)
    assert outlines.of(square.T, []) == outlines.of(square, []) != outlines.of(square[:, :2], [])


@pytest.mark.parametrize("gaps", [slice(2), slice(0, 4, 2)])
def test_gaps_come_back_between_rows_or_between_elements(gaps):
    returned = torch.arange(16.0).view(4, 4)[:, gaps]
    rebuilt = outlines.filled(outlines.of(returned, []), [returned.contiguous()])
    assert (rebuilt.stride(), rebuilt.tolist()) == (returned.stride(), returned.tolist())


def test_keys_come_back_in_the_kernels_order():
    outline = outlines.of({(1, 0): ONE, "extra": ONE, (0, 1): ONE}, ["(0, 1)", "(1, 0)"])
    rebuilt = outlines.filled(outline, [ONE, ONE + 1])
    assert list(rebuilt.items()) == [((1, 0), 2), ("extra", None), ((0, 1), 1)]


def test_long_outlines_differ_wherever_their_results_do_and_cannot_be_filled():
    outline, other = (outlines.of([*[None] * 10_000, last], []) for last in (ONE, 1.0))
    assert outline != other
    assert len(outline) <= outlines.MAX_LENGTH
    with pytest.raises(ValueError, match="Expecting"):
        outlines.filled(outline, [ONE])
