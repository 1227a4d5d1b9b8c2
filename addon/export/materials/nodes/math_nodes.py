"""Nodes that compute with numbers and vectors."""

import math
from collections.abc import Callable

from .....native_bridge.materials.functions import (
    absolute,
    acos,
    atan2,
    clamp,
    cos,
    cross,
    dot,
    floor,
    fract,
    if_less,
    if_zero,
    inverted,
    length,
    maximum,
    minimum,
    mix,
    normalize,
    power,
    sign,
    sin,
    sqrt,
    transform,
    transposed,
    truncate,
)
from .....native_bridge.materials.graph import Value, apply, vector
from .. import spaces
from ..tree import NodeView, handles


def _exp(a: Value) -> Value:
    return apply("EXP", a)


def _smooth_minimum(a: Value, b: Value, width: Value) -> Value:
    overlap = maximum(width - absolute(a - b), 0.0) / width
    return minimum(a, b) - overlap * overlap * overlap * width / 6


def _refract(ray: Value, normal: Value, ratio: Value) -> Value:
    cosine = dot(normal, ray)
    rest = 1 - ratio * ratio * (1 - cosine * cosine)
    return if_less(rest, 0.0, 0.0, ray * ratio - normal * (ratio * cosine + sqrt(rest)))


# Math and Vector Math. Each reads only as many inputs as it has parameters.
_OPERATIONS: dict[str, Callable[..., Value]] = {
    "ADD": lambda a, b: a + b,
    "SUBTRACT": lambda a, b: a - b,
    "MULTIPLY": lambda a, b: a * b,
    "DIVIDE": lambda a, b: a / b,
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "POWER": power,
    "LOGARITHM": lambda a, base: apply("LOG", a) / apply("LOG", base),
    "SQRT": sqrt,
    "INVERSE_SQRT": lambda a: 1 / sqrt(a),
    "ABSOLUTE": absolute,
    "EXPONENT": _exp,
    "MINIMUM": minimum,
    "MAXIMUM": maximum,
    "LESS_THAN": lambda a, b: if_less(a, b),
    "GREATER_THAN": lambda a, b: if_less(b, a),
    "SIGN": sign,
    "COMPARE": lambda a, b, slack: if_less(maximum(slack, 2.0**-23), absolute(a - b), 0.0, 1.0),
    "SMOOTH_MIN": _smooth_minimum,
    "SMOOTH_MAX": lambda a, b, width: -_smooth_minimum(-a, -b, width),
    "ROUND": lambda a: floor(a + 0.5),
    "FLOOR": floor,
    "CEIL": lambda a: -floor(-a),
    "TRUNC": truncate,
    "FRACT": fract,
    "FRACTION": fract,
    "MODULO": lambda a, b: if_zero(b, 0.0, a - truncate(a / b) * b),
    "FLOORED_MODULO": lambda a, b: if_zero(b, 0.0, a - floor(a / b) * b),
    "WRAP": lambda a, high, low: if_zero(
        high - low, low, a - (high - low) * floor((a - low) / (high - low))
    ),
    "SNAP": lambda a, step: floor(a / step) * step,
    "PINGPONG": lambda a, b: absolute(fract((a - b) / (2 * b)) * 2 * b - b),
    "SINE": sin,
    "COSINE": cos,
    "TANGENT": lambda a: sin(a) / cos(a),
    "ARCSINE": lambda a: math.pi / 2 - acos(a),
    "ARCCOSINE": acos,
    "ARCTANGENT": lambda a: atan2(a, 1.0),
    "ARCTAN2": atan2,
    "SINH": lambda a: (_exp(a) - _exp(-a)) * 0.5,
    "COSH": lambda a: (_exp(a) + _exp(-a)) * 0.5,
    "TANH": lambda a: 1 - 2 / (_exp(2 * a) + 1),
    "RADIANS": lambda a: a * (math.pi / 180),
    "DEGREES": lambda a: a * (180 / math.pi),
    "CROSS_PRODUCT": cross,
    "PROJECT": lambda a, b: b * (dot(a, b) / dot(b, b)),
    "REFLECT": lambda a, b: a - b * (2 * dot(a, b) / dot(b, b)),
    "FACEFORWARD": lambda a, ray, normal: if_less(dot(normal, ray), 0.0, a, -a),
    "DOT_PRODUCT": dot,
    "DISTANCE": lambda a, b: length(a - b),
    "LENGTH": length,
    "NORMALIZE": normalize,
}


def _operate(view: NodeView, socket: str) -> Value:
    operation = _OPERATIONS.get(view.node.operation)
    if operation is None:
        view.report(f"has no {view.node.operation} here")
        return view[socket]
    sockets = [socket, f"{socket}_001", f"{socket}_002"][: operation.__code__.co_argcount]
    return operation(*(view[each] for each in sockets))


@handles("MATH")
def _math(view: NodeView) -> Value:
    result = _operate(view, "Value")
    return clamp(result) if view.node.use_clamp else result


@handles("VECT_MATH")
def _vector_math(view: NodeView) -> Value:
    if view.node.operation == "SCALE":
        return view["Vector"] * view["Scale"]
    if view.node.operation == "REFRACT":
        return _refract(view["Vector"], normalize(view["Vector_001"]), view["Scale"])
    return _operate(view, "Vector")


def _clamp_between(a: Value, one_end: Value, other_end: Value) -> Value:
    return clamp(a, minimum(one_end, other_end), maximum(one_end, other_end))


@handles("CLAMP")
def _clamp(view: NodeView) -> Value:
    limit = _clamp_between if view.node.clamp_type == "RANGE" else clamp
    return limit(view["Value"], view["Min"], view["Max"])


@handles("MAP_RANGE")
def _map_range(view: NodeView) -> Value:
    is_float, kind = view.node.data_type == "FLOAT", view.node.interpolation_type

    def read(name: str) -> Value:
        return view[name if is_float else f"{name.replace(' ', '_')}_FLOAT3"]

    start, span = read("From Min"), read("From Max") - read("From Min")
    share = (view["Value" if is_float else "Vector"] - start) / span
    if kind == "STEPPED":
        share = if_less(0.0, read("Steps"), floor(share * (read("Steps") + 1)) / read("Steps"))
    elif kind != "LINEAR":
        t = clamp(share)
        share = t * t * (3 - 2 * t) if kind == "SMOOTHSTEP" else t * t * t * (t * (t * 6 - 15) + 10)
    result = mix(read("To Min"), read("To Max"), share)
    if is_float:
        result = if_zero(span, 0.0, result)
    if view.node.clamp and kind in ("LINEAR", "STEPPED"):
        return _clamp_between(result, read("To Min"), read("To Max"))
    return result


@handles("SEPXYZ")
def _separate(view: NodeView) -> Value:
    return view["Vector"]["XYZ".index(view.wanted)]


@handles("COMBXYZ")
def _combine(view: NodeView) -> Value:
    return vector(view["X"], view["Y"], view["Z"])


@handles("MAPPING")
def _mapping(view: NodeView) -> Value:
    sockets = (view[name] for name in ("Vector", "Location", "Rotation", "Scale"))
    return spaces.mapped(view.node.vector_type, *sockets)


@handles("VECTOR_ROTATE")
def _rotate(view: NodeView) -> Value:
    kind, center = view.node.rotation_type, view["Center"]
    arm = view["Vector"] - center
    if kind == "EULER_XYZ":
        turn = spaces.euler_matrix(view["Rotation"])
        return transform(transposed(turn) if view.node.invert else turn, arm) + center
    axis = (
        normalize(view["Axis"]) if kind == "AXIS_ANGLE" else spaces.IDENTITY["XYZ".index(kind[0])]
    )
    angle = if_zero(length(axis), 0.0, -view["Angle"] if view.node.invert else view["Angle"])
    return mix(axis * dot(axis, arm), arm, cos(angle)) + cross(axis, arm) * sin(angle) + center


@handles("VECT_TRANSFORM")
def _transform(view: NodeView) -> Value:
    source, target = (
        "WORLD" if space == "OBJECT" and view.reader.is_world else space
        for space in (view.node.convert_from, view.node.convert_to)
    )
    if source == target:
        return view["Vector"]
    if view.node.vector_type == "NORMAL":
        return spaces.normal_from_world(target, spaces.normal_to_world(source, view["Vector"]))
    columns = 4 if view.node.vector_type == "POINT" else 3
    in_world = transform(spaces.to_world(source)[:columns], view["Vector"])
    return transform(inverted(spaces.to_world(target))[:columns], in_world)
