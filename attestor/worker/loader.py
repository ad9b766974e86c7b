"""Turns a submission's files into a function, and its exceptions into run statuses."""

import ast
import base64
import errno
import importlib
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from attestor.worker.wire import Failure

_PACKAGE = "solution"
_COMPILED = (".c", ".cc", ".cpp", ".cxx", ".cu")
_BOARD = Path(__file__).with_name("board")

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*[<"]')
_CUDA = re.compile(rb'__global__|<<<|include[ \t]*[<"](cu(?!char)|nv|thrust/|(ATen|c10)/cuda/)')

_EXHAUSTED = re.compile(
    "out of memory|can't allocate memory|can't start new thread|No space left on device"
)
_LACKING = re.compile(
    r"fatal error: \S+: No such file|CUDA_HOME environment variable is not set|Ninja is required"
    r"|not compiled with CUDA|Failed to find C compiler|No working C\+\+ compiler"
)
_COMPILER = re.compile("Compil|Inductor|PTXAS|Error building extension")


def load(files: Mapping[str, str], entry: str) -> Callable[..., Any]:
    """Write the files into the scratch folder, and build or import the entry point."""
    folder = Path.home() / _PACKAGE
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(base64.b64decode(content))
    path, _, symbol = entry.partition("::")
    main = folder / path
    if len(files) == 1:
        main = main.rename(main.with_suffix(suffix_of(main.read_bytes())))
    module = _build(folder) if main.suffix in _COMPILED else _import(folder, Path(path))
    function: Callable[..., Any] = getattr(module, symbol)
    return function


def suffix_of(source: bytes) -> str:
    """The language of a kernel's only file. Its name is no part of what reruns attach to."""
    if _INCLUDE.search(source):
        try:
            ast.parse(source)
        except (SyntaxError, ValueError):
            return ".cu" if _CUDA.search(source) else ".cpp"
    return ".py"


def explain(error: BaseException, *, loading: bool) -> Failure:
    """The status that an exception stands for. What this machine lacks is not a kernel's fault."""
    if isinstance(error, Failure):
        return error
    text = f"{type(error).__name__}: {error}"
    no_room = isinstance(error, OSError) and error.errno in (errno.EAGAIN, errno.ENOMEM)
    if no_room or isinstance(error, MemoryError) or _EXHAUSTED.search(text):
        return Failure("resource_exceeded", text)
    if _lacks_a_name(error) or _LACKING.search(text):
        return Failure("incomplete_evidence", f"a dependency is missing: {text}")
    if loading or _COMPILER.search(text.partition("\n")[0]):
        return Failure("compile_error", text)
    return Failure("runtime_error", text)


def _lacks_a_name(error: BaseException) -> bool:
    """Whether it asked for a module, or for a name that another version of one might have."""
    if isinstance(error, ImportError) and str(error).startswith("cannot import name"):
        return error.path is not None and not Path(error.path).is_relative_to(
            Path.home() / _PACKAGE
        )
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return Path(vars(error.obj).get("__file__") or "").parent == _BOARD
    return isinstance(error, ModuleNotFoundError)


def _import(folder: Path, path: Path) -> object:
    """Import as part of a package, so that both relative and plain imports find their files."""
    sys.path[:0] = map(str, [folder / path.parent, folder, _BOARD, folder.parent])
    return importlib.import_module(".".join([_PACKAGE, *path.with_suffix("").parts]))


def _build(folder: Path) -> object:
    from torch.utils import cpp_extension

    sources = sorted(str(path) for path in folder.rglob("*") if path.suffix in _COMPILED)
    if torch.version.cuda is None and any(source.endswith(".cu") for source in sources):
        raise Failure("incomplete_evidence", "CUDA sources need a GPU")
    build: Callable[..., object] = cpp_extension.load
    return build(
        _PACKAGE,
        sources,
        extra_include_paths=[str(folder)],
        extra_cflags=["-O3"],
        extra_cuda_cflags=["-O3"],
    )
