"""What a render hands back. Row 0 is the bottom one, and colour is linear and premultiplied."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .scene.settings import Pass

Stats = dict[str, Any]


@dataclass(frozen=True, eq=False)
class RenderResult:
    """A finished picture."""

    color: NDArray[np.float32]  # (height, width, 4)
    passes: dict[Pass, NDArray[np.float32]]  # (height, width, channels), as Blender defines them
    stats: Stats


@dataclass(frozen=True, eq=False)
class Preview:
    """The samples so far. The arrays view the renderer's memory, and last until its next call."""

    color: NDArray[np.float16]  # (height, width, 4)
    depth: NDArray[np.float32]  # along the camera's axis to the nearest surface; far where none
    instances: NDArray[np.uint32] | None  # 1 + the nearest surface's instance; 0 where none
    stats: Stats
