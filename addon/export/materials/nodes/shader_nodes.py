"""Nodes that give shaders, and the output node."""

import math

from .....native_bridge.materials import inputs, shaders
from .....native_bridge.materials.displacement import before_displacement
from .....native_bridge.materials.functions import (
    absolute,
    average,
    clamp,
    cos,
    cross,
    dot,
    if_less,
    maximum,
    sin,
)
from .....native_bridge.materials.graph import Operand, Value, value
from .....native_bridge.materials.shaders import Shader
from .....native_bridge.materials.subsurface import Subsurface
from ..tree import NodeView, handles
from .input_nodes import radial_tangent
from .normal_nodes import bumped

_BUMP_FILTER_WIDTH = value(0.1)  # the Bump node's default


def surface_of(output: NodeView) -> Shader:
    """The shader of a Material Output or World Output node."""
    reader = output.reader
    output.report_differences()
    if output.is_linked("Volume") and not output.is_linked("Surface") and not reader.is_world:
        return shaders.transparent(value(1.0))
    if output.is_linked("Displacement") and reader.displacement_method != "DISPLACEMENT":
        height, position = dot(output["Displacement"], inputs.normal()), inputs.position()
        if reader.displacement_method == "BOTH":
            height, position = before_displacement(height), before_displacement(position)
        reader.use_normal(bumped(inputs.normal(), height, value(1.0), _BUMP_FILTER_WIDTH, position))
    shader = output.shader("Surface")
    for node in output.node.id_data.nodes:
        if node.type == "OUTPUT_AOV" and not node.mute:
            view = NodeView(reader, node)
            view.report_differences()
            shader += shaders.aov("COLOR", node.aov_name, view["Color"])
            shader += shaders.aov("VALUE", node.aov_name, view["Value"])
    return shader


@handles("BSDF_PRINCIPLED")
def _principled(view: NodeView) -> Shader:
    def layer(weight: Value, **sockets: str) -> dict[str, Value]:
        """The inputs of a layer are not read, nor their images, while it is off."""
        return {} if weight.equals(0.0) else {name: view[it] for name, it in sockets.items()}

    strength, coat, sheen = view["Emission Strength"], view["Coat Weight"], view["Sheen Weight"]
    thin_wall = view["Thin Wall"]
    subsurface = thin_wall if thin_wall.equals(0.0) else thin_wall * view["Subsurface Weight"]
    surface = shaders.Principled(
        normal=view.normal(),
        coat_normal=view.normal("Coat Normal"),
        base_color=view["Base Color"],
        roughness=view["Roughness"],
        metallic=view["Metallic"],
        diffuse_roughness=view["Diffuse Roughness"],
        ior=view["IOR"],
        alpha=view["Alpha"],
        specular_level=view["Specular IOR Level"],
        specular_tint=view["Specular Tint"],
        transmission=view["Transmission Weight"],
        thin_wall=thin_wall,
        subsurface=subsurface,
        emission=strength if strength.equals(0.0) else view["Emission Color"] * strength,
        coat=coat,
        sheen=sheen if sheen.equals(0.0) else maximum(sheen, 0.0) * view["Sheen Tint"],
        **layer(coat, coat_roughness="Coat Roughness", coat_ior="Coat IOR", coat_tint="Coat Tint"),
        **layer(subsurface, subsurface_anisotropy="Subsurface Anisotropy"),
        **layer(sheen, sheen_roughness="Sheen Roughness"),
    )
    shader = _filmed(view, surface.shader(), shaders.metal_index(surface.base_color))
    if not (entering := clamp(view["Subsurface Weight"]) * (1 - thin_wall)).equals(0.0):
        method = view.node.subsurface_method
        shader = Subsurface(
            method,
            surface.base_color,
            view["Subsurface Radius"] * view["Subsurface Scale"],
            view["Subsurface Anisotropy"],
            view["Subsurface IOR"] if method == "RANDOM_WALK_SKIN" else surface.specular_ior,
            surface.roughness * surface.roughness,
        ).under(shader, "base", entering)
    return _brushed(view, shader, clamp(view["Anisotropic"]), "Anisotropic Rotation")


def _filmed(view: NodeView, shader: Shader, metal: tuple[Value, Value]) -> Shader:
    if not view.is_set("Thin Film Thickness"):
        return shader
    return shaders.filmed(shader, view["Thin Film Thickness"], view["Thin Film IOR"], metal)


def _brushed(
    view: NodeView, shader: Shader, amount: Value, rotation: str, turns: Operand = 0.0
) -> Shader:
    if amount.equals(0.0):
        return shaders.brushed(shader, amount, value(0.0))
    tangent, normal = view.linked("Tangent") or radial_tangent(view, 2), view.normal()
    angle = (view[rotation] + turns) * math.tau
    turned = tangent * cos(angle) + cross(normal, tangent) * sin(angle)
    return shaders.brushed(shader, amount, turned)


@handles("BSDF_DIFFUSE")
def _diffuse(view: NodeView) -> Shader:
    return shaders.diffuse(view["Color"], view.normal(), view["Roughness"])


@handles("SUBSURFACE_SCATTERING")
def _subsurface(view: NodeView) -> Shader:
    color, radius = view["Color"], view["Radius"] * view["Scale"]
    inside = Subsurface(
        view.node.falloff, color, radius, view["Anisotropy"], view["IOR"], view["Roughness"]
    )
    return inside.under(shaders.diffuse(color, view.normal()), "diffuse", value(1.0))


@handles("BSDF_SHEEN")
def _sheen(view: NodeView) -> Shader:
    return shaders.sheen(view["Color"], view["Roughness"], view.normal())


@handles("BSDF_TRANSLUCENT")
def _translucent(view: NodeView) -> Shader:
    return shaders.translucent(view["Color"], view.normal())


@handles("BSDF_GLOSSY")
def _glossy(view: NodeView) -> Shader:
    shader = shaders.glossy(view["Color"], view["Roughness"], view.normal())
    # This node has a scale of its own, on which a positive value stretches across the tangent.
    signed = clamp(view["Anisotropy"], -0.99, 0.99)
    aspect = 1 - absolute(signed)
    return _brushed(
        view, shader, (1 - aspect * aspect) / 0.9, "Rotation", if_less(0.0, signed, 0.25)
    )


@handles("BSDF_METALLIC")
def _metallic(view: NodeView) -> Shader:
    if view.node.fresnel_type == "F82":
        color = view["Base Color"]
        index = shaders.metal_index(color)
    else:
        ior, extinction = index = view["IOR"], view["Extinction"]
        loss = extinction * extinction
        color = ((ior - 1) * (ior - 1) + loss) / ((ior + 1) * (ior + 1) + loss)
    shader = _filmed(view, shaders.metal(color, view["Roughness"], view.normal()), index)
    return _brushed(view, shader, clamp(view["Anisotropy"]), "Rotation")


@handles("BSDF_GLASS", "BSDF_REFRACTION")
def _glass(view: NodeView) -> Shader:
    reflects = view.node.type == "BSDF_GLASS"
    shader = shaders.glass(view["Color"], view["Roughness"], view["IOR"], view.normal(), reflects)
    return _filmed(view, shader, (value(1.0), value(0.0))) if reflects else shader


@handles("BSDF_TRANSPARENT")
def _transparent(view: NodeView) -> Shader:
    return shaders.transparent(view["Color"])


@handles("EMISSION", "BACKGROUND")
def _emission(view: NodeView) -> Shader:
    return shaders.emission(view["Color"] * view["Strength"])


@handles("HOLDOUT")
def _holdout(_: NodeView) -> Shader:
    return shaders.holdout()


@handles("SHADERTORGB")
def _to_color(view: NodeView) -> Value:
    shader = view.shader("Shader")
    if view.wanted == "Alpha":
        return 1 - average(shader.amount("transparent"))
    colors = "diffuse", "base", "translucent", "translucentBase", "emission"
    return sum(map(shader.amount, colors), value(0.0))


@handles("MIX_SHADER")
def _mix(view: NodeView) -> Shader:
    share = clamp(view["Fac"])
    if share.equals(0.0) or share.equals(1.0):
        return view.shader("Shader" if share.equals(0.0) else "Shader_001")
    return shaders.mixed(view.shader("Shader"), view.shader("Shader_001"), share)


@handles("ADD_SHADER")
def _add(view: NodeView) -> Shader:
    return view.shader("Shader") + view.shader("Shader_001")
