"""Meshes by content, so that viewports, final renders and equal meshes share one Geometry."""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple, cast
from weakref import WeakValueDictionary, finalize

import numpy as np

from ...errors import CancelledError
from ..blender_libraries import find_blender_libraries
from ..builders.base import Draft
from ..builders.table import BUILDERS
from ..equality import checksum, same
from ..model import Geometry, MeshContent
from ..workers import CORES, Workers

Work = Callable[[], Sequence[Geometry]]


class BuildJob:
    """Work on some meshes. It is cancelled once nothing wants any of its results."""

    def __init__(self, workers: Workers, work: Work, urgent: bool) -> None:
        self.urgent = urgent
        self.future: Future[Sequence[Geometry]] = workers.submit(work)
        self._workers = workers
        self._results: Sequence[Geometry] | None = None
        finalize(self, workers.cancel, self.future)

    @property
    def results(self) -> Sequence[Geometry] | None:
        """None until it is done, and if it failed. Kept, as each look at a future takes a lock."""
        if self._results is None and self.future.done() and not self.failed:
            self._results = self.future.result()
        return self._results

    @property
    def progress(self) -> float:
        return self._workers.progress(self.future)

    @property
    def interim(self) -> Geometry | None:
        return cast(Geometry | None, self._workers.interim(self.future))

    @property
    def failed(self) -> bool:
        future = self.future
        if self._results is not None or not future.done():
            return False
        return future.cancelled() or future.exception() is not None

    def raise_error(self) -> None:
        """Raises what made it fail, if it has, unless it was only cancelled."""
        error = self.future.exception() if self.failed and not self.future.cancelled() else None
        if error and not isinstance(error, CancelledError):
            raise error


class Build(NamedTuple):
    job: BuildJob
    position: int

    def result(self) -> Geometry | None:
        results = self.job.results
        return None if results is None else results[self.position]


class StoredMesh:
    """A source and what has been built from it. It lives while some scene uses it."""

    __slots__ = (
        "__weakref__",
        "builder",
        "content",
        "detail",
        "draft",
        "edited_at",
        "hierarchy",
        "pages",
    )

    def __init__(self, content: MeshContent, previous: "StoredMesh | None") -> None:
        self.content, self.builder = content, BUILDERS[type(content.mesh)]
        # These three depend on the mesh alone, never on what it was before.
        self.detail: Build | None = None
        self.hierarchy: Build | None = None
        self.pages: Build | None = None
        self.draft: Draft | None = None
        self.edited_at = -np.inf
        if previous:
            self.edited_at = time.monotonic()
            self.draft = previous.as_draft()

    @property
    def is_new_pose(self) -> bool:
        """Whether its last edit moved its vertices, and kept its faces."""
        draft, own = self.draft, self.content
        if draft is None or draft.content.faces != own.faces:
            return False
        return not same(draft.content.mesh.positions, own.mesh.positions)

    def as_draft(self) -> Draft | None:
        built = self.detail and self.detail.result()
        if not (built or self.draft):
            built = self.hierarchy and self.hierarchy.result()
        return Draft(built, self.content) if built else self.draft


class _Key:
    """Checksums find a candidate, and only equal arrays make a match."""

    __slots__ = ("_hash", "_mesh")

    def __init__(self, content: MeshContent) -> None:
        self._mesh = mesh = content.mesh
        arrays = [mesh.positions, *(it.values for it in mesh.attributes.values())]
        self._hash = hash((content.faces, *map(checksum, arrays)))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, _Key)
            and type(self._mesh) is type(other._mesh)
            and same(vars(self._mesh), vars(other._mesh))
        )


class MeshStore:
    """Any thread may call in: a final render runs beside the viewports."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._shapes: WeakValueDictionary[_Key, StoredMesh] = WeakValueDictionary()
        self._pools: dict[bool, Workers] = {}
        find_blender_libraries()

    def shape(self, content: MeshContent, previous: StoredMesh | None) -> StoredMesh:
        """The one with this content. `previous` is what its object showed before."""
        key = _Key(content)
        with self.lock:
            shape = self._shapes.get(key)
            if shape is None:
                shape = self._shapes[key] = StoredMesh(content, previous)
            return shape

    def start(self, work: Work, urgent: bool) -> BuildJob:
        """Urgent work never queues behind the rest."""
        with self.lock:
            if urgent not in self._pools:
                self._pools[urgent] = Workers(CORES if urgent else max(CORES // 2, 1))
            return BuildJob(self._pools[urgent], work, urgent)

    def close(self) -> None:
        with self.lock:
            pools, self._pools = self._pools, {}
            self._shapes.clear()
        for pool in pools.values():
            pool.close()


store = MeshStore()
