"""The lists that one pass fills for the next, and what to do when they run over.

The device counts all that it wanted to list. If that did not fit, the frame is drawn again with
longer lists or, at their caps, in more slices. The caps also bound the work of one submission.
"""

import math
from operator import le, truediv
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..layout import constant, offsets, packer, struct
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Buffer, Closing
from .view import Record

PHASES = 2
KINDS = 2  # plain materials, and those whose alpha varies
LISTS, PHASE, COUNTERS = struct("Lists"), struct("Phase"), struct("Counters")
_STRIPES = constant("COUNTER_STRIPES")
_MESHLETS_AT = offsets("Counters")["meshlets"]
_PHASES_AT = _STRIPES * COUNTERS.itemsize
_LISTS_AT = _PHASES_AT + PHASES * PHASE.itemsize
_DEMANDS = packer(
    "Lists", "tilePieces", "fill", "items", "toSetup", "toMeshShader", "hardwarePieces"
)
_IDLE_FRAMES = 8  # after this many with nothing to do, a pass is left out until it is missed
MAX_GROUPS = 65535  # the least that a device may allow along one axis, of compute or task groups


class Caps(NamedTuple):
    items: int
    deferred: int
    pieces: int
    fill: int  # pixels in the boxes of large triangles


CAPS = {
    "discrete": Caps(1 << 23, 1 << 21, 1 << 21, 1 << 32),
    "cpu": Caps(1 << 18, 1 << 18, 1 << 18, 1 << 27),
}
OTHER_CAPS = Caps(1 << 19, 1 << 19, 1 << 19, 1 << 30)
_ONE_BUNDLE = 1 << 15  # pieces, if every triangle is clipped
_ENTRY_BYTES = {"items": struct("Item").itemsize, "deferred": 4, "pieces": struct("Piece").itemsize}
_STREAMED = 1 << 18  # meshlets a slice


def _caps(device: Device) -> Caps:
    """No list takes over a sixteenth of the memory budget, unless one bundle needs that."""
    *counts, fill = CAPS.get(device.report.kind, OTHER_CAPS)
    room = device.memory.budget // 16
    items, deferred, pieces = (
        min(count, max(room // (2 * size), _ONE_BUNDLE))
        for count, size in zip(counts, _ENTRY_BYTES.values(), strict=True)
    )
    return Caps(items, deferred, pieces, fill)


class WorkLists(Closing):
    def __init__(self, device: Device) -> None:
        self._buffers = Scratch(device)
        self._caps = self._device_caps = _caps(device)
        self._capacity = {"items": 1 << 12, "deferred": 1 << 12, "pieces": _ONE_BUNDLE}
        self._limits_fill = True
        self._peak = 1.0  # the fullest that a slice has been, since the frame began
        self._idle = {"setup": 0, "hardware": 0}
        self.slices = 1

    @property
    def shape(self) -> tuple[int, ...]:
        """Commands that were recorded for these lists stay valid while this is the same."""
        running = self.runs("setup"), self.runs("hardware")
        return self.slices, self._limits_fill, *running, *self._capacity.values()

    def runs(self, name: str) -> bool:
        """Whether to record the "setup" or the "hardware" passes."""
        return self._idle[name] < _IDLE_FRAMES

    def limit(self, streamed: bool) -> None:
        """Geometry that is `streamed` over the bus is slow to read, so it gets smaller batches."""
        items = self._device_caps.items
        self._caps = self._device_caps._replace(items=min(items, _STREAMED) if streamed else items)
        self._capacity["items"] = min(self._capacity["items"], self._caps.items)

    def begin_frame(self, meshlets: int) -> None:
        self.slices = min(self.slices, max(math.ceil(self.slices * self._peak * 2), 1))
        self._limits_fill |= self.slices == 1
        self._peak = 0.0
        self._reserve("items", meshlets)
        for name in self._idle:
            self._idle[name] += 1

    def allocate(self, draw: Record, instances: int, kinds: int) -> None:
        """Points a Draw record at the lists."""
        capacity = self._capacity
        sizes = {
            "placements": instances * struct("Placement").itemsize,
            "candidates": instances * struct("Candidate").itemsize,
        }
        for name, lists in ("items", kinds), ("deferred", 2), ("pieces", 2):
            sizes[name] = lists * capacity[name] * _ENTRY_BYTES[name]
        for field, size in sizes.items():
            draw[field] = self._buffers.get(field, size).address
        state_bytes = self.lists_offset(PHASES, 0)
        self.state = self._buffers.get("state", state_bytes)
        self.host_state = self._buffers.get("host state", self.state.size, "readback")
        self._results = self.host_state.array(count=state_bytes).data
        draw["counters"] = self.state.address
        draw["itemCapacity"] = capacity["items"]
        draw["deferredCapacity"] = capacity["deferred"]
        draw["pieceCapacity"] = capacity["pieces"]
        draw["fillLimit"] = self._caps.fill if self._limits_fill else 2**63

    def spare_placements(self, instances: int) -> Buffer:
        return self._buffers.get("spare placements", instances * struct("Placement").itemsize)

    def phase_offset(self, phase: int) -> int:
        return _PHASES_AT + phase * PHASE.itemsize

    def lists_offset(self, phase: int, part: int, kind: int = 0) -> int:
        return _LISTS_AT + ((phase * self.slices + part) * KINDS + kind) * LISTS.itemsize

    def counters(self) -> bytes:
        """The last run's, for sum_counters()."""
        return self._results[:_PHASES_AT].tobytes()

    def review(self) -> bool:
        """Whether the last run drew everything. If not, the next gets what this one lacked."""
        rows = _DEMANDS.iter_unpack(self._results[_LISTS_AT:])
        tile_pieces, fill, items, to_setup, to_mesh, pieces = map(max, *rows)
        demands = items, max(to_setup, to_mesh), max(tile_pieces >> 32, pieces, to_setup)
        fill = fill * self._limits_fill / self._caps.fill
        load = max(fill, *map(truediv, demands, self._caps))
        self._peak = max(self._peak, load)
        fits = fill <= 1 and all(map(le, demands, self._capacity.values()))
        if not fits:
            for name, count in zip(self._capacity, demands, strict=True):
                self._reserve(name, count)
            if load > 1:
                self._split(load, np.frombuffer(self._results[_PHASES_AT:_LISTS_AT], PHASE))

        needed = {"setup": to_setup, "hardware": to_mesh + pieces}
        missed = any(count and not self.runs(name) for name, count in needed.items())
        for name, count in needed.items():
            if count or missed or not fits:
                self._idle[name] = 0
        return fits and not missed

    def close(self) -> None:
        self._buffers.close()

    def _reserve(self, name: str, count: int) -> None:
        if count > self._capacity[name]:
            self._capacity[name] = min(1 << count.bit_length(), getattr(self._caps, name))

    def _split(self, load: float, phases: NDArray[np.void]) -> None:
        bundles = int((phases["candidates"] & 0xFFFFFFFF).max())
        # One bundle always fits the lists, and its large triangles have to be drawn anyway.
        self._limits_fill = self.slices < bundles
        self.slices = max(min(math.ceil(self.slices * load * 1.25), bundles), self.slices)


def drawn_and_occluded(stripes: bytes) -> tuple[int, int]:
    """Meshlets. This runs each frame, and is quicker than sum_counters()."""
    words = memoryview(stripes).cast("Q")
    drawn, occluded = (
        sum(words[_MESHLETS_AT // 8 + constant(fate) :: COUNTERS.itemsize // 8])
        for fate in ("DRAWN", "OCCLUDED")
    )
    return drawn, occluded


def sum_counters(stripes: bytes) -> np.void:
    total: np.void = (
        np.frombuffer(stripes, np.uint64).reshape(_STRIPES, -1).sum(0).view(COUNTERS)[0]
    )
    return total
