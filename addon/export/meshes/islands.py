"""Random Per Island: a number for each connected piece of a mesh, the same as in Cycles."""

import bpy
import numpy as np
from numpy.typing import NDArray

from ....native_bridge.geometry.model import Attribute
from ..arrays import read
from ..hashes import hash_singles, unit_floats


def random_per_island(data: bpy.types.Mesh) -> Attribute:
    count = len(data.vertices)
    edges = read(data.attributes[".edge_verts"].data, "value", np.int32, 2).clip(0, count - 1)
    return Attribute(
        "POINT", unit_floats(hash_singles(_roots(edges, count).view(np.uint32)))[:, None]
    )


def _roots(edges: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """For each vertex, the one that union by rank, edge by edge, leaves at the root of its island.

    Borůvka's rounds reach the same roots with whole arrays: each piece joins along its first edge,
    all pieces in a round have one rank, and where two choose the same edge its first end wins.
    """
    roots = np.arange(count, dtype=np.int32)
    while len(edges := edges[edges[:, 0] != edges[:, 1]]):
        first = np.full(count, len(edges))
        np.minimum.at(first, edges.ravel(), np.arange(len(edges)).repeat(2))
        pieces = np.flatnonzero(first < len(edges))
        start, end = edges[first[pieces]].T
        parents = np.arange(count, dtype=np.int32)
        parents[pieces] = np.where((pieces == start) & (first[start] != first[end]), end, start)
        while not np.array_equal(higher := parents[parents[pieces]], parents[pieces]):
            parents[pieces] = higher
        roots, edges = parents[roots], parents[edges]
    return roots
