"""Fans: the corners around a vertex that share one smooth normal. Creases part them."""

import numpy as np

from ..model import Indices, Mask, Words
from .model import Creases, DeformingMesh, Faces


def corner_fans(mesh: DeformingMesh) -> Words:
    """Each corner's fan. Without creases, a vertex has one, which has its number."""
    if mesh.creases is None:
        return mesh.faces.corner_vertices
    own = np.arange(len(mesh.faces.corner_vertices), dtype=np.uint32)
    after, before = own.copy(), own.copy()
    first, second = _smooth_joins(mesh.faces, mesh.creases)
    after[first], before[second] = second, first
    # Each round doubles how far a corner has looked around its vertex for the lowest number.
    lowest: Words = own
    seen: Words | None = None
    while seen is None or not np.array_equal(lowest, seen):
        beside: Words = np.minimum(lowest[after], lowest[before])
        seen = lowest
        lowest = np.minimum(lowest, beside)
        after, before = after[after], before[before]
    numbers: Words = (np.cumsum(lowest == own, dtype=np.uint32) - np.uint32(1))[lowest]
    return numbers


def grouped(keys: Words, count: int = 0) -> tuple[Words, Words]:
    """The places of the keys, key by key, and where each key's run starts. One start is the end."""
    pairs = np.column_stack([np.arange(len(keys), dtype=np.uint32), keys])
    pairs.view(np.uint64).ravel().sort()  # several times faster than a stable argsort
    starts = np.append(0, np.bincount(keys, minlength=count).cumsum())
    return pairs[:, 0].copy(), starts.astype(np.uint32)


def next_corners(faces: Faces) -> Words:
    following = np.arange(1, len(faces.corner_vertices) + 1, dtype=np.uint32)
    following[faces.starts[1:] - 1] = faces.starts[:-1]
    return following


def _smooth_joins(faces: Faces, creases: Creases) -> tuple[Indices, Indices]:
    """Pairs of corners at one vertex, with a smooth edge between their faces.

    As in Blender, such an edge has just two faces, which run along it in opposite directions.
    """
    corners, starts = grouped(creases.corner_edges)
    smooth: Mask = np.diff(starts) == 2
    if creases.sharp_edges is not None:
        smooth &= ~creases.sharp_edges[: len(smooth)]
    if creases.sharp_faces is not None:
        smooth[creases.corner_edges[creases.sharp_faces.repeat(np.diff(faces.starts))]] = False
    firsts = starts[:-1][smooth]
    one, other = corners[firsts], corners[firsts + 1]
    opposed = faces.corner_vertices[one] != faces.corner_vertices[other]
    one, other = one[opposed], other[opposed]
    return np.append(one, other), next_corners(faces)[np.append(other, one)]
