"""Bulk reads from Blender. `foreach_get` is a plain copy only when the type is exact."""

from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ...native_bridge.geometry import bulk
from .byte_colors import read_byte_colors

Floats = NDArray[np.float32]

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


def read_attribute(attribute: bpy.types.Attribute | None) -> Floats | None:
    """(n, 1 to 4) floats, or None for a missing attribute, a string or a matrix."""
    if attribute is None or attribute.data_type not in _ATTRIBUTE_TYPES:
        return None
    if (
        attribute.data_type == "BYTE_COLOR"
        and (many := read_byte_colors(attribute.data)) is not None
    ):
        return many
    field, dtype, channels = _ATTRIBUTE_TYPES[attribute.data_type]
    return read(attribute.data, field, dtype, channels).astype(np.float32, copy=False)


def uid(block: bpy.types.ID | None) -> int:
    """A key that survives renaming, undo and evaluation. None gives 0."""
    return 0 if block is None else int(block.original.session_uid)
