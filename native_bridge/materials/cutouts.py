"""Finds the materials whose alpha needs no interpreter: see Cutout in nodes/bytecode.glsl."""

from collections import defaultdict
from typing import NamedTuple, cast

import numpy as np

from ..geometry.meshlets.attributes import name_hash
from .functions import clamp
from .graph import HUGE, RESULT, Node, Scalar, Value, upstream
from .model import Texture

type Sum = defaultdict[Node | None, float]  # each term's factor. None is the constant term.

_MOST_NODES = 64  # bounds the recursion; a cut-out has about a dozen


class _Curve(NamedTuple):
    """A sum that is clamped between the ends or, in a step, chooses the first if it is negative."""

    terms: Sum
    ends: tuple[float, float] = -HUGE, HUGE
    is_step: bool = False


class Cutout(NamedTuple):
    texture: Texture
    fields: dict[str, object]  # of the struct, all but `texture`


def cutout_of(solid: Value, clear: Value) -> Cutout | None:
    """`solid` is the weight of all that is not Transparent, and `clear` the colour of that."""
    if len(set(clear.lanes)) > 1 or len(upstream([*solid.lanes, *clear.lanes])) > _MOST_NODES:
        return None
    opacity, other = (_curve(clamp(it).lanes[0]) for it in (solid, 1 - clear))
    if not (opacity and other and _are_alike(opacity, other)):
        return None
    image, texel = _reading(opacity.terms, "IMAGE", 4)
    if image is None:
        return None
    (map_of_u, u), (map_of_v, v) = (_reading(_sum(it), "ATTRIBUTE", 2) for it in image.operands[:2])
    if map_of_u is None or map_of_u is not map_of_v:
        return None
    fields = {"uvName": name_hash(cast(str, map_of_u.payload)), "toImage": (u, v)}
    fields |= {"weights": texel[:4], "bias": texel[4], "ends": opacity.ends}
    return Cutout(cast(Texture, image.payload), fields | {"isStep": opacity.is_step})


def _sum(*parts: Scalar, factors: tuple[float, ...] = (1.0,)) -> Sum:
    """The weighted parts, multiplied out as far as they are linear."""
    total: Sum = defaultdict(float, {None: 0.0})
    weights: defaultdict[Scalar, float] = defaultdict(float)
    for part, factor in zip(parts, factors, strict=True):
        weights[part] += factor
    for node in reversed(upstream(parts)):
        weight = weights.pop(node, 0.0)
        match node.op, node.operands:
            case "MULTIPLY_ADD", (a, float(b), c) | (float(b), a, c):
                weights[a] += weight * b
                weights[c] += weight
            case "DIVIDE", (a, float(b)):
                weights[a] += weight / b
            case _ if weight:
                total[node] = weight
    total[None] = sum(cast(float, number) * weight for number, weight in weights.items())
    return total


def _curve(scalar: Scalar) -> _Curve | None:
    terms = _sum(scalar)
    nodes = list(filter(None, terms))
    if all(node.op == RESULT for node in nodes):
        return _Curve(terms)
    match nodes:
        case [Node(op="IF_LESS", operands=(a, b, float(then), float(otherwise)))]:
            curve = _Curve(_sum(a, b, factors=(1.0, -1.0)), (then, otherwise), True)
        case [Node(op="CLAMP", operands=(a, float(low), float(high)))] if inner := _curve(a):
            first, second = (min(max(end, low), high) for end in inner.ends)
            curve = inner._replace(ends=(first, second))
        case _:
            return None
    scale, offset = terms[nodes[0]], terms[None]
    first, second = (scale * end + offset for end in curve.ends)
    if curve.is_step:
        return curve._replace(ends=(first, second))
    scaled = defaultdict(float, {term: scale * it for term, it in curve.terms.items()})
    scaled[None] += offset
    return _Curve(scaled, (min(first, second), max(first, second)))


def _are_alike(one: _Curve, other: _Curve) -> bool:
    terms = one.terms.keys() | other.terms.keys()
    numbers = [
        [*(it.terms.get(term, 0.0) for term in terms), *np.clip(it.ends, 0, 1), it.is_step]
        for it in (one, other)
    ]
    return np.allclose(numbers[0], numbers[1], atol=1e-6)


def _reading(terms: Sum, op: str, lanes: int) -> tuple[Node | None, list[float]]:
    """If the sum reads only the first lanes of one `op`: that, their factors and the constant."""
    factors, sources = [0.0] * lanes + [terms[None]], set()
    for node in filter(None, terms):
        source, lane = cast(Node, node.operands[0]), cast(int, node.payload)
        if node.op != RESULT or source.op != op or lane >= lanes:
            return None, []
        factors[lane] = terms[node]
        sources.add(source)
    return sources.pop() if len(sources) == 1 else None, factors
