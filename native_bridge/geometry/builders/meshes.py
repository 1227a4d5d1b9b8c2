"""Meshes of triangles or quads, at rest or deforming."""

from collections.abc import Sequence

import numpy as np

from ..checks import triangle_count
from ..colors import with_float_colors
from ..hierarchy.build import build_hierarchy, is_chunked, write_hierarchy
from ..hierarchy.chunks import Output
from ..meshlets.build import build_geometries
from ..meshlets.smooth_normals import with_normals
from ..model import Floats, Geometry, Mesh, QuadMesh
from ..poses.frozen import frozen
from ..poses.model import DeformingMesh, Pose
from ..poses.rig import build_pose
from ..quads import triangulated
from ..storage.cache import content_key
from ..storage.pages import paginate
from .base import CACHED_PRIMITIVES, Builder, Order, Workshop


class SurfaceBuilder[M: Mesh | QuadMesh](Builder[M]):
    """Levels and pages are built on the host, from plain triangles."""

    def plain(self, source: M) -> Mesh:
        raise NotImplementedError

    def triangle_count(self, source: M) -> int:
        return triangle_count(source)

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
            if built.has_levels:
                writer.add(paginate(built))
            elif is_chunked(mesh):
                write_hierarchy(mesh, Output(paginate, writer))
            else:
                writer.add(paginate(build_hierarchy(mesh)))
            workshop.count_built(1)
            return writer.finish(built.problems)

    def landmarks(self, source: M) -> tuple[Floats, Floats]:
        sound = np.isfinite(source.positions).all(axis=1)
        faces = source.face_vertices[(source.face_vertices < len(sound)).all(axis=1)]
        used = np.zeros_like(sound)
        used[faces[sound[faces].all(axis=1)]] = True
        return source.positions[used], np.zeros(np.count_nonzero(used), np.float32)


class MeshBuilder(SurfaceBuilder[Mesh | QuadMesh]):
    def details(
        self, orders: Sequence[Order[Mesh | QuadMesh]], workshop: Workshop
    ) -> list[Geometry]:
        workshop.count_built(len(orders))
        return build_geometries([order.source for order in orders])

    def plain(self, source: Mesh | QuadMesh) -> Mesh:
        mesh = with_float_colors(with_normals(source))
        return triangulated(mesh) if isinstance(mesh, QuadMesh) else mesh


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
