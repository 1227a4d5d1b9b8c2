"""Finds where hardware starts to beat compute on a device, and remembers it."""

import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from zlib import crc32

import numpy as np

from ... import devices
from ...geometry.meshlets.build import build_geometry
from ...geometry.model import Mesh
from ...resident.device_scene import DeviceScene
from ...scene.procedural import grid_triangles, look_at, make_scene, translations
from ...scene.settings import HardwarePath, Settings
from ...vulkan.device import Device
from ...vulkan.memory import Closing
from .rasterizer import NEVER_HARDWARE, Rasterizer

_VERSION = 1  # of the measurement and its file
_FRAME, _SHEETS, _REPEATS = 1024, 4, 3
_SIDES = (4, 8, 16, 32, 64, 256)  # of the triangles' boxes, in pixels
_PATHS: tuple[HardwarePath, ...] = ("VERTEX_PULLING", "MESH_SHADER")


@dataclass(frozen=True)
class Tuning:
    software_limit: int
    hardware_path: HardwarePath


class _Remembered(Closing):
    def __init__(self, device: Device) -> None:
        fixed = device.profile.software_limit
        self.tuning = Tuning(fixed, "VERTEX_PULLING") if fixed else load_or_measure(device)

    def close(self) -> None:
        """It holds nothing on the device."""


def tuning(device: Device) -> Tuning:
    return device.singleton(_Remembered).tuning


def calibrated(device: Device, settings: Settings) -> Settings:
    """The settings, with the device's tuning wherever the user left the choice open."""
    return _completed(settings, tuning(device))


@lru_cache(maxsize=16)
def _completed(settings: Settings, found: Tuning) -> Settings:
    path = settings.hardware_path
    return replace(
        settings,
        software_limit=settings.software_limit or found.software_limit,
        hardware_path=found.hardware_path if path == "AUTO" else path,
    )


def load_or_measure(device: Device) -> Tuning:
    folder = devices.configuration().cache_dir
    if folder is None:
        return measure(device)
    key = crc32(f"{_VERSION} {device.report.name} {device.report.driver}".encode())
    path = folder / f"calibration-{key:08x}.json"
    with suppress(OSError, ValueError, TypeError):  # a missing or damaged file is measured again
        stored = Tuning(**json.loads(path.read_bytes()))
        if 0 < stored.software_limit <= NEVER_HARDWARE and stored.hardware_path in _PATHS:
            return stored
    found = measure(device)
    with suppress(OSError):  # a read-only cache must not stop a render
        _store(path, found)
    return found


def measure(device: Device) -> Tuning:
    """Times sheets of equal triangles by each path, from device timestamps."""
    paths = _PATHS[: 1 + device.report.mesh_shaders]
    modes = [Settings(software_limit=NEVER_HARDWARE, use_culling=False)]
    modes += [replace(modes[0], raster="HARDWARE", hardware_path=path) for path in paths]
    camera = look_at((0, 0, 0), (0, 0, 1), _FRAME, _FRAME, half_width=1.0, orthographic=True)
    offsets = [(0.0003 * sheet, 0.0007 * sheet, 1.0 + sheet) for sheet in range(_SHEETS)]
    times = np.full((len(_SIDES), len(modes)), np.inf)
    with DeviceScene(device) as scene, Rasterizer(device) as raster:
        for row, side in enumerate(_SIDES):
            scene.update(
                make_scene([build_geometry(_sheet(_FRAME // side))], translations(offsets))
            )
            for column, settings in [*enumerate(modes)] * _REPEATS:
                ms = raster.draw(scene, camera, settings)
                times[row, column] = min(times[row, column], sum(ms.values()))
    hardware = times[:, 1:]
    best = int(np.argmin((hardware / hardware[:, :1].clip(1e-9)).sum(axis=0)))
    return Tuning(split_point(times[:, 0], hardware[:, best]), paths[best])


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


def _store(path: Path, found: Tuning) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}")
    unfinished.write_text(json.dumps(asdict(found)))
    unfinished.replace(path)
