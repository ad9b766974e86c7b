"""Carries out the judge's commands: map the arena, load the kernel, call it."""

import base64
import gc
import os
import pkgutil
import select
import socket
import sys
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import torch

from attestor.devices import plan
from attestor.devices.gate import Gate
from attestor.devices.replay import Recorder
from attestor.devices.signals import Page
from attestor.failure import Failure
from attestor.harness.worker import loader, messages, nests, outlines, results, surroundings
from attestor.harness.worker.heap import Heap
from attestor.harness.worker.messages import Command, Convention, Described, Failed, Reply
from attestor.harness.worker.results import TensorType

MAX_DETAIL = 1000

Kernel = Callable[[Any, list[torch.Tensor]], Any]


class Runner:
    """One method for each command. Until `load` its kernel does nothing: it is the empty worker."""

    def __init__(self, gate_class: type[Gate], heap: Heap) -> None:
        self._gate_class, self._heap = gate_class, heap
        self._torch_device = gate_class.torch_device
        self._kernel: Kernel = lambda inputs, outputs: outputs
        self._results: list[torch.Tensor] = []
        self._defaults = surroundings.defaults()
        self._lent: WeakSet[torch.UntypedStorage] = WeakSet()  # The inputs of earlier calls.
        self._copies: list[torch.Tensor] = []

    def obey(self, command: Command, fds: list[int]) -> Reply:
        match command:
            case messages.Start(recorder_class):
                if recorder_class:
                    self._recorder: Recorder = pkgutil.resolve_name(recorder_class)()
                return self.start()
            case messages.Map(size, heap_start):
                self.map(fds[0], fds[1], size, heap_start)
            case messages.Surround():
                surroundings.adopt(command)
                self._surround = command
            case messages.Load():
                self.load(command)
            case messages.UseCase():
                self.use_case(command)
            case messages.Call(number, skeleton, copy_inputs):
                self._skeleton = base64.b64decode(skeleton or self._case.skeleton)
                self._copies_inputs = copy_inputs
                return self.call(number)
            case messages.Capture():
                with open(fds[0], "wb") as file:
                    file.write(plan.encode(self.capture()))
        return Reply()

    def start(self) -> Reply:
        torch.zeros(1, device=self._torch_device)  # Makes a context while the judge makes its own.
        return Reply(shared_heap=self._heap.library is not None)

    def map(self, page_fd: int, arena_fd: int, size: int, heap_start: int) -> None:
        self._page, self._size = Page(page_fd), size
        self._gate = self._gate_class(self._page, arena_fd, size)
        self._heap.serve(self._gate.address + heap_start, size - heap_start)
        self._gate.empty_cache()  # What torch has kept so far lies outside the arena.

    def load(self, kernel: messages.Load) -> None:
        self._follow(self._surround.defaults or self._defaults)
        if len(kernel.files) == 1 and not kernel.wheels:  # Or its modules might have those names.
            surroundings.import_reference(self._surround)
        function = loader.load(kernel)

        def into_outputs(inputs: Any, outputs: list[torch.Tensor]) -> Any:
            function(*inputs, *outputs)
            return outputs

        conventions: dict[Convention, Kernel] = {
            "tuple": lambda inputs, outputs: function((*inputs, *outputs)),
            "return": lambda inputs, outputs: function(*inputs),
            "destination": into_outputs,
        }
        spread = conventions[kernel.convention]
        self._kernel = lambda inputs, outputs: (
            spread(inputs, outputs) if self._case.destinations else function(inputs)
        )

    def use_case(self, case: messages.UseCase) -> None:
        self._case, self._outputs, self._results = case, case.outputs, []
        self._gate.empty_cache()  # Blocks of the last case's sizes would crowd out this one's.
        self._buffers = [TensorType.read(Described(*place["type"])) for place in case.outputs]
        self._types = [TensorType.read(Described(*result)) for result in case.results]
        self._follow(case.defaults)
        if case.recompile and "torch._dynamo" in sys.modules:
            torch.compiler.reset()  # Having seen other sizes, it would compile for any size.

    def call(self, number: int) -> Reply:
        self._results = []
        storages, inputs, outputs = self._arguments()
        gc.disable()  # A full collection takes longer than most kernels.
        self._gate.begin(number)
        try:
            inputs = self._copied(storages) if self._copies_inputs else inputs
            nest = self._kernel(inputs, outputs)
            returned = results.listed(nest, self._case, self._types)
        except Exception as error:
            if self._keeps_an_input():
                raise Failure(
                    "incomplete_evidence", f"it raised, but {messages.KEEPS_AN_INPUT}"
                ) from error
            raise
        copied = self._deliver(returned, self._gate.join)
        self._gate.end(number)
        gc.enable()
        if not self._copies_inputs:
            self._lent.update(each.untyped_storage() for each in storages)
        types = list(map(TensorType.of, returned))
        return Reply(
            copied=copied,
            interpreted=_interpreted(),
            keeps_an_input=self._copies_inputs and self._keeps_an_input(),
            undelivered=not all(map(TensorType.holds, self._types, returned)),
            results=[] if types == self._types else [kind.described() for kind in types],
            outline=outlines.of(nest, self._case.keys),
            switched=surroundings.changed_from(self._surround.switches),
        )

    def capture(self) -> plan.Plan:
        self._results = []
        _, inputs, outputs = self._arguments()
        self._gate.empty_cache()
        start = self._gate.address
        kept = [plan.Span(address - start, size) for address, size in self._heap.blocks()]

        def call() -> None:
            returned = results.listed(self._kernel(inputs, outputs), self._case, self._types)
            self._deliver(returned, lambda: None)  # A capture fails unless its streams have joined.

        work = self._recorder.record(call, range(start, start + self._size))
        return plan.Plan(1, *work, kept, self._page.offsets[: len(self._types)].tolist())

    def _follow(self, defaults: messages.Defaults) -> None:
        surroundings.change_defaults(self._defaults, defaults)
        self._defaults = defaults

    def _arguments(self) -> tuple[list[torch.Tensor], Any, list[torch.Tensor]]:
        """The inputs' storages, the inputs, and the output buffers."""
        storages = [self._memory(offset, size) for offset, size in self._case.storages]
        outputs = [
            nests.view(
                self._memory(place["offset"], kind.size), kind.dtype, 0, kind.shape, kind.strides
            )
            for place, kind in zip(self._outputs, self._buffers, strict=True)
        ]
        return storages, nests.put_together(self._skeleton, storages), outputs

    def _copied(self, storages: list[torch.Tensor]) -> Any:
        """A retrial's inputs. As upstream, they are made while the last call's still exist."""
        self._copies = [each.clone() for each in storages]
        torch.get_device_module(self._torch_device).synchronize()  # For the kernel's own streams.
        return nests.put_together(self._skeleton, self._copies)

    def _keeps_an_input(self) -> bool:
        gc.collect()
        return bool(self._lent)

    def _memory(self, offset: int, size: int) -> torch.Tensor:
        """With a storage of its own: torch.compile treats views of one storage as aliases."""
        return self._gate.bytes_at(offset, max(size, 1))

    def _deliver(self, returned: list[torch.Tensor], join: Callable[[], None]) -> bool:
        """Tell the judge where each result lies, and say whether one had to be copied first.

        A kernel that synchronises pays for every step here, so the usual way through is short.
        """
        copied = False
        for index, (result, kind) in enumerate(zip(returned, self._types, strict=True)):
            if not kind.holds(result):
                self._page.offsets[index] = 0  # The reply will say what was returned instead.
                continue
            if not (kind.lies_like(result) and self._shared(result, kind)):
                if not copied:
                    join()
                result, copied = self._moved(result, index), True
            self._results.append(result)  # Kept until the judge has read it.
            self._page.offsets[index] = result.data_ptr() - self._gate.address if kind.size else 0
        return copied

    def _shared(self, result: torch.Tensor, kind: TensorType) -> bool:
        return (
            0 <= result.data_ptr() - self._gate.address <= self._size - kind.size or not kind.size
        )

    def _moved(self, result: torch.Tensor, index: int) -> torch.Tensor:
        """A copy on the heap, or else in the output buffer, where another result might lie."""
        kind = self._types[index]
        memory = torch.empty(kind.size, dtype=torch.uint8, device=self._torch_device)
        if not self._shared(memory, kind):
            if kind.size > self._buffers[index].size:
                raise Failure("incomplete_evidence", "a result does not fit in the shared memory")
            memory = self._memory(self._outputs[index]["offset"], kind.size)
        movable = torch.uint8 if kind.dtype.itemsize == 1 else kind.dtype  # torch cannot copy fp4.
        source = result.detach().resolve_conj().resolve_neg().view(movable)
        return kind.view(memory).view(movable).copy_(source)


def serve(judge: socket.socket, gate_class: type[Gate], heap: Heap) -> None:
    """Answer commands until the judge hangs up."""
    runner = Runner(gate_class, heap)
    with suppress(Exception):  # A kernel that needs what failed here will meet it again.
        for _ in gate_class.head_start():
            if select.select([judge], [], [], 0)[0]:
                break
    gc.freeze()
    gc.enable()
    with suppress(EOFError, ConnectionError):
        while True:
            messages.send_reply(judge, _answer(runner, *messages.receive_command(judge)))
            if gate_class.polls_between_calls:
                _stay_awake(judge)


def _stay_awake(judge: socket.socket) -> None:
    """Poll for the next command: on a core that has slept, host code takes twice as long.

    A large case's reference may run for seconds, so only the end of the job limits this.
    """
    while not select.select([judge], [], [], 0)[0]:
        pass


def _answer(runner: Runner, command: Command, fds: list[int]) -> Reply | Failed:
    worker = os.getpid()
    try:
        return runner.obey(command, fds)
    except BaseException as error:  # noqa: BLE001 (a submission may raise anything, exit included)
        traceback.print_exc()
        failure = loader.explain(error, loading=isinstance(command, messages.Load))
        return Failed(failure.status, failure.detail[:MAX_DETAIL], _interpreted())
    finally:
        with suppress(Exception):  # The kernel may have put anything in its place.
            sys.stdout.flush()
        if os.getpid() != worker:  # A forked child that returns here must not answer too.
            os._exit(0)


def _interpreted() -> bool:
    """Whether Triton's interpreter has run a kernel. Importing it proves nothing; torch does."""
    interpreter = sys.modules.get("triton.runtime.interpreter")
    return bool(interpreter and getattr(interpreter.interpreter_builder, "grid_dim", None))
