"""The number behind Object Info's Random, as Blender derives it from names and instance ids."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..hashes import hash_pairs

Words = NDArray[np.uint32]


class Lineage(NamedTuple):
    """For each row: its object's name hashed with its ids so far, innermost first."""

    hashes: Words
    nested: NDArray[np.bool_]  # it has an id

    def within(self, ids: Words) -> "Lineage":
        return Lineage(hash_pairs(self.hashes, ids), np.ones(len(ids), np.bool_))

    def finished(self) -> Words:
        """An object that is no instance takes a zero for its id."""
        hashes, plain = self.hashes.copy(), ~self.nested
        hashes[plain] = hash_pairs(hashes[plain], 0)
        return hashes


def hash_name(name: str) -> int:
    value = 0
    for byte in name.encode(errors="surrogateescape"):
        value = value * 37 + byte
    return value & 0xFFFFFFFF
