"""Draws known triangles by one of the rasterizer's paths, and holds the keys against NumPy."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...geometry.meshlets.build import build_geometry
from ...geometry.model import Mesh
from ...resident.device_scene import DeviceScene
from ...scene.procedural import make_scene, pixel_camera
from ...scene.settings import Settings
from ...vulkan.device import Device
from .rasterizer import NEVER_HARDWARE, Rasterizer

_IN_HARDWARE = Settings(raster="HARDWARE", software_limit=1)
PATHS = {
    "SOFTWARE": Settings(software_limit=NEVER_HARDWARE),
    "VERTEX_PULLING": replace(_IN_HARDWARE, hardware_path="VERTEX_PULLING"),
    "MESH_SHADER": replace(_IN_HARDWARE, hardware_path="MESH_SHADER"),
}
_WIDTH, _HEIGHT = 128, 64


def covers(corners: ArrayLike, width: int, height: int) -> NDArray[np.bool_]:
    """The pixel centres inside a triangle, whose corners are multiples of 1/256 pixel.

    A centre on an edge counts if it would be inside after a hair's move along +x, then +y.
    """
    start = np.rint(np.asarray(corners, np.float64)[:, :2] * 256).astype(np.int64)
    x, y = np.arange(width) * 256 + 128, np.arange(height)[:, None] * 256 + 128
    sides = np.zeros((height, width), np.int64)
    for (x0, y0), (dx, dy) in zip(start, np.roll(start, -1, axis=0) - start, strict=True):
        side = dx * (y - y0) - dy * (x - x0)
        sides += np.sign(np.where(side, side, -dy or dx))
    return np.asarray(abs(sides) == 3)


def _triangles() -> NDArray[np.float64]:
    """Nearest first: tiny ones, larger ones, and one that must be clipped.

    Corners at half pixels put many pixel centres on edges, which tests the fill rule.
    """
    random = np.random.default_rng(0)
    sizes = np.repeat([2, 6, 20, 70], [150, 60, 12, 3])[:, None, None]
    centres = random.uniform(0, (_WIDTH, _HEIGHT), (len(sizes), 1, 2))
    flat = np.rint(2 * (centres + sizes * random.uniform(-1, 1, (len(sizes), 3, 2)))) / 2
    flat = np.concatenate([flat, [[(-40_000, 20), (40_000, 20), (0, -40_000)]]])
    return np.dstack([flat, np.linspace(-1, -100, len(flat))[:, None].repeat(3, axis=1)])


def wrong_pixels(device: Device, path: str) -> int:
    """Those that do not show their nearest triangle, in a first frame and in one with a history."""
    triangles = _triangles()
    nearest = np.full((_HEIGHT, _WIDTH), -1)
    for number in reversed(range(len(triangles))):
        nearest[covers(triangles[number], _WIDTH, _HEIGHT)] = number
    corners = np.arange(3 * len(triangles), dtype=np.uint32).reshape(-1, 3)
    mesh = Mesh(triangles.reshape(-1, 3).astype(np.float32), corners)
    wrong = 0
    with DeviceScene(device) as scene, Rasterizer(device) as raster:
        scene.update(make_scene([build_geometry(mesh)]))
        for _ in range(2):
            raster.draw(scene, pixel_camera(_WIDTH, _HEIGHT), PATHS[path], timed=False)
            ids = device.read(raster.keys, np.int32, 2 * nearest.size)[::2]  # -1 where empty
            wrong += _mismatches(ids, nearest.ravel())
    return wrong


def _mismatches(ids: NDArray[np.int32], triangles: NDArray[np.int64]) -> int:
    """Building meshlets reorders triangles, so any numbering is right that is one to one."""

    def first_alike(labels: NDArray[np.integer]) -> NDArray[np.intp]:
        _, first, label = np.unique(labels, return_index=True, return_inverse=True)
        return np.asarray(np.where(labels == -1, -1, first[label]))

    return int((first_alike(ids) != first_alike(triangles)).sum())
