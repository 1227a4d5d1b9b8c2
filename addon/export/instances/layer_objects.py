"""The objects that a view layer shows, as opposed to those that they instance."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import bpy
import numpy as np

from ....native_bridge.scene.model import ALL_RAYS, HOLDOUT, SEEN_BY_CAMERA, SHADOW_CATCHER
from ...ui.stand_ins import PATCH_NAME
from ..arrays import read, uid
from .instancers import is_stamped, scene_layers, scene_members
from .object_cache import CachedObject
from .object_settings import is_hidden
from .transforms import packed

_TYPE_SWITCHES = ("mesh", "curve", "surf", "meta", "font", "curves", "light", "empty")
_pack_color = struct.Struct("4f").pack


@dataclass(slots=True, eq=False)
class LayerObject:
    """An object of the view layer. Its instances take its colour and obey its flags."""

    name: str  # with its library's
    own_name: str
    uid: int
    record: CachedObject
    matrix: bytes
    color: bytes
    flags: int


def read_root(
    ob: bpy.types.Object, key: int, record: CachedObject, of_collections: int | None
) -> LayerObject:
    assert record.settings
    allowed = ALL_RAYS | HOLDOUT if ob.is_holdout else of_collections or ALL_RAYS
    flags, name = (allowed | SHADOW_CATCHER) & (record.settings.flags | HOLDOUT), ob.name
    matrix, color = packed(ob.matrix_world), _pack_color(*ob.color[:])
    return LayerObject(
        ob.name_full if ob.library else name, name, key, record, matrix, color, flags
    )


def find_roots(
    depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D | None
) -> Iterator[bpy.types.Object]:
    """Evaluated objects, one by one, so that each is read while it is in the processor's cache.

    One may come twice.
    """
    if not depsgraph.view_layer_eval.use_solid:
        return iter(())
    objects: Iterator[bpy.types.Object]
    objects = chain(depsgraph.objects, _hidden_instancers(depsgraph))
    objects = _without_section(objects, depsgraph.scene_eval.meshlet.section)
    if patch := bpy.data.objects.get(PATCH_NAME) if depsgraph.mode != "RENDER" else None:
        objects = (ob for ob in objects if ob.original != patch)
    if depsgraph.mode == "RENDER":
        return objects
    layer = depsgraph.view_layer
    if any(view_filter(space)) or any(it.hide_viewport for it in _collections(layer)):
        return (ob for ob in objects if _in_view(ob, layer, space))
    return objects


def collection_flags(depsgraph: bpy.types.Depsgraph) -> dict[int, int]:
    """Flags by uid, for the objects in holdout and indirect-only collections."""
    layer = depsgraph.view_layer
    flags = {}
    for marked in _collections(layer):
        if marked.holdout or marked.indirect_only:
            for ob in marked.collection.all_objects:
                if ob.holdout_get(view_layer=layer):
                    flags[ob.session_uid] = ALL_RAYS | HOLDOUT
                elif ob.indirect_only_get(view_layer=layer):
                    flags[ob.session_uid] = ALL_RAYS & ~SEEN_BY_CAMERA
    return flags


def view_filter(space: bpy.types.SpaceView3D | None) -> tuple[bool, ...]:
    """The ways in which one viewport shows less than its view layer."""
    if space is None:
        return ()
    switches = (not getattr(space, f"show_object_viewport_{kind}") for kind in _TYPE_SWITCHES)
    return (space.local_view is not None, space.use_local_collections, *switches)


def _without_section(
    objects: Iterator[bpy.types.Object], section: bpy.types.Object | None
) -> Iterator[bpy.types.Object]:
    """A cube that serves as the section would be capped, and hide all that is in it."""
    if section is None or section.type == "EMPTY":
        return objects
    return (ob for ob in objects if ob.original != section.original)


def _in_view(
    ob: bpy.types.Object, layer: bpy.types.ViewLayer, space: bpy.types.SpaceView3D | None
) -> bool:
    if ob.is_from_set:
        return space is None or space.local_view is None
    return bool(ob.original.visible_get(view_layer=layer, viewport=space))


def _hidden_instancers(depsgraph: bpy.types.Depsgraph) -> Iterator[bpy.types.Object]:
    """`Depsgraph.objects` leaves out an instancer that shows its instances but not itself."""
    final = depsgraph.mode == "RENDER"
    switch = "show_instancer_for_render" if final else "show_instancer_for_viewport"
    layers = [it for it in scene_layers(depsgraph) if not read(it.objects, switch, np.bool_).all()]
    found = [ob for layer in layers for ob in layer.objects if not getattr(ob, switch)]
    members = scene_members(depsgraph) if found else ()
    for ob in found:
        if not ob.is_evaluated or uid(ob) not in members or is_hidden(ob, final):
            continue
        if final:
            shown = not is_stamped(ob)
        else:
            shown = ob.is_from_set or not ob.original.hide_get(view_layer=depsgraph.view_layer)
        if shown:
            yield ob


def _collections(layer: bpy.types.ViewLayer) -> Iterator[bpy.types.LayerCollection]:
    waiting = [layer.layer_collection]
    while waiting:
        collection = waiting.pop()
        waiting.extend(collection.children)
        yield collection
