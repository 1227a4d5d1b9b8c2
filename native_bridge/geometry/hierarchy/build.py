"""The hierarchy of meshlets: each level is the one below, simplified group by group."""

import numpy as np

from ...layout import struct
from .. import bulk
from ..checks import checked
from ..meshlets.attributes import Shading
from ..meshlets.bounds import spheres_of
from ..meshlets.build import build_checked, full_detail
from ..meshlets.clusters import bundle_order
from ..model import NONE, Geometry, Indices, Mesh
from ..processes import pool
from . import chunks
from .assembly import Level, assemble
from .step import Step, step_up
from .wedges import make_surface

ROOT_TRIANGLES = 24  # a level this small is the last


class _Levels:
    """Those made so far, linked by their groups."""

    def __init__(self, detail: Level) -> None:
        self.levels = [detail]
        self.parents: list[Indices] = []
        self.groups = np.zeros(0, struct("Group"))

    def add(self, steps: list[Step]) -> None:
        """Puts each level's meshlets in an order that makes compact bundles."""
        order: Indices | slice = slice(None)
        for grouping, groups, level in steps:
            first = np.uint32(len(self.groups))
            self.parents.append(grouping[order] + first)
            order = bundle_order(level.clusters.centres, sum(len(it.sources) for it in self.levels))
            rows = level.sources[order] + first, level.spheres[order], level.errors[order]
            self.levels.append(Level(level.clusters[order], level.triangles, *rows))
            self.groups = np.concatenate([self.groups, groups])


def build_hierarchy(mesh: Mesh) -> Geometry:
    """Every level of a mesh. The first is the meshlets of build_geometry, in the same order."""
    if pool.is_in_use and not chunks.count(len(mesh.triangles)):
        return pool.run(_build, mesh)  # beside other builds, a thread would mostly wait
    with pool.session(chunks.count(len(mesh.triangles))):
        return _build(mesh)


def _build(mesh: Mesh) -> Geometry:
    mesh, problems = checked(mesh)
    if len(mesh.triangles) <= ROOT_TRIANGLES:
        return build_checked(mesh, problems)
    clusters, origin = full_detail(mesh)
    positions = bulk.gather(mesh.positions, origin.vertices)
    shading, rows = Shading.of(mesh, origin)
    surface, triangles = make_surface(mesh, origin, rows, positions)

    count = len(clusters)
    sources, errors = np.full(count, NONE, np.uint32), np.zeros(count, np.float32)
    made = _Levels(Level(clusters, triangles, sources, spheres_of(clusters, positions), errors))
    while len((top := made.levels[-1]).triangles) > ROOT_TRIANGLES:
        large = chunks.count(len(top.triangles)) > 0
        steps = chunks.steps_up(top, len(made.parents), surface) if large else []
        if not steps and (step := step_up(top, surface)):
            steps = [step]
        if not steps:
            break
        made.add(steps)
    parents = np.concatenate([*made.parents, np.full(len(top.clusters), NONE)])

    header, arrays = assemble(made.levels, parents, made.groups, surface, shading)
    header["generatedScale"] = mesh.generated_scale
    header["generatedOffset"] = mesh.generated_offset
    return Geometry(header, arrays, mesh.slot_count, problems)
