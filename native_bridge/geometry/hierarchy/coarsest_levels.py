"""The last level that a chunk makes in a round, and how those of several make a new chunk."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from .. import meshopt
from ..meshlets.attributes import Shading
from ..meshlets.clusters import Clusters
from ..meshlets.packing import unpack_normals
from ..model import Floats, Indices, Words
from .assembly import Base, Level
from .simplifier_input import Keys, Outline, make_surface
from .simplify import distinct
from .step import excerpt


@dataclass(frozen=True, eq=False)
class CoarsestLevel:
    """Meshlets with all that they need, and nothing of the levels below."""

    level: Level
    positions: Floats  # of the vertices
    # The rest have a row for each wedge.
    vertices: Words
    kinds: Words
    shading: Shading
    mean_normals: Floats | None
    has_normals: bool

    @classmethod
    def of(cls, base: Base, level: Level) -> "CoarsestLevel":
        """For a level that was made from this base."""
        wedges, means = base.surface.wedges, base.mean_normals
        return cls(
            level,
            base.surface.positions,
            wedges.vertices,
            wedges.kinds,
            base.shading.take(wedges.rows),
            None if means is None else means.take(wedges.rows, axis=0),
            base.has_normals,
        ).of_meshlets(np.arange(len(level.clusters)))

    def of_meshlets(self, members: Indices) -> "CoarsestLevel":
        clusters, triangles = excerpt(self.level, members)
        triangles, wedges = distinct(triangles)
        numbers, vertices = distinct(np.append(clusters.vertices, self.vertices.take(wedges)))
        of_meshlets, of_wedges = np.split(numbers, [clusters.vertices.size])
        clusters = replace(clusters, vertices=of_meshlets.reshape(clusters.vertices.shape))
        old = self.level
        rows = old.sources[members], old.spheres[members], old.errors[members]
        return replace(
            self._of_wedges(wedges),
            level=Level(clusters, triangles, *rows),
            positions=self.positions.take(vertices, axis=0),
            vertices=of_wedges,
        )

    @classmethod
    def join(cls, parts: Sequence["CoarsestLevel"]) -> "CoarsestLevel":
        """Each keeps its own vertices and wedges."""
        levels, first = [it.level for it in parts], parts[0]
        vertices = _starts([len(it.positions) for it in parts])
        wedges = _starts([len(it.vertices) for it in parts])
        triangles = _starts([len(it.triangles) for it in levels])
        clusters = [
            replace(it, vertices=it.vertices + vertex, triangles=it.triangles + triangle)
            for it, vertex, triangle in zip(
                (level.clusters for level in levels), vertices, triangles, strict=True
            )
        ]
        level = Level(
            Clusters.join(clusters),
            np.concatenate([it.triangles + at for it, at in zip(levels, wedges, strict=True)]),
            np.concatenate([it.sources for it in levels]),
            np.concatenate([it.spheres for it in levels]),
            np.concatenate([it.errors for it in levels]),
        )
        means = [it.mean_normals for it in parts if it.mean_normals is not None]
        return cls(
            level,
            np.concatenate([it.positions for it in parts]),
            np.concatenate([it.vertices + at for it, at in zip(parts, vertices, strict=True)]),
            np.concatenate([it.kinds for it in parts]),
            Shading.concatenate([it.shading for it in parts]),
            np.concatenate(means) if means else None,
            first.has_normals,
        )

    def as_base(self, outline: Outline) -> Base:
        """Welds what joined levels had in common, so that their borders come free."""
        vertex_numbers, kept_vertices = distinct(meshopt.weld(self.positions))
        vertices = vertex_numbers.take(self.vertices)
        numbers, count = meshopt.number_rows(np.column_stack([vertices, self.kinds]))
        for table in self.shading.all_tables:
            numbers, count = meshopt.number_rows(np.column_stack([numbers, table]))
        kept = np.empty(count, np.uint32)
        kept[numbers] = np.arange(len(numbers), dtype=np.uint32)

        # Vertex i must read row i, so one wedge of each vertex comes first.
        chosen = np.empty(len(kept_vertices), np.uint32)
        chosen[vertices.take(kept)] = np.arange(count, dtype=np.uint32)
        order = np.concatenate([chosen, np.delete(np.arange(count, dtype=np.uint32), chosen)])
        rows, ranks = np.arange(count, dtype=np.uint32), np.empty(count, np.uint32)
        ranks[order] = rows
        own = self._of_wedges(kept.take(order))

        clusters = self.level.clusters
        level = replace(
            self.level,
            clusters=replace(clusters, vertices=vertex_numbers.take(clusters.vertices)),
            triangles=ranks.take(numbers).take(self.level.triangles),
        )
        words = own.shading.normals if self.has_normals else None
        surface = make_surface(
            self.positions.take(kept_vertices, axis=0),
            Keys(vertex_numbers.take(own.vertices), rows, own.kinds),
            None if words is None else unpack_normals(words),
            own.shading,
            outline,
        )
        return Base(level, surface, own.shading, self.has_normals, own.mean_normals)

    def _of_wedges(self, wedges: Words) -> "CoarsestLevel":
        """Its level still has the old numbers."""
        means = self.mean_normals
        return replace(
            self,
            vertices=self.vertices.take(wedges),
            kinds=self.kinds.take(wedges),
            shading=self.shading.take(wedges),
            mean_normals=None if means is None else means.take(wedges, axis=0),
        )


def _starts(counts: list[int]) -> list[np.uint32]:
    return list(map(np.uint32, accumulate(counts[:-1], initial=0)))
