"""Hands a final render's pixels to Blender."""

import mmap
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import bpy
import numpy as np

from ..native_bridge.results import RenderResult
from .cryptomatte import matte_passes
from .ui.render_passes import MATTES, blender_pass, enabled_aovs

if TYPE_CHECKING:
    from ..native_bridge.tiling import Tile

_STRIP_PIXELS = 1 << 16
_PIXELS_A_PAGE = mmap.PAGESIZE // 16


@dataclass(frozen=True)
class ResultWriter:
    engine: bpy.types.RenderEngine
    layer: bpy.types.ViewLayer
    view: str

    def make_room(self, tile: "Tile") -> None:
        """Blender allocates and maps its picture as it is first written, which can be done early.

        One blank column in each page of memory does it.
        """
        for left in range(tile.x, tile.x + tile.width, _PIXELS_A_PAGE):
            self.engine.end_result(self._begin(left, tile.y, 1, tile.height))

    def write(self, tile: "Tile", frame: RenderResult) -> None:
        """In strips: Blender copies each, and small copies reuse memory that a large one maps."""
        started = time.perf_counter()
        x, y, width, height = tile
        pixels = self._by_blenders_names(frame)
        step = max(_STRIP_PIXELS // width, 1)
        for bottom in range(0, height, step):
            rows = min(step, height - bottom)
            result = self._begin(x, y + bottom, width, rows)
            try:
                for target in result.layers[0].passes:
                    if (values := pixels.get(target.name)) is not None:
                        strip = values[bottom : bottom + rows].reshape(rows, width, -1)
                        shape = rows, width, target.channels
                        strip = np.broadcast_to(strip[..., : target.channels], shape)
                        target.rect.foreach_set(np.require(strip, np.float32, "C").reshape(-1))
            finally:
                self.engine.end_result(result)
        frame.stats["ms"]["display"] = (time.perf_counter() - started) * 1e3

    def _begin(self, x: int, y: int, width: int, height: int) -> bpy.types.RenderResult:
        return self.engine.begin_result(x, y, width, height, layer=self.layer.name, view=self.view)

    def _by_blenders_names(self, frame: RenderResult) -> dict[str, np.ndarray]:
        pixels = {"Combined": frame.color}
        for key, channels in frame.passes.items():
            if key == "AOVS":
                names = [name for _, name in enabled_aovs(self.layer)]
                pixels |= zip(names, np.split(channels, len(names), axis=2), strict=True)
            elif key in MATTES:
                pixels |= matte_passes(key, channels, self.layer)
            else:
                pixels[blender_pass(key).name] = channels
        return pixels
