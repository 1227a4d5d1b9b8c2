"""Times F12 beside Blender's own engines: one sample, persistent data and a moving camera."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory

import bpy
import numpy as np

from ...addon import last_frame, register
from ...native_bridge import devices
from . import blender_scene
from .scenes import WORLD_GREY, Benchmark
from .timing import Plan, Result, spread, timed

ENGINES = {"Workbench": "BLENDER_WORKBENCH", "EEVEE": "BLENDER_EEVEE", "F12": "MESHLET"}
_EEVEE_CPU_TRIANGLES = 5_000_000  # past these, one of its frames takes minutes


def _stage(benchmark: Benchmark, plan: Plan) -> bpy.types.Scene:
    blender_scene.build(benchmark)
    scene = bpy.context.scene
    blender_scene.add_camera(benchmark, plan.size)
    scene.world = bpy.data.worlds.new("Grey")
    background = scene.world.node_tree.nodes["Background"]
    background.inputs["Color"].default_value = (*[WORLD_GREY] * 3, 1.0)
    scene.render.use_persistent_data = scene.render.film_transparent = True
    scene.meshlet.samples = scene.eevee.taa_render_samples = 1
    scene.meshlet.lod_error = benchmark.settings.lod_error
    scene.display.render_aa = "OFF"
    return scene


def _covered() -> int:
    with TemporaryDirectory() as folder:
        path = str(Path(folder) / "frame.png")
        bpy.data.images["Render Result"].save_render(path)
        image = bpy.data.images.load(path)
        pixels = np.empty(len(image.pixels), np.float32)
        image.pixels.foreach_get(pixels)
    bpy.data.images.remove(image)
    return int(np.count_nonzero(pixels[3::4] > 0.5))


def _time_engine(benchmark: Benchmark, engine: str, plan: Plan) -> Result:
    scene = _stage(benchmark, plan)
    scene.render.engine = engine

    def render(frame: int) -> float:
        blender_scene.place_camera(benchmark.camera(frame, plan.size))
        return timed(bpy.ops.render.render)[0]

    row = {"first_ms": render(0), "covered": _covered()}  # the first has the export in it
    times = [render(1)]
    times += map(render, range(2, plan.for_pace(times[0]).frames + 1))
    row |= spread(times)
    if engine == "MESHLET":
        row |= {key: last_frame.stats()[key] for key in ("ms", "memory_bytes")}
    return row


def time_engines(benchmarks: list[Benchmark], warm_up: Benchmark, plan: Plan) -> Iterator[Result]:
    """Each engine first draws `warm_up`, so that no first frame includes compiling shaders."""
    register()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    for engine in ENGINES.values():
        _time_engine(warm_up, engine, Plan(plan.size, 1, 0))
    on_cpu = devices.shared().report.kind == "cpu"
    for benchmark in benchmarks:
        engines = dict(ENGINES)
        if on_cpu and len(benchmark.mesh().triangles) * prod(benchmark.grid) > _EEVEE_CPU_TRIANGLES:
            del engines["EEVEE"]
        rows = {name: _time_engine(benchmark, engine, plan) for name, engine in engines.items()}
        rows["F12"]["expected_covered"] = rows["Workbench"]["covered"]
        for name, row in rows.items():
            yield {"scene": benchmark.name, "what": name} | row
