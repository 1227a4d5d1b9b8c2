"""Overlays that belong on top of everything, drawn again where Blender's own are lost."""

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader
from numpy.typing import ArrayLike, NDArray

from .display import state
from .selection import Selection

Points = NDArray[np.float64]
Color = tuple[float, ...]

_SEGMENTS = 16
_CURSOR_REACH = 20  # pixels
_CURSOR_COLORS = ((1.0, 0.0, 0.0), (1.0, 1.0, 1.0))


def _draw(shader: gpu.types.GPUShader, kind: str, points: ArrayLike, color: Color) -> None:
    shader.uniform_float("color", (*color, 1.0)[:4])
    positions = np.ascontiguousarray(points, np.float32).reshape(-1, 3)
    with state("ALPHA"):
        batch_for_shader(shader, kind, {"pos": positions}).draw(shader)


def _lines(kind: str, points: ArrayLike, color: Color, width: float) -> None:
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", width)
    _draw(shader, kind, points, color)


def _pixel_sizes(context: bpy.types.Context, points: Points) -> Points:
    """In world units at each point; 0 behind the eye."""
    view = context.region_data
    *toward, offset = view.perspective_matrix[3]
    distances: Points = np.maximum(points @ toward + offset, 0)
    return 2 * distances / float(view.window_matrix[0][0] * context.region.width)


def _circles(context: bpy.types.Context, centres: Points, radius: float) -> Points:
    """(centre, segment, end, xyz) of circles that face the eye. The radius is in pixels."""
    angles = (np.arange(_SEGMENTS)[:, None] + (0, 1)) * 2 * np.pi / _SEGMENTS
    facing = np.array(context.region_data.view_matrix.to_3x3().normalized())[:2]
    unit: Points = np.stack([np.cos(angles), np.sin(angles)], axis=-1) @ facing
    radii = radius * _pixel_sizes(context, centres)
    return centres[:, None, None] + radii[:, None, None, None] * unit


def _discs(context: bpy.types.Context, centres: Points, radius: float, color: Color) -> None:
    hubs = np.broadcast_to(centres[:, None, None], (len(centres), _SEGMENTS, 1, 3))
    fans = np.concatenate([hubs, _circles(context, centres, radius)], axis=2)
    _draw(gpu.shader.from_builtin("UNIFORM_COLOR"), "TRIS", fans, color)


def draw_origins(context: bpy.types.Context, selection: Selection) -> None:
    """Of the selected objects, which Blender did not list."""
    if not len(selection.origins):
        return
    theme, pixel = context.preferences.themes[0].view_3d, context.preferences.system.pixel_size
    radius = (theme.object_origin_size + 1) * pixel / 2
    _discs(context, selection.origins, radius, (0.0, 0.0, 0.0))
    _discs(context, selection.origins, radius - pixel, theme.object_selected)
    if (active := context.active_object) and active.session_uid in selection.uids:
        centre = np.array([active.matrix_world.translation], np.float64)
        _discs(context, centre, radius - pixel, theme.object_active)


def draw_cursor(context: bpy.types.Context) -> None:
    cursor, system = context.scene.cursor, context.preferences.system
    centre, reach = np.array([cursor.location], np.float64), _CURSOR_REACH * system.ui_scale
    (ring,) = _circles(context, centre, reach / 2)
    for first, color in enumerate(_CURSOR_COLORS):
        _lines("LINES", ring[first::2], color, system.pixel_size)
    axes = np.array(cursor.matrix.to_3x3()).T * reach * _pixel_sizes(context, centre)
    spokes = centre + axes[:, None] * np.array([-0.7, -0.25, 0.25, 0.7])[:, None]
    _lines("LINES", spokes, context.preferences.themes[0].view_3d.view_overlay, system.pixel_size)


def draw_annotations(context: bpy.types.Context) -> None:
    notes = context.scene.annotation
    for layer in notes.layers if notes else ():
        if layer.annotation_hide or not layer.show_in_front or layer.active_frame is None:
            continue
        color = (*layer.color, layer.annotation_opacity)
        for stroke in layer.active_frame.strokes:
            if stroke.display_mode == "3DSPACE" and len(stroke.points) > 1:
                points = np.empty(3 * len(stroke.points), np.float32)
                stroke.points.foreach_get("co", points)
                _lines("LINE_STRIP", points, color, layer.thickness)
