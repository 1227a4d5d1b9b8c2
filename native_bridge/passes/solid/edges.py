"""Outlines, silhouettes, creases, wires and the look of caps, found in the keys of either view."""

import math
from typing import NamedTuple

import numpy as np

from ...geometry.meshlets.attributes import name_hash
from ...layout import struct
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.settings import Settings
from ...scene.solid import POLYGON_CORNER, Edges
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..pixel_runs import run_groups
from ..view import Record
from ..visibility.rasterizer import Rasterizer
from . import hatching

_HATCH_SPACING, _LEAST_HATCH_SPACING = 10, 5  # in widths of a line, and in pixels
_LEAST_WIDENED = 1.25  # pixels; a line just over one would not repay a second pass
_WIDEST = 64  # pixels, since the cost of a line grows with the square of its width


class Pens(NamedTuple):
    """In a camera's pixels."""

    line: float
    cut: float  # 0 where cuts have no outline
    hatch_spacing: float

    @classmethod
    def of(cls, camera: Camera, edges: Edges) -> "Pens":
        """A cut is twice as heavy as a line, as in a technical drawing, once it has a style."""
        whole = camera.in_frame[0]
        width = edges.line_width * min(whole.width, whole.height) / edges.reference_side
        line = min(max(width, 1.0), _WIDEST)
        cut = line * (edges.outlines or edges.silhouettes)
        if edges.cap_style != "OWN":
            cut = min(max(2 * width, 1.0), _WIDEST)
        spacing = max(_HATCH_SPACING * width, _LEAST_HATCH_SPACING)
        return cls(line, cut * bool(camera.clip_planes), spacing)


class EdgePass(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._planes: object = ()  # the same object for as long as they are equal

    def record(
        self, commands: Commands, raster: Rasterizer, camera: Camera, settings: Settings
    ) -> Buffer | None:
        """Returns the film's ink. Call it before shading, which peels the nearest layers away."""
        edges, job = settings.edges, raster.job
        pens = Pens.of(camera, edges)
        if not edges.has_ink(bool(camera.clip_planes)) or settings.view not in ("SHADED", "SOLID"):
            self.close()
            return None
        widens = max(pens.line * (edges.silhouettes or edges.creases), pens.cut) >= _LEAST_WIDENED
        ink = self._buffers.get("ink", 4 * math.prod(job.size))
        style = _style(settings, pens)
        style["ink"] = ink.address
        style["layers"], style["layerCount"] = job.draw["layers"], job.draw["layerCount"]
        if widens:
            style["marks"] = self._buffers.get("marks", ink.size).address
        if pens.cut and edges.cap_style == "HATCH" and len(job.scene.scene.instances):
            style["hatches"] = self._hatches(job.scene, camera).address

        run, compute = self._device.profile.shading_run, self._device.pipelines.compute
        constants = job.kinds | {
            "RUN": run,
            "READS_TRIANGLES": edges.reads_triangles,
            "HAS_LAYERS": bool(raster.layers),
            "WIDTH": edges.width,
            "MARKS_CAPS": bool(pens.cut),
            "WIDENS": widens,
        }
        commands.stage("shade")
        groups = run_groups(job.size, run)
        uniforms = commands.uniforms(job.view), commands.uniforms(style)
        commands.dispatch(compute("edges.comp", constants), groups, uniforms)
        if widens:
            commands.dispatch(compute("widen_lines.comp", {"RUN": run}), groups, uniforms)
        return ink

    def close(self) -> None:
        self._buffers.close()

    def _hatches(self, scene: DeviceScene, camera: Camera) -> Buffer:
        if camera.clip_planes != self._planes:
            self._planes = camera.clip_planes
        planes = np.array(camera.clip_planes)
        return self._buffers.mirror(
            "hatches", (scene.version, self._planes), lambda: hatching.angles(scene.scene, planes)
        )


def _style(settings: Settings, pens: Pens) -> Record:
    """Without its buffers."""
    edges, style = settings.edges, np.zeros((), struct("EdgeStyle"))
    style["seesThrough"] = settings.xray_alpha < 1
    style["outlines"], style["silhouettes"] = edges.outlines, edges.silhouettes
    style["creaseCosine"] = math.cos(edges.crease_angle) if edges.creases else -2
    style["color"], style["wireColor"] = edges.color, (*edges.wire_color, edges.wire_opacity)
    style["cornerName"] = name_hash(POLYGON_CORNER)
    if edges.cap_style != "OWN":
        style["capInk"] = np.multiply((*edges.cap_color, 1), settings.xray_alpha)
    style["lineWidth"], style["cutWidth"], style["hatchSpacing"] = pens
    return style
