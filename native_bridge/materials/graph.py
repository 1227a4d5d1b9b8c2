"""Expressions over the interpreter's operations, folded and shared as they are built.

The graph is scalar. A Value is one or three scalars, so swizzles and conversions cost nothing.
"""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from ctypes import c_float
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from threading import Lock
from weakref import WeakValueDictionary

from .model import Texture

HUGE = c_float(3e38).value  # stands for infinity, and stays clear of the floats that name registers
RESULT = "RESULT"  # picks one scalar of an operation that gives many


class Node:
    """One operation. Equal ones are the same object, and operands have lower serials."""

    __slots__ = ("__weakref__", "op", "operands", "payload", "serial")

    def __init__(self, op: str, operands: tuple["Scalar", ...], payload: Hashable) -> None:
        self.op, self.operands, self.payload = op, operands, payload
        self.serial = next(_serials)


@dataclass(frozen=True)
class Table:
    """The payload of LOOKUP."""

    entries: tuple[float, ...]


type Scalar = float | Node
type Operand = Value | float

_serials = count()
_lock = Lock()  # a viewport and a final render may compile at once
_nodes: WeakValueDictionary[Hashable, Node] = WeakValueDictionary()


def _power(base: float, exponent: float) -> float:
    if exponent != 0 and (base == 0 or (base < 0 and exponent != int(exponent))):
        return 0.0
    return math.pow(base, exponent)


# What the interpreter computes, for constant operands
ARITHMETIC: dict[str, Callable[..., float]] = {
    "MULTIPLY_ADD": lambda a, b, c: a * b + c,
    "MIX": lambda a, b, share: a * (1 - share) + b * share,
    "CLAMP": lambda a, low, high: min(max(a, low), high),
    "IF_LESS": lambda a, b, then, otherwise: then if a < b else otherwise,
    "DIVIDE": lambda a, b: a / b if b else 0.0,
    "FLOOR": math.floor,
    "SQRT": lambda a: math.sqrt(max(a, 0.0)),
    "POWER": _power,
    "LOG": lambda a: math.log(a) if a > 0 else 0.0,
    "EXP": math.exp,
    "SIN": math.sin,
    "COS": math.cos,
    "ATAN2": lambda y, x: math.atan2(y + 0.0, x + 0.0),  # adding 0 drops the sign of -0
}


@lru_cache(maxsize=1024)
def _literal(number: float) -> float:
    return 0.0 if math.isnan(number) else c_float(min(max(number, -HUGE), HUGE)).value


def _simplified(op: str, operands: tuple[Scalar, ...]) -> Scalar | None:
    a, b, c, d = (*operands, 0.0, 0.0, 0.0)[:4]
    match op:
        case "MULTIPLY_ADD" if a == 0 or b == 0:
            return c
        case "MULTIPLY_ADD" if c == 0 and 1 in (a, b):
            return b if a == 1 else a
        case "MULTIPLY_ADD" if b == 1 and isinstance(a, Node) and a.op == op and a.operands[2] == 0:
            return scalar(op, (*a.operands[:2], c))
        case "MIX" if a == b or c in (0, 1):
            return b if c == 1 else a
        case "MIX" if a == 0:
            return scalar("MULTIPLY_ADD", (b, c, 0.0))
        case "MIX" if b == 0 and isinstance(a, float):
            return scalar("MULTIPLY_ADD", (c, -a, a))
        case "IF_LESS" if isinstance(a, float) and isinstance(b, float):
            return c if a < b else d
        case "IF_LESS" if c == d:
            return c
        case "DIVIDE" if a == 0 or b == 0:
            return 0.0
        case "DIVIDE" | "POWER" if b == 1:
            return a
        case "CLAMP" if isinstance(b, float) and isinstance(c, float):
            least, most = bounds(a)
            return a if b <= least and most <= c else None
    return None


def bounds(value: Scalar, depth: int = 3) -> tuple[float, float]:
    """A range that holds the value, from a glance at the operations that make it."""
    if isinstance(value, float):
        return value, value
    match value.op, value.operands:
        case "CLAMP", (_, float(low), float(high)):
            return min(low, high), high
        case "IF_LESS", (_, _, float(then), float(otherwise)):
            return min(then, otherwise), max(then, otherwise)
        case "RESULT", (Node(payload=Texture(unit_range=True)),):
            return 0.0, 1.0
        case "MULTIPLY_ADD", (a, b, float(c)) if depth:
            ends = [x * y + c for x in bounds(a, depth - 1) for y in bounds(b, depth - 1)]
            return max(min(ends), -HUGE), min(max(ends), HUGE)
    return -HUGE, HUGE


def scalar(op: str, operands: tuple[Scalar, ...], payload: Hashable = None) -> Scalar:
    """The result of an operation: a float where it is known, else a node."""
    if isinstance(payload, Table) and isinstance(operands[0], float):
        return _literal(payload.entries[min(max(int(operands[0]), 0), len(payload.entries) - 1)])
    if op in ARITHMETIC:
        if Node not in map(type, operands):
            try:
                return _literal(ARITHMETIC[op](*operands))
            except OverflowError:
                return HUGE
        if (simple := _simplified(op, operands)) is not None:
            return simple
    key = op, operands, payload
    with _lock:
        node = _nodes.get(key)
        if node is None:
            node = _nodes[key] = Node(op, operands, payload)
    return node


class Value:
    """A float or a vector. Arithmetic is lane by lane, and division by zero gives zero."""

    __slots__ = ("lanes",)

    def __init__(self, lanes: Iterable[Scalar]) -> None:
        self.lanes = tuple(lanes)

    @property
    def xyz(self) -> tuple[Scalar, ...]:
        return self.lanes * 3 if len(self.lanes) == 1 else self.lanes

    @property
    def is_constant(self) -> bool:
        return Node not in map(type, self.lanes)

    def equals(self, other: Operand) -> bool:
        """Whether the two are known to be the same everywhere."""
        return self.xyz == value(other).xyz

    def __getitem__(self, lane: int) -> "Value":
        return Value([self.xyz[lane]])

    def __iter__(self) -> Iterator["Value"]:
        return (Value([lane]) for lane in self.xyz)

    def __add__(self, other: Operand) -> "Value":
        return apply("MULTIPLY_ADD", self, 1.0, other)

    def __mul__(self, other: Operand) -> "Value":
        return apply("MULTIPLY_ADD", self, other, 0.0)

    def __sub__(self, other: Operand) -> "Value":
        return apply("MULTIPLY_ADD", other, -1.0, self)

    def __rsub__(self, other: float) -> "Value":
        return value(other) - self

    def __neg__(self) -> "Value":
        return self * -1.0

    def __truediv__(self, other: Operand) -> "Value":
        return apply("DIVIDE", self, other)

    def __rtruediv__(self, other: float) -> "Value":
        return value(other) / self

    __radd__ = __add__
    __rmul__ = __mul__


def value(source: Operand | Iterable[float]) -> Value:
    """A number, or the first three of a sequence, as a Value."""
    if isinstance(source, Value):
        return source
    if isinstance(source, float | int):
        return Value([_literal(source)])
    return Value(map(_literal, tuple(source)[:3]))


def vector(x: Operand, y: Operand, z: Operand) -> Value:
    return Value(value(part).lanes[0] for part in (x, y, z))


def apply(op: str, *operands: Operand) -> Value:
    """An arithmetic operation on each lane."""
    values = [value(operand) for operand in operands]
    if all(len(each.lanes) == 1 for each in values):
        return Value([scalar(op, tuple(each.lanes[0] for each in values))])
    return Value(scalar(op, lane) for lane in zip(*(v.xyz for v in values), strict=True))


def call(op: str, *operands: Operand, payload: Hashable = None) -> list[Value]:
    """The four vectors of an operation that is not arithmetic."""
    node = scalar(op, tuple(lane for each in operands for lane in value(each).xyz), payload)
    results = [scalar(RESULT, (node,), index) for index in range(12)]
    return [Value(results[start : start + 3]) for start in range(0, 12, 3)]


def upstream(roots: Iterable[Scalar]) -> list[Node]:
    """The nodes that the roots depend on, themselves included, operands first."""
    found: set[Node] = set()
    stack = list(roots)
    while stack:
        node = stack.pop()
        if isinstance(node, Node) and node not in found:
            found.add(node)
            stack.extend(node.operands)
    return sorted(found, key=lambda node: node.serial)
