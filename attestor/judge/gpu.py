"""The stage on a GPU.

A GPU runs one context's kernels at a time. The judge writes the inputs and flushes the cache with
kernels of its own, so the worker can compute on them only after a context switch, and whatever it
computes then delays its `READY`. The reveal and the sample use a copy engine, which needs no
switch. All of it is queued beforehand, so that while the clock runs the host only watches.
"""

import time

import torch

from attestor.judge.case import Case, round_up
from attestor.judge.stage import POISON, Parcel, Stage, shared_memory
from attestor.worker import driver, wire
from attestor.worker.driver import check, cu
from attestor.worker.wire import Failure

LEAST_FLUSH_BYTES = 256 << 20
LEAST_HEAP_BYTES = 4 << 30
PATIENCE_NS = 2 * 10**9
POLL_NS = 8000  # How often an H100 looks at a word that it has waited on for a while.
_DITHER_STEP_NS = 4943  # Near the golden section of that, so that any run of calls covers it.

# Signals in a page that the worker cannot see.
_GO, _BEGUN, _STAGED, _REVEALED, _SAMPLED = 0, 16, 32, 48, 64


class GpuStage(Stage):
    """The arena is an allocation of its own, so that its handle exposes nothing else."""

    queues = True

    def __init__(self, heap_start: int) -> None:
        super().__init__()
        cache = torch.cuda.get_device_properties(0).L2_cache_size
        self._flush = torch.zeros(max(LEAST_FLUSH_BYTES, 4 * cache) // 8, dtype=torch.int64)
        heap = min(max(4 * heap_start, LEAST_HEAP_BYTES), torch.cuda.mem_get_info()[0] // 4)
        self.arena, self.arena_fd = _shared_allocation(heap_start + heap)
        pinnable = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MAX_PERSISTING_L2_CACHE_SIZE
        self._can_pin = check(cu.cuDeviceGetAttribute(pinnable, 0)) > 0
        self._private = wire.Page(shared_memory(wire.PAGE_BYTES))
        self._theirs, self._ours = (driver.Signals(p.memory) for p in (self.page, self._private))
        self._copies = check(cu.cuStreamCreate(cu.CUstream_flags.CU_STREAM_NON_BLOCKING))
        self._call = 0
        # Loading a kernel waits for the GPU, so a first launch behind the hold would deadlock.
        _copy_by_kernel(self._flush[:1024], self._flush[1024:2048])
        self.arena[:1024].fill_(POISON)
        self._flush.zero_()

    def publish(
        self, case: Case, inputs: torch.Tensor, call: int, withheld: Parcel, samples: list[Parcel]
    ) -> int:
        self._call, self._samples = call, samples
        # If the worker has not said yet, these are the last call's, which nearly always hold.
        said = zip(self.page.offsets, case.outputs, strict=False)
        self._likely = [min(offset, self.size - slot.size) for offset, slot in said]
        torch.cuda.synchronize()
        if self._can_pin:  # Lines that a worker pinned would outlast any flush.
            check(cu.cuCtxResetPersistingL2Cache())
        # Held until all is queued: the GPU must not fall idle, and switch, between the steps.
        self._ours.wait(_GO, call)
        self._queue_staging(case, inputs)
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

    def sample(self, offsets: list[int]) -> None:
        self._await(_SAMPLED)
        if offsets != self._likely:
            self._queue_samples(offsets)
            check(cu.cuStreamSynchronize(self._copies))

    def release(self) -> None:
        words = self.page.words
        self._private.words[_GO] = words[wire.READY] = words[wire.DONE] = self._call

    def _queue_staging(self, case: Case, inputs: torch.Tensor) -> None:
        self.arena[case.input_bytes : case.size].fill_(POISON)
        self._ours.write(_BEGUN, self._call)
        _copy_by_kernel(*(x[: case.input_bytes].view(torch.int64) for x in (inputs, self.arena)))
        self._theirs.write(wire.LAUNCH, self._call)
        self._flush.zero_()
        self._ours.write(_STAGED, self._call)
        self._theirs.write(wire.STAGED, self._call)

    def _queue_copies(self, withheld: Parcel) -> None:
        self._ours.wait(_STAGED, self._call, self._copies)  # The worker can say READY at any time.
        self._theirs.wait(wire.READY, self._call, self._copies)
        self._queue_copy(withheld, 0, shared="dst", private="src")
        self._ours.write(_REVEALED, self._call, self._copies)
        self._theirs.wait(wire.DONE, self._call, self._copies)
        self._queue_samples(self._likely)
        self._ours.write(_SAMPLED, self._call, self._copies)

    def _queue_samples(self, offsets: list[int]) -> None:
        for parcel, offset in zip(self._samples, offsets, strict=True):
            if parcel.rows.width:
                self._queue_copy(parcel, offset, shared="src", private="dst")

    def _queue_copy(self, parcel: Parcel, offset: int, *, shared: str, private: str) -> None:
        """Always in two dimensions: a small plain copy to the GPU costs a context switch."""
        copy, rows = cu.CUDA_MEMCPY2D(), parcel.rows
        copy.WidthInBytes, copy.Height = rows.width, rows.height
        setattr(copy, f"{shared}MemoryType", cu.CUmemorytype.CU_MEMORYTYPE_DEVICE)
        setattr(copy, f"{shared}Device", self.arena.data_ptr() + offset + rows.start)
        setattr(copy, f"{shared}Pitch", rows.pitch)
        setattr(copy, f"{private}MemoryType", cu.CUmemorytype.CU_MEMORYTYPE_HOST)
        setattr(copy, f"{private}Host", parcel.buffer.data_ptr())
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
