"""Nodes that mix and adjust colours."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .....native_bridge.materials.functions import (
    clamp,
    floor,
    if_less,
    if_zero,
    lookup,
    maximum,
    mix,
    power,
)
from .....native_bridge.materials.graph import Value, vector
from .. import spectra
from ..tree import NodeView, handles, luminance
from .color_models import BLENDS, from_hsl, from_hsv, shift_hsv, to_hsl, to_hsv

_STEPS = 256  # ramps and curves are sampled as finely as in Cycles
_COLDEST, _HOTTEST = 800.0, 12000.0  # kelvins, past which Cycles' Blackbody stays as it is
_WAVELENGTH_BRIGHTNESS = 1 / 2.52  # as in Cycles, which keeps every channel below 1
_MIX_SOCKETS = {"FLOAT": "Float", "VECTOR": "Vector", "RGBA": "Color", "ROTATION": "Rotation"}


def _blend(view: NodeView, mode: str, first: str, second: str, share: Value) -> Value:
    if mode == "MIX" and (share.equals(0.0) or share.equals(1.0)):
        return view[first if share.equals(0.0) else second]
    return BLENDS[mode](view[first], view[second], share)


@handles("MIX")
def _mix(view: NodeView) -> Value:
    node, kind = view.node, _MIX_SOCKETS[view.node.data_type]
    by_axis = kind == "Vector" and node.factor_mode == "NON_UNIFORM"
    share = view["Factor_Vector" if by_axis else "Factor_Float"]
    mode = node.blend_type if kind == "Color" else "MIX"
    result = _blend(
        view, mode, f"A_{kind}", f"B_{kind}", clamp(share) if node.clamp_factor else share
    )
    return clamp(result) if kind == "Color" and node.clamp_result else result


@handles("MIX_RGB")
def _legacy_mix(view: NodeView) -> Value:
    result = _blend(view, view.node.blend_type, "Color1", "Color2", clamp(view["Fac"]))
    return clamp(result) if view.node.use_clamp else result


@handles("HUE_SAT")
def _hue_saturation(view: NodeView) -> Value:
    shifted = shift_hsv(view["Color"], view["Hue"], view["Saturation"], view["Value"])
    return maximum(mix(view["Color"], shifted, view["Fac"]), 0.0)


@handles("INVERT")
def _invert(view: NodeView) -> Value:
    return mix(view["Color"], 1 - view["Color"], view["Fac"])


@handles("GAMMA")
def _gamma(view: NodeView) -> Value:
    color, gamma = view["Color"], view["Gamma"]
    return if_zero(gamma, 1.0, if_less(0.0, color, power(color, gamma), color))


@handles("BRIGHTCONTRAST")
def _brightness(view: NodeView) -> Value:
    contrast = view["Contrast"]
    return maximum(view["Color"] * (1 + contrast) + (view["Bright"] - contrast * 0.5), 0.0)


@handles("RGBTOBW")
def _grey(view: NodeView) -> Value:
    return luminance(view["Color"])


@handles("SEPARATE_COLOR")
def _separate(view: NodeView) -> Value:
    convert = {"HSV": to_hsv, "HSL": to_hsl}.get(view.node.mode)
    parts = convert(view["Color"]) if convert else view["Color"]
    return parts[("Red", "Green", "Blue").index(view.wanted)]


@handles("COMBINE_COLOR")
def _combine(view: NodeView) -> Value:
    convert = {"HSV": from_hsv, "HSL": from_hsl}.get(view.node.mode)
    parts = vector(view["Red"], view["Green"], view["Blue"])
    return convert(parts) if convert else parts


def _interpolate(channels: Sequence[Sequence[float]], at: Value, extend: bool = False) -> Value:
    """Reads a table for each channel between 0 and 1. With `extend`, its end slopes go on."""
    place = (at if extend else clamp(at)) * _STEPS
    index = clamp(floor(place), 0.0, _STEPS - 1)
    return mix(lookup(channels, index), lookup(channels, index + 1), place - index)


@handles("VALTORGB")
def _ramp(view: NodeView) -> Value:
    ramp = view.node.color_ramp
    *color, alpha = zip(*(ramp.evaluate(step / _STEPS) for step in range(_STEPS + 1)), strict=True)
    channels = [alpha] if view.wanted == "Alpha" else color
    if ramp.interpolation == "CONSTANT":
        return lookup(channels, clamp(view["Fac"]) * _STEPS)
    return _interpolate(channels, view["Fac"])


@handles("BLACKBODY")
def _blackbody(view: NodeView) -> Value:
    return blackbody_color(view["Temperature"])


def blackbody_color(kelvins: Value) -> Value:
    """Colour changes about evenly with the inverse of the temperature."""
    first, last = 1 / _COLDEST, 1 / _HOTTEST
    colors = spectra.blackbody_colors(1 / np.linspace(first, last, _STEPS + 1))
    at = (1 / maximum(kelvins, 1.0) - first) / (last - first)
    return _interpolate(colors.T.tolist(), at)


@handles("WAVELENGTH")
def _wavelength(view: NodeView) -> Value:
    known, colors = spectra.WAVELENGTHS, spectra.wavelength_colors() * _WAVELENGTH_BRIGHTNESS
    places = np.linspace(known[0], known[-1], _STEPS + 1)
    at = (view["Wavelength"] - float(known[0])) / float(known[-1] - known[0])
    return _interpolate([np.interp(places, known, it).tolist() for it in colors.T], at)


@handles("CURVE_RGB", "CURVE_VEC", "CURVE_FLOAT")
def _curves(view: NodeView) -> Value:
    mapping = view.node.mapping
    mapping.initialize()
    share, source = (view[socket.identifier] for socket in view.node.inputs)
    curves = list(mapping.curves)
    low = min(curve.points[0].location[0] for curve in curves)
    span = max(curve.points[-1].location[0] for curve in curves) - low
    places = [low + span * step / _STEPS for step in range(_STEPS + 1)]
    evaluate: Callable[[Any, float], float] = mapping.evaluate
    if len(curves) == 4:  # the combined curve comes first
        places = [evaluate(curves[3], place) for place in places]
    channels = [[evaluate(curve, place) for place in places] for curve in curves[:3]]
    curved = _interpolate(channels, (source - low) / span, mapping.extend == "EXTRAPOLATED")
    return mix(source, curved, share)
