"""Each view's studio light and matcap.

In Rendered mode, Blender's `studio_light` names a world's HDRI and no longer Solid mode's light.
So that is noted for as long as a view is in Solid mode, and chosen here afterwards. The choice is
kept in `shading.meshlet`, and so is saved with the view.
"""
# mypy: disable-error-code="valid-type"

from contextlib import ExitStack
from functools import cache

import bpy

PICKER = "meshlet_studio_light"  # a property of the window manager, for the view under the cursor


class MeshletShading(bpy.types.PropertyGroup):
    studio: bpy.props.StringProperty(name="Studio Light")
    matcap: bpy.props.StringProperty(name="MatCap")
    noted_studio: bpy.props.StringProperty(name="Solid Mode's Studio Light")
    noted_matcap: bpy.props.StringProperty(name="Solid Mode's MatCap")
    # Blender does not show its own switch to add-ons.
    use_matcap_flip: bpy.props.BoolProperty(
        name="Flip MatCap", description="Mirror the matcap from left to right"
    )


def _kind(shading: bpy.types.View3DShading) -> str:
    return "matcap" if shading.light == "MATCAP" else "studio"


def _lights(shading: bpy.types.View3DShading) -> list[bpy.types.StudioLight]:
    kind = _kind(shading).upper()
    return [light for light in bpy.context.preferences.studio_lights if light.type == kind]


def light_of(shading: bpy.types.View3DShading) -> bpy.types.StudioLight:
    """The studio light or the matcap, whichever the shading uses."""
    if shading.type == "SOLID":
        return shading.selected_studio_light
    name, lights = getattr(shading.meshlet, _kind(shading)), _lights(shading)
    return next((light for light in lights if light.name == name), lights[0])


def _note() -> None:
    """Only a new choice in Solid mode replaces ours, since every file opens in Solid mode."""
    shading = bpy.context.space_data.shading
    own, kind = shading.meshlet, _kind(shading)
    is_lit = shading.type == "SOLID" and shading.light != "FLAT"
    if is_lit and getattr(own, f"noted_{kind}") != shading.studio_light:
        for name in (kind, f"noted_{kind}"):
            setattr(own, name, shading.studio_light)


@cache  # Blender keeps pointers into these strings
def _item(name: str, icon: int, index: int) -> tuple[str, str, str, int, int]:
    return name, name, "", icon, index


def _items(_: object, context: bpy.types.Context) -> list[tuple[str, str, str, int, int]]:
    lights = _lights(context.space_data.shading) if _in_view(context) else []
    return [_item(it.name, bpy.types.UILayout.icon(it), at) for at, it in enumerate(lights)]


def _in_view(context: bpy.types.Context | None) -> bool:
    return bool(context and context.space_data and context.space_data.type == "VIEW_3D")


def _get(_: object) -> int:
    if not _in_view(bpy.context):
        return 0
    shading = bpy.context.space_data.shading
    return _lights(shading).index(light_of(shading))


def _set(_: object, index: int) -> None:
    shading = bpy.context.space_data.shading
    setattr(shading.meshlet, _kind(shading), _lights(shading)[index].name)
    bpy.context.area.tag_redraw()


def register(undo: ExitStack) -> None:
    bpy.utils.register_class(MeshletShading)
    undo.callback(bpy.utils.unregister_class, MeshletShading)
    bpy.types.View3DShading.meshlet = bpy.props.PointerProperty(type=MeshletShading)
    undo.callback(delattr, bpy.types.View3DShading, "meshlet")
    picker = bpy.props.EnumProperty(
        name="Studio Light", items=_items, get=_get, set=_set, options={"SKIP_SAVE"}
    )
    setattr(bpy.types.WindowManager, PICKER, picker)
    undo.callback(delattr, bpy.types.WindowManager, PICKER)
    handle = bpy.types.SpaceView3D.draw_handler_add(_note, (), "WINDOW", "POST_PIXEL")
    undo.callback(bpy.types.SpaceView3D.draw_handler_remove, handle, "WINDOW")
