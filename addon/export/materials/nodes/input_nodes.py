"""Nodes that read the surface, the object or the ray."""

import numpy as np

from .....native_bridge.geometry.model import DEFAULT_COLOR
from .....native_bridge.materials import inputs
from .....native_bridge.materials.functions import (
    absolute,
    average,
    clamp,
    cross,
    dot,
    if_less,
    length,
    maximum,
    mix,
    normalize,
    power,
    sqrt,
    transform,
    transposed,
)
from .....native_bridge.materials.graph import HUGE, Value, call, value
from .....native_bridge.scene.solid import POINTINESS
from ...hashes import hash_pairs, unit_floats
from .. import spaces
from ..tree import NodeView, default_of, handles

RANDOM_PER_ISLAND = ".random_per_island"  # an attribute that is worked out from the mesh
PARTICLE_INFO = "INSTANCER:.particle "  # before the name of an output, an instance attribute
FROM_INSTANCER = "INSTANCER:.place "  # likewise, before Generated or UV


def position(view: NodeView) -> Value:
    """In a world, the direction of the ray."""
    return -inputs.incoming() if view.reader.is_world else inputs.position()


def generated(view: NodeView) -> Value:
    return position(view) if view.reader.is_world else inputs.generated()


def uv(view: NodeView, name: str = "") -> Value:
    return value(0.0) if view.reader.is_world else inputs.uv(name)


def _seen_from_camera(view: NodeView) -> Value:
    offset = position(view) if view.reader.is_world else inputs.from_camera()
    return transform(transposed(spaces.to_world("CAMERA")), offset)


def radial_tangent(view: NodeView, axis: int) -> Value:
    if view.reader.is_world:
        return value(0.0)
    around = cross(spaces.IDENTITY[axis], generated(view) - 0.5)
    return _along_surface(view, -around if axis == 1 else around)


def _along_surface(view: NodeView, in_object_space: Value) -> Value:
    direction = spaces.normal_to_world("OBJECT", in_object_space)
    return cross(view.reader.normal, normalize(cross(direction, view.reader.normal)))


@handles("VALUE", "RGB")
def _constant(view: NodeView) -> Value:
    return default_of(view.output)


@handles("INPUT_BOOL", "INPUT_INT", "INPUT_VECTOR")
def _typed_constant(view: NodeView) -> Value:
    if view.node.type == "INPUT_VECTOR":
        return value((*view.node.vector, 0.0))
    return value(view.node.boolean if view.node.type == "INPUT_BOOL" else view.node.integer)


@handles("TEX_COORD")
def _coordinates(view: NodeView) -> Value:
    is_world, normal, incoming = view.reader.is_world, view.reader.normal, inputs.incoming()
    match view.wanted:
        case "Generated" | "UV" if view.node.from_instancer:
            return _from_instancer(view)
        case "Generated":
            return generated(view)
        case "UV":
            return uv(view)
        case "Normal":
            return normal if is_world else spaces.normal_from_world("OBJECT", normal)
        case "Object" if view.node.object:
            columns = view.node.object.matrix_world.inverted_safe().col
            return transform([value(column) for column in columns], position(view))
        case "Object":
            return position(view) if is_world else inputs.object_position()
        case "Camera":
            return _seen_from_camera(view)
        case "Window":
            return call("WINDOW")[0]
    return incoming if is_world else normal * (2 * dot(normal, incoming)) - incoming


@handles("UVMAP")
def _uv_map(view: NodeView) -> Value:
    return _from_instancer(view) if view.node.from_instancer else uv(view, view.node.uv_map)


def _from_instancer(view: NodeView) -> Value:
    """Where on its instancer's surface an instance stands."""
    if view.reader.is_world:
        return generated(view) if view.wanted == "Generated" else value(0.0)
    return call("INSTANCE_ATTRIBUTE", payload=FROM_INSTANCER + view.wanted)[0]


@handles("NEW_GEOMETRY")
def _geometry(view: NodeView) -> Value:
    match view.wanted:
        case "Position":
            return position(view)
        case "Normal":
            return view.reader.normal
        case "Tangent":
            return radial_tangent(view, 2)
        case "True Normal":
            return inputs.face_normal()
        case "Incoming":
            return inputs.incoming()
        case "Parametric":
            return value(0.0) if view.reader.is_world else call("WEIGHTS")[0] * value((1, 1, 0))
        case "Backfacing":
            return inputs.backfacing()
    if view.reader.is_world:
        return value(0.0)
    return inputs.attribute(POINTINESS if view.wanted == "Pointiness" else RANDOM_PER_ISLAND)[0][0]


@handles("TANGENT")
def _tangent(view: NodeView) -> Value:
    if view.node.direction_type == "RADIAL" or view.reader.is_world:
        return radial_tangent(view, "XYZ".index(view.node.axis))
    return _along_surface(view, inputs.tangent_space(value(0.0), view.node.uv_map)[1])


@handles("VERTEX_COLOR")
def _color_attribute(view: NodeView) -> Value:
    if view.reader.is_world:
        return value(0.0)
    color, alpha, _ = inputs.attribute(view.node.layer_name or DEFAULT_COLOR)
    return alpha if view.wanted == "Alpha" else color


@handles("ATTRIBUTE")
def _attribute(view: NodeView) -> Value:
    kind, name = view.node.attribute_type, view.node.attribute_name
    if kind == "VIEW_LAYER" or view.reader.is_world or not name:
        return value(0.0)
    if kind == "GEOMETRY":
        color, alpha, found = inputs.attribute(name)
        alpha = mix(1.0, alpha, found)
    else:
        color, (alpha, _, _), _, _ = call("INSTANCE_ATTRIBUTE", payload=f"{kind}:{name}")
    return {"Alpha": alpha, "Fac": average(color)}.get(view.wanted, color)


@handles("OBJECT_INFO")
def _object_info(view: NodeView) -> Value:
    if view.reader.is_world:
        return value(0.0)
    color, (alpha, index, _), _, _ = call("OBJECT")
    return {
        "Location": spaces.to_world("OBJECT")[3],
        "Color": color,
        "Alpha": alpha,
        "Object Index": index,
        "Material Index": value(view.reader.pass_index),
        "Random": inputs.random(),
    }[view.wanted]


@handles("PARTICLE_INFO")
def _particle_info(view: NodeView) -> Value:
    values = found = value(0.0)
    if not view.reader.is_world:
        values, (found, _, _), _, _ = call(
            "INSTANCE_ATTRIBUTE", payload=PARTICLE_INFO + view.wanted
        )
    if view.wanted == "Random":  # what is no particle counts as the first
        return mix(unit_floats(hash_pairs(np.zeros(1, np.uint32), 0)).item(), values[0], found)
    return values if view.output.type == "VECTOR" else values[0]


@handles("CAMERA")
def _camera_data(view: NodeView) -> Value:
    seen = _seen_from_camera(view)
    return {"View Vector": normalize(seen), "View Z Depth": seen[2]}.get(view.wanted, length(seen))


@handles("LIGHT_PATH")
def _light_path(view: NodeView) -> Value:
    camera = inputs.camera_ray()
    if view.reader.is_world:  # its light is baked once, for all the other rays
        diffuse, glossy, transmission, depth = 1 - camera, value(0.0), value(0.0), 1 - camera
        shadow, distance = value(0.0), value(HUGE)
    else:
        (diffuse, glossy, transmission), depth = inputs.bounced_ray(), inputs.ray_depth()
        shadow, distance = inputs.shadow_ray(), inputs.ray_length()
    known = {
        "Is Camera Ray": camera,
        "Is Shadow Ray": shadow,
        "Is Diffuse Ray": diffuse,
        "Is Glossy Ray": glossy + transmission,
        "Is Reflection Ray": diffuse + glossy,
        "Is Transmission Ray": transmission,
        "Ray Length": distance,
        "Ray Depth": depth,
    }
    return known.get(view.wanted, value(0.0))


@handles("AMBIENT_OCCLUSION")
def _ambient_occlusion(view: NodeView) -> Value:
    """The lighting measures one occlusion for each point, before the material runs."""
    distance = view["Distance"].lanes[0]
    distance = distance if isinstance(distance, float) else 1.0
    view.reader.occlusion_distances.add(distance if distance > 0 else HUGE)
    return inputs.occlusion() * (view["Color"] if view.wanted == "Color" else 1.0)


def _dielectric(cosine: Value, ior: Value) -> Value:
    """Fresnel's reflectance of unpolarized light."""
    c = absolute(cosine)
    squared = ior * ior - 1 + c * c
    g = sqrt(squared)
    across, along = (g - c) / (g + c), (c * (g + c) - 1) / (c * (g - c) + 1)
    return if_less(0.0, squared, 0.5 * across * across * (1 + along * along), 1.0)


@handles("FRESNEL")
def _fresnel(view: NodeView) -> Value:
    ior = maximum(view["IOR"], 1e-5)
    return _dielectric(
        dot(inputs.incoming(), view.normal()), mix(ior, 1 / ior, inputs.backfacing())
    )


@handles("LAYER_WEIGHT")
def _layer_weight(view: NodeView) -> Value:
    cosine, blend = dot(inputs.incoming(), view.normal()), view["Blend"]
    if view.wanted == "Fresnel":
        ratio = maximum(1 - blend, 1e-5)
        return _dielectric(cosine, mix(1 / ratio, ratio, inputs.backfacing()))
    blend = clamp(blend, 0.0, 1 - 1e-5)
    return 1 - power(absolute(cosine), if_less(blend, 0.5, 2 * blend, 0.5 / (1 - blend)))
