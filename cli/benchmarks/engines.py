"""Times F12 beside Blender's own engines: one sample, persistent data and a moving camera."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
import numpy as np
from numpy.typing import NDArray

from ...addon import last_frame, register
from ...native_bridge import devices
from ...native_bridge.geometry.model import Mesh
from . import blender_scene
from .scenes import WORLD_GREY, Benchmark
from .timing import Plan, Result, spread, timed
from .working_scenes import WORKING_SCENES

_SOLID = "F12, Solid view"
ENGINES = {
    "Workbench": "BLENDER_WORKBENCH",
    "EEVEE": "BLENDER_EEVEE",
    "F12": "MESHLET",
    _SOLID: "MESHLET",
}
_EEVEE_CPU_TRIANGLES = 5_000_000  # past these, one of its frames takes minutes


def _stage(benchmark: Benchmark, plan: Plan) -> bpy.types.Scene:
    blender_scene.build(benchmark)
    blender_scene.add_camera(benchmark, plan.size)
    scene = _one_sample_each(plan)
    scene.render.film_transparent = True
    scene.meshlet.lod_error = benchmark.settings.lod_error
    return scene


def _one_sample_each(plan: Plan) -> bpy.types.Scene:
    scene = bpy.context.scene
    scene.render.resolution_x, scene.render.resolution_y = plan.size
    scene.world = bpy.data.worlds.new("Grey")
    background = scene.world.node_tree.nodes["Background"]
    background.inputs["Color"].default_value = (*[WORLD_GREY] * 3, 1.0)
    scene.render.use_persistent_data = True
    scene.meshlet.samples = scene.eevee.taa_render_samples = scene.cycles.samples = 1
    scene.meshlet.use_denoising = scene.cycles.use_denoising = False
    scene.display.render_aa = "OFF"
    return scene


def stage_in_daylight(plan: Plan) -> bpy.types.Scene:
    """An empty scene under a sun and a blue sky."""
    blender_scene.clear()
    scene = _one_sample_each(plan)
    bpy.data.objects["Sun"].data.energy = 3
    bpy.data.objects["Sun"].rotation_euler = 0.9, 0.3, 0.6
    scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = 0.3, 0.35, 0.45, 1
    return scene


def start_empty() -> None:
    register()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)


def rendered_picture() -> NDArray[np.float32]:
    """The last render's linear RGBA, a row for each pixel."""
    bpy.context.scene.render.image_settings.file_format = "OPEN_EXR"
    with TemporaryDirectory() as folder:
        path = str(Path(folder) / "frame.exr")
        bpy.data.images["Render Result"].save_render(path)
        image = bpy.data.images.load(path)
        pixels = np.empty(len(image.pixels), np.float32)
        image.pixels.foreach_get(pixels)
    bpy.data.images.remove(image)
    return pixels.reshape(-1, 4)


def _time_engine(benchmark: Benchmark, label: str, plan: Plan) -> Result:
    scene = _stage(benchmark, plan)
    scene.render.engine = ENGINES[label]
    scene.meshlet.view = "SOLID" if label == _SOLID else "SHADED"

    def render(frame: int) -> float:
        blender_scene.place_camera(benchmark.camera(frame, plan.size))
        return timed(bpy.ops.render.render)[0]

    row: Result = {"first_ms": render(0)}  # it has the export in it
    row["covered"] = int(np.count_nonzero(rendered_picture()[:, 3] > 0.5))
    return row | later_frames(render, plan)


def later_frames(render: Callable[[int], float], plan: Plan) -> Result:
    times = [render(1)]
    times += map(render, range(2, plan.for_pace(times[0]).frames + 1))
    is_ours = bpy.context.scene.render.engine == "MESHLET"
    return spread(times) | {
        key: last_frame.stats()[key] for key in ("ms", "memory_bytes", "tracer") * is_ours
    }


def time_engines(benchmarks: list[Benchmark], warm_up: Benchmark, plan: Plan) -> Iterator[Result]:
    """Each engine first draws `warm_up`, so that no first frame includes compiling shaders."""
    start_empty()
    for label in ENGINES:
        _time_engine(warm_up, label, Plan(plan.size, 1, 0))
    on_cpu = devices.shared().report.kind == "cpu"
    for benchmark in benchmarks:
        engines = dict(ENGINES)
        source = benchmark.mesh()
        triangles = len(source.triangles) * prod(benchmark.grid) if isinstance(source, Mesh) else 0
        if on_cpu and triangles > _EEVEE_CPU_TRIANGLES:
            del engines["EEVEE"]
        rows = {label: _time_engine(benchmark, label, plan) for label in engines}
        for ours in "F12", _SOLID:
            rows[ours]["expected_covered"] = rows["Workbench"]["covered"]
        for name, row in rows.items():
            yield {"scene": benchmark.name, "what": name} | row


class _IdleEngine(bpy.types.RenderEngine):
    """Renders nothing, and so shows what Blender itself spends on a frame."""

    bl_idname = bl_label = "MESHLET_IDLE"

    def render(self, depsgraph: bpy.types.Depsgraph) -> None:
        """Blender has evaluated the scene by now."""


def _time_work(name: str, scale: float, engines: dict[str, str], plan: Plan) -> Iterator[Result]:
    scene = stage_in_daylight(plan)
    WORKING_SCENES[name](scale)
    heading = scene.camera.rotation_euler.z

    def render(frame: int) -> float:
        scene.camera.rotation_euler.z = heading + 0.004 * frame
        scene.frame_set(frame)
        return timed(bpy.ops.render.render)[0]

    for label, engine in engines.items():
        scene.render.engine = engine
        yield {"scene": name, "what": label, "first_ms": render(0)} | later_frames(render, plan)


def time_work(names: list[str], plan: Plan) -> Iterator[Result]:
    """Each scene is first drawn tiny, so that no first frame includes compiling shaders."""
    start_empty()
    known = {"Blender alone": _IdleEngine.bl_idname, "Cycles": "CYCLES"} | ENGINES
    engines = {label: known[label] for label in ("Blender alone", *plan.peers, "F12")}
    bpy.utils.register_class(_IdleEngine)
    try:
        for name in names or WORKING_SCENES:
            list(_time_work(name, 1e-3, engines, replace(plan, frames=1)))
            yield from _time_work(name, plan.scale, engines, plan)
    finally:
        bpy.utils.unregister_class(_IdleEngine)
