"""Expressions made from other expressions: derivatives, shifted copies and substitutions."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from .functions import cos, if_less, mix, power, sin
from .graph import RESULT, Node, Scalar, Value, scalar, upstream, value
from .model import Texture

# Operations whose first vector varies over the surface, with its changes in the next two
_INTERPOLATED = {"ATTRIBUTE", "POSITION", "OBJECT_POSITION", "WEIGHTS", "WINDOW"}
_ZERO = value(0.0)

type Rule = Callable[[Node, tuple[Scalar, ...]], Scalar | None]


def rewritten(values: list[Value], rule: Rule) -> list[Value]:
    """Rebuilds values. The rule sees each node with its new operands, and may replace it."""
    new: dict[Scalar, Scalar] = {}
    for node in upstream(lane for each in values for lane in each.lanes):
        operands = tuple(new.get(operand, operand) for operand in node.operands)
        replacement = rule(node, operands)
        if replacement is not None:
            new[node] = replacement
        elif operands != node.operands:
            new[node] = scalar(node.op, operands, node.payload)
    return [Value(new.get(lane, lane) for lane in each.lanes) for each in values]


def answered(source: Value, answer: Callable[[Node], list[Value] | None]) -> Value:
    """Replaces the vectors of each operation that has an answer. Those left out of it become 0."""

    def rule(node: Node, operands: tuple[Scalar, ...]) -> Scalar | None:
        vectors = answer(cast(Node, operands[0])) if node.op == RESULT else None
        if vectors is None:
            return None
        which, lane = divmod(cast(int, node.payload), 3)
        return vectors[which].xyz[lane] if which < len(vectors) else 0.0

    return rewritten([source], rule)[0]


def _input_change(node: Node, axis: int) -> Value:
    """How much one of the interpolated inputs changes over a pixel."""
    if node.op == RESULT:
        source, index = cast(Node, node.operands[0]), cast(int, node.payload)
        if source.op == "POSITION":
            index %= 9  # its last vector is the first, less the camera's position
        if source.op in _INTERPOLATED and index < 3:
            return Value([scalar(RESULT, (source,), index + 3 + 3 * axis)])
    return _ZERO


def _chain_rule(node: Node, operands: list[Value], changes: list[Value]) -> Value:
    result, (a, *rest), (da, *others) = Value([node]), operands, changes
    match node.op, *rest, *others:
        case "MULTIPLY_ADD", Value() as b, _, Value() as db, Value() as dc:
            return da * b + (a * db + dc)
        case "MIX", Value() as b, Value() as share, Value() as db, Value() as dshare:
            return (b - a) * dshare + mix(da, db, share)
        case "CLAMP", Value() as low, Value() as high, Value() as dlow, Value() as dhigh:
            return if_less(high, a, dhigh, if_less(a, low, dlow, da))
        case "IF_LESS", Value() as b, _, _, _, Value() as dthen, Value() as dotherwise:
            return if_less(a, b, dthen, dotherwise)
        case "DIVIDE", Value() as b, Value() as db:
            return (da - result * db) / b
        case "POWER", Value() as b, _:
            return da * b * power(a, b - 1)
        case "ATAN2", Value() as b, Value() as db:
            return (b * da - a * db) / (a * a + b * b)
        case ("SQRT",):
            return da / (2 * result)
        case ("LOG",):
            return da / a
        case ("EXP",):
            return da * result
        case ("SIN",):
            return da * cos(a)
        case ("COS",):
            return -da * sin(a)
    return _ZERO


def derivative(source: Value, axis: int) -> Value:
    """The change over one pixel along x (0) or y (1). Steps and textures count as flat."""
    changes: dict[Scalar, Value] = {}
    for node in upstream(source.lanes):
        if node.op == RESULT:
            changes[node] = _input_change(node, axis)
        elif any(not changes.get(operand, _ZERO).equals(0.0) for operand in node.operands):
            operands = [Value([operand]) for operand in node.operands]
            changes[node] = _chain_rule(
                node, operands, [changes.get(operand, _ZERO) for operand in node.operands]
            )
    return Value(changes.get(lane, _ZERO).lanes[0] for lane in source.lanes)


def shifted(source: Value, axis: int, pixels: Value) -> Value:
    """The value some way along the screen's x (0) or y (1), with images filtered exactly."""

    def rule(node: Node, operands: tuple[Scalar, ...]) -> Scalar | None:
        if isinstance(node.payload, Texture):
            # The footprint stays put, so that every copy reads the same mipmap.
            exact = replace(node.payload, exact=True)
            return scalar(node.op, operands[:3] + node.operands[3:], exact)
        change = _input_change(node, axis)
        return None if change.equals(0.0) else (change * pixels + Value([node])).lanes[0]

    return rewritten([source], rule)[0]


def unfiltered(source: Value) -> dict[Scalar, Scalar]:
    """For each image channel that the value depends on, the same at full resolution."""

    def rule(node: Node, operands: tuple[Scalar, ...]) -> Scalar | None:
        return scalar(node.op, operands[:3], node.payload) if node.op == "IMAGE" else None

    channels = [
        node
        for node in upstream(source.lanes)
        if node.op == RESULT and cast(Node, node.operands[0]).op == "IMAGE"
    ]
    return dict(zip(channels, rewritten([Value(channels)], rule)[0].lanes, strict=True))
