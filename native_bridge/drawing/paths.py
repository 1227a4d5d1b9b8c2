"""Joins loose segments into paths, so that a wall's side is one line to a drawing program."""

import numpy as np

from ..probing.blocks import Doubles

_STRAIGHT = 1e-5  # radians; a smaller turn is the rounding of a face that was split into triangles


def joined(segments: Doubles) -> list[Doubles]:
    """Takes (n, 2, 2) ends, and gives each path's points. A loop ends where it starts."""
    points, ids = np.unique(segments.reshape(-1, 2), axis=0, return_inverse=True)
    pairs = np.unique(np.sort(ids.reshape(-1, 2)), axis=0)
    neighbours: list[list[int]] = [[] for _ in points]
    for one, other in pairs[pairs[:, 0] != pairs[:, 1]].tolist():
        neighbours[one].append(other)
        neighbours[other].append(one)
    loose_ends = [at for at, others in enumerate(neighbours) if len(others) % 2]
    paths = []
    # Points are in order of x, so a loop starts at a corner.
    for start in (*loose_ends, *range(len(points))):
        while neighbours[start]:
            path = [start]
            while neighbours[path[-1]]:
                path.append(neighbours[path[-1]].pop())
                neighbours[path[-1]].remove(path[-2])
            paths.append(_corners(points[path]))
    return paths


def _corners(points: Doubles) -> Doubles:
    steps = np.diff(points, axis=0) @ (1, 1j)
    turns = np.abs(np.angle(steps[1:] * steps[:-1].conj()))
    return points[np.r_[True, turns > _STRAIGHT, True]]
