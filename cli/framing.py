"""Finds where a camera must stand to see all of a scene."""

import itertools
import math
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import bpy
import numpy as np
from mathutils import Euler, Matrix
from numpy.typing import NDArray

from ..addon.export.instances.instance_table import InstanceTable
from ..addon.export.sync import SceneSync
from ..native_bridge.geometry.scheduling.mesh_store import StoredMesh
from .frames import run_engine

Points = NDArray[np.float64]

_DIRECTIONS = np.array([d for d in itertools.product((-1, 0, 1), repeat=3) if d > (0, 0, 0)], "f4")
_MARGIN = 1.16  # also covers what bulges out between a mesh's extreme points
_FRAMES_SAMPLED = 8
_MANY_COPIES = 1000  # past which only the outermost count


def _extremes(points: NDArray[np.float32]) -> NDArray[np.intp]:
    """The indices of at most 26 points that span all the others."""
    along = _DIRECTIONS @ points.T
    return np.union1d(along.argmin(axis=1), along.argmax(axis=1))


def _outline(shape: StoredMesh) -> NDArray[np.float32]:
    centres, radii = shape.builder.landmarks(shape.content.mesh)
    if not len(centres):
        return centres
    outer = _extremes(centres)
    if not radii[outer].any():
        return centres[outer]
    sides = radii[outer, None, None] * np.r_[np.eye(3), -np.eye(3)].astype(np.float32)
    return np.reshape(centres[outer, None] + sides, (-1, 3))


def _placed_outlines(rows: InstanceTable) -> list[Points]:
    drawn = rows.seen_by_camera()
    drawn = drawn[np.argsort(rows.part[drawn])]
    groups = np.split(drawn, np.searchsorted(rows.part[drawn], range(1, len(rows.parts))))
    outlines: dict[StoredMesh, NDArray[np.float32]] = {}
    placed = []
    for part, copies in zip(rows.parts, groups, strict=False):
        if isinstance(shape := part.content, StoredMesh):
            if shape not in outlines:
                outlines[shape] = _outline(shape)
            matrices = rows.transforms[copies]
            if len(matrices) > _MANY_COPIES:
                matrices = matrices[_outermost(matrices)]
            linear, offsets = matrices[:, :, :3].astype(np.float64), matrices[:, None, :, 3]
            placed.append((outlines[shape] @ linear.transpose(0, 2, 1) + offsets).reshape(-1, 3))
    return placed


def _outermost(matrices: NDArray[np.float32]) -> NDArray[np.intp]:
    """The instances at the edge of a crowd, the largest ones, and an even sample of the rest."""
    sizes = np.abs(matrices[:, :, :3]).sum(axis=(1, 2))
    largest = np.argpartition(sizes, -_MANY_COPIES)[-_MANY_COPIES:]
    sample = np.arange(0, len(matrices), len(matrices) // _MANY_COPIES)
    return np.concatenate([_extremes(matrices[:, :, 3]), largest, sample])


def span(scene: bpy.types.Scene, frames: list[int], source: Path) -> Points:
    """Points that outline all that the camera may see, in these frames of every view layer."""
    found = survey(scene, frames, source, lambda sync, _: _placed_outlines(sync.rows()))
    return np.concatenate([np.empty((0, 3)), *itertools.chain(*found)])


def survey[T](
    scene: bpy.types.Scene,
    frames: list[int],
    source: Path,
    look: Callable[[SceneSync, bpy.types.Depsgraph], T],
) -> list[T]:
    """What `look` finds in each view layer, in some of these frames."""
    sampled = [*frames[:-1][:: math.ceil(len(frames) / _FRAMES_SAMPLED)], frames[-1]]
    found: list[T] = []
    failures: list[Exception] = []

    class Survey(bpy.types.RenderEngine):
        """Only an engine is given the scene as it is rendered, and not as a viewport shows it."""

        bl_idname = bl_label = "MESHLET_SURVEY"
        bl_use_postprocess = False  # no compositor and no sequencer
        bl_use_custom_freestyle = True

        def render(self, depsgraph: bpy.types.Depsgraph) -> None:
            try:
                with closing(SceneSync()) as sync:
                    for frame in sampled:
                        self.frame_set(frame, 0.0)
                        sync.update(depsgraph)
                        found.append(look(sync, depsgraph))
            except Exception as error:  # Blender would print it and go on
                failures.append(error)

    bpy.utils.register_class(Survey)
    engine, scene.render.engine = scene.render.engine, Survey.bl_idname
    try:
        run_engine(source)
    finally:
        scene.render.engine = engine
        bpy.utils.unregister_class(Survey)
    if failures:
        raise failures[0]
    return found


def revolved(points: Points) -> tuple[Points, Points]:
    """The middle of the points, and points that outline them as they turn about its vertical."""
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    offsets = points - middle
    profile = np.c_[np.hypot(*offsets[:, :2].T), np.zeros(len(points)), offsets[:, 2]]
    radii, _, heights = profile[_extremes(profile.astype(np.float32))].T
    angles = np.linspace(0, 2 * math.pi, 32, endpoint=False)[:, None]
    rings = np.broadcast_arrays(radii * np.cos(angles), radii * np.sin(angles), heights)
    return middle, np.stack(rings, axis=-1).reshape(-1, 3) + middle


def facing(azimuth: float, elevation: float) -> Euler:
    """Turns a camera or a sun to look in from this direction."""
    return Euler((math.radians(90 - elevation), 0, math.radians(azimuth)))


def aim(scene: bpy.types.Scene, points: Points, orbit: list[float] | None) -> None:
    """Moves the scene's camera as near as it can be with every point in view."""
    extent = np.ptp(points, axis=0)
    is_flat = extent[2] < 0.2 * extent[:2].min()
    turn = facing(*(orbit or (30, 40 if is_flat else 18)))
    rotation = np.array(turn.to_matrix())
    local = points @ rotation

    camera = scene.camera
    corner = camera.data.view_frame(scene=scene)[0]
    slopes = np.abs([corner.x / corner.z, corner.y / corner.z]) / _MARGIN
    # Where each side of the frustum, pushed in until it touches a point, crosses z = 0
    upper = (local[:, :2] + local[:, 2:] * slopes).max(axis=0)
    lower = (local[:, :2] - local[:, 2:] * slopes).min(axis=0)
    nearest, farthest, size = local[:, 2].max(), local[:, 2].min(), np.linalg.norm(extent) or 1.0
    z = max(((upper - lower) / (2 * slopes)).max(), nearest + 0.1 * size)
    location = rotation @ (*(upper + lower) / 2, z)
    camera.matrix_world = Matrix.LocRotScale(location, turn, None)
    camera.data.clip_start = (z - nearest) / 4
    camera.data.clip_end = z - farthest + size
