"""A lamp, in Blender's units."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..materials.model import Material


@dataclass(frozen=True, eq=False)
class Light:
    kind: Literal["SUN", "POINT", "SPOT", "AREA"]
    to_world: NDArray[np.float64]  # (4, 4); it shines along its -z
    color: tuple[float, float, float] = (1.0, 1.0, 1.0)
    power: float = 1.0  # watts, or watts a square metre for a sun
    casts_shadow: bool = True

    angle: float = 0.0  # across a sun; every angle is in radians
    radius: float = 0.0  # of a point or a spot
    soft_falloff: bool = True  # a disc that faces what it lights, in place of a sphere
    spot_angle: float = math.pi / 4  # across the cone
    spot_blend: float = 0.15
    size: tuple[float, float] = (1.0, 1.0)  # of an area lamp, before to_world's scale
    elliptic: bool = False
    spread: float = math.pi

    normalize: bool = True  # False multiplies power by the lamp's area
    diffuse_factor: float = 1.0
    specular_factor: float = 1.0
    transmission_factor: float = 1.0
    volume_factor: float = 1.0
    seen_by_camera: bool = False
    emission: Material | None = None  # nodes that scale its light, if they vary
    of_world: bool = False  # the sun of a Sky Texture, which the camera sees in the background
    in_world_nodes: bool = False  # the sun of an image, which rays that run those see there
    # It lights, and is blocked by, the objects in these sets: see Objects.excluded_from
    receiver_set: int = 0
    blocker_set: int = 0
