"""Captures one call as a CUDA graph, and writes that graph out as a plan's nodes and edges."""

import ctypes
import graphlib
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import torch

from attestor.devices import plan
from attestor.devices.cuda import cubins
from attestor.devices.cuda.driver import EdgeData, check, cu, libcuda
from attestor.devices.plan import Copy, Edge, Fill, Join, Launch, Node, Rectangle
from attestor.devices.replay import Recorder, Work
from attestor.failure import Unsealable

_Kind, _Attribute = cu.CUgraphNodeType, cu.CUkernelNodeAttrID


class CudaRecorder(Recorder):
    def __init__(self) -> None:
        self._callbacks = ctypes.CDLL(None)  # The worker has loaded recorder.c, if it could.
        subscribe = getattr(self._callbacks, "kledger_subscribe", None)
        self._subscribed = bool(subscribe and not subscribe())

    def record(self, call: Callable[[], object], arena: range) -> Work:
        if not self._subscribed:
            raise Unsealable("this attestor lacks a C compiler, or a torch that loads CUPTI")
        graph = self._captured(call)
        handle = cu.CUgraph(graph.raw_cuda_graph())
        if not 0 < (count := check(cu.cuGraphGetNodes(handle))) <= plan.MAX_NODES:
            raise Unsealable(f"its graph has {count} nodes, and a plan has 1 to {plan.MAX_NODES}")
        edges = list(_edges(handle))
        order = graphlib.TopologicalSorter[int]()
        for node in cu.cuGraphGetNodes(handle, count)[1]:
            order.add(int(node))
        for before, after, _ in edges:
            order.add(after, before)
        numbers = {node: number for number, node in enumerate(order.static_order())}
        modules = cubins.Modules(self._callbacks)
        nodes = [_node(cu.CUgraphNode(node), modules, arena) for node in numbers]
        return Work(
            modules.used,
            nodes,
            [Edge(numbers[a], numbers[b], data.from_port, bool(data.type)) for a, b, data in edges],
        )

    def _captured(self, call: Callable[[], object]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph(keep_graph=True)
        stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        with torch.cuda.stream(stream):
            graph.capture_begin(capture_error_mode="relaxed")
            self._callbacks.kledger_redirect(ctypes.c_void_p(stream.cuda_stream))
            try:
                call()
                graph.capture_end()
            except Exception as error:
                with suppress(Exception):
                    graph.capture_end()
                cause = str(error).strip().partition("\n")[0]
                raise Unsealable(f"it cannot be captured as a CUDA graph: {cause}") from error
            finally:
                self._callbacks.kledger_redirect(None)
        return graph


def _edges(graph: Any) -> Iterator[tuple[int, int, EdgeData]]:
    get, handle, count = (
        libcuda().cuGraphGetEdges_v2,
        ctypes.c_void_p(int(graph)),
        ctypes.c_size_t(),
    )
    get(handle, None, None, None, ctypes.byref(count))
    arrays = [(kind * count.value)() for kind in (ctypes.c_size_t, ctypes.c_size_t, EdgeData)]
    if count.value and get(handle, *arrays, ctypes.byref(count)):
        raise Unsealable("the edges of its graph cannot be read")
    return zip(*arrays, strict=True)


def _node(node: Any, modules: cubins.Modules, arena: range) -> Node:
    def rectangle(address: Any, width: int, height: int, pitch: int) -> Rectangle:
        if int(address) not in arena:
            raise Unsealable("it fills or copies memory that is not a tensor's on the GPU")
        return Rectangle(int(address) - arena.start, width, height, pitch if height > 1 else width)

    match kind := check(cu.cuGraphNodeGetType(node)):
        case _Kind.CU_GRAPH_NODE_TYPE_KERNEL:
            return _launch(node, modules)
        case _Kind.CU_GRAPH_NODE_TYPE_MEMSET:
            fill = check(cu.cuGraphMemsetNodeGetParams(node))
            target = rectangle(fill.dst, fill.width * fill.elementSize, fill.height, fill.pitch)
            return Fill(target, fill.elementSize, fill.value)
        case _Kind.CU_GRAPH_NODE_TYPE_MEMCPY:
            copy = check(cu.cuGraphMemcpyNodeGetParams(node))
            shape = copy.WidthInBytes, copy.Height
            source = rectangle(copy.srcDevice, *shape, copy.srcPitch)
            return Copy(source, rectangle(copy.dstDevice, *shape, copy.dstPitch))
        case _Kind.CU_GRAPH_NODE_TYPE_EMPTY:
            return Join()
    name = kind.name.removeprefix("CU_GRAPH_NODE_TYPE_").lower()
    raise Unsealable(f"its graph has a node of the kind `{name}`, which is not replayed")


def _launch(node: Any, modules: cubins.Modules) -> Launch:
    launch = check(cu.cuGraphKernelNodeGetParams(node))
    function = launch.func if int(launch.func) else check(cu.cuKernelGetFunction(launch.kern))
    name = check(cu.cuFuncGetName(function)).decode()
    carveout = cu.CUfunction_attribute.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT
    cluster, cooperative = (
        check(cu.cuGraphKernelNodeGetAttribute(node, attribute))
        for attribute in (
            _Attribute.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
            _Attribute.CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        )
    )
    return Launch(
        module=modules.number_of(function, name),
        name=name,
        parameters=_parameters(function, launch),
        grid=(launch.gridDimX, launch.gridDimY, launch.gridDimZ),
        block=(launch.blockDimX, launch.blockDimY, launch.blockDimZ),
        cluster=(cluster.clusterDim.x, cluster.clusterDim.y, cluster.clusterDim.z),
        shared_bytes=launch.sharedMemBytes,
        carveout=check(cu.cuFuncGetAttribute(carveout, function)),
        cooperative=bool(cooperative.cooperative),
    )


def _parameters(function: Any, launch: Any) -> bytes:
    """As one buffer. A launch has either that, as its `extra`, or a pointer to each parameter."""
    if launch.extra:
        words = iter(ctypes.cast(launch.extra, ctypes.POINTER(ctypes.c_size_t)))
        extra = {key: next(words) for key in itertools.takewhile(bool, words)}
        size = ctypes.c_size_t.from_address(extra[cu.CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT]).value
        return ctypes.string_at(extra[cu.CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT], size)
    packed, pointers = b"", ctypes.cast(launch.kernelParams, ctypes.POINTER(ctypes.c_size_t))
    for index in itertools.count():
        past_the_last, offset, size = cu.cuFuncGetParamInfo(function, index)
        if past_the_last:
            break
        packed = packed.ljust(offset, b"\0") + ctypes.string_at(pointers[index], size)
    return packed
