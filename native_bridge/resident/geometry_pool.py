"""Geometry on the device, stored once for every scene that uses it.

Meshes past the memory budget come in pages. What has none, such as poses and curves, stays in
system memory if it exceeds geometry's share, and shaders read it from there.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import accumulate
from typing import Any
from weakref import WeakValueDictionary, finalize

import numpy as np
from numpy.typing import NDArray

from ..errors import OutOfMemoryError
from ..geometry.model import Geometry
from ..geometry.on_device.deferred import Batch, DeferredGeometry
from ..geometry.poses.model import Pose, Rig
from ..geometry.storage.cuts import Cut
from ..geometry.workers import slices
from ..layout import offsets, struct
from ..vulkan.device import Device
from ..vulkan.memory import Buffer, Closing, Kind
from .posing import PoseWork, own_sizes

# Larger arrays are stored on their own, so that a repainted mesh can keep those that it shares.
_SMALL_BYTES = 1 << 16
_PACKED_TOGETHER = 64  # small geometries
_POINTERS = [n for n in offsets("GeometryHeader") if struct("GeometryHeader")[n] == np.uint64]
_POINTERS.remove("places")  # which must stay null in all but a Cut
_HEADER_BYTES = struct("GeometryHeader").itemsize
_NOTHING = np.zeros(0, np.uint8)


class Stored:
    """An array's copy, freed with the last geometry that holds it."""

    def __init__(self, buffer: Buffer, held: Counter[Kind]) -> None:
        self.buffer, self._held = buffer, held
        held[buffer.block.kind] += buffer.size

    def __del__(self) -> None:
        self._held[self.buffer.block.kind] -= self.buffer.size
        self.buffer.close()


class BuiltBatch:
    """What the device made of a batch. It lasts as long as any of its members' residents."""

    def __init__(self, headers: bytes, stored: list[Stored], sizes: list[int]) -> None:
        self.headers, self.stored = headers, stored
        self.streamed_share = _streamed(stored) / sum(sizes)


class Rest:
    """Stands for all poses of one mesh, and passes the buffers of past ones to the next."""

    def __init__(self) -> None:
        self.spare: list[dict[str, Stored]] = []


class Resident:
    """A geometry's header with its pointers filled in. Its memory lasts as long as this does."""

    def __init__(
        self, geometry: Geometry, header: bytes, stored: object, streamed_bytes: int
    ) -> None:
        self.geometry, self.header = geometry, header  # it keeps the ids of its arrays from reuse
        self.streamed_bytes = streamed_bytes
        self._stored = stored
        self.rest: Rest | None = None  # the same for each pose of a deforming mesh
        self.work: PoseWork | None = None  # what must run before a pose is drawn


class GeometryPool(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._held: Counter[Kind] = Counter()  # bytes
        self._geometries: WeakValueDictionary[Geometry, Resident] = WeakValueDictionary()
        self._arrays: WeakValueDictionary[int, Stored] = WeakValueDictionary()
        self._batches: WeakValueDictionary[Batch, BuiltBatch] = WeakValueDictionary()
        self._rests: WeakValueDictionary[Rig, Rest] = WeakValueDictionary()

    @property
    def held_bytes(self) -> int:
        return self._held.total()

    def residents(self, geometries: list[Geometry], share: float) -> list[Resident]:
        """Each goes into device memory if all geometry there then stays within `share` of it."""
        found = {geometry: self._geometries.get(geometry) for geometry in geometries}
        made: list[Resident] = []
        small: list[Geometry] = []
        batches: dict[Batch, list[DeferredGeometry]] = {}
        for geometry in [geometry for geometry, resident in found.items() if resident is None]:
            if isinstance(geometry, DeferredGeometry):
                batches.setdefault(geometry.batch, []).append(geometry)
            elif isinstance(geometry, Pose):
                made.append(self._upload_pose(geometry, share))
            elif geometry.nbytes < _SMALL_BYTES and not isinstance(geometry, Cut):
                small.append(geometry)
            else:
                made.append(self._upload(geometry, share))
        for part in slices(len(small), _PACKED_TOGETHER):
            made += self._upload_together(small[part], share)
        for batch, members in batches.items():
            made += self._build(batch, members, share)
        news = {resident.geometry: resident for resident in made}
        self._geometries.update(news)
        return [found[geometry] or news[geometry] for geometry in geometries]

    def reserve(self, size: int, share: float) -> Stored:
        """Room that counts as geometry, and that its user fills."""
        return self._place(partial(self._device.buffer, size), size, share)

    def close(self) -> None:
        self._geometries.clear()
        self._arrays.clear()
        self._batches.clear()
        self._rests.clear()

    def _place(self, make: Callable[[Kind], Buffer], size: int, share: float) -> Stored:
        if size <= share * self._device.memory.budget - self._held["device"]:
            with suppress(OutOfMemoryError):  # other programs hold some of the device too
                return Stored(make("device"), self._held)
        return Stored(make("upload"), self._held)

    def _store(self, array: NDArray[Any], share: float) -> Stored:
        return self._place(partial(self._device.upload, array), array.nbytes, share)

    def _shared(self, array: NDArray[Any], share: float) -> Stored:
        stored = self._arrays.get(id(array)) or self._store(array, share)
        self._arrays[id(array)] = stored
        return stored

    def _build(self, batch: Batch, members: list[DeferredGeometry], share: float) -> list[Resident]:
        built = self._batches.get(batch)
        if built is None:
            stored: list[Stored] = []

            def reserve(size: int) -> Buffer:
                stored.append(self.reserve(size, share))
                return stored[-1].buffer

            headers = batch.build(self._device, reserve).tobytes()
            built = self._batches[batch] = BuiltBatch(headers, stored, batch.sizes)
        size, headers, streamed = _HEADER_BYTES, built.headers, built.streamed_share
        return [
            Resident(
                it,
                headers[size * it.member : size * (it.member + 1)],
                built,
                round(streamed * it.nbytes),
            )
            for it in members
        ]

    def _upload(self, geometry: Geometry, share: float) -> Resident:
        large = {n: it for n, it in geometry.arrays.items() if it.nbytes >= _SMALL_BYTES}
        small = {n: it for n, it in geometry.arrays.items() if n not in large}
        stored = {name: self._shared(array, share) for name, array in large.items()}
        pack, starts = self._pack(list(small.values()), share)
        addresses = {name: it.buffer.address for name, it in stored.items()}
        addresses.update(zip(small, starts, strict=False))
        buffers = [*stored.values(), pack]
        return Resident(geometry, _header(geometry, addresses), buffers, _streamed(buffers))

    def _upload_together(self, geometries: list[Geometry], share: float) -> list[Resident]:
        """In one buffer, which lasts as long as any of them."""
        arrays = [it.arrays.get(name, _NOTHING) for it in geometries for name in _POINTERS]
        pack, starts = self._pack(arrays, share)
        joined = bytearray().join([it.header.tobytes() for it in geometries])
        headers = np.frombuffer(joined, struct("GeometryHeader"))
        for column, name in enumerate(_POINTERS):
            headers[name] = starts[column : -1 : len(_POINTERS)]
        sizes = np.diff(starts[:: len(_POINTERS)]) * bool(_streamed([pack]))
        return [
            Resident(geometry, header.tobytes(), [pack], size)
            for geometry, header, size in zip(geometries, headers, sizes.tolist(), strict=True)
        ]

    def _pack(self, arrays: list[NDArray[Any]], share: float) -> tuple[Stored, list[int]]:
        """Also returns the address of each, and that of their end."""
        parts = [array.tobytes() + bytes(-array.nbytes % 16) for array in arrays]
        pack = self._store(np.frombuffer(b"".join(parts), np.uint8), share)
        return pack, list(accumulate(map(len, parts), initial=pack.buffer.address))

    def _upload_pose(self, pose: Pose, share: float) -> Resident:
        rest = self._rests.setdefault(pose.rig, Rest())
        sources = {name: it for name, it in pose.arrays.items() if name != "positions"}
        shared = {n: self._shared(it, share) for n, it in (sources | pose.normal_sources).items()}
        own, sizes = rest.spare.pop() if rest.spare else {}, own_sizes(pose)
        if {name: it.buffer.size for name, it in own.items()} != sizes:
            own = {name: self.reserve(size, share) for name, size in sizes.items()}
        self._device.write(own["positions"].buffer, pose.arrays["positions"])
        work = PoseWork(pose, *({n: it.buffer for n, it in by.items()} for by in (shared, own)))
        header = _header(pose, {name: work.addresses[name] for name in pose.arrays})
        stored = [*shared.values(), *own.values()]
        resident = Resident(pose, header, stored, _streamed(stored))
        resident.rest, resident.work = rest, work
        finalize(resident, rest.spare.append, own)
        return resident


def _streamed(stored: list[Stored]) -> int:
    return sum(it.buffer.size for it in stored if it.buffer.block.kind != "device")


def _header(geometry: Geometry, addresses: dict[str, int]) -> bytes:
    header = geometry.header.copy()
    for name, address in addresses.items():
        header[name] = address
    return header.tobytes()
