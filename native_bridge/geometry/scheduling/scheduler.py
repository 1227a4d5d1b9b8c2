"""Decides what to build from each shape, and which of its geometries a frame shows."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from functools import partial
from typing import NamedTuple

from ...errors import CancelledError
from ..files.linked import LinkedFile, linked_geometry
from ..hierarchy.build import is_chunked
from ..model import Geometry
from ..poses.model import DeformingMesh
from ..storage.cache import GeometryCache
from ..storage.page_file import PagedGeometry
from . import drafts
from .level_policy import Policy, Usage, hierarchies, paged, worth_levels, worth_pages
from .mesh_store import Build, BuildJob, StoredMesh, store

Progress = Callable[[float], bool]  # False cancels

_BATCH_TRIANGLES = 250_000
_SAME_FRAME_SECONDS = 0.02  # an edit that builds this fast shows at once
_PROGRESS_SECONDS = 0.1
_LEVELS_SECONDS = 3.0  # of rest, before an edited mesh gets a hierarchy
_FIRST_PICTURE_SECONDS = 1.0  # left to the first picture, before hierarchies take the cores


class _Offer(NamedTuple):
    """One look at a shape's builds, which may finish at any moment."""

    best: Geometry | None
    complete: bool  # it shows the shape's own triangles
    hierarchy: Geometry | None


class Scheduler:
    """A final render shows only what depends on the mesh alone. A viewport shows what it has."""

    def __init__(self) -> None:
        self.geometries: dict[StoredMesh, Geometry] = {}
        self._policy = Policy()
        self._usage: dict[StoredMesh, Usage] = {}
        self._levelled: set[StoredMesh] = set()
        self._open: dict[StoredMesh, None] = {}  # those whose geometry will still change
        self._sizes: dict[StoredMesh, int] = {}
        self._paged: set[StoredMesh] = set()  # over the memory budget
        self._on_disk: dict[StoredMesh, PagedGeometry] = {}  # those, and linked files, once shown
        self._jobs: set[BuildJob] = set()
        self._wake_at = self._levels_at = math.inf
        self._built: list[int] = []  # workers add to it

    @property
    def pending(self) -> int:
        return len(self._open)

    @property
    def progress(self) -> float:
        """How much of the work that it now waits for is done, from 0 to 1."""
        return sum(job.progress for job in self._jobs) / max(len(self._jobs), 1)

    def take_built(self) -> int:
        """How many meshes were turned into meshlets since the last call."""
        count = len(self._built)
        del self._built[:count]
        return count

    def want(self, usage: dict[StoredMesh, Usage], policy: Policy) -> None:
        for shape in self._usage.keys() - usage.keys():
            for table in (self.geometries, self._open, self._sizes, self._on_disk):
                table.pop(shape, None)
            self._paged.discard(shape)
        levelled = worth_levels(usage, policy)
        news = levelled ^ self._levelled
        self._open |= {
            shape: None
            for shape, it in usage.items()
            if shape in news or self._usage.get(shape) != it
        }
        self._usage, self._policy, self._levelled, self._wake_at = usage, policy, levelled, 0.0

    def advance(self, wait: bool, progress: Progress | None = None) -> bool:
        """Starts work and collects what is done. Returns whether `geometries` changed."""
        self._reopen_damaged()
        edited = self._wake_at == 0.0
        due = self._wake_at <= (math.inf if wait and self._open else time.monotonic())
        if not (due or any(job.future.done() for job in self._jobs)):
            return False
        changed = self._step(wait)
        if wait:
            while self._jobs:
                self._wait(progress)
                changed |= self._step(wait)
        elif edited and (urgent := [job.future for job in self._jobs if job.urgent]):
            futures.wait(urgent, _SAME_FRAME_SECONDS)
            # In playback the next pose would cancel this one, and none would ever show.
            posed = [shape.detail for shape in self._open if drafts.is_new_pose(shape)]
            futures.wait({build.job.future for build in posed if build})
            changed |= self._step(wait)
        return changed

    def _reopen_damaged(self) -> None:
        for shape in [shape for shape, it in self._on_disk.items() if it.is_damaged]:
            damaged = self._on_disk.pop(shape)
            with store.lock:
                shape.detail = None if _result(shape.detail) is damaged else shape.detail
                shape.pages = None if _result(shape.pages) is damaged else shape.pages
            self._open[shape], self._wake_at = None, 0.0

    def _wait(self, progress: Progress | None) -> None:
        busy = {job.future for job in self._jobs}
        while busy:
            busy = futures.wait(busy, _PROGRESS_SECONDS).not_done
            if progress and not progress(self.progress):
                raise CancelledError("The render was cancelled.")

    def _step(self, hurry: bool) -> bool:
        jobs, self._jobs, self._wake_at = self._jobs, set(), 0.0
        for job in jobs:
            job.raise_error()  # the next step tries again
        self._wake_at = math.inf
        now = math.inf if hurry else time.monotonic()
        with store.lock:
            self._start_details([shape for shape in self._open if self._lacks_detail(shape)])
            offers = {shape: self._offer(shape) for shape in self._open}
            self._fit(offers)
            offers |= {shape: self._offer(shape) for shape in self._open if shape not in offers}
            if self._levels_at == math.inf and all(it.best for it in offers.values()):
                self._levels_at = time.monotonic() + _FIRST_PICTURE_SECONDS
            self._start_levels([shape for shape in self._open if self._lacks_levels(shape, now)])
            self._start_pages(offers, now)
        changed = False
        for shape, offer in offers.items():
            geometry = self._settle(shape, offer)
            if geometry and geometry is not self.geometries.get(shape):
                self.geometries[shape], changed = geometry, True
                self._on_disk.pop(shape, None)
                if isinstance(geometry, PagedGeometry):
                    self._on_disk[shape] = geometry
        return changed

    def _lacks_detail(self, shape: StoredMesh) -> bool:
        if _alive(shape.detail):
            return False
        if self._policy.final and self._policy.uses_lod:
            return shape not in self._levelled
        return not (_result(shape.hierarchy) and self._levels_serve(shape))

    def _levels_serve(self, shape: StoredMesh) -> bool:
        """A hierarchy's first level is the full detail, but poses and chunks cut it otherwise."""
        mesh = shape.content.mesh
        return not (self._policy.final and (isinstance(mesh, DeformingMesh) or is_chunked(mesh)))

    def _cache(self) -> GeometryCache:
        return GeometryCache(self._policy.cache_dir / "geometry", self._policy.cache_size)

    def _wants_pages(self, shape: StoredMesh) -> bool:
        return shape in self._paged and (self._policy.final or not self._usage[shape].editing)

    def _wants_levels(self, shape: StoredMesh) -> bool:
        """A final render needs them even for a mesh that it pages, since it has no other size."""
        return shape in self._levelled and (self._policy.final or not self._wants_pages(shape))

    def _lacks_levels(self, shape: StoredMesh, now: float) -> bool:
        if not self._wants_levels(shape) or _alive(shape.hierarchy):
            return False
        return self._due(max(shape.edited_at + _LEVELS_SECONDS, self._levels_at), now)

    def _due(self, moment: float, now: float) -> bool:
        if now < moment:
            self._wake_at = min(self._wake_at, moment)
        return now >= moment

    def _start_details(self, shapes: list[StoredMesh]) -> None:
        for shape in shapes:
            if isinstance(file := shape.content.mesh, LinkedFile):
                work = partial(_linked, file, self._cache(), self._built)
                # It may take minutes, which a viewport's edits must not wait for.
                shape.detail = Build(store.start(work, urgent=self._policy.final), 0)
        shapes = [it for it in shapes if not isinstance(it.content.mesh, LinkedFile)]
        # Apart, so that no pose waits for a new mesh.
        poses = dict.fromkeys(filter(drafts.is_new_pose, shapes))
        for kind in list(poses), [it for it in shapes if it not in poses]:
            for batch in _batches(kind):
                orders = [(shape.content.mesh, shape.draft) for shape in batch]
                job = store.start(partial(drafts.details, orders, self._built), urgent=True)
                for position, shape in enumerate(batch):
                    shape.detail = Build(job, position)

    def _start_levels(self, shapes: list[StoredMesh]) -> None:
        policy, cache = self._policy, self._cache()
        shapes.sort(key=lambda it: -len(it.content.mesh.triangles) * self._usage[it].instances)
        for batch in _batches(shapes):
            meshes = [shape.content.mesh for shape in batch]
            work = partial(hierarchies, meshes, cache, self._built if policy.final else [])
            job = store.start(work, urgent=policy.final)
            for position, shape in enumerate(batch):
                shape.hierarchy = Build(job, position)

    def _start_pages(self, offers: dict[StoredMesh, _Offer], now: float) -> None:
        for shape in self._paged.intersection(offers):
            best, complete, hierarchy = offers[shape]
            if not (best and complete and self._wants_pages(shape)) or _alive(shape.pages):
                continue
            if self._due(shape.edited_at + _LEVELS_SECONDS, now):
                mesh, news = shape.content.mesh, self._built if self._policy.final else []
                work = partial(paged, mesh, hierarchy or best, self._cache(), news)
                shape.pages = Build(store.start(work, urgent=self._policy.final), 0)

    def _offer(self, shape: StoredMesh) -> _Offer:
        detail, hierarchy = _result(shape.detail), _result(shape.hierarchy)
        if detail:
            shape.draft = None
        if self._policy.final and self._policy.uses_lod:
            best = hierarchy if shape in self._levelled else detail
            return _Offer(best, best is not None, hierarchy)
        if best := hierarchy if hierarchy and self._levels_serve(shape) else detail:
            return _Offer(best, True, hierarchy)
        draft = None if self._policy.final else shape.draft
        return _Offer(draft.geometry if draft else None, False, None)

    def _fit(self, offers: dict[StoredMesh, _Offer]) -> None:
        self._sizes |= {shape: it.best.nbytes for shape, it in offers.items() if it.best}
        before, self._paged = self._paged, worth_pages(self._sizes, self._policy)
        self._open |= dict.fromkeys(before ^ self._paged)

    def _settle(self, shape: StoredMesh, offer: _Offer) -> Geometry | None:
        """What to show. Notes what the shape still waits for, or else closes it."""
        geometry, complete, hierarchy = offer
        awaited = (
            [] if complete or (self._policy.final and shape in self._levelled) else [shape.detail]
        )
        if self._wants_levels(shape) and not hierarchy:
            awaited.append(shape.hierarchy)
        elif complete and self._wants_pages(shape):
            if pages := _result(shape.pages):
                geometry = pages
            else:
                awaited.append(shape.pages)
                geometry = None if shape.edited_at == -math.inf else geometry  # it would not fit
        self._jobs.update(build.job for build in awaited if build)
        if not awaited:
            del self._open[shape]
        return geometry


def _alive(build: Build | None) -> bool:
    return build is not None and not build.job.failed


def _result(build: Build | None) -> Geometry | None:
    return build.result() if build else None


def _linked(file: LinkedFile, cache: GeometryCache, built: list[int]) -> list[Geometry]:
    return [linked_geometry(file, cache, partial(built.append, 0))]


def _batches(shapes: list[StoredMesh]) -> Iterator[list[StoredMesh]]:
    batch, triangles = [], 0
    for shape in shapes:
        batch.append(shape)
        triangles += len(shape.content.mesh.triangles)
        if triangles >= _BATCH_TRIANGLES:
            yield batch
            batch, triangles = [], 0
    if batch:
        yield batch
