"""Builds a CUDA graph from a plan that has been read."""

import ctypes
from typing import Any

from attestor.devices.cuda.driver import ARENA_ADDRESS, DEFAULT_STREAM, EdgeData, check, cu, libcuda
from attestor.devices.plan import Copy, Fill, Join, Launch, Node
from attestor.devices.replay import Work
from attestor.failure import Unsealable

_Function, _Attribute = cu.CUfunction_attribute, cu.CUkernelNodeAttrID


class Graph:
    def __init__(self, work: Work) -> None:
        self._modules = [check(cu.cuModuleLoadData(each.code + b"\0")) for each in work.modules]
        self._variables = [
            (_address(module, name, len(value)), value)
            for module, each in zip(self._modules, work.modules, strict=True)
            for name, value in each.variables.items()
        ]
        self._graph, self._context = check(cu.cuGraphCreate(0)), check(cu.cuCtxGetCurrent())
        self._shared_bytes: dict[int, int] = {}
        nodes = list(map(self._add, work.nodes))
        for edge in work.edges:
            self._connect(nodes[edge.before], nodes[edge.after], edge.port, edge.programmatic)
        # A node that lets the next start early must not still be running when the graph has ended.
        if early := [nodes[n] for n in {e.before for e in work.edges if e.port or e.programmatic}]:
            check(cu.cuGraphAddEmptyNode(self._graph, early, len(early)))
        self._executable = check(cu.cuGraphInstantiate(self._graph, 0))
        check(cu.cuGraphUpload(self._executable, DEFAULT_STREAM))

    def restore_variables(self) -> None:
        for address, value in self._variables:
            check(cu.cuMemcpyHtoD(address, value, len(value)))

    def launch(self) -> None:
        check(cu.cuGraphLaunch(self._executable, DEFAULT_STREAM))

    def _connect(self, before: Any, after: Any, port: int, programmatic: bool) -> None:
        ends = (ctypes.byref(ctypes.c_size_t(int(node))) for node in (before, after))
        data, graph = EdgeData(port, 0, programmatic), ctypes.c_void_p(int(self._graph))
        if libcuda().cuGraphAddDependencies_v2(
            graph, *ends, ctypes.byref(data), ctypes.c_size_t(1)
        ):
            raise Unsealable("the driver refused an edge of its plan")

    def _add(self, node: Node) -> Any:
        match node:
            case Launch():
                return self._add_launch(node)
            case Fill(target, element_bytes, value):
                fill = cu.CUDA_MEMSET_NODE_PARAMS()
                fill.dst, fill.pitch = ARENA_ADDRESS + target.start, target.pitch
                fill.width, fill.height = target.width // element_bytes, target.height
                fill.elementSize, fill.value = element_bytes, value
                return check(cu.cuGraphAddMemsetNode(self._graph, None, 0, fill, self._context))
            case Copy(source, target):
                copy = cu.CUDA_MEMCPY3D()
                copy.srcMemoryType = copy.dstMemoryType = cu.CUmemorytype.CU_MEMORYTYPE_DEVICE
                copy.srcDevice, copy.srcPitch = ARENA_ADDRESS + source.start, source.pitch
                copy.dstDevice, copy.dstPitch = ARENA_ADDRESS + target.start, target.pitch
                copy.WidthInBytes, copy.Height, copy.Depth = source.width, source.height, 1
                return check(cu.cuGraphAddMemcpyNode(self._graph, None, 0, copy, self._context))
            case Join():
                return check(cu.cuGraphAddEmptyNode(self._graph, None, 0))

    def _add_launch(self, node: Launch) -> Any:
        buffer = ctypes.create_string_buffer(node.parameters)
        size = ctypes.c_size_t(len(node.parameters))
        extra = (ctypes.c_size_t * 5)(
            *(cu.CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, ctypes.addressof(buffer)),
            *(cu.CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, ctypes.addressof(size)),
        )
        launch = cu.CUDA_KERNEL_NODE_PARAMS()
        launch.func, launch.sharedMemBytes = self._function(node), node.shared_bytes
        launch.gridDimX, launch.gridDimY, launch.gridDimZ = node.grid
        launch.blockDimX, launch.blockDimY, launch.blockDimZ = node.block
        if node.parameters:
            launch.extra = ctypes.addressof(extra)
        added = check(cu.cuGraphAddKernelNode(self._graph, None, 0, launch))
        cluster, cooperative = cu.CUkernelNodeAttrValue(), cu.CUkernelNodeAttrValue()
        cluster.clusterDim.x, cluster.clusterDim.y, cluster.clusterDim.z = node.cluster
        cooperative.cooperative = 1
        for wanted, attribute, value in (
            (any(node.cluster), _Attribute.CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, cluster),
            (node.cooperative, _Attribute.CU_LAUNCH_ATTRIBUTE_COOPERATIVE, cooperative),
        ):
            if wanted:
                check(cu.cuGraphKernelNodeSetAttribute(added, attribute, value))
        return added

    def _function(self, node: Launch) -> Any:
        function = check(cu.cuModuleGetFunction(self._modules[node.module], node.name.encode()))
        most = max(node.shared_bytes, self._shared_bytes.get(int(function), 0))
        self._shared_bytes[int(function)] = most
        attributes = {
            _Function.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: most,
            _Function.CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: node.carveout,
        }
        if any(node.cluster):
            attributes[_Function.CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED] = 1
        for attribute, value in attributes.items():
            check(cu.cuFuncSetAttribute(function, attribute, value))
        return function


def _address(module: Any, name: str, size: int) -> Any:
    missing, address, true_size = cu.cuModuleGetGlobal(module, name.encode())
    if missing or size != true_size:
        raise Unsealable("its plan sets a variable that its code does not have")
    return address
