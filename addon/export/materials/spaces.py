"""Rotations, and the ways between world, object and camera space."""

from ....native_bridge.materials.functions import (
    cos,
    inverted,
    normalize,
    sin,
    transform,
    transposed,
)
from ....native_bridge.materials.graph import Value, call, value, vector

type Matrix = list[Value]  # three columns and a translation

IDENTITY = [value((1, 0, 0)), value((0, 1, 0)), value((0, 0, 1)), value(0.0)]


def to_world(space: str) -> Matrix:
    """Camera space has z forward, as in Cycles."""
    return IDENTITY if space == "WORLD" else call("TRANSFORM" if space == "OBJECT" else "CAMERA")


def normal_from_world(space: str, normal: Value) -> Value:
    return normalize(transform(transposed(to_world(space)), normal))


def normal_to_world(space: str, normal: Value) -> Value:
    return normalize(transform(transposed(inverted(to_world(space))), normal))


def euler_matrix(angles: Value) -> Matrix:
    """The three columns of an XYZ rotation."""
    (cx, cy, cz), (sx, sy, sz) = cos(angles), sin(angles)
    return [
        vector(cy * cz, cy * sz, -sy),
        vector(sy * sx * cz - cx * sz, sy * sx * sz + cx * cz, cy * sx),
        vector(sy * cx * cz + sx * sz, sy * cx * sz - sx * cz, cy * cx),
    ]


def mapped(kind: str, point: Value, location: Value, rotation: Value, scale: Value) -> Value:
    """The Mapping node."""
    turn = euler_matrix(rotation)
    if kind == "TEXTURE":
        return transform(transposed(turn), point - location) / scale
    if kind == "NORMAL":
        return normalize(transform(turn, point / scale))
    columns = [column * factor for column, factor in zip(turn, scale, strict=True)]
    return transform([*columns, location] if kind == "POINT" else columns, point)
