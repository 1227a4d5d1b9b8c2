"""Keeps a Scene in step with a dependency graph, reading only what changed."""

import gc
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import bpy
import numpy as np
from numpy.typing import NDArray

from ...native_bridge import devices
from ...native_bridge.geometry.model import Geometry
from ...native_bridge.geometry.scheduling.level_policy import Policy
from ...native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ...native_bridge.geometry.scheduling.scheduler import Progress, Scheduler
from ...native_bridge.scene.model import Scene
from ..ui import preferences
from . import holders
from .arrays import uid
from .changes import Changes
from .differences import warnings_for
from .instances.instance_table import InstanceTable
from .instances.layer_objects import (
    LayerObject,
    collection_flags,
    find_roots,
    read_root,
    view_filter,
)
from .instances.object_cache import ObjectCache
from .instances.object_reader import ObjectReader
from .light_links import LightLinks
from .linked_files import Link
from .materials.palette import Palette, Style
from .problems import list_problems, lost_files
from .scene_builder import SceneBuilder


class SceneSync:
    """Call `update` after every evaluation of the graph, and `scene` for each frame.

    Only `update` touches bpy, and nothing that it was given is kept.
    """

    def __init__(self, only: Callable[[bpy.types.Object], bool] | None = None) -> None:
        """`only` chooses among the objects of the view layer."""
        self._only = only
        self._start()
        holders.add(self)

    def _start(self) -> None:
        self.problems: list[str] = []
        self.has_scans = False  # in the last Scene
        self._palette, self._records = Palette(), ObjectCache()
        self._scheduler, self._builder = Scheduler(), SceneBuilder()
        self._links = LightLinks()
        self._scene_warnings: tuple[str, ...] = ()
        self._roots: dict[int, LayerObject] = {}
        self._hidden: dict[int, bool] = {}
        self._collection_flags: dict[int, int] = {}
        self._graph: object = None
        self._view: object = None
        self._policy = Policy()
        self._frame: float | None = None
        self._rows: InstanceTable | None = None
        self._moved: set[int] = set()
        self._shapes_changed = self._looks_changed = True
        self._seconds = 0.0

    def close(self) -> None:
        """Lets go of everything. Work that no other scene waits for is cancelled."""
        self._start()

    @property
    def pending(self) -> int:
        """Meshes whose geometry, or whose images, a later `scene` call will still change."""
        return self._scheduler.pending or int(self._palette.unread_images > 0)

    @property
    def progress(self) -> float:
        """Of the builds that are running, from 0 to 1."""
        return self._scheduler.progress

    @property
    def owner_uids(self) -> NDArray[np.uint32]:
        """For each row of the last Scene's objects, the `session_uid` of the object to select."""
        return self._builder.owner_uids

    @property
    def geometries(self) -> dict[StoredMesh, Geometry]:
        """What the last Scene shows of each mesh."""
        return self._scheduler.geometries

    @property
    def has_changed_files(self) -> bool:
        """Whether a linked file has been written to since the last update."""
        return bool(self._records.outdated_links())

    def link_of(self, key: int) -> Link | None:
        """By the `session_uid` of an Empty that is shown or instanced."""
        record = self._records.valid.get(key)
        return record.settings.link if record and record.settings else None

    def lost_files(self, built: Mapping[StoredMesh, Geometry] | None = None) -> list[str]:
        return sorted(lost_files(self._records.linking(), built or self.geometries))

    def take_stats(self) -> tuple[int, float]:
        """Meshes built and milliseconds spent since the last call."""
        seconds, self._seconds = self._seconds, 0.0
        return self._scheduler.take_built(), seconds * 1e3

    def update(
        self,
        depsgraph: bpy.types.Depsgraph,
        space: bpy.types.SpaceView3D | None = None,
        style: Style | None = None,
    ) -> None:
        """A `style` takes the place of the one that the view asks for."""
        with self._timed():
            try:
                self._update(depsgraph, space, style or Style.of(depsgraph.scene_eval, space))
            except BaseException:
                self._graph = None  # Blender will not list these changes again
                raise

    def _update(
        self, depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D | None, style: Style
    ) -> None:
        scene, records, palette = depsgraph.scene_eval, self._records, self._palette
        policy = _policy(depsgraph)
        self._shapes_changed |= policy != self._policy
        self._policy = policy
        graph = (depsgraph.as_pointer(), uid(scene))
        if graph != self._graph:
            records.drop_all()
            self._palette = palette = Palette() if self._graph else palette
            self._graph, self._roots, self._rows, self._view = graph, {}, None, None
        updates = () if self._frame is None else depsgraph.updates  # at first, all is read anyway
        if self._frame != scene.frame_current_final:
            self._frame = scene.frame_current_final
            palette.invalidate()
        final = depsgraph.mode == "RENDER"
        uvs = final and depsgraph.view_layer_eval.use_pass_uv
        velocities = final and scene.render.use_motion_blur
        palette.set_style(style._replace(uvs=uvs, velocities=velocities))
        shading = palette.world, list(palette.materials.values())
        changes = Changes(depsgraph, updates, records, palette, self._roots, self._hidden)
        self._looks_changed |= shading != (palette.world, list(palette.materials.values()))

        records.drop_changed_files()

        relinked = None if changes.membership or self._view is None else changes.objects
        self._looks_changed |= self._links.update(depsgraph, relinked)
        warnings = warnings_for(depsgraph.mode, depsgraph)
        self._looks_changed |= warnings != self._scene_warnings
        self._scene_warnings = warnings

        view = (depsgraph.view_layer.name, view_filter(space))
        stale = records.stale.keys() & self._roots.keys()
        reader = ObjectReader(depsgraph, records, palette)
        if changes.membership or view != self._view or not stale <= changes.objects.keys():
            self._view = view
            flags = collection_flags(depsgraph)
            masked = {key for key, _ in flags.items() ^ self._collection_flags.items()}
            self._collection_flags = flags
            due = {*stale, *masked, *changes.objects}
            self._list_roots(reader, filter(self._only, find_roots(depsgraph, space)), due)
        else:
            for key, ob in changes.objects.items():
                if key in self._roots:
                    self._roots[key] = self._read_root(reader, ob, key)
        if self._rows is None or self._rows.have_parted():
            self._rows = None
            self._forget_unused(depsgraph)

    def _list_roots(
        self, reader: ObjectReader, shown: Iterable[bpy.types.Object], due: set[int]
    ) -> None:
        """Reads those that are new or due, and forgets those that are not shown."""
        roots = {}
        for ob in shown:
            key = ob.original.session_uid
            root = None if key in due else self._roots.get(key)
            roots[key] = root or self._read_root(reader, ob, key)
        if len(roots) != len(self._roots):
            self._rows = None
        self._roots = roots

    def _read_root(self, reader: ObjectReader, ob: bpy.types.Object, key: int) -> LayerObject:
        root = read_root(ob, key, reader.object(ob, key), self._collection_flags.get(key))
        if self._rows is not None:
            self._replace_root(self._rows, self._roots.get(key), root)
        return root

    def _replace_root(self, rows: InstanceTable, old: LayerObject | None, new: LayerObject) -> None:
        if old is None or not rows.replace(old, new):
            self._rows = None
        elif rows.shows(new.uid):
            if old.matrix != new.matrix:
                self._moved.add(new.uid)
            if old.record is not new.record:
                self._shapes_changed |= not new.record.differs_only_in_mesh(old.record)
            self._looks_changed |= old.color != new.color or old.flags != new.flags
        else:
            self._looks_changed |= old.record.problems != new.record.problems

    def _forget_unused(self, depsgraph: bpy.types.Depsgraph) -> None:
        reached = self._records.keep(self._roots)
        self._palette.keep(reached, depsgraph)
        self._hidden = {key: self._hidden[key] for key in self._hidden.keys() & reached}

    def scene(self, wait: bool, progress: Progress | None = None) -> Scene:
        """The same object until something changes. Without `wait`, what is ready so far."""
        with self._timed():
            rows = self.rows()
            if self._shapes_changed:
                editing = {key for key, it in self._records.valid.items() if it.editing}
                self._scheduler.want(rows.usage(editing), self._policy)
                self._shapes_changed, self._looks_changed = False, True
            if changes := rows.take_usage_changes():
                self._scheduler.change(changes)
            builder, geometries = self._builder, self._scheduler.geometries
            is_known, self._looks_changed = not self._looks_changed, True  # if waiting is cancelled
            reshaped = [*changes, *self._scheduler.advance(wait, progress)]
            is_known &= not self._palette.read_images(wait, bool(geometries))
            self._looks_changed = not (is_known and builder.reshape(rows, reshaped, geometries))
            if self._looks_changed:
                self._palette.describe_files(geometries)
                builder.build(rows, geometries, self._palette, self._links)
            elif self._moved:
                builder.move(rows)
            assert builder.scene
            if self._looks_changed:
                self.has_scans = any(mesh.content.mesh.is_scan for mesh in geometries)
                records = self._records.valid.values()
                self.problems = list_problems(
                    builder.scene,
                    rows,
                    records,
                    self._scheduler,
                    [*self._scene_warnings, *self._links.problems],
                )
            self._looks_changed = False
            self._moved.clear()
            return builder.scene

    def rows(self) -> InstanceTable:
        """Every instance as of the last update, whether its geometry is built or not."""
        if self._rows is None:
            self._rows = InstanceTable(self._roots.values())
            self._shapes_changed = True
        elif self._moved:
            self._looks_changed |= not self._rows.move(self._moved)
        return self._rows

    @property
    def drawn_rows(self) -> NDArray[np.intp] | slice:
        """For each instance of the last Scene, its place in `rows()`."""
        return self._builder.kept

    @contextmanager
    def _timed(self) -> Iterator[None]:
        start, collecting = time.perf_counter(), gc.isenabled()
        if collecting:  # or another thread has turned it off, and will turn it on
            gc.disable()  # we make no cycles, and its scans of a large scene's records take a third
        try:
            yield
        finally:
            if collecting:
                gc.enable()
            self._seconds += time.perf_counter() - start


def _policy(depsgraph: bpy.types.Depsgraph) -> Policy:
    final, chosen = depsgraph.mode == "RENDER", preferences.read()
    own = depsgraph.scene_eval.meshlet
    uses_lod = (own.lod_error if final else own.viewport_lod_error) > 0
    cache = chosen.cache_dir, chosen.cache_size
    return Policy(final, uses_lod, chosen.memory_budget, *cache, devices.memory_budget)
