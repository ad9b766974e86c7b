"""A vector sum in Triton."""

import triton
import triton.language as tl


@triton.jit
def _sum_of_block(x, parts, BLOCK: tl.constexpr, POLICY: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(parts + tl.program_id(0), tl.sum(tl.load(x + at, eviction_policy=POLICY)))


def plain(data, policy=""):
    parts = data[0].new_empty(data[0].numel() // 4096)
    _sum_of_block[(len(parts),)](data[0], parts, 4096, policy)
    return parts.sum()


def evicts_its_input_last(data):
    """Asks from device code, which a plan keeps, for the input's lines to stay in the cache."""
    return plain(data, "evict_last")
