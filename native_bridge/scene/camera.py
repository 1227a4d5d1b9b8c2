"""Where a frame is seen from."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Lens(NamedTuple):
    focus: float = 10.0  # its distance
    radius: float = 0.0  # of the aperture, in world units; 0 is a pinhole
    blades: int = 0  # 0 is round
    rotation: float = 0.0  # of the blades
    ratio: float = 1.0  # of the aperture's height to its width


class Panorama(NamedTuple):
    """See the projections in camera_rays.glsl."""

    projection: Literal["EQUIRECTANGULAR", "CYLINDER", "CUBE_FACE", "POLYNOMIAL", "EQUISOLID"]
    window: tuple[float, float, float, float]  # of the whole frame, in about radians
    field_of_view: float = math.tau  # of a fisheye
    polynomial: tuple[float, ...] = (0.0, 1.0, 0.0, 0.0, 0.0)


@dataclass(frozen=True, eq=False)
class Camera:
    """Looks along its -z with +y up, as Blender's does. Pixel row 0 is the bottom one."""

    to_world: NDArray[np.float64]  # (4, 4), without scale
    # Left, right, bottom and top of the frame: at distance 1, or in world units if orthographic
    window: tuple[float, float, float, float]
    width: int
    height: int
    near: float = 0.1
    far: float = 1000.0
    orthographic: bool = False
    # At most twelve world planes (a, b, c, d); points with ax + by + cz + d < 0 are cut away
    clip_planes: tuple[tuple[float, float, float, float], ...] = ()
    lens: Lens = Lens()  # noqa: RUF009
    panorama: Panorama | None = None  # `window` is then a wide view ahead, for the rasterizer
    # The camera one frame earlier and later, for the Vector pass.
    # See also Settings.smears_motion.
    motion: "tuple[Camera, Camera] | None" = None
    by_sample: "tuple[Camera, ...]" = ()  # for motion blur: where it is at each sample's time
    # For a crop: the camera of the whole frame, and this one's first pixel in it
    whole: "tuple[Camera, int, int] | None" = None

    @property
    def in_frame(self) -> "tuple[Camera, int, int]":
        """As `whole`, for any camera: one that is no crop is its own whole frame."""
        return self.whole or (self, 0, 0)

    def at_sample(self, sample: int) -> "Camera":
        return self.by_sample[sample] if self.by_sample else self

    def on_film(self) -> "Camera":
        """With the window that its rays are made from, which a panorama keeps apart."""
        if self.panorama is None:
            return self
        whole, x, y = self.in_frame
        return replace(whole, window=self.panorama.window).cropped(x, y, self.width, self.height)

    def project(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """Where points of the world are in the frame, in pixels. NaN if they are behind it."""
        seen = (points - self.to_world[:3, 3]) @ self.to_world[:3, :3]
        depths = -seen[:, 2:]
        divisors = np.where(depths > self.near, 1.0 if self.orthographic else depths, np.nan)
        left, right, bottom, top = self.window
        scale = self.width / (right - left), self.height / (top - bottom)
        pixels: NDArray[np.float64] = (seen[:, :2] / divisors - (left, bottom)) * scale
        return pixels

    def coarser(self, divisor: float) -> "Camera":
        """The same view, with this many times fewer pixels a side."""
        if divisor == 1:
            return self
        width, height = (math.ceil(side / divisor) for side in (self.width, self.height))
        source, x, y = self.in_frame
        whole = self.whole and (source.coarser(divisor), int(x / divisor), int(y / divisor))
        return replace(self, width=width, height=height, whole=whole)

    def cropped(self, x: int, y: int, width: int, height: int) -> "Camera":
        """The camera of a rectangle of this one's pixels."""
        if (x, y, width, height) == (0, 0, self.width, self.height):
            return self
        left, right, bottom, top = self.window
        step_x, step_y = (right - left) / self.width, (top - bottom) / self.height
        left, bottom = left + x * step_x, bottom + y * step_y
        window = (left, left + width * step_x, bottom, bottom + height * step_y)
        motion = self.motion and (
            self.motion[0].cropped(x, y, width, height),
            self.motion[1].cropped(x, y, width, height),
        )
        source, old_x, old_y = self.in_frame
        whole = source, old_x + x, old_y + y
        return replace(self, window=window, width=width, height=height, motion=motion, whole=whole)
