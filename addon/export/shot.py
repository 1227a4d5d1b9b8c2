"""A final frame's scene and cameras, with their motion where blur or the Vector pass needs it."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import bpy

from ...native_bridge.errors import MeshletError
from ...native_bridge.geometry.scheduling.scheduler import Progress
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.model import Scene
from ...native_bridge.scene.settings import Settings
from .camera import render_camera, within_border
from .instances.motion import Snapshot, unblurred, with_motion
from .motion_blur import MovingScene, Shutter, blurred_samples, moving_camera
from .sync import SceneSync

type Cameras = dict[str, Camera]  # by view


class Shot(NamedTuple):
    scene: Scene
    cameras: Cameras
    settings: Settings


def export_shot(
    engine: bpy.types.RenderEngine,
    depsgraph: bpy.types.Depsgraph,
    sync: SceneSync,
    settings: Settings,
    progress: Progress,
) -> Shot:
    """As in Cycles, motion blur rules out vectors."""
    cameras, shutter = _cameras(engine, depsgraph), Shutter.of(depsgraph, settings.samples)
    if settings.view != "SHADED" and any(it.panorama for it in cameras.values()):
        raise MeshletError("A panoramic camera renders only the lit picture. Set View to Shaded.")
    offsets = shutter.keys if shutter else (-1, 1) if "VECTOR" in settings.passes else ()
    others = _at_other_times(engine, depsgraph, sync, [it for it in offsets if it])
    sync.update(depsgraph)
    scene = sync.scene(wait=True, progress=progress)
    if not others:
        return Shot(scene, cameras, settings)
    now = Snapshot.of(sync.rows(), sync.drawn_rows)
    snapshots, views = zip(*(others.get(it, (now, cameras)) for it in offsets), strict=True)
    keys = {view: [it[view] for it in views] for view in cameras}
    if shutter is None:
        for view, (earlier, later) in keys.items():
            cameras[view] = replace(cameras[view], motion=(earlier, later))
        return Shot(with_motion(scene, now, *snapshots), cameras, settings)
    render = depsgraph.scene_eval.render
    filming = _camera_object(engine, depsgraph)
    if hasattr(filming, "cycles") and not filming.cycles.use_motion_blur:
        keys = {view: [own] * len(offsets) for view, own in cameras.items()}
    switches = unblurred(depsgraph, sync.rows(), sync.drawn_rows)
    timed = [
        now.held(it, *switches)._replace(seconds=offset * render.fps_base / render.fps)
        for it, offset in zip(snapshots, offsets, strict=True)
    ]
    moving = MovingScene(scene, now, timed)
    samples, smears = blurred_samples(settings.samples, moving, list(keys.values()))
    slices = shutter.slices(samples)
    if moving.moves:
        scene = replace(scene, by_sample=partial(moving.at_sample, slices, smears))
    cameras = {view: moving_camera(own, keys[view], slices) for view, own in cameras.items()}
    settings = replace(settings, samples=samples, has_motion_blur=True, smears_motion=smears)
    return Shot(scene, cameras, settings)


def _at_other_times(
    engine: bpy.types.RenderEngine,
    depsgraph: bpy.types.Depsgraph,
    sync: SceneSync,
    offsets: list[float],
) -> dict[float, tuple[Snapshot, Cameras]]:
    """The instances and the cameras, so many frames from this one."""
    if not offsets:
        return {}
    found = {}
    frame, subframe = depsgraph.scene.frame_current, depsgraph.scene.frame_subframe
    # A marker may switch cameras, but the motion is this one's.
    own = _camera_object(engine, depsgraph).original
    sync.update(depsgraph)  # frame_set clears Blender's list of updates
    try:
        for offset in offsets:
            whole, rest = divmod(subframe + offset, 1)
            engine.frame_set(frame + int(whole), rest)
            sync.update(depsgraph)
            cameras = _cameras(engine, depsgraph, own.evaluated_get(depsgraph))
            found[offset] = Snapshot.of(sync.rows()), cameras
    finally:
        engine.frame_set(frame, subframe)
    return found


def _camera_object(
    engine: bpy.types.RenderEngine, depsgraph: bpy.types.Depsgraph
) -> bpy.types.Object:
    return engine.camera_override or depsgraph.scene_eval.camera


def _cameras(
    engine: bpy.types.RenderEngine,
    depsgraph: bpy.types.Depsgraph,
    camera: bpy.types.Object | None = None,
) -> Cameras:
    """By view. Blender asks once for all the views of a stereo frame."""
    render, cameras = depsgraph.scene_eval.render, {}
    for view in [view.name for view in engine.get_result().views]:
        engine.active_view_set(view)
        chosen = camera or _camera_object(engine, depsgraph)
        cameras[view] = within_border(render_camera(chosen, render, engine), render)
    return cameras
