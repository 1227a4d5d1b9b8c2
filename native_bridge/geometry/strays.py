"""Tells a scan from the stray points that lie far outside it."""

import numpy as np

from .model import Array, Mask

_CORE = 0.02, 0.98  # between these quantiles no point is a stray
_SLICES = 8  # across the core
_THINNEST_SLICE = 1 / 2000  # of all points; the model ends at a slice with fewer
_SAMPLED = 1 << 16


def are_not_strays(points: Array) -> Mask:
    """Along each axis, the model goes on from its core for as long as it has some substance."""
    if not len(points):
        return np.zeros(0, np.bool_)
    sample = points[:: len(points) // _SAMPLED + 1].astype(np.float64)
    low, high = np.quantile(sample, _CORE, axis=0, method="nearest")
    width = (high - low).max() / _SLICES
    kept = np.ones(len(points), np.bool_)
    for axis in range(3 if width else 0):
        for sign, edge in (1, high[axis]), (-1, low[axis]):
            beyond = sign * (sample[:, axis] - edge) / width
            counts = np.bincount(beyond[(beyond > 0) & (beyond < _SAMPLED)].astype(np.intp))
            is_thin = np.append(counts, 0) <= len(sample) * _THINNEST_SLICE
            kept &= sign * (points[:, axis] - edge) <= width * (is_thin.argmax() + 1)
    return kept
