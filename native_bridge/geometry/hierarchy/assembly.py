"""Lays the levels of a hierarchy out as the device reads them."""

from dataclasses import dataclass, replace

import numpy as np

from .. import bulk
from ..meshlets import topology
from ..meshlets.attributes import Shading
from ..meshlets.bounds import bound_meshlets, link_bundles
from ..meshlets.clusters import Clusters
from ..meshlets.header import header_of, levels_of
from ..meshlets.packing import pack_normals
from ..meshlets.seams import Seams, seam_triangles
from ..model import NONE, Array, Floats, Indices, Mask, Records, Words
from .facets import smoothing
from .simplifier_input import Surface


@dataclass(frozen=True, eq=False)
class Level:
    """The whole surface, once. A group that cannot be simplified is repeated in the next level."""

    clusters: Clusters
    triangles: Words  # wedges
    sources: Words  # each meshlet's group
    spheres: Floats  # that group's, or at full detail the meshlet's own
    errors: Floats


@dataclass(frozen=True, eq=False)
class Base:
    """What a LevelChain starts from: a mesh's full detail, or a level of one chunk."""

    level: Level
    surface: Surface
    shading: Shading
    has_normals: bool  # of its own, and not only for its tangents
    mean_normals: Floats | None  # for each shading row, where coarse levels may be smoothed


def assemble(
    base: Base, levels: list[Level], parents: Indices, groups: Records, is_whole: bool
) -> tuple[Records, dict[str, Array]]:
    """The header and the arrays. The chunks of a mesh must agree on whether they hold normals."""
    surface, shading = base.surface, base.shading
    parts, first = [], 0
    for level in levels:
        parts.append(replace(level.clusters, triangles=level.clusters.triangles + np.uint32(first)))
        first += len(level.triangles)
    clusters = Clusters.join(parts)
    triangles = bulk.concatenate([level.triangles for level in levels])
    kinds = bulk.gather(surface.wedges.kinds, triangles[:, 0])
    flat = (kinds & 1).astype(np.bool_)
    if base.mean_normals is not None:
        still_flat, is_worthwhile = _smoothed(levels, triangles, surface, base.mean_normals)
        if is_worthwhile or not is_whole:
            shading, flat = replace(shading, normals=pack_normals(base.mean_normals)), still_flat

    meshlets, words = topology.pack(clusters, kinds >> 1, flat)
    meshlets["source"] = np.concatenate([level.sources for level in levels])
    meshlets["source"][: len(levels[0].sources)] = NONE  # a chunk's are groups of other chunks
    meshlets["parent"] = parents
    bundles = bound_meshlets(meshlets, words, surface.positions, clusters)
    link_bundles(bundles, meshlets, groups)
    table = levels_of(meshlets, groups, np.cumsum([len(level.clusters) for level in levels]))
    header = header_of(surface.positions, meshlets, bundles, groups, table)
    header["detailSphere"] = surface.outline.sphere
    header["detailVertices"] = surface.detail_vertices
    shading, seams = _extended(shading, triangles, clusters, surface)
    return header, {
        "positions": bulk.concatenate([surface.positions]),  # without its spare room
        "topology": words,
        "meshlets": meshlets,
        "bundles": bundles,
        "groups": groups,
        "levels": table,
        "shading": shading.write(header, seams),
    }


def _smoothed(
    levels: list[Level], triangles: Words, surface: Surface, mean_normals: Floats
) -> tuple[Mask, bool]:
    """For a mesh with no normals: which triangles stay flat, and whether enough do not."""
    wedges = surface.wedges
    detail_count = len(levels[0].triangles) if levels[0].sources[0] == NONE else 0
    points, normals = surface.positions.take(wedges.places, 0), mean_normals.take(wedges.rows, 0)
    smooth, is_worthwhile = smoothing(points, normals, triangles[detail_count:])
    return np.concatenate([np.ones(detail_count, np.bool_), ~smooth]), is_worthwhile


def _extended(
    shading: Shading, triangles: Words, clusters: Clusters, surface: Surface
) -> tuple[Shading, Seams | None]:
    """Puts rows for the new vertices between those of the old ones and those of the seams."""
    wedges, old_count = surface.wedges, surface.detail_vertices
    added = len(surface.positions) - old_count
    sources = np.arange(len(surface.positions), dtype=np.uint32)
    is_new = wedges.vertices >= old_count
    sources[wedges.vertices[is_new]] = wedges.rows[is_new]
    if added:
        shading = shading.take(np.append(sources, np.arange(old_count, wedges.rows.max() + 1)))
    on_seam = wedges.rows != bulk.gather(sources, wedges.vertices)
    if not on_seam.any():
        return shading, None
    shifted = wedges.rows + (wedges.rows >= old_count) * np.uint32(added)
    rows = bulk.gather(np.where(on_seam, shifted, wedges.vertices), triangles)
    return shading, seam_triangles(
        rows, bulk.gather(on_seam, triangles), clusters.triangles, clusters.triangle_counts
    )
