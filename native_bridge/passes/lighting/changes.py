"""Tells an edit that moves shadows from one that only recolours."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...materials.model import Material
from ...scene.model import Scene


def same_shapes(old: Scene | None, new: Scene) -> bool:
    """Whether both scenes would draw the same depths from anywhere."""
    return old is new or ((rows := reshaped_rows(old, new)) is not None and not len(rows))


def reshaped_rows(old: Scene | None, new: Scene) -> NDArray[np.intp] | None:
    """The instances that moved or took another geometry. None if more than that changes depths."""
    if old is None or (old.materials is not new.materials and _coverages(old) != _coverages(new)):
        return None
    before, after = old.instances, new.instances
    if before.attributes.keys() != after.attributes.keys() or not all(
        first is second or np.array_equal(first, second)
        for first, second in zip(_arrays(old), _arrays(new), strict=True)
    ):
        return None
    changed = np.zeros(len(after), np.bool_)
    if before.transforms is not after.transforms:
        changed[np.flatnonzero(before.transforms != after.transforms) // 12] = True
    if before.geometry is not after.geometry or old.geometries != new.geometries:
        changed |= _geometry_ids(old) != _geometry_ids(new)
    return np.flatnonzero(changed)


def _geometry_ids(scene: Scene) -> NDArray[np.intp]:
    return np.fromiter(map(id, scene.geometries), np.intp)[scene.instances.geometry]


def _coverages(scene: Scene) -> list[Material | tuple[str, float, bool]]:
    return [
        it if it.coverage == "VARYING" else (it.coverage, it.shadow_opacity, it.backface_culling)
        for it in scene.materials
    ]


def _arrays(scene: Scene) -> list[Any]:
    instances, objects = scene.instances, scene.objects
    arrays = [instances.first_slot, instances.owner, objects.flags, scene.slots]
    if any(material.coverage == "VARYING" for material in scene.materials):  # alpha may read these
        attributes = [values for _, values in sorted(instances.attributes.items())]
        return [*arrays, instances.random, objects.colors, objects.pass_indices, *attributes]
    return arrays
