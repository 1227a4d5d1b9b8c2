"""Runs inside Blender, after controls.py: the benchmark's scenes, and its stopwatch."""

import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import bpy
import numpy as np
from mathutils import Quaternion

if TYPE_CHECKING:
    from .controls import area, look, module, press, send, session, space, view, window

_TURN_A_FRAME = math.radians(0.25)
_WARM_UP, _MIN_FRAMES = 2, 6
_LENS = 43.2  # the field of view of the other benchmarks' camera
scenes, last_frame = module("cli.benchmarks.scenes"), module("addon.last_frame")
blender_scene = module("cli.benchmarks.blender_scene")
_area = area()


def orbit(step: int) -> None:
    data = view().data
    data.view_rotation = Quaternion((0, 0, 1), _TURN_A_FRAME) @ data.view_rotation


def deform(step: int) -> None:
    window().scene.frame_set(step)


def drag(step: int) -> None:
    """Grabs the selected vertices, as a user does, and then moves the mouse."""
    pixel = view().width // 2 + step % 40, view().height // 2
    if step == 1:
        press("G", pixel)
    send("MOUSEMOVE", "NOTHING", pixel)


class Meter:
    """Counts new pictures. A redraw that shows the last one again is not a frame."""

    def __init__(self) -> None:
        self.opened = time.perf_counter()
        self.first_picture = 0.0
        self.is_done = False
        self._request: object = None
        self._is_new = False
        self._seconds = math.inf
        self._action: Callable[[int], None] = orbit
        self._frames: list[tuple[float, float]] = []  # wall and processor time
        self._turns: list[float] = []

    def note_redraw(self) -> None:
        if space().shading.type == "SOLID":
            self._is_new = True
        elif (picture := session().display.picture) and picture.preview.stats["triangles"]["total"]:
            self._is_new, self._request = picture.request is not self._request, picture.request

    def tick(self) -> None:
        """Between two redraws, so that the last one is wholly on screen."""
        now, is_new, self._is_new = time.perf_counter(), self._is_new, False
        if is_new and not self.first_picture:
            self.first_picture = now - self.opened
        if self._seconds == math.inf or self.is_done:
            return
        self._turns.append(now)
        self._frames += [(now, time.process_time())] * is_new
        long_enough = now > self._turns[0] + self._seconds
        self.is_done = long_enough and len(self._frames) > _MIN_FRAMES
        if not self.is_done:
            self._action(len(self._turns))

    def start(self, action: Callable[[int], None], seconds: float) -> None:
        self._action, self._seconds = action, seconds
        last_frame.clear()

    def result(self) -> dict[str, Any]:
        wall, processor = 1e3 * np.diff(self._frames[_WARM_UP:], axis=0).mean(axis=0)
        row: dict[str, Any] = {
            "frame_ms": float(wall),
            "processor_ms": float(processor),
            "longest_stall_ms": 1e3 * float(np.diff(self._turns).max()),
            "size": f"{view().width}x{view().height}",
        }
        stages = [report.stats["ms"] for report in last_frame.history()[: len(self._frames)]]
        if stages:
            row["ms"] = {
                key: float(np.median([it.get(key, 0) for it in stages])) for key in stages[0]
            }
        return row


meter = Meter()


def _tick() -> float:
    meter.tick()
    return 0.0


bpy.app.timers.register(_tick)
bpy.types.SpaceView3D.draw_handler_add(lambda: meter.note_redraw(), (), "WINDOW", "POST_PIXEL")


def open_view(shading: str) -> None:
    global meter
    _area.type = "VIEW_3D"
    space().shading.type, space().lens = shading, _LENS
    distance = bpy.context.scene["distance"]
    look((0, 0, 0.1 * distance), (0, distance, 0))
    last_frame.clear()
    meter = Meter()


def close_view() -> None:
    if _area.type == "VIEW_3D":
        space().shading.type = "SOLID"  # ends the session, and is never drawn
    _area.type = "INFO"


def sync_ms() -> float:
    """Reading Blender's data and sending it to the device, since the last call."""
    total = sum(it.stats["ms"]["export"] + it.stats["ms"]["upload"] for it in last_frame.history())
    last_frame.clear()
    return float(total)


def time_listing() -> list[float]:
    """Gains the milliseconds of each later pass over Blender's updates, which scans all objects."""
    sync, timed, times = module("addon.export.sync"), module("cli.benchmarks.timing").timed, []
    listing = sync.Changes

    def timed_listing(*arguments: Any) -> Any:
        ms, changes = timed(listing, *arguments)
        times.append(ms)
        return changes

    sync.Changes = timed_listing
    return times


def _start(name: str, **changes: Any) -> Any:
    close_view()
    if bpy.context.view_layer.objects.active:
        bpy.ops.object.mode_set(mode="OBJECT")
    benchmark, scene = replace(scenes.BENCHMARKS[name], **changes), window().scene
    scene.render.engine, scene["distance"] = "MESHLET", benchmark.distance
    scene.meshlet.viewport_samples, scene.meshlet.view = 1, "SHADED"
    return benchmark


def build(name: str, **changes: Any) -> None:
    blender_scene.build(_start(name, **changes))


def build_waves(action: str) -> None:
    """A smooth mesh of a million triangles: under a Wave modifier, or with vertices to drag."""
    build("single", mesh=scenes.sphere(707))
    ob = bpy.context.view_layer.objects.active = bpy.data.objects["single"]
    ob.data.shade_smooth()
    if action == "deform":
        ob.modifiers.new("Wave", "WAVE").height = 0.1
        return
    for items in (ob.data.polygons, ob.data.edges, ob.data.vertices):
        items.foreach_set("select", np.zeros(len(items), np.bool_))
    ob.data.vertices.foreach_set("select", np.arange(len(ob.data.vertices)) // 1000 == 250)
    bpy.ops.object.mode_set(mode="EDIT")


def build_separate(count: int) -> None:
    benchmark = _start("instances")
    blender_scene.clear()
    mesh = blender_scene.make_mesh("Part", benchmark.mesh())
    for index, offset in enumerate(blender_scene.places(benchmark)[:count]):
        blender_scene.link(f"Part {index:05}" if index else "Mover", mesh).location = offset
    bpy.context.view_layer.update()
