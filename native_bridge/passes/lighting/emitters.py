"""Glowing meshes, cut into patches for the light tree.

What is left out still gives its light, to the paths that happen to meet it, and so with more noise.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geometry.meshlets import topology
from ...geometry.model import MAX_TRIANGLES, TRIANGLES, Floats, Geometry, Records
from ...geometry.partition import tree_order
from ...geometry.storage.page_file import PagedGeometry
from ...layout import struct
from ...resident.device_scene import DeviceScene
from ...scene.model import Scene

MAX_PATCHES = 1 << 16
_MESH_PATCHES = 1 << 10
_MESH_MESHLETS = 1 << 12


@dataclass(frozen=True, eq=False)
class Emitters:
    patches: Records  # of Emitter
    spheres: Floats  # in the world
    powers: Floats
    triangles: Records  # of EmitterTriangle
    patch_areas: Floats  # see LightingState


class _Patches(NamedTuple):
    """One material slot of one geometry, in object space."""

    triangles: Records
    starts: NDArray[np.intp]  # of each patch
    centres: NDArray[np.float64]
    reaches: NDArray[np.float64]  # half the size of its box
    areas: NDArray[np.float64]  # as seen along each axis


class EmitterFinder:
    def __init__(self) -> None:
        self._cuts: dict[tuple[Geometry, int, int], _Patches | None] = {}
        self._versions: object = None  # of the instances and the materials, which say what glows
        self._radiances: Floats = np.zeros((0, 3), np.float32)  # of each slot
        self._groups: list[tuple[NDArray[np.intp], list[int]]] = []
        self._shapes: object = None  # the geometries and the transforms of what glows
        self._emitters: Emitters | None = None

    def find(self, resident: DeviceScene) -> Emitters | None:
        """The same object, for as long as nothing that glows has changed."""
        scene, instances = resident.scene, resident.scene.instances
        if self._versions != (
            versions := (resident.versions.instances, resident.versions.materials)
        ):
            radiances = np.array([material.glow for material in scene.materials], np.float32)
            self._radiances = radiances.reshape(-1, 3)[scene.slots]
            self._groups = _glowing_groups(resident, self._radiances.any(axis=1))
            self._versions, self._shapes = versions, None
        shapes = [
            (scene.geometries[instances.geometry[rows[0]]], instances.transforms[rows].tobytes())
            for rows, _ in self._groups
        ]
        if shapes != self._shapes:
            self._emitters, self._shapes = self._cut_and_place(scene), shapes
        return self._emitters

    def _cut_and_place(self, scene: Scene) -> Emitters | None:
        known, self._cuts = self._cuts, {}
        radiances, geometries = self._radiances, scene.instances.geometry
        groups = [it for it in self._groups if _is_cuttable(scene.geometries[geometries[it[0][0]]])]
        if not groups:
            return None
        most = MAX_PATCHES // sum(len(rows) * len(slots) for rows, slots in groups)
        most = min(1 << max(most.bit_length() - 1, 0), _MESH_PATCHES)
        parts, firsts, tables, total = [], {}, [], 0
        for rows, slots in groups:
            row: int = rows.item(0)
            number: int = scene.instances.geometry.item(row)
            first_slot: int = scene.instances.first_slot.item(row)
            geometry = scene.geometries[number]
            keys = [(geometry, slot, most) for slot in slots]
            for key in keys:
                if key not in self._cuts:
                    self._cuts[key] = known[key] if key in known else _cut(*key)
            for key in keys:
                if (cut := self._cuts[key]) is None:
                    continue
                if key not in firsts:
                    firsts[key], total = total, total + len(cut.triangles)
                    tables.append(cut.triangles)
                radiance = radiances[first_slot + key[1]]
                parts.append(_placed(scene, rows, cut, radiance, firsts[key]))
        if not parts:
            return None
        patches, spheres, areas = map(np.concatenate, zip(*parts, strict=True))
        count = len(scene.instances)
        sums = np.bincount(patches["instance"], areas, count)
        means = sums / np.maximum(np.bincount(patches["instance"], minlength=count), 1)
        powers = (0.5 * areas * np.abs(patches["radiance"]).max(axis=1)).astype(np.float32)
        return Emitters(patches, spheres, powers, np.concatenate(tables), means.astype(np.float32))


def _glowing_groups(
    resident: DeviceScene, glows: NDArray[np.bool_]
) -> list[tuple[NDArray[np.intp], list[int]]]:
    """Instances that share a geometry and materials, and the slots of theirs that glow."""
    if not glows.any():
        return []
    instances, before = resident.scene.instances, np.concatenate([[0], np.cumsum(glows)])
    ends = instances.first_slot + resident.slot_counts[instances.geometry]
    rows = np.flatnonzero(before[ends] > before[instances.first_slot])[:MAX_PATCHES]
    kinds = instances.geometry[rows].astype(np.int64) << 32 | instances.first_slot[rows]
    order = np.argsort(kinds, kind="stable")
    groups = np.split(rows[order], np.flatnonzero(np.diff(kinds[order])) + 1) if len(rows) else []
    found: list[tuple[NDArray[np.intp], list[int]]] = []
    for group in groups:
        row: int = group.item(0)
        start: int = instances.first_slot.item(row)
        end: int = ends.item(row)
        slots: NDArray[np.intp] = np.flatnonzero(glows[start:end])
        found.append((group, slots.tolist()))
    return found


def _is_cuttable(geometry: Geometry) -> bool:
    is_at_hand = geometry.kind == TRIANGLES and not isinstance(geometry, PagedGeometry)
    return is_at_hand and bool(0 < geometry.header["detailCount"][0] <= _MESH_MESHLETS)


def _cut(geometry: Geometry, slot: int, most: int) -> _Patches | None:
    count: int = geometry.header["detailCount"][0]
    meshlets = geometry.arrays["meshlets"][:count]
    numbers = np.flatnonzero(meshlets["counts"] >> 16 == slot)
    rows, places, corners = topology.triangle_corners(meshlets[numbers], geometry)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    areas, low, high = np.linalg.norm(normals, axis=1), corners.min(axis=1), corners.max(axis=1)
    # Sorting by place first makes the order the same however the meshlets were cut.
    order = np.lexsort(corners.sum(axis=1).T)
    order = order[areas[order] > 0]
    if not len(order):
        return None
    spheres = np.pad((low + high)[order] / 2, ((0, 0), (0, 1))).astype(np.float32)
    size = max(1 << ((len(order) - 1) // most).bit_length(), 2)
    order = order[tree_order(spheres, size)]
    starts, patch = np.arange(0, len(order), size), np.arange(len(order)) // size
    shares = areas[order] / np.add.reduceat(areas[order], starts)[patch]
    triangles = np.zeros(len(order), struct("EmitterTriangle"))
    triangles["primitive"] = numbers[rows[order]] * MAX_TRIANGLES + places[order]
    triangles["before"], triangles["share"] = np.cumsum(shares) - shares - patch, shares
    low, high = np.minimum.reduceat(low[order], starts), np.maximum.reduceat(high[order], starts)
    seen = np.add.reduceat(np.abs(normals[order]), starts)
    return _Patches(triangles, starts, (low + high) / 2, (high - low) / 2, seen)


def _placed(
    scene: Scene, rows: NDArray[np.intp], cut: _Patches, radiance: Floats, first: int
) -> tuple[Records, Floats, NDArray[np.float64]]:
    """The Emitters of these instances, their spheres and their areas."""
    transforms = scene.instances.transforms[rows].astype(np.float64)
    axes = transforms[:, :, :3].swapaxes(1, 2)
    patches = np.zeros((len(rows), len(cut.starts)), struct("Emitter"))
    patches["radiance"], patches["instance"] = radiance, rows[:, None]
    patches["first"] = first + cut.starts
    patches["last"] = first + np.append(cut.starts[1:], len(cut.triangles)) - 1
    centres = cut.centres @ axes + transforms[:, None, :, 3]
    radii = np.sqrt(cut.reaches**2 @ (axes**2).sum(axis=2, keepdims=True))
    stretches = (np.cross(axes[:, [1, 2, 0]], axes[:, [2, 0, 1]]) ** 2).sum(axis=2, keepdims=True)
    spheres = np.concatenate([centres, radii], axis=2).reshape(-1, 4).astype(np.float32)
    return patches.ravel(), spheres, np.sqrt(cut.areas**2 @ stretches).ravel()
