"""Equality bit for bit, so that a NaN equals itself."""

import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from .model import Array, Attribute

_SAMPLED_ROWS = 1 << 13


def same(a: Any, b: Any) -> bool:
    """For arrays, and for the parts of a mesh that hold them. Anything else compares by `==`."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if isinstance(a, np.ndarray):
        return a.shape == b.shape and _same_bits(a, b)
    if isinstance(a, Attribute):
        return same(vars(a), vars(b))
    if isinstance(a, tuple):
        return len(a) == len(b) and all(map(same, a, b))
    if isinstance(a, dict):
        return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())
    return bool(a == b)


def _same_bits(a: Array, b: Array) -> bool:
    """Arrays that differ mostly do so in a sample already."""
    a, b = a.view(f"u{a.itemsize}"), b.view(f"u{b.itemsize}")
    step = len(a) // _SAMPLED_ROWS
    return (step < 8 or np.array_equal(a[::step], b[::step])) and np.array_equal(a, b)


def checksum(array: Array) -> int:
    """Of a sample of a large array's rows. Equal arrays have equal ones."""
    return zlib.crc32(np.ascontiguousarray(array[:: len(array) // _SAMPLED_ROWS | 1]).data)


def same_fields(a: object, b: object, names: Iterable[str]) -> bool:
    return all(same(getattr(a, name), getattr(b, name)) for name in names)
