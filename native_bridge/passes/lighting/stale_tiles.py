"""Finds the tiles of shadow maps in which some spheres may show."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ..visibility.attempt import TOP_CELL, top_cells
from .bounds import Floats
from .shadow_layout import FACES, Window, project_boxes

_MARGIN = 2  # texels, for rounding


def touched_tiles(
    windows: Sequence[Window], spheres: Floats
) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    """The index of each window that sees any of the spheres, and its rows of tiles."""

    def each(field: str) -> Floats:
        return np.array([getattr(window, field) for window in windows]).reshape(len(windows), 1, -1)

    axes = FACES[[window.face for window in windows]] @ each("axes").reshape(-1, 3, 3)
    middles = (spheres[:, :3] - each("origin")) @ axes.transpose(0, 2, 1)
    low, high = middles - spheres[:, 3:], middles + spheres[:, 3:]
    seen = ((high[..., 2:] >= each("near")) & (low[..., 2:] <= each("far")))[..., 0]
    flat = np.stack([low[..., :2], high[..., :2]])
    with np.errstate(divide="ignore", invalid="ignore"):  # what lies behind is not seen
        places = np.where(each("orthographic"), flat, project_boxes(low, high)[:2])
    start, end = (places - each("corner")) / each("texel")
    start, end = np.maximum(start - _MARGIN, 0), np.minimum(end + _MARGIN, each("size") - 1)
    seen &= (start <= end).all(axis=2)
    for index in np.flatnonzero(seen.any(axis=1)).tolist():
        tiles = np.zeros(top_cells(*windows[index].size)[::-1], np.bool_)
        corners = np.hstack([start[index, seen[index]], end[index, seen[index]]]) // TOP_CELL
        for left, bottom, right, top in corners.astype(int).tolist():
            tiles[bottom : top + 1, left : right + 1] = True
        yield index, tiles
