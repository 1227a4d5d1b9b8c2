"""Using the meshlets of a mesh as it was for the mesh as it is."""

from ..meshlets.build import build_geometries, with_attributes
from ..model import Geometry, Mesh, Rounds
from ..poses import rig
from ..poses.model import DeformingMesh, Pose
from ..rounds.build import build_rounds
from ..sameness import same, same_fields
from .mesh_store import Draft, StoredMesh

_CUT_BY = "positions", "triangles", "slots", "flat"


def is_new_pose(shape: StoredMesh) -> bool:
    """Whether its last edit moved its vertices, and kept its faces."""
    draft, own = shape.draft, shape.content
    if draft is None or draft.content.faces != own.faces:
        return False
    return not same(draft.content.mesh.positions, own.mesh.positions)


def details(orders: list[tuple[Mesh, Draft | None]], built: list[int]) -> list[Geometry]:
    """For a worker: each mesh at full detail, which is the same whatever its draft.

    It adds the index of each mesh that had to be cut into meshlets to `built`.
    """
    found: dict[int, Geometry] = {}
    for index, (mesh, draft) in enumerate(orders):
        earlier = draft.geometry if draft else None
        if isinstance(mesh, Rounds):
            found[index] = build_rounds(mesh)
            built.append(index)
        elif isinstance(mesh, DeformingMesh):
            found[index] = pose = rig.build_pose(mesh, earlier)
            if not (isinstance(earlier, Pose) and earlier.rig is pose.rig):
                built.append(index)
        elif draft and _has_same_meshlets(draft, mesh):
            found[index] = with_attributes(draft.geometry, mesh)
    fresh = [index for index in range(len(orders)) if index not in found]
    found.update(zip(fresh, build_geometries([orders[index][0] for index in fresh]), strict=True))
    built += fresh
    return [found[index] for index in range(len(orders))]


def _has_same_meshlets(draft: Draft, mesh: Mesh) -> bool:
    cut_alike = draft.geometry.origin is not None and not isinstance(draft.geometry, Pose)
    return cut_alike and same_fields(draft.content.mesh, mesh, _CUT_BY)
