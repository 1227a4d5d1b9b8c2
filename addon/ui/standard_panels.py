"""Which of Blender's own panels show under this engine."""

from collections.abc import Iterator

import bpy

# Meant for every engine, but superseded by the EEVEE panels below
_HIDDEN = {"DATA_PT_light", "NODE_DATA_PT_light"}
_FROM_EEVEE = {
    "DATA_PT_EEVEE_light",
    "DATA_PT_EEVEE_light_shadow",
    "DATA_PT_camera_dof",
    "DATA_PT_camera_dof_aperture",
    "EEVEE_MATERIAL_PT_context_material",
    "EEVEE_MATERIAL_PT_surface",
    "EEVEE_MATERIAL_PT_displacement",
    "EEVEE_MATERIAL_PT_settings",
    "EEVEE_MATERIAL_PT_settings_surface",
    "EEVEE_WORLD_PT_surface",
    "EEVEE_WORLD_PT_mist",
    "MATERIAL_PT_preview",
    "NODE_DATA_PT_EEVEE_light",
    "VIEWLAYER_PT_filter",
    "VIEWLAYER_PT_override",
}


def _engine_sets() -> Iterator[set[str]]:
    for panel in bpy.types.Panel.__subclasses__():
        engines = getattr(panel, "COMPAT_ENGINES", None)
        if not isinstance(engines, set) or panel.__name__ in _HIDDEN:
            continue
        if "BLENDER_RENDER" in engines or panel.__name__ in _FROM_EEVEE:
            yield engines


def register() -> None:
    for engines in _engine_sets():
        engines.add("MESHLET")


def unregister() -> None:
    for engines in _engine_sets():
        engines.discard("MESHLET")
