"""NumPy arrays as arguments of C functions."""

from ctypes import c_void_p
from typing import Any

import numpy as np


class ArrayPointer(c_void_p):
    """An argument type that takes contiguous arrays too. `array.ctypes` would leave a cycle."""

    @classmethod
    def from_param(cls, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return c_void_p(value.__array_interface__["data"][0])
        return c_void_p.from_param(value)
