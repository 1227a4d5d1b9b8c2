"""Placements between two known ones."""

import numpy as np
from numpy.typing import NDArray

type Matrices = NDArray[np.floating]  # (n, 3, 4)


class Sweep:
    """From one set of affine matrices to another. They turn at an even rate, and never shrink."""

    def __init__(self, start: Matrices, end: Matrices) -> None:
        self._start = start
        turn = _rotations(end) @ _rotations(start).transpose(0, 2, 1)
        skew = (turn - turn.transpose(0, 2, 1)) / 2
        sines = np.sqrt((skew * skew).sum(axis=(1, 2)) / 2)
        turns = sines > 1e-7  # false for a matrix that is too flat to have a rotation
        cosines = (np.trace(turn, axis1=1, axis2=2) - 1) / 2
        self._angles = np.where(turns, np.arctan2(sines, cosines), 0)[:, None, None]
        self._axes = np.nan_to_num(skew) * (turns / np.where(turns, sines, 1))[:, None, None]
        self._change = self._turned(end, -1.0) - start

    def at(self, share: float) -> Matrices:
        return self._turned(self._start + share * self._change, share)

    def _turned(self, matrices: Matrices, share: float) -> Matrices:
        """About their own origins, by Rodrigues' formula."""
        result, angles = matrices.copy(), share * self._angles
        across = self._axes @ matrices[:, :, :3]
        result[:, :, :3] += np.sin(angles) * across + (1 - np.cos(angles)) * (self._axes @ across)
        return result


def _rotations(matrices: Matrices) -> Matrices:
    """Their x axes and xy planes, whatever their scale, shear or mirroring."""
    with np.errstate(all="ignore"):
        x = _unit(matrices[:, :, 0])
        z = _unit(np.cross(x, _unit(matrices[:, :, 1])))
    return np.stack([x, np.cross(z, x), z], axis=2)


def _unit(vectors: Matrices) -> Matrices:
    units: Matrices = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units
