"""A view from straight above whose pixels lie on a map's grid, and its world file."""

import math
from pathlib import Path

import numpy as np

from ..errors import LimitError
from ..probing.blocks import Doubles
from ..scene.camera import Camera
from .picture import is_too_large
from .sheet import round_numbers

_USUAL_SIDE = 4000  # pixels, at most, where no pixel size is given
_LEAST_SIDE = 4  # which Blender renders


def camera_above(box: Doubles, to_map: Doubles, pixel_size: float) -> Camera:
    """North is up. `box` and `pixel_size` are in the map's units, and a size of 0 is chosen."""
    if not pixel_size:
        least = float(np.ptp(box[:, :2], axis=0).max()) / _USUAL_SIDE or 1.0
        pixel_size = min(it for it in round_numbers(least) if it >= least)
    first = np.floor(box[0, :2] / pixel_size)
    counts = np.maximum(np.ceil(box[1, :2] / pixel_size) - first, _LEAST_SIDE)
    if is_too_large(*counts):
        raise LimitError(
            f"At {pixel_size:g} a pixel, the orthophoto would have {counts[0]:,.0f} x "
            f"{counts[1]:,.0f} pixels. Choose larger pixels, or a section box round a part of it."
        )
    to_world = np.linalg.inv(to_map)
    across, _, up = np.linalg.norm(to_world[:3, :3], axis=0).tolist()
    headroom = float(np.ptp(box, axis=0).max()) / 10 + pixel_size
    to_world[:, 3] = to_world @ (*(first + counts / 2) * pixel_size, box[1, 2] + headroom, 1)
    to_world[:3, :3] /= across, across, up
    x, y = (counts * pixel_size * across / 2).tolist()
    near, far = headroom * up / 10, float(np.ptp(box[:, 2]) + 2 * headroom) * up
    width, height = map(int, counts)
    return Camera(to_world, (-x, x, -y, y), width, height, near, far, orthographic=True)


def pixel_size_of(camera: Camera, to_map: Doubles) -> float:
    """In the map's units. Rounding takes off what Blender's floats have added."""
    left, right, _, _ = camera.window
    step = to_map[:2, :3] @ camera.to_world[:3, 0] * (right - left) / camera.width
    return float(f"{math.hypot(*step):.6g}")


def world_file(camera: Camera, to_map: Doubles) -> str:
    """A pixel's steps to the right and down, and the middle of the top left pixel."""
    size, (x, y) = pixel_size_of(camera, to_map), to_map[:2] @ camera.to_world[:, 3]
    corner = x - size * (camera.width - 1) / 2, y + size * (camera.height - 1) / 2
    return "".join(f"{it:.12f}\n" for it in (size, 0, 0, -size, *corner))


def world_file_path(picture: Path) -> Path:
    """As GIS programs expect: .pgw for .png, .tfw for .tif."""
    suffix = picture.suffix.lower()
    return picture.with_suffix(f".{suffix[1]}{suffix[-1]}w")
