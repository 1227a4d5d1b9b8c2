"""Tells an edit that moves shadows from one that only recolours."""

from typing import Any

import numpy as np

from ..materials.model import Material
from ..scene import Scene


def same_shapes(old: Scene | None, new: Scene) -> bool:
    """Whether both scenes would draw the same depths from anywhere."""
    if old is None or old is new:
        return old is new
    if old.geometries != new.geometries or _coverages(old) != _coverages(new):
        return False
    if old.instances.attributes.keys() != new.instances.attributes.keys():
        return False
    return all(
        before is after or np.array_equal(before, after)
        for before, after in zip(_arrays(old), _arrays(new), strict=True)
    )


def _coverages(scene: Scene) -> list[Material | tuple[str, float, bool]]:
    return [
        it if it.coverage == "VARYING" else (it.coverage, it.shadow_opacity, it.backface_culling)
        for it in scene.materials
    ]


def _arrays(scene: Scene) -> list[Any]:
    instances, objects = scene.instances, scene.objects
    arrays = [instances.geometry, instances.first_slot, instances.owner, objects.flags, scene.slots]
    if any(material.coverage == "VARYING" for material in scene.materials):  # alpha may read these
        attributes = [values for _, values in sorted(instances.attributes.items())]
        return [
            *arrays,
            instances.transforms,
            instances.random,
            objects.colors,
            objects.pass_indices,
            *attributes,
        ]
    return [*arrays, instances.transforms]
