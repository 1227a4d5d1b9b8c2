"""Records the culling and raster passes of one attempt at a frame."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...geometry.kinds import rasterizers_in_use, switches
from ...layout import constant, offsets, packer
from ...resident.device_scene import DeviceScene
from ...vulkan.api import vk
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.commands import Tick as Tick
from ...vulkan.device import Device
from ...vulkan.pipelines import Pipeline
from ..view import GUARD_BAND, Record
from .worklists import ListShape, WorkLists

EARLY, TESTS_DEPTH, ONLY_PLACES = map(constant, ("EARLY", "TESTS_DEPTH", "ONLY_PLACES"))
LISTS_ONCE, _FORGETS_MARKS = constant("LISTS_ONCE"), constant("FORGETS_MARKS")
PYRAMID_LEVELS = constant("PYRAMID_LEVELS")
_STEP = packer("Step")
_CULL_SUBGROUPS = 4  # in a workgroup of cull_meshlets.comp, on most devices
_REPORT_GROUPS = 2, 256  # the least and the most
_AT = offsets("Lists")


@dataclass
class RasterJob:
    """One view of a scene, and how to draw it."""

    scene: DeviceScene
    view: Record
    draw: Record
    size: tuple[int, int]
    sink: dict[str, int]  # the specialization constants of raster/fragment.glsl
    varying_alpha: bool
    uses_mesh_shader: bool
    kinds: dict[str, int]  # the specialization constants of geometry.glsl, for all that read keys
    has_triangles: bool

    @property
    def lists(self) -> list[tuple[str, bool]]:
        """For each listKind: its rasterizer, and whether its alpha varies."""
        alphas = (False, True)[: 1 + self.varying_alpha]
        return [(name, varies) for varies in alphas for name in rasterizers_in_use(self.kinds)]

    draw_caps: Callable[[Commands, Uniforms, tuple[int, int]], None] | None = None


class Outcome:
    """What the host learns of an attempt, once the device has run it."""

    def __init__(self, lists: WorkLists, shape: ListShape) -> None:
        self._lists, self._shape, self.report = lists, shape, lists.next_report()
        self.is_complete = True  # as far as is known

    def review(self) -> None:
        self.is_complete = self.is_complete and self._lists.review(self.report, self._shape)


class Attempt:
    """It stays within one submission, unless the lists need slices."""

    def __init__(self, commands: Commands, job: RasterJob, lists: WorkLists) -> None:
        self.commands, self.job, self._shape = commands, job, lists.shape
        self._device = job.scene.device
        instances = len(job.scene.scene.instances)
        self._state = lists.allocate(job.draw, self._shape, instances, len(job.lists))
        self.outcome = Outcome(lists, self._shape)
        job.draw["report"] = self.outcome.report.address
        self.uniforms = self.bind(job.view, job.draw)
        self._phase = 0
        self._launch = launch_shape(self._device)
        self.forgets_marks = False  # whether to leave the visibility table empty
        commands.stage("clear")

    def bind(self, view: Record, draw: Record) -> Uniforms:
        return self.commands.uniforms(view), self.commands.uniforms(draw)

    def mark_and_clear(self, seen_from: Record, *, overlap: bool = False) -> None:
        """Fills the visibility table from the keys that this view left."""
        width, height = seen_from["size"].tolist()
        uniforms = self.uniforms
        if seen_from is not self.job.view:
            uniforms = self.bind(seen_from, self.job.draw)
        groups = -(-width // constant("MARK_COLUMNS")), -(-height // constant("MARK_ROWS")), 1
        self.commands.dispatch(self._kernel("mark.comp"), groups, uniforms, overlap=overlap)

    def build_pyramid(self, options: int = 0) -> None:
        self.commands.stage("occlusion")
        groups, step = (*top_cells(*self.job.size), 1), _STEP.pack(0, 0, options, 0, 0, 0)
        kernel = self._device.pipelines.compute("pyramid.comp")
        self.commands.dispatch(kernel, groups, self.uniforms, step)

    def place_all(self) -> None:
        self.commands.stage("cull")
        self._cull_instances(self.uniforms, _STEP.pack(0, 0, ONLY_PLACES, 0, 1, 0))

    def phase(self, options: int, culling: Uniforms | None = None) -> None:
        """Culls, for another view if `culling` names one, and draws what is left."""
        if not self.outcome.is_complete:
            return
        lists, state = self._shape, self._state
        phase, self._phase = self._phase, self._phase + 1
        if phase == 0 and self.job.draw_caps:
            self.job.draw_caps(self.commands, self.uniforms, self.job.size)
        once = bool(options & LISTS_ONCE)
        phase_at = lists.phase_offset(0 if once else phase)

        def step(part: int, kind: int = 0) -> bytes:
            own = state.address + lists.lists_offset(phase, part, kind)
            return _STEP.pack(state.address + phase_at, own, options, part, lists.slices, kind)

        if not once or phase:  # a timestamp would end the overlap with marking
            self.commands.stage("cull")
        self._cull_instances(culling or self.uniforms, step(0), overlap=once and phase > 0)
        # An indirect dispatch would cost more than the workgroups that find nothing to do.
        most = int(self.job.draw["maxGroups"]) // _CULL_SUBGROUPS
        groups = min(int(self.job.scene.tables["bundleCount"]), most), 1, 1
        for part in range(lists.slices):
            if part and not self._end_slice():
                return
            self.commands.stage("cull")
            kernel = self._kernel("cull_meshlets.comp", self._launch | self.job.kinds)
            self.commands.dispatch(kernel, groups, culling or self.uniforms, step(part))
            for kind in range(len(self.job.lists)):
                self._rasterize(lists.lists_offset(phase, part, kind), step(part, kind), kind)

    def finish(self) -> None:
        if self.outcome.is_complete:
            self._report(self.forgets_marks)

    def _report(self, forgets_marks: bool) -> None:
        lists, state = self._shape, self._state.address
        starts = state + lists.phase_offset(0), state + lists.lists_offset(0, 0)
        step = _STEP.pack(*starts, _FORGETS_MARKS * forgets_marks, 0, lists.slices, 0)
        least, most = _REPORT_GROUPS
        words = forgets_marks * int(self.job.draw["seenMask"])
        groups = min(max(words // 1024, least), most), 1, 1
        kernel = self._kernel("report.comp")
        self.commands.dispatch(kernel, groups, self.uniforms, step, overlap=True)
        self.commands.when_done(self.outcome.review)

    def _end_slice(self) -> bool:
        """Whether to go on. Once a list has run over, the rest would be drawn in vain."""
        self._report(forgets_marks=False)
        self.commands.split()
        return self.outcome.is_complete

    def _kernel(self, shader: str, constants: dict[str, int] | None = None) -> Pipeline:
        return self._device.pipelines.compute(shader, constants, by_subgroup=True, load="lists")

    def _cull_instances(self, uniforms: Uniforms, step: bytes, *, overlap: bool = False) -> None:
        groups = -(-len(self.job.scene.scene.instances) // 128)
        kernel = self._kernel("cull_instances.comp", self.job.kinds)
        self.commands.dispatch(kernel, groups, uniforms, step, overlap=overlap)

    def _rasterize(self, lists_at: int, step: bytes, kind: int) -> None:
        commands, state, job = self.commands, self._state, self.job
        rasterizer, alpha_varies = job.lists[kind]
        variant, sink = ".VARYING_ALPHA" * alpha_varies, job.sink
        if alpha_varies:
            sink = sink | job.scene.materials.alpha_constants
        if rasterizer != "triangles":
            sink = sink | job.kinds
        elif alpha_varies:
            sink = sink | job.kinds | switches(())

        def dispatch(shader: str, constants: dict[str, int], groups: str) -> None:
            kernel = self._kernel(shader, constants)
            commands.dispatch(kernel, (state, lists_at + _AT[groups]), self.uniforms, step)

        def draw(shaders: tuple[str, ...], function: object, arguments: str) -> None:
            pipeline = self._device.pipelines.graphics((*shaders, "hardware.frag" + variant), sink)
            commands.bind(pipeline, self.uniforms, step)
            commands.draw(function, state, lists_at + _AT[arguments])

        if rasterizer == "strokes":
            commands.stage("points")
            dispatch("strokes.comp" + variant, sink | self._launch, "rasterGroups")
            if self._shape.runs_setup:
                dispatch("stroke_tiles.comp" + variant, sink, "tileGroups")
            return
        if not job.has_triangles:
            return
        commands.stage("software")
        dispatch("raster.comp" + variant, sink | self._launch, "rasterGroups")
        if self._shape.runs_setup:
            commands.stage("large")
            dispatch("setup.comp", {}, "setupGroups")
            dispatch("tiles.comp" + variant, sink, "tileGroups")
        if self._shape.runs_hardware and not job.draw["clipsInSoftware"]:
            commands.stage("hardware")
            first, end = np.minimum(job.draw["rows"], job.size[1]).tolist()
            commands.begin_drawing((0, first, job.size[0], end - first), GUARD_BAND)
            draw(("hardware.vert",), vk.vkCmdDrawIndirect, "pieceDraw")
            if job.uses_mesh_shader:
                draw(("hardware.task", "hardware.mesh"), self._device.draw_mesh_tasks, "taskGroups")
            commands.end_drawing()


def launch_shape(device: Device) -> dict[str, int]:
    """The specialization constants of raster/step.glsl."""
    profile, lanes = device.profile, device.report.subgroup_size
    return {
        "RASTER_SUBGROUPS": profile.raster_subgroups,
        "RASTER_GROUPS": min(profile.raster_groups, device.max_groups),
        "RASTER_THREADS": profile.raster_subgroups * lanes,
        "VERTEX_BATCH": max(profile.vertices_in_flight // lanes, 1),
        "FEW_ITEMS": profile.few_items,
        "THREAD_AREA": profile.thread_area,
    }


def top_cells(width: int, height: int) -> tuple[int, int]:
    """The size of the depth pyramid's top level."""
    return (width - 1 >> PYRAMID_LEVELS) + 1, (height - 1 >> PYRAMID_LEVELS) + 1
