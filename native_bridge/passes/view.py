"""A Camera as the View that shaders read."""

from collections.abc import Sequence
from struct import Struct

import numpy as np
from numpy.typing import NDArray

from ..layout import constant, packer, struct
from ..resident.device_scene import DeviceScene
from ..scene.camera import Camera

Record = NDArray[np.void]

_VEC3 = Struct("3f")
_VIEW = packer(
    "View", "scene", "keys", "toWorld", "origin", "originRest", "focal", "center", "toGuard",
    "frame", "size", "near", "far", "orthographic", "sampleIndex", "clipCount",
)  # fmt: skip
_GUARD_SIZE = constant("GUARD_SIZE")
_GUARD_START = (constant("MAX_FRAME") - _GUARD_SIZE) // 2
GUARD_BAND = _GUARD_START, _GUARD_START, _GUARD_SIZE, _GUARD_SIZE  # the hardware's viewport
# Where snap() in raster/triangle.glsl wants the frame's corner, in pixels from the guard band's
_FRAME_CORNER = 0.5 - _GUARD_START - 0.5 ** constant("SUBPIXEL_BITS")
_CLIP_MARGIN = 0.03  # pixels
_FORWARD = np.array([[1.0], [1.0], [-1.0]])  # view space looks along +z, a Camera along -z


def view_axes(camera: Camera) -> NDArray[np.float64]:
    """View space's x, y and z in the world, one a row."""
    return camera.to_world[:3, :3].T * _FORWARD


def pixel_groups(size: Sequence[int]) -> tuple[int, int, int]:
    """The workgroups of 16x8 that cover a frame."""
    return -(-size[0] // 16), -(-size[1] // 8), 1


def resized(view: Record, size: tuple[int, int]) -> Record:
    """The same view, on another grid of pixels."""
    scale, result = np.divide(size, view["size"]), view.copy()
    result["size"] = size
    for field in ("focal", "center"):
        result[field] *= scale
    corner = np.array([0.0, 0.0, 1.0, 1.0]) * _FRAME_CORNER / _GUARD_SIZE
    result["toGuard"] = (view["toGuard"] - corner) * np.tile(scale, 2) + corner
    return result


def view_record(
    scene: DeviceScene,
    camera: Camera,
    keys: int,
    sample: int = 0,
    offset: tuple[float, float] = (0.0, 0.0),
) -> Record:
    """`keys` is an address, and `offset` moves each sample from its pixel's centre."""
    left, right, bottom, top = camera.window
    focal = camera.width / (right - left), camera.height / (top - bottom)
    center = -left * focal[0] - offset[0], -bottom * focal[1] - offset[1]
    (xx, yx, zx, x), (xy, yy, zy, y), (xz, yz, zz, z), _ = camera.to_world.tolist()
    whole, crop_x, crop_y = camera.in_frame
    origin = _VEC3.unpack(_VEC3.pack(x, y, z))
    packed = _VIEW.pack(
        scene.tables.tobytes(), keys,
        xx, xy, xz, yx, yy, yz, -zx, -zy, -zz,
        *origin, x - origin[0], y - origin[1], z - origin[2],
        *focal, *center, focal[0] / _GUARD_SIZE, focal[1] / _GUARD_SIZE,
        (center[0] + _FRAME_CORNER) / _GUARD_SIZE, (center[1] + _FRAME_CORNER) / _GUARD_SIZE,
        1 / whole.width, 1 / whole.height,
        (crop_x + offset[0]) / whole.width, (crop_y + offset[1]) / whole.height,
        camera.width, camera.height, camera.near, camera.far, camera.orthographic,
        sample, len(camera.clip_planes),
    )  # fmt: skip
    view: Record = np.ndarray((), struct("View"), bytearray(packed))
    if camera.clip_planes:
        view["clipPlanes"][: len(camera.clip_planes)] = _clip_planes(camera, min(focal))
    return view


def _clip_planes(camera: Camera, focal: float) -> NDArray[np.float64]:
    """Each moves a little toward what is kept, so that a face in the plane is cut as a whole."""
    world = np.array(camera.clip_planes, np.float64)
    planes = np.c_[world[:, :3] @ view_axes(camera).T, world @ camera.to_world[:, 3]]
    lengths = np.linalg.norm(planes[:, :3], axis=1)
    planes[lengths == 0], lengths[lengths == 0] = (0, 0, 1, 1e30), 1  # an unused one keeps all
    planes /= lengths[:, None]
    if camera.orthographic:
        planes[:, 3] -= _CLIP_MARGIN / focal + 4e-7 * (camera.far - camera.near)
    else:
        planes[:, 2] -= _CLIP_MARGIN / focal
    return planes
