"""Nodes for points and hair. Each gives zero on geometry of another kind."""

from .....native_bridge.materials import hair, inputs, shaders
from .....native_bridge.materials.functions import (
    clamp,
    dot,
    length,
    normalize,
    sqrt,
    transform,
)
from .....native_bridge.materials.graph import Value, value, vector
from .....native_bridge.materials.shaders import Shader
from .. import spaces
from ..tree import NodeView, handles

# The attributes that the export works out for these nodes
POINT_CENTRE, POINT_RADIUS, POINT_RANDOM = ".point_centre", ".point_radius", ".point_random"
CURVE_RADIUS, CURVE_RANDOM, CURVE_TANGENT = ".curve_radius", ".curve_random", ".curve_tangent"
CURVE_INTERCEPT, CURVE_LENGTH, CURVE_NORMAL = ".curve_intercept", ".curve_length", ".curve_normal"


def _read(view: NodeView, name: str) -> Value:
    return value(0.0) if view.reader.is_world else inputs.attribute(name)[0]


def _is_present(view: NodeView, name: str) -> Value:
    return value(0.0) if view.reader.is_world else inputs.attribute(name)[2]


def _to_world(direction: Value) -> Value:
    return transform(spaces.to_world("OBJECT")[:3], direction)


def _world_radius(view: NodeView, name: str) -> Value:
    return length(_to_world(_read(view, name) * 3**-0.5))


@handles("POINT_INFO")
def _point_info(view: NodeView) -> Value:
    if view.wanted == "Position":
        centre = transform(spaces.to_world("OBJECT"), _read(view, POINT_CENTRE))
        return centre * _is_present(view, POINT_CENTRE)
    return (
        _read(view, POINT_RANDOM) if view.wanted == "Random" else _world_radius(view, POINT_RADIUS)
    )


@handles("HAIR_INFO")
def _curves_info(view: NodeView) -> Value:
    match view.wanted:
        case "Is Strand":
            return _is_present(view, CURVE_RADIUS)
        case "Thickness":
            return 2 * _world_radius(view, CURVE_RADIUS)
        case "Tangent Normal":
            along, incoming = normalize(_to_world(_read(view, CURVE_TANGENT))), inputs.incoming()
            across = normalize(incoming - along * dot(along, incoming))
            return across * _is_present(view, CURVE_TANGENT)
    names = {"Intercept": CURVE_INTERCEPT, "Length": CURVE_LENGTH, "Random": CURVE_RANDOM}
    return _read(view, names[view.wanted])


def _varied(view: NodeView, amount: Value) -> Value:
    """A factor about 1 that differs from strand to strand."""
    random = view["Random"] if view.is_linked("Random") else _read(view, CURVE_RANDOM)
    return 1 + (2 * random - 1) * amount


def _absorption(view: NodeView, radial_roughness: Value) -> Value:
    match view.node.parametrization:
        case "COLOR":
            return hair.dye(view["Color"], radial_roughness)
        case "MELANIN":
            melanin = view["Melanin"] * _varied(view, clamp(view["Random Color"]))
            tint = hair.dye(view["Tint"], radial_roughness)
            return hair.pigment(melanin, view["Melanin Redness"]) + tint
    return view["Absorption Coefficient"]


@handles("BSDF_HAIR_PRINCIPLED")
def _principled_hair(view: NodeView) -> Shader:
    is_chiang, varied = view.node.model == "CHIANG", _varied(view, view["Random Roughness"])
    roughness = view["Roughness"] * varied
    radial = view["Radial Roughness"] * varied if is_chiang else roughness
    fibre = hair.Fibre(_absorption(view, radial), roughness, radial, view["Offset"], view["IOR"])
    if is_chiang:
        return fibre.chiang(view["Coat"])
    gains, aspect = vector(view["R lobe"], view["TT lobe"], view["TRT lobe"]), view["Aspect Ratio"]
    if isinstance(ratio := aspect.lanes[0], float):
        view.reader.strand_width = hair.mean_width(max(ratio, 0.0))
    normal = value(0.0) if aspect.equals(1.0) else _to_world(_read(view, CURVE_NORMAL))
    return fibre.huang(gains, aspect, normal)


@handles("BSDF_HAIR")
def _hair(view: NodeView) -> Shader:
    if view.node.component == "Transmission":
        return shaders.translucent(view["Color"], view.reader.normal)
    return shaders.glossy(view["Color"], sqrt(view["RoughnessU"]), view.reader.normal)
