"""The parts of CUDA's driver API that judge, worker and replayer share."""

import ctypes
import mmap
from functools import cache
from types import SimpleNamespace
from typing import Any

import torch
from cuda.bindings import driver

cu: Any = driver

DEFAULT_STREAM = cu.CUstream(0)
ARENA_ADDRESS = 0x5000_0000_0000  # Far from all that Linux and the driver map unasked.
_EQUAL = int(cu.CUstreamWaitValue_flags.CU_STREAM_WAIT_VALUE_EQ)


class EdgeData(ctypes.Structure):
    """`CUgraphEdgeData`."""

    _fields_ = (
        *((name, ctypes.c_ubyte) for name in ("from_port", "to_port", "type")),
        ("reserved", ctypes.c_ubyte * 5),
    )


@cache
def libcuda() -> ctypes.CDLL:
    """For a graph's edges, whose functions in `cuda.bindings` differ between its versions."""
    return ctypes.CDLL("libcuda.so.1")


def check(result: tuple[Any, ...]) -> Any:
    """The value of a driver call that succeeded."""
    if result[0]:
        raise RuntimeError(f"CUDA error: {result[0].name}")
    return result[-1]


def map_arena(fd: int, size: int) -> int:
    """Map the judge's arena, at `ARENA_ADDRESS` if that is free, and return its address."""
    kind = cu.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR
    return map_allocation(check(cu.cuMemImportFromShareableHandle(fd, kind)), size)


def map_allocation(handle: Any, size: int) -> int:
    """Map device memory into this process, and return its address."""
    address = check(cu.cuMemAddressReserve(size, 0, ARENA_ADDRESS, 0))
    check(cu.cuMemMap(address, size, 0, handle, 0))
    access = cu.CUmemAccessDesc()
    access.location.type = cu.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    access.flags = cu.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    check(cu.cuMemSetAccess(address, size, [access], 1))
    return int(address)


def register(memory: mmap.mmap) -> int:
    """Let the GPU read and write host memory, and return its address there."""
    host = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    check(cu.cuMemHostRegister(host, len(memory), cu.CU_MEMHOSTREGISTER_DEVICEMAP))
    return int(check(cu.cuMemHostGetDevicePointer(host, 0)))


def bytes_at(address: int, size: int) -> torch.Tensor:
    """A tensor over device memory that torch did not allocate."""
    interface = {"shape": (size,), "typestr": "|u1", "data": (address, False), "version": 2}
    return torch.as_tensor(SimpleNamespace(__cuda_array_interface__=interface), device="cuda")


class StreamSignals:
    """Raises and awaits a page's signals from the GPU, in the order of a stream."""

    def __init__(self, memory: mmap.mmap) -> None:
        self._address = register(memory)

    def wait(self, signal: int, call: int, stream: Any = DEFAULT_STREAM) -> None:
        """Wait for exactly this number, or a higher one could release the GPU and not the host."""
        check(cu.cuStreamWaitValue32(stream, self._address + 4 * signal, call, _EQUAL))

    def write(self, signal: int, call: int, stream: Any = DEFAULT_STREAM) -> None:
        check(cu.cuStreamWriteValue32(stream, self._address + 4 * signal, call, 0))
