"""Measures the meshlet builder, the hierarchy and the cache, and what level of detail keeps.

    ./run python tools/measure_geometry.py [FILE.obj ...]

Times are processor time, summed over threads, and the best of three. The picture is of 100
instances on a grid, seen from above at 640x360 with culling off, at 0 and 1 pixel of error.
"""

import argparse
import time
import timeit
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast

import numpy as np

from meshlet_renderer.cli.benchmarks.scenes import BENCHMARKS
from meshlet_renderer.native_bridge import devices
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometries, build_geometry
from meshlet_renderer.native_bridge.geometry.model import DEFAULT_UV, Attribute, Geometry, Mesh
from meshlet_renderer.native_bridge.geometry.on_device.deferred import DeferredGeometry
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.renderer import Renderer
from meshlet_renderer.native_bridge.scene import procedural
from meshlet_renderer.native_bridge.scene.settings import Settings


def seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=3))


def sphere() -> Mesh:
    uvs = np.indices((401, 401), np.float32).reshape(2, -1).T / 400
    return replace(procedural.bumpy_sphere(400), attributes={DEFAULT_UV: Attribute("POINT", uvs)})


def flat_shaded(path: Path) -> Mesh:
    import bpy

    bpy.ops.wm.obj_import(filepath=str(path))
    data = bpy.context.selected_objects[0].data
    positions = np.empty((len(data.vertices), 3), np.float32)
    triangles = np.empty((len(data.loop_triangles), 3), np.uint32)
    data.vertices.foreach_get("co", positions.ravel())
    data.loop_triangles.foreach_get("vertices", triangles.ravel())
    return Mesh(positions, triangles)


def meshlets_of(mesh: Mesh) -> Geometry:
    """The device builds only what is asked for."""
    return cast(DeferredGeometry, build_geometry(mesh)).on_host()


def kept(renderer: Renderer, geometry: Geometry, sphere: np.ndarray) -> tuple[float, float]:
    """The shares of the triangles and of the covered area."""
    grid = (np.indices((10, 1, 10)).reshape(3, -1).T - [4.5, 0, 4.5]) * 2.4
    transforms = procedural.translations(grid - sphere[:3] / sphere[3], 1 / sphere[3])
    scene = procedural.make_scene([geometry], transforms, materials=[plain.emissive("", (1, 1, 1))])
    camera = procedural.look_at((0, 22, 20), (0, 0, 0), 640, 360)
    settings = Settings(transparent_film=True, use_culling=False)
    full, reduced = (renderer.render(scene, camera, replace(settings, lod_error=e)) for e in (0, 1))
    counts = reduced.stats["triangles"]
    area = reduced.color[..., 3].sum() / full.color[..., 3].sum()
    return 1 - counts["culled"] / counts["total"], float(area)


def report(name: str, mesh: Mesh, renderer: Renderer, cache: GeometryCache) -> None:
    count, detail, hierarchy = len(mesh.triangles), meshlets_of(mesh), cache.hierarchy(mesh)
    building = seconds(lambda: build_hierarchy(mesh))
    triangles, area = kept(renderer, hierarchy, detail.header["sphere"][0])
    figures = [
        f"{count:,} triangles, {count / len(detail.arrays['meshlets']):.0f} a meshlet",
        f"meshlets {count / seconds(lambda: meshlets_of(mesh)) / 1e6:.1f}M/s",
        f"hierarchy {count / building / 1e6:.2f}M/s",
        f"cache {building / seconds(lambda: cache.hierarchy(mesh)):.0f}x",
        f"{detail.nbytes / count:.1f} bytes a triangle, {hierarchy.nbytes / count:.1f} with levels",
        f"keeps {triangles:.1%} of triangles and {area:.1%} of area",
    ]
    print(f"{name}: {'; '.join(figures)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    meshes = {"sphere": sphere(), "foliage": cast(Mesh, BENCHMARKS["foliage"].mesh())}
    meshes |= {path.name: flat_shaded(path) for path in parser.parse_args().files}
    with Renderer() as renderer, TemporaryDirectory() as folder:
        for name, mesh in meshes.items():
            report(name, mesh, renderer, GeometryCache(folder, 1 << 40))
    tiny = [procedural.bumpy_sphere(3)] * 10_000
    batch = seconds(lambda: build_geometries(tiny)[0].arrays)
    print(f"18 triangles, in a batch: {batch * 100:.0f} us a mesh")
    devices.close_shared()


if __name__ == "__main__":
    main()
