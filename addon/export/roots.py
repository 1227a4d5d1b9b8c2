"""The objects that a view layer shows, as opposed to those that they instance."""

from collections.abc import Iterator

import bpy

from ...native_bridge.scene import CASTS_SHADOW, HOLDOUT, SEEN_BY_CAMERA
from .arrays import uid
from .instancers import is_stamped, scene_layers, scene_members
from .traits import is_hidden

_ALL_RAYS = SEEN_BY_CAMERA | CASTS_SHADOW
_TYPE_SWITCHES = ("mesh", "curve", "surf", "meta", "font", "curves", "light", "empty")


def find_roots(
    depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D | None
) -> dict[int, bpy.types.Object]:
    """Evaluated objects by uid."""
    if not depsgraph.view_layer_eval.use_solid:
        return {}
    objects = {ob.original.session_uid: ob for ob in depsgraph.objects}
    objects.update(_hidden_instancers(depsgraph))
    if depsgraph.mode == "RENDER":
        return objects
    layer = depsgraph.view_layer
    if any(view_filter(space)) or any(it.hide_viewport for it in _collections(layer)):
        return {key: ob for key, ob in objects.items() if _in_view(ob, layer, space)}
    return objects


def collection_flags(
    depsgraph: bpy.types.Depsgraph, objects: dict[int, bpy.types.Object]
) -> dict[int, int]:
    """Flags by uid, for the objects in holdout and indirect-only collections."""
    layer = depsgraph.view_layer
    flags = {}
    for marked in _collections(layer):
        if marked.holdout or marked.indirect_only:
            for ob in marked.collection.all_objects:
                if ob.holdout_get(view_layer=layer):
                    flags[ob.session_uid] = _ALL_RAYS | HOLDOUT
                elif ob.indirect_only_get(view_layer=layer):
                    flags[ob.session_uid] = CASTS_SHADOW
    return {key: value for key, value in flags.items() if key in objects}


def root_flags(ob: bpy.types.Object, of_collections: int | None) -> int:
    """What an object imposes on all its instances."""
    rays = ob.visible_camera * SEEN_BY_CAMERA | ob.visible_shadow * CASTS_SHADOW
    allowed = _ALL_RAYS | HOLDOUT if ob.is_holdout else of_collections or _ALL_RAYS
    return int(allowed & (rays | HOLDOUT))


def view_filter(space: bpy.types.SpaceView3D | None) -> tuple[bool, ...]:
    """The ways in which one viewport shows less than its view layer."""
    if space is None:
        return ()
    switches = (not getattr(space, f"show_object_viewport_{kind}") for kind in _TYPE_SWITCHES)
    return (space.local_view is not None, space.use_local_collections, *switches)


def _in_view(
    ob: bpy.types.Object, layer: bpy.types.ViewLayer, space: bpy.types.SpaceView3D | None
) -> bool:
    if ob.is_from_set:
        return space is None or space.local_view is None
    return bool(ob.original.visible_get(view_layer=layer, viewport=space))


def _hidden_instancers(depsgraph: bpy.types.Depsgraph) -> Iterator[tuple[int, bpy.types.Object]]:
    """`Depsgraph.objects` leaves out an instancer that shows its instances but not itself."""
    final = depsgraph.mode == "RENDER"
    switch = "show_instancer_for_render" if final else "show_instancer_for_viewport"
    layers = scene_layers(depsgraph)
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
            yield uid(ob), ob


def _collections(layer: bpy.types.ViewLayer) -> Iterator[bpy.types.LayerCollection]:
    waiting = [layer.layer_collection]
    while waiting:
        collection = waiting.pop()
        waiting.extend(collection.children)
        yield collection
