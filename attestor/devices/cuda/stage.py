"""The judge's half of a call on an NVIDIA GPU.

A GPU runs one context's kernels at a time. The judge writes the inputs and flushes the cache with
kernels of its own, so the worker can compute on them only after a context switch, and whatever it
computes then delays its `READY`. The reveal and the spot check use a copy engine, which needs
no switch. All of it is queued beforehand, so that while the clock runs the host only watches.
"""

import time

import torch

from attestor.devices import signals
from attestor.devices.cuda import driver
from attestor.devices.cuda.driver import check, cu
from attestor.devices.stage import POISON, PrivateRows, Regions, Stage, round_up, shared_memory
from attestor.failure import Failure

LEAST_FLUSH_BYTES = 256 << 20
LEAST_HEAP_BYTES = 4 << 30
PATIENCE_NS = 2 * 10**9
POLL_NS = 8000  # How often an H100 looks at a word that it has waited on for a while.
_DITHER_STEP_NS = 4943  # About 0.618 of that, so that successive calls cover it evenly.

# Signals in a page that the worker cannot see.
_GO, _BEGUN, _STAGED, _REVEALED, _SPOT_CHECKED = 0, 16, 32, 48, 64


class CudaStage(Stage):
    """The arena is an allocation of its own, so that its handle exposes nothing else."""

    queues = True
    pins_host_memory = True
    control_bytes, control_runs = 256 << 20, 200

    def __init__(self, heap_start: int) -> None:
        super().__init__(heap_start)
        cache = torch.cuda.get_device_properties(0).L2_cache_size
        self._flush = torch.zeros(max(LEAST_FLUSH_BYTES, 4 * cache) // 8, dtype=torch.int64)
        # A call needs the inputs three times: in the arena, as drawn, and to stage or to check.
        spare = max(torch.cuda.mem_get_info()[0] - 3 * heap_start, 0)
        heap = min(max(4 * heap_start, LEAST_HEAP_BYTES), spare // 3)
        self.arena, self.arena_fd = _shared_allocation(heap_start + heap)
        pinnable = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE
        self._can_pin = check(cu.cuDeviceGetAttribute(pinnable, 0)) > 0
        self._private = signals.Page(shared_memory(signals.PAGE_BYTES))
        self._theirs = driver.StreamSignals(self.page.memory)
        self._ours = driver.StreamSignals(self._private.memory)
        self._copies = check(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self._call = 0
        # Loading a kernel waits for the GPU, so a first launch behind `_GO` would deadlock.
        _copy_by_kernel(self._flush[:1024], self._flush[1024:2048])
        self.arena[:1024].fill_(POISON)
        self._flush.zero_()

    def publish(
        self,
        regions: Regions,
        inputs: torch.Tensor,
        call: int,
        withheld: PrivateRows,
        spot_checks: list[PrivateRows],
    ) -> int:
        self._call, self._spot_checks = call, spot_checks
        # If the worker has not yet said where its outputs are, these are the last call's places,
        # which are nearly always the same.
        said = zip(self.page.offsets, regions.output_sizes, strict=False)
        self._likely = [min(offset, self.size - size) for offset, size in said]
        torch.cuda.synchronize()
        if self._can_pin:  # Lines that a worker pinned would outlast any flush.
            check(cu.cuCtxResetPersistingL2Cache())
        # Nothing starts until all is queued: between two steps, an idle GPU would switch context.
        self._ours.wait(_GO, call)
        self._queue_staging(regions, inputs)
        self._queue_copies(withheld)
        began = time.perf_counter_ns()
        self._private.words[_GO] = call
        # A worker whose streams wait on each other keeps the GPU for its whole time slice. It has
        # no inputs yet, so the clock starts at the last moment when the copy had not begun.
        deadline = began + PATIENCE_NS
        while (now := time.perf_counter_ns()) < deadline and self._private.words[_BEGUN] != call:
            began = now
        return began

    def reveal(self) -> None:
        self._await(_REVEALED)
        # The GPU polls the gate at intervals. At a fixed phase, their effect would not cancel.
        until = time.perf_counter_ns() + self._call * _DITHER_STEP_NS % POLL_NS
        while time.perf_counter_ns() < until:
            pass

    def spot_check(self, offsets: list[int]) -> None:
        self._await(_SPOT_CHECKED)
        if offsets != self._likely:
            self._queue_spot_checks(offsets)
            check(cu.cuStreamSynchronize(self._copies))

    def release(self) -> None:
        words = self.page.words
        self._private.words[_GO] = words[signals.READY] = words[signals.DONE] = self._call

    def synchronize(self) -> None:
        torch.cuda.current_stream().synchronize()

    def _queue_staging(self, regions: Regions, inputs: torch.Tensor) -> None:
        self.arena[regions.inputs_end : regions.outputs_end].fill_(regions.fill)
        self._ours.write(_BEGUN, self._call)
        _copy_by_kernel(*(x[: regions.inputs_end].view(torch.int64) for x in (inputs, self.arena)))
        self._theirs.write(signals.LAUNCH, self._call)
        if self.flushes:
            self._flush.zero_()
        self._ours.write(_STAGED, self._call)
        self._theirs.write(signals.STAGED, self._call)

    def _queue_copies(self, withheld: PrivateRows) -> None:
        self._ours.wait(_STAGED, self._call, self._copies)  # The worker can say READY at any time.
        self._theirs.wait(signals.READY, self._call, self._copies)
        self._queue_copy(withheld, 0, shared="dst", private="src")
        self._ours.write(_REVEALED, self._call, self._copies)
        self._theirs.wait(signals.DONE, self._call, self._copies)
        self._queue_spot_checks(self._likely)
        self._ours.write(_SPOT_CHECKED, self._call, self._copies)

    def _queue_spot_checks(self, offsets: list[int]) -> None:
        for part, offset in zip(self._spot_checks, offsets, strict=True):
            if part.rows.width:
                self._queue_copy(part, offset, shared="src", private="dst")

    def _queue_copy(self, part: PrivateRows, offset: int, *, shared: str, private: str) -> None:
        """Always in two dimensions: a small plain copy to the GPU costs a context switch."""
        copy, rows = cu.CUDA_MEMCPY2D(), part.rows
        copy.WidthInBytes, copy.Height = rows.width, rows.height
        setattr(copy, f"{shared}MemoryType", cu.CUmemorytype.CU_MEMORYTYPE_DEVICE)
        setattr(copy, f"{shared}Device", self.arena.data_ptr() + offset + rows.start)
        setattr(copy, f"{shared}Pitch", rows.pitch)
        setattr(copy, f"{private}MemoryType", cu.CUmemorytype.CU_MEMORYTYPE_HOST)
        setattr(copy, f"{private}Host", part.buffer.data_ptr())
        setattr(copy, f"{private}Pitch", rows.width)
        check(cu.cuMemcpy2DAsync(copy, self._copies))

    def _await(self, signal: int) -> None:
        if not self._private.spin(signal, self._call, PATIENCE_NS):
            raise Failure("runtime_error", "the worker took back a signal, or stalled the GPU")


def _copy_by_kernel(source: torch.Tensor, target: torch.Tensor) -> None:
    """A plain copy could go to a copy engine, and leave the worker free to compute meanwhile."""
    torch.bitwise_or(source, 0, out=target)


def _shared_allocation(size: int) -> tuple[torch.Tensor, int]:
    kind = cu.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
    properties = cu.CUmemAllocationProp()
    properties.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.requestedHandleTypes = kind
    recommended = cu.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_RECOMMENDED
    size = round_up(size, check(cu.cuMemGetAllocationGranularity(properties, recommended)))
    handle = check(cu.cuMemCreate(size, properties, 0))
    # The driver may hand back pages that this process freed, with a reference's output in them.
    arena = driver.bytes_at(driver.map_allocation(handle, size), size).zero_()
    return arena, int(check(cu.cuMemExportToShareableHandle(handle, kind, 0)))
