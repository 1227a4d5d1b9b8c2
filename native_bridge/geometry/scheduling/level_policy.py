"""Which meshes get a level-of-detail hierarchy, and which of them go into pages."""

import logging
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..hierarchy.build import build_hierarchy, is_chunked, write_hierarchy
from ..hierarchy.chunks import Output
from ..model import CURVES, GEOMETRY_SHARE, Geometry, Mesh, Rounds
from ..poses.frozen import frozen
from ..poses.model import DeformingMesh
from ..storage.cache import GeometryCache, content_key
from ..storage.pages import paginate
from ..workers import check_cancelled
from .mesh_store import StoredMesh

_ONE_MESHLET = 128
_CACHED_TRIANGLES = 2_000  # a smaller hierarchy builds about as fast as its file opens
# Below these, a viewport draws full detail at once. Both count every instance.
_SLOW_MESH_TRIANGLES = 20_000
_SLOW_SCENE_TRIANGLES = 500_000
_ON_EVERY_DEVICE = 256 << 20
_log = logging.getLogger(__name__)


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


def worth_pages(sizes: dict[StoredMesh, int], policy: Policy) -> set[StoredMesh]:
    """The largest meshes, where not all fit the memory budget."""
    ordered = np.sort(np.fromiter(sizes.values(), np.int64))
    total = int(ordered.sum())
    if not (policy.memory_budget or total > _ON_EVERY_DEVICE):
        return set()
    room = GEOMETRY_SHARE * (policy.memory_budget or policy.device_budget())
    if total <= room:
        return set()
    # The most bytes that any one may keep, for all to fit
    caps = (room - (ordered.cumsum() - ordered)) / np.arange(len(ordered), 0, -1)
    cap = max(float(caps[np.argmax(caps < ordered)]), 1.0)
    cap = 2 ** (math.floor(2 * math.log2(cap)) / 2)  # in steps, so that edits rarely move it
    return {it for it, size in sizes.items() if size > cap and _can_be_paged(it, policy)}


def paged(mesh: Mesh, built: Geometry, cache: GeometryCache, news: list[int]) -> list[Geometry]:
    """For a worker. `built` is the best there is of the mesh, and stays if the disk is full."""
    if not built.triangle_count:
        return [built]
    if isinstance(mesh, Rounds):  # their levels are never cached
        key, cache = "points", GeometryCache(cache.directory, 0)
    elif found := cache.open_pages(key := content_key(mesh := frozen(mesh))):
        return [found]
    try:
        with cache.write_pages(key) as writer:
            if isinstance(mesh, Rounds) or built.header["levelCount"][0] > 1:
                writer.add(paginate(built))
            elif is_chunked(mesh):
                write_hierarchy(mesh, Output(paginate, writer))
            else:
                writer.add(paginate(build_hierarchy(mesh)))
            news.append(0)
            return [writer.finish(built.problems)]
    except OSError as error:
        _log.warning("Could not write the pages of a mesh: %s", error)
        return [built]


def _can_be_paged(shape: StoredMesh, policy: Policy) -> bool:
    """Curves share their control points between levels, and a pose lasts for one frame."""
    mesh = shape.content.mesh
    if isinstance(mesh, Rounds):
        return mesh.kind != CURVES and len(mesh.positions) >= _CACHED_TRIANGLES
    is_pose = policy.final and isinstance(mesh, DeformingMesh)
    return len(mesh.triangles) >= _CACHED_TRIANGLES and not is_pose
