"""Water that is modelled as its surface alone, with a volume shader for what lies under it."""

import numpy as np
from numpy.typing import NDArray

from ...geometry.meshlets import topology
from ...geometry.model import Geometry
from ...geometry.storage.page_file import PagedGeometry

_LEAST_FACING_UP = 0.6  # of its area. A closed mesh has 0, and half a ball 0.5.


def box_under(geometry: Geometry, to_world: NDArray[np.float64]) -> NDArray[np.float64] | None:
    """Its low and high corners in object space, if the mesh is an open sheet that faces up.

    The box starts at the sheet's mean level, and is as deep as the sheet is wide.
    """
    if isinstance(geometry, PagedGeometry):
        return None
    meshlets = geometry.arrays["meshlets"][: geometry.header["detailCount"][0]]
    corners = topology.triangle_corners(meshlets, geometry)[2]
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    facing = areas.sum(axis=0) / max(np.linalg.norm(areas, axis=1).sum(), 1e-30)
    axis, scales = int(np.abs(facing).argmax()), np.linalg.norm(to_world[:, :3], axis=0)
    if facing[axis] * to_world[2, axis] <= _LEAST_FACING_UP * scales[axis]:
        return None
    box = np.stack([corners.min(axis=(0, 1)), corners.max(axis=(0, 1))])
    level = np.average(corners[:, :, axis].mean(axis=1), weights=areas[:, axis])
    depth = ((box[1] - box[0]) * scales).max() / scales[axis]
    box[:, axis] = sorted((level, level - np.sign(facing[axis]) * depth))
    return box
