"""Finds what holds a medium in a scene."""

from typing import NamedTuple

import numpy as np

from ...errors import LimitError
from ...geometry.model import NONE, TRIANGLES, Geometry, Indices
from ...materials.model import Material
from ...resident.device_scene import DeviceScene
from ...scene.grids import Grids
from ...scene.model import ALL_RAYS, CASTS_SHADOW, VOLUME_RAYS_SHIFT, Scene

MAX_VOLUMES = 65536
_IDENTITY = np.eye(3, 4, dtype=np.float32).tobytes()


class Source(NamedTuple):
    """All that a volume is made from."""

    medium: Material
    seen_by: int
    instance: int = NONE  # for the world
    transform: bytes = _IDENTITY
    geometry: Geometry | None = None
    slot: int = 0
    grids: Grids | None = None


def find_sources(resident: DeviceScene) -> list[Source]:
    scene = resident.scene
    instances, sources = scene.instances, []
    for row in _filled_instances(scene, resident.slot_counts):
        geometry, grids = scene.geometries[instances.geometry[row]], scene.grids.get(row)
        flags = int(scene.objects.flags[instances.owner[row]]) >> VOLUME_RAYS_SHIFT * bool(grids)
        transform = instances.transforms[row].astype(np.float32).tobytes()
        first = int(instances.first_slot[row])
        for slot, index in enumerate(scene.slots[first : first + geometry.slot_count].tolist()):
            material = scene.materials[index]
            medium = material.grid_volume if grids else material.volume
            if medium and geometry.kind == TRIANGLES and flags & ALL_RAYS:
                seen_by = _seen_by(medium, flags)
                sources.append(Source(medium, seen_by, row, transform, geometry, slot, grids))
    if air := scene.world.volume:
        sources.append(Source(air, _seen_by(air, ALL_RAYS)))
    return sources


def _seen_by(medium: Material, flags: int) -> int:
    """Light Path may empty it for shadows."""
    return flags & ALL_RAYS & ~(CASTS_SHADOW * (not medium.shadow_opacity))


def _filled_instances(scene: Scene, slot_counts: Indices) -> list[int]:
    has_volume = np.array([material.volume is not None for material in scene.materials], np.bool_)
    if not (has_volume.any() or scene.grids):
        return []
    filled, instances = np.flatnonzero(has_volume[scene.slots]), scene.instances
    slots = np.append(filled, 1 << 40)[filled.searchsorted(instances.first_slot)]
    is_filled = slots < instances.first_slot + slot_counts[instances.geometry]
    is_filled[list(scene.grids)] = True
    rows = np.flatnonzero(is_filled)
    linear = instances.transforms[rows, :, :3].astype(np.float64)
    # What is scaled flat holds nothing.
    rows = rows[np.abs(np.linalg.det(linear)) > 1e-6 * np.linalg.norm(linear, axis=1).prod(axis=1)]
    if len(rows) > MAX_VOLUMES:
        raise LimitError(f"{len(rows):,} objects hold a volume, and the limit is {MAX_VOLUMES:,}.")
    found: list[int] = rows.tolist()
    return found
