"""Culls a scene and draws it into keys: the visibility buffer, and the k+-buffer behind it."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...geometry.model import TRIANGLES
from ...layout import constant, offsets, struct
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.model import SEEN_BY_CAMERA
from ...scene.settings import Settings
from ...vulkan.commands import Commands, Recording, Tick
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..splats.splatting import SplatPass
from ..view import Record, resized, view_record
from .attempt import (
    EARLY,
    LISTS_ONCE,
    PYRAMID_LEVELS,
    TESTS_DEPTH,
    Attempt,
    Outcome,
    RasterJob,
    top_cells,
)
from .caps import Caps
from .occluders import OcclusionRest, guess_occluders, table_words
from .peels import plan_peels
from .worklists import ListShape, WorkLists, drawn_and_occluded

MAX_FRAME = constant("MAX_FRAME")
NEVER_HARDWARE = MAX_FRAME**2 + 1  # a software limit that takes clipped triangles too
ONES = 0xFFFFFFFF
_MARKS_SEEN, _MARKS_NEAR, _TRUSTS_MARKS = map(
    constant, ("MARKS_SEEN", "MARKS_NEAR", "TRUSTS_MARKS")
)
_LETS_LIGHT_THROUGH, _ALPHA_VARIES = constant("LETS_LIGHT_THROUGH"), constant("ALPHA_VARIES")
_ONLY_TRANSLUCENT = constant("ONLY_TRANSLUCENT")
_REPORT_AT = offsets("Draw")["report"]
_SPLAT_FILTER_REACH = 2.5  # pixels
_FURTHEST_SAMPLE = 1.2  # from its pixel's centre, in filter widths
_FEW_BUNDLES = 1 << 15  # so few are quicker to cull than to wait for their instances


Recorder = Callable[[Attempt], None]


class Rasterizer(Closing):
    """After record(), `keys`, `layers` and `job.view` describe the frame, until the next one.

    Once its commands have run, `is_complete` tells whether all fitted the lists. If not, it must
    be recorded again.
    """

    job: RasterJob
    keys: Buffer
    peeled: Buffer

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._lists = WorkLists(device)
        self._caps = Caps(device)
        self._splats = SplatPass(device)
        self._history: tuple[object, Buffer, tuple[int, int]] | None = None
        self._culler: Rasterizer | None = None
        self._options = 0
        self._prepared_for: tuple[object, ...] = ()
        # These repeat while only the view moves. Each has the offset of its Draw's report.
        self._steady: dict[tuple[str, bool], tuple[Recording, int]] = {}
        self._steady_shape: ListShape | None = None
        self._rest = OcclusionRest()
        self._outcomes: list[Outcome] = []
        self.counters = b""  # the Counters of the last frame that has run
        self._costs: Buffer | None = None
        self.layers: Buffer | None = None

    @property
    def is_complete(self) -> bool:
        return self._splats.is_complete and all(outcome.is_complete for outcome in self._outcomes)

    def record(
        self,
        commands: Commands,
        scene: DeviceScene,
        camera: Camera,
        settings: Settings,
        *,
        sample: int = 0,
        offset: tuple[float, float] = (0.0, 0.0),
        culler: "Rasterizer | None" = None,
        only: Buffer | None = None,
    ) -> None:
        """The camera is at most MAX_FRAME pixels a side.

        A `culler` has just drawn the scene from another camera, and only what that camera needed
        is drawn. `only` has a word for each object, and leaves out the caps and those with 0.
        """
        is_retry = not self.is_complete
        history = None if is_retry else self._history
        self._history, self._culler, self._outcomes = None, culler, []
        lens = camera.window, camera.near, camera.far, camera.orthographic, not camera.clip_planes
        wanted = scene.version, settings, culler, only, camera.width, camera.height, lens
        if wanted != self._prepared_for:
            self._prepared_for, self._steady, self._rest = (), {}, OcclusionRest()
            self._prepare(scene, camera, settings)
            if only:
                self.job.draw["only"] = only.address
            else:
                self._prepare_caps(commands, camera)
            self._prepared_for = wanted
        self.job.view = view_record(scene, camera, self.keys.address, sample, offset)
        if not self._splats.begin_frame(self.job, offset):
            self._steady = {}
        if not is_retry:
            self._lists.begin_frame(scene.totals(SEEN_BY_CAMERA).meshlets)
        state = scene.numbering, self.keys, self.job.size
        rested = self._rest.rests(camera)
        if culler:
            self._draw_frozen(commands, culler)
        elif rested or not self._options:
            self._repeat(commands, self._draw_all)
        elif settings.occlusion == "ID_PREPASS":
            self._draw_after_prepass(commands, settings.prepass_divisor, self._draw_only_marked)
        elif history == state:
            self._repeat(commands, self._draw_seen_first)
        else:
            self._draw_without_history(commands, camera)
        # A frame with no history only guesses its occluders, and finds too little to judge by.
        is_judged = self._options and settings.occlusion == "TWO_PASS" and history == state
        outcome = self._outcomes[-1]

        def read_counters() -> None:
            self.counters = outcome.report.counters()
            if is_judged and outcome.is_complete:
                self._rest.observe(camera, rested, *drawn_and_occluded(self.counters))

        commands.when_done(read_counters)
        self._history = state
        self._splats.end_frame(commands)

    def plan_peels(self) -> list[range]:
        """The rows of each, once the first layers have been shaded and some pixels have more."""
        assert self.layers and self._spill_rows
        spilled = self._device.read(self._spill_rows, np.uint32, self.job.size[1])
        peels = plan_peels(spilled, self.layers.size // 8)
        self._device.write(self._spill_rows, peels.starts)
        fits = 8 * peels.room <= self.layers.size
        self.peeled = self.layers if fits else self._buffers.get("peeled", 8 * peels.room)
        return peels.bands

    def record_peel(self, commands: Commands, rows: range) -> None:
        """Lists in `peeled` all the translucent fragments behind the floors of these rows."""
        self._outcomes, draw = [], self.job.draw.copy()
        draw["layers"], draw["rows"] = self.peeled.address, (rows.start, rows.stop)
        job = replace(self.job, draw=draw, sink=self.job.sink | {"PEELING": True}, draw_caps=None)
        self._attempt(commands, self._draw_behind, job)
        self._splats.record_peel(commands, job)

    def draw(
        self,
        scene: DeviceScene,
        camera: Camera,
        settings: Settings,
        *,
        timed: bool = True,
        tick: Tick = lambda: None,
        **options: Any,
    ) -> dict[str, float]:
        """Outside a frame: records, submits and waits until it is complete.

        Returns each stage's milliseconds if it is `timed`, which costs a GPU 0.01 ms.
        """
        commands = self._device.commands(timed=timed, tick=tick)
        while True:
            tick()
            self.record(commands, scene, camera, settings, **options)
            self._device.submit(commands)
            if self.is_complete:
                return commands.ms

    def owner_costs(self) -> NDArray[np.uint64]:
        """The triangles that culling left, for each object. Empty if they were not counted."""
        if self._costs is None:
            return np.zeros(0, np.uint64)
        return self._device.read(self._costs, np.uint64, len(self.job.scene.scene.objects.names))

    def close(self) -> None:
        self._history, self._prepared_for, self._steady, self._costs = None, (), {}, None
        self._outcomes = []
        self._buffers.close()
        self._lists.close()
        self._splats.close()
        self._caps.close()

    def _draw_all(self, attempt: Attempt) -> None:
        self._clear(attempt)
        attempt.phase(0)

    def _draw_seen_first(self, attempt: Attempt) -> None:
        once = int(self.job.scene.tables["bundleCount"]) <= _FEW_BUNDLES
        self._clear_beside_keys(attempt)
        attempt.mark_and_clear(self.job.view, overlap=once)
        _draw_in_two_passes(attempt, _MARKS_SEEN | LISTS_ONCE * once)
        attempt.forgets_marks = True

    def _draw_near_first(self, attempt: Attempt) -> None:
        self._clear(attempt)
        _draw_in_two_passes(attempt, _MARKS_NEAR)

    def _draw_behind(self, attempt: Attempt) -> None:
        assert self._spills is not None
        attempt.commands.fill(self._spills, 0, 4 * math.prod(self.job.size))
        self._last_phase(attempt, _ONLY_TRANSLUCENT)

    def _draw_without_history(self, commands: Commands, camera: Camera) -> None:
        self.job.draw["guessDepth"], divisor = guess_occluders(self.job.scene, camera)
        if divisor:
            self._draw_after_prepass(commands, divisor, _draw_in_two_passes)
        else:
            self._draw_last(commands, self._draw_near_first)

    def _draw_only_marked(self, attempt: Attempt) -> None:
        marks = _MARKS_SEEN | _TRUSTS_MARKS
        translucent = self.job.sink["TRANSLUCENT"] or self.job.kinds["HAS_SPLATS"]
        attempt.phase(marks | EARLY)
        if translucent:
            attempt.build_pyramid()
        attempt.phase(marks | TESTS_DEPTH * translucent)

    def _draw_after_prepass(self, commands: Commands, divisor: int, record: Recorder) -> None:
        job = self.job
        size = max(job.size[0] // divisor, 1), max(job.size[1] // divisor, 1)
        view, draw = resized(job.view, size), job.draw.copy()
        sink = job.sink | {"COUNTS_OVERDRAW": False}
        prepass = replace(job, view=view, draw=draw, size=size, sink=sink)
        self._attempt(commands, self._draw_all, prepass)

        def record_marked(attempt: Attempt) -> None:
            self._clear_beside_keys(attempt)
            commands.fill(self._seen, 0)
            attempt.mark_and_clear(view)
            record(attempt)

        self._draw_last(commands, record_marked)

    def _draw_frozen(self, commands: Commands, culler: "Rasterizer") -> None:
        culler._attempt(commands, Attempt.build_pyramid)

        def record(attempt: Attempt) -> None:
            self._clear(attempt)
            attempt.place_all()
            self._last_phase(attempt, 0)

        self._draw_last(commands, record)

    def _last_phase(self, attempt: Attempt, options: int) -> None:
        """Draws, in one phase, what the finished keys do not hide."""
        if self._culler is None:
            if self._options:
                attempt.build_pyramid(options)
            attempt.phase(self._options | options)
            return
        frozen, draw = self._culler.job, attempt.job.draw.copy()
        draw["placements"] = self._lists.spare_placements(len(frozen.scene.scene.instances)).address
        for field in ("pyramid", "lodScale", "rows"):
            draw[field] = frozen.draw[field]
        attempt.phase(self._options | options, attempt.bind(frozen.view, draw))

    def _attempt(
        self, commands: Commands, record: Recorder, job: RasterJob | None = None
    ) -> Attempt:
        if self._steady_shape != self._lists.shape:  # their buffers are about to go
            self._steady, self._steady_shape = {}, self._lists.shape
        attempt = Attempt(commands, job or self.job, self._lists)
        self._outcomes.append(attempt.outcome)
        record(attempt)
        attempt.finish()
        return attempt

    def _draw_last(self, commands: Commands, record: Recorder) -> Attempt:
        """The attempt that finishes the keys, and the splats in front of them."""
        attempt = self._attempt(commands, record)
        self._splats.record(commands, self.job, attempt.uniforms[0])
        return attempt

    def _repeat(self, commands: Commands, record: Recorder) -> None:
        """An attempt, with an earlier frame's commands if they still hold."""
        name, shape, starts = (
            (record.__name__, commands.timed),
            self._lists.shape,
            commands.is_empty,
        )
        if not (starts and self._steady_shape == shape and name in self._steady):
            attempt = self._draw_last(commands, record)
            if starts and shape.slices == 1:
                self._steady[name] = commands.recording(), attempt.uniforms[1] + _REPORT_AT
            return
        (recording, report_at), outcome = self._steady[name], Outcome(self._lists, shape)
        commands.replay(recording)
        commands.uniform_data[: self.job.view.nbytes] = self.job.view.tobytes()
        commands.uniform_data[report_at : report_at + 8] = outcome.report.address.to_bytes(
            8, "little"
        )
        commands.when_done(outcome.review)
        self._outcomes.append(outcome)

    def _clear(self, attempt: Attempt) -> None:
        self._clear_beside_keys(attempt)
        attempt.commands.fill(self.keys, ONES, 8 * math.prod(self.job.size))

    def _clear_beside_keys(self, attempt: Attempt) -> None:
        if self.layers:
            attempt.commands.fill(self.layers, ONES, overlap=True)
        counted = self._overdraw, self._costs, self._holes, self._spills, self._spill_rows
        for counts in filter(None, counted):
            attempt.commands.fill(counts, 0, overlap=True)
        self._splats.clear_marks(attempt.commands)

    def _prepare_caps(self, commands: Commands, camera: Camera) -> None:
        if camera.clip_planes and len(self.job.scene.scene.instances):
            self._caps.update(commands, self.job.scene, self.job.view.tobytes())
            self.job.draw_caps = self._caps.record
        else:
            self._caps.close()

    def _prepare(self, scene: DeviceScene, camera: Camera, settings: Settings) -> None:
        draw = _draw_options(self._device, camera, settings)
        self._lists.limit(scene.reads_system_memory)
        self._options = TESTS_DEPTH * (settings.use_culling and settings.occlusion != "OFF")
        translucent = has_layers(scene, settings)
        layer_count = settings.layers if translucent else 0
        counts_overdraw = settings.view == "OVERDRAW"
        pixels = camera.width * camera.height
        columns, rows = top_cells(camera.width, camera.height)
        words = table_words(scene, pixels)

        def buffer(field: str, size: int, record: Record = draw) -> Buffer | None:
            if not size:
                self._buffers.drop(field)
                return None
            made = self._buffers.get(field, size)
            record[field] = made.address
            return made

        self.keys = self._buffers.get("keys", 8 * pixels)
        self.layers = buffer("layers", 8 * pixels * layer_count)
        self._overdraw = buffer("overdraw", 4 * pixels * counts_overdraw)
        owners = len(scene.scene.objects.names) * settings.ranks_objects
        self._costs = buffer("ownerCosts", 8 * owners)
        self._holes = buffer("holes", 4 * -(-pixels // 32) * bool(scene.slot_flags & _ALPHA_VARIES))
        buffer("floors", 8 * pixels * bool(layer_count))
        peels = bool(layer_count) and settings.max_peels != 1
        self._spills = buffer("pixels", 8 * pixels * peels, draw["spills"])
        self._spill_rows = buffer("rows", 4 * camera.height * peels, draw["spills"])
        self._buffers.drop("peeled")
        buffer("pyramid", 4 * (columns * rows << 2 * PYRAMID_LEVELS) // 3)
        self._seen = self._buffers.zeroed("seen", 4 * (words + len(scene.scene.instances)))
        draw["seenMeshlets"] = self._seen.address
        draw["seenInstances"] = self._seen.address + 4 * words
        draw["seenMask"] = words - 1
        draw["layerCount"] = layer_count
        peels = translucent and settings.max_peels != 1
        self._splats.prepare(scene, draw, may_hide=bool(self._options) and not peels)
        sink = {
            "TRANSLUCENT": translucent,
            "SECTIONED": bool(camera.clip_planes),
            "COUNTS_OVERDRAW": counts_overdraw,
            "READS_FIRST": self._device.profile.reads_before_atomics,
        }
        self.job = RasterJob(
            scene,
            view_record(scene, camera, self.keys.address),
            draw,
            (camera.width, camera.height),
            {name: int(value) for name, value in sink.items()},
            bool(scene.slot_flags & _ALPHA_VARIES),
            bool(draw["usesMeshShader"]),
            scene.kinds,
            TRIANGLES in scene.headers["kind"],
        )


def _draw_in_two_passes(attempt: Attempt, marks: int = _MARKS_SEEN) -> None:
    attempt.phase(marks | EARLY)
    attempt.build_pyramid()
    attempt.phase(marks | TESTS_DEPTH)


def has_layers(scene: DeviceScene, settings: Settings) -> bool:
    return bool(scene.slot_flags & _LETS_LIGHT_THROUGH) or settings.xray_alpha < 1


def _draw_options(device: Device, camera: Camera, settings: Settings) -> Record:
    """A Draw record without its buffers."""
    forced = {"HARDWARE": 0, "SOFTWARE": NEVER_HARDWARE - 1}
    limit = forced.get(settings.raster, settings.software_limit)
    left, right, bottom, top = camera.window
    draw = np.zeros((), struct("Draw"))
    draw["maxGroups"] = min(device.profile.max_groups, device.max_groups)
    draw["objectFlags"] = SEEN_BY_CAMERA
    draw["extraSlotFlags"] = _LETS_LIGHT_THROUGH * (settings.xray_alpha < 1)
    draw["culls"] = settings.use_culling
    draw["softwareLimit"] = min(limit, NEVER_HARDWARE)
    draw["clipsInSoftware"] = limit >= NEVER_HARDWARE
    draw["usesMeshShader"] = settings.hardware_path == "MESH_SHADER" and device.report.mesh_shaders
    draw["splatMargin"] = _SPLAT_FILTER_REACH + _FURTHEST_SAMPLE * settings.filter_width
    draw["rows"] = 0, MAX_FRAME
    draw["minSize"] = settings.min_size
    if settings.lod_error > 0:
        focal = max(camera.width / (right - left), camera.height / (top - bottom))
        draw["lodScale"] = focal / settings.lod_error
    draw["depthScale"] = 1 / (camera.far - camera.near) if camera.orthographic else camera.near
    draw["depthRange"] = (0.0, 1.0) if camera.orthographic else (camera.near / camera.far, 2.0)
    return draw
