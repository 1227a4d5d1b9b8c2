"""Draws the splats that culling has marked, as a cover for shading: see splats/cover.glsl."""

import math
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from ...errors import OutOfMemoryError
from ...geometry.kinds import SPLATS
from ...geometry.model import BUNDLE_MESHLETS
from ...layout import constant, offsets, struct
from ...resident.device_scene import DeviceScene
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ...vulkan.sorting import Sorter
from ..view import Record

WORTH_HIDING = 1 << 19  # splats; fewer are drawn sooner than a second round is
_HYSTERESIS = 1.5

_BIN, _GROUP = map(constant, ("SPLAT_BIN", "SPLAT_GROUP"))
_BIN_TILES = (_BIN // constant("SPLAT_TILE")) ** 2
_ONLY_ROUND, _FIRST_ROUND, _SECOND_ROUND = (
    constant(f"{it}_ROUND") for it in ("ONLY", "FIRST", "SECOND")
)
_SPLAT_BYTES = {
    "projected": constant("PROJECTED_BYTES"),
    "depthSlopes": 8,
    "boxes": 4,
    "slots": 4,
    "depthKeys": 4,
    "order": 4,
    "firstPairs": 4,
}
_COUNT_AT, _DEMANDS = offsets("SplatCounts"), struct("SplatDemands")
_MOST_ITEMS, _MOST_PAIRS = 1 << 20, 1 << 29  # so that a sum of pairs shows when it has wrapped
_SPARE = 1.25  # room for the view to change before a frame must be drawn again


class Job(Protocol):
    """The rasterizer's, whose keys the splats are drawn against."""

    view: Record
    draw: Record
    size: tuple[int, int]
    sink: dict[str, int]


class _Plan(NamedTuple):
    """The lists' capacities, and whether splats hide splats: see splats/splatting.glsl."""

    items: int = 1
    splats: int = 1
    pairs: int = 1
    hides: bool = False


class SplatPass(Closing):
    """As with the rasterizer's lists, a frame that is not `is_complete` must be recorded again."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers, self._sorter = Scratch(device), Sorter(device)
        self._state = np.zeros((), struct("Splatting"))
        self._plan = self._wanted = _Plan()
        self._has_surfaces = self._may_hide = False
        self._history_size = 0, 0
        self._marks: Buffer | None = None
        self._demands: Buffer | None = None
        self._cover = 0
        self.is_complete = True

    def prepare(self, scene: DeviceScene, draw: Record, may_hide: bool) -> None:
        """Gives culling its marks, if the scene has splats. With `may_hide`, none may peel."""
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
        self._may_hide = may_hide
        self._wanted = self._wanted._replace(hides=self._wanted.hides and may_hide)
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
        holds = self._plan == self._wanted and self._demands is not None
        if not holds:
            self._allocate(job)
        job.view["splatCover"], job.view["splatCenter"] = self._cover, job.view["center"] + offset
        return holds

    def record(self, commands: Commands, job: Job, view: int) -> None:
        """Once the keys are drawn. `view` is the offset of its uniforms."""
        if not self._marks:
            return
        state = self._state
        commands.stage("project splats")
        self._sorter.record_scan(commands, int(state["firstItems"]), int(state["markWords"]) + 1)
        for number in (_FIRST_ROUND, _SECOND_ROUND) if self._plan.hides else (_ONLY_ROUND,):
            state["round"] = number
            self._record_round(commands, job, (view, commands.uniforms(state)))

    def end_frame(self, commands: Commands) -> None:
        if self._marks:
            commands.when_done(partial(self._review, self._plan))

    def record_peel(self, commands: Commands, job: Job) -> None:
        """The cover in front of each of the new layers."""
        if job.view["splatCover"]:
            state = self._state.copy()
            state["layers"], state["spills"] = job.draw["layers"], job.draw["spills"]
            commands.stage("blend splats")
            self._blend(commands, job, (commands.uniforms(job.view), commands.uniforms(state)))

    def close(self) -> None:
        self._marks, self._demands, self.is_complete = None, None, True
        self._plan = self._wanted = _Plan()
        self._sorter.close()
        self._buffers.close()

    def _record_round(self, commands: Commands, job: Job, uniforms: Uniforms) -> None:
        state, sorter = self._state, self._sorter
        items, splats, pairs, _ = self._plan
        columns, rows = state["bins"].tolist()

        def dispatch(shader: str, groups: int | tuple[int, int, int]) -> None:
            commands.dispatch(self._device.pipelines.compute(shader), groups, uniforms)

        def sort(keys: str, values: str, most: int, bits: int, count: str) -> None:
            count_at = int(state["counts"]) + _COUNT_AT[count]
            sorter.record_sort(commands, int(state[keys]), int(state[values]), most, bits, count_at)

        def stage(name: str) -> None:
            commands.stage("redraw splats" if state["round"] == _SECOND_ROUND else name)

        stage("project splats")
        if state["round"] != _SECOND_ROUND:
            dispatch("list_splats.comp", _groups(items))
        dispatch("limit_splats.comp", (columns, rows, 1))
        dispatch("project_splats.comp.SIFT", items + 1)
        sorter.record_scan(commands, int(state["firstSplats"]), items + 1)
        dispatch("project_splats.comp", items)
        stage("sort splats")
        sort("depthKeys", "order", splats, constant("SPLAT_DEPTH_BITS"), "splats")
        stage("bin splats")
        dispatch("bin_splats.comp.COUNT", _groups(splats + 1))
        sorter.record_scan(commands, int(state["firstPairs"]), splats + 1)
        dispatch("bin_splats.comp", _groups(pairs))
        sort("pairKeys", "pairSplats", pairs, (columns * rows - 1).bit_length(), "pairs")
        dispatch("bin_splats.comp.STARTS", _groups(columns * rows + 1))
        stage("blend splats")
        self._blend(commands, job, uniforms)

    def _allocate(self, job: Job) -> None:
        if self._wanted.items > _MOST_ITEMS or self._wanted.pairs > _MOST_PAIRS:
            raise OutOfMemoryError(
                "Too many splats are in view, or too many of them fill it. Raise the error of the "
                "level of detail, or remove the largest splats."
            )
        if self._wanted.splats < self._plan.splats or self._wanted.pairs < self._plan.pairs:
            self._sorter.close()
        self._plan, state = self._wanted, self._state
        items, splats, pairs, _ = self._plan
        state["itemCapacity"], state["splatCapacity"], state["pairCapacity"] = items, splats, pairs
        self._sorter.reserve(max(items, splats, pairs, int(state["markWords"])) + 1)
        state["bins"] = [-(-side // _BIN) for side in job.size]
        bins = math.prod(state["bins"].tolist())
        sizes = {name: size * (splats + 1) for name, size in _SPLAT_BYTES.items()}
        sizes |= {
            "items": items * struct("SplatItem").itemsize,
            "firstSplats": 4 * (items + 1),
            "pairKeys": 4 * pairs,
            "pairSplats": 4 * pairs,
            "binStarts": 4 * (bins + 1),
            "limits": 4 * bins * (_BIN_TILES + 1),
            "counts": struct("SplatCounts").itemsize,
        }
        for field, size in sizes.items():
            state[field] = self._buffers.get(field, size).address
        if self._history_size != job.size:
            self._history_size = job.size
            self._buffers.drop("opaqueKeys")
        state["opaqueKeys"] = self._buffers.zeroed("opaqueKeys", 4 * bins * _BIN_TILES).address
        state["layers"], state["layerCount"] = job.draw["layers"], job.draw["layerCount"]
        planes = constant("COVER_PLANES") + int(job.draw["layerCount"])
        self._cover = self._buffers.get("cover", 8 * planes * math.prod(job.size)).address
        self._demands = self._buffers.get("demands", 2 * _DEMANDS.itemsize, "readback")
        state["demands"] = self._demands.address

    def _blend(self, commands: Commands, job: Job, uniforms: Uniforms) -> None:
        constants = {name: job.sink[name] for name in ("TRANSLUCENT", "SECTIONED")}
        constants["PEELING"] = job.sink.get("PEELING", 0)
        constants["HAS_SURFACES"] = int(self._has_surfaces or job.sink["SECTIONED"])
        kernel = self._device.pipelines.compute("blend_splats.comp", constants, by_subgroup=True)
        commands.dispatch(kernel, math.prod(self._state["bins"].tolist()) * _BIN_TILES, uniforms)

    def _review(self, had: _Plan) -> None:
        if not self._demands:
            return
        rounds = self._demands.array(_DEMANDS, 1 + had.hides)
        items, splats, pairs = (int(rounds[name].max()) for name in _Plan._fields[:3])
        self.is_complete = items <= had.items and splats <= had.splats and pairs <= had.pairs
        if items > had.items:  # so the others were not counted
            self._wanted = had._replace(items=_fitted(had.items, items))
            return
        if splats > had.splats:
            pairs = max(splats, had.pairs)
        hidden = int(rounds["hidden"][0])
        shown = int(rounds["splats"][0]) - hidden * (not had.hides)
        eagerness = _HYSTERESIS if had.hides else 1
        hides = self._may_hide and eagerness * hidden > max(WORTH_HIDING, shown / 2)
        items, splats, pairs = map(_fitted, had[:3], (items, splats, pairs))
        self._wanted = _Plan(items, splats, pairs, hides)


def _groups(threads: int) -> int:
    return -(-threads // _GROUP)


def _fitted(capacity: int, demand: int) -> int:
    """It stays while it holds the demand, and is not far too large."""
    return capacity if demand <= capacity <= 4 * demand + 4096 else int(demand * _SPARE) + 1
