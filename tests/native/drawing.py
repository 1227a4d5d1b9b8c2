"""Small scenes for the rasterizer's tests."""

from dataclasses import replace

import numpy as np

from meshlet_renderer.native_bridge.geometry.meshlets.build import build_geometry
from meshlet_renderer.native_bridge.geometry.model import Mesh
from meshlet_renderer.native_bridge.materials import plain
from meshlet_renderer.native_bridge.passes.visibility.path_check import covers as covers
from meshlet_renderer.native_bridge.passes.visibility.rasterizer import NEVER_HARDWARE
from meshlet_renderer.native_bridge.scene.procedural import bumpy_sphere, make_scene, translations
from meshlet_renderer.native_bridge.scene.procedural import pixel_camera as pixel_camera
from meshlet_renderer.native_bridge.scene.settings import Settings

UNLIT = Settings(use_shadows=False, use_ambient_occlusion=False, transparent_film=True)
PATHS = {
    "auto": UNLIT,
    "software": replace(UNLIT, raster="SOFTWARE"),
    "software-clipping": replace(UNLIT, software_limit=NEVER_HARDWARE),
    "vertex-pulling": replace(UNLIT, raster="HARDWARE", hardware_path="VERTEX_PULLING"),
    "mesh-shader": replace(UNLIT, raster="HARDWARE", hardware_path="MESH_SHADER"),
    "split-at-6": replace(UNLIT, software_limit=6, hardware_path="MESH_SHADER"),
    "split-at-400": replace(UNLIT, software_limit=400, hardware_path="VERTEX_PULLING"),
}


def mesh_of(points, triangles=None, **fields):
    points = np.asarray(points, np.float32).reshape(-1, 3)
    triangles = np.arange(len(points)) if triangles is None else triangles
    return Mesh(points, np.asarray(triangles, np.uint32).reshape(-1, 3), **fields)


def square(size=1.0):
    corners = [(0, 0, 0), (size, 0, 0), (size, size, 0), (0, size, 0)]
    return build_geometry(mesh_of(corners, [0, 1, 2, 0, 2, 3]))


def sphere_rows(rows=10, quads=60, **fields):
    """Rows of touching spheres, one behind another, in front of a camera that looks along +z."""
    offsets = [
        (1.5 * x, 1.5 * y, 6 + 2 * z) for z in range(rows) for x in (-1, 0, 1) for y in (0, 1)
    ]
    fields.setdefault("materials", [plain.emissive("White", (1, 1, 1))])
    return make_scene([build_geometry(bumpy_sphere(quads))], translations(offsets), **fields)


def assert_counts_add_up(stats):
    for name in ("instances", "meshlets", "triangles", "points", "segments", "splats"):
        parts = {key: count for key, count in stats[name].items() if key != "total"}
        assert min(parts.values()) >= 0, stats[name]
        assert sum(parts.values()) == stats[name]["total"], stats[name]
    assert sum(stats["culled_triangles"].values()) == stats["triangles"]["culled"]
