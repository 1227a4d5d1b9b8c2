"""The surfaces that each pixel sees, and which of the two ways finds them."""

from typing import Protocol

from ..scene.camera import Camera
from ..scene.settings import Settings
from ..vulkan.memory import Buffer
from .visibility.attempt import RasterJob


class FirstHits(Protocol):
    """The keys of one sample, from the rasterizer or from camera rays."""

    @property
    def job(self) -> RasterJob: ...

    @property
    def layers(self) -> Buffer | None: ...


def has_lens(camera: Camera, settings: Settings) -> bool:
    return settings.use_depth_of_field and camera.lens.radius > 0 and camera.lens.focus > 0


def are_random(camera: Camera, settings: Settings) -> bool:
    """Whether each pixel's ray takes a point of the lens, or a time, of its own.

    Lines are drawn from the rasterizer's keys, so a picture with any keeps to those.
    """
    is_result = settings.uses_rays and not settings.is_draft
    has_ink = settings.edges.has_ink(bool(camera.clip_planes))
    can_vary = is_result and not (has_ink or settings.frozen_camera)
    return can_vary and (has_lens(camera, settings) or settings.smears_motion)


def come_from_rays(camera: Camera, settings: Settings) -> bool:
    is_panorama = camera.panorama is not None and settings.view == "SHADED"
    return is_panorama or are_random(camera, settings)
