"""Common functions of Values, in terms of the interpreter's few operations."""

from collections.abc import Sequence

from .graph import HUGE, Operand, Table, Value, apply, scalar, value, vector


def mix(a: Operand, b: Operand, share: Operand) -> Value:
    return apply("MIX", a, b, share)


def clamp(a: Operand, low: Operand = 0.0, high: Operand = 1.0) -> Value:
    return apply("CLAMP", a, low, high)


def minimum(a: Operand, b: Operand) -> Value:
    return clamp(a, -HUGE, b)


def maximum(a: Operand, b: Operand) -> Value:
    return clamp(a, b, HUGE)


def if_less(a: Operand, b: Operand, then: Operand = 1.0, otherwise: Operand = 0.0) -> Value:
    return apply("IF_LESS", a, b, then, otherwise)


def if_zero(a: Value, then: Operand, otherwise: Operand) -> Value:
    return if_less(0.0, absolute(a), otherwise, then)


def absolute(a: Value) -> Value:
    return maximum(a, -a)


def sign(a: Value) -> Value:
    return if_less(a, 0.0, -1.0, if_less(0.0, a))


def floor(a: Operand) -> Value:
    return apply("FLOOR", a)


def truncate(a: Value) -> Value:
    return if_less(a, 0.0, -floor(-a), floor(a))


def fract(a: Value) -> Value:
    return a - floor(a)


def sqrt(a: Operand) -> Value:
    return apply("SQRT", a)


def power(base: Operand, exponent: Operand) -> Value:
    return apply("POWER", base, exponent)


def sin(a: Operand) -> Value:
    return apply("SIN", a)


def cos(a: Operand) -> Value:
    return apply("COS", a)


def atan2(y: Operand, x: Operand) -> Value:
    return apply("ATAN2", y, x)


def acos(a: Value) -> Value:
    return atan2(sqrt((1 - a) * (1 + a)), a)


def polynomial(terms: Sequence[float], x: Value) -> Value:
    """The highest power comes first."""
    total = value(0.0)
    for term in terms:
        total = total * x + term
    return total


def lookup(channels: Sequence[Sequence[float]], index: Value) -> Value:
    """An entry of one table, or of three, each by its own lane of the index."""
    tables = [Table(tuple(channel)) for channel in channels]
    return Value(scalar("LOOKUP", (at,), it) for it, at in zip(tables, index.xyz, strict=False))


def dot(a: Value, b: Value) -> Value:
    return a[2] * b[2] + (a[1] * b[1] + a[0] * b[0])


def average(a: Value) -> Value:
    return a[0] if a.equals(a[0]) else (a[0] + a[1] + a[2]) / 3


def length(a: Value) -> Value:
    return sqrt(dot(a, a))


def normalize(a: Value) -> Value:
    return a / length(a)


def cross(a: Value, b: Value) -> Value:
    def turned(v: Value) -> Value:
        return vector(v[1], v[2], v[0])

    return turned(a * turned(b) - turned(a) * b)


def transform(columns: Sequence[Value], point: Value) -> Value:
    """A matrix times a point. A fourth column is a translation."""
    total = columns[3] if len(columns) > 3 else value(0.0)
    for column, lane in zip(columns, point, strict=False):
        total = column * lane + total
    return total


def transposed(columns: Sequence[Value]) -> list[Value]:
    return [vector(*(column[row] for column in columns[:3])) for row in range(3)]


def inverted(columns: Sequence[Value]) -> list[Value]:
    """Of three columns and a translation."""
    x, y, z, offset = columns
    determinant = dot(x, cross(y, z))
    inverse = transposed([cross(a, b) / determinant for a, b in ((y, z), (z, x), (x, y))])
    return [*inverse, -transform(inverse, offset)]
