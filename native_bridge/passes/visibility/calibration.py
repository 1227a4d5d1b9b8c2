"""Finds which of the rasterizer's paths work on a device, and where hardware starts to win.

A path is tried only once a render may use it, and what is found is remembered on disk.
"""

from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from ...errors import UnsupportedError
from ...geometry.meshlets.build import build_geometry
from ...geometry.model import Mesh
from ...resident.device_scene import DeviceScene
from ...scene.procedural import grid_triangles, look_at, make_scene, translations
from ...scene.settings import HardwarePath, Raster, Settings
from ...vulkan.device import Device
from ...vulkan.memory import Closing
from ..findings import Findings
from .path_check import PATHS, wrong_pixels
from .rasterizer import NEVER_HARDWARE, Rasterizer

_VERSION = 2  # of the measurement and its file
_FRAME, _SHEETS, _REPEATS = 1024, 4, 3
_SIDES = (4, 8, 16, 32, 64, 256)  # of the triangles' boxes, in pixels
_BRISK_MS = 0.5  # for the finest sheets in software, on a device that the profiles suit


@dataclass(frozen=True)
class Tuning:
    software_limit: int = 0
    hardware_path: HardwarePath = "AUTO"
    raster: Raster = "AUTO"


def tuning(device: Device) -> Tuning:
    """For a user who leaves every choice open."""
    return device.singleton(Calibration).completed(Tuning())


def calibrated(device: Device, settings: Settings) -> Settings:
    """The settings, with the device's tuning wherever the user left the choice open."""
    chosen = Tuning(settings.software_limit, settings.hardware_path, settings.raster)
    return _tuned(settings, device.singleton(Calibration).completed(chosen))


@lru_cache(maxsize=16)
def _tuned(settings: Settings, found: Tuning) -> Settings:
    return replace(settings, **vars(found))


class Calibration(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._completed: dict[Tuning, Tuning] = {}
        self._found = Findings(device, "calibration", _VERSION, len(_SIDES))

    def close(self) -> None:
        """It holds nothing on the device."""

    def completed(self, chosen: Tuning) -> Tuning:
        """Every path gives the same picture, so one that fails gives way even if it was chosen."""
        if chosen not in self._completed:
            self._completed[chosen] = self._complete(chosen)
        return self._completed[chosen]

    def _complete(self, chosen: Tuning) -> Tuning:
        limit, raster = chosen.software_limit, chosen.raster
        path = chosen.hardware_path
        if fixed := self._device.profile.software_limit:
            return Tuning(limit or fixed, "VERTEX_PULLING" if path == "AUTO" else path, raster)
        if not self._works("VERTEX_PULLING"):  # beside mesh shaders too, it draws what is clipped
            if not self._works("SOFTWARE"):
                raise UnsupportedError(
                    f"{self._device.report.name} draws a test picture wrongly. Update its driver, "
                    "and if that does not help, report what `doctor --self-test` prints."
                )
            return Tuning(NEVER_HARDWARE, "VERTEX_PULLING", "AUTO")
        if raster != "HARDWARE" and not self._works("SOFTWARE"):
            raster = "HARDWARE"
        path = self._hardware_path("VERTEX_PULLING" if raster == "SOFTWARE" else path)
        if raster == "AUTO" and not limit:
            limit = split_point(self._times("SOFTWARE"), self._times(path))
            if self._times("SOFTWARE")[0] > _BRISK_MS:  # its very first frame might be too long
                self._device.pace.take_care()
        return Tuning(limit, path, raster)

    def _hardware_path(self, chosen: HardwarePath) -> HardwarePath:
        offered = self._device.report.mesh_shaders
        if chosen == "VERTEX_PULLING" or not (offered and self._works("MESH_SHADER")):
            return "VERTEX_PULLING"
        if chosen == "AUTO":
            ratios = self._times("MESH_SHADER") / self._times("VERTEX_PULLING").clip(1e-9)
            return "MESH_SHADER" if ratios.mean() < 1 else "VERTEX_PULLING"
        return chosen

    def _works(self, path: str) -> bool:
        faults = partial(wrong_pixels, self._device, path)
        return self._found.works(path, faults, is_optional=path == "MESH_SHADER")

    def _times(self, path: str) -> NDArray[np.float64]:
        return self._found.times(path, lambda: measure(self._device, path))


def measure(device: Device, path: str) -> list[float]:
    """Times sheets of equal triangles, smallest first, from device timestamps."""
    settings = replace(PATHS[path], use_culling=False)
    camera = look_at((0, 0, 0), (0, 0, 1), _FRAME, _FRAME, half_width=1.0, orthographic=True)
    offsets = [(0.0003 * sheet, 0.0007 * sheet, 1.0 + sheet) for sheet in range(_SHEETS)]
    times = []
    with DeviceScene(device) as scene, Rasterizer(device) as raster:
        for side in _SIDES:
            sheet = build_geometry(_sheet(_FRAME // side))
            scene.update(make_scene([sheet], translations(offsets)))
            draws = (raster.draw(scene, camera, settings) for _ in range(_REPEATS))
            times.append(min(sum(ms.values()) for ms in draws))
    return times


def split_point(software_ms: np.typing.ArrayLike, hardware_ms: np.typing.ArrayLike) -> int:
    """The software limit, given both paths' times for each size of triangle, smallest first."""
    software_wins = np.flatnonzero(np.asarray(software_ms) <= np.asarray(hardware_ms))
    if len(software_wins) == 0:
        return _SIDES[0] ** 2 // 4
    last = int(software_wins[-1])
    return NEVER_HARDWARE if last == len(_SIDES) - 1 else _SIDES[last] * _SIDES[last + 1]


def _sheet(quads: int) -> Mesh:
    points = np.zeros(((quads + 1) ** 2, 3), np.float32)
    points[:, :2] = np.indices((quads + 1, quads + 1)).reshape(2, -1).T * (2 / quads) - 1
    return Mesh(points, grid_triangles(quads, quads))
