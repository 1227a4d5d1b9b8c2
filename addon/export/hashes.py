"""The hash that Cycles' random numbers for objects, islands and particles come from."""

import numpy as np
from numpy.typing import NDArray

from ...native_bridge.geometry.model import Words
from ...native_bridge.geometry.workers import slices

_MIX = ((2, 1, 14), (0, 2, 11), (1, 0, 25), (2, 1, 16), (0, 2, 4), (1, 0, 14), (2, 1, 24))


def unit_floats(hashes: Words) -> NDArray[np.float32]:
    return (hashes * (1 / 0xFFFFFFFF)).astype(np.float32)


def hash_singles(words: Words) -> Words:
    return _lookup3(words, 0, length=1)


def hash_pairs(first: Words, second: Words | int) -> Words:
    return _lookup3(first, second, length=2)


def _lookup3(first: Words, second: Words | int, length: int) -> Words:
    """Jenkins' hash of one word or two."""
    seed = np.uint32(0xDEADBEEF + (length << 2) + 13)
    seconds = np.broadcast_to(np.asarray(second, np.uint32), first.shape)
    result = np.empty_like(first)
    for block in slices(len(first), 1 << 15):
        words = [first[block] + seed, seconds[block] + seed, np.full_like(first[block], seed)]
        for target, source, turn in _MIX:
            words[target] ^= words[source]
            words[target] -= words[source] << turn | words[source] >> (32 - turn)
        result[block] = words[2]
    return result
