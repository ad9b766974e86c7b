"""Finds a function's compiled code among the cubins that recorder.c has kept."""

import ctypes
import struct
from collections.abc import Iterator
from typing import Any

from attestor.devices.cuda.driver import check, cu
from attestor.devices.plan import Module
from attestor.failure import Unsealable

MAX_CUBINS = 16_384  # As in recorder.c.
_SYMBOL_TABLE, _OBJECT = 2, 1
# The compiler's own constants, such as the text of an assertion, are in the cubin already.
_LITERALS = (b"$", b"__unnamed")


class _Cubin(ctypes.Structure):
    _fields_ = (("module", ctypes.c_size_t), ("code", ctypes.c_size_t), ("size", ctypes.c_size_t))


class Modules:
    """`used` has the modules that have been asked for, in order."""

    def __init__(self, callbacks: ctypes.CDLL) -> None:
        count = ctypes.c_size_t.in_dll(callbacks, "kledger_cubin_count").value
        kept = (_Cubin * min(count, MAX_CUBINS)).in_dll(callbacks, "kledger_cubins")
        self._newest_first = list(reversed(kept))
        self._numbers: dict[int, int] = {}
        self.used: list[Module] = []

    def number_of(self, function: Any, name: str) -> int:
        module = check(cu.cuFuncGetModule(function))
        if int(module) not in self._numbers:
            self._numbers[int(module)] = len(self.used)
            code = self._code(int(module), name)
            self.used.append(Module(code, dict(_variables(module, code))))
        return self._numbers[int(module)]

    def _code(self, module: int, name: str) -> bytes:
        """A library's cubins come without their handles, so there the function's name decides."""
        for handle in module, 0:
            for cubin in self._newest_first:
                code = ctypes.string_at(cubin.code, cubin.size) if cubin.module == handle else b""
                if f".text.{name}\0".encode() in code:
                    return code
        raise Unsealable(f"the code of {name[:100]} was not seen being loaded")


def _variables(module: Any, code: bytes) -> Iterator[tuple[str, bytes]]:
    for name in _variable_names(code):
        missing, address, size = cu.cuModuleGetGlobal(module, name)
        if not missing:
            check(cu.cuMemcpyDtoH(value := bytearray(size), address, size))
            yield name.decode(), bytes(value)


def _variable_names(elf: bytes) -> Iterator[bytes]:
    """One of a single byte is left out: C++ libraries have scores of empty objects."""
    table, count = struct.unpack_from("<40xQ12xH", elf)
    sections = list(struct.iter_unpack("<4xI16xQQI20x", elf[table : table + 64 * count]))
    for kind, start, size, names in sections:
        symbols = elf[start : start + size] if kind == _SYMBOL_TABLE else b""
        for name_at, info, section, length in struct.iter_unpack("<IBxH8xQ", symbols):
            if info & 15 == _OBJECT and section and length > 1:
                first = sections[names][1] + name_at
                if not (name := elf[first : elf.index(0, first)]).startswith(_LITERALS):
                    yield name
