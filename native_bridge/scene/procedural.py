"""Scenes made without Blender, for benchmarks, calibration and tests."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry.model import Attribute, Geometry, Mesh
from ..materials import plain
from ..materials.model import Material
from .camera import Camera
from .lights import Light
from .model import Instances, Objects, Scene


def grid_triangles(rows: int, columns: int) -> NDArray[np.uint32]:
    """Two triangles for each quad of (rows + 1) by (columns + 1) vertices."""
    first = np.add.outer(np.arange(rows) * (columns + 1), np.arange(columns)).astype(np.uint32)
    corners = np.array([0, columns + 1, columns + 2, 0, columns + 2, 1], np.uint32)
    return np.add.outer(first.ravel(), corners).reshape(-1, 3)


def bumpy_sphere(quads: int) -> Mesh:
    """A smooth unit sphere with ripples, on an equal-area grid of `quads` squared about y."""
    steps = np.linspace(0.0, 1.0, quads + 1)
    theta, phi = np.arccos(1 - 2 * steps)[:, None], 2 * np.pi * steps[None, :]
    radius = 1 + 0.03 * np.sin(23 * theta) * np.sin(19 * phi)
    axes = np.sin(theta) * np.cos(phi), np.cos(theta), np.sin(theta) * np.sin(phi)
    outward = np.stack(np.broadcast_arrays(*axes), axis=-1)
    points = outward * radius[..., None]
    normals = np.cross(*np.gradient(points, axis=(1, 0))) + 1e-12 * outward
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True)
    return Mesh(
        points.reshape(-1, 3).astype(np.float32),
        grid_triangles(quads, quads)[:, [0, 2, 1]].copy(),
        normals=Attribute("POINT", normals.reshape(-1, 3).astype(np.float32)),
    )


def translations(offsets: ArrayLike, scale: ArrayLike = 1.0) -> NDArray[np.float32]:
    offsets = np.reshape(offsets, (-1, 3))
    transforms = np.empty((len(offsets), 3, 4), np.float32)
    transforms[:, :, :3] = np.eye(3) * np.reshape(scale, (-1, 1, 1))
    transforms[:, :, 3] = offsets
    return transforms


def make_scene(
    geometries: list[Geometry],
    transforms: ArrayLike | None = None,
    *,
    geometry: ArrayLike = 0,
    materials: list[Material] | None = None,
    material: ArrayLike = 0,
    lights: list[Light] | None = None,
    world: Material | None = None,
) -> Scene:
    """One object for each geometry. `geometry` and `material` are indices, for each instance.

    An instance's material slots are `materials` from its own on.
    """
    matrices = translations([0, 0, 0]) if transforms is None else np.asarray(transforms, np.float32)
    materials = materials or [plain.principled("Grey")]
    geometry, material = (
        np.broadcast_to(column, len(matrices)).astype(np.uint32) for column in (geometry, material)
    )
    return Scene(
        geometries,
        Instances(matrices, geometry, material, geometry, np.zeros(len(matrices), np.float32)),
        Objects.named([f"Object {index}" for index in range(len(geometries))]),
        materials,
        np.arange(len(materials), dtype=np.uint32),
        world or plain.world((0.0, 0.0, 0.0)),
        lights or [],
    )


def look_at(
    eye: ArrayLike,
    target: ArrayLike,
    width: int,
    height: int,
    *,
    up: ArrayLike = (0.0, 1.0, 0.0),
    half_width: float = 1 / 1.2,
    orthographic: bool = False,
    near: float = 0.1,
    far: float = 1000.0,
) -> Camera:
    """A camera with square pixels."""
    back = np.asarray(eye, np.float64) - np.asarray(target, np.float64)
    right = np.cross(np.asarray(up, np.float64), back)
    axes = np.stack([right, np.cross(back, right), back], axis=1)
    to_world = np.eye(4)
    to_world[:3, :3] = axes / np.linalg.norm(axes, axis=0)
    to_world[:3, 3] = eye
    half_height = half_width * height / width
    window = (-half_width, half_width, -half_height, half_height)
    return Camera(to_world, window, width, height, near, far, orthographic)


def pixel_camera(width: int, height: int) -> Camera:
    """World x and y are pixels, and depth is -z."""
    return Camera(np.eye(4), (0, width, 0, height), width, height, 0.0, 128.0, orthographic=True)
