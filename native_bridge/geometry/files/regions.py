"""Sorts rows that do not fit in memory into compact regions of space, through files."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..model import Array, Floats, Indices, Words
from ..partition import Regions
from ..spill import Spill


class Block(NamedTuple):
    """Rows in a file."""

    path: Path
    row_dtype: np.dtype[np.void]
    row_count: int

    @classmethod
    def write(cls, rows: Array, spill: Spill) -> "Block":
        path = spill.new_path()
        path.write_bytes(np.ascontiguousarray(rows).ravel().view(np.uint8).data)
        return cls(path, np.dtype((rows.dtype, rows.shape[1:])), len(rows))

    def read(self, start: int, count: int) -> Array:
        return np.fromfile(self.path, self.row_dtype, count, offset=start * self.row_dtype.itemsize)


class SortedBlock(NamedTuple):
    block: Block
    counts: Words  # of the rows of each region

    @classmethod
    def write(cls, rows: Array, places: Floats, regions: Regions, spill: Spill) -> "SortedBlock":
        order, counts = regions.sort(places)
        block = Block.write(_plain(rows).take(order, axis=0).view(rows.dtype), spill)
        return cls(block, counts.astype(np.uint32))


class Batch(NamedTuple):
    """Rows of one region, as runs of blocks."""

    runs: list[tuple[Block, int, int]]

    def read(self) -> Array:
        return np.concatenate([block.read(start, count) for block, start, count in self.runs])


class Batches:
    """A batch for each region, or several where a sample misjudged it. Each is made on demand."""

    def __init__(self, blocks: Sequence[SortedBlock], most_rows: int) -> None:
        self._blocks = [it.block for it in blocks]
        self._counts = np.array([it.counts for it in blocks])
        self._starts = self._counts.cumsum(axis=1, dtype=np.uint32) - self._counts
        self._ranges: list[tuple[int, int, int]] = []
        for region, total in enumerate(self._counts.sum(axis=0).tolist()):
            parts = -(-total // most_rows)
            self._ranges += [
                (region, total * part // parts, total * (part + 1) // parts)
                for part in range(parts)
            ]

    def __len__(self) -> int:
        return len(self._ranges)

    def __getitem__(self, index: int) -> Batch:
        region, low, high = self._ranges[index]
        counts = self._counts[:, region].astype(np.int64)
        before = counts.cumsum() - counts
        skipped = np.clip(low - before, 0, counts)
        taken = np.clip(high - before, 0, counts) - skipped
        starts = self._starts[:, region] + skipped
        return Batch(
            [(self._blocks[i], int(starts[i]), int(taken[i])) for i in np.flatnonzero(taken)]
        )


def gather(blocks: Sequence[Block], indices: Indices) -> Array:
    """Rows of the blocks, numbered through. Only one block is in memory at a time."""
    order = np.argsort(indices)
    ordered = indices.take(order).astype(np.int64)
    firsts = np.cumsum([0, *(it.row_count for it in blocks)])
    cuts = ordered.searchsorted(firsts)
    rows = _plain(np.empty(len(indices), blocks[0].row_dtype))
    for index in np.flatnonzero(np.diff(cuts)).tolist():
        wanted = slice(cuts[index], cuts[index + 1])
        mapped = np.memmap(blocks[index].path, rows.dtype, "r")
        rows[order[wanted]] = mapped.take(ordered[wanted] - firsts[index])
    return rows.view(blocks[0].row_dtype)


def _plain(records: Array) -> Array:
    """NumPy copies plain bytes several times faster than records."""
    return records.view(np.dtype((np.void, records.itemsize)))
