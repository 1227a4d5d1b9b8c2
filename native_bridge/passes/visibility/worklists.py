"""The lists that one pass fills for the next, and what to do when they run over.

The device counts all that it wanted to list. If that did not fit, the frame is drawn again with
longer lists or, at their caps, in more slices. The caps also bound the work of one submission.
"""

import math
from collections import deque
from typing import NamedTuple

from ...layout import constant, offsets, packer, struct
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ...vulkan.profile import ListCaps
from ..view import Record

_PHASES, _KINDS, _DRAWN, _OCCLUDED = map(constant, ("PHASES", "LIST_KINDS", "DRAWN", "OCCLUDED"))
_LISTS, _PHASE, _COUNTERS = struct("Lists"), struct("Phase"), struct("Counters")
_PHASES_AT = constant("COUNTER_STRIPES") * _COUNTERS.itemsize
_LISTS_AT = _PHASES_AT + _PHASES * _PHASE.itemsize
_DEMANDS = packer(
    "Demands", "fill", "items", "deferred", "pieces", "toSetup", "toHardware", "bundles"
)
_DEMANDS_AT = offsets("Report")["demands"]
_MESHLETS = packer("Counters", "meshlets")
_REPORTS = 16  # more attempts than the submissions in flight can hold
_IDLE_FRAMES = 8  # after this many with nothing to do, a pass is left out until it is missed

_ONE_BUNDLE = 1 << 15  # pieces, if every triangle is clipped
_ENTRY_BYTES = {"items": struct("Item").itemsize, "deferred": 4, "pieces": struct("Piece").itemsize}
_STREAMED = 1 << 18  # meshlets a slice


def _caps(device: Device) -> ListCaps:
    """No list takes over a sixteenth of the memory budget, unless one bundle needs that."""
    *counts, fill = device.profile.list_caps
    share = device.pace.shares["lists"]
    room = device.memory.budget // 16
    items, deferred, pieces = (
        min(count, max(min(int(count * share), room // (2 * size)), _ONE_BUNDLE))
        for count, size in zip(counts, _ENTRY_BYTES.values(), strict=True)
    )
    return ListCaps(items, deferred, pieces, int(fill * share))


class Report(NamedTuple):
    """Where the device leaves an attempt's counts for the host."""

    address: int
    data: memoryview

    def counters(self) -> bytes:
        return self.data[:_DEMANDS_AT].tobytes()


class ListShape(NamedTuple):
    """Commands that were recorded for the lists stay valid while this is the same."""

    slices: int
    fill: int  # 0 is no limit
    runs_setup: bool
    runs_hardware: bool
    items: int
    deferred: int
    pieces: int

    def phase_offset(self, phase: int) -> int:
        return _PHASES_AT + phase * _PHASE.itemsize

    def lists_offset(self, phase: int, part: int, kind: int = 0) -> int:
        return _LISTS_AT + ((phase * self.slices + part) * _KINDS + kind) * _LISTS.itemsize


class WorkLists(Closing):
    def __init__(self, device: Device) -> None:
        self._buffers = Scratch(device)
        self._was_sliced = False
        self._device, self._share, self._streamed = device, device.pace.shares["lists"], False
        self._caps = _caps(device)
        self._capacity = {"items": 1 << 12, "deferred": 1 << 12, "pieces": _ONE_BUNDLE}
        self._limits_fill = True
        self._peak = 1.0  # the fullest that a slice has been, since the frame began
        self._setup_frames = self._hardware_frames = _IDLE_FRAMES  # left until each is left out
        self._slices = 1
        self._reports: deque[Report] = deque()

    @property
    def shape(self) -> ListShape:
        running = self._setup_frames > 0, self._hardware_frames > 0
        fill = self._caps.fill * self._limits_fill
        return ListShape(self._slices, fill, *running, *self._capacity.values())

    def limit(self, streamed: bool) -> None:
        """Geometry that is `streamed` over the bus is slow to read, so it gets smaller batches."""
        self._share, self._streamed = self._device.pace.shares["lists"], streamed
        caps = _caps(self._device)
        self._caps = caps._replace(items=min(caps.items, _STREAMED)) if streamed else caps
        for name, capacity in self._capacity.items():
            self._capacity[name] = min(capacity, getattr(self._caps, name))

    def begin_frame(self, meshlets: int) -> None:
        if self._share != self._device.pace.shares["lists"]:
            self.limit(self._streamed)
        if self._slices > 1:
            self._slices = min(self._slices, max(math.ceil(self._slices * self._peak * 2), 1))
        self._limits_fill |= self._slices == 1
        self._peak = 0.0
        self._reserve("items", meshlets)
        self._setup_frames -= 1
        self._hardware_frames -= 1

    def allocate(self, draw: Record, shape: ListShape, instances: int, kinds: int) -> Buffer:
        """Points a Draw record at the lists. Returns the buffer that holds their counts."""
        sizes = {
            "placements": instances * struct("Placement").itemsize,
            "candidates": instances * struct("ListedInstance").itemsize,
        }
        for name, lists in ("items", kinds), ("deferred", 2), ("pieces", 2):
            sizes[name] = lists * getattr(shape, name) * _ENTRY_BYTES[name]
        for field, size in sizes.items():
            draw[field] = self._buffers.get(field, size).address
        if self._was_sliced:  # any other attempt leaves it zero
            self._buffers.drop("state")
        self._was_sliced = shape.slices > 1
        state = self._buffers.zeroed("state", shape.lists_offset(_PHASES, 0))
        draw["counters"] = state.address
        draw["itemCapacity"] = shape.items
        draw["deferredCapacity"] = shape.deferred
        draw["pieceCapacity"] = shape.pieces
        draw["fillLimit"] = shape.fill or 2**63
        return state

    def next_report(self) -> Report:
        """From a ring, since the host reads each after later attempts have begun."""
        if not self._reports:
            size = struct("Report").itemsize
            ring = self._buffers.get("reports", _REPORTS * size, "readback")
            starts = range(0, _REPORTS * size, size)
            self._reports += (Report(ring.address + at, ring.array().data[at:]) for at in starts)
        self._reports.rotate()
        return self._reports[0]

    def spare_placements(self, instances: int) -> Buffer:
        return self._buffers.get("spare placements", instances * struct("Placement").itemsize)

    def review(self, report: Report, shape: ListShape) -> bool:
        """Whether an attempt drew everything. If not, the next gets what this one lacked."""
        fill, items, deferred, pieces, to_setup, to_hardware, bundles = _DEMANDS.unpack_from(
            report.data, _DEMANDS_AT
        )
        caps = self._caps
        fill = fill / shape.fill if shape.fill else 0.0
        load = max(fill, items / caps.items, deferred / caps.deferred, pieces / caps.pieces)
        self._peak = max(self._peak, load)
        fits = items <= shape.items and deferred <= shape.deferred and pieces <= shape.pieces
        fits = fits and fill <= 1
        if not fits:
            for name, count in zip(self._capacity, (items, deferred, pieces), strict=True):
                self._reserve(name, count)
            if load > 1:
                self._split(shape.slices, load, bundles)

        missed = (to_setup and not shape.runs_setup) or (to_hardware and not shape.runs_hardware)
        complete: bool = fits and not missed
        if to_setup or not complete:
            self._setup_frames = _IDLE_FRAMES
        if to_hardware or not complete:
            self._hardware_frames = _IDLE_FRAMES
        return complete

    def close(self) -> None:
        self._reports.clear()
        self._buffers.close()

    def _reserve(self, name: str, count: int) -> None:
        if count > self._capacity[name]:
            self._capacity[name] = min(1 << count.bit_length(), getattr(self._caps, name))

    def _split(self, slices: int, load: float, bundles: int) -> None:
        # One bundle always fits the lists, and its large triangles have to be drawn anyway.
        self._limits_fill = slices < bundles
        self._slices = max(min(math.ceil(slices * load * 1.25), bundles), self._slices)


def drawn_and_occluded(counters: bytes) -> tuple[int, int]:
    """Meshlets."""
    meshlets = _MESHLETS.unpack(counters)
    return meshlets[_DRAWN], meshlets[_OCCLUDED]
