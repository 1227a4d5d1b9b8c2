"""Draws the splats that culling has marked, as a cover for shading: see splats/cover.glsl."""

import math
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...errors import OutOfMemoryError
from ...geometry.kinds import SPLATS
from ...geometry.model import BUNDLE_MESHLETS, MAX_TRIANGLES
from ...layout import constant, offsets, packer, struct
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ...vulkan.sorting import Sorter
from ..view import Record

_TILE, _BIN, _GROUP = map(constant, ("SPLAT_TILE", "SPLAT_BIN", "SPLAT_GROUP"))
_SLOT_BYTES = {
    "projected": constant("PROJECTED_BYTES"),
    "depthSlopes": 8,
    "boxes": 4,
    "depthKeys": 4,
    "order": 4,
    "firstPairs": 4,
}
_COUNT_AT = offsets("SplatCounts")
_MOST_ITEMS, _MOST_PAIRS = 1 << 20, 1 << 29  # so that a sum of pairs shows when it has wrapped
_SPARE = 1.25  # room for the view to change before a frame must be drawn again


class Job(Protocol):
    """The rasterizer's, whose keys the splats are drawn against."""

    view: Record
    draw: Record
    size: tuple[int, int]
    sink: dict[str, int]


class _Capacity(NamedTuple):
    items: int
    pairs: int


class SplatPass(Closing):
    """As with the rasterizer's lists, a frame that is not `is_complete` must be recorded again."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers, self._sorter = Scratch(device), Sorter(device)
        self._state = np.zeros((), struct("Splatting"))
        self._capacity = self._wanted = _Capacity(1, 1)
        self._has_surfaces = False
        self._marks: Buffer | None = None
        self._demands: Buffer | None = None
        self._cover = 0
        self.is_complete = True

    def prepare(self, scene: DeviceScene, draw: Record) -> None:
        """Gives culling its marks, if the scene has splats."""
        if not scene.kinds["HAS_SPLATS"]:
            self.close()
            return
        geometries, is_splats = scene.scene.instances.geometry, scene.headers["kind"] == SPLATS
        bundles = -(-scene.headers["meshletCount"].astype(np.int64) // BUNDLE_MESHLETS) * is_splats

        def first_marks() -> NDArray[np.uint32]:
            return np.append(0, bundles[geometries].cumsum()).astype(np.uint32)

        copies = np.bincount(geometries, minlength=len(bundles))
        words, state = int(copies @ bundles), self._state
        self._has_surfaces = bool(copies[~is_splats].any())
        firsts = self._buffers.mirror("firstMarks", (geometries, scene.headers), first_marks)
        self._marks = self._buffers.get("marks", 4 * (2 * words + 1))
        self._demands, state["markWords"] = None, words
        draw["firstSplatMarks"] = state["firstMarks"] = firsts.address
        draw["splatMarks"] = state["marks"] = self._marks.address
        draw["splatMarkCounts"] = state["firstItems"] = self._marks.address + 4 * words

    def clear_marks(self, commands: Commands) -> None:
        if self._marks:
            commands.fill(self._marks, 0, overlap=True)

    def begin_frame(self, job: Job, offset: tuple[float, float]) -> bool:
        """Completes the view. Returns whether the last frame's commands still hold."""
        self.is_complete = True
        if not self._marks:
            return True
        holds = self._capacity == self._wanted and self._demands is not None
        if not holds:
            self._allocate(job)
        job.view["splatCover"], job.view["splatCenter"] = self._cover, job.view["center"] + offset
        return holds

    def record(self, commands: Commands, job: Job, view: int) -> None:
        """Once the keys are drawn. `view` is the offset of its uniforms."""
        if not self._marks:
            return
        state, sorter = self._state, self._sorter
        uniforms = view, commands.uniforms(state)
        items, pairs = self._capacity
        slots, bins = items * MAX_TRIANGLES, math.prod(state["bins"].tolist())

        def dispatch(shader: str, threads: int) -> None:
            kernel = self._device.pipelines.compute(shader)
            commands.dispatch(kernel, -(-threads // _GROUP), uniforms)

        def sort(keys: str, values: str, most: int, bits: int, count: str) -> None:
            count_at = int(state["counts"]) + _COUNT_AT[count]
            sorter.record_sort(commands, int(state[keys]), int(state[values]), most, bits, count_at)

        commands.stage("project splats")
        sorter.record_scan(commands, int(state["firstItems"]), int(state["markWords"]) + 1)
        dispatch("list_splats.comp", items)
        dispatch("project_splats.comp", slots)
        commands.stage("sort splats")
        sort("depthKeys", "order", slots, constant("SPLAT_DEPTH_BITS"), "slots")
        commands.stage("bin splats")
        dispatch("bin_splats.comp.COUNT", slots + 1)
        sorter.record_scan(commands, int(state["firstPairs"]), slots + 1)
        dispatch("bin_splats.comp", pairs)
        sort("pairKeys", "pairSlots", pairs, (bins - 1).bit_length(), "pairs")
        dispatch("bin_splats.comp.STARTS", bins + 1)
        self._blend(commands, job, uniforms)

    def end_frame(self, commands: Commands) -> None:
        if self._marks:
            commands.when_done(partial(self._review, self._capacity))

    def record_peel(self, commands: Commands, job: Job) -> None:
        """The cover in front of each of the new layers."""
        if job.view["splatCover"]:
            state = self._state.copy()
            state["layers"], state["spills"] = job.draw["layers"], job.draw["spills"]
            self._blend(commands, job, (commands.uniforms(job.view), commands.uniforms(state)))

    def close(self) -> None:
        self._marks, self._demands, self.is_complete = None, None, True
        self._capacity = self._wanted = _Capacity(1, 1)
        self._sorter.close()
        self._buffers.close()

    def _allocate(self, job: Job) -> None:
        if self._wanted.items > _MOST_ITEMS or self._wanted.pairs > _MOST_PAIRS:
            raise OutOfMemoryError(
                "Too many splats are in view, or too many of them fill it. Raise the error of the "
                "level of detail, or remove the largest splats."
            )
        if any(now < before for now, before in zip(self._wanted, self._capacity, strict=True)):
            self._sorter.close()
        self._capacity, state = self._wanted, self._state
        items, pairs = state["itemCapacity"], state["pairCapacity"] = self._capacity
        self._sorter.reserve(max(items * MAX_TRIANGLES, pairs, int(state["markWords"])) + 1)
        bins = state["bins"] = [-(-side // _BIN) for side in job.size]
        sizes = {name: size * (items * MAX_TRIANGLES + 1) for name, size in _SLOT_BYTES.items()}
        sizes |= {
            "items": items * struct("SplatItem").itemsize,
            "pairKeys": 4 * pairs,
            "pairSlots": 4 * pairs,
            "binStarts": 4 * (math.prod(bins) + 1),
            "counts": struct("SplatCounts").itemsize,
        }
        for field, size in sizes.items():
            state[field] = self._buffers.get(field, size).address
        state["layers"], state["layerCount"] = job.draw["layers"], job.draw["layerCount"]
        planes = constant("COVER_PLANES") + int(job.draw["layerCount"])
        self._cover = self._buffers.get("cover", 8 * planes * math.prod(job.size)).address
        self._demands = self._buffers.get("demands", struct("SplatDemands").itemsize, "readback")
        state["demands"] = self._demands.address

    def _blend(self, commands: Commands, job: Job, uniforms: Uniforms) -> None:
        constants = {name: job.sink[name] for name in ("TRANSLUCENT", "SECTIONED")}
        constants["PEELING"] = job.sink.get("PEELING", 0)
        constants["HAS_SURFACES"] = int(self._has_surfaces or job.sink["SECTIONED"])
        kernel = self._device.pipelines.compute("blend_splats.comp", constants, by_subgroup=True)
        tiles = math.prod(self._state["bins"].tolist()) * (_BIN // _TILE) ** 2
        commands.stage("blend splats")
        commands.dispatch(kernel, tiles, uniforms)

    def _review(self, had: _Capacity) -> None:
        if not self._demands:
            return
        items, pairs = packer("SplatDemands").unpack_from(self._demands.array().data)
        self.is_complete = items <= had.items and pairs <= had.pairs
        if items > had.items:  # so the pairs were not counted
            pairs = min(max(items * MAX_TRIANGLES, had.pairs), _MOST_PAIRS // 2)
        self._wanted = _Capacity(*map(_fitted, had, (items, pairs)))


def _fitted(capacity: int, demand: int) -> int:
    """It stays while it holds the demand, and is not far too large."""
    return capacity if demand <= capacity <= 4 * demand + 4096 else int(demand * _SPARE) + 1
