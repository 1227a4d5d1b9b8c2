"""The topology array: for each meshlet, its vertex indices and then three bytes a triangle."""

import numpy as np
from numpy.typing import NDArray

from ...layout import constant, struct
from .. import bulk
from ..model import (
    MAX_TRIANGLES,
    MAX_VERTICES,
    NONE,
    Bytes,
    Geometry,
    Indices,
    Mask,
    Records,
    Words,
)
from ..workers import parallel_slices
from .clusters import CHUNK, Clusters, in_use, padded_runs

SPARE_WORDS = 4
FLAT_BIT = constant("FLAT_BIT")
MESHLETS_A_STEP = CHUNK // MAX_TRIANGLES
_TRIANGLE_WORDS = np.arange(MAX_TRIANGLES * 3 // 4, dtype=np.uint32)


def pack(clusters: Clusters, slots: Words | None, flat: Mask | None) -> tuple[Records, Words]:
    """Meshlets with no bounds yet, and their topology. Slots and flat are by input triangle."""
    triangle_words = (clusters.triangle_counts * 3 + 3) // 4

    def words(part: slice) -> Words:
        local = clusters.local[part]
        if flat is not None:
            local = local.copy()
            local[:, :, 0] |= flat.take(clusters.triangles[part]) * np.uint8(FLAT_BIT)
        rows = np.hstack([clusters.vertices[part], local.reshape(len(local), -1).view(np.uint32)])
        used = [in_use(clusters.vertex_counts[part]), triangle_words[part, None] > _TRIANGLE_WORDS]
        return rows[np.hstack(used)]

    sizes = clusters.vertex_counts + triangle_words
    meshlets = np.zeros(len(clusters), struct("Meshlet"))
    meshlets["topology"] = np.cumsum(sizes) - sizes
    slot = 0 if slots is None else slots[clusters.triangles[:, 0]]
    meshlets["counts"] = clusters.vertex_counts | clusters.triangle_counts << 8 | slot << 16
    meshlets["source"] = meshlets["parent"] = NONE
    parts = parallel_slices(words, len(clusters), MESHLETS_A_STEP)
    return meshlets, bulk.concatenate([*parts, np.zeros(SPARE_WORDS, np.uint32)])


def vertex_counts(meshlets: Records) -> Words:
    counts: Words = meshlets["counts"] & 0xFF
    return counts


def triangle_counts(meshlets: Records) -> Words:
    counts: Words = meshlets["counts"]
    return counts >> np.uint32(8) & np.uint32(0xFF)


def word_counts(meshlets: Records) -> Words:
    counts = vertex_counts(meshlets) + (triangle_counts(meshlets) * 3 + 3) // 4
    return counts.astype(np.uint32)


def unpack(meshlets: Records, topology: Words) -> tuple[Words, Bytes]:
    """Rows of vertices and of triangles, filled up as in Clusters. The flat bits are cleared."""
    starts, counts = meshlets["topology"], vertex_counts(meshlets)
    words = topology.take((starts + counts)[:, None] + _TRIANGLE_WORDS, mode="clip")
    local = (words & 0x7F7F7F7F).view(np.uint8).reshape(-1, MAX_TRIANGLES, 3)
    short = np.flatnonzero(triangle_counts(meshlets) < MAX_TRIANGLES)
    used = in_use(triangle_counts(meshlets)[short])
    local[short] = np.where(used[:, :, None], local[short], local[short, :1])
    return topology.take(padded_runs(starts, counts)), local


def triangle_corners(
    meshlets: Records, geometry: Geometry
) -> tuple[Indices, Indices, NDArray[np.float64]]:
    """For each triangle: which of the meshlets it is in, its place there, and its corners."""
    vertices, local = unpack(meshlets, geometry.arrays["topology"])
    rows, places = np.nonzero(in_use(triangle_counts(meshlets)))
    indices = vertices[rows[:, None], local[rows, places]]
    return rows, places, geometry.arrays["positions"].reshape(-1, 3)[indices].astype(np.float64)


def corner_indices(local: Bytes) -> Indices:
    """(3, meshlets, MAX_TRIANGLES) indices into the flattened rows of vertices."""
    indices = np.ascontiguousarray(local.transpose(2, 0, 1), np.intp)
    indices += np.arange(len(local))[:, None] * MAX_VERTICES
    return indices
