"""From a first level upward: each level is the one below, simplified group by group."""

import numpy as np

from ...layout import struct
from ..meshlets.attributes import Shading
from ..meshlets.bounds import spheres_of
from ..meshlets.clusters import bundle_order
from ..meshlets.host_build import full_detail
from ..model import NONE, Geometry, Indices, Mask, Mesh
from .assembly import Base, Level, assemble
from .facets import mean_normals
from .simplifier_input import Outline, make_surface, wedges_of
from .step import Step, step_up

ROOT_TRIANGLES = 24  # a level this small is the last


def base_of(mesh: Mesh, outline: Outline | None = None) -> Base:
    """The full detail of a checked mesh, or of a chunk of one with this outline."""
    clusters, origin = full_detail(mesh)
    positions = mesh.positions.take(origin.vertices, axis=0)
    shading, rows = Shading.of(mesh, origin)
    triangles, keys = wedges_of(mesh, origin, rows)
    normals = rows.values(mesh.normals) if mesh.normals else None
    surface = make_surface(positions, keys, normals, shading, outline or Outline.of(positions))

    means = None
    if shading.normals is None:
        means = np.zeros((len(rows.points), 3), np.float32)
        if len(positions) < len(triangles):  # loose faces stay flat
            places = surface.wedges.places
            means[keys.rows] = mean_normals(positions, places.take(triangles)).take(places, axis=0)
    count = len(clusters)
    sources, errors = np.full(count, NONE, np.uint32), np.zeros(count, np.float32)
    level = Level(clusters, triangles, sources, spheres_of(clusters, positions), errors)
    return Base(level, surface, shading, normals is not None, means)


class LevelChain:
    """The levels made so far, linked by their groups."""

    def __init__(self, base: Base) -> None:
        self._base = base
        self.levels = [base.level]
        self._parents: list[Indices] = []  # for each level but the last
        self._groups = np.zeros(0, struct("Group"))

    def to_root(self) -> None:
        while len(self.levels[-1].triangles) > ROOT_TRIANGLES and self.step():
            pass

    def step(self, border: Mask | None = None) -> bool:
        """False if it would save too little. With a `border` of places that stay, it never is."""
        if step := step_up(self.levels[-1], self._base.surface, border):
            self._add(step)
        return step is not None

    def geometry(self, is_whole: bool) -> Geometry:
        """Its first level has no sources, and its last no parents."""
        parents = np.concatenate([*self._parents, np.full(len(self.levels[-1].clusters), NONE)])
        header, arrays = assemble(self._base, self.levels, parents, self._groups, is_whole)
        return Geometry(header, arrays, 1 + int(arrays["meshlets"]["counts"].max() >> 16))

    def _add(self, step: Step) -> None:
        """Puts the level's meshlets in an order that makes compact bundles."""
        grouping, groups, level = step
        first = np.uint32(len(self._groups))
        self._parents.append(grouping + first)
        order = bundle_order(level.clusters.centres, sum(len(it.sources) for it in self.levels))
        rows = level.sources[order] + first, level.spheres[order], level.errors[order]
        self.levels.append(Level(level.clusters[order], level.triangles, *rows))
        self._groups = np.concatenate([self._groups, groups])
