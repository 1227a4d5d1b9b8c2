"""Warnings about the scene, each naming its object or material."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ...native_bridge.geometry.model import Geometry
from ...native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ...native_bridge.geometry.scheduling.scheduler import Scheduler
from ...native_bridge.scene.model import Scene
from .instances.instance_table import InstanceTable
from .instances.object_cache import CachedObject
from .instances.transforms import drawable, from_packed

_MOST = 100


def list_problems(
    scene: Scene,
    rows: InstanceTable,
    records: Iterable[CachedObject],
    scheduler: Scheduler,
    others: Iterable[str],
) -> list[str]:
    records = list(records)
    found = [
        *others,
        *(f"{it.name}: {text}" for it in records if it.problems for text in it.problems),
        *_of_settings(rows, records),
        *_of_geometries(rows, scheduler.geometries),
        *_of_transforms(rows),
        *(f"Material '{it.name}': {text}" for it in scene.materials for text in it.problems),
        *(f"World '{scene.world.name}': {text}" for text in scene.world.problems),
    ]
    distinct = sorted(set(found))
    rest = [f"And {len(distinct) - _MOST:,} more"] if len(distinct) > _MOST else []
    return distinct[:_MOST] + rest


def lost_files(
    records: Iterable[CachedObject], geometries: Mapping[StoredMesh, Geometry]
) -> Iterator[str]:
    """Why a linked file is not drawn at all, for each that is not."""
    for record in records:
        if record.settings and record.settings.link:
            built = [geometries[shape] for shape in record.shapes if shape in geometries]
            if not any(geometry.triangle_count for geometry in built):
                reasons = (*record.problems, *(text for it in built for text in it.problems))
                yield from (f"{record.name}: {text}" for text in reasons[:1])


def _of_settings(rows: InstanceTable, records: list[CachedObject]) -> Iterator[str]:
    faulty = {
        it: it.settings.differences for it in records if it.settings and it.settings.differences
    }
    if faulty:  # linked duplicates share a record that has no name
        named = [(it.name, it) for it in faulty if it.name]
        named += [(root.own_name, root.record) for root in rows.roots]
        yield from (f"{name}: {text}" for name, it in named for text in faulty.get(it, ()))


def _of_geometries(rows: InstanceTable, geometries: dict[StoredMesh, Geometry]) -> Iterator[str]:
    faulty: dict[object, tuple[str, ...]] = {
        shape: geometry.problems for shape, geometry in geometries.items() if geometry.problems
    }
    if faulty:
        named = [(part.name, part.content) for part in rows.parts if part.name]
        named += [(it.own_name, it.record.shapes[0]) for it in rows.roots if not it.record.name]
        yield from (f"{name}: {text}" for name, shape in named for text in faulty.get(shape, ()))


def _of_transforms(rows: InstanceTable) -> Iterator[str]:
    skipped = np.flatnonzero(~rows.drawable)
    roots = rows.roots_of(skipped)
    broken = ~np.isfinite(rows.transforms[skipped]).all(axis=(1, 2))
    for index in np.unique(roots[broken]):
        yield f"{rows.roots[index].name}: what has a NaN or infinite transform is not drawn"
    # Scaling instances to nothing is a common way to hide them, so only objects are named.
    for index in np.unique(roots[~broken]):
        root = rows.roots[index]
        if not root.record.is_lamp and not drawable(from_packed([root.matrix]))[0]:
            yield f"{root.name}: has a zero scale, and is not drawn"
