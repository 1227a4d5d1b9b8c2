"""Blender's Solid settings: a viewport's own, or for a final render the scene's."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Color as BlenderColor

from ...native_bridge.errors import MeshletError
from ...native_bridge.scene.settings import Settings
from ...native_bridge.scene.solid import (
    Cavity,
    Color,
    Edges,
    Matcap,
    Shadow,
    Solid,
    Studio,
    StudioLamp,
)
from .studio_lights import light_of

type Space = bpy.types.SpaceView3D | None


def shading_of(scene: bpy.types.Scene, space: Space) -> bpy.types.View3DShading:
    return space.shading if space else scene.display.shading


def with_solid_settings(settings: Settings, scene: bpy.types.Scene, space: Space) -> Settings:
    """Adds the edges of either view, and the look of the Solid view."""
    shading, own = shading_of(scene, space), scene.meshlet
    is_solid = settings.view == "SOLID"
    edges = Edges(
        outlines=is_solid and shading.show_object_outline,
        silhouettes=own.show_silhouettes,
        creases=own.show_creases,
        crease_angle=own.crease_angle,
        color=_color(shading.object_outline_color),
        wire_opacity=wire_opacity(scene, space),
        wire_color=_from_theme(_theme().wire) if space else _color(shading.object_outline_color),
        width=max(round(bpy.context.preferences.system.pixel_size), 1) if space else 1,
        line_width=own.line_width,
        cap_style=own.cap_style,
        cap_color=_color(own.cap_color),
    )
    if not is_solid:
        return replace(settings, edges=edges) if edges.has_ink(is_cut=True) else settings
    xray_alpha = settings.xray_alpha * (shading.xray_alpha if shading.show_xray else 1.0)
    solid = Solid(
        light=_light(shading),
        specular=shading.show_specular_highlight,
        color=shading.color_type,
        single_color=_color(shading.single_color),
        cavity=_cavity(shading, scene.display) if xray_alpha == 1 else None,
        shadow=_shadow(shading, scene.display) if xray_alpha == 1 else None,
        depth_shading=own.depth_shading,
        **_background(scene, space),
    )
    return replace(
        settings,
        solid=solid,
        edges=edges,
        xray_alpha=xray_alpha,
        # With no world, Workbench leaves the film empty.
        transparent_film=not space and (settings.transparent_film or not scene.world),
        use_depth_of_field=settings.use_depth_of_field and shading.use_dof and xray_alpha == 1,
    )


def wire_opacity(scene: bpy.types.Scene, space: Space) -> float:
    if space and space.overlay.show_overlays and space.overlay.show_wireframes:
        return float(space.overlay.wireframe_opacity)
    return float(scene.meshlet.show_wires)


def _color(values: Any) -> Color:
    return values[0], values[1], values[2]


def _theme() -> Any:
    return bpy.context.preferences.themes[0].view_3d


def _from_theme(values: Any) -> Color:
    return _color(BlenderColor(values[:3]).from_srgb_to_scene_linear())


def _background(scene: bpy.types.Scene, space: Space) -> dict[str, Any]:
    """The fields of Solid that describe it."""
    kind = space.shading.background_type if space else "WORLD"
    if kind == "WORLD" and scene.world:
        return {"background": (_color(scene.world.color),) * 2}
    if space and kind == "VIEWPORT":
        return {"background": (_color(space.shading.background_color),) * 2}
    theme = _theme().space.gradients
    top = _from_theme(theme.high_gradient)
    bottom = top if theme.background_type == "SINGLE_COLOR" else _from_theme(theme.gradient)
    return {"background": (bottom, top), "radial_background": theme.background_type == "RADIAL"}


def _light(shading: bpy.types.View3DShading) -> Studio | Matcap | None:
    if shading.light == "FLAT":
        return None
    light = light_of(shading)
    if shading.light == "MATCAP":
        return _read_matcap(light.path, shading.meshlet.use_matcap_flip)
    lamps = tuple(
        StudioLamp(
            _color(it.direction), _color(it.diffuse_color), _color(it.specular_color), it.smooth
        )
        for it in light.solid_lights
        if it.use
    )
    rotation = shading.studiolight_rotate_z if shading.use_world_space_lighting else None
    return Studio(lamps, _color(light.light_ambient), rotation)


@lru_cache(maxsize=4)
def _read_matcap(path: str, is_flipped: bool) -> Matcap:
    """Blender's Python cannot read the layers of an EXR, but the OpenImageIO that it ships can."""
    bpy.utils.expose_bundled_modules()
    try:
        import OpenImageIO
    except ImportError as error:
        raise MeshletError(
            "Matcaps need Python's OpenImageIO, which this build of Blender lacks. "
            "Install it (python3-openimageio on Debian), or choose Studio lighting."
        ) from error
    image = OpenImageIO.ImageBuf(path)
    values, spec = image.get_pixels(OpenImageIO.FLOAT), image.spec()
    if image.has_error:
        raise MeshletError(f"Cannot read the matcap {Path(path).name}: {image.geterror()}")
    if spec.format.basetype not in (OpenImageIO.HALF, OpenImageIO.FLOAT):
        values = np.where(values < 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    values = values[:, ::-1] if is_flipped else values
    names = list(spec.channelnames)
    pixels = np.zeros((*values.shape[:2], 2, 4), np.float16)
    pixels[..., 0, :3] = values[::-1, :, :3] if len(names) > 2 else values[::-1, :, :1]
    for index, layer in enumerate(("diffuse", "specular")):
        if f"{layer}.R" in names:
            pixels[..., index, :3] = values[::-1, :, [names.index(f"{layer}.{it}") for it in "RGB"]]
    return Matcap(pixels)


def _cavity(shading: bpy.types.View3DShading, display: bpy.types.SceneDisplay) -> Cavity | None:
    if not shading.show_cavity:
        return None
    screen = shading.curvature_ridge_factor, shading.curvature_valley_factor
    world = shading.cavity_ridge_factor, shading.cavity_valley_factor
    return Cavity(
        screen=None if shading.cavity_type == "WORLD" else screen,
        world=None if shading.cavity_type == "SCREEN" else world,
        distance=display.matcap_ssao_distance,
        attenuation=display.matcap_ssao_attenuation,
        samples=display.matcap_ssao_samples,
    )


def _shadow(shading: bpy.types.View3DShading, display: bpy.types.SceneDisplay) -> Shadow | None:
    if not shading.show_shadows:
        return None
    x, y, z = display.light_direction  # as seen from the front
    shift, focus = display.shadow_shift, min(max(display.shadow_focus, 1e-4), 1 - 1e-5)
    return Shadow((x, -z, y), shading.shadow_intensity, (shift, 1 - focus * (1 - shift)))
