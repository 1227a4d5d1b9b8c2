"""Boxes around what casts shadows, to fit shadow maps to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...geometry.model import Geometry
from ...resident.device_scene import DeviceScene
from ...scene.model import CASTS_SHADOW, Scene
from .extents import extents

Floats = NDArray[np.float64]

MAX_BOXES = 128  # the smaller instances beyond these share one box
_EXACT_VERTICES = 1 << 16  # larger meshes are bounded by their meshlets' spheres
_FLAT = 1e-4  # thickness over width

_shapes: WeakKeyDictionary[Geometry, Floats] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Boxes:
    """Each thing lies within both its box and its sphere."""

    centers: Floats  # (n, 3)
    half_axes: Floats  # (n, 3, 3), a column each
    radii: Floats

    @cached_property
    def sphere(self) -> tuple[list[float], float]:
        """A centre and a radius that hold them all."""
        center = self.centers.mean(axis=0)
        reach = np.minimum(np.linalg.norm(self.half_axes, axis=1).sum(axis=1), self.radii)
        return center.tolist(), float((np.linalg.norm(self.centers - center, axis=1) + reach).max())

    def along(self, axes: Floats, origin: Floats) -> tuple[Floats, Floats]:
        """The least and the greatest coordinates of each thing, on the rows of `axes`."""
        middle = (self.centers - origin) @ axes.T
        reach = np.minimum(np.abs(axes @ self.half_axes).sum(axis=2), self.radii[:, None])
        return middle - reach, middle + reach


@dataclass(frozen=True, eq=False)
class Floor:
    """The largest flat instance that casts shadows, whichever way it faces."""

    instance: int
    center: Floats
    half_axes: Floats  # (2, 3)
    solid: bool  # it fills its rectangle, and lets no light through


@dataclass(frozen=True, eq=False)
class Bounds:
    """A floor cannot shadow itself, so maps need only cover the rest, however wide it is."""

    things: Boxes
    floor: Floor | None


def caster_bounds(scene: DeviceScene) -> Bounds | None:
    """None where nothing can cast a shadow on anything."""
    instances, floor = scene.scene.instances, find_floor(scene)
    # A floor may shadow anything, whether that casts shadows or not.
    kept = np.arange(len(instances)) != floor.instance if floor else _casters(scene.scene)
    if not kept.any():
        return None
    rows = _largest(scene, kept)
    things = _boxes(scene.scene, rows, _shape)
    kept[rows] = False
    if kept.any():
        low, high = _enclose(scene, kept)
        things = Boxes(
            np.vstack([things.centers, (low + high) / 2]),
            np.vstack([things.half_axes, np.diag(high - low)[None] / 2]),
            np.append(things.radii, np.inf),
        )
    return Bounds(things, floor)


def same_bounds(old: Bounds | None, new: Bounds | None) -> bool:
    def numbers(bounds: Bounds) -> list[bytes]:
        things, floor = bounds.things, bounds.floor
        arrays = [things.centers, things.half_axes, things.radii]
        return [it.tobytes() for it in arrays + ([floor.center, floor.half_axes] if floor else [])]

    return old is not None and new is not None and numbers(old) == numbers(new)


def find_floor(scene: DeviceScene) -> Floor | None:
    instances = scene.scene.instances
    for row in _largest(scene, _casters(scene.scene)).tolist():
        geometry = scene.scene.geometries[instances.geometry[row]]
        shape, transform = _shape(geometry), instances.transforms[row].astype(float)
        if shape[3:6].min() > _FLAT * shape[6]:
            continue
        wide = shape[3:6].argsort()[1:]
        edges = (transform[:, :3] * shape[3:6]).T[wide]
        slots = scene.scene.slots[instances.first_slot[row] :][: geometry.slot_count]
        materials = [scene.scene.materials[index] for index in slots]
        opaque = all(it.coverage == "OPAQUE" and it.shadow_opacity == 1 for it in materials)
        solid = opaque and bool(np.cross(*edges).any()) and _fills_box(geometry, wide)
        return Floor(row, transform @ np.append(shape[:3], 1), edges, solid)
    return None


def _fills_box(geometry: Geometry, axes: NDArray[np.intp]) -> bool:
    """By Euler's formula: a hole or a notch would leave fewer triangles for these vertices."""
    points, shape = geometry.detail_positions, _shape(geometry)
    if len(points) > _EXACT_VERTICES:
        return False
    on_edge = np.abs(points[:, axes] - shape[axes]) >= (1 - _FLAT) * shape[3 + axes]
    whole = 2 * len(points) - on_edge.any(axis=1).sum() - 2
    return bool(on_edge.all(axis=1).sum() == 4 and geometry.triangle_count == whole)


def _casters(scene: Scene) -> NDArray[np.bool_]:
    return (scene.objects.flags & CASTS_SHADOW).astype(np.bool_).take(scene.instances.owner)


def _largest(scene: DeviceScene, among: NDArray[np.bool_]) -> NDArray[np.intp]:
    """At most MAX_BOXES instances, the largest first."""
    sizes = extents(scene).sizes
    rows: NDArray[np.intp] = np.flatnonzero(among)
    if len(rows) > MAX_BOXES:
        own = sizes.take(rows)
        rows = rows[own > np.partition(own, -MAX_BOXES - 1)[-MAX_BOXES - 1]]
    order: NDArray[np.intp] = np.argsort(-sizes[rows], kind="stable")
    return rows[order]


def instance_spheres(scene: Scene, rows: NDArray[np.intp]) -> Floats:
    """Centres and radii in the world, which hold every level of detail."""
    boxes = _boxes(scene, rows, _sphere_shape)
    return np.column_stack([boxes.centers, boxes.radii])


def _boxes(scene: Scene, rows: NDArray[np.intp], shape: Callable[[Geometry], Floats]) -> Boxes:
    """`shape` gives seven numbers, as _shape() does."""
    geometries = [scene.geometries[index] for index in scene.instances.geometry[rows]]
    shapes = np.array([shape(geometry) for geometry in geometries], float).reshape(-1, 7)
    transforms = scene.instances.transforms[rows].astype(float)
    linear = transforms[:, :, :3]
    return Boxes(
        np.einsum("nij,nj->ni", linear, shapes[:, :3]) + transforms[:, :, 3],
        linear * shapes[:, None, 3:6],
        shapes[:, 6] * np.linalg.norm(linear, 2, axis=(1, 2)),
    )


def _enclose(scene: DeviceScene, kept: NDArray[np.bool_]) -> tuple[Floats, Floats]:
    """The corners of a box around these instances' spheres, which seldom follows their moves."""
    boxes = extents(scene)
    low = boxes.low.min(axis=1, where=kept, initial=np.inf).astype(float)
    high = boxes.high.max(axis=1, where=kept, initial=-np.inf).astype(float)
    step = np.ldexp(1 / 128, np.frexp(high - low)[1] - 1)
    return np.floor(low / step) * step, np.ceil(high / step) * step


def _shape(geometry: Geometry) -> Floats:
    """A box's centre and half size, and the radius of a sphere about that centre."""
    if (shape := _shapes.get(geometry)) is None:
        points, radii = geometry.detail_positions, np.zeros(1, np.float32)
        if len(points) > _EXACT_VERTICES:
            spheres = geometry.arrays["meshlets"]["sphere"][: geometry.header["detailCount"][0]]
            points, radii = spheres[:, :3], spheres[:, 3]
        points = np.ascontiguousarray(points.T, float)
        low, high = (points - radii).min(axis=1), (points + radii).max(axis=1)
        center = (low + high) / 2
        radius = (np.linalg.norm(points - center[:, None], axis=0) + radii).max()
        shape = _shapes[geometry] = np.concatenate([center, high - center, [radius]])
    return shape


def _sphere_shape(geometry: Geometry) -> Floats:
    *center, radius = geometry.header["sphere"][0].tolist()
    return np.array([*center, radius, radius, radius, radius])
