"""A point cloud of Gaussian splats, which Blender has from 5.3 on."""

from typing import Any

import numpy as np

from ....native_bridge.geometry.model import Floats, Splats
from ..arrays import read_attribute

_HARMONIC_COUNTS = 15, 8, 3, 0  # of whole degrees
_DEFAULT_SCALE = 0.01


def holds_splats(data: Any) -> bool:
    return getattr(data, "type", "") == "GAUSSIAN_SPLAT"


def read_splats(data: Any, _names: frozenset[str]) -> Splats | None:
    """They bring their own colours, so no material's attributes are read."""
    count = len(data.points)

    def read(name: str, *default: float) -> Floats:
        values = read_attribute(data.attributes.get(name))
        if values is None or values.shape[1] not in (1, len(default)):
            values = np.array(default)
        return np.broadcast_to(values.astype(np.float32, copy=False), (count, len(default)))

    if not count:
        return None
    names = [f"radiance:sh_{number}" for number in range(_HARMONIC_COUNTS[0])]
    used = next(it for it in _HARMONIC_COUNTS if not it or names[it - 1] in data.attributes)
    return Splats(
        read("position", 0, 0, 0),
        read("scale", *[_DEFAULT_SCALE] * 3),
        read("rotation", 1, 0, 0, 0),
        read("radiance:base", 0, 0, 0, 1),
        tuple(read(name, 0, 0, 0) for name in names[:used]),
    )
