"""The driver's ray tracing, which uses the device's hardware for it if there is any."""

import math
from contextlib import ExitStack
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from ...errors import LimitError, OutOfMemoryError
from ...geometry.kinds import TRIANGLES
from ...geometry.model import MAX_TRIANGLES
from ...layout import constant, offsets, packer, struct
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ...vulkan.pipelines import Pipeline
from ...vulkan.ray_tracing import Build, RayTracing, Shape, Structure
from .keeping import Keeper, Shared
from .queues import Query, Vector, constants_for, variant_for

_INPUT_BYTES = {"TRIANGLES": constant("CORNERS_BYTES"), "AABBS": constant("AABB_BYTES")}
_GROUP = 64
_BATCH_PRIMITIVES = 1 << 21  # in one submission, unless one geometry has more
_FREE_SHARE = 0.5  # of the memory that is left, which the structures may take; frames need the rest
_CELL_NEARS = 1024  # the anchor's grid, in the camera's near distances


class _Held(NamedTuple):
    structure: Structure
    buffer: Shared[Buffer]


class DriverTracer(Closing):
    """Recording raises a MeshletError if the scene does not fit, or the driver refuses it."""

    def __init__(self, device: Device) -> None:
        self._device, self._driver = device, device.singleton(RayTracing)
        self._buffers = Scratch(device)
        self._keeper: Keeper[_Held] = Keeper()
        self._sizes = cache(self._driver.sizes)
        self._structures = 0  # the address of their table
        self._any_structure = 0
        self._top: _Held | None = None
        self._anchor: Vector = 0.0, 0.0, 0.0

    def record_geometries(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        stale = self._keeper.update(scene)
        shapes = {row: _shape(scene, row) for row in stale.missing + stale.posed}
        batches = _batches(stale.missing, shapes)
        self._check_room(scene, [[shapes[row] for row in rows] for rows in batches])
        for rows in _batches(stale.posed, shapes):
            held = (self._keeper.get(scene.residents[row]) for row in rows)
            self._build(commands, scene, view, rows, [it.structure for it in held if it], True)
        for rows in batches:
            placed = self._place([shapes[row] for row in rows])
            self._build(commands, scene, view, rows, [it.structure for it in placed], False)
            for row, it in zip(rows, placed, strict=True):
                self._keeper.add(scene, row, it)
            commands.split()
        table = self._keeper.table(scene, lambda it: (it.structure.address, 0, 0))
        self._any_structure = int(table["nodes"].max())
        self._structures = self._buffers.mirror("structures", (table,), lambda: table).address

    def anchor_for(self, commands: Commands, view: int) -> Vector:
        """The nearest point of a coarse grid, so that a camera seldom moves to another."""
        *origin, near = packer("View", "origin", "near").unpack_from(commands.uniform_data, view)
        cell = 2.0 ** math.ceil(math.log2(_CELL_NEARS * max(near, 1e-3)))
        x, y, z = (np.round(np.array(origin) / cell) * cell).tolist()
        return x, y, z

    def record_instances(self, commands: Commands, scene: DeviceScene, view: int) -> None:
        shape = Shape("INSTANCES", len(scene.scene.instances) * bool(self._any_structure))
        if shape.primitives > self._driver.limits.maxInstanceCount:
            raise LimitError("The scene has more instances than the driver's ray tracing takes.")
        self._pipeline(scene)  # now, when there is still time to fall back
        if self._top is None or self._top.structure.shape != shape:
            self._top = None
            (self._top,) = self._place([shape])
        inputs = self._buffers.get("inputs", shape.primitives * constant("DRIVER_INSTANCE_BYTES"))
        scratch = self._buffers.get("scratch", self._sizes(shape).scratch)
        self._anchor = self.anchor_for(commands, view)
        addresses = inputs.address, self._structures, self._any_structure
        push = packer("InstanceInputs").pack(*addresses, *self._anchor)
        kernel = self._device.pipelines.compute("instance_inputs.comp")
        commands.dispatch(kernel, -(-shape.primitives // _GROUP), (view, 0), push)
        build = Build(self._top.structure, inputs.address, scratch.address)
        self._driver.record_builds(commands, [build])

    def trace(self, commands: Commands, query: Query) -> None:
        assert self._top is not None
        size = query.queue.pointers[0] + offsets("QueueHeader")["count"]
        push = query.push(self._top.structure.address, self._anchor)
        pipeline, uniforms = self._pipeline(query.scene), (query.view, 0)
        self._driver.record_launch(commands, pipeline, size, uniforms, push, overlap=query.overlap)

    def close(self) -> None:
        self._top = None
        self._keeper.clear()
        self._buffers.close()

    def _pipeline(self, scene: DeviceScene) -> Pipeline:
        stages = "rgen", "rmiss", "rchit", "rahit" + variant_for(scene), "rint"
        return self._driver.pipeline(tuple(f"driver.{it}" for it in stages), constants_for(scene))

    def _check_room(self, scene: DeviceScene, batches: list[list[Shape]]) -> None:
        shapes, memory = [shape for batch in batches for shape in batch], self._device.memory
        if any(shape.primitives > self._driver.limits.maxPrimitiveCount for shape in shapes):
            raise LimitError("A mesh is larger than the driver's ray tracing takes.")
        needed = sum(self._sizes(shape).structure for shape in shapes)
        needed += max((sum(map(self._work_bytes, batch)) for batch in batches), default=0)
        if scene.reads_system_memory or needed > _FREE_SHARE * (memory.budget - memory.held):
            raise OutOfMemoryError("The driver's ray tracing needs more memory than is left.")

    def _work_bytes(self, shape: Shape) -> int:
        """Its scratch, and after that its inputs."""
        inputs = shape.primitives * _INPUT_BYTES[shape.contents]
        return self._sizes(shape).scratch + inputs + -inputs % 256

    def _place(self, shapes: list[Shape]) -> list[_Held]:
        sizes = [self._sizes(shape).structure for shape in shapes]
        buffer = Shared(self._device.buffer(sum(sizes)))
        return [_Held(it, buffer) for it in self._driver.place(shapes, sizes, buffer.held)]

    def _build(
        self,
        commands: Commands,
        scene: DeviceScene,
        view: int,
        rows: list[int],
        structures: list[Structure],
        is_refit: bool,
    ) -> None:
        shapes = [it.shape for it in structures]
        *starts, size = accumulate(map(self._work_bytes, shapes), initial=0)
        *firsts, places = accumulate((shape.primitives for shape in shapes), initial=0)
        with ExitStack() as stack:
            work = stack.enter_context(self._device.buffer(size)).address
            builds = [
                Build(it, work + start + self._sizes(it.shape).scratch, work + start, is_refit)
                for it, start in zip(structures, starts, strict=True)
            ]
            jobs = list(zip((it.inputs for it in builds), rows, firsts, strict=True))
            table = stack.enter_context(self._device.upload(np.array(jobs, struct("InputJob"))))
            kernel = self._device.pipelines.compute("primitive_inputs.comp", scene.kinds)
            push = packer("PrimitiveInputs").pack(table.address, len(jobs), places)
            commands.dispatch(kernel, -(-places // _GROUP), (view, 0), push)
            self._driver.record_builds(commands, builds)


def _shape(scene: DeviceScene, row: int) -> Shape:
    header = scene.headers[row]
    meshlets = int(header["detailCount"])
    places = int(header["triangleCount"]) if meshlets == 1 else meshlets * MAX_TRIANGLES
    deforms = scene.residents[row].rest is not None
    return Shape("TRIANGLES" if header["kind"] == TRIANGLES else "AABBS", places, deforms)


def _batches(rows: list[int], shapes: dict[int, Shape]) -> list[list[int]]:
    batches: list[list[int]] = []
    room = 0
    for row in rows:
        if shapes[row].primitives > room:
            batches.append([])
            room = _BATCH_PRIMITIVES
        batches[-1].append(row)
        room -= shapes[row].primitives
    return batches
