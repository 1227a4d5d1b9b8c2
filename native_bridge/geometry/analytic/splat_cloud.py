"""Splats in the form that a build works on, and as the rows of bytes that a file's build sorts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import Bytes, Floats, Splats

DEGREE_0 = 0.28209479177387814  # the first harmonic
ROWS, COLUMNS = np.tril_indices(3)
_LARGEST_SCALE = 1e6
_BRIGHTEST = 1e4  # half floats hold colours and their sums
_ROW_ENDS = 24, 32, 33  # of the shape, the colour and the flags

type Doubles = NDArray[np.float64]


class Cloud(NamedTuple):
    centres: Floats
    shapes: Floats  # (n, 6) the covariances' Cholesky factors, row by row
    colors: Floats  # (n, 4) sRGB and opacity, which is NaN for a splat that is not valid
    harmonics: Bytes  # (n, 16 * degree), as on the device

    @classmethod
    @np.errstate(all="ignore")
    def of(cls, splats: Splats, part: slice = slice(None)) -> "Cloud":
        centres, scales = splats.positions[part], np.abs(splats.scales[part].T, dtype=np.float64)
        colors = splats.base[part] * np.array([DEGREE_0] * 3 + [1], np.float32)
        colors[:, :3] += 0.5
        harmonics = np.hstack([colors[:, :0], *(it[part] for it in splats.harmonics)])
        brightest = np.abs(harmonics).max(axis=1, initial=0)
        axes = _rotation_rows(splats.rotations[part].T.astype(np.float64)) * scales
        shapes = shapes_of(np.einsum("ikn,ikn->in", axes[ROWS], axes[COLUMNS]))
        largest = scales.max(axis=0)
        is_valid = (largest > 0) & (largest < _LARGEST_SCALE) & np.isfinite(shapes[:, -1])
        is_valid &= (brightest < _BRIGHTEST) & (np.abs(colors.T) < _BRIGHTEST).all(axis=0)
        colors[:, 3] = np.where(is_valid, np.minimum(colors[:, 3], 1), np.nan)
        return cls(centres, shapes, colors, quantized(harmonics, brightest))

    @classmethod
    def from_rows(cls, centres: Floats, rows: Bytes) -> "tuple[Cloud, int]":
        """Also returns their flags."""
        shapes, colors, flags, harmonics = map(np.ascontiguousarray, np.hsplit(rows, _ROW_ENDS))
        floats = colors.view(np.float16).astype(np.float32)
        return cls(centres, shapes.view(np.float32), floats, harmonics), int(flags[0, 0])

    @np.errstate(all="ignore")
    def rows(self, flags: int) -> Bytes:
        """All but the centres."""
        parts = self.shapes, self.colors.astype(np.float16, "C"), self.harmonics
        shapes, colors, harmonics = (it.view(np.uint8) for it in parts)
        return np.hstack([shapes, colors, np.full((len(shapes), 1), flags, np.uint8), harmonics])


def shapes_of(covariances: Doubles) -> Floats:
    """(n, 6) from (6, n), both lower triangles. A flat splat's gets a little thickness."""
    xx, yx, yy, zx, zy, zz = covariances
    thickness = 1e-10 * (xx + yy + zz) + 1e-60
    a = np.sqrt(xx + thickness)
    b, d = yx / a, zx / a
    c = np.sqrt(np.maximum(yy - b * b, 0) + thickness)
    e = (zy - b * d) / c
    f = np.sqrt(np.maximum(zz - d * d - e * e, 0) + thickness)
    return np.stack([a, b, c, d, e, f], axis=1, dtype=np.float32)


def covariances_of(shapes: Floats) -> Doubles:
    """The reverse of shapes_of."""
    a, b, c, d, e, f = shapes.T.astype(np.float64)
    return np.array([a * a, a * b, b * b + c * c, a * d, b * d + c * e, d * d + e * e + f * f])


def quantized(harmonics: Floats, brightest: Floats) -> Bytes:
    """Each splat's are bytes of a step of its own."""
    count = harmonics.shape[1]
    rows = np.zeros((len(harmonics), -(-count // 16) * 16), np.uint8)
    if count:
        steps = np.maximum(brightest / 126, np.finfo(np.float16).tiny).astype(np.float16)
        rows.view(np.float16)[:, 0] = steps
        rows.view(np.int8)[:, 2 : 2 + count] = np.rint(harmonics / steps.astype("f4")[:, None])
    return rows


def _rotation_rows(quaternions: Doubles) -> Doubles:
    """(3, 3, n), from (4, n) of any length."""
    w, x, y, z = quaternions * np.sqrt(2 / np.einsum("in,in->n", quaternions, quaternions))
    return np.array(
        [
            [1 - y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, 1 - x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, 1 - x * x - y * y],
        ]
    )
