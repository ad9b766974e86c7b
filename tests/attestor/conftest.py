from contextlib import ExitStack
from functools import cache

import pytest
import torch

from attestor.devices import discovery
from attestor.harness.supervisor import Harness
from ledger.core.errors import CouldNotCheck


@pytest.fixture(scope="session")
def device_of():
    def detect(kind):
        try:
            return discovery.detect(kind)
        except CouldNotCheck as error:
            pytest.skip(str(error))

    return detect


@pytest.fixture(scope="session")
def harness(device_of):
    """Harnesses by device kind and limits, kept so that each loads the judge's torch only once."""
    with ExitStack() as stack:

        @cache
        def opened(kind, limits=None):
            warm = kind == "cuda"
            return stack.enter_context(Harness(device_of(kind), keep_warm=warm, limits=limits))

        yield opened


@pytest.fixture
def torch_restored():
    """For a test that changes torch's defaults in its own process."""
    yield
    torch.set_default_device(None)
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
