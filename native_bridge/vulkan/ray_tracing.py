"""The driver's acceleration structures and ray-tracing pipelines."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import cache, partial
from typing import Any, Literal, NamedTuple

import numpy as np

from .api import Handle, check, create, new, vk
from .commands import Commands, Uniforms
from .device import Device
from .memory import ALIGNMENT, Buffer, Closing
from .pipelines import Constants, Pipeline

Contents = Literal["TRIANGLES", "AABBS", "INSTANCES"]


class Shape(NamedTuple):
    """What an acceleration structure is built from."""

    contents: Contents
    primitives: int
    deforms: bool = False


class Sizes(NamedTuple):
    structure: int
    scratch: int  # for a build or a refit


class Structure(NamedTuple):
    shape: Shape
    handle: Handle
    address: int


class Build(NamedTuple):
    structure: Structure
    inputs: int  # the address of its corners, boxes or instances, tightly packed
    scratch: int
    is_refit: bool = False


class RayTracing(Closing):
    """One for a device that has `report.ray_tracing`."""

    def __init__(self, device: Device) -> None:
        self._device, self._stack = device, ExitStack()
        self._function = cache(self._load)
        self._tables: dict[Pipeline, tuple[Handle, ...]] = {}
        self._alive: set[Structure] = set()
        self.limits = new("VkPhysicalDeviceAccelerationStructurePropertiesKHR")
        self._table = new("VkPhysicalDeviceRayTracingPipelinePropertiesKHR", pNext=self.limits)
        properties = new("VkPhysicalDeviceProperties2", pNext=self._table)
        vk.vkGetPhysicalDeviceProperties2(device.adapter.handle, properties)

    def sizes(self, shape: Shape) -> Sizes:
        """Both are multiples of ALIGNMENT, which is all that either needs."""
        found = new("VkAccelerationStructureBuildSizesInfoKHR")
        info = new("VkAccelerationStructureBuildGeometryInfoKHR")
        geometry = new("VkAccelerationStructureGeometryKHR")
        _describe(info, geometry, shape, 0)
        self._function("vkGetAccelerationStructureBuildSizesKHR")(
            self._device.handle,
            vk.VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR,
            info,
            [shape.primitives],
            found,
        )
        sizes = (
            found.accelerationStructureSize,
            max(found.buildScratchSize, found.updateScratchSize),
        )
        return Sizes(*(size + -size % ALIGNMENT for size in sizes))

    def place(
        self, shapes: Sequence[Shape], sizes: Sequence[int], buffer: Buffer
    ) -> list[Structure]:
        """Structures side by side in the buffer, which last as long as it does."""
        made: list[Structure] = []
        buffer.when_freed = partial(self._destroy, made)
        info = new("VkAccelerationStructureCreateInfoKHR", buffer=buffer.block.handle)
        where, info.offset = new("VkAccelerationStructureDeviceAddressInfoKHR"), buffer.offset
        make = self._function("vkCreateAccelerationStructureKHR")
        locate = self._function("vkGetAccelerationStructureDeviceAddressKHR")
        for shape, info.size in zip(shapes, sizes, strict=True):
            info.type = _level(shape)
            handle = create("VkAccelerationStructureKHR", make, self._device.handle, info)
            where.accelerationStructure = handle
            made.append(Structure(shape, handle, int(locate(self._device.handle, where))))
            self._alive.add(made[-1])
            info.offset += info.size
        return made

    def record_builds(self, commands: Commands, builds: Sequence[Build]) -> None:
        count = len(builds)
        infos = vk.ffi.new("VkAccelerationStructureBuildGeometryInfoKHR[]", count)
        geometries = vk.ffi.new("VkAccelerationStructureGeometryKHR[]", count)
        ranges = vk.ffi.new("VkAccelerationStructureBuildRangeInfoKHR[]", count)
        for index, (structure, inputs, scratch, is_refit) in enumerate(builds):
            info = infos + index
            _describe(info, geometries + index, structure.shape, inputs)
            info.dstAccelerationStructure, info.scratchData.deviceAddress = (
                structure.handle,
                scratch,
            )
            if is_refit:
                info.mode = vk.VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR
                info.srcAccelerationStructure = structure.handle
            ranges[index].primitiveCount = structure.shape.primitives
        commands.call(self._build, infos, ranges, geometries)

    def pipeline(self, shaders: tuple[str, ...], constants: Constants) -> Pipeline:
        """`shaders` generate rays, miss, take the closest hit, take any hit, and intersect.

        Hit group 0 is for triangles, and 1 for boxes.
        """
        make = self._function("vkCreateRayTracingPipelinesKHR")
        general = vk.VK_RAY_TRACING_SHADER_GROUP_TYPE_GENERAL_KHR
        unused = 0xFFFFFFFF
        groups = [
            (general, 0, unused, unused, unused),
            (general, 1, unused, unused, unused),
            (vk.VK_RAY_TRACING_SHADER_GROUP_TYPE_TRIANGLES_HIT_GROUP_KHR, unused, 2, 3, unused),
            (vk.VK_RAY_TRACING_SHADER_GROUP_TYPE_PROCEDURAL_HIT_GROUP_KHR, unused, 2, 3, 4),
        ]
        pipeline = self._device.pipelines.ray_tracing(shaders, constants, groups, make)
        if pipeline not in self._tables:
            self._tables[pipeline] = self._binding_table(pipeline, len(groups))
        return pipeline

    def record_launch(
        self,
        commands: Commands,
        pipeline: Pipeline,
        size: int,
        uniforms: Uniforms,
        push: bytes,
        *,
        overlap: bool = False,
    ) -> None:
        """`size` is the address of the launch's width, height and depth."""
        commands.bind(pipeline, uniforms, push)
        launch = self._function("vkCmdTraceRaysIndirectKHR")
        commands.launch(launch, *self._tables[pipeline], size, overlap=overlap)

    def close(self) -> None:
        self._destroy(list(self._alive))
        self._tables.clear()
        self._stack.close()

    def _load(self, name: str) -> Any:
        return vk.ffi.cast(
            f"PFN_{name}", vk.vkGetDeviceProcAddr(self._device.handle, name.encode())
        )

    def _destroy(self, structures: list[Structure]) -> None:
        destroy = self._function("vkDestroyAccelerationStructureKHR")
        for structure in structures:
            self._alive.remove(structure)
            destroy(self._device.handle, structure.handle, vk.ffi.NULL)

    def _build(self, buffer: Handle, infos: Handle, ranges: Handle, _geometries: Handle) -> None:
        pointers = [ranges + index for index in range(len(ranges))]
        self._function("vkCmdBuildAccelerationStructuresKHR")(buffer, len(infos), infos, pointers)

    def _binding_table(self, pipeline: Pipeline, groups: int) -> tuple[Handle, ...]:
        """The regions for generating rays, for misses, for hits, and for callables."""
        size, stride = self._table.shaderGroupHandleSize, self._table.shaderGroupBaseAlignment
        handles, table = np.zeros((groups, size), np.uint8), np.zeros((groups, stride), np.uint8)
        result = self._function("vkGetRayTracingShaderGroupHandlesKHR")(
            self._device.handle,
            pipeline.handle,
            0,
            groups,
            handles.size,
            vk.ffi.from_buffer(handles),
        )
        check(result, "get the handles of ray-tracing shaders")
        table[:, :size] = handles
        start = self._stack.enter_context(self._device.upload(table)).address
        spans = (start, 1), (start + stride, 1), (start + 2 * stride, groups - 2), (0, 0)
        return tuple(
            new("VkStridedDeviceAddressRegionKHR", deviceAddress=at, stride=stride, size=n * stride)
            for at, n in spans
        )


def _level(shape: Shape) -> int:
    level = "TOP" if shape.contents == "INSTANCES" else "BOTTOM"
    return int(getattr(vk, f"VK_ACCELERATION_STRUCTURE_TYPE_{level}_LEVEL_KHR"))


def _describe(info: Handle, geometry: Handle, shape: Shape, inputs: int) -> None:
    """Fills the structs in place, since a scene may need tens of thousands."""
    info.sType = vk.VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_GEOMETRY_INFO_KHR
    info.type, info.geometryCount, info.pGeometries = _level(shape), 1, geometry
    info.flags = vk.VK_BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_TRACE_BIT_KHR
    info.flags |= vk.VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_UPDATE_BIT_KHR * shape.deforms
    geometry.sType = vk.VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_KHR
    geometry.geometryType = getattr(vk, f"VK_GEOMETRY_TYPE_{shape.contents}_KHR")
    geometry.flags = vk.VK_GEOMETRY_OPAQUE_BIT_KHR
    geometry.flags |= vk.VK_GEOMETRY_NO_DUPLICATE_ANY_HIT_INVOCATION_BIT_KHR
    data = getattr(geometry.geometry, shape.contents.lower())
    kind = f"VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_GEOMETRY_{shape.contents}_DATA_KHR"
    data.sType = getattr(vk, kind)
    if shape.contents == "TRIANGLES":
        data.vertexFormat, data.indexType = vk.VK_FORMAT_R32G32B32_SFLOAT, vk.VK_INDEX_TYPE_NONE_KHR
        data.vertexData.deviceAddress, data.vertexStride = inputs, 12
        data.maxVertex = 3 * shape.primitives - 1
    else:
        data.data.deviceAddress = inputs
        if shape.contents == "AABBS":
            data.stride = 24
