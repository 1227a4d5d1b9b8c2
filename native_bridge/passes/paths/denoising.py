"""From the cells' totals to their light, with our own filter or with Open Image Denoise."""

import numpy as np

from ...layout import constant
from ...vulkan.commands import Commands, Uniforms
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Buffer, Closing
from ..post import open_image_denoise
from ..view import Record

LAMPS, PATHS = 1 << constant("LAMP_SIGNAL"), 1 << constant("PATH_SIGNAL")
SIGNALS_BYTES = 32  # of a cell
_SPACINGS = 1, 2, 4, 8, 16, 3  # the last takes out the grid that the wide ones leave
_WIDEST_PIXELS = 32
_RARE_PATCH = constant("RARE_PATCH")
REACH = 64  # pixels that matter to either denoiser, on each side


class Denoising(Closing):
    """Each method takes a Filtering, and leaves its result in that one's `source`."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)

    def record_ratios(
        self, commands: Commands, uniforms: Uniforms, filtering: Record, totals: Buffer
    ) -> None:
        cells = int(filtering["size"].prod())
        filtering["totals"] = totals.address
        for field, size in ("surfaces", 16), ("source", SIGNALS_BYTES), ("target", SIGNALS_BYTES):
            filtering[field] = self._buffers.get(field, size * cells).address
        commands.stage("denoise")
        self._run(commands, "ratios.comp", uniforms, filtering)

    def record_filter(
        self, commands: Commands, uniforms: Uniforms, filtering: Record, exposure: float | None
    ) -> None:
        """Given an `exposure`, it waits for the device, and uses Open Image Denoise too."""
        width, height = filtering["size"].tolist()
        filtering["spacing"], exchange = 1, None
        columns, rows = -(-width // _RARE_PATCH), -(-height // _RARE_PATCH)
        filtering["rareVariances"] = self._buffers.get("rare", 4 * columns * rows).address
        self._dispatch(commands, "rare_light.comp", uniforms, filtering, _RARE_PATCH)
        self._run(commands, "denoise.comp.POOL", uniforms, filtering)
        if exposure is not None and filtering["signals"] & PATHS:
            exchange = self._buffers.get("exchange", 32 * width * height, "readback")
            filtering["exchange"] = exchange.address
            self._dispatch(commands, "exchange.comp", uniforms, filtering)
        widest = max(_WIDEST_PIXELS // int(filtering["cell"]), 4)
        for filtering["spacing"] in (spacing for spacing in _SPACINGS if spacing <= widest):
            self._run(commands, "denoise.comp", uniforms, filtering)
        if exchange and exposure is not None:
            self._device.finish()
            light, guides = exchange.array(np.float32, 8 * width * height).reshape(2, height, -1, 4)
            albedo, normal = guides.view(np.float16).reshape(2, height, width, 4)
            denoised = open_image_denoise.denoise(
                self._device,
                light,
                albedo,
                normal,
                tick=commands.tick,
                quality=open_image_denoise.Quality.BALANCED,
                clean_guides=False,
                exposure=exposure,
            )
            if denoised is not None:
                light[:] = denoised
                self._run(commands, "exchange.comp.BACK", uniforms, filtering)

    def record_copy(self, commands: Commands, filtering: Record, target: Buffer) -> None:
        """Keeps a result from being overwritten by the next."""
        size = SIGNALS_BYTES * int(filtering["size"].prod())
        pair = (self._buffers.get(field, size) for field in ("source", "target"))
        commands.copy(next(it for it in pair if it.address == filtering["source"]), target, size)

    def close(self) -> None:
        self._buffers.close()

    def _run(self, commands: Commands, shader: str, uniforms: Uniforms, filtering: Record) -> None:
        self._dispatch(commands, shader, uniforms, filtering)
        filtering["source"], filtering["target"] = (
            int(filtering["target"]),
            int(filtering["source"]),
        )

    def _dispatch(
        self, commands: Commands, shader: str, uniforms: Uniforms, filtering: Record, side: int = 1
    ) -> None:
        """A thread takes `side` x `side` cells."""
        width, height = filtering["size"].tolist()
        kernel = self._device.pipelines.compute(shader)
        groups = -(-width // (16 * side)), -(-height // (8 * side)), 1
        commands.dispatch(kernel, groups, uniforms, filtering.tobytes())
