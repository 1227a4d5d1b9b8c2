"""The view layer's passes that this engine fills."""

from typing import TYPE_CHECKING, NamedTuple

import bpy

if TYPE_CHECKING:
    from ...native_bridge.scene.settings import Pass


class BlenderPass(NamedTuple):
    switch: str  # the view layer's property
    name: str
    channels: str
    socket: str


PASSES: "dict[Pass, BlenderPass]" = {
    "DEPTH": BlenderPass("use_pass_z", "Depth", "Z", "VALUE"),
    "MIST": BlenderPass("use_pass_mist", "Mist", "Z", "VALUE"),
    "NORMAL": BlenderPass("use_pass_normal", "Normal", "XYZ", "VECTOR"),
    "POSITION": BlenderPass("use_pass_position", "Position", "XYZ", "VECTOR"),
    "VECTOR": BlenderPass("use_pass_vector", "Vector", "XYZW", "VECTOR"),
    "UV": BlenderPass("use_pass_uv", "UV", "UVA", "VECTOR"),
    "DIFFUSE_COLOR": BlenderPass("use_pass_diffuse_color", "Diffuse Color", "RGB", "COLOR"),
    "EMISSION": BlenderPass("use_pass_emit", "Emission", "RGB", "COLOR"),
    "ENVIRONMENT": BlenderPass("use_pass_environment", "Environment", "RGB", "COLOR"),
    "AO": BlenderPass("use_pass_ambient_occlusion", "Ambient Occlusion", "RGB", "COLOR"),
    "OBJECT_INDEX": BlenderPass("use_pass_object_index", "Object Index", "X", "VALUE"),
    "MATERIAL_INDEX": BlenderPass("use_pass_material_index", "Material Index", "X", "VALUE"),
}
MATTES: "dict[Pass, BlenderPass]" = {
    "OBJECT_MATTE": BlenderPass("use_pass_cryptomatte_object", "CryptoObject", "rgba", "COLOR"),
    "MATERIAL_MATTE": BlenderPass(
        "use_pass_cryptomatte_material", "CryptoMaterial", "rgba", "COLOR"
    ),
    "ASSET_MATTE": BlenderPass("use_pass_cryptomatte_asset", "CryptoAsset", "rgba", "COLOR"),
}


def enabled_passes(view_layer: bpy.types.ViewLayer) -> "tuple[Pass, ...]":
    return tuple(key for key, entry in PASSES.items() if getattr(view_layer, entry.switch))


def enabled_aovs(view_layer: bpy.types.ViewLayer) -> tuple[tuple[str, str], ...]:
    """The type and name of each. Blender marks those whose names clash as invalid."""
    return tuple((it.type, it.name) for it in view_layer.aovs if it.is_valid)


def enabled_mattes(view_layer: bpy.types.ViewLayer) -> "tuple[Pass, ...]":
    return tuple(key for key, entry in MATTES.items() if getattr(view_layer, entry.switch))


def matte_pass_names(key: "Pass", view_layer: bpy.types.ViewLayer) -> list[str]:
    """Each holds two of the layer's Levels."""
    count = (view_layer.pass_cryptomatte_depth + 1) // 2
    return [f"{MATTES[key].name}{index:02}" for index in range(count)]
