"""What a region asks of the renderer: its camera, its settings and its light."""

from dataclasses import replace
from functools import cache

import bpy
import numpy as np

from ...native_bridge.layout import constant
from ...native_bridge.materials import plain
from ...native_bridge.materials.model import Material
from ...native_bridge.passes.lighting.lamps import STUDIO_AMBIENT
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.model import Scene
from ...native_bridge.scene.settings import Settings
from ...native_bridge.scene.solid import ACTIVE_COLOR
from ..export.camera import viewport_camera
from ..export.instances.layer_objects import view_filter
from ..export.materials.palette import Style
from ..ui.settings import read_settings
from ..ui.solid_settings import with_solid_settings

Rectangle = tuple[float, float, float, float]  # left, bottom, right, top; the region is 0 to 1
_DIM_WORLD = 0.06  # just above Blender's default grey


def _border(context: bpy.types.Context, depsgraph: bpy.types.Depsgraph) -> Rectangle:
    space, view, scene = context.space_data, context.region_data, depsgraph.scene_eval
    edges = ("min_x", "min_y", "max_x", "max_y")
    if view.view_perspective != "CAMERA":
        if space.use_render_border:
            left, bottom, right, top = (getattr(space, f"render_border_{it}") for it in edges)
            return left, bottom, right, top
    elif scene.render.use_border and space.camera and space.camera.type == "CAMERA":
        corners = space.camera.evaluated_get(depsgraph).data.view_frame(scene=scene)
        frame = np.array([view.window_matrix @ corner.to_4d() for corner in corners])
        frame = frame[:, :2] / frame[:, 3:] / 2 + 0.5
        shares = np.reshape([getattr(scene.render, f"border_{it}") for it in edges], (2, 2))
        left, bottom, right, top = (frame.min(0) + shares * np.ptp(frame, axis=0)).ravel()
        return left, bottom, right, top
    return 0.0, 0.0, 1.0, 1.0


def frame_region(
    context: bpy.types.Context, depsgraph: bpy.types.Depsgraph
) -> tuple[Camera, Rectangle] | None:
    """The camera to render, and where its picture goes. None if the render region is off screen."""
    whole = viewport_camera(context.region, context.region_data, context.space_data, depsgraph)
    # Automatic means coarse on a HiDPI screen, which a rasterizer has no need of.
    pixel_size = int(depsgraph.scene_eval.render.preview_pixel_size.replace("AUTO", "1"))
    width, height = -(-whole.width // pixel_size), -(-whole.height // pixel_size)
    edges = np.clip(_border(context, depsgraph), 0, 1) * (width, height, width, height)
    left, bottom, right, top = map(round, edges.tolist())
    if left >= right or bottom >= top:
        return None
    camera = replace(whole, width=width, height=height)
    place = left / width, bottom / height, right / width, top / height
    return camera.cropped(left, bottom, right - left, top - bottom), place


def moving_and_still(
    scene: bpy.types.Scene,
    studio_light: bool,
    frozen_camera: Camera | None,
    space: bpy.types.SpaceView3D | None,
    shown: Scene,
) -> tuple[Settings, Settings]:
    """A moving view may cut corners. A still one has the detail of a final render."""
    own = read_settings(scene, viewport=True, space=space)
    studio_light &= own.view != "SOLID"
    own = replace(own, studio_light=studio_light, frozen_camera=frozen_camera)
    is_bare = studio_light and own.view == "SHADED" and _is_bare(shown)
    if is_bare:
        own = with_solid_settings(replace(own, view="SOLID"), scene, space)
        solid, edges = replace(own.solid, color="PARTS"), replace(own.edges, outlines=True)
        own = replace(own, solid=solid, edges=edges)
    still = replace(own, lod_error=scene.meshlet.lod_error, ranks_objects=True)
    if is_bare:  # parts that were joined into one mesh have no outlines
        still = replace(still, edges=replace(own.edges, silhouettes=True))
    return replace(own, samples=1, max_peels=1, is_draft=True), still


def view_of(context: bpy.types.Context) -> bpy.types.SpaceView3D | None:
    return context.space_data if context.area and context.area.type == "VIEW_3D" else None


def as_shown(
    shown: Scene, scene: bpy.types.Scene, space: bpy.types.SpaceView3D | None
) -> tuple[Scene, Settings]:
    """As a view at rest shows it, with the samples of a final render."""
    own_lights = not space or space.shading.use_scene_lights_render
    lit, studio_light = light(shown, own_lights, not space or space.shading.use_scene_world_render)
    _, still = moving_and_still(scene, studio_light, None, space, lit)
    return lit, replace(still, samples=scene.meshlet.samples, ranks_objects=False)


def export_inputs(context: bpy.types.Context) -> object:
    """What the export reads from a view. Blender announces no change to it."""
    return view_filter(context.space_data), Style.of(context.scene, context.space_data)


def _is_bare(scene: Scene) -> bool:
    """It has objects, but no materials. A scene with nothing in it still shows its world."""
    return bool(len(scene.instances)) and all(it.is_default for it in scene.materials)


@cache
def _vertex_colors() -> Material:
    return plain.painted("Default", ACTIVE_COLOR)


def _with_vertex_colors(scene: Scene) -> Scene:
    """Empty slots show them under the studio light, which is there to inspect a model by."""
    if _is_bare(scene) or not any(material.is_default for material in scene.materials):
        return scene
    materials = [_vertex_colors() if it.is_default else it for it in scene.materials]
    return replace(scene, materials=materials)


@cache
def _studio_world() -> Material:
    return plain.world(STUDIO_AMBIENT)


def _is_unlit(scene: Scene) -> bool:
    """Nothing would be seen but flat, dark shapes."""
    sky, glows = scene.world.constant_emission, constant("LOBE_EMISSION")
    return (
        not scene.lights
        and sky is not None
        and max(sky) <= _DIM_WORLD
        and not any(each.program.record["lobes"][0] & glows for each in scene.materials)
    )


def light(scene: Scene, own_lights: bool, own_world: bool) -> tuple[Scene, bool]:
    """The scene as the shading popover asks for it, and whether studio lights replace its own."""
    studio_light = not own_lights or _is_unlit(scene)
    scene = _with_vertex_colors(scene) if studio_light else scene
    return scene if own_world else replace(scene, world=_studio_world()), studio_light
