"""How a pass learns that what it made from a scene is stale."""

from typing import NamedTuple

from ..scene.model import Scene


class Versions(NamedTuple):
    """An object for each part of the scene, which is replaced when that part may have changed.

    A pass keeps those that its work depends on, and does it again once they compare unequal.
    """

    geometry: object  # a mesh was added, removed, rebuilt or deformed
    instances: object  # their number, or a column other than the transforms
    transforms: object
    objects: object  # colours, flags or pass indices
    materials: object  # or the slots that name them
    lights: object
    world: object

    @classmethod
    def fresh(cls) -> "Versions":
        return cls(*(object() for _ in cls._fields))

    def advanced(self, old: Scene | None, new: Scene) -> "Versions":
        """Those of the new scene, where these are the old one's."""
        if old is None:
            return self.fresh()
        parts = zip(self, _sources(old), _sources(new), strict=True)
        return Versions(*(version if was == now else object() for version, was, now in parts))


def _sources(scene: Scene) -> list[object]:
    """For each version, the ids of what it stands for. They compare while both scenes live."""
    rows = scene.instances
    columns = rows.geometry, rows.first_slot, rows.owner, rows.random
    return [
        id(scene.geometries),
        ([*map(id, columns)], {name: id(column) for name, column in rows.attributes.items()}),
        id(rows.transforms),
        id(scene.objects),
        (id(scene.materials), id(scene.slots)),
        id(scene.lights),
        id(scene.world),
    ]
