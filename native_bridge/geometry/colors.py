"""Colours as four sRGB bytes, which take a quarter of the room of floats."""

from dataclasses import replace

import numpy as np

from .model import Attribute, Bytes, Floats, Source
from .workers import parallel_slices

_BYTES = np.arange(256) / 255
LINEAR_OF_BYTE = np.where(_BYTES < 0.04045, _BYTES / 12.92, ((_BYTES + 0.055) / 1.055) ** 2.4)
_ENCODED = np.searchsorted(
    (LINEAR_OF_BYTE[1:] + LINEAR_OF_BYTE[:-1]) / 2, np.arange(1 << 16) / 0xFFFF
)
_DECODED = np.append(LINEAR_OF_BYTE, _BYTES).astype(np.float32)  # alpha is linear
_ALPHA_OFFSET = np.array([0, 0, 0, 256], np.uint16)


def srgb_bytes(colors: Floats) -> Bytes:
    encoded: Bytes = _ENCODED.astype(np.uint8).take((colors * 0xFFFF + 0.5).astype(np.uint16))
    encoded[:, 3] = colors[:, 3] * 255 + 0.5
    return encoded


def linear_floats(colors: Bytes) -> Floats:
    decoded = np.empty(colors.shape, np.float32)

    def decode(part: slice) -> None:
        _DECODED.take(colors[part] + _ALPHA_OFFSET, out=decoded[part], mode="clip")

    parallel_slices(decode, len(colors), 1 << 17)
    return decoded


def with_float_colors[S: Source](source: S) -> S:
    """For work on the host, which takes only floats."""
    decoded = {
        it: Attribute(it.domain, linear_floats(it.values))
        for it in set(source.attributes.values())
        if it.values.dtype == np.uint8
    }
    attributes = {name: decoded.get(it, it) for name, it in source.attributes.items()}
    return replace(source, attributes=attributes) if decoded else source
