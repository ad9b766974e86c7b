"""The worker's half of a call on a GPU."""

from collections.abc import Iterator

import torch

from attestor.devices import signals
from attestor.devices.cuda import driver
from attestor.devices.cuda.driver import DEFAULT_STREAM, check, cu
from attestor.devices.gate import Gate


class CudaGate(Gate):
    """The GPU waits at the gate while the kernel's host code queues work behind it."""

    torch_device = "cuda"
    polls_between_calls = not signals.FEW_CORES

    def __init__(self, page: signals.Page, arena_fd: int, size: int) -> None:
        self._page = page
        self._signals = driver.StreamSignals(page.memory)
        self._context = check(cu.cuCtxGetCurrent())
        self._opened, self._finished = (
            check(cu.cuEventCreate(cu.CUevent_flags.CU_EVENT_DISABLE_TIMING)) for _ in range(2)
        )
        self.address = driver.map_arena(arena_fd, size)

    @staticmethod
    def head_start() -> Iterator[None]:
        yield
        import triton.runtime.cache

        yield
        triton.runtime.cache.triton_key()
        yield
        triton.runtime.driver.active.utils  # noqa: B018 (reading it builds Triton's C helper)

    def bytes_at(self, offset: int, size: int) -> torch.Tensor:
        return driver.bytes_at(self.address + offset, size)

    def empty_cache(self) -> None:
        torch.cuda.empty_cache()

    def begin(self, call: int) -> None:
        torch.cuda.set_stream(torch.cuda.default_stream())
        self._signals.wait(signals.STAGED, call)
        torch.zeros(1, device="cuda")  # Only a kernel makes the GPU switch to our context.
        self._signals.write(signals.READY, call)
        if self._page.words[signals.HOLD] == call:
            self._page.words[signals.ARMED] = call
            self._page.wait(signals.GATE, call)
            return
        self._signals.wait(signals.GATE, call)
        # Every stream waits for the gate, whether or not the kernel orders it after the default.
        check(cu.cuEventRecord(self._opened, DEFAULT_STREAM))
        check(cu.cuCtxWaitEvent(self._context, self._opened))
        self._page.words[signals.ARMED] = call
        self._page.wait(signals.LAUNCH, call)

    def join(self) -> None:
        torch.cuda.set_stream(torch.cuda.default_stream())
        self._wait_for_every_stream()

    def _wait_for_every_stream(self) -> None:
        check(cu.cuCtxRecordEvent(self._context, self._finished))
        check(cu.cuStreamWaitEvent(DEFAULT_STREAM, self._finished, 0))

    def end(self, call: int) -> None:
        """Done waits for every stream, whether or not the kernel joined it to the default."""
        if self._page.words[signals.GATE] == call:  # The clock runs already, and this is quicker.
            check(cu.cuCtxSynchronize())
            self._page.words[signals.DONE] = call
            return
        self._wait_for_every_stream()
        self._signals.write(signals.DONE, call)
        self._page.words[signals.QUEUED] = call
        check(cu.cuCtxSynchronize())
