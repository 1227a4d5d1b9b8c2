"""Bulk reads from Blender. `foreach_get` is a plain copy only when the type is exact."""

import ctypes
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ...native_bridge.geometry import bulk
from ...native_bridge.geometry.colors import linear_floats
from ...native_bridge.geometry.workers import parallel_slices

Floats = NDArray[np.float32]
MANY = 1 << 16  # items, from which copying on all cores is quicker
_COPIED_BYTES = 4 << 20  # in one step

# Field, type and channels of each kind of attribute that a shader can read
_ATTRIBUTE_TYPES: dict[str, tuple[str, type[np.generic], int]] = {
    "FLOAT": ("value", np.float32, 1),
    "INT": ("value", np.int32, 1),
    "INT8": ("value", np.int8, 1),
    "BOOLEAN": ("value", np.bool_, 1),
    "FLOAT2": ("vector", np.float32, 2),
    "INT32_2D": ("value", np.int32, 2),
    "INT16_2D": ("value", np.int16, 2),
    "FLOAT_VECTOR": ("vector", np.float32, 3),
    "FLOAT4": ("vector", np.float32, 4),
    "FLOAT_COLOR": ("color", np.float32, 4),
    "BYTE_COLOR": ("color", np.float32, 4),
    "QUATERNION": ("value", np.float32, 4),
}


def read[T: np.generic](items: Any, field: str, dtype: type[T], *shape: int) -> NDArray[T]:
    """One field of every item of a bpy collection, as (len(items), *shape)."""
    values = bulk.empty((len(items), *shape), dtype)
    items.foreach_get(field, values.reshape(-1))
    return values


def read_packed[T: np.generic](items: Any, field: str, dtype: type[T], *shape: int) -> NDArray[T]:
    """As `read`, for items that Blender stores as just that field."""
    count = len(items)
    if count >= MANY and (copy := _copied(items, dtype, *shape)) is not None:
        return copy
    values = np.empty((count, *shape), dtype)
    items.foreach_get(field, values.ravel())
    return values


def read_stored(attribute: bpy.types.Attribute | None) -> NDArray[Any] | None:
    """As `read_attribute`, but a colour stays four sRGB bytes where the scene's space allows."""
    if attribute is None or (kind := attribute.data_type) not in _ATTRIBUTE_TYPES:
        return None
    field, dtype, channels = _ATTRIBUTE_TYPES[kind]
    if kind != "BYTE_COLOR":
        return read_packed(attribute.data, field, dtype, channels).astype(np.float32, copy=False)
    is_plain = bpy.data.colorspace.working_space == "Linear Rec.709"
    stored = _copied(attribute.data, np.uint8, 4) if is_plain else None
    return read(attribute.data, field, dtype, channels) if stored is None else stored


def read_attribute(attribute: bpy.types.Attribute | None) -> Floats | None:
    """(n, 1 to 4) floats, or None for a missing attribute, a string or a matrix."""
    values = read_stored(attribute)
    return values if values is None or values.dtype != np.uint8 else linear_floats(values)


def _copied[T: np.generic](items: Any, dtype: type[T], *shape: int) -> NDArray[T] | None:
    """Blender's own array, copied on all cores. None unless it is laid out as expected.

    `foreach_get` uses one core, and turns byte colours into floats at 20 ns each.
    """
    values = np.empty((len(items), *shape), dtype)
    if len(values) < 2:
        return None
    start, stride = items[0].as_pointer(), values.strides[0]
    if items[len(values) - 1].as_pointer() != start + values.nbytes - stride:
        return None
    source = np.frombuffer((ctypes.c_byte * values.nbytes).from_address(start), dtype)
    source = source.reshape(values.shape)
    step = _COPIED_BYTES // stride
    parallel_slices(lambda part: np.copyto(values[part], source[part]), len(values), step)
    return values


def uid(block: bpy.types.ID | None) -> int:
    """A key that survives renaming, undo and evaluation. None gives 0."""
    return 0 if block is None else int(block.original.session_uid)
