"""Cuts an area lamp that shines through openings into parts, each with shadows of its own.

Shadows are seen from a lamp's centre. That fails for a lamp that is wider than its distance to a
wall with windows, where the centre may see only a pier.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...layout import constant
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.model import Scene
from ...scene.settings import Settings
from ...vulkan.device import Device
from ...vulkan.memory import Closing
from ..visibility.attempt import Tick
from ..visibility.rasterizer import NEVER_HARDWARE, Rasterizer
from .changes import same_shapes
from .lamps import RECTANGLE, Lamps

WALL_PARTS = range(12, 17)  # of a lamp behind a wall
BAR_PARTS = range(4, 7)  # of one that is clear but for its centre
MAX_LAMPS = 16  # the largest are looked at
_FACE = 48  # texels across a lamp
_MARGIN = 12  # and around it, where a window's frame may be
_OPEN = 0.02  # the least area of openings, as a share of the lamp's
_BLOCKED = 0.25  # the share of a lamp that a wall must cover, unless it covers the centre
_ELLIPSE = constant("LAMP_ELLIPSE")
_SETTINGS = Settings(occlusion="OFF", software_limit=NEVER_HARDWARE)

type Grid = tuple[int, int]  # columns and rows


class Openings(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._scene: Scene | None = None
        self._grids: dict[bytes, dict[float, Grid]] = {}  # by a lamp's outline, and the LOD error
        self._lod_error = 0.0
        self._cut: tuple[Lamps, dict[int, Grid], Lamps, NDArray[np.bool_]] | None = None

    def cut(
        self,
        scene: DeviceScene,
        lamps: Lamps,
        casts: NDArray[np.bool_],
        settings: Settings,
        tick: Tick,
    ) -> tuple[Lamps, NDArray[np.bool_]]:
        """The lamps, with such ones in parts: the same array for as long as they stay."""
        # A frame at full detail must not depend on whether levels happen to be built.
        lod_error = float(settings.lod_error > 0)
        unchanged = self._scene is scene.scene and self._lod_error == lod_error
        if self._cut and self._cut[0] is lamps and unchanged:
            return self._cut[2:]
        self._lod_error = lod_error
        grids = self._find_grids(scene, lamps, casts, tick)
        if not self._cut or self._cut[0] is not lamps or self._cut[1] != grids:
            self._cut = lamps, grids, *_in_parts(lamps, casts, grids)
        self._scene = scene.scene
        return self._cut[2:]

    def close(self) -> None:
        self._scene, self._grids, self._cut = None, {}, None

    def _find_grids(
        self, scene: DeviceScene, lamps: Lamps, casts: NDArray[np.bool_], tick: Tick
    ) -> dict[int, Grid]:
        rows = np.flatnonzero(casts & (lamps["kind"] >= RECTANGLE))
        rows = rows[np.argsort(-lamps["extent"][rows].max(axis=1), kind="stable")[:MAX_LAMPS]]
        known = self._grids if len(rows) and same_shapes(self._scene, scene.scene) else {}
        self._scene, self._grids, grids = None, {}, {}
        settings = replace(_SETTINGS, lod_error=self._lod_error)
        with Rasterizer(self._device) as raster:
            for row in rows.tolist():
                lamp = lamps[row]
                key = b"".join(lamp[name].tobytes() for name in ("position", "axes", "extent"))
                found = self._grids[key] = known.setdefault(key, {})
                if settings.lod_error not in found:
                    camera = _camera(lamp)
                    raster.draw(scene, camera, settings, shadow=True, timed=False, tick=tick)
                    found[settings.lod_error] = _grid(lamp, self._depths(raster))
                grids[row] = found[settings.lod_error]
        return {row: grid for row, grid in grids.items() if grid != (1, 1)}

    def _depths(self, raster: Rasterizer) -> NDArray[np.float64]:
        """As shares of the camera's range: see depthCode."""
        side = _FACE + 2 * _MARGIN
        keys = self._device.read(raster.keys, np.uint64, side**2)
        depths: NDArray[np.float64] = keys.reshape(side, side) / 2.0**64
        return depths


def _camera(lamp: np.void) -> Camera:
    """Looks straight ahead from all of a lamp's face, as far as the lamp is long."""
    to_world = np.eye(4)
    to_world[:3, :3], to_world[:3, 3] = lamp["axes"].T, lamp["position"]
    side, length = _FACE + 2 * _MARGIN, 2 * float(lamp["extent"].max())
    x, y = (lamp["extent"] * side / _FACE).tolist()
    return Camera(to_world, (-x, x, -y, y), side, side, 1e-4 * length, length, orthographic=True)


def _grid(lamp: np.void, depths: NDArray[np.float64]) -> Grid:
    # An opening lies between two things that are at most half as far as what shows through it.
    rims = np.minimum(_between(depths), _between(depths.T).T)
    opening = depths > 2 * rims
    if opening.sum() < _OPEN * _FACE**2:
        return 1, 1
    wall = min(2 * float(np.median(rims[opening])), 0.5)
    blocked = ((depths < wall) & ~opening)[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    middle = slice(_FACE // 2 - 1, _FACE // 2 + 1)
    walled = blocked.mean() >= _BLOCKED
    if not (walled or blocked[middle, middle].any()):
        return 1, 1
    width, height = lamp["extent"].tolist()
    counts = WALL_PARTS if walled else BAR_PARTS
    grids = [(x, count // x) for count in counts for x in range(1, count + 1) if count % x == 0]
    return min(grids, key=lambda grid: _cost(grid, blocked, width / height))


def _cost(grid: Grid, blocked: NDArray[np.bool_], aspect: float) -> float:
    """Grows with what the parts' centres get wrong about them, and with their length."""
    columns, rows = grid
    y, x = ((2 * np.arange(_FACE) + 1) * count // (2 * _FACE) for count in (rows, columns))
    # A centre stands for the texels around it, so that one at a window's edge counts as half.
    wrong = -blocked.astype(float)
    for side in -1, 0:
        center_y, center_x = ((2 * y + 1) * _FACE // rows, (2 * x + 1) * _FACE // columns)
        wrong += blocked[np.ix_((center_y + side) // 2, (center_x + side) // 2)] / 2
    parts = np.bincount((y[:, None] * columns + x).ravel(), wrong.ravel()) / _FACE**2
    error = (np.abs(parts).sum() / 2 + abs(parts.sum())) / max(1 - blocked.mean(), 0.05)
    return float(error + 0.1 * math.log2(aspect * rows / columns) ** 2)


def _between(depths: NDArray[np.float64]) -> NDArray[np.float64]:
    """The least depth that a row reaches on both sides of each texel."""
    left, right = (np.minimum.accumulate(it, axis=1) for it in (depths, depths[:, ::-1]))
    both: NDArray[np.float64] = np.maximum(left, right[:, ::-1])
    return both


def _in_parts(
    lamps: Lamps, casts: NDArray[np.bool_], grids: dict[int, Grid]
) -> tuple[Lamps, NDArray[np.bool_]]:
    if not grids:
        return lamps, casts
    parts = np.concatenate([_parts(lamps[row], grid) for row, grid in grids.items()])
    whole = np.delete(np.arange(len(lamps)), list(grids))
    return np.concatenate([lamps[whole], parts]), np.append(casts[whole], np.ones(len(parts), bool))


def _parts(lamp: np.void, grid: Grid) -> Lamps:
    """Rectangles that share a lamp's power by how much of it each holds."""
    columns, rows = grid
    x, y = ((np.arange(8 * count) + 0.5) / (4 * count) - 1 for count in grid)
    inside = (np.hypot(x, y[:, None]) < 1) | (lamp["kind"] != _ELLIPSE)
    shares = inside.reshape(rows, 8, columns, 8).sum(axis=(1, 3)).ravel() / inside.sum()
    places = np.stack(np.meshgrid(*(it.reshape(-1, 8).mean(axis=1) for it in (x, y))), axis=2)
    parts: Lamps = np.full(columns * rows, lamp)
    parts["position"] += places.reshape(-1, 2) * lamp["extent"] @ lamp["axes"][:2]
    parts["kind"], parts["extent"] = RECTANGLE, lamp["extent"] / grid
    parts["intensity"] *= shares[:, None]
    return parts.compress(shares > 0)
