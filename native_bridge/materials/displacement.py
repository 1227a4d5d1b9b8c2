"""True displacement: an expression that is read as a surface's, and then run on vertices."""

from collections.abc import Mapping
from typing import NamedTuple, cast

from . import inputs
from .functions import cross, if_less, inverted, normalize, transform, transposed
from .graph import Node, Value, call, value, vector
from .rewrite import answered

OBJECT_COLOR = "OBJECT:color"  # the instance attribute that Object Info's colour is read through
UNDISPLACED = ".undisplaced"  # the attribute that holds positions from before displacement


class Vertex(NamedTuple):
    """What is known of the vertices, in object space: constants, or `inputs.given` values."""

    position: Value
    normal: Value
    tangent: Value
    handedness: Value
    attributes: Mapping[str, tuple[Value, Value]]  # a vector and an alpha, by name
    to_world: list[Value]
    texture_space: tuple[Value, Value]
    object_info: tuple[Value, Value]  # as the OBJECT operation gives it


def at_vertices(offset: Value, vertex: Vertex) -> Value:
    """An offset in object space, from one on world axes. What a vertex cannot answer is 0."""
    from_world = inverted(vertex.to_world)[:3]

    def normal_to_world(normal: Value) -> Value:
        return normalize(transform(transposed(from_world), normal))

    zero, position = value(0.0), transform(vertex.to_world, vertex.position)
    frame = [
        vertex.tangent,
        cross(vertex.normal, vertex.tangent) * vertex.handedness,
        vertex.normal,
    ]
    known: dict[str, list[Value]] = {op: [] for op in inputs.OPERATIONS} | {
        "POSITION": [position, zero, zero, position],
        "OBJECT_POSITION": [vertex.position],
        "DIRECTIONS": [normal_to_world(vertex.normal)] * 3,
        "TRANSFORM": vertex.to_world,
        "TEXTURE_SPACE": [*vertex.texture_space],
        "OBJECT": [*vertex.object_info],
    }

    def answer(source: Node) -> list[Value] | None:
        if source.op == "NORMAL_MAP":
            return [normal_to_world(transform(frame, Value(source.operands[:3]))), vertex.tangent]
        if source.payload in vertex.attributes:
            found, alpha = vertex.attributes[cast(str, source.payload)]
            rest = [zero, zero, vector(alpha, 1, 0)] if source.op == "ATTRIBUTE" else [alpha]
            return [found, *rest]
        return known.get(source.op)

    return transform(from_world, answered(offset, answer))


def before_displacement(source: Value) -> Value:
    """The same expression, of the point that the shaded one was displaced from."""
    *stored, (_, found, _) = call("ATTRIBUTE", payload=UNDISPLACED)
    local = [
        if_less(0.0, found, *pair) for pair in zip(stored, call("OBJECT_POSITION"), strict=False)
    ]
    to_world = call("TRANSFORM")
    position, *changes = (
        transform(to_world, local[0]),
        *(transform(to_world[:3], it) for it in local[1:]),
    )
    known = {
        "OBJECT_POSITION": local,
        "POSITION": [position, *changes, position - call("CAMERA")[3]],
    }
    return answered(source, lambda node: known.get(node.op))
