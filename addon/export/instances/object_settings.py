"""What an object says about itself, apart from its name, its geometry and its place."""

from typing import Any, NamedTuple

import bpy

from ....native_bridge.scene.model import (
    CASTS_SHADOW,
    SEEN_BY_CAMERA,
    SEEN_BY_DIFFUSE,
    SEEN_BY_GLOSSY,
    SEEN_BY_TRANSMISSION,
    SHADOW_CATCHER,
)
from ..arrays import uid
from ..differences import warnings_for
from ..linked_files import Link
from ..materials.palette import Palette
from .assemblies import Color, Values

_NO_VALUES: Values = {}
_OUTLINED = "WIRE", "BOUNDS"


class ObjectSettings(NamedTuple):
    """Blender flags every object after many edits. Equal traits show that one is unchanged."""

    pass_index: int
    flags: int
    materials: tuple[int, ...]
    instancing: tuple[str, int, bool, bool] | None  # kind, collection, shows itself, turns copies
    differences: tuple[str, ...]  # warnings about settings that only Cycles honours
    link: Link | None
    point_size: float


def read_object_settings(ob: bpy.types.Object, palette: Palette, final: bool) -> ObjectSettings:
    shows_self = ob.show_instancer_for_render if final else ob.show_instancer_for_viewport
    instancing = None
    if ob.is_instancer or not shows_self:
        turns = ob.use_instance_vertices_rotation  # Blender flags no geometry for this switch
        instancing = (ob.instance_type, uid(ob.instance_collection), shows_self, turns)
    rays = (
        ob.visible_camera * SEEN_BY_CAMERA
        | ob.visible_shadow * CASTS_SHADOW
        | ob.visible_diffuse * SEEN_BY_DIFFUSE
        | ob.visible_glossy * SEEN_BY_GLOSSY
        | ob.visible_transmission * SEEN_BY_TRANSMISSION
    )
    # Blender's overlays draw these in a viewport. The evaluated copy may only be masked from tools.
    is_outlined = not final and ob.display_type in _OUTLINED and ob.type != "LIGHT"
    is_outlined = is_outlined and ob.original.display_type in _OUTLINED
    return ObjectSettings(
        ob.pass_index,
        0 if is_outlined else rays | ob.is_shadow_catcher * SHADOW_CATCHER,
        tuple([palette.key(slot.material) for slot in ob.material_slots.values()]),
        instancing,
        _differences(ob, final),
        Link.of(ob, palette) if ob.type == "EMPTY" else None,
        ob.meshlet.point_size if ob.is_property_set("meshlet") else 1.0,
    )


def _differences(ob: bpy.types.Object, final: bool) -> tuple[str, ...]:
    if ob.type == "LIGHT":
        return warnings_for("LAMP", ob)
    # A glance spares the plain objects of a large scene the calls.
    unusual = ob.modifiers or ob.is_shadow_catcher or ob.shadow_terminator_shading_offset
    if not unusual:
        return ()
    return warnings_for("OBJECT", ob) + (() if final else warnings_for("VIEWPORT_OBJECT", ob))


def is_hidden(block: bpy.types.Object | bpy.types.Collection, final: bool) -> bool:
    return bool(block.hide_render if final else block.hide_viewport)


def bare_mesh(ob: bpy.types.Object) -> int:
    """The uid of the object's mesh, if evaluation made no other from it. Otherwise 0."""
    return uid(ob.data) if ob.type == "MESH" and ob.data.is_evaluated else 0


def read_values(names: frozenset[str], *blocks: bpy.types.ID | None) -> Values:
    """What Attribute nodes of type Object or Instancer find, in the first block that has it."""
    if not names:
        return _NO_VALUES
    found = {}
    for name in names:
        path = name.partition(":")[2]
        colors = (_color(block, path) for block in blocks if block is not None)
        if color := next(filter(None, colors), None):
            found[name] = color
    return found


def _color(block: bpy.types.ID, path: str) -> Color | None:
    """A custom property, or else a built-in one."""
    value: Any = block.get(path)
    if value is None:
        try:
            value = block.path_resolve(path)
        except ValueError:
            return None
    if isinstance(value, int | float):
        return (float(value), float(value), float(value), 1.0)
    numbers = list(value) if hasattr(value, "__len__") and len(value) <= 4 else []
    if not numbers or not all(isinstance(number, int | float) for number in numbers):
        return None
    red, green, blue, alpha = (*map(float, numbers), *(0.0, 0.0, 0.0, 1.0)[len(numbers) :])
    return (red, green, blue, alpha)
