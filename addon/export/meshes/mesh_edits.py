"""Tells an edit of a mesh's data-block from a new pose of it."""

from typing import NamedTuple
from weakref import WeakValueDictionary

import bpy

from ..arrays import uid

# Modifiers that move vertices and leave the faces alone
_KEEP_FACES = {
    "ARMATURE", "CAST", "CLOTH", "COLLISION", "CORRECTIVE_SMOOTH", "CURVE", "DISPLACE", "HOOK",
    "LAPLACIANDEFORM", "LAPLACIANSMOOTH", "LATTICE", "MESH_CACHE", "MESH_DEFORM", "SHRINKWRAP",
    "SIMPLE_DEFORM", "SMOOTH", "SOFT_BODY", "SURFACE_DEFORM", "WARP", "WAVE",
}  # fmt: skip
# Those that may follow time, and the settings by which others follow an object
_TIMED = {
    "CLOTH", "DYNAMIC_PAINT", "MESH_CACHE", "MESH_SEQUENCE_CACHE", "NODES", "OCEAN", "SOFT_BODY",
    "WAVE",
}  # fmt: skip
_FOLLOWED = "object", "object_from", "origin", "target", "texture_coords_object"


class Version:
    """Stands for a data-block between two edits."""


class MeshState(NamedTuple):
    """Of an object, at one update."""

    final: bool
    editing: bool = False
    may_deform: bool = False  # during an animation. A wrong guess costs only speed.
    rest: Version | None = None  # of its undeformed positions
    faces: Version | None = None  # None where modifiers may change them


class MeshEdits:
    def __init__(self) -> None:
        self._rests: WeakValueDictionary[int, Version] = WeakValueDictionary()
        self._faces: WeakValueDictionary[int, Version] = WeakValueDictionary()

    def note(self, update: bpy.types.DepsgraphUpdate) -> None:
        """Takes an update of a mesh's geometry. Animated shape keys give one in every frame."""
        self._faces.pop(uid(update.id), None)
        if update.is_updated_shading or not update.id.original.shape_keys:
            self._rests.pop(uid(update.id), None)

    def state(self, ob: bpy.types.Object, depsgraph: bpy.types.Depsgraph) -> MeshState:
        final = depsgraph.mode == "RENDER"
        if ob.type != "MESH":
            return MeshState(final)
        key, editing = uid(ob.original.data), ob.data.is_editmode
        own_faces = ob.mode == "OBJECT" and not editing
        own_faces &= all(modifier.type in _KEEP_FACES for modifier in ob.modifiers)
        return MeshState(
            final,
            editing,
            final and _may_deform(ob, depsgraph.scene_eval),
            self._rests.setdefault(key, Version()),
            self._faces.setdefault(key, Version()) if own_faces else None,
        )


def _may_deform(ob: bpy.types.Object, scene: bpy.types.Scene) -> bool:
    if not ob.is_deform_modified(scene, "RENDER"):
        return False
    deforming_parent = ob.parent_type in {"ARMATURE", "LATTICE"}
    return bool(ob.active_shape_key or ob.animation_data or deforming_parent) or any(
        modifier.type in _TIMED or any(getattr(modifier, name, None) for name in _FOLLOWED)
        for modifier in ob.modifiers
    )
