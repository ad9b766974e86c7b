"""Turns a submission's files into a function, and its exceptions into run statuses."""

import ast
import base64
import errno
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from attestor.failure import Failure
from attestor.harness.worker import build_cache, extensions, wheels
from attestor.harness.worker.messages import Load

_PACKAGE = "benchmark_kernel"  # SOL-ExecBench gives every extension this name.
_WHEELS = "site-packages"
_KERNELBOT_MODULES = Path(__file__).with_name("kernelbot_modules")

_INCLUDE = re.compile(rb'#[ \t]*include[ \t]*[<"]')

_RELATIVE_IMPORT = re.compile(rb"\bfrom[ \t]*(\.+)[\w. \t]*\bimport\b")

_EXHAUSTED = re.compile(
    "out of memory|can't allocate memory|can't start new thread|No space left on device"
)
_LACKING = re.compile(
    r"fatal error: \S+: No such file|CUDA_HOME environment variable is not set|Ninja is required"
    r"|not compiled with CUDA|Failed to find C compiler|No working C\+\+ compiler"
    r"|(nvcc|c\+\+|cc|ninja): (command )?not found|No such file or directory: '(nvcc|c\+\+|ninja)'"
    r"|'which', 'c\+\+'|Could not find CUDA installation|cannot find -l|cannot open shared object"
    # It is written for another GPU, or for a later compiler.
    r"|no kernel image is available|not supported on \.target|Unsupported gpu architecture"
    r"|requires \.target|tileiras"
    # It profiles itself, and the recorder has CUPTI already.
    r"|CUPTI_ERROR_MULTIPLE_SUBSCRIBERS"
    # A wheel was built against another torch, or another C library.
    r"|site-packages/\S+: undefined symbol|version `\w+_[\d.]+' not found"
)
_ASKS_FOR_A_GPU = re.compile("cuda|gpu|nvidia", re.IGNORECASE)
_MAX_CHAIN = 20  # A chain of errors may be a loop.
_COMPILER = re.compile("Compil|Inductor|PTXAS|Error building extension")


def load(kernel: Load) -> Callable[..., Any]:
    """Write the files into the scratch folder, and build or import the entry point."""
    folder, files, options = Path.home() / _PACKAGE, kernel.files, kernel.compile_options
    if kernel.wheels:
        unpacked = {name: base64.b64decode(content) for name, content in kernel.wheels.items()}
        wheels.install(unpacked, Path.home() / _WHEELS)
    build_cache.write_sources(files, folder)
    if kernel.build_cache:
        build_cache.restore(base64.b64decode(kernel.build_cache))
    os.chdir(folder)
    path, _, symbol = kernel.entry.partition("::")
    main = folder / path
    if len(files) == 1:
        main = main.rename(main.with_suffix(suffix_of(main.read_bytes())))
    if main.suffix in (*extensions.SOURCES, *extensions.HEADERS):
        module = extensions.build(folder, extensions.Flags(*options) if options else None)
    else:
        module = _import(folder, Path(path))
    function: Callable[..., Any] = getattr(module, symbol)
    return function


def suffix_of(source: bytes) -> str:
    """The language of a kernel's only file. Reruns attach to its bytes, not to its name."""
    if _INCLUDE.search(source):
        try:
            ast.parse(source)
        except (SyntaxError, ValueError):
            return ".cu" if extensions.USES_CUDA.search(source) else ".cpp"
    return ".py"


def explain(error: BaseException, *, loading: bool) -> Failure:
    """The status that an exception stands for. What this machine lacks is not a kernel's fault."""
    if isinstance(error, Failure):
        return error
    text = f"{type(error).__name__}: {error}"
    no_room = isinstance(error, OSError) and error.errno in (errno.EAGAIN, errno.ENOMEM)
    if no_room or isinstance(error, MemoryError) or _EXHAUSTED.search(text):
        return Failure("resource_exceeded", text)
    if "storage that is not resizable" in text:
        return Failure("incomplete_evidence", f"the judge's buffers cannot grow: {text}")
    if any(map(_lacks_a_dependency, _chain(error))) or _LACKING.search(text):
        return Failure("incomplete_evidence", f"a dependency is missing: {text}")
    last_lines = (frame.line for frame in traceback.extract_tb(error.__traceback__)[-1:])
    if not torch.cuda.is_available() and _ASKS_FOR_A_GPU.search(f"{text} {[*last_lines]}"):
        return Failure("incomplete_evidence", f"it needs a GPU: {text}")
    if loading or _COMPILER.search(text.partition("\n")[0]):
        return Failure("compile_error", text)
    return Failure("runtime_error", text)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Libraries catch a failed import, and raise an error of their own."""
    for _ in range(_MAX_CHAIN):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _lacks_a_dependency(error: BaseException) -> bool:
    """Whether it asked for a module, a name in one, or a file, that another machine might have."""
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, str):
        return not Path(error.filename).absolute().is_relative_to(Path.home())
    if isinstance(error, ImportError) and str(error).startswith("cannot import name"):
        return error.path is not None and not _is_submitted(error.path)
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType):
        return Path(vars(error.obj).get("__file__") or "").parent == _KERNELBOT_MODULES
    if not isinstance(error, ModuleNotFoundError):
        return False
    package = sys.modules.get((error.name or "").partition(".")[0])
    return not _is_submitted(getattr(package, "__file__", None) or "")


def _is_submitted(file: str) -> bool:
    return any(Path(file).is_relative_to(Path.home() / own) for own in (_PACKAGE, _WHEELS))


def _import(folder: Path, path: Path) -> object:
    """Import it by its own name, as KernelBot and SOL-ExecBench do, so that no file runs twice.

    FlashInfer-Bench makes the files a package, which a solution may rely on.
    """
    names = path.with_suffix("").parts
    sys.path[:0] = [str(folder / path.parent)] if len(names) > 1 else []
    is_taken = names[0] in sys.modules or importlib.util.find_spec(names[0])
    sys.path[:0] = map(str, [folder, folder.parent])
    as_package = is_taken or any(_leaves_its_folder(file, folder) for file in folder.rglob("*.py"))
    return importlib.import_module(".".join([_PACKAGE, *names] if as_package else names))


def _leaves_its_folder(file: Path, folder: Path) -> bool:
    """Whether one of its relative imports needs the kernel's folder to be a package."""
    depth = len(file.relative_to(folder).parts)
    return any(len(dots) >= depth for dots in _RELATIVE_IMPORT.findall(file.read_bytes()))
