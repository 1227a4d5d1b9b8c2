"""What a frame shows, as plain arrays.

Nothing here is changed in place. An edit makes a new Scene that shares every unchanged array,
list and object with the old one. The device uploads only what is a different object, and of that
only the rows that the scene's history names.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.model import Geometry
from ..layout import constant
from ..materials.model import Material
from .changes import NO_ROWS, ChangedRows, History
from .grids import Grids
from .lights import Light

SEEN_BY_CAMERA = constant("SEEN_BY_CAMERA")
CASTS_SHADOW = constant("CASTS_SHADOW")
HOLDOUT = constant("HOLDOUT")
SEEN_BY_DIFFUSE = constant("SEEN_BY_DIFFUSE")
SEEN_BY_GLOSSY = constant("SEEN_BY_GLOSSY")
SEEN_BY_TRANSMISSION = constant("SEEN_BY_TRANSMISSION")
SHADOW_CATCHER = 128  # no shader reads it: see shadow_catchers.py
# The box around a volume object's grids is no surface, so its rays' flags are shifted out of sight.
VOLUME_BOX, VOLUME_RAYS_SHIFT = 64, 8
ALL_RAYS = SEEN_BY_CAMERA | CASTS_SHADOW | SEEN_BY_DIFFUSE | SEEN_BY_GLOSSY | SEEN_BY_TRANSMISSION


@dataclass(frozen=True, eq=False)
class Objects:
    """The things that users name and select. One may own many instances."""

    names: list[str]
    colors: NDArray[np.float32]  # (n, 4)
    pass_indices: NDArray[np.uint32]
    flags: NDArray[np.uint32]  # any of ALL_RAYS, HOLDOUT and SHADOW_CATCHER
    # Light and shadow linking, or None in a scene without it: see Object in scene.glsl
    excluded_from: NDArray[np.uint64] | None = None
    link_sets: NDArray[np.uint32] | None = None
    point_growths: NDArray[np.float32] | None = None  # its point size less 1; None is all 0

    @classmethod
    def named(cls, names: list[str]) -> "Objects":
        """White objects that are seen and cast shadows."""
        count = len(names)
        flags = np.full(count, ALL_RAYS, np.uint32)
        return cls(names, np.ones((count, 4), np.float32), np.zeros(count, np.uint32), flags)


class Moment(NamedTuple):
    """The instances at another time."""

    transforms: NDArray[np.float32]
    shapes: NDArray[np.intp]  # each one's place in `positions`, or -1 if it keeps its shape
    positions: list[NDArray[np.float32] | None]  # in their geometry's order; None if that is lost


@dataclass(frozen=True, eq=False)
class Instances:
    """One row per drawn copy of a geometry. At equal depth the earlier row wins."""

    transforms: NDArray[np.float32]  # (n, 3, 4) object to world, finite
    geometry: NDArray[np.uint32]  # index into Scene.geometries
    first_slot: NDArray[np.uint32]  # where its material slots start in Scene.slots
    owner: NDArray[np.uint32]  # index into Scene.objects
    random: NDArray[np.float32]  # Object Info's Random
    # (n, 4) values for Attribute nodes of type Object or Instancer, by Material.instance_attributes
    attributes: dict[str, NDArray[np.float32]] = field(default_factory=dict)
    motion: tuple[Moment, Moment] | None = None  # a frame earlier and later, for the Vector pass

    def __len__(self) -> int:
        return len(self.transforms)


@dataclass(frozen=True, eq=False)
class Scene:
    geometries: list[Geometry]
    instances: Instances
    objects: Objects
    materials: list[Material]
    # Indices into materials. Each instance has a run of at least its geometry's slot_count.
    slots: NDArray[np.uint32]
    world: Material  # its emission, as a function of direction
    lights: list[Light] = field(default_factory=list)
    grids: dict[int, Grids] = field(default_factory=dict)  # of the instances that are volumes
    # For each matte among the passes, the ID of each instance, or of each material
    matte_ids: dict[str, NDArray[np.uint32]] = field(default_factory=dict)
    # For motion blur: the geometries and the instances at each sample's time
    by_sample: Callable[[int], tuple[list[Geometry], Instances]] | None = None
    # No argument, so that a copy made with `replace` never inherits a history that is not its own
    history: History = field(default_factory=History, init=False)

    def at_sample(self, sample: int) -> "Scene":
        if self.by_sample is None:
            return self
        geometries, instances = self.by_sample(sample)
        return replace(self, geometries=geometries, instances=instances)

    def following(self, previous: "Scene", changed: ChangedRows) -> "Scene":
        """This scene, known to differ from the previous one in no other rows than these."""
        scene = replace(self)
        object.__setattr__(scene, "history", previous.history.extended(changed))
        return scene

    def rows_changed_since(self, earlier: "Scene") -> ChangedRows:
        transforms, geometries = self.history.since(earlier.history)
        return ChangedRows(
            NO_ROWS if self.instances.transforms is earlier.instances.transforms else transforms,
            NO_ROWS if self.geometries is earlier.geometries else geometries,
        )
