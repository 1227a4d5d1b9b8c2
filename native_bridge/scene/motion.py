"""Placements between two known ones."""

import numpy as np
from numpy.typing import NDArray

type Matrices = NDArray[np.floating]  # (n, 3, 4)
# Inside, the matrices' number is the last axis, since NumPy is slow over short rows.
type Planes = NDArray[np.floating]  # (3, ..., n)


class Sweep:
    """From one set of affine matrices to another. They turn at an even rate, and never shrink."""

    def __init__(self, start: Matrices, end: Matrices) -> None:
        self._start, last = (np.moveaxis(it, 0, 2).copy() for it in (start, end))
        before, after = _rotations(self._start), _rotations(last)
        # The turn's axis, times the sine of its angle
        axes = _cross(before, after).sum(axis=1) / 2
        sines = np.linalg.norm(axes, axis=0)
        turns = sines > 1e-7  # false for a matrix that is too flat to have a rotation
        cosines = (np.sum(before * after, axis=(0, 1)) - 1) / 2
        self._angles = np.where(turns, np.arctan2(sines, cosines), 0)
        divisors = np.where(turns, sines, 1)
        self._axes = np.where(turns, axes / divisors, 0)[:, None]
        self._change = self._turned(last, -1.0) - self._start

    def at(self, share: float) -> Matrices:
        return np.moveaxis(self._turned(self._start + share * self._change, share), 2, 0)

    def _turned(self, matrices: Planes, share: float) -> Planes:
        """In place, about their own origins, by Rodrigues' formula."""
        angles = share * self._angles
        across = _cross(self._axes, matrices[:, :3])
        inward = _cross(self._axes, across)
        matrices[:, :3] += np.sin(angles) * across + (1 - np.cos(angles)) * inward
        return matrices


def _cross(a: Planes, b: Planes) -> Planes:
    return np.stack([a[i - 2] * b[i - 1] - a[i - 1] * b[i - 2] for i in range(3)])


def _rotations(matrices: Planes) -> Planes:
    """Their x axes and xy planes, whatever their scale, shear or mirroring."""
    with np.errstate(all="ignore"):
        x = _unit(matrices[:, 0])
        z = _unit(_cross(x, _unit(matrices[:, 1])))
    return np.stack([x, _cross(z, x), z], axis=1)


def _unit(vectors: Planes) -> Planes:
    units: Planes = vectors / np.linalg.norm(vectors, axis=0)
    return units
