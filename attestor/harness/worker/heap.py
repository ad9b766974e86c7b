"""Builds and loads a device's C files. Imports no torch, because heap.c must come first."""

import ctypes
import itertools
import subprocess
from collections.abc import Iterator
from pathlib import Path


class Heap:
    """Without a C compiler it is absent, and a kernel pays for the copy of a tensor it returns."""

    def __init__(self, kind: str) -> None:
        sources = (Path(__file__).parents[2] / "devices" / kind).glob("*.c")
        built = str(Path.cwd() / ".heap.so")
        flags = ["-O1", "-fexceptions", "-fPIC", "-shared", "-pthread"]
        try:
            subprocess.run(["cc", *flags, *sources, "-o", built, "-ldl"], check=True)
            self.library: ctypes.CDLL | None = ctypes.CDLL(built, ctypes.RTLD_GLOBAL)
        except (OSError, subprocess.CalledProcessError):
            self.library = None

    def serve(self, address: int, size: int) -> None:
        """From now on, allocate torch's tensors from this range."""
        if self.library:
            self.library.serve(ctypes.c_size_t(address), ctypes.c_size_t(size))

    def blocks(self) -> Iterator[tuple[int, int]]:
        """The address and size of each block that is in use."""
        if self.library:
            find, size = self.library.block_in_use, ctypes.c_size_t()
            find.restype = ctypes.c_size_t
            starts = (find(ctypes.c_size_t(n), ctypes.byref(size)) for n in itertools.count())
            yield from ((start, size.value) for start in itertools.takewhile(bool, starts))
