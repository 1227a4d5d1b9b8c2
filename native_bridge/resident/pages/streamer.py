"""Keeps a cut of each paged geometry on the device, for one renderer.

A final render waits for its pages. A viewport draws what it has, while a thread reads more.
"""

import math
import time
from concurrent import futures
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from ...geometry.model import GEOMETRY_SHARE, Geometry, Indices
from ...geometry.storage.cuts import Cut, Tables, cut_of
from ...geometry.storage.page_file import PagedGeometry
from ...geometry.storage.pages import Page
from ...geometry.workers import Workers, check_cancelled
from ...scene.camera import Camera
from ...scene.changes import replaced_rows
from ...scene.model import Scene
from ...scene.settings import Settings
from ...vulkan.commands import Tick
from ...vulkan.device import Device
from ...vulkan.memory import Closing
from .arena import Arena, HeldPages, Ready
from .choice import Choice, Chooser
from .demand import Eye

_ARENA_SHARE = 0.5  # of geometry's memory; the trees for rays need up to half as much again
_LARGEST_ARENA = 1 << 32
_FILL = 0.9  # of an arena that cannot hold all pages, since they leave gaps
_STEP_WORDS = 4 << 20, 32 << 20  # a viewport reads this little at first, and this much at most
_STEP_SECONDS = 0.1  # between the steps for a moving view, since each one slows a draft
_STILL_SECONDS = 1.0  # of reading for each picture of a still view, which costs far more to draw
_TICK_SECONDS = 0.02

_arenas: WeakValueDictionary[Device, Arena] = WeakValueDictionary()  # freed with the last user


class _Request(NamedTuple):
    chooser: Chooser
    eyes: tuple[Eye, ...]  # a viewport's, or a final frame's and its tile's
    error: float


class _Step(NamedTuple):
    """What a viewport's thread has read."""

    request: _Request
    cuts: dict[PagedGeometry, Cut]
    ready: dict[tuple[PagedGeometry, int], Page]
    shortfall: float
    is_last: bool


class PageStreamer(Closing):
    def __init__(self, device: Device, geometry_share: float) -> None:
        self._device, self._share = device, geometry_share
        self.placed: dict[Geometry, Cut] = {}  # replaced when any cut changes
        self.shortfall = 0.0  # pixels of error that show for lack of room
        self._cuts: dict[PagedGeometry, Cut] = {}
        self._starts: dict[PagedGeometry, Indices] = {}  # where their pages were when placed
        self._arena: Arena | None = None
        self._evictions = self._most_bytes = 0
        self._geometries: list[Geometry] = []
        self._rows: dict[PagedGeometry, list[int]] = {}
        self._other_bytes = 0
        self._chooser: Chooser | None = None
        self._asked: _Request | None = None
        self._answered: _Request | None = None
        self._workers: Workers | None = None
        self._step: futures.Future[_Step] | None = None
        self._stepped_at = -math.inf

    @property
    def is_sharpening(self) -> bool:
        """Whether the last view would get more pages if it were drawn again."""
        return self._asked != self._answered

    @property
    def rows(self) -> list[int]:
        """Those of the scene's geometries that are paged."""
        return [row for rows in self._rows.values() for row in rows]

    @property
    def nbytes(self) -> int:
        """Of the pages in use."""
        return _bytes_of({it: cut.pages for it, cut in self._cuts.items()})

    @property
    def is_on_host(self) -> bool:
        return self._arena is not None and self._arena.buffer.block.kind != "device"

    def prepare(self, scene: Scene) -> None:
        """Gives each paged geometry a cut on the device, be it only its roots."""
        if scene.geometries is not self._geometries:
            self._list(scene.geometries)
        if not self._rows:
            return
        room = self._measure_room()
        if not (self._chooser and self._chooser.serves(self._rows, scene.instances, room)):
            self._chooser = Chooser(self._rows, scene.instances, room)
        if self._cuts.keys() != self._rows.keys():
            kept = {it: cut.pages for it, cut in self._cuts.items()}
            self._load({it: kept.get(it, it.roots) for it in self._rows}, lambda: None)
        elif self._arena and self._arena.evictions != self._evictions:
            self._place(self._cuts, {})

    def shortfall_in(self, scene: Scene, settings: Settings, camera: Camera) -> float:
        """The `shortfall` that a tile with this camera would have."""
        self.prepare(scene)
        if self._chooser is None:
            return 0.0
        return self._chooser.seen(_eye(camera, settings), settings.lod_error).shortfall

    def wait_for(self, scene: Scene, camera: Camera, settings: Settings, tick: Tick) -> None:
        """Loads a final render's pages. The cuts are the same whatever was here before."""
        self.prepare(scene)
        if self._chooser is None:
            return
        frame, tile = _eye(camera.in_frame[0], settings), _eye(camera, settings)
        self._asked = _Request(self._chooser, (frame, tile), settings.lod_error)
        if self._asked != self._answered:
            self._answered = None
            choice = self._chooser.for_final(frame, tile, settings.lod_error)
            self._load(choice.by_geometry(self._chooser.geometries), tick)
            self._answered, self.shortfall = self._asked, choice.shortfall

    def follow(self, scene: Scene, camera: Camera, settings: Settings, tick: Tick) -> None:
        """Takes the pages that have come for a viewport, and asks for more.

        Only a view that rests, or has nothing yet, waits for the next few.
        """
        known = self._cuts.keys()
        self.prepare(scene)
        if self._chooser is None:
            return
        request = _Request(self._chooser, (_eye(camera, settings),), settings.lod_error)
        waits = not settings.is_draft or request == self._asked or self._cuts.keys() != known
        self._asked = request
        is_due = waits or time.monotonic() > self._stepped_at + _STEP_SECONDS
        deadline = time.monotonic() + _STILL_SECONDS * (not settings.is_draft)
        while True:
            if self._step is None and self.is_sharpening and is_due:
                self._start_step(request)
            while waits and self._step and futures.wait([self._step], _TICK_SECONDS).not_done:
                tick()
            if self._step and self._step.done():
                done, self._step = self._step, None
                self._take(done.result())
            if not self.is_sharpening or time.monotonic() >= deadline:
                return
            tick()

    def close(self) -> None:
        workers, self._workers, self._step = self._workers, None, None
        if workers:
            workers.close()
        self._arena = self._chooser = self._asked = self._answered = None
        self._geometries, self._rows, self._cuts, self._starts = [], {}, {}, {}
        self.placed, self.shortfall = {}, 0.0

    def _list(self, geometries: list[Geometry]) -> None:
        """It looks only at the paged geometries, and at those that are new."""
        changed = replaced_rows(self._geometries, geometries)
        news = range(len(geometries)) if changed is None else changed.tolist()
        rows: dict[PagedGeometry, list[int]] = {}
        for row in news if changed is None else sorted({*news, *self.rows}):
            if isinstance(geometry := geometries[row], PagedGeometry):
                rows.setdefault(geometry, []).append(row)
        if rows and (changed is None or rows != self._rows):
            self._other_bytes = sum(it.nbytes for it in geometries if it not in rows)
        elif rows:
            for row in news:
                self._other_bytes += geometries[row].nbytes - self._geometries[row].nbytes
        elif self._rows:
            self.close()
        self._geometries, self._rows = geometries, rows

    def _measure_room(self) -> int:
        """For this scene's pages, in words."""
        memory = self._device.memory
        share = GEOMETRY_SHARE * memory.budget
        most = _ARENA_SHARE * max(share - self._other_bytes, share / 4)
        # In steps, so that neither an edit nor another program often moves it.
        most = min(2 ** (math.floor(4 * math.log2(most)) / 4), memory.max_buffer, _LARGEST_ARENA)
        total = sum(it.nbytes for it in self._rows)
        size = self._most_bytes = min(total, int(most))
        return (size if size == total else int(_FILL * size)) // 4

    def _hold(self, wanted: dict[PagedGeometry, Indices], ready: Ready, tick: Tick) -> Arena:
        arena = self._arena = _arenas.setdefault(self._device, self._arena or Arena(self._device))
        needed = _bytes_of(wanted)
        arena.grow(needed, max(self._most_bytes, needed), self._share)
        arena.hold(wanted, ready, tick)
        return arena

    def _load(self, wanted: dict[PagedGeometry, Indices], tick: Tick) -> None:
        arena = self._hold(wanted, {}, tick)
        cuts = {}
        for geometry, pages in wanted.items():
            cut, held = self._cuts.get(geometry), arena.held_of(geometry).tables
            if cut is None or not np.array_equal(cut.pages, pages):
                cut = cut_of(geometry, pages, [held[page] for page in pages.tolist()])
            cuts[geometry] = cut
        self._place(cuts, {})

    def _place(self, cuts: dict[PagedGeometry, Cut], ready: Ready) -> None:
        arena = self._hold({it: cut.pages for it, cut in cuts.items()}, ready, lambda: None)
        address = arena.buffer.address
        starts: dict[PagedGeometry, Indices] = {
            it: arena.held_of(it).starts.take(cut.pages) for it, cut in cuts.items()
        }
        placed: dict[Geometry, Cut] = {
            it: self.placed[it]
            if cut is self._cuts.get(it)
            and address == self.placed[it].header["topology"][0]
            and np.array_equal(starts[it], self._starts[it])
            else cut.placed(starts[it], address)
            for it, cut in cuts.items()
        }
        self.placed = self.placed if placed == self.placed else placed
        self._cuts, self._starts, self._evictions = cuts, starts, arena.evictions

    def _start_step(self, request: _Request) -> None:
        assert self._arena
        cuts, holdings = self._cuts, {it: self._arena.held_of(it) for it in self._rows}
        self._workers = self._workers or Workers(1)
        self._step = self._workers.submit(lambda: _read_step(request, cuts, holdings))

    def _take(self, step: _Step) -> None:
        self._stepped_at = time.monotonic()
        chooser = step.request.chooser
        if self._chooser and (chooser.rows, chooser.room) == (self._rows, self._chooser.room):
            self._place(step.cuts, step.ready)
            self.shortfall = step.shortfall
            self._answered = step.request if step.is_last else None


def _bytes_of(pages: dict[PagedGeometry, Indices]) -> int:
    return 4 * sum(int(it.index["words"][own].sum(dtype=np.int64)) for it, own in pages.items())


def _eye(camera: Camera, settings: Settings) -> Eye:
    return Eye.of(settings.frozen_camera or camera, settings.filter_width + 2)


def _read_step(
    request: _Request, cuts: dict[PagedGeometry, Cut], holdings: dict[PagedGeometry, HeldPages]
) -> _Step:
    """On the thread. What is held may change meanwhile, which only costs a page's reading again."""
    geometries = request.chooser.geometries
    choice = request.chooser.for_viewport(request.eyes[0], request.error)
    rows = _next_rows(choice, [holdings[it] for it in geometries])
    step = _Step(request, dict(cuts), {}, choice.shortfall, len(rows) == len(choice.pages))
    wanted = choice.only(rows).by_geometry(geometries)
    if all(np.isin(pages, cuts[it].pages).all() for it, pages in wanted.items()):
        return step

    def tables(geometry: PagedGeometry, number: int) -> Tables:
        if known := holdings[geometry].tables.get(number):
            return known
        check_cancelled()
        page = step.ready[geometry, number] = geometry.read(number)
        return Tables(page.groups, page.meshlets)

    for it, pages in wanted.items():
        if not np.array_equal(pages, cuts[it].pages):
            step.cuts[it] = cut_of(it, pages, [tables(it, page) for page in pages.tolist()])
    return step


def _next_rows(choice: Choice, holdings: list[HeldPages]) -> Indices:
    """Those that are here, and the first few of the rest: about as many again."""
    is_here = np.zeros(len(choice.pages), np.bool_)
    for owner, held in enumerate(holdings):
        own = np.flatnonzero(choice.owners == owner)
        is_here[own] = held.has(choice.pages.take(own))
    most = np.clip(choice.words[is_here].sum(), *_STEP_WORDS)
    to_read = np.cumsum(choice.words * ~is_here)
    return np.flatnonzero(is_here | (to_read <= most))
