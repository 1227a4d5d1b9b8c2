"""Millions of byte colours, decoded on every core. Blender does it on one, a colour at a time."""

import ctypes
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ...native_bridge.geometry import bulk
from ...native_bridge.geometry.workers import parallel_slices

MANY = 1 << 18
_STEP = 1 << 17
_ALPHA_OFFSET = np.array([0, 0, 0, 256], np.uint16)


def read_byte_colors(items: Any) -> NDArray[np.float32] | None:
    """None if there are few, or if they are not one array of sRGB bytes for a Rec.709 scene."""
    count = len(items)
    if count < MANY or bpy.data.colorspace.working_space != "Linear Rec.709":
        return None
    start = items[0].as_pointer()
    if items[count - 1].as_pointer() != start + 4 * (count - 1):
        return None
    stored = bulk.empty((count, 4), np.uint8)
    ctypes.memmove(stored.ctypes.data, start, stored.nbytes)
    steps = np.arange(256) / 255
    linear = np.where(steps < 0.04045, steps / 12.92, ((steps + 0.055) / 1.055) ** 2.4)
    table, colors = np.append(linear, steps).astype(np.float32), np.empty((count, 4), np.float32)

    def decode(part: slice) -> None:
        table.take(stored[part] + _ALPHA_OFFSET, out=colors[part], mode="clip")

    parallel_slices(decode, count, _STEP)
    return colors
