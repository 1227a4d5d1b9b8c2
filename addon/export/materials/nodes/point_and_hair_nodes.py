"""Nodes for points and hair. Each gives zero on geometry of another kind."""

from .....native_bridge.materials import inputs, shaders
from .....native_bridge.materials.functions import (
    clamp,
    dot,
    length,
    maximum,
    mix,
    normalize,
    power,
    sqrt,
    transform,
)
from .....native_bridge.materials.graph import Value, apply, value
from .....native_bridge.materials.shaders import Shader
from .. import spaces
from ..tree import NodeView, handles

# The attributes that the export works out for these nodes
POINT_CENTRE, POINT_RADIUS, POINT_RANDOM = ".point_centre", ".point_radius", ".point_random"
CURVE_RADIUS, CURVE_RANDOM, CURVE_TANGENT = ".curve_radius", ".curve_random", ".curve_tangent"
CURVE_INTERCEPT, CURVE_LENGTH = ".curve_intercept", ".curve_length"

# Absorption, from Chiang, Bitterli, Tappan and Burley (2016)
_EUMELANIN, _PHEOMELANIN = (0.506, 0.841, 1.653), (0.343, 0.733, 1.924)
_ALBEDO_FIT = 0.245, 5.574, -10.73, 2.532, -0.215, 5.969  # in the radial roughness
# Light meets several fibres, so each is paler than the head. Fitted to Cycles' pictures.
_FIBRE_GAIN, _FIBRE_EXPONENT = 1.75, 0.7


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


def _varied(view: NodeView, amount: str) -> Value:
    """A factor about 1 that differs from strand to strand."""
    if view[amount].equals(0.0):
        return value(1.0)
    random = view["Random"] if view.is_linked("Random") else _read(view, CURVE_RANDOM)
    return 1 + (2 * random - 1) * view[amount]


def _hair_color(view: NodeView) -> Value:
    """That of a whole head of such hair, in which light scatters many times."""
    if view.node.parametrization == "COLOR":
        return clamp(view["Color"])
    fit, radial = value(0.0), clamp(view["Radial Roughness"])
    for term in _ALBEDO_FIT:
        fit = fit * radial + term
    absorption = view["Absorption Coefficient"]
    if view.node.parametrization == "MELANIN":
        melanin = view["Melanin"] * _varied(view, "Random Color")
        amount = -apply("LOG", maximum(1 - melanin, 1e-4))
        pigment = mix(value(_EUMELANIN), value(_PHEOMELANIN), view["Melanin Redness"])
        dye = apply("LOG", clamp(view["Tint"], 1e-4)) / fit
        absorption = amount * pigment + dye * dye
    return apply("EXP", -sqrt(absorption) * fit)


@handles("BSDF_HAIR_PRINCIPLED")
def _principled_hair(view: NodeView) -> Shader:
    """A glossy fibre that lets light through."""
    normal = view.reader.normal
    return shaders.Principled(
        normal=normal,
        coat_normal=normal,
        base_color=clamp(_FIBRE_GAIN * power(_hair_color(view), _FIBRE_EXPONENT)),
        roughness=sqrt(view["Roughness"] * _varied(view, "Random Roughness")),
        ior=view["IOR"],
        subsurface=value(1.0),
    ).shader()


@handles("BSDF_HAIR")
def _hair(view: NodeView) -> Shader:
    if view.node.component == "Transmission":
        return shaders.translucent(view["Color"], view.reader.normal)
    return shaders.glossy(view["Color"], sqrt(view["RoughnessU"]), view.reader.normal)
