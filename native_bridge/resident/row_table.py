"""A table on the device that follows a host array, a few rows at a time where it can."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..scene.changes import Rows
from ..vulkan.device import Device
from ..vulkan.memory import Buffer, Closing

_GAP_BYTES = 1 << 14  # copying this much takes about as long as starting another write


class RowTable(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffer: Buffer | None = None

    def update(self, table: NDArray[Any], changed: Rows | None) -> int:
        """Uploads the changed rows, or all for None. Returns the table's address."""
        buffer = self._buffer
        if buffer is None or buffer.size != table.nbytes:
            self.close()
            buffer = self._buffer = self._device.upload(table)
        elif changed is None:
            self._device.write(buffer, table)
        elif len(changed):
            row_bytes = table.nbytes // len(table)
            breaks = np.flatnonzero(np.diff(changed) * row_bytes > _GAP_BYTES)
            firsts, lasts = changed[np.append(0, breaks + 1)], changed[np.append(breaks, -1)]
            for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True):
                self._device.write(buffer, table[first : last + 1], first * row_bytes)
        return buffer.address

    def close(self) -> None:
        buffer, self._buffer = self._buffer, None
        if buffer:
            buffer.close()
