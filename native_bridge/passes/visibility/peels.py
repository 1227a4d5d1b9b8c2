"""Shares out the rows of a picture among peels, by the fragments that their layers spilled."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_LEAST_ROOM = 1 << 20  # fragments, so that a small picture needs few peels


class Peels(NamedTuple):
    bands: list[range]  # of rows, one for each peel
    starts: NDArray[np.uint32]  # of each row's fragments, among those of its band
    room: int  # the fragments of the largest band


def plan_peels(spilled: NDArray[np.uint32], room: int) -> Peels:
    """Each band's fragments fit `room`, unless one row alone has more."""
    room = max(room, int(spilled.max()), _LEAST_ROOM)
    before = np.r_[0, spilled.cumsum(dtype=np.int64)]
    bands, starts, largest, end = [], np.zeros(len(spilled), np.uint32), 0, 0
    while before[end] < before[-1]:
        first = int(before.searchsorted(before[end], "right")) - 1
        end = int(before.searchsorted(before[first] + room, "right")) - 1
        starts[first:end] = before[first:end] - before[first]
        largest = max(largest, int(before[end] - before[first]))
        bands.append(range(first, end))
    return Peels(bands, starts, largest)
