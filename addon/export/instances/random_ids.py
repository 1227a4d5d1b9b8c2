"""The number behind Object Info's Random, as Blender derives it from names and instance ids."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ....native_bridge.geometry.workers import slices

Words = NDArray[np.uint32]
_MIX = ((2, 1, 14), (0, 2, 11), (1, 0, 25), (2, 1, 16), (0, 2, 4), (1, 0, 14), (2, 1, 24))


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


def hash_pairs(first: Words, second: Words | int) -> Words:
    """Jenkins' lookup3 of two words."""
    seed = np.uint32(0xDEADBEEF + (2 << 2) + 13)
    seconds = np.broadcast_to(np.asarray(second, np.uint32), first.shape)
    result = np.empty_like(first)
    for block in slices(len(first), 1 << 15):
        words = [first[block] + seed, seconds[block] + seed, np.full_like(first[block], seed)]
        for target, source, turn in _MIX:
            words[target] ^= words[source]
            words[target] -= words[source] << turn | words[source] >> (32 - turn)
        result[block] = words[2]
    return result
