"""Spheres, normal cones and slabs.

Points come as (3, rows, points a row), which NumPy reduces fastest.
"""

import numpy as np
from numpy.typing import NDArray

from ...layout import struct
from ..model import BUNDLE_MESHLETS, NONE, Bytes, Floats, Indices, Records, Words
from ..workers import parallel_slices
from .clusters import CHUNK, Clusters
from .topology import MESHLETS_A_STEP, corner_indices, triangle_counts, unpack

ROUNDING = 1 + 2**-20  # covers the float32 error of a distance
NEVER_CULLS = 127
_SLAB_STEPS = 32767


def bound_meshlets(
    meshlets: Records, topology: Words, positions: Floats, clusters: Clusters | None = None
) -> Records:
    """Fills in the meshlets' bounds, and returns their bundles, which have no parent.

    The clusters that were packed into the topology, if at hand, save unpacking it.
    """

    def bound(part: slice) -> Records:
        if clusters is None:
            vertices, local = unpack(meshlets[part], topology)
        else:
            vertices, local = clusters.vertices[part], clusters.local[part]
        firsts = np.arange(0, len(local), BUNDLE_MESHLETS)
        return bound_bundles(meshlets[part], vertices, local, positions, firsts)

    return np.concatenate(parallel_slices(bound, len(meshlets), MESHLETS_A_STEP))


def bound_bundles(
    meshlets: Records, vertices: Words, local: Bytes, positions: Floats, firsts: Indices
) -> Records:
    """As bound_meshlets, for a few meshlets whose bundles start at `firsts`."""
    points = _gather(positions, vertices)
    low, high = points.min(axis=2), points.max(axis=2)
    spheres, offsets = _spheres(points, low, high)
    meshlets["sphere"] = spheres
    cones = _cones(points, spheres[:, 3], local)
    meshlets["cone"] = cones.view(np.uint32)[:, 0]
    meshlets["slab"] = _slabs(offsets, spheres[:, 3], cones[:, :3])

    centres = (np.minimum.reduceat(low, firsts, 1) + np.maximum.reduceat(high, firsts, 1)) * 0.5
    offsets = points - centres.repeat(np.diff(firsts, append=len(local)), axis=1)[:, :, None]
    bundles = np.zeros(len(firsts), struct("Bundle"))
    bundles["sphere"] = np.vstack([centres, np.maximum.reduceat(_radii(offsets), firsts)]).T
    bundles["parentSphere"] = bundles["sphere"]
    bundles["parentError"] = np.inf
    detail = triangle_counts(meshlets) * (meshlets["source"] == NONE)
    bundles["triangleCount"] = np.add.reduceat(detail, firsts)
    return bundles


def spheres_of(clusters: Clusters, positions: Floats) -> Floats:
    def bound(part: slice) -> Floats:
        points = _gather(positions, clusters.vertices[part])
        return _spheres(points, points.min(axis=2), points.max(axis=2))[0]

    return np.concatenate(parallel_slices(bound, len(clusters), MESHLETS_A_STEP))


def bundles_of(meshlets: Records, groups: Records) -> Records:
    """From the meshlets' own spheres, for when their vertices are not at hand."""
    firsts = np.arange(0, len(meshlets), BUNDLE_MESHLETS)
    bundles = np.zeros(len(firsts), struct("Bundle"))
    bundles["sphere"] = enclose(meshlets["sphere"], firsts)
    detail = triangle_counts(meshlets) * (meshlets["source"] == NONE)
    bundles["triangleCount"] = np.add.reduceat(detail, firsts)
    link_bundles(bundles, meshlets, groups)
    return bundles


def link_bundles(bundles: Records, meshlets: Records, groups: Records) -> None:
    """Fills in what the bundles know of their meshlets' parents."""
    roots = np.flatnonzero(meshlets["parent"] == NONE)
    # NONE is clipped to a spare group, whose error is infinite.
    table = np.append(groups, np.array([(0, np.inf)], groups.dtype))
    parents = table.take(np.minimum(meshlets["parent"], len(groups)))
    spheres, errors = parents["sphere"], parents["error"]
    spheres[roots] = meshlets["sphere"][roots]
    firsts = np.arange(0, len(meshlets), BUNDLE_MESHLETS)
    bundles["parentSphere"] = enclose(spheres, firsts)
    bundles["parentError"] = np.maximum.reduceat(errors, firsts)


def enclose(spheres: Floats, starts: Indices) -> Floats:
    """A sphere around each run of spheres."""
    columns = spheres.T.astype(np.float64, order="C")
    centres, radii = columns[:3], columns[3]
    low = np.minimum.reduceat(centres - radii, starts, axis=1)
    high = np.maximum.reduceat(centres + radii, starts, axis=1)
    middles = ((low + high) * 0.5).astype(np.float32)
    centres -= middles.repeat(np.diff(starts, append=len(spheres)), axis=1)
    reach = np.maximum.reduceat(np.sqrt(np.einsum("ij,ij->j", centres, centres)) + radii, starts)
    return np.column_stack([*middles, reach * ROUNDING]).astype(np.float32)


def enclose_all(spheres: Floats) -> Floats:
    sphere: Floats = enclose(spheres, np.zeros(1, np.intp))[0]
    return sphere


def enclose_points(positions: Floats) -> Floats:
    def columns(part: slice) -> Floats:
        return np.ascontiguousarray(positions[part].T)[:, None]

    def box(part: slice) -> Floats:
        points = columns(part)
        return np.stack([points.min(axis=2), points.max(axis=2)])

    boxes = np.concatenate(parallel_slices(box, len(positions), 2 * CHUNK))
    centre = (boxes.min(axis=0) + boxes.max(axis=0))[:, None] * 0.5
    radii = parallel_slices(lambda p: _radii(columns(p) - centre), len(positions), 2 * CHUNK)
    return np.append(centre, np.max(radii))


def _gather(positions: Floats, vertices: Words) -> Floats:
    return positions.ravel().take(vertices * np.intp(3) + np.arange(3)[:, None, None])


def _spheres(points: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Also returns the points' offsets from their centre."""
    centres = (low + high) * 0.5
    offsets = points - centres[:, :, None]
    return np.vstack([centres, _radii(offsets)]).T, offsets


def _dot(a: Floats, b: Floats) -> Floats:
    result: Floats = a[0] * b[0]
    result += a[1] * b[1]
    result += a[2] * b[2]
    return result


def _radii(offsets: Floats) -> Floats:
    radii: Floats = np.sqrt(_dot(offsets, offsets).max(axis=1)) * ROUNDING
    return radii


def _cones(points: Floats, radii: Floats, local: Bytes) -> NDArray[np.int8]:
    """Axis and cutoff for `dot(centre - camera, axis) >= cutoff * distance + radius`."""
    # Units near the radius keep products in range, and a power of two loses no precision.
    scale = np.ldexp(np.float32(1), -np.frexp(radii.clip(1e-18))[1])
    scaled = (points * scale[:, None]).reshape(3, -1)
    a, u, v = scaled.take(corner_indices(local), axis=1, mode="wrap").swapaxes(0, 1)
    u -= a
    v -= a
    normals = np.empty(u.shape, np.float32)
    for x, y, z in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        np.subtract(u[y] * v[z], u[z] * v[y], out=normals[x])
    with np.errstate(all="ignore"):
        # A triangle with no area gets NaN, which fmin and fmax pass over.
        normals /= np.sqrt(_dot(normals, normals))
        axes = np.fmin.reduce(normals, axis=2) + np.fmax.reduce(normals, axis=2)
        # Rounding toward zero shortens the axis, which only makes the test stricter.
        axes = np.trunc(axes * (127 / np.sqrt(_dot(axes, axes))))
        units = axes / np.sqrt(_dot(axes, axes))
        cosines = np.fmin.reduce(_dot(normals, units[:, :, None]), axis=1)
        cutoffs = np.floor(np.sqrt(np.maximum(1 - cosines**2, 0)) * 127 + 1.1)
    cutoffs = np.where((cosines > 0) & (cutoffs < NEVER_CULLS), cutoffs, NEVER_CULLS)
    return np.ascontiguousarray(np.vstack([np.nan_to_num(axes), cutoffs]).T, np.int8)


def _slabs(offsets: Floats, radii: Floats, axes: NDArray[np.int8]) -> Words:
    """The least and greatest `dot(offset, axis) / radius`, rounded outward."""
    units = (axes / 127).astype(np.float32)
    heights = _dot(offsets, units.T[:, :, None])
    with np.errstate(all="ignore"):
        ends = np.stack([heights.min(axis=1), heights.max(axis=1)], axis=1) / radii[:, None]
    steps = np.rint(np.nan_to_num(ends).clip(-1, 1) * _SLAB_STEPS) + np.array([-1, 1])
    words: Words = steps.clip(-_SLAB_STEPS, _SLAB_STEPS).astype(np.int16).view(np.uint32)[:, 0]
    return words
