"""The sparse grids of a volume object: see shaders/include/fog/grids.glsl."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..layout import constant

BRICK_SIDE = constant("BRICK_SIDE")
_STORED = (BRICK_SIDE + 1,) * 3
_LARGEST = float(np.finfo(np.float16).max)


@dataclass(frozen=True, eq=False)
class Grid:
    to_object: NDArray[np.float64]  # (4, 4), from voxels, whose centres are at whole numbers
    background: NDArray[np.float32]  # (channels,), which is 1 or 3
    places: NDArray[np.int32]  # (n, 3): each brick's first voxel, over BRICK_SIDE
    bricks: NDArray[np.float16]  # (n, channels, 9, 9, 9)

    @classmethod
    def of_blocks(
        cls,
        to_object: NDArray[np.float64],
        background: NDArray[np.float32],
        blocks: Iterable[tuple[NDArray[np.intp], NDArray[np.float32]]],
        tolerance: float,
    ) -> "Grid":
        """Keeps the bricks that are not all within `tolerance` of the background.

        A block is its first voxel, which starts a brick, and (x, y, z, channels) values that
        reach one voxel past its last brick.
        """
        places = [np.zeros((0, 3), np.int32)]
        bricks = [np.zeros((0, len(background), *_STORED), np.float16)]
        starts = (slice(None, None, BRICK_SIDE),) * 3
        for first, values in blocks:
            differs = (np.abs(values - background) > tolerance).any(axis=3)
            if differs.any():
                kept = sliding_window_view(differs, _STORED)[starts].any(axis=(3, 4, 5))
                own = sliding_window_view(values, _STORED, (0, 1, 2))[starts][kept]
                np.nan_to_num(own, copy=False).clip(-_LARGEST, _LARGEST, out=own)
                bricks.append(own.astype(np.float16, order="C"))
                places.append((np.argwhere(kept) + first // BRICK_SIDE).astype(np.int32))
        return cls(to_object, background, np.concatenate(places), np.concatenate(bricks))

    @cached_property
    def halved(self) -> "Grid":
        """Every second voxel along each axis."""
        places, merged = np.unique(self.places >> 1, axis=0, return_inverse=True)
        bricks = np.empty((len(places), *self.bricks.shape[1:]), np.float16)
        bricks[:] = self.background.reshape(-1, 1, 1, 1)
        half = BRICK_SIDE // 2
        for octant in product((0, 1), repeat=3):
            rows = np.flatnonzero((self.places & 1 == octant).all(axis=1))
            x, y, z = (slice(side * half, side * half + half + 1) for side in octant)
            bricks[merged[rows], :, x, y, z] = self.bricks[rows, :, ::2, ::2, ::2]
        return Grid(self.to_object * (2, 2, 2, 1), self.background, places, bricks)

    @property
    def box(self) -> NDArray[np.float64]:
        """The low and high corners of its bricks, in object space."""
        ends = np.stack([self.places.min(axis=0), self.places.max(axis=0) + 1]) * BRICK_SIDE
        return transformed_box(self.to_object, ends)


@dataclass(frozen=True, eq=False)
class Grids:
    by_name: dict[str, Grid]
    is_in_object_space: bool  # the medium thins as its object grows


def transformed_box(
    transform: NDArray[np.floating], box: NDArray[np.floating]
) -> NDArray[np.float64]:
    """The low and high corners that hold a box, or each of many, once it is transformed."""
    linear, box = transform[..., :3, :3], box.astype(np.float64)
    middle = np.einsum("...ij,...j->...i", linear, box.mean(axis=-2)) + transform[..., :3, 3]
    reach = np.einsum("...ij,...j->...i", np.abs(linear), np.ptp(box, axis=-2) / 2)
    return np.stack([middle - reach, middle + reach], axis=-2)
