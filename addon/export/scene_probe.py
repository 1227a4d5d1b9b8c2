"""Probes of the open scene, for scripts and for tools that have no viewport's to ask."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import bpy
import numpy as np

from ...native_bridge.errors import MeshletError
from ...native_bridge.geometry.files.linked import LinkedFile, cached_geometry
from ...native_bridge.geometry.model import Geometry
from ...native_bridge.geometry.scheduling.level_policy import Policy
from ...native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ...native_bridge.geometry.scheduling.scheduler import Scheduler
from ...native_bridge.probing.blocks import Doubles
from ...native_bridge.probing.rays import Ray
from ..ui import preferences
from . import holders
from .materials.palette import PLAIN
from .probe import Probe, RayHit
from .section import section_planes
from .sync import SceneSync

_UPDATES = bpy.app.handlers.depsgraph_update_post, bpy.app.handlers.frame_change_post


def built_probe(sync: SceneSync) -> Probe:
    """It waits until the linked files are built. Meshes are read as they are."""
    chosen, files, usage = preferences.current(), Scheduler(), sync.rows().usage(set())
    linked = {mesh: it for mesh, it in usage.items() if isinstance(mesh.content.mesh, LinkedFile)}
    files.want(linked, Policy(True, False, 0, chosen.cache_dir, chosen.cache_size))
    files.advance(wait=True)
    for lost in sync.lost_files(files.geometries):
        raise MeshletError(lost)
    return Probe(sync, files.geometries)


class _Keeper:
    """Keeps a Probe until the scene changes, and its meshes until the next one has them."""

    def __init__(self) -> None:
        self._probe: Probe | None = None
        self._made_for: object = None
        holders.add(self)

    def close(self) -> None:
        self._probe = self._made_for = None
        for handlers in _UPDATES:
            with suppress(ValueError):
                handlers.remove(self._forget)

    def probe(self, context: bpy.types.Context, space: bpy.types.SpaceView3D | None) -> Probe:
        depsgraph = context.evaluated_depsgraph_get()
        wanted = depsgraph.as_pointer(), space and space.as_pointer()
        if self._probe is None or self._made_for != wanted or self._probe.sync.has_changed_files:
            self._probe, self._made_for = self._make(depsgraph, space), wanted
            for handlers in _UPDATES:
                if self._forget not in handlers:
                    handlers.append(self._forget)
        return self._probe

    def _make(self, depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D | None) -> Probe:
        (sync := SceneSync()).update(depsgraph, space, PLAIN)
        return built_probe(sync)

    def _forget(self, *_: object) -> None:
        self._made_for = None


class _LinkedKeeper(_Keeper):
    """Of those linked models alone that the cache has, so that it never waits."""

    def _make(self, depsgraph: bpy.types.Depsgraph, space: bpy.types.SpaceView3D | None) -> Probe:
        (sync := SceneSync(only=_may_link)).update(depsgraph, space, PLAIN)
        before = self._probe.geometries if self._probe else {}
        cache = preferences.read().geometry_cache()
        found: dict[StoredMesh, Geometry] = {}
        for mesh in sync.rows().usage(set()):
            file = mesh.content.mesh
            if isinstance(file, LinkedFile) and (
                geometry := before.get(mesh) or cached_geometry(file, cache)
            ):
                found[mesh] = geometry
        return Probe(sync, found)


def _may_link(ob: Any) -> bool:
    shown = ob.instance_collection
    return bool(ob.meshlet.source or (shown and any(it.meshlet.source for it in shown.all_objects)))


whole_scene, linked_models = _Keeper(), _LinkedKeeper()


def planes_of(depsgraph: bpy.types.Depsgraph) -> Doubles:
    return np.reshape(section_planes(depsgraph.scene_eval, depsgraph.mode == "RENDER"), (-1, 4))


def ray_cast(origin: Sequence[float], direction: Sequence[float]) -> RayHit | None:
    start, toward = (np.array(it, np.float64) for it in (origin, direction))
    if start.shape != (3,) or toward.shape != (3,) or not np.isfinite(start + toward).all():
        raise ValueError("The origin and the direction must each be three finite numbers.")
    if not (length := np.linalg.norm(toward)):
        raise ValueError("The direction must not be zero.")
    probe = whole_scene.probe(bpy.context, None)
    planes = planes_of(bpy.context.evaluated_depsgraph_get())
    found = probe.cast(Ray(start, toward / length, planes=planes))
    return found.described() if found else None
