"""Replays a plan between two CUDA events, while the host watches it from outside.

    READY ── GATE ── BEGUN ── event ── graph ── event ── ENDED ── DONE

Hostile device code may reach any memory that the GPU writes a time or a signal to. But it is not
yet running when the host sees BEGUN. And the host clears ENDED on seeing it, so if that was forged,
the true one shows as a second.
"""

import time
from statistics import median_high

from attestor.devices import signals
from attestor.devices.cuda import driver
from attestor.devices.cuda.driver import DEFAULT_STREAM, check, cu
from attestor.devices.cuda.graph import Graph
from attestor.devices.plan import Launch, Module, Plan
from attestor.devices.replay import Player, Reading, Work
from attestor.failure import Unsealable

QUERY_NS = 1_000_000  # How often to ask whether a replay has faulted, and so will never end.

_BEGUN, _ENDED = 0, 16
_EMPTY_PTX = b".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }"
_ONE = 1, 1, 1


class CudaPlayer(Player):
    def __init__(self) -> None:
        check(cu.cuInit(0))
        check(cu.cuCtxSetCurrent(check(cu.cuDevicePrimaryCtxRetain(0))))
        pageable = cu.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS
        self.host_is_safe = not check(cu.cuDeviceGetAttribute(pageable, 0))
        self._private = signals.Page(-1)
        self._ours = driver.StreamSignals(self._private.memory)
        self._events = [check(cu.cuEventCreate(0)) for _ in range(2)]
        launch = Launch(0, "empty", b"", _ONE, _ONE, (0, 0, 0), 0, -1, cooperative=False)
        self._graph = self._empty = Graph(Work([Module(_EMPTY_PTX, {})], [launch], []))
        self._has_run = False
        self._empty_readings: list[Reading] = []

    def map(self, page: signals.Page, arena_fd: int, size: int) -> None:
        self._page, self._theirs = page, driver.StreamSignals(page.memory)
        if driver.map_arena(arena_fd, size) != driver.ARENA_ADDRESS:
            raise Unsealable("the replayer could not map the shared memory where the worker did")

    def load(self, plan: Plan) -> None:
        empty = self._empty_readings
        # The timer's readings have two modes, between which a median would jump.
        elapsed = sorted(reading.elapsed for reading in empty)[len(empty) // 4]
        longer = median_high(reading.watched - reading.elapsed for reading in empty)
        self._overhead = Reading(elapsed, elapsed + longer)
        self._graph, self._has_run = Graph(Work(plan.modules, plan.nodes, plan.edges)), False

    def play(self, call: int) -> Reading:
        self._graph.restore_variables()
        self._theirs.wait(signals.STAGED, call)
        self._empty.launch()  # Only a kernel makes the GPU switch to our context.
        self._theirs.write(signals.READY, call)
        self._theirs.wait(signals.GATE, call)
        self._queue(self._graph)
        self._theirs.write(signals.DONE, call)
        # A first launch may have to wait for the GPU, to make room for its threads' stacks.
        if self._has_run and self._page.words[signals.GATE] == call:
            raise Unsealable("its graph could not be queued before the gate opened")
        self._has_run = True
        self._page.words[signals.ARMED] = self._page.words[signals.QUEUED] = call
        elapsed, watched = reading = self._watch()
        if self._graph is self._empty:
            self._empty_readings.append(reading)
            return reading
        return Reading(elapsed - self._overhead.elapsed, watched - self._overhead.watched)

    def _queue(self, graph: Graph) -> None:
        self._require_one_end()  # The driver's own sign that the last graph ended is in reach too.
        self._private.words[_BEGUN] = 0
        self._ours.write(_BEGUN, 1)
        check(cu.cuEventRecord(self._events[0], DEFAULT_STREAM))
        graph.launch()
        check(cu.cuEventRecord(self._events[1], DEFAULT_STREAM))
        self._ours.write(_ENDED, 1)

    def _watch(self) -> Reading:
        words, clock = self._private.words, time.perf_counter_ns
        while not words[_BEGUN]:
            clock()  # Or its code would be cold, and the first reading late.
        began = running = now = queried = clock()
        while not words[_ENDED]:
            running, now = now, clock()
            if now - queried > QUERY_NS:
                queried = now
                if (status := cu.cuStreamQuery(DEFAULT_STREAM))[0].name != "CUDA_ERROR_NOT_READY":
                    check(status)
        words[_ENDED] = 0
        check(cu.cuCtxSynchronize())
        self._require_one_end()
        return Reading(round(check(cu.cuEventElapsedTime(*self._events)) * 1e6), running - began)

    def _require_one_end(self) -> None:
        if self._private.words[_ENDED]:
            raise Unsealable("its device code wrote to the replayer's signals")
