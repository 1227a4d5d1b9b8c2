"""Arrays that the device writes and the host reads in place, while later frames are drawn."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..errors import DeviceLostError
from .device import Device
from .memory import Buffer, Closing, Kind


class HostArray:
    """Its memory is not used again for as long as this is held. Any thread may read it."""

    def __init__(
        self, ring: "HostArrayRing", buffer: Buffer, dtype: DTypeLike, shape: tuple[int, ...]
    ) -> None:
        self._ring, self.buffer, self._dtype, self.shape = ring, buffer, dtype, shape

    def __del__(self) -> None:
        self._ring.give_back(self.buffer)

    @contextmanager
    def mapped(self) -> Iterator[NDArray[Any]]:
        """A view that lasts for the block. It does not wait for a frame that is being drawn."""
        device = self._ring.device
        with device.mapping_lock:
            if not device.usable:
                raise DeviceLostError("The device was closed.")
            yield self.buffer.array(self._dtype, math.prod(self.shape)).reshape(self.shape)

    def copy(self) -> NDArray[Any]:
        with self.mapped() as array:
            return array.copy()


class HostArrayRing(Closing):
    """Hands the same few buffers round, since mapping memory takes longer than a frame."""

    def __init__(self, device: Device, kind: Kind) -> None:
        self.device, self._kind = device, kind
        self._free: deque[Buffer] = deque()
        self._is_open = True

    def take(self, dtype: DTypeLike, *shape: int) -> HostArray:
        size = math.prod(shape) * np.dtype(dtype).itemsize
        while self._free:
            buffer = self._free.pop()
            if buffer.size >= size:  # drafts are smaller than the still pictures between them
                return HostArray(self, buffer, dtype, shape)
            buffer.close()
        return HostArray(self, self.device.buffer(size, self._kind), dtype, shape)

    def give_back(self, buffer: Buffer) -> None:
        if self._is_open:
            self._free.append(buffer)
        else:
            buffer.close()

    def close(self) -> None:
        self._is_open = False
        while self._free:
            self._free.pop().close()
