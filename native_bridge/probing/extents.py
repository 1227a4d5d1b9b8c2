"""Boxes, as their least and greatest corners, and what planes leave of them."""

from itertools import combinations, product

import numpy as np

from ..geometry.model import Array
from .blocks import Doubles

_ROUNDING = 1e-9  # of a box's size


def box_around(centres: Array, radii: Array | float = 0.0) -> Doubles:
    margins = np.reshape(radii, (-1, 1))
    return np.array([(centres - margins).min(axis=0), (centres + margins).max(axis=0)], np.float64)


def corners_of(box: Doubles) -> Doubles:
    return np.array(list(product(*box.T)))


def clipped_box(box: Doubles, planes: Doubles) -> Doubles | None:
    """Around the part that lies in front of all the planes, if any does."""
    if not len(planes):
        return box
    sides = np.r_[np.c_[np.eye(3), -box[0]], np.c_[-np.eye(3), box[1]], planes]
    sides /= np.linalg.norm(sides[:, :3], axis=1, keepdims=True)
    # Each corner of that part lies on three of its sides.
    triples = sides[list(combinations(range(len(sides)), 3))]
    triples = triples[np.abs(np.linalg.det(triples[..., :3])) > _ROUNDING]
    corners = np.linalg.solve(triples[..., :3], -triples[..., 3:])[..., 0]
    heights = corners @ sides[:, :3].T + sides[:, 3]
    corners = corners[(heights >= -_ROUNDING * np.abs(box).max()).all(axis=1)]
    return box_around(corners) if len(corners) else None
