"""Gives each part that a section cuts a direction of hatching that its neighbours lack."""

import numpy as np
from numpy.typing import NDArray

from ...geometry.model import Floats
from ...scene.boxes import instance_boxes
from ...scene.model import Scene

# In order of preference. None runs along an axis, as outlines do.
_ANGLES = np.radians([45, 135, 20, 110, 70, 160])
_MOST_PARTS = 2_000  # the largest are compared, and the rest take the directions in turn
_REACH = 1.02  # parts count as touching across a clearance of this much of their size


def angles(scene: Scene, planes: NDArray[np.float64]) -> Floats:
    """One for each instance. They do not depend on the view, or on the tile."""
    rows = np.arange(len(scene.instances))
    choices = rows % len(_ANGLES)
    centres, halves = instance_boxes(scene, rows).transpose(1, 0, 2)
    heights, reaches = centres @ planes[:, :3].T + planes[:, 3], halves @ np.abs(planes[:, :3]).T
    cut = np.flatnonzero((np.abs(heights) <= reaches).any(axis=1))
    cut = cut[np.argsort(-halves[cut].sum(axis=1), kind="stable")[:_MOST_PARTS]]
    lows, highs = (centres[cut] + sign * _REACH * halves[cut] for sign in (-1, 1))
    for index, row in enumerate(cut):
        shared = np.minimum(highs[:index], highs[index]) - np.maximum(lows[:index], lows[index])
        near = np.flatnonzero(shared.min(axis=1) >= 0)
        clashes = np.bincount(choices[cut[near]], shared[near].sum(axis=1), len(_ANGLES))
        choices[row] = clashes.argmin()
    found: Floats = _ANGLES.astype(np.float32)[choices]
    return found
