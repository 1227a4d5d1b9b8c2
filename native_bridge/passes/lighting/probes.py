"""A few points on a scene's surfaces, at which the host can judge its light."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...geometry.model import Geometry
from ...resident.device_scene import DeviceScene
from ...scene.model import SEEN_BY_CAMERA
from .bounds import Floats
from .extents import extents

COUNT = 512
_AROUND = 8  # how far from a lamp's foot a probe may lie, in the lamp's heights
# Fixed, so that the same scene always has the same probes.
_RANDOM = np.random.default_rng(0).random((8, COUNT))
_DITHER = np.random.default_rng(1).random(1 << 16, np.float32)

_samples: WeakKeyDictionary[Geometry, NDArray[np.float32]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Probes:
    points: Floats  # (n, 3)
    normals: Floats  # unit, toward either side


def place_probes(scene: DeviceScene, lamps: Floats) -> Probes:
    """About COUNT of them, mostly around these positions. An edit moves few."""
    rows, draws = _share_out(_importance(scene, lamps))
    instances = scene.scene.instances
    corners, numbers = np.empty((len(rows), 3, 3)), instances.geometry[rows]
    for number in np.unique(numbers).tolist():
        own = numbers == number
        corners[own] = _sample(scene.scene.geometries[number])[draws[own]]
    transforms = instances.transforms[rows].astype(float)
    corners = corners @ transforms[:, :, :3].mT + transforms[:, None, :, 3]
    return _on_triangles(corners, draws, lamps)


def _importance(scene: DeviceScene, lamps: Floats) -> NDArray[np.float32]:
    """Of each instance: about the area that it has near the lamps."""
    boxes = extents(scene)
    low, high = (it.astype(np.float32)[:, None] for it in (lamps.min(axis=0), lamps.max(axis=0)))
    field = max((high - low).max(), 1e-4 * boxes.sizes.max(initial=1e-20))
    gaps = np.maximum(boxes.low - high, low - boxes.high).max(axis=0, initial=0)
    distances = 1 + gaps / field
    angles = np.minimum(2 * boxes.sizes / field / distances, 1)
    weights: NDArray[np.float32] = angles**2 / distances**3
    seen = (scene.scene.objects.flags & SEEN_BY_CAMERA).astype(np.bool_)
    return np.where(seen.take(scene.scene.instances.owner), np.nan_to_num(weights), np.float32(0))


def _share_out(weights: NDArray[np.float32]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each probe's instance and its column of _RANDOM, which hardly depend on other instances."""
    dither = np.resize(_DITHER, len(weights))
    counts = (weights / max(float(weights.sum()), 1e-30) * COUNT + dither).astype(np.intp)
    rows = np.repeat(np.arange(len(weights)), counts)
    return rows, (np.arange(len(rows)) - np.searchsorted(rows, rows) + 97 * rows) % COUNT


def _on_triangles(corners: Floats, draws: NDArray[np.intp], lamps: Floats) -> Probes:
    """Half lie around the foot of a lamp, or on wide ground all would miss the light."""
    edges = corners[:, 1:] - corners[:, :1]
    normals = np.cross(edges[:, 0], edges[:, 1])
    areas = np.linalg.norm(normals, axis=1, keepdims=True)
    kept = areas[:, 0] > 0
    first, edges, normals = corners[kept, 0], edges[kept], normals[kept] / areas[kept]
    _, u, v, which, coin, *direction = _RANDOM[:, draws[kept], None]
    anywhere = np.where(u + v > 1, 1 - np.hstack([u, v]), np.hstack([u, v]))

    target = lamps[(which[:, 0] * len(lamps)).astype(int)] - first
    height = (target * normals).sum(axis=1, keepdims=True)
    target += _AROUND * height * u * (2 * np.hstack(direction) - 1)
    duals = np.cross(edges[:, ::-1] * [[1], [-1]], (normals / areas[kept])[:, None])
    toward = np.einsum("nij,nj->ni", duals, target).clip(0)
    toward /= np.maximum(toward.sum(axis=1, keepdims=True), 1)
    weights = np.where(coin < 0.5, toward, anywhere)
    return Probes(first + np.einsum("ni,nij->nj", weights, edges), normals)


def _sample(geometry: Geometry) -> NDArray[np.float32]:
    """The corners of COUNT triangles, from meshlets picked by their area. See triangleBytes."""
    if (corners := _samples.get(geometry)) is None:
        meshlets = geometry.arrays["meshlets"][: geometry.header["detailCount"][0]]
        ends = np.cumsum(meshlets["sphere"][:, 3].astype(float) ** 2)
        chosen = meshlets[np.searchsorted(ends[:-1], _RANDOM[0] * ends[-1])]
        starts, counts = chosen["topology"].astype(np.intp), chosen["counts"].astype(np.intp)
        triangles = np.arange(COUNT) % (counts >> 8 & 0xFF)
        first_bytes = 4 * (starts + (counts & 0xFF)) + 3 * triangles
        topology = geometry.arrays["topology"]
        local = topology.view(np.uint8)[first_bytes[:, None] + np.arange(3)] & 0x7F
        positions = geometry.arrays["positions"].reshape(-1, 3)
        corners = _samples[geometry] = positions[topology[starts[:, None] + local]]
    return corners
