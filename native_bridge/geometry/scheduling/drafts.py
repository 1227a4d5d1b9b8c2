"""Using the meshlets of a mesh as it was for the mesh as it is."""

from dataclasses import replace

from ..meshlets.build import build_geometry, deform
from ..model import Geometry, Mesh
from .mesh_store import Draft, StoredMesh, same


def only_attributes_changed(shape: StoredMesh) -> bool:
    """Meshlets depend on positions and faces alone, so the old ones are what a build would give."""
    draft = shape.draft
    if draft is None or draft.deformed:
        return False
    old, new = draft.content.mesh, shape.content.mesh
    fields = ("positions", "triangles", "slots", "flat")
    return all(same(getattr(old, name), getattr(new, name)) for name in fields)


def with_attributes(geometry: Geometry, mesh: Mesh) -> list[Geometry]:
    return [deform(geometry, mesh) or build_geometry(mesh)]


def may_deform(shape: StoredMesh) -> bool:
    draft = shape.draft
    return (
        draft is not None
        and draft.content.faces == shape.content.faces
        and not is_deformed(shape)
        and not only_attributes_changed(shape)
    )


def deform_draft(shape: StoredMesh) -> None:
    """Blender splits quads anew when vertices move. The draft keeps its own split."""
    draft, mesh = shape.draft, shape.content.mesh
    if draft is None:  # a final render has just built it
        return
    old = draft.content.mesh
    if not same(old.triangles, mesh.triangles):
        if (old.corners is None) != (mesh.corners is None):
            return
        mesh = replace(mesh, triangles=old.triangles, corners=old.corners)
    if geometry := deform(draft.geometry, mesh):
        shape.draft = Draft(geometry, shape.content._replace(mesh=mesh), deformed=True)


def is_deformed(shape: StoredMesh) -> bool:
    """The draft has the shape's own positions and attributes."""
    draft = shape.draft
    return draft is not None and draft.content.mesh.positions is shape.content.mesh.positions


def is_faithful(shape: StoredMesh) -> bool:
    """It has the shape's own triangles too, so nothing need be built."""
    draft = shape.draft
    return draft is not None and draft.content.mesh is shape.content.mesh
