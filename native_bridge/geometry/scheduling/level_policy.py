"""Which meshes get a level-of-detail hierarchy, and how much memory each may take."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..hierarchy.build import build_hierarchy
from ..model import GEOMETRY_SHARE, Geometry, Mesh
from ..poses.frozen import frozen
from ..storage.cache import GeometryCache
from ..workers import check_cancelled
from .mesh_store import StoredMesh

_ONE_MESHLET = 128
_CACHED_TRIANGLES = 2_000  # a smaller hierarchy builds about as fast as its file opens
# Below these, a viewport draws full detail at once. Both count every instance.
_SLOW_MESH_TRIANGLES = 20_000
_SLOW_SCENE_TRIANGLES = 500_000
_ON_EVERY_DEVICE = 256 << 20


class Policy(NamedTuple):
    final: bool = False
    uses_lod: bool = False
    memory_budget: int = 0  # 0 is the device's
    cache_dir: Path = Path()
    cache_size: int = 0
    device_budget: Callable[[], int] = int  # asked late, since it opens the device


class Usage(NamedTuple):
    instances: int
    editing: bool


def worth_levels(usage: dict[StoredMesh, Usage], policy: Policy) -> set[StoredMesh]:
    if not policy.uses_lod:
        return set()
    sizes = {shape: len(shape.content.mesh.triangles) for shape in usage}
    large = {shape for shape, size in sizes.items() if size > _ONE_MESHLET}
    if policy.final:
        return large
    costs = {shape: size * usage[shape].instances for shape, size in sizes.items()}
    if sum(costs.values()) < _SLOW_SCENE_TRIANGLES:
        return set()
    return {it for it in large if costs[it] >= _SLOW_MESH_TRIANGLES and not usage[it].editing}


def hierarchies(meshes: list[Mesh], cache: GeometryCache, built: list[int]) -> list[Geometry]:
    """For a worker. It adds the index of each mesh that the cache lacked to `built`."""
    found = []
    for index, mesh in enumerate(map(frozen, meshes)):
        check_cancelled()
        if len(mesh.triangles) >= _CACHED_TRIANGLES:
            found.append(cache.hierarchy(mesh, partial(built.append, index)))
        else:
            found.append(build_hierarchy(mesh))
            built.append(index)
    return found


def size_cap(sizes: Iterable[int], policy: Policy) -> float:
    """The most bytes that any one geometry may keep, for all to fit. The largest give way first."""
    ordered = np.sort(np.fromiter(sizes, np.int64))
    total = int(ordered.sum())
    if policy.final or not (policy.memory_budget or total > _ON_EVERY_DEVICE):
        return math.inf
    room = GEOMETRY_SHARE * (policy.memory_budget or policy.device_budget())
    if total <= room:
        return math.inf
    caps = (room - (ordered.cumsum() - ordered)) / np.arange(len(ordered), 0, -1)
    cap = max(float(caps[np.argmax(caps < ordered)]), 1.0)
    # In steps, so that edits rarely move it.
    return float(2 ** (math.floor(2 * math.log2(cap)) / 2))
