"""HSV and HSL, and the blend modes of the Mix node."""

from collections.abc import Callable

from .....native_bridge.materials.functions import (
    absolute,
    clamp,
    fract,
    if_less,
    if_zero,
    maximum,
    minimum,
    mix,
)
from .....native_bridge.materials.graph import Value, value, vector


def _hue_and_extremes(color: Value) -> tuple[Value, Value, Value]:
    r, g, b = color
    high, low = maximum(r, maximum(g, b)), minimum(r, minimum(g, b))
    from_red, from_green, from_blue = vector(g - b, b - r, r - g) / (high - low) + value((0, 2, 4))
    sixths = if_less(r, high, if_less(g, high, from_blue, from_green), from_red)
    return if_less(sixths, 0.0, sixths + 6, sixths) / 6, low, high


def _pure(hue: Value) -> Value:
    """The fully saturated colour of a hue."""
    return clamp(absolute(hue * 6 - value((3, 2, 4))) * value((1, -1, -1)) + value((-1, 2, 2)))


def to_hsv(color: Value) -> Value:
    hue, low, high = _hue_and_extremes(color)
    return vector(hue, (high - low) / high, high)


def from_hsv(hsv: Value) -> Value:
    return mix(1.0, _pure(hsv[0]), hsv[1]) * hsv[2]


def to_hsl(color: Value) -> Value:
    hue, low, high = _hue_and_extremes(color)
    lightness = minimum((high + low) * 0.5, 1.0)
    return vector(
        hue, (high - low) / if_less(0.5, lightness, 2 - high - low, high + low), lightness
    )


def from_hsl(hsl: Value) -> Value:
    hue, saturation, lightness = hsl
    return (_pure(hue) - 0.5) * ((1 - absolute(2 * lightness - 1)) * saturation) + lightness


def shift_hsv(color: Value, hue: Value, saturation: Value, brightness: Value) -> Value:
    h, s, v = to_hsv(color)
    return from_hsv(vector(fract(h + hue + 0.5), clamp(s * saturation), v * brightness))


def _borrow_hue(a: Value, b: Value, share: Value, saturation_of: Value) -> Value:
    hue, saturation, _ = to_hsv(b)
    borrowed = from_hsv(vector(hue, to_hsv(saturation_of)[1], to_hsv(a)[2]))
    return if_zero(saturation, a, mix(a, borrowed, share))


def _mix_hsv(a: Value, b: Value, shares: Value) -> Value:
    return from_hsv(mix(to_hsv(a), to_hsv(b), shares))


def _dodge(a: Value, b: Value, share: Value) -> Value:
    rest = 1 - share * b
    return if_zero(a, a, if_less(0.0, rest, minimum(a / rest, 1.0), 1.0))


def _burn(a: Value, b: Value, share: Value) -> Value:
    divisor = mix(1.0, b, share)
    return if_less(0.0, divisor, clamp(1 - (1 - a) / divisor), 0.0)


def _screen(a: Value, b: Value) -> Value:
    return 1 - (1 - a) * (1 - b)


BLENDS: dict[str, Callable[[Value, Value, Value], Value]] = {
    "MIX": mix,
    "DARKEN": lambda a, b, t: mix(a, minimum(a, b), t),
    "MULTIPLY": lambda a, b, t: a * mix(1.0, b, t),
    "BURN": _burn,
    "LIGHTEN": lambda a, b, t: mix(a, maximum(a, b), t),
    "SCREEN": lambda a, b, t: _screen(a, b * t),
    "DODGE": _dodge,
    "ADD": lambda a, b, t: b * t + a,
    "OVERLAY": lambda a, b, t: mix(a, if_less(a, 0.5, 2 * a * b, 2 * _screen(a, b) - 1), t),
    "SOFT_LIGHT": lambda a, b, t: mix(a, a * ((1 - a) * b + _screen(a, b)), t),
    "LINEAR_LIGHT": lambda a, b, t: (2 * b - 1) * t + a,
    "DIFFERENCE": lambda a, b, t: mix(a, absolute(a - b), t),
    "EXCLUSION": lambda a, b, t: maximum(mix(a, a + b - 2 * a * b, t), 0.0),
    "SUBTRACT": lambda a, b, t: a - b * t,
    "DIVIDE": lambda a, b, t: if_zero(b, a, mix(a, a / b, t)),
    "HUE": lambda a, b, t: _borrow_hue(a, b, t, saturation_of=a),
    "SATURATION": lambda a, b, t: if_zero(to_hsv(a)[1], a, _mix_hsv(a, b, vector(0, t, 0))),
    "COLOR": lambda a, b, t: _borrow_hue(a, b, t, saturation_of=b),
    "VALUE": lambda a, b, t: _mix_hsv(a, b, vector(0, 0, t)),
}
