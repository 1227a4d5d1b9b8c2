"""Volume objects' grids on the device, within a share of its memory: see fog/grids.glsl."""

from collections.abc import Iterable
from contextlib import ExitStack

import numpy as np
from numpy.typing import NDArray

from ...errors import LimitError
from ...geometry.meshlets.attributes import name_hash
from ...geometry.model import NONE
from ...layout import constant, struct
from ...scene.grids import BRICK_SIDE, Grid, Grids
from ...vulkan.device import Device
from ...vulkan.memory import Closing

GRID_SHARE = 0.25  # of the memory budget
_BLOCK_SIDE = constant("BLOCK_SIDE")
_MOST_BLOCKS = 1 << 26
_MOST_BYTES = 1 << 31  # of one grid, whose values are numbered in 32 bits
_LEAST_BRICKS = 64  # a grid with no more gains nothing by being halved


class GridPool(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._held: dict[Grid, tuple[NDArray[np.void], ExitStack]] = {}
        self.coarsened = 0  # grids that have lost detail, to fit

    def hold(self, volumes: Iterable[Grids]) -> dict[Grids, NDArray[np.void]]:
        """Frees all others. Returns each one's Grid records."""
        volumes = list(dict.fromkeys(volumes))
        fitted = self._fitted([grid for it in volumes for grid in it.by_name.values()])
        self.coarsened = sum(grid is not it for grid, it in fitted.items())
        for grid in self._held.keys() - fitted.values():
            self._held.pop(grid)[1].close()
        for grid in fitted.values():
            if grid not in self._held:
                self._held[grid] = self._upload(grid)
        records = {}
        for it in volumes:
            records[it] = np.stack([self._held[fitted[grid]][0] for grid in it.by_name.values()])
            records[it]["name"] = [*map(name_hash, it.by_name)]
        return records

    def close(self) -> None:
        self.hold(())

    def _fitted(self, grids: list[Grid]) -> dict[Grid, Grid]:
        """The largest is halved until all fit."""
        fitted, memory = {grid: grid for grid in grids}, self._device.memory
        while fitted:
            largest = max(fitted, key=lambda it: fitted[it].bricks.nbytes)
            bricks, total = fitted[largest].bricks, sum(it.bricks.nbytes for it in fitted.values())
            fits = total <= GRID_SHARE * memory.budget
            if len(bricks) <= _LEAST_BRICKS or (
                fits and bricks.nbytes < min(memory.max_buffer, _MOST_BYTES)
            ):
                break
            fitted[largest] = fitted[largest].halved
        return fitted

    def _upload(self, grid: Grid) -> tuple[NDArray[np.void], ExitStack]:
        record = np.zeros((), struct("Grid"))
        record["background"], record["channels"] = grid.background, len(grid.background)
        with ExitStack() as stack:
            if len(grid.places):
                first = grid.places.min(axis=0)
                tables, record["blocks"] = _tables(grid.places - first)
                to_voxels = np.linalg.pinv(grid.to_object)[:3]
                to_voxels[:, 3] -= first * BRICK_SIDE
                record["toVoxels"] = to_voxels.T
                record["tables"] = stack.enter_context(self._device.upload(tables)).address
                values = stack.enter_context(self._device.buffer(grid.bricks.nbytes + 4))
                self._device.write(values, _whole_words(grid.bricks.reshape(-1)))
                record["values"] = values.address
            return record, stack.pop_all()


def _whole_words(halves: NDArray[np.float16]) -> NDArray[np.float16]:
    return np.pad(halves, (0, 1)) if len(halves) % 2 else halves


def _tables(places: NDArray[np.int32]) -> tuple[NDArray[np.uint32], NDArray[np.int32]]:
    """With the count of blocks along each axis."""
    size = places.max(axis=0) // _BLOCK_SIDE + 1
    count = int(size.prod(dtype=np.float64))
    if count > _MOST_BLOCKS:
        sides = " x ".join(f"{it:,}" for it in (size * _BLOCK_SIDE * BRICK_SIDE).tolist())
        raise LimitError(
            f"A volume's grid spans {sides} voxels, and the limit is about 26,000 cubed."
        )
    blocks = np.ravel_multi_index(tuple((places // _BLOCK_SIDE).T), tuple(size))
    within = np.ravel_multi_index(tuple((places % _BLOCK_SIDE).T), (_BLOCK_SIDE,) * 3)
    used, numbers = np.unique(blocks, return_inverse=True)
    offsets = count + _BLOCK_SIDE**3 * np.arange(len(used) + 1)
    tables = np.full(offsets[-1], NONE, np.uint32)
    tables[used], tables[offsets[numbers] + within] = offsets[:-1], np.arange(len(places))
    return tables, size
