"""Times F12 on scenes of one size and of ten times that, to show how the export scales.

    ./run python tools/measure_export.py [CASE...]

`export` is reading the scene and building its meshlets, `memory` the peak that Python and NumPy
hold meanwhile, `first` the whole first frame, and `next` a second with persistent data.
The first two times are the best of three.
"""

import argparse
import tracemalloc
from collections.abc import Callable
from dataclasses import replace

import bpy
import numpy as np

import meshlet_renderer
from meshlet_renderer.cli.benchmarks import blender_scene
from meshlet_renderer.cli.benchmarks.scenes import BENCHMARKS
from meshlet_renderer.cli.benchmarks.timing import timed
from meshlet_renderer.native_bridge.procedural import bumpy_sphere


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


CASES = {triangles: 400_000, instances: 100_000, objects: 5_000, meshes: 1_000, materials: 100}


def _first_frame() -> float:
    bpy.context.scene.render.engine = "MESHLET"  # assigning it frees the persistent data
    return timed(bpy.ops.render.render)[0]


def measure(build: Callable[[int], None], count: int) -> str:
    blender_scene.clear()
    build(count)
    blender_scene.add_camera(BENCHMARKS["small"], (640, 360))
    _first_frame()  # compiles what shaders it needs
    firsts, exports = [], []
    for _ in range(3):
        firsts.append(_first_frame())
        exports.append(meshlet_renderer.last_stats()["ms"]["export"])
    bpy.context.scene.camera.location.x += 0.1
    following = timed(bpy.ops.render.render)[0]
    tracemalloc.start()
    _first_frame()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return (
        f"{count:>10,} {build.__name__:<10} export {min(exports):7.1f} ms  "
        f"memory {peak / 1e6:6.1f} MB  first {min(firsts):6.0f} ms  next {following:5.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", choices=[build.__name__ for build in CASES])
    chosen = parser.parse_args().cases
    meshlet_renderer.register()
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    bpy.context.scene.render.use_persistent_data = True
    bpy.context.scene.meshlet.samples = 1
    for build, count in CASES.items():
        if not chosen or build.__name__ in chosen:
            for size in count, 10 * count:
                print(measure(build, size), flush=True)


if __name__ == "__main__":
    main()
