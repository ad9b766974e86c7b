"""Carries out the judge's orders: map the arena, load the kernel, call it."""

import gc
import os
import select
import socket
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import torch

from attestor.worker import loader, wire
from attestor.worker.cpu import Cpu
from attestor.worker.heap import Heap
from attestor.worker.wire import Failure, Message

if TYPE_CHECKING:
    from attestor.worker.gpu import Gpu

MAX_DETAIL = 1000

Kernel = Callable[[list[Any], list[torch.Tensor]], Any]


class Runner:
    """One method for each order. Until `load` its kernel does nothing: it is the empty worker."""

    def __init__(self, kind: str, heap: Heap) -> None:
        self._kind, self._heap = kind, heap
        self._kernel: Kernel = lambda inputs, outputs: outputs
        self._results: list[Any] = []

    def start(self) -> Message:
        torch.zeros(1, device=self._kind)  # Creates the CUDA context while the judge makes its own.
        return {"heap": self._heap.library is not None}

    def map(self, page_fd: int, arena_fd: int, size: int, heap_start: int) -> None:
        self._page, self._size = wire.Page(page_fd), size
        self._device: Cpu | Gpu
        if self._kind == "cuda":
            from attestor.worker import gpu

            self._device = gpu.Gpu(self._page, arena_fd, size)
        else:
            self._device = Cpu(self._page, arena_fd, size)
        address = self._device.address + heap_start
        self._heap.serve(address, size - heap_start, on_cuda=self._kind == "cuda")
        torch.cuda.empty_cache()  # What torch holds already lies outside the arena.

    def load(self, files: dict[str, str], entry: str, convention: str) -> None:
        function = loader.load(files, entry)

        def into_outputs(inputs: list[Any], outputs: list[torch.Tensor]) -> Any:
            function(*inputs, *outputs)
            return outputs

        conventions: dict[str, Kernel] = {
            "tuple": lambda inputs, outputs: function((*inputs, *outputs)),
            "return": lambda inputs, outputs: function(*inputs),
            "destination": into_outputs,
        }
        self._kernel = conventions[convention]

    def case(self, inputs: list[Any], outputs: list[Message], recompile: bool) -> None:
        self._inputs, self._outputs = inputs, outputs
        if recompile and "torch._dynamo" in sys.modules:
            torch.compiler.reset()  # Having seen other sizes, it would compile for any size.

    def call(self, number: int) -> Message:
        self._results = []
        inputs = [self._tensor(slot) if isinstance(slot, dict) else slot for slot in self._inputs]
        outputs = [self._tensor(slot) for slot in self._outputs]
        gc.disable()  # A full collection takes longer than most kernels.
        self._device.begin(number)
        copied = self._deliver(self._kernel(inputs, outputs), outputs)
        self._device.end(number)
        gc.enable()
        for result, output, slot in zip(self._results, outputs, self._outputs, strict=True):
            _conforming(result, output, slot)
        return {"copied": copied, "interpreted": _interpreted()}

    def _tensor(self, slot: Message) -> torch.Tensor:
        """With a storage of its own: torch.compile treats views of one storage as aliases."""
        storage = self._device.bytes_at(slot["offset"], max(slot["size"], 1)).untyped_storage()
        tensor = torch.empty(0, dtype=getattr(torch, slot["dtype"]), device=self._kind)
        return tensor.set_(storage, 0, slot["shape"])  # type: ignore[call-overload,no-any-return]

    def _deliver(self, returned: Any, outputs: list[torch.Tensor]) -> bool:
        """Tell the judge where each result lies, and say whether one had to be copied first.

        A kernel that synchronises pays for every step here, so checks wait until it is done.
        """
        copied = False
        self._results = _listed(returned, self._outputs)  # Kept until the judge has read them.
        for index, result in enumerate(self._results):
            slot, offset = self._outputs[index], -1
            if isinstance(result, torch.Tensor) and result.is_contiguous():
                offset = result.data_ptr() - self._device.address
            if not 0 <= offset <= self._size - slot["size"]:
                outputs[index].copy_(_conforming(result, outputs[index], slot).detach())
                offset, copied = slot["offset"], True
            self._page.offsets[index] = offset
        return copied


def serve(judge: socket.socket, kind: str, heap: Heap) -> None:
    """Answer orders until the judge hangs up."""
    runner = Runner(kind, heap)
    with suppress(Exception):  # A kernel that needs what failed here will meet it again.
        for _ in _head_start(kind):
            if select.select([judge], [], [], 0)[0]:
                break
    gc.freeze()
    with suppress(EOFError, ConnectionError):
        while True:
            order, fds = wire.receive_with_fds(judge)
            wire.send(judge, _obey(runner, order.pop("order"), fds, order))
            if kind == "cuda" and not wire.FEW_CORES:
                _stay_awake(judge)


def _stay_awake(judge: socket.socket) -> None:
    """Poll for the next order: on a core that has slept, a kernel's host code takes twice as long.

    A large case's reference may run for seconds, so only the end of the job limits this.
    """
    while not select.select([judge], [], [], 0)[0]:
        pass


def _obey(runner: Runner, name: str, fds: list[int], arguments: Message) -> Message:
    worker = os.getpid()
    try:
        return getattr(runner, name)(*fds, **arguments) or {}
    except BaseException as error:  # noqa: BLE001 (a submission may raise anything, exit included)
        traceback.print_exc()
        failure = loader.explain(error, loading=name == "load")
        return {"status": failure.status, "detail": failure.detail[:MAX_DETAIL]}
    finally:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
        if os.getpid() != worker:  # A forked child that returns here must not answer too.
            os._exit(0)


def _head_start(kind: str) -> Iterator[None]:
    """Slow steps that depend on no submission and need no CUDA context, for while no job waits."""
    yield
    if kind == "cuda":
        import triton.runtime.cache

        yield
        triton.runtime.cache.triton_key()
        yield
        triton.runtime.driver.active.utils  # noqa: B018 (reading it builds Triton's C helper)


def _listed(returned: Any, slots: list[Message]) -> list[Any]:
    if isinstance(returned, dict):
        returned = [returned.get(slot["name"]) for slot in slots]
    results = list(returned) if isinstance(returned, tuple | list) else [returned]
    if len(results) != len(slots):
        raise Failure("incorrect_shape", f"returned {len(results)} values, not {len(slots)}")
    return results


def _conforming(result: Any, output: torch.Tensor, slot: Message) -> torch.Tensor:
    if isinstance(result, int | float) and not slot["shape"]:
        return torch.tensor(result, dtype=output.dtype)
    if not isinstance(result, torch.Tensor):
        raise Failure("incorrect_shape", f"{slot['name']} is {type(result).__name__}, not a tensor")
    if result.dtype != output.dtype:
        raise Failure("incorrect_dtype", f"{slot['name']} is {result.dtype}, not {output.dtype}")
    if result.shape != output.shape and (result.shape, slot["shape"]) != ((), [1]):
        shapes = f"{list(result.shape)}, not {slot['shape']}"
        raise Failure("incorrect_shape", f"{slot['name']} has shape {shapes}")
    return result


def _interpreted() -> bool:
    """Whether Triton's interpreter has run a kernel. Importing it proves nothing; torch does."""
    interpreter = sys.modules.get("triton.runtime.interpreter")
    return bool(interpreter and getattr(interpreter.interpreter_builder, "grid_dim", None))
