"""From the cells' totals to their light, with Open Image Denoise or with our own filter."""

import math

import numpy as np

from ..layout import constant, struct
from ..scene.camera import Camera
from ..scene.settings import Settings
from ..vulkan.commands import Commands, Tick
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Buffer, Closing
from .lighting.scene_lights import FOLLOWS_PATHS, TRACES_KEY_LAMPS, Lights
from .path_plan import PathPlan
from .post import open_image_denoise
from .view import Record, pixel_groups
from .visibility.attempt import RasterJob

_SIGNALS_BYTES = 32  # of a cell
_PLANES_BYTES = 24  # of a pixel: see guides.comp
_SPACINGS = 1, 2, 4, 8, 16
_WIDEST_PIXELS = 32
_REACH = 64  # pixels that matter to either denoiser, on each side
_PATHS_FOR_VARIANCE = 4


def margin(settings: Settings) -> int:
    """How many pixels a tile needs around it, for its denoised light to match its neighbours'."""
    return _REACH * (settings.uses_rays and settings.use_denoising)


def signals(lights: Lights, plan: PathPlan, size: tuple[int, int], samples: int) -> Record:
    """The Filtering for so many samples of this plan, without its buffers."""
    filtering = np.zeros((), struct("Filtering"))
    filtering["size"], filtering["cell"] = plan.cells(size), plan.cell
    for name, flag, own in (
        ("LAMP_SIGNAL", TRACES_KEY_LAMPS, plan.for_key_lamps),
        ("PATH_SIGNAL", FOLLOWS_PATHS, plan),
    ):
        bit = 1 << constant(name)
        filtering["signals"] |= bit * bool(lights.flags & flag)
        filtering["knowsVariance"] |= bit * (own.paths_per_cell(samples) >= _PATHS_FOR_VARIANCE)
    return filtering


class Denoiser(Closing):
    """Each step takes the lights with a Filtering, and returns them with the next."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)

    def record_ratios(
        self, commands: Commands, job: RasterJob, lights: Lights, totals: Buffer
    ) -> Lights:
        filtering = lights.state["filtered"].copy()
        cells = int(filtering["size"].prod())
        filtering["totals"] = totals.address
        for field, size in ("surfaces", 16), ("source", _SIGNALS_BYTES), ("target", _SIGNALS_BYTES):
            filtering[field] = self._buffers.get(field, size * cells).address
        commands.stage("denoise")
        commands.fill(is_noisy := self._buffers.get("is noisy", 4), 0)
        filtering["isNoisy"] = is_noisy.address
        return self._run(commands, job, lights.having(filtered=filtering), "ratios.comp")

    def record_variance(self, commands: Commands, job: RasterJob, lights: Lights) -> Lights:
        """Either denoiser needs this first."""
        return self._run(commands, job, lights, "denoise.comp.POOL")

    def record_filter(self, commands: Commands, job: RasterJob, lights: Lights) -> Lights:
        widest = max(_WIDEST_PIXELS // int(lights.state["filtered"]["cell"]), 4)
        for spacing in (it for it in _SPACINGS if it <= widest):
            lights = self._run(commands, job, lights, "denoise.comp", spacing)
        return lights

    def record_guides(self, commands: Commands, job: RasterJob, lights: Lights) -> Lights:
        """Once these commands have run, call `denoise`."""
        filtering = lights.state["filtered"].copy()
        filtering["denoised"] = self._planes(math.prod(job.size)).address
        lights = lights.having(filtered=filtering)
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        kernel = self._device.pipelines.compute("guides.comp")
        commands.dispatch(kernel, pixel_groups(job.size), uniforms)
        return lights

    def denoise(self, camera: Camera, settings: Settings, tick: Tick) -> bool:
        """Runs Open Image Denoise. False if that failed."""
        width, height, whole = camera.width, camera.height, camera.in_frame[0]
        planes = self._planes(width * height).array(np.float32, _PLANES_BYTES // 4 * width * height)
        color, guides = planes.reshape(2, height, width, 3)
        # It measures a whole frame's exposure. Tiles must agree on one.
        exposure = math.nan if (whole.width, whole.height) == (width, height) else 1.0
        room = open_image_denoise.QUICK_BYTES if settings.repeats else open_image_denoise.LEAN_BYTES
        return open_image_denoise.denoise(
            self._device, color, guides.view(np.float16),
            tick=tick, exposure=exposure, working_bytes=room,
        )  # fmt: skip

    def record_copy(self, commands: Commands, lights: Lights, target: Buffer) -> None:
        """Keeps the signals from being overwritten by the next."""
        filtering = lights.state["filtered"]
        size = _SIGNALS_BYTES * int(filtering["size"].prod())
        pair = (self._buffers.get(field, size) for field in ("source", "target"))
        commands.copy(next(it for it in pair if it.address == filtering["source"]), target, size)

    def close(self) -> None:
        self._buffers.close()

    def _planes(self, pixels: int) -> Buffer:
        return self._buffers.get("planes", _PLANES_BYTES * pixels, "readback")

    def _run(
        self, commands: Commands, job: RasterJob, lights: Lights, shader: str, spacing: int = 1
    ) -> Lights:
        filtering = lights.state["filtered"].copy()
        filtering["spacing"] = spacing
        kernel = self._device.pipelines.compute(shader)
        uniforms = commands.uniforms(job.view), commands.uniforms(lights.state)
        groups = pixel_groups(filtering["size"].tolist())
        commands.dispatch(kernel, groups, uniforms, filtering.tobytes())
        filtering[["source", "target"]] = int(filtering["target"]), int(filtering["source"])
        return lights.having(filtered=filtering)
