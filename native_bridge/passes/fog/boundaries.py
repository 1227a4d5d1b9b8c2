"""The triangles that hold a medium, and trees of boxes: see fog/spans.glsl."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geometry.meshlets import topology
from ...geometry.model import Floats, Geometry
from ...geometry.partition import tree_order
from ...geometry.storage.page_file import PagedGeometry
from ...layout import constant

_LEAF = constant("BOUNDARY_LEAF")
# Of its area, what faces one way more than the other. A closed mesh has 0, and half a ball 0.5.
_MOST_FACING = 0.05
_NO_TRIANGLES = np.zeros((0, 3, 3), np.float32)


class Boundary(NamedTuple):
    box: NDArray[np.float64]  # its low and high corners, in object space
    corners: Floats = _NO_TRIANGLES  # (n, 3, 3) in the box's cube; none if that is its shape
    tree: Floats | None = None
    is_open: bool = False


def boundary_of(geometry: Geometry, slot: int) -> Boundary | None:
    """Of the faces with this material slot. None if they hold nothing."""
    if isinstance(geometry, PagedGeometry):
        return Boundary(geometry.box.astype(np.float64))
    meshlets = geometry.arrays["meshlets"][: geometry.header["detailCount"][0]]
    corners = topology.triangle_corners(meshlets[meshlets["counts"] >> 16 == slot], geometry)[2]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]) / 2
    if not (area := np.linalg.norm(normals, axis=1).sum()):
        return None
    box = np.stack([corners.min(axis=(0, 1)), corners.max(axis=(0, 1))])
    extent = box[1] - box[0]
    if is_open := bool(np.linalg.norm(normals.sum(axis=0)) > _MOST_FACING * area):
        box = box.mean(axis=0) + np.array([[-0.5], [0.5]]) * extent.max()
    elif not extent.all():
        return None
    else:
        held = np.vdot(normals, corners[:, 0] - box[0]) / 3
        if np.isclose(abs(held), extent.prod(), rtol=1e-6, atol=0):
            return Boundary(box)
        corners = corners if held > 0 else corners[:, ::-1]  # it is inside out
    corners = ((corners - box[0]) / (box[1] - box[0])).astype(np.float32)
    corners = corners[box_order(corners.min(axis=1), corners.max(axis=1), _LEAF)]
    corners = np.pad(corners, ((0, -len(corners) % _LEAF), (0, 0), (0, 0)), "edge")
    leaves = corners.reshape(-1, 3 * _LEAF, 3)
    tree = box_tree(leaves.min(axis=1), leaves.max(axis=1))
    return Boundary(box, np.asarray(corners, np.float32), tree, is_open)


def box_order(
    low: NDArray[np.floating], high: NDArray[np.floating], leaf: int
) -> NDArray[np.uint32]:
    spheres = np.column_stack([(low + high) / 2, np.linalg.norm(high - low, axis=1) / 2])
    return tree_order(spheres.astype(np.float32), leaf)


def box_tree(low: NDArray[np.floating], high: NDArray[np.floating]) -> Floats:
    """(nodes, 2, 4), whose second half starts with these boxes."""
    count, leaves = len(low), 1 << (len(low) - 1).bit_length()
    nodes = np.zeros((2 * leaves, 2, 4), np.float32)
    nodes[leaves:, 0, :3], nodes[leaves:, 1, :3] = low[-1], high[-1]
    own = nodes[leaves : leaves + count]
    rounding = 1e-6 * np.maximum(np.abs(low), np.abs(high)).clip(max=1e9)
    own[:, 0, :3], own[:, 1, :3], own[:, 0, 3] = low - rounding, high + rounding, 1
    while leaves := leaves // 2:
        left, right = (nodes[2 * leaves + side : 4 * leaves : 2] for side in (0, 1))
        nodes[leaves : 2 * leaves, 0] = np.minimum(left[:, 0], right[:, 0])
        nodes[leaves : 2 * leaves, 1] = np.maximum(left[:, 1], right[:, 1])
        nodes[leaves : 2 * leaves, 0, 3] = left[:, 0, 3]
    return nodes
