"""One buffer for the pages of all geometries. Those that were used longest ago make room."""

from bisect import bisect_left, insort
from collections.abc import Callable, Mapping
from weakref import WeakKeyDictionary

import numpy as np

from ...errors import OutOfMemoryError
from ...geometry.model import Indices, Mask
from ...geometry.storage.cuts import Tables
from ...geometry.storage.page_file import PagedGeometry
from ...geometry.storage.pages import HEADER_WORDS, Page, vertex_words
from ...vulkan.device import Device
from ...vulkan.memory import Buffer
from ..geometry_pool import GeometryPool, Stored

type Ready = Mapping[tuple[PagedGeometry, int], Page]

_ABSENT = -1
_SMALLEST = 32 << 20
_SPARE, _GROWTH = 1.5, 4  # times what a view needs: the least size, and the size when it grows
_PAGES_A_TICK = 64


class HeldPages:
    """The pages of one geometry that are in the arena."""

    def __init__(self, geometry: PagedGeometry) -> None:
        self.starts = np.full(len(geometry.index), _ABSENT, np.int64)  # word offsets
        self.used = np.zeros(len(geometry.index), np.int64)  # when each was last asked for
        self.tables: dict[int, Tables] = {}

    def has(self, pages: Indices) -> Mask:
        is_here: Mask = self.starts.take(pages) != _ABSENT
        return is_here


class Arena:
    """Renderers share it, so the pages of one may be gone after another has drawn."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._stored: Stored | None = None
        self.evictions = 0
        self._held: WeakKeyDictionary[PagedGeometry, HeldPages] = WeakKeyDictionary()
        self._clock = 0

    @property
    def buffer(self) -> Buffer:
        assert self._stored
        return self._stored.buffer

    def grow(self, needed: int, most: int, share: float) -> None:
        """To hold so many bytes with ease, if `most` allows. Growing empties it."""
        if self._stored and self.buffer.size >= min(_SPARE * needed, most):
            return
        self._stored = None  # both would not fit at once
        self._held.clear()
        self.evictions += 1
        size = min(max(_GROWTH * needed, _SMALLEST), most)
        self._stored = self._device.singleton(GeometryPool).reserve(size, share)

    def held_of(self, geometry: PagedGeometry) -> HeldPages:
        return self._held.get(geometry) or self._held.setdefault(geometry, HeldPages(geometry))

    def hold(
        self, wanted: dict[PagedGeometry, Indices], ready: Ready, tick: Callable[[], object]
    ) -> None:
        """Afterwards all these pages are here. Those that are not `ready` are read from disk."""
        self._clock += 1
        for geometry, pages in wanted.items():
            self.held_of(geometry).used[pages] = self._clock
        for number, (start, geometry, page) in enumerate(self._make_room(wanted)):
            if number % _PAGES_A_TICK == 0:
                tick()
            self._write(start, geometry, page, ready.get((geometry, page)) or geometry.read(page))

    def _make_room(
        self, wanted: dict[PagedGeometry, Indices]
    ) -> list[tuple[int, PagedGeometry, int]]:
        """A start for each page that is lacking, in ascending order."""
        while True:
            lacking = [
                (geometry, page)
                for geometry, pages in wanted.items()
                for page in pages[~self.held_of(geometry).has(pages)].tolist()
            ]
            sizes = [geometry.index["words"].item(page) for geometry, page in lacking]
            starts = _best_fits(sizes, self._gaps() if sizes else [])
            if starts is not None:
                placed = [(start, *it) for start, it in zip(starts, lacking, strict=True)]
                return sorted(placed, key=lambda it: it[0])
            self._evict()

    def _gaps(self) -> list[tuple[int, int]]:
        """The size and the start of each, in ascending order."""
        size = self.buffer.size // 4
        all_starts, all_ends = [np.array([size])], [np.array([0])]
        for geometry, held in list(self._held.items()):
            pages = np.flatnonzero(held.starts != _ABSENT)
            all_starts.append(held.starts.take(pages))
            all_ends.append(all_starts[-1] + geometry.index["words"][pages])
        starts, ends = np.sort(np.concatenate(all_starts)), np.sort(np.concatenate(all_ends))
        is_open = starts > ends
        return sorted(zip((starts - ends)[is_open].tolist(), ends[is_open].tolist(), strict=True))

    def _evict(self) -> None:
        """The older half of the unwanted pages. With none left the gaps are too small, so all."""
        holdings = list(self._held.values())
        times = np.concatenate([it.used[it.starts != _ABSENT] for it in holdings])
        if not len(times):
            raise OutOfMemoryError("The coarsest levels of the models exceed the memory budget.")
        unwanted = times[times < self._clock]
        limit = np.median(unwanted) if len(unwanted) else self._clock
        for held in holdings:
            pages = np.flatnonzero((held.used <= limit) & (held.starts != _ABSENT))
            held.starts[pages] = _ABSENT
            for page in pages.tolist():
                del held.tables[page]
        self.evictions += 1

    def _write(self, start: int, geometry: PagedGeometry, number: int, page: Page) -> None:
        words = page.words.copy()
        words[vertex_words(page.meshlets)] += np.uint32((start + HEADER_WORDS) // 3)
        self._device.write(self.buffer, words, 4 * start)
        held = self.held_of(geometry)
        held.starts[number], held.tables[number] = start, Tables(page.groups, page.meshlets)


def _best_fits(sizes: list[int], gaps: list[tuple[int, int]]) -> list[int] | None:
    """Puts each into the smallest gap that takes it. None if one finds none."""
    starts = []
    for size in sizes:
        place = bisect_left(gaps, (size, 0))
        if place == len(gaps):
            return None
        room, start = gaps.pop(place)
        insort(gaps, (room - size, start + size))
        starts.append(start)
    return starts
