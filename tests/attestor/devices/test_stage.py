"""The secret rows that the judge withholds and spot-checks, and the fill that shows noise."""

import random

import pytest
import torch

from attestor.devices.cpu.stage import CpuStage
from attestor.devices.stage import Rows


@pytest.mark.parametrize("size", [1, 16_384, 16_385, 65_536, 200_004])
def test_no_byte_of_an_output_is_safe_from_the_spot_check(size):
    secret, seen = random.Random(0), torch.zeros(size, dtype=torch.uint8)
    for _ in range(300):
        Rows.choose(size, secret).of(seen).fill_(1)
    assert seen.all()


def test_the_control_fills_as_many_bytes_whatever_dtype_a_problem_sets(torch_restored):
    stage = CpuStage(1 << 20)
    torch.set_default_dtype(torch.bfloat16)
    with torch.profiler.profile(profile_memory=True) as profile:
        stage.time_control()
    assert max(event.cpu_memory_usage for event in profile.events()) == stage.control_bytes
