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

    colors: HostArray  # (height, width, 1) words in a draft, and (height, width, 2) otherwise
    surface: HostArray  # (rows, columns, 1) words of depth and outlines
    depths: HostArray  # along the camera's axis to the nearest surface; far where there is none
    instances: HostArray | None  # 1 + the nearest surface's instance; 0 where there is none

    @property
    def is_draft(self) -> bool:
        return self.colors.shape[2] == 1


@dataclass(frozen=True, eq=False)
class Preview:
    """The samples so far. The screen takes `packed` as it is; the properties unpack copies."""

    packed: ScreenPicture
    stats: Stats

    @property
    def color(self) -> NDArray[np.float16]:
        """(height, width, 4)"""
        words = self.packed.colors.copy()
        if not self.packed.is_draft:
            words -= constant("HALVES_BIAS")
            return words.view(np.float16)
        alphas = constant("DRAFT_ALPHAS")
        exponent, alpha = np.divmod((words >> 23 & 0xFF).astype(np.int32) - 1, alphas)
        bits = words & 0x7FFFFF | words >> 31 << 23
        rgb = bits.view(np.uint8)[..., :3] * 2.0 ** (
            exponent - constant("DRAFT_EXPONENTS") // 2 - 7
        )
        return np.concatenate([rgb, alpha / (alphas - 1)], axis=2).astype(np.float16)

    @property
    def depth(self) -> NDArray[np.float32]:
        return self.packed.depths.copy()

    @property
    def instances(self) -> NDArray[np.uint32] | None:
        return self.packed.instances.copy() if self.packed.instances else None
