"""meshoptimizer through ctypes, which releases the GIL.

The library trusts its input: indices must be in range and positions finite.
"""

import ctypes
import ctypes.util
import os
from collections.abc import Iterator
from ctypes import c_float, c_size_t, c_uint
from functools import cache
from pathlib import Path

import numpy as np

from ..array_pointer import ArrayPointer
from ..errors import UnsupportedError
from .model import MAX_TRIANGLES, MAX_VERTICES, Array, Bytes, Floats, Words

PATH_VARIABLE = "MESHLET_MESHOPTIMIZER"

# Flags of a vertex, for simplify()
LOCK = 1
PROTECT = 2
_ABSOLUTE_ERROR, _PERMISSIVE = 1 << 2, 1 << 5

_TYPES = {"v": None, "p": ArrayPointer, "n": c_size_t, "f": c_float, "u": c_uint}
# The result, then the parameters
_SIGNATURES = {
    "buildMeshletsScan": "nppppnnnn",
    "generatePositionRemap": "vppnn",
    "generateVertexRemap": "nppnpnn",
    "optimizeVertexFetch": "nppnpnn",
    "partitionClusters": "nppnpnpnnn",
    "simplifyWithAttributes": "nppnpnnpnpnpnfup",
    "spatialClusterPoints": "vppnnn",
}
_folders: list[Path] = []


def add_library_folder(folder: str | Path) -> None:
    """Names a folder to search before the system's, such as the lib folder of Blender."""
    if Path(folder) not in _folders:
        _folders.append(Path(folder))


def _candidates() -> Iterator[str]:
    if path := os.environ.get(PATH_VARIABLE):
        yield path
    for folder in _folders:
        for pattern in ("libmeshoptimizer.so*", "*meshoptimizer.dll"):
            yield from map(str, sorted(folder.glob(pattern)))
    if path := ctypes.util.find_library("meshoptimizer"):
        yield path


@cache
def library() -> ctypes.CDLL:
    """Loads the library on first use, or raises UnsupportedError."""
    failures = []
    for path in _candidates():
        try:
            loaded = ctypes.CDLL(path)
            for name, signature in _SIGNATURES.items():
                function = getattr(loaded, f"meshopt_{name}")
                function.restype, *argtypes = (_TYPES[letter] for letter in signature)
                function.argtypes = argtypes
        except (OSError, AttributeError) as error:
            failures.append(f" ({error})")
        else:
            return loaded
    raise UnsupportedError(
        f"The meshoptimizer library, version 1.0 or later, was not found{''.join(failures)}. "
        f"Install it, or set {PATH_VARIABLE} to its path."
    )


def library_path() -> str:
    return str(library()._name)


def _at(array: Array, dtype: type[np.generic]) -> Array:
    """The array, or a copy of it that has the layout C expects."""
    return np.ascontiguousarray(array, dtype)


def cluster_points(points: Floats, size: int) -> Words:
    """An order of (n, 3 or 4) points in which each run of `size` is a leaf of a k-d tree."""
    order = np.empty(len(points), np.uint32)
    library().meshopt_spatialClusterPoints(
        order, _at(points, np.float32), len(points), points.shape[1] * 4, size
    )
    return order


def scan_meshlets(triangles: Words, vertex_count: int) -> tuple[Words, Words, Bytes]:
    """Fills meshlets with triangles in the order given.

    Returns rows of (vertex offset, byte offset, vertices, triangles), and what they index.
    """
    count = triangles.size
    meshlets = np.empty((count // (MAX_VERTICES - 2) + 1, 4), np.uint32)
    # Version 0.25 has every function that we look for, and pads each meshlet to four bytes.
    vertices, local = np.empty(count, np.uint32), np.empty(count + 3 * len(meshlets), np.uint8)
    made = library().meshopt_buildMeshletsScan(
        *(meshlets, vertices, local, _at(triangles, np.uint32), count),
        *(vertex_count, MAX_VERTICES, MAX_TRIANGLES),
    )
    return meshlets[:made], vertices, local[:count]


def weld(positions: Floats) -> Words:
    """For each vertex, the first that has its position."""
    first = np.empty(len(positions), np.uint32)
    library().meshopt_generatePositionRemap(first, _at(positions, np.float32), len(positions), 12)
    return first


def number_rows(rows: Words) -> tuple[Words, int]:
    """Numbers rows of at most 64 words by first appearance. Also returns how many differ."""
    numbers = np.empty(len(rows), np.uint32)
    count = library().meshopt_generateVertexRemap(
        numbers, None, len(rows), _at(rows, np.uint32), len(rows), rows.shape[1] * 4
    )
    return numbers, count


def number_by_use(indices: Words, vertex_count: int) -> tuple[Words, Words]:
    """Renumbers vertices by first use. Returns the new indices, and each vertex's old number."""
    # The library wants whole triangles.
    flat = np.concatenate([indices.ravel(), indices.ravel()[:1].repeat(-indices.size % 3)])
    old = np.empty(vertex_count, np.uint32)
    numbers = np.arange(vertex_count, dtype=np.uint32)
    used = library().meshopt_optimizeVertexFetch(old, flat, len(flat), numbers, vertex_count, 4)
    return flat[: indices.size].reshape(indices.shape), old[:used]


def partition(vertices: Words, counts: Words, positions: Floats, size: int) -> Words:
    """A group for each cluster, given as a run of vertices. Groups hold about `size` clusters."""
    groups = np.empty(len(counts), np.uint32)
    library().meshopt_partitionClusters(
        *(groups, _at(vertices, np.uint32), len(vertices), _at(counts, np.uint32)),
        *(len(counts), _at(positions, np.float32), len(positions), 12, size),
    )
    return groups


def simplify(
    triangles: Words,
    positions: Floats,
    attributes: Floats,
    weights: Floats,
    flags: Bytes,
    target: int,
) -> tuple[Words, float]:
    """Collapses edges until `target` triangles remain, if it can. Also returns the error."""
    result = np.empty(triangles.shape, np.uint32)
    error = c_float()
    count = library().meshopt_simplifyWithAttributes(
        *(result, _at(triangles, np.uint32), triangles.size),
        *(_at(positions, np.float32), len(positions), 12),
        *(_at(attributes, np.float32), len(weights) * 4, _at(weights, np.float32), len(weights)),
        *(_at(flags, np.uint8), target * 3, float(np.finfo(np.float32).max)),
        *(_ABSOLUTE_ERROR | _PERMISSIVE, ctypes.byref(error)),
    )
    return result[: count // 3], error.value
