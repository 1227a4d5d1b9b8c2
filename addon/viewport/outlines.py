"""Which objects the device outlines: the selected, and the one under the cursor. No bpy here."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...native_bridge.layout import constant
from ...native_bridge.passes.post.screen import Outlines

HOVERED, SELECTED = constant("HOVERED_RANK"), constant("SELECTED_RANK")
ACTIVE = SELECTED + 1


class Highlights(NamedTuple):
    """Objects are named by their `session_uid`."""

    selected: tuple[int, ...] = ()
    active: int = 0
    hovered: int = 0
    width: float = 1.0  # in pixels of the still picture


class OutlineTable:
    """Keeps the same array while nothing changes, so that it is uploaded once."""

    def __init__(self) -> None:
        self._made_from: tuple[NDArray[np.uint32], Highlights] | None = None
        self._groups = np.zeros(0, np.uint32)

    def of(self, uids: NDArray[np.uint32], shown: Highlights, divisor: float) -> Outlines | None:
        if not (shown.selected or shown.hovered):
            return None
        if self._made_from is None or self._made_from[0] is not uids or self._made_from[1] != shown:
            selected = np.where(uids == shown.active, ACTIVE, SELECTED)
            ranks = np.where(
                np.isin(uids, shown.selected), selected, HOVERED * (uids == shown.hovered)
            )
            self._groups, self._made_from = uids << 2 | ranks.astype(np.uint32), (uids, shown)
        return Outlines(self._groups, max(round(shown.width / divisor), 1))
