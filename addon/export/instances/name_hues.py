"""The hues of Solid mode's Random colours, which Blender derives from objects' names."""

import numpy as np
from numpy.typing import NDArray

from ..hashes import hash_pairs, unit_floats
from .instance_table import InstanceTable
from .random_ids import Words

_MURMUR = np.uint32(0x5BD1E995)


def name_hues(rows: InstanceTable) -> NDArray[np.float32]:
    """From 0 to 1, for each row. An instance takes the name of the object that it repeats."""
    of_roots = _murmur([root.own_name for root in rows.roots]).take(rows.root_of_row)
    of_parts = _murmur([part.name for part in rows.parts]).take(rows.part)
    is_named = np.array([bool(part.name) for part in rows.parts], np.bool_).take(rows.part)
    hashes = hash_pairs(np.where(is_named, of_parts, of_roots), 0)
    return unit_floats(hashes)


def _murmur(names: list[str]) -> Words:
    """MurmurHash2 of each name as Blender stores it: after "OB", and with its closing zero."""
    stored = np.array([b"OB" + name.encode(errors="surrogateescape") for name in names], np.bytes_)
    lengths = np.char.str_len(stored).astype(np.uint32) + 1
    columns = stored.itemsize // 4 + 1
    hashes = lengths.copy()
    padded = stored.astype(f"S{4 * columns}").view("<u4").reshape(-1, columns)
    for index, words in enumerate(padded.T):
        mixed = words * _MURMUR
        whole = hashes * _MURMUR ^ (mixed ^ mixed >> 24) * _MURMUR
        tail = (hashes ^ words) * _MURMUR
        hashes = np.select([lengths >= 4 * index + 4, lengths > 4 * index], [whole, tail], hashes)
    hashes = (hashes ^ hashes >> 13) * _MURMUR
    return hashes ^ hashes >> 15
