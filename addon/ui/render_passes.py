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


def _color(name: str) -> BlenderPass:
    return BlenderPass("use_pass_" + name.lower().replace(" ", "_"), name, "RGB", "COLOR")


PASSES: "dict[Pass, BlenderPass]" = {
    "DEPTH": BlenderPass("use_pass_z", "Depth", "Z", "VALUE"),
    "MIST": BlenderPass("use_pass_mist", "Mist", "Z", "VALUE"),
    "NORMAL": BlenderPass("use_pass_normal", "Normal", "XYZ", "VECTOR"),
    "POSITION": BlenderPass("use_pass_position", "Position", "XYZ", "VECTOR"),
    "VECTOR": BlenderPass("use_pass_vector", "Vector", "XYZW", "VECTOR"),
    "UV": BlenderPass("use_pass_uv", "UV", "UVA", "VECTOR"),
    "DIFFUSE_DIRECT": _color("Diffuse Direct"),
    "DIFFUSE_INDIRECT": _color("Diffuse Indirect"),
    "DIFFUSE_COLOR": _color("Diffuse Color"),
    "GLOSSY_DIRECT": _color("Glossy Direct"),
    "GLOSSY_INDIRECT": _color("Glossy Indirect"),
    "GLOSSY_COLOR": _color("Glossy Color"),
    "TRANSMISSION_DIRECT": _color("Transmission Direct"),
    "TRANSMISSION_INDIRECT": _color("Transmission Indirect"),
    "TRANSMISSION_COLOR": _color("Transmission Color"),
    "EMISSION": BlenderPass("use_pass_emit", "Emission", "RGB", "COLOR"),
    "ENVIRONMENT": _color("Environment"),
    "AO": _color("Ambient Occlusion"),
    "OBJECT_INDEX": BlenderPass("use_pass_object_index", "Object Index", "X", "VALUE"),
    "MATERIAL_INDEX": BlenderPass("use_pass_material_index", "Material Index", "X", "VALUE"),
}
# Their switches are in the view layer's `cycles`, which is absent while Cycles is disabled.
CYCLES_PASSES: "dict[Pass, BlenderPass]" = {
    "VOLUME_DIRECT": _color("Volume Direct"),
    "SHADOW_CATCHER": _color("Shadow Catcher"),
}
MATTES: "dict[Pass, BlenderPass]" = {
    "OBJECT_MATTE": BlenderPass("use_pass_cryptomatte_object", "CryptoObject", "rgba", "COLOR"),
    "MATERIAL_MATTE": BlenderPass(
        "use_pass_cryptomatte_material", "CryptoMaterial", "rgba", "COLOR"
    ),
    "ASSET_MATTE": BlenderPass("use_pass_cryptomatte_asset", "CryptoAsset", "rgba", "COLOR"),
}


def blender_pass(key: "Pass") -> BlenderPass:
    return PASSES.get(key) or CYCLES_PASSES[key]


def switch_owners(view_layer: bpy.types.ViewLayer) -> "dict[Pass, object]":
    """The passes on offer, and what holds the switch of each."""
    owners = dict.fromkeys(PASSES, view_layer)
    if cycles := getattr(view_layer, "cycles", None):
        owners |= dict.fromkeys(CYCLES_PASSES, cycles)
    return owners


def enabled_passes(view_layer: bpy.types.ViewLayer) -> "tuple[Pass, ...]":
    owners = switch_owners(view_layer)
    return tuple(key for key in owners if getattr(owners[key], blender_pass(key).switch))


def enabled_aovs(view_layer: bpy.types.ViewLayer) -> tuple[tuple[str, str], ...]:
    """The type and name of each. Blender marks those whose names clash as invalid."""
    return tuple((it.type, it.name) for it in view_layer.aovs if it.is_valid)


def enabled_mattes(view_layer: bpy.types.ViewLayer) -> "tuple[Pass, ...]":
    return tuple(key for key, entry in MATTES.items() if getattr(view_layer, entry.switch))


def matte_pass_names(key: "Pass", view_layer: bpy.types.ViewLayer) -> list[str]:
    """Each holds two of the layer's Levels."""
    count = (view_layer.pass_cryptomatte_depth + 1) // 2
    return [f"{MATTES[key].name}{index:02}" for index in range(count)]
