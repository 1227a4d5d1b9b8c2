"""What a section leaves of a model, as points. It holds one block at a time."""

from collections.abc import Iterator

import numpy as np

from ..geometry.model import TRIANGLES, Floats, Indices, Mask
from .blocks import Doubles, Primitives
from .rays import Model, is_kept


def points_within(model: Model, planes: Doubles) -> Iterator[Primitives]:
    """The points, or the vertices, that lie in front of all the planes."""
    for found in _blocks_within(model, planes):
        attributes = {name: it.reshape(-1, 1, it.shape[2]) for name, it in found.attributes.items()}
        corners = found.corners.reshape(-1, 1, 3)
        points = Primitives(corners, np.zeros(len(corners)), attributes)
        points = points.only(is_kept(corners[:, 0], planes))
        yield _distinct(points) if found.corners.shape[1] > 1 else points


def crossings(model: Model, plane: Doubles) -> Iterator[Primitives]:
    """Where a mesh's edges cross a plane."""
    assert model.blocks.kind == TRIANGLES
    for found in _blocks_within(model, np.array([plane, -plane])):
        points, triangles, nearest = edge_crossings(
            found.corners, found.corners @ plane[:3] + plane[3]
        )
        attributes = {name: it[triangles, nearest, None] for name, it in found.attributes.items()}
        yield _distinct(Primitives(points[:, None], np.zeros(len(points)), attributes))


def edge_crossings(corners: Doubles, heights: Doubles) -> tuple[Doubles, Indices, Indices]:
    """Two points for each triangle that passes through 0, its number, and the nearest corner."""
    # Each edge from its low end, so that both of its triangles give the same point
    triangles, low, high = np.nonzero((heights[:, :, None] <= 0) & (heights[:, None] > 0))
    below, above = heights[triangles, low], heights[triangles, high]
    start, end = corners[triangles, low], corners[triangles, high]
    points = start + (end - start) * (below / (below - above))[:, None]
    return points, triangles, np.where(-below < above, low, high)


def _blocks_within(model: Model, planes: Doubles) -> Iterator[Primitives]:
    units = planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True)

    def reaches(spheres: Floats) -> Mask:
        heights = spheres[:, :3] @ units[:, :3].T + units[:, 3]
        return np.asarray((heights >= -spheres[:, 3:]).all(axis=1))

    return map(model.shown, model.blocks.each(reaches))


def _distinct(points: Primitives) -> Primitives:
    return points.only(np.unique(points.corners[:, 0], axis=0, return_index=True)[1])
