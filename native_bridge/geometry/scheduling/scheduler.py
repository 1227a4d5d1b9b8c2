"""Decides what to build from each mesh, and which of its geometries a frame shows."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures
from dataclasses import dataclass
from functools import partial

from ...errors import CancelledError
from ..builders.base import Order, Workshop
from ..builders.table import build_details
from ..model import Geometry
from ..storage.cache import GeometryCache
from ..storage.page_file import PagedGeometry
from ..workers import check_cancelled
from .level_policy import (
    SLOW_SCENE_TRIANGLES,
    Policy,
    Usage,
    is_worth_levels,
    largest_unpaged,
)
from .mesh_store import Build, BuildJob, StoredMesh, store

Progress = Callable[[float], bool]  # False cancels

_DEVICE_BATCH_TRIANGLES = 2_000_000  # a batch stays on the device until its last mesh has gone
_HOST_BATCH_TRIANGLES = 250_000
_SAME_FRAME_SECONDS = 0.02  # an edit that builds this fast shows at once
_PROGRESS_SECONDS = 0.1
_LEVELS_SECONDS = 3.0  # of rest, before an edited mesh gets a hierarchy
_FIRST_PICTURE_SECONDS = 1.0  # left to the first picture, before hierarchies take the cores
_log = logging.getLogger(__name__)


@dataclass(slots=True, eq=False)
class _State:
    """All that one scene knows of one mesh."""

    mesh: StoredMesh
    usage: Usage
    triangles: int  # that levels would simplify
    is_levelled: bool = False
    is_paged: bool = False  # it is over the memory budget
    nbytes: int = 0
    # One look at its builds, which may finish at any moment
    best: Geometry | None = None
    is_complete: bool = False  # `best` is its own, and no draft
    hierarchy: Geometry | None = None
    preview: Build | None = None  # of a slow build, in a viewport


class Scheduler:
    """A final render shows only what depends on the mesh alone. A viewport shows what it has.

    A step looks only at the meshes whose geometry will still change.
    """

    def __init__(self) -> None:
        self.geometries: dict[StoredMesh, Geometry] = {}
        self._policy = Policy()
        self._states: dict[StoredMesh, _State] = {}
        self._open: dict[_State, None] = {}  # those whose geometry will still change
        self._paged: set[_State] = set()
        self._on_disk: dict[_State, PagedGeometry] = {}  # those, and linked files, once shown
        self._triangles = self._nbytes = 0  # of all; triangles count every instance
        self._changed: list[StoredMesh] = []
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
        return sum(self._built.pop() for _ in range(len(self._built)))

    def want(self, usage: Mapping[StoredMesh, Usage], policy: Policy) -> None:
        """These meshes, and no others."""
        is_new_policy, self._policy = policy != self._policy, policy
        self.change(dict.fromkeys(self._states.keys() - usage.keys()) | dict(usage))
        if is_new_policy:
            self._choose_levelled(list(self._states.values()))

    def change(self, usage: Mapping[StoredMesh, Usage | None]) -> None:
        """Takes the news of some meshes. None is one that is no longer used."""
        was_slow, changed = self._triangles >= SLOW_SCENE_TRIANGLES, []
        for mesh, now in usage.items():
            state = self._states.get(mesh)
            if state and state.usage == now:
                continue
            if state:
                self._triangles -= state.triangles * state.usage.instances
            if now:
                state = state or _State(mesh, now, mesh.builder.triangle_count(mesh.content.mesh))
                self._states[mesh], self._open[state], state.usage = state, None, now
                self._triangles += state.triangles * now.instances
                changed.append(state)
            elif state:
                self._forget(state)
        is_slow = self._triangles >= SLOW_SCENE_TRIANGLES
        self._choose_levelled(changed if is_slow == was_slow else list(self._states.values()))
        self._wake_at = 0.0

    def advance(self, wait: bool, progress: Progress | None = None) -> list[StoredMesh]:
        """Starts work and collects what is done. Returns the meshes with other `geometries`."""
        self._reopen_damaged()
        edited = self._wake_at == 0.0
        due = self._wake_at <= (math.inf if wait and self._open else time.monotonic())
        if due or any(job.future.done() for job in self._jobs):
            self._step(wait)
            while wait and self._jobs:
                self._wait(progress)
                self._step(wait)
            if edited and (urgent := [job.future for job in self._jobs if job.urgent]):
                futures.wait(urgent, _SAME_FRAME_SECONDS)
                # In playback the next pose would cancel this one, and none would ever show.
                posed = [state.mesh.detail for state in self._open if state.mesh.is_new_pose]
                futures.wait({build.job.future for build in posed if build})
                self._step(wait)
        changed, self._changed = self._changed, []
        return changed

    def _forget(self, state: _State) -> None:
        del self._states[state.mesh]
        self.geometries.pop(state.mesh, None)
        self._open.pop(state, None)
        self._on_disk.pop(state, None)
        self._paged.discard(state)
        self._nbytes -= state.nbytes

    def _choose_levelled(self, states: list[_State]) -> None:
        is_slow = self._triangles >= SLOW_SCENE_TRIANGLES
        for state in states:
            is_levelled = is_worth_levels(state.triangles, state.usage, self._policy, is_slow)
            if is_levelled != state.is_levelled:
                state.is_levelled, self._open[state] = is_levelled, None

    def _reopen_damaged(self) -> None:
        for state in [state for state, it in self._on_disk.items() if it.is_damaged]:
            damaged, mesh = self._on_disk.pop(state), state.mesh
            with store.lock:
                mesh.detail = None if _result(mesh.detail) is damaged else mesh.detail
                mesh.pages = None if _result(mesh.pages) is damaged else mesh.pages
            self._open[state], self._wake_at = None, 0.0

    def _wait(self, progress: Progress | None) -> None:
        busy = {job.future for job in self._jobs}
        while busy:
            busy = futures.wait(busy, _PROGRESS_SECONDS).not_done
            if progress and not progress(self.progress):
                raise CancelledError("The render was cancelled.")

    def _step(self, hurry: bool) -> None:
        jobs, self._jobs, self._wake_at = self._jobs, set(), 0.0
        for job in jobs:
            job.raise_error()  # the next step tries again
        self._wake_at = math.inf
        now = math.inf if hurry else time.monotonic()
        with store.lock:
            self._start_details([state for state in self._open if self._lacks_detail(state)])
            for state in self._open:
                self._look(state)
            self._choose_paged()
            if self._levels_at == math.inf and all(state.best for state in self._open):
                self._levels_at = time.monotonic() + _FIRST_PICTURE_SECONDS
            self._start_levels([state for state in self._open if self._lacks_levels(state, now)])
            self._start_pages(now)
        for state in list(self._open):
            geometry = self._settle(state)
            if geometry and geometry is not self.geometries.get(state.mesh):
                self.geometries[state.mesh] = geometry
                self._changed.append(state.mesh)
                self._on_disk.pop(state, None)
                if isinstance(geometry, PagedGeometry):
                    self._on_disk[state] = geometry

    def _lacks_detail(self, state: _State) -> bool:
        if _alive(state.mesh.detail):
            return False
        return not (state.is_levelled if self._policy.final else _result(state.mesh.hierarchy))

    def _wants_pages(self, state: _State) -> bool:
        return state.is_paged and (self._policy.final or not state.usage.editing)

    def _wants_levels(self, state: _State) -> bool:
        """A final render needs them even for a mesh that it pages, since it has no other size."""
        return state.is_levelled and (self._policy.final or not self._wants_pages(state))

    def _lacks_levels(self, state: _State, now: float) -> bool:
        if not self._wants_levels(state) or _alive(state.mesh.hierarchy):
            return False
        return self._due(max(state.mesh.edited_at + _LEVELS_SECONDS, self._levels_at), now)

    def _due(self, moment: float, now: float) -> bool:
        if now < moment:
            self._wake_at = min(self._wake_at, moment)
        return now >= moment

    def _workshop(self, counts: bool) -> Workshop:
        cache = GeometryCache(self._policy.cache_dir / "geometry", self._policy.cache_size)
        return Workshop(cache, self._built.append if counts else int, not self._policy.final)

    def _start_details(self, states: list[_State]) -> None:
        poses: list[_State] = []  # apart, so that no pose waits for a new mesh
        slow, others = poses.copy(), poses.copy()
        for state in states:
            mesh = state.mesh
            (slow if mesh.builder.is_slow else poses if mesh.is_new_pose else others).append(state)
        for state in () if self._policy.final else slow:
            preview = partial(state.mesh.builder.preview, state.mesh.content.mesh)
            state.preview = Build(
                store.start(partial(_in_turn, [preview], self._workshop(False)), True), 0
            )
        for batch in [
            *_batches(poses, _HOST_BATCH_TRIANGLES),
            *_batches(others, _DEVICE_BATCH_TRIANGLES),
            *([state] for state in slow),
        ]:
            orders = [Order(state.mesh.content.mesh, state.mesh.draft) for state in batch]
            is_urgent = self._policy.final or not batch[0].mesh.builder.is_slow
            job = store.start(partial(build_details, orders, self._workshop(True)), is_urgent)
            for position, state in enumerate(batch):
                state.mesh.detail = Build(job, position)

    def _start_levels(self, states: list[_State]) -> None:
        final = self._policy.final
        states.sort(key=lambda state: -state.triangles * state.usage.instances)
        for batch in _batches(states, _HOST_BATCH_TRIANGLES):
            works = [partial(it.mesh.builder.levels, it.mesh.content.mesh) for it in batch]
            job = store.start(partial(_in_turn, works, self._workshop(final)), urgent=final)
            for position, state in enumerate(batch):
                state.mesh.hierarchy = Build(job, position)

    def _start_pages(self, now: float) -> None:
        final = self._policy.final
        for state in [state for state in self._paged if state in self._open]:
            mesh, best = state.mesh, state.hierarchy or state.best
            if not (best and state.is_complete and self._wants_pages(state)) or _alive(mesh.pages):
                continue
            if self._due(mesh.edited_at + _LEVELS_SECONDS, now):
                pages = partial(mesh.builder.pages, mesh.content.mesh, best, self._workshop(final))
                mesh.pages = Build(store.start(partial(_paged, pages, best), urgent=final), 0)

    def _look(self, state: _State) -> None:
        mesh = state.mesh
        detail, state.hierarchy = _result(mesh.detail), _result(mesh.hierarchy)
        if detail:
            mesh.draft = None
        if self._policy.final:  # a hierarchy's first level is cut otherwise than the detail
            best = state.hierarchy if state.is_levelled else detail
        else:
            best = state.hierarchy or detail
        state.is_complete = best is not None
        if best is None and not self._policy.final:
            best = self._stand_in(state)
        else:
            state.preview = None
        if best and best is not state.best:
            self._nbytes += (nbytes := best.nbytes) - state.nbytes
            state.nbytes = nbytes
        state.best = best

    def _stand_in(self, state: _State) -> Geometry | None:
        mesh = state.mesh
        if mesh.builder.is_slow and mesh.detail:
            self._wake_at = min(self._wake_at, time.monotonic() + _PROGRESS_SECONDS)
            if interim := mesh.detail.job.interim:
                state.preview = None
            if found := interim or _result(state.preview) or state.best:
                return found
        return mesh.draft.geometry if mesh.draft else None

    def _choose_paged(self) -> None:
        """The largest meshes, where not all fit the memory budget."""
        states, final = self._states.values(), self._policy.final
        most = largest_unpaged(self._nbytes, (it.nbytes for it in states), self._policy)
        large = [it for it in states if it.nbytes > most] if most < math.inf else []
        paged = {it for it in large if it.mesh.builder.has_pages(it.mesh.content.mesh, final)}
        for state in paged ^ self._paged:
            state.is_paged, self._open[state] = state in paged, None
            self._look(state)
        self._paged = paged

    def _settle(self, state: _State) -> Geometry | None:
        """What to show. Notes what the mesh still waits for, or else closes it."""
        mesh, geometry = state.mesh, state.best
        has_enough = state.is_complete or (self._policy.final and state.is_levelled)
        awaited = [] if has_enough else [mesh.detail]
        if self._wants_levels(state) and not state.hierarchy:
            awaited.append(mesh.hierarchy)
        elif state.is_complete and self._wants_pages(state):
            if pages := _result(mesh.pages):
                geometry = pages
            else:
                awaited.append(mesh.pages)
                geometry = None if mesh.edited_at == -math.inf else geometry  # it would not fit
        for build in awaited:
            if build:
                self._jobs.add(build.job)
        if not awaited:
            del self._open[state]
        return geometry


def _alive(build: Build | None) -> bool:
    return build is not None and not build.job.failed


def _result(build: Build | None) -> Geometry | None:
    return build.result() if build else None


def _in_turn(works: list[partial[Geometry]], workshop: Workshop) -> list[Geometry]:
    built = []
    for work in works:
        check_cancelled()
        built.append(work(workshop))
    return built


def _paged(pages: Callable[[], Geometry], built: Geometry) -> list[Geometry]:
    """What was built stays if the disk is full."""
    try:
        return [pages() if built.triangle_count else built]
    except OSError as error:
        _log.warning("Could not write the pages of a mesh: %s", error)
        return [built]


def _batches(states: list[_State], most_triangles: int) -> Iterator[list[_State]]:
    """A larger mesh is a batch by itself, and so is not copied."""
    batch: list[_State] = []
    triangles = 0
    for state in states:
        own = state.triangles or len(state.mesh.content.mesh.positions)
        if batch and triangles + own > most_triangles:
            yield batch
            batch, triangles = [], 0
        batch.append(state)
        triangles += own
    if batch:
        yield batch
