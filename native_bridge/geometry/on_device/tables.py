"""An attribute's values on their way into a shading stream: see building/conversions.glsl."""

from typing import NamedTuple

import numpy as np

from ...layout import constant
from ..model import Array, Words

AS_FLOATS, AS_NORMAL, AS_WORD, AS_SUMMED_NORMAL, AS_COLOR = (
    constant(f"AS_{name}") for name in ("FLOATS", "NORMAL", "WORD", "SUMMED_NORMAL", "COLOR")
)


class Table(NamedTuple):
    words: Words  # a row for each vertex, or for each corner; no rows for summed normals
    conversion: int
    is_on_corners: bool = False

    @classmethod
    def of(cls, values: Array, conversion: int, is_on_corners: bool = False) -> "Table":
        """A colour's four bytes stay the word that they are."""
        is_bytes = values.dtype == np.uint8
        words = np.ascontiguousarray(values, np.uint8 if is_bytes else np.float32).view(np.uint32)
        return cls(words, AS_WORD if is_bytes else conversion, is_on_corners)

    @property
    def row_words(self) -> int:
        """In the shading stream."""
        return self.named_width or 1

    @property
    def named_width(self) -> int:
        """In the stream's directory, where 0 is a colour."""
        return int(self.words.shape[1]) if self.conversion == AS_FLOATS else 0
