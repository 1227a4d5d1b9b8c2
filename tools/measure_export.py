"""Times F12 on scenes of one size and of ten times that, to show how the export scales.

    ./run python tools/measure_export.py [--rounds N] [CASE...]

Each round gives each size a fresh process, so that both meet the same load from other programs.
A line gives each size's best of equally many samples, their ratio, and the rounds' own ratios.

cold export  reading the scene and building its meshlets, the first time in the process
warm export  the same again from nothing, when the allocator may reuse what it has mapped
memory       the peak that Python and NumPy hold during a first frame
first F12    the whole of a first frame, with Blender's evaluation
next F12     a frame with persistent data and a moved camera
next export  the export's part of that
"""

import argparse
import json
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from dataclasses import replace

import bpy
import numpy as np

import meshlet_renderer
from meshlet_renderer.cli.benchmarks import blender_scene
from meshlet_renderer.cli.benchmarks.scenes import BENCHMARKS
from meshlet_renderer.cli.benchmarks.timing import timed
from meshlet_renderer.native_bridge.scene.procedural import bumpy_sphere


def _places(count: int) -> list[list[float]]:
    """Scattered through a slab that fills the camera's view."""
    places: list[list[float]] = np.random.default_rng(0).uniform(-1, 1, (count, 3)).tolist()
    return [[40 * x, 120 + 10 * y, 22 * z] for x, y, z in places]


def _sphere(quads: int, scale: float = 1.0) -> bpy.types.Mesh:
    mesh = bumpy_sphere(quads)
    return blender_scene.make_mesh("Sphere", replace(mesh, positions=mesh.positions * scale))


def triangles(count: int) -> None:
    blender_scene.link("Sphere", _sphere(round((count / 2) ** 0.5), 20)).location.y = 120


def instances(count: int) -> None:
    blender_scene.add_instancer(
        "Copies", blender_scene.link("One", _sphere(4, 0.1)), _places(count)
    )


def _scatter(count: int, mesh: Callable[[int], bpy.types.Mesh]) -> None:
    for index, place in enumerate(_places(count)):
        blender_scene.link(f"Part {index:06}", mesh(index)).location = place


def objects(count: int) -> None:
    shared = _sphere(4, 0.3)
    _scatter(count, lambda _: shared)


def meshes(count: int) -> None:
    _scatter(count, lambda index: _sphere(10, 1 + index / count))


def materials(count: int) -> None:
    def painted(index: int) -> bpy.types.Mesh:
        mesh, material = _sphere(10), bpy.data.materials.new(f"Paint {index:05}")
        nodes = material.node_tree.nodes
        checker = nodes.new("ShaderNodeTexChecker")
        checker.inputs["Color1"].default_value = (index / count, 0.5, 0.1, 1)
        material.node_tree.links.new(checker.outputs[0], nodes["Principled BSDF"].inputs[0])
        mesh.materials.append(material)
        return mesh

    _scatter(count, painted)


CASES: dict[Callable[[int], None], int] = {
    triangles: 400_000, instances: 100_000, objects: 5_000, meshes: 1_000, materials: 100,
}  # fmt: skip
_REPEATS = 3

type Samples = dict[str, list[float]]  # by column


def _frame(first: bool) -> tuple[float, float]:
    """Milliseconds for the whole frame, and for its export."""
    scene = bpy.context.scene
    if first:
        scene.render.engine = "MESHLET"  # assigning it frees the persistent data
    else:
        scene.camera.location.x += 0.1
    return timed(bpy.ops.render.render)[0], meshlet_renderer.last_stats()["ms"]["export"]


def _stage(build: Callable[[int], None], count: int) -> None:
    blender_scene.clear()
    build(count)
    blender_scene.add_camera(BENCHMARKS["small"], (640, 360))


def measure(build: Callable[[int], None], count: int, with_memory: bool) -> Samples:
    meshlet_renderer.register()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.use_persistent_data = True
    bpy.context.scene.meshlet.samples = 1
    _stage(build, CASES[build] // 100)
    _frame(first=True)  # loads the libraries and starts the threads
    _stage(build, count)
    cold = _frame(first=True)
    firsts = [_frame(first=True) for _ in range(_REPEATS)]
    following = [_frame(first=False) for _ in range(_REPEATS)]
    peaks = []
    if with_memory:
        tracemalloc.start()
        _frame(first=True)
        peaks.append(tracemalloc.get_traced_memory()[1] / 1e6)
    return {
        "cold export, ms": [cold[1]],
        "warm export, ms": [export for _, export in firsts],
        "memory, MB": peaks,
        "first F12, ms": [whole for whole, _ in firsts],
        "next F12, ms": [whole for whole, _ in following],
        "next export, ms": [export for _, export in following],
    }


def _in_fresh_process(case: str, count: int, with_memory: bool) -> Samples:
    command = [sys.executable, __file__, case, f"--count={count}", *["--memory"] * with_memory]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    samples: Samples = json.loads(next(it for it in output.splitlines() if it.startswith("{")))
    return samples


def _figures(rounds: list[list[Samples]], column: str) -> str:
    bests = [(min(one[column]), min(ten[column])) for one, ten in rounds if one[column]]
    small, large = np.min(bests, axis=0)
    ratios = ", ".join(f"{ten / one:.1f}" for one, ten in bests)
    return f"{small:8.1f} {large:8.1f} {large / small:5.1f}x  ({ratios})"


def compare(case: str, count: int, round_count: int) -> None:
    # Tracing memory is slow, and load does not change its result.
    rounds = [
        [_in_fresh_process(case, size, with_memory=number == 0) for size in (count, 10 * count)]
        for number in range(round_count)
    ]
    print(f"{count:,} and {10 * count:,} {case}")
    for column in rounds[0][0]:
        print(f"  {column:<16}{_figures(rounds, column)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", choices=[build.__name__ for build in CASES])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--count", type=int, help="print the samples of this one size as JSON")
    parser.add_argument("--memory", action="store_true", help="with --count, trace memory too")
    options = parser.parse_args()
    for build, count in CASES.items():
        if options.cases and build.__name__ not in options.cases:
            continue
        if options.count:
            print(json.dumps(measure(build, options.count, options.memory)), flush=True)
        else:
            compare(build.__name__, count, options.rounds)


if __name__ == "__main__":
    main()
