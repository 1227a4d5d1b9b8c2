"""What a render hands back. Row 0 is the bottom one, and colour is linear and premultiplied."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .layout import constant
from .scene.settings import Pass
from .vulkan.host_arrays import HostArray

Stats = dict[str, Any]


@dataclass(frozen=True, eq=False)
class RenderResult:
    """A finished picture."""

    color: NDArray[np.float32]  # (height, width, 4)
    passes: dict[Pass, NDArray[np.float32]]  # (height, width, channels), as Blender defines them
    stats: Stats


class ScreenPicture(NamedTuple):
    """A viewport's picture, as shaders/include/screen.glsl packs it."""

    colors: HostArray  # (rows, columns, 2) words, for each pixel or for each block of a draft
    surface: HostArray  # (rows, columns, 1) words of depth and outlines
    depths: HostArray  # along the camera's axis to the nearest surface; far where there is none
    instances: HostArray | None  # 1 + the nearest surface's instance; 0 where there is none
    is_draft: bool
    stride: int  # between the pixels that `surface` describes


@dataclass(frozen=True, eq=False)
class Preview:
    """The samples so far. The screen takes `packed` as it is; the properties unpack copies."""

    packed: ScreenPicture
    stats: Stats
    is_sharpening: bool = False  # pages are on their way: draw the same view again from sample 0

    @property
    def color(self) -> NDArray[np.float16]:
        """(height, width, 4)"""
        words = self.packed.colors.copy()
        if not self.packed.is_draft:
            words -= constant("HALVES_BIAS")
            return words.view(np.float16)
        height, width = self.packed.depths.shape
        return _draft_colors(words)[:height, :width].astype(np.float16)

    @property
    def depth(self) -> NDArray[np.float32]:
        return self.packed.depths.copy()

    @property
    def instances(self) -> NDArray[np.uint32] | None:
        return self.packed.instances.copy() if self.packed.instances else None


def _draft_colors(words: NDArray[np.uint32]) -> NDArray[np.float64]:
    red, blue = np.moveaxis(((words >> 23 & 0x7F) - 1.0) / constant("DRAFT_HUE_STEPS") - 1, 2, 0)
    hues = np.stack([red, np.zeros_like(red), blue], axis=2)
    hues = (hues + 1 - hues.max(axis=2, keepdims=True)).repeat(2, 0).repeat(2, 1)
    rows = words.transpose(0, 2, 1).reshape(len(hues), -1)
    codes = np.stack([rows, rows >> 11], axis=2).reshape(len(hues), -1, 1) & 0x7FF
    alphas = np.stack([rows >> 22, rows >> 31], axis=2).reshape(codes.shape) & 1
    brightness = ((codes << 16) + constant("DRAFT_DARKEST")).view(np.float32) * (codes > 0)
    return np.concatenate([(hues * brightness) ** 2, alphas], axis=2)
