"""What the readers of Gaussian splats share, and how trainers name them in a PLY file."""

import numpy as np

from ...analytic.splat_cloud import DEGREE_0, Cloud
from ...model import Array, Bytes, Floats, Splats
from ..spans import Vertices

_PLY_FIRST = (
    *(f"scale_{axis}" for axis in range(3)),
    *(f"rot_{part}" for part in range(4)),
    *(f"f_dc_{channel}" for channel in range(3)),
    "opacity",
)


def vertices_of(positions: Array, values: Floats, flags: int = 0) -> Vertices:
    """`values` has the other fields of Splats in a row."""
    scales, rotations, base, rest = np.hsplit(values, [3, 7, 11])
    cloud = Cloud.of(Splats(positions, scales, rotations, base, (rest,)))
    return Vertices(positions, draft_colors(base[:, :3]), splats=cloud.rows(flags))


@np.errstate(all="ignore")
def draft_colors(first_harmonics: Array) -> Bytes:
    """For the dots that show while the file is built."""
    colors: Bytes = (255 * DEGREE_0 * first_harmonics + 128).clip(0, 255).astype(np.uint8)
    return colors


def ply_names(present: set[str]) -> tuple[str, ...]:
    """The properties that `from_ply` takes. There are none in a PLY file of other things."""
    if not present >= set(_PLY_FIRST) - {"scale_2"}:  # which a trainer of flat splats leaves out
        return ()
    stored = next(it for it in range(len(present) + 1) if f"f_rest_{it}" not in present) // 3
    used = max(it for it in (0, 3, 8, 15) if it <= stored)
    rest = (f"f_rest_{channel * stored + term}" for term in range(used) for channel in range(3))
    return *(it for it in _PLY_FIRST if it in present), *rest


@np.errstate(all="ignore")
def from_ply(positions: Array, values: Array) -> Vertices:
    """Trainers save the logarithms of scales, and the logits of opacities."""
    rows = values.astype(np.float32, copy=False)
    if (rows.shape[1] - len(_PLY_FIRST)) % 3:
        rows = np.insert(rows, 2, -np.inf, axis=1)
    rows[:, :3] = np.exp(rows[:, :3])
    rows[:, 10] = 1 / (1 + np.exp(-rows[:, 10]))
    return vertices_of(positions, rows)
