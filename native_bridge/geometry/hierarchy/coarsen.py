"""Drops a hierarchy's finest levels, to fit a memory budget."""

from dataclasses import replace

import numpy as np

from .. import meshopt
from ..meshlets import topology
from ..meshlets.attributes import Shading
from ..meshlets.bounds import bound_meshlets, link_bundles
from ..meshlets.clusters import in_use, padded_runs
from ..meshlets.header import header_of, levels_of
from ..meshlets.seams import Seams
from ..model import NONE, Array, Geometry


def coarsened(geometry: Geometry, max_bytes: int) -> Geometry:
    """The finest version of at most max_bytes, or failing that the coarsest.

    The first level that remains counts as its full detail.
    """
    ends = geometry.arrays["levels"]["endMeshlet"]
    result = geometry
    for level in range(1, len(ends)):
        if result.nbytes <= max_bytes:
            break
        share = 1 - ends[level - 1] / ends[-1]
        if level == len(ends) - 1 or geometry.nbytes * share <= 1.5 * max_bytes:
            result = _from_level(geometry, level)
    return result


def _from_level(geometry: Geometry, level: int) -> Geometry:
    old = geometry.arrays
    first = int(old["levels"]["endMeshlet"][level - 1])
    ends = old["levels"]["endMeshlet"][level:] - first
    meshlets = old["meshlets"][first:].copy()
    words = old["topology"][meshlets["topology"][0] :].copy()
    meshlets["topology"] -= meshlets["topology"][0]

    dropped_groups = meshlets["source"][: ends[0]].max() + 1
    groups = old["groups"][dropped_groups:].copy()
    meshlets["source"][: ends[0]] = NONE
    for link in (meshlets["source"], meshlets["parent"]):
        link[link != NONE] -= dropped_groups

    counts = topology.vertex_counts(meshlets)
    at = padded_runs(meshlets["topology"], counts)[in_use(counts)]
    shading, seams = Shading.read(geometry)
    words[at], rows = meshopt.number_by_use(words[at], len(old["positions"]))
    positions = old["positions"].take(rows, axis=0)
    if seams:
        listed = seams.rows[np.count_nonzero(seams.marked[:first]) :]
        # Rows of the vertices come first, and so keep their new numbers.
        needed = np.concatenate([rows, listed.ravel()])
        numbers, kept = meshopt.number_by_use(needed, int(needed.max()) + 1)
        seams, rows = Seams(seams.marked[first:], numbers[len(rows) :].reshape(-1, 3)), kept

    bundles = bound_meshlets(meshlets, words, positions)
    link_bundles(bundles, meshlets, groups)
    levels = levels_of(meshlets, groups, ends)
    header = header_of(positions, meshlets, bundles, groups, levels)
    for name in ("generatedScale", "generatedOffset"):
        header[name] = geometry.header[name]
    arrays: dict[str, Array] = {
        "positions": positions,
        "topology": words,
        "meshlets": meshlets,
        "bundles": bundles,
        "groups": groups,
        "levels": levels,
        "shading": shading.take(rows).write(header, seams),
    }
    return replace(geometry, header=header, arrays=arrays)
