"""Meshes of triangles, at rest or deforming."""

from collections.abc import Sequence

import numpy as np

from ..equality import same_fields
from ..hierarchy.build import build_hierarchy, is_chunked, write_hierarchy
from ..hierarchy.chunks import Output
from ..meshlets.build import build_geometries, with_attributes
from ..model import Floats, Geometry, Mesh
from ..poses.frozen import frozen
from ..poses.model import DeformingMesh, Pose
from ..poses.rig import build_pose
from ..storage.cache import content_key
from ..storage.pages import paginate
from .base import CACHED_PRIMITIVES, Builder, Draft, Order, Workshop

_CUT_BY = "positions", "triangles", "slots", "flat"


class SurfaceBuilder[M: Mesh](Builder[M]):
    """Levels and pages are built on the host, from plain triangles."""

    def plain(self, source: M) -> Mesh:
        return source

    def triangle_count(self, source: M) -> int:
        return len(source.triangles)

    def levels(self, source: M, workshop: Workshop) -> Geometry:
        mesh = self.plain(source)
        if len(mesh.triangles) >= CACHED_PRIMITIVES:
            return workshop.cache.hierarchy(mesh, lambda: workshop.count_built(1))
        workshop.count_built(1)
        return build_hierarchy(mesh)

    def has_pages(self, source: M, final: bool) -> bool:
        return self.triangle_count(source) >= CACHED_PRIMITIVES

    def pages(self, source: M, built: Geometry, workshop: Workshop) -> Geometry:
        mesh = self.plain(source)
        if found := workshop.cache.open_pages(key := content_key(mesh)):
            return found
        with workshop.cache.write_pages(key) as writer:
            if built.header["levelCount"][0] > 1:
                writer.add(paginate(built))
            elif is_chunked(mesh):
                write_hierarchy(mesh, Output(paginate, writer))
            else:
                writer.add(paginate(build_hierarchy(mesh)))
            workshop.count_built(1)
            return writer.finish(built.problems)

    def landmarks(self, source: M) -> tuple[Floats, Floats]:
        sound = np.isfinite(source.positions).all(axis=1)
        triangles = source.triangles[(source.triangles < len(sound)).all(axis=1)]
        used = np.zeros_like(sound)
        used[triangles[sound[triangles].all(axis=1)]] = True
        return source.positions[used], np.zeros(np.count_nonzero(used), np.float32)


class MeshBuilder(SurfaceBuilder[Mesh]):
    def details(self, orders: Sequence[Order[Mesh]], workshop: Workshop) -> list[Geometry]:
        found = {
            index: with_attributes(draft.geometry, mesh)
            for index, (mesh, draft) in enumerate(orders)
            if draft and _has_same_meshlets(draft, mesh)
        }
        fresh = [index for index in range(len(orders)) if index not in found]
        found.update(zip(fresh, build_geometries([orders[i].source for i in fresh]), strict=True))
        workshop.count_built(len(fresh))
        return [found[index] for index in range(len(orders))]


class PoseBuilder(SurfaceBuilder[DeformingMesh]):
    def details(self, orders: Sequence[Order[DeformingMesh]], workshop: Workshop) -> list[Geometry]:
        poses: list[Geometry] = []
        for mesh, draft in orders:
            earlier = draft.geometry if draft else None
            poses.append(pose := build_pose(mesh, earlier))
            workshop.count_built(int(not (isinstance(earlier, Pose) and earlier.rig is pose.rig)))
        return poses

    def plain(self, source: DeformingMesh) -> Mesh:
        return frozen(source)

    def has_pages(self, source: DeformingMesh, final: bool) -> bool:
        """In a final render, a pose lasts for one frame."""
        return not final and super().has_pages(source, final)


def _has_same_meshlets(draft: Draft, mesh: Mesh) -> bool:
    cut_alike = draft.geometry.origin is not None and not isinstance(draft.geometry, Pose)
    return cut_alike and same_fields(draft.content.mesh, mesh, _CUT_BY)
