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
from ..model import Array, Floats, Indices, Mask, Records, Words
from .facets import smoothing
from .wedges import Surface


@dataclass(frozen=True, eq=False)
class Level:
    """The whole surface, once. A group that cannot be simplified is repeated in the next level."""

    clusters: Clusters
    triangles: Words  # wedges
    sources: Words  # each meshlet's group
    spheres: Floats  # that group's, or at full detail the meshlet's own
    errors: Floats


def assemble(
    levels: list[Level], parents: Indices, groups: Records, surface: Surface, shading: Shading
) -> tuple[Records, dict[str, Array]]:
    """The header and the arrays. `shading` is that of the full detail."""
    parts, first = [], 0
    for level in levels:
        parts.append(replace(level.clusters, triangles=level.clusters.triangles + np.uint32(first)))
        first += len(level.triangles)
    clusters = Clusters.join(parts)
    triangles = bulk.concatenate([level.triangles for level in levels])
    kinds = bulk.gather(surface.wedges.kinds, triangles[:, 0])
    flat = (kinds & 1).astype(np.bool_)
    is_connected = surface.detail_vertices < len(levels[0].triangles)
    if shading.normals is None and is_connected and len(levels) > 1:
        shading, flat = _smoothed(shading, triangles, len(levels[0].triangles), surface)

    meshlets, words = topology.pack(clusters, kinds >> 1, flat)
    meshlets["source"] = np.concatenate([level.sources for level in levels])
    meshlets["parent"] = parents
    bundles = bound_meshlets(meshlets, words, surface.positions, clusters)
    link_bundles(bundles, meshlets, groups)
    table = levels_of(meshlets, groups, np.cumsum([len(level.clusters) for level in levels]))
    header = header_of(surface.positions, meshlets, bundles, groups, table)
    header["detailSphere"], header["detailVertices"] = surface.sphere, surface.detail_vertices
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
    shading: Shading, triangles: Words, detail_count: int, surface: Surface
) -> tuple[Shading, Mask]:
    """For a mesh with no normals: its shading, and which triangles are flat."""
    wedges = surface.wedges
    old = wedges.vertices < surface.detail_vertices
    row_places = np.zeros(int(wedges.rows.max()) + 1, np.uint32)
    row_places[wedges.rows[old]] = wedges.places[old]
    origins = np.zeros(len(surface.positions), np.uint32)
    origins[wedges.places] = row_places.take(wedges.rows)
    fine, coarse = np.split(wedges.places.take(triangles), [detail_count])
    found = smoothing(surface.positions, fine, coarse, origins)
    if found is None:
        return shading, np.zeros(len(triangles), np.bool_)
    normals, smooth = found
    shading = replace(shading, normals=pack_normals(normals).take(row_places))
    return shading, np.concatenate([np.ones(detail_count, np.bool_), ~smooth])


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
