"""Reads what a view shows, and writes its drawing's two files."""

from contextlib import ExitStack, closing
from pathlib import Path

import blf
import bpy
import numpy as np
from mathutils import Vector

from ....native_bridge.drawing import picture, svg
from ....native_bridge.drawing.sheet import LABEL_SIZE, Sheet, lay_out
from ....native_bridge.errors import MeshletError
from ....native_bridge.passes.solid.edges import Pens
from ....native_bridge.scene.model import Scene
from ....native_bridge.scene.settings import Settings
from ....native_bridge.scene.solid import Edges
from ...export.materials.palette import PLAIN
from ...export.section import section_planes
from ...export.sync import SceneSync
from ...files import replacing
from ...ui import preferences
from .. import framing
from ..pictures import png_file, showing_progress

_FONT = 0


def save(context: bpy.types.Context, path: Path, scale: float, dpi: int) -> str:
    """Returns what was written, for a message."""
    if not path.stem or path.is_dir():
        raise MeshletError("Give the drawing a file name.")
    stem = path.stem if path.suffix.lower() in (".png", ".svg") else path.name
    picture_path, svg_path = (path.with_name(stem + it) for it in (".png", ".svg"))
    _refuse_to_replace_others(svg_path)
    depsgraph = context.evaluated_depsgraph_get()
    own, units = context.scene.meshlet, context.scene.unit_settings
    planes = section_planes(depsgraph.scene_eval, final=False)
    if not planes:
        raise MeshletError("The section was deleted. Add a section plane or box first.")
    space, forward = framing.view_of(context), Vector((0, 0, -1))
    if space:
        forward.rotate(space.region_3d.view_rotation)
    metres = 1.0 if units.system == "NONE" else units.scale_length
    edges = Edges(
        crease_angle=own.crease_angle,
        line_width=own.line_width,
        cap_style=own.cap_style,
        cap_color=tuple(own.cap_color),
    )
    preferences.current()
    with ExitStack() as stack:
        sync = stack.enter_context(closing(SceneSync()))
        sync.update(depsgraph, space, PLAIN)
        scene = sync.scene(wait=True)
        if lost := sync.lost_files():
            raise MeshletError(lost[0])
        sheet = lay_out(scene, planes, np.array(forward), 1000 * metres, scale, dpi)
        settings = picture.settings_for(sheet, edges)
        pens, density = Pens.of(sheet.camera, settings.edges), sheet.pixels_a_millimetre
        lines = svg.as_svg(sheet, pens.line / density, pens.cut / density)
        stack.enter_context(replacing(svg_path)).write_bytes(lines)
        _write_picture(sheet, scene, settings, picture_path)
    size = f"{sheet.size[0]:.0f} x {sheet.size[1]:.0f} mm"
    return f"Wrote {picture_path} and {svg_path.name}: {sheet.scale_name}, {size}"


def _refuse_to_replace_others(path: Path) -> None:
    """The file browser warns only of the picture, and an SVG may have been worked on since."""
    if path.is_file() and not svg.is_untouched(path.read_bytes()):
        raise MeshletError(f"{path} was made or edited by another program. Choose another name.")


def _write_picture(sheet: Sheet, scene: Scene, settings: Settings, path: Path) -> None:
    density = sheet.pixels_a_millimetre
    with png_file(path, sheet.camera.width, sheet.camera.height) as image:
        with showing_progress() as progress, image.with_buffer(write=True) as buffer:
            picture.draw(sheet, scene, settings, progress, np.asarray(buffer))
        _, label, (x, y) = sheet.scale_bar()
        with blf.bind_imbuf(_FONT, image):
            blf.size(_FONT, LABEL_SIZE * density)
            blf.color(_FONT, 0, 0, 0, 1)
            blf.position(_FONT, x * density, y * density, 0)
            blf.draw_buffer(_FONT, label)
        image.ppm = (1000 * density,) * 2
