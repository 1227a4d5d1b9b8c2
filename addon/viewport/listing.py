"""Which objects Blender's overlays may leave out, because the picture shows all there is to them.

They are hidden on Blender's evaluated copies, so nothing that is saved changes.
"""

from typing import Any

import bpy
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..export.arrays import read
from ..export.instances.instancers import scene_layers

Uids = NDArray[np.uint32]  # each is an original object's session_uid
_SWITCH = "hide_viewport"
# Each shows something of an object that only Blender can draw.
_DISPLAYS = ("show_axis", "show_bounds", "show_name", "show_texture_space", "show_wire")


class Listing:
    """Holds until the dependency graph is next evaluated."""

    def __init__(
        self, depsgraph: bpy.types.Depsgraph, drawn: Uids | None, members: list[Uids] | None = None
    ) -> None:
        """`drawn` names each object in the picture, and None leaves out all.

        `members` are an earlier listing's, if the view layer still has the same objects.
        """
        self.graph, layers = depsgraph.as_pointer(), list(scene_layers(depsgraph))
        if members is None or list(map(len, members)) != [len(it.objects) for it in layers]:
            members = [_uids(layer.objects) for layer in layers]
        self.members = members
        self._switches: list[tuple[NDArray[np.bool_], NDArray[np.bool_]]] = []
        left_out = []
        for layer, uids in zip(layers, self.members, strict=True):
            skipped = np.ones(len(uids), np.bool_)
            if drawn is not None:
                skipped = np.isin(uids, drawn) & ~_need_blender(layer.objects)
            hidden = read(layer.objects, _SWITCH, np.bool_)
            self._switches.append((hidden, hidden | skipped))
            left_out.append(uids[skipped])
        self.left_out = np.concatenate(left_out)

    def is_of(self, depsgraph: bpy.types.Depsgraph) -> bool:
        counts = [len(layer.objects) for layer in scene_layers(depsgraph)]
        return self.graph == depsgraph.as_pointer() and counts == list(map(len, self.members))

    def apply(self, depsgraph: bpy.types.Depsgraph, leaves_out: bool) -> None:
        for layer, switches in zip(scene_layers(depsgraph), self._switches, strict=True):
            layer.objects.foreach_set(_SWITCH, switches[leaves_out])

    def mask(self, depsgraph: bpy.types.Depsgraph, uids: ArrayLike) -> "Mask":
        return Mask(depsgraph, [np.isin(members, uids) for members in self.members])


class Mask:
    """Keeps some objects from Blender's snapping and from the depth that its tools read.

    Snapping passes by what is displayed as bounds, and by the instances of what is hidden.
    Lift it before the dependency graph is next evaluated.
    """

    def __init__(self, depsgraph: bpy.types.Depsgraph, chosen: list[NDArray[np.bool_]]) -> None:
        bounds = bpy.types.Object.bl_rna.properties["display_type"].enum_items["BOUNDS"].value
        self._before = []
        for layer, is_chosen in zip(scene_layers(depsgraph), chosen, strict=True):
            for name, kind, value in (_SWITCH, np.bool_, True), ("display_type", np.int32, bounds):
                values = read(layer.objects, name, kind)
                self._before.append((layer.objects, name, values))
                layer.objects.foreach_set(name, np.where(is_chosen, kind(value), values))

    def lift(self) -> None:
        for objects, name, values in self._before:
            objects.foreach_set(name, values)


def _uids(objects: Any) -> Uids:
    """One by one, since evaluated copies have none."""
    return np.array([each.original.session_uid for each in objects], np.uint32)


def _need_blender(objects: Any) -> NDArray[np.bool_]:
    properties = bpy.types.Object.bl_rna.properties
    object_mode = properties["mode"].enum_items["OBJECT"].value
    solid = properties["display_type"].enum_items["SOLID"].value
    needs: NDArray[np.bool_] = read(objects, "mode", np.int32) != object_mode
    needs |= read(objects, "type", np.int32) == properties["type"].enum_items["LIGHT"].value
    needs |= read(objects, "display_type", np.int32) < solid
    for name in _DISPLAYS:
        needs |= read(objects, name, np.bool_)
    return needs
