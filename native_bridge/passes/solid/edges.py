"""Outlines, silhouettes, creases and wires, found in the keys of either view."""

import math

import numpy as np

from ...geometry.meshlets.attributes import name_hash
from ...layout import struct
from ...scene.settings import Settings
from ...scene.solid import POLYGON_CORNER
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..pixel_runs import run_groups
from ..visibility.rasterizer import Rasterizer


class EdgePass(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)

    def record(self, commands: Commands, raster: Rasterizer, settings: Settings) -> Buffer | None:
        """Returns the film's ink. Call it before shading, which peels the nearest layers away."""
        edges, job = settings.edges, raster.job
        if not edges or settings.view not in ("SHADED", "SOLID"):
            self.close()
            return None
        ink = self._buffers.get("ink", 4 * math.prod(job.size))
        style = np.zeros((), struct("EdgeStyle"))
        style["ink"] = ink.address
        style["layers"], style["layerCount"] = job.draw["layers"], job.draw["layerCount"]
        style["seesThrough"] = settings.xray_alpha < 1
        style["outlines"], style["silhouettes"] = edges.outlines, edges.silhouettes
        style["creaseCosine"] = math.cos(edges.crease_angle) if edges.creases else -2
        style["color"], style["wireColor"] = edges.color, (*edges.wire_color, edges.wire_opacity)
        style["cornerName"] = name_hash(POLYGON_CORNER)

        run = self._device.profile.shading_run
        reads_triangles = edges.silhouettes or edges.creases or edges.wire_opacity > 0
        constants = job.kinds | {
            "RUN": run,
            "READS_TRIANGLES": reads_triangles,
            "HAS_LAYERS": bool(raster.layers),
            "WIDTH": edges.width,
        }
        commands.stage("shade")
        commands.dispatch(
            self._device.pipelines.compute("edges.comp", constants),
            run_groups(job.size, run),
            (commands.uniforms(job.view), commands.uniforms(style)),
        )
        return ink

    def close(self) -> None:
        self._buffers.close()
