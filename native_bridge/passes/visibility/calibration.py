"""Finds which of the rasterizer's paths work on a device, and where hardware starts to win.

A path is tried only once a render may use it, and what is found is remembered on disk.
"""

import json
import logging
import os
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from ... import devices
from ...errors import DeviceLostError, MeshletError, OutOfMemoryError, UnsupportedError
from ...geometry.meshlets.build import build_geometry
from ...geometry.model import Mesh
from ...resident.device_scene import DeviceScene
from ...scene.procedural import grid_triangles, look_at, make_scene, translations
from ...scene.settings import HardwarePath, Raster, Settings
from ...vulkan.device import Device
from ...vulkan.memory import Closing
from .path_check import PATHS, wrong_pixels
from .rasterizer import NEVER_HARDWARE, Rasterizer

_VERSION = 2  # of the measurement and its file
_FRAME, _SHEETS, _REPEATS = 1024, 4, 3
_SIDES = (4, 8, 16, 32, 64, 256)  # of the triangles' boxes, in pixels
_BRISK_MS = 0.5  # for the finest sheets in software, on a device that the profiles suit
_log = logging.getLogger(__name__)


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
        report, folder = device.report, devices.configuration().cache_dir
        key = crc32(f"{_VERSION} {report.name} {report.driver}".encode())
        self._file = folder and folder / f"calibration-{key:08x}.json"
        # By path: whether it "works", and its "ms" for each size of triangle once it is timed
        self._found: dict[str, dict[str, Any]] = device.history.setdefault("calibration", {})
        if self._file and not self._found:
            self._found |= _load(self._file)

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
        if path not in self._found:
            is_optional = path == "MESH_SHADER"
            if is_optional:  # beforehand, since a driver that crashes takes the process with it
                self._remember(path, {"works": False})
            try:
                works = not wrong_pixels(self._device, path)
            except OutOfMemoryError:
                self._remember(path, None)
                raise
            except MeshletError as error:
                if isinstance(error, DeviceLostError) or not is_optional:
                    raise
                works = False
            self._remember(path, {"works": works})
            if not works:
                _log.warning("%s is off: it fails on %s.", path, self._device.report.name)
        return bool(self._found[path]["works"])

    def _times(self, path: str) -> NDArray[np.float64]:
        if "ms" not in self._found[path]:
            self._remember(path, {"works": True, "ms": measure(self._device, path)})
        return np.array(self._found[path]["ms"])

    def _remember(self, path: str, facts: dict[str, Any] | None) -> None:
        self._found.pop(path, None)
        if facts:
            self._found[path] = facts
        if self._file:
            with suppress(OSError):  # a read-only cache must not stop a render
                self._file.parent.mkdir(parents=True, exist_ok=True)
                unfinished = self._file.with_suffix(f".{os.getpid()}")
                unfinished.write_text(json.dumps(self._found))
                unfinished.replace(self._file)


def _load(file: Path) -> dict[str, dict[str, Any]]:
    """Nothing, if it is missing or damaged."""
    with suppress(OSError, ValueError, TypeError, KeyError, AttributeError):
        found: dict[str, dict[str, Any]] = json.loads(file.read_bytes())
        if all(
            isinstance(facts["works"], bool)
            and np.array(facts.get("ms", _SIDES), float).shape == (len(_SIDES),)
            for facts in found.values()
        ):
            return found
    return {}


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
