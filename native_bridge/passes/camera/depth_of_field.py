"""Depth of field as a filter: for drafts, the Solid view, lines, and pictures without rays."""

import math

import numpy as np

from ...layout import constant, struct
from ...scene.camera import Camera
from ...scene.settings import Settings
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from .. import first_hits
from ..film import Outputs
from ..visibility.rasterizer import Rasterizer

MAX_BLUR = 0.04  # of the frame's longer side, as a radius
MIN_BLUR_LIMIT, MAX_BLUR_LIMIT = 16, 256  # pixels
_CELL = constant("LENS_CELL")


def margin(camera: Camera, settings: Settings) -> int:
    """How many pixels away the filter reads. 0 where there is no depth of field."""
    blurs = first_hits.has_lens(camera, settings) and settings.view in ("SHADED", "SOLID")
    if not blurs or first_hits.come_from_rays(camera, settings):
        return 0
    return math.ceil(1.3 * _max_radius(camera)) + 2 * _CELL


def _max_radius(camera: Camera) -> float:
    whole = camera.in_frame[0]
    return min(max(MAX_BLUR * max(whole.width, whole.height), MIN_BLUR_LIMIT), MAX_BLUR_LIMIT)


class DepthOfField(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)

    def sharp_picture(self, camera: Camera) -> Outputs:
        pixels = camera.width * camera.height
        halves = self._buffers.get("sharp", 8 * pixels)
        return Outputs(halves=halves, depths=self._buffers.get("depths", 4 * pixels))

    def record(
        self,
        commands: Commands,
        raster: Rasterizer,
        camera: Camera,
        shaded: Outputs,
        outputs: Outputs,
    ) -> None:
        """Blurs what was shaded into `sharp_picture`."""
        assert shaded.halves and shaded.depths
        size, pixels = np.array([camera.width, camera.height]), camera.width * camera.height
        offset = np.remainder(camera.in_frame[1:], _CELL)
        cells = -(-(size + offset) // _CELL)
        lens = np.zeros((), struct("Lens"))
        lens["sharp"], lens["depths"] = shaded.halves.address, shaded.depths.address
        for field, count in (
            ("cells", 8 * cells.prod()),
            ("gathered", 8 * pixels),
            ("gaps", 4 * pixels),
        ):
            lens[field] = self._buffers.get(field, int(count)).address
        lens["cellCounts"], lens["cellOffset"] = cells, offset
        lens["focus"], lens["aperture"] = camera.lens.focus, camera.lens.radius
        lens["maxRadius"] = _max_radius(camera)
        lens["maxTaps"] = self._device.profile.lens_taps

        commands.stage("depth of field")
        uniforms = commands.uniforms(raster.job.view), commands.uniforms(lens)
        for shader, groups in (
            ("lens_cells.comp", -(-cells // 8)),
            ("lens_cells.comp.SPREAD", -(-cells // 8)),
            ("lens_gather.comp", -(-size // (16, 8))),
            ("lens_fill.comp", -(-size // (16, 8))),
        ):
            kernel, (x, y) = self._device.pipelines.compute(shader), groups.tolist()
            commands.dispatch(kernel, (x, y, 1), uniforms, outputs.film().tobytes())
        if outputs.depths:
            commands.copy(shaded.depths, outputs.depths, 4 * pixels)

    def close(self) -> None:
        self._buffers.close()
