"""What each suite measures. A suite yields one row of results at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from ...native_bridge import devices
from ...native_bridge.resident.device_scene import DeviceScene
from ...native_bridge.scene.model import SEEN_BY_CAMERA
from ...native_bridge.scene.settings import Settings
from ...native_bridge.scene.solid import Edges
from .scenes import BENCHMARKS, CPU_DEFAULTS, Benchmark, sphere, translucent
from .timing import Plan, Result, time_frames, time_plain_draw, time_raster, wake

# A plain draw cannot be split, and past this many triangles it would near a driver's watchdog.
_PLAIN_DRAW_LIMIT = {"discrete": 1.1e9, "cpu": 2e8}

OCCLUSION_MODES: dict[str, dict[str, Any]] = {
    "no culling": {"use_culling": False},
    "OFF": {"occlusion": "OFF"},
    "ID_PREPASS full": {"occlusion": "ID_PREPASS"},
    "ID_PREPASS half": {"occlusion": "ID_PREPASS", "prepass_divisor": 2},
    "ID_PREPASS quarter": {"occlusion": "ID_PREPASS", "prepass_divisor": 4},
    "TWO_PASS": {},
}
RASTER_MODES: dict[str, dict[str, Any]] = {
    "HARDWARE": {"raster": "HARDWARE", "hardware_path": "VERTEX_PULLING"},
    "HARDWARE mesh shaders": {"raster": "HARDWARE", "hardware_path": "MESH_SHADER"},
    "SOFTWARE": {"raster": "SOFTWARE"},
    "one pixel in software": {"software_limit": 1},
    "AUTO": {},
}


@contextmanager
def _uploaded(benchmark: Benchmark, plan: Plan) -> Iterator[DeviceScene]:
    with DeviceScene(devices.shared()) as scene:
        scene.update(benchmark.scene())
        wake(benchmark, scene, plan)
        yield scene


def _chosen(names: list[str], defaults: tuple[str, ...]) -> list[Benchmark]:
    on_cpu = devices.shared().report.kind == "cpu"
    usual = [name for name in defaults if name in CPU_DEFAULTS or not on_cpu]
    return [BENCHMARKS[name] for name in names or usual]


def _lit_draft(benchmark: Benchmark) -> Settings:
    return replace(benchmark.settings, is_draft=True)


def speed(names: list[str], plan: Plan) -> Iterator[Result]:
    limit = _PLAIN_DRAW_LIMIT.get(devices.shared().report.kind, 1.1e8)
    for benchmark in _chosen(names, tuple(BENCHMARKS)):
        with _uploaded(benchmark, plan) as scene:
            row = {"scene": benchmark.name}
            raster = time_raster(benchmark, scene, benchmark.settings, plan)
            if benchmark.covered and plan.size == (1920, 1080):
                raster["expected_covered"] = benchmark.covered
            yield row | {"what": "raster"} | raster
            frames = time_frames(benchmark, scene.scene, _lit_draft(benchmark), plan)
            yield row | {"what": "frame"} | frames
            solid = replace(benchmark.settings, view="SOLID", edges=Edges(outlines=True))
            yield row | {"what": "solid frame"} | time_frames(benchmark, scene.scene, solid, plan)
            plain = not scene.slot_flags and not benchmark.settings.lod_error
            if plain and 0 < scene.totals(SEEN_BY_CAMERA).primitives["triangles"] <= limit:
                yield row | {"what": "plain draw"} | time_plain_draw(benchmark, scene, plan)


def motion(names: list[str], plan: Plan) -> Iterator[Result]:
    for benchmark in _chosen(names, ("coarse", "crowd", "instances", "billion", "foliage")):
        with _uploaded(benchmark, plan) as scene:
            frames = time_frames(benchmark, scene.scene, _lit_draft(benchmark), plan, moves=True)
            yield {"scene": benchmark.name, "what": "frame, as one moves"} | frames


def _compare(
    benchmark: Benchmark, modes: dict[str, dict[str, Any]], plan: Plan
) -> Iterator[Result]:
    with _uploaded(benchmark, plan) as scene:
        for mode, changes in modes.items():
            if "mesh" not in mode or scene.device.report.mesh_shaders:
                result = time_raster(benchmark, scene, replace(benchmark.settings, **changes), plan)
                yield {"scene": benchmark.name, "what": mode, "size": plan.size} | result


def occlusion(names: list[str], plan: Plan) -> Iterator[Result]:
    for benchmark in _chosen(names, ("coarse", "single", "crowd", "hundred", "billion", "terrain")):
        yield from _compare(benchmark, OCCLUSION_MODES, plan)


def raster(names: list[str], plan: Plan) -> Iterator[Result]:
    defaults = ("small", "coarse", "single", "crowd", "hundred", "billion", "foliage", "slivers")
    for benchmark in _chosen(names, defaults):
        yield from _compare(benchmark, RASTER_MODES, plan)


def hybrid(_names: list[str], plan: Plan) -> Iterator[Result]:
    """The split between compute and hardware, as triangles shrink against pixels."""
    for name, quads in (("4M", 1414), ("11M", 2345)):
        opaque = Benchmark(f"{name} opaque", sphere(quads), (1, 1, 1))
        for benchmark in opaque, replace(opaque, name=f"{name} translucent", materials=translucent):
            for halvings in range(4):
                size = plan.size[0] >> halvings, plan.size[1] >> halvings
                yield from _compare(benchmark, RASTER_MODES, replace(plan, size=size))


def blender(names: list[str], plan: Plan) -> Iterator[Result]:
    from .engines import time_engines

    chosen = [BENCHMARKS[name] for name in names or CPU_DEFAULTS]
    yield from time_engines(chosen, BENCHMARKS["coarse"], plan)


def viewport(names: list[str], plan: Plan) -> Iterator[Result]:
    from .viewport_path import time_viewport

    for benchmark in _chosen(names, ("crowd",)):
        yield from time_viewport(benchmark, plan)


def work(names: list[str], plan: Plan) -> Iterator[Result]:
    from .engines import time_work

    yield from time_work(names, plan)


def finished(names: list[str], plan: Plan) -> Iterator[Result]:
    from .finished import time_finished

    yield from time_finished(names, plan)
