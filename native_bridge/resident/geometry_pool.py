"""Geometry on the device, stored once for every scene that uses it.

What exceeds its share of the memory budget stays in system memory, and shaders read it from there.
"""

from collections import Counter
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from ..errors import OutOfMemoryError
from ..geometry.model import Geometry
from ..vulkan.device import Device
from ..vulkan.memory import Buffer, Closing, Kind

# Larger arrays are stored on their own, so that a deformed mesh can keep those that it shares.
_SMALL_BYTES = 1 << 16


class _Stored:
    """An array's copy, freed with the last geometry that holds it."""

    def __init__(self, buffer: Buffer, held: Counter[Kind]) -> None:
        self.buffer, self._held = buffer, held
        held[buffer.block.kind] += buffer.size

    def __del__(self) -> None:
        self._held[self.buffer.block.kind] -= self.buffer.size
        self.buffer.close()


class Resident:
    """A geometry's header with its pointers filled in. Its memory lasts as long as this does."""

    def __init__(self, geometry: Geometry, header: bytes, stored: list[_Stored]) -> None:
        self.geometry, self.header = geometry, header  # it keeps the ids of its arrays from reuse
        buffers = [each.buffer for each in stored]
        self.streamed_bytes = sum(it.size for it in buffers if it.block.kind != "device")
        self._stored = stored


class GeometryPool(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._held: Counter[Kind] = Counter()  # bytes
        self._geometries: WeakValueDictionary[Geometry, Resident] = WeakValueDictionary()
        self._arrays: WeakValueDictionary[int, _Stored] = WeakValueDictionary()

    def resident(self, geometry: Geometry, share: float) -> Resident:
        """It goes into device memory if all geometry there then stays within `share` of it."""
        found = self._geometries.get(geometry)
        if found is None:
            found = self._geometries[geometry] = self._upload(geometry, share)
        return found

    def residents(self, geometries: list[Geometry], share: float) -> list[Resident]:
        return [self.resident(geometry, share) for geometry in geometries]

    def close(self) -> None:
        self._geometries.clear()
        self._arrays.clear()

    def _store(self, array: NDArray[Any], share: float) -> _Stored:
        share_left = share * self._device.memory.budget - self._held["device"]
        if array.nbytes <= share_left:
            with suppress(OutOfMemoryError):  # other programs hold some of the device too
                return _Stored(self._device.upload(array), self._held)
        return _Stored(self._device.upload(array, "upload"), self._held)

    def _upload(self, geometry: Geometry, share: float) -> Resident:
        addresses, offsets, stored, small = {}, {}, [], bytearray()
        for name, array in geometry.arrays.items():
            if array.nbytes < _SMALL_BYTES:
                offsets[name] = len(small)
                small += array.tobytes() + bytes(-array.nbytes % 16)
                continue
            own = self._arrays.get(id(array)) or self._store(array, share)
            self._arrays[id(array)] = own
            stored.append(own)
            addresses[name] = own.buffer.address
        stored.append(self._store(np.frombuffer(small, np.uint8), share))
        addresses |= {name: stored[-1].buffer.address + start for name, start in offsets.items()}
        header = geometry.header.copy()
        for name, address in addresses.items():
            header[name] = address
        return Resident(geometry, header.tobytes(), stored)
