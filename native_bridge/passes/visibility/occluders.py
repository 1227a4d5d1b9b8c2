"""What the first phase of occlusion culling draws: what was seen, or else what is near."""

from typing import NamedTuple

import numpy as np

from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ..view import view_axes

_SAMPLED_INSTANCES = 2048
_NEAR_SHARE = 0.15  # of the meshlets in view
# A prepass transforms all geometry once more, and pays where filling pixels would cost far more.
_DEEP_OVERDRAW, _PIXELS_A_TRIANGLE = 8, 4
_REST_SHARE, _REST_FRAMES = 0.15, 15
_FEW_SHARE, _FEW_MESHLETS = 0.25, 1000  # so few do not pay for the fixed cost of a second pass
_REST_TURN = np.cos(np.radians(10))


class OcclusionRest:
    """Leaves occlusion out for a few frames after one in which it hid next to nothing."""

    def __init__(self) -> None:
        self._frames = 0
        self._forward = np.zeros(3)
        self._meshlets = 0
        self._paid = False

    def rests(self, camera: Camera) -> bool:
        self._frames -= 1
        return self._frames >= 0 and camera.to_world[:3, 2] @ self._forward > _REST_TURN

    def observe(self, camera: Camera, rested: bool, drawn: int, occluded: int) -> None:
        if not rested:
            share = _FEW_SHARE if occluded < _FEW_MESHLETS else _REST_SHARE
            pays = occluded >= share * (drawn + occluded)
            # After a cut to another view, the first frame's history shows the wrong occluders.
            may_be_cut = self._paid or self._frames >= 0
            self._frames, self._paid = 0 if pays or may_be_cut else _REST_FRAMES, pays
            if self._frames:
                self._forward, self._meshlets = camera.to_world[:3, 2].copy(), drawn + occluded
        elif abs(drawn - self._meshlets) > _REST_SHARE * self._meshlets:
            self._frames = 0


def table_words(scene: DeviceScene, pixels: int) -> int:
    """A word for each bundle or, where pixels are fewer, a hash table that they cannot crowd."""
    return 1 << min(int(scene.tables["bundleCount"]), pixels).bit_length()


class Guess(NamedTuple):
    """How a frame with no history finds its occluders."""

    depth: float  # those in front of this
    prepass_divisor: int = 0  # or, unless 0, those that a frame this many times smaller shows


def guess_occluders(scene: DeviceScene, camera: Camera) -> Guess:
    instances = scene.scene.instances
    stride = len(instances) // _SAMPLED_INSTANCES | 1
    transforms, headers = (
        instances.transforms[::stride],
        scene.headers[instances.geometry[::stride]],
    )
    linear, spheres = transforms[:, :, :3].astype(np.float64), headers["sphere"]
    centers = np.einsum("nij,nj->ni", linear, spheres[:, :3]) + transforms[:, :, 3]
    x, y, z = view_axes(camera) @ (centers - camera.to_world[:3, 3]).T
    radii = spheres[:, 3] * np.linalg.norm(linear, axis=1).max(axis=1, initial=0.0)

    left, right, bottom, top = np.multiply.outer(
        camera.window, np.ones_like(z) if camera.orthographic else z + radii
    )
    in_view = (z + radii > camera.near) & (x + radii > left) & (x - radii < right)
    in_view &= (y + radii > bottom) & (y - radii < top)
    if not in_view.any():
        return Guess(camera.near)
    # From inside a large mesh, its centre says little.
    depths = np.maximum(z, camera.near + 0.3 * (z + radii - camera.near))[in_view]
    order = np.argsort(depths)
    meshlets = np.cumsum(headers["detailCount"][in_view][order], dtype=np.int64)
    depth = float(depths[order[np.searchsorted(meshlets, _NEAR_SHARE * meshlets[-1])]])

    frame_areas = ((right - left) * (top - bottom))[in_view]
    overdraw = stride * np.minimum(np.pi * radii[in_view] ** 2 / frame_areas, 1).sum()
    triangles = stride * headers["triangleCount"][in_view].sum(dtype=np.int64)
    pixels = overdraw * camera.width * camera.height
    if overdraw < _DEEP_OVERDRAW or pixels < _PIXELS_A_TRIANGLE * triangles:
        return Guess(depth)
    return Guess(depth, 4 if overdraw < 16 * _DEEP_OVERDRAW else 8)
