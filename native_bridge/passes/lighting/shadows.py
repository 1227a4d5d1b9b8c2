"""Chooses which lamps get shadow maps, and how large."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.model import Scene
from ...scene.settings import Settings
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from ..view import view_axes
from ..visibility.attempt import Tick
from .bounds import Bounds, caster_bounds, instance_spheres, same_bounds
from .changes import reshaped_rows
from .lamps import SUN, Lamps
from .shadow_layout import MAX_CASCADES, Window, cascades, local_windows, pixels_across, sun_window
from .shadow_maps import ShadowMaps

MAX_SHADOWED = 256  # local lamps in one frame
MEMORY_CAP = 1 << 30  # and a quarter of the device's budget
MIN_RESOLUTION = 64
_MAX_FOLLOWED = 512  # changed instances; more would leave little of any map


class Shadows(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._cap = min(MEMORY_CAP, device.memory.budget // 4)
        self.maps = ShadowMaps(device)
        self.address = 0  # of the table of ShadowMaps
        self._scene: Scene | None = None
        self._bounds: Bounds | None = None
        self._fitted: dict[int, list[Window]] = {}  # by lamp
        self._fitted_for: tuple[Lamps, int, int] | None = None
        self._shown: tuple[dict[int, list[Window]], float, Lamps] | None = None

    def update(
        self,
        scene: DeviceScene,
        lamps: Lamps,
        casts: NDArray[np.bool_],
        camera: Camera,
        settings: Settings,
        tick: Tick,
    ) -> Lamps:
        """Returns the lamps with their maps filled in: the same array for as long as they stay."""
        if self._scene is not scene.scene:
            self._follow(scene)
        if self._bounds is None:
            return lamps
        plan = self._plan(lamps, casts, self._bounds, camera)
        lod_error = min(settings.lod_error, 1.0)
        if self._shown and self._shown[:2] == (plan, lod_error):
            self.maps.rest()
            return self._shown[2]
        self._shown = None
        windows = [window for group in plan.values() for window in group]
        settings = replace(settings, lod_error=lod_error)
        table = self.maps.table(scene, windows, settings, self._cap, tick)
        self.address = self._buffers.mirror("maps", (table,), lambda: table).address
        lamps = lamps.copy()
        lamps["mapCount"][list(plan)] = [len(group) for group in plan.values()]
        lamps["firstMap"] = np.cumsum(lamps["mapCount"]) - lamps["mapCount"]
        self._shown = plan, lod_error, lamps
        return lamps

    def close(self) -> None:
        self._scene = self._bounds = self._fitted_for = self._shown = None
        self.maps.close()
        self._buffers.close()

    def _follow(self, scene: DeviceScene) -> None:
        old, rows = self._scene, reshaped_rows(self._scene, scene.scene)
        self._scene = scene.scene
        if old is None or rows is None or len(rows) > _MAX_FOLLOWED:
            self.maps.outdate(None)
        elif len(rows):
            self.maps.outdate(np.vstack([instance_spheres(it, rows) for it in (old, scene.scene)]))
        else:
            return
        bounds = caster_bounds(scene)
        if not same_bounds(self._bounds, bounds):
            self._fitted_for = None
        self._bounds, self._shown = bounds, None

    def _plan(
        self, lamps: Lamps, casts: NDArray[np.bool_], bounds: Bounds, camera: Camera
    ) -> dict[int, list[Window]]:
        """Each shadowed lamp's windows, in the order of the lamps."""
        is_sun = lamps["kind"] == SUN
        suns, local = np.flatnonzero(casts & is_sun), np.flatnonzero(casts & ~is_sun)
        side = max(camera.width, camera.height)
        resolution = sun_resolution = self._resolution(side, len(suns))
        if self._device.profile.is_cpu:  # where a sun's map takes longer than a frame
            sun_resolution = self._resolution(min(side, pixels_across(bounds, camera)), len(suns))
        fitted_for, wanted = self._fitted_for, (lamps, resolution, sun_resolution)
        if not fitted_for or fitted_for[0] is not lamps or fitted_for[1:] != wanted[1:]:
            self._fitted, self._fitted_for, self._shown = {}, wanted, None
        plan = {}
        for index in suns.tolist():
            if index not in self._fitted:
                self._fitted[index] = [sun_window(lamps[index], bounds, sun_resolution)]
            whole = self._fitted[index][0]
            plan[index] = [whole, *cascades(whole, bounds, camera)]
        if len(local):
            # Shares come in powers of two, so that one lamp more seldom redraws the rest.
            shares = max(1 << (min(len(local), MAX_SHADOWED) - 1).bit_length(), 4)
            texels = min(4 * resolution**2, self._cap // 12) // shares
            for index in local[_that_matter(lamps[local], camera)].tolist():
                if index not in self._fitted:
                    self._fitted[index] = local_windows(lamps[index], bounds, texels, resolution)
                plan[index] = self._fitted[index]
        return dict(sorted(plan.items()))

    def _resolution(self, pixels: float, suns: int) -> int:
        """Texels across a map that shows so many pixels wide. Suns may take half of the memory."""
        resolution = 2048 if pixels > 1024 else 1024
        if not self._device.profile.is_cpu:
            resolution *= 2
        texels = self._cap // 8 // (max(suns, 1) * (1 + MAX_CASCADES))
        while resolution**2 > texels and resolution > MIN_RESOLUTION:
            resolution //= 2
        return resolution


def _that_matter(lamps: Lamps, camera: Camera) -> NDArray[np.intp]:
    """The lamps that reach into the view. Of too many, those that are brightest at the camera."""
    position = (lamps["position"] - camera.to_world[:3, 3]) @ view_axes(camera).T
    left, right, bottom, top = camera.window
    x, y, z = position.T
    depth = 1.0 if camera.orthographic else z
    outside = np.stack([left * depth - x, x - right * depth, bottom * depth - y, y - top * depth])
    if not camera.orthographic:
        outside /= np.hypot(1, camera.window)[:, None]
    outside = np.maximum(outside.max(axis=0), np.maximum(camera.near - z, z - camera.far))
    reaching = np.flatnonzero(outside * lamps["inverseRange"] < 1)
    remoteness = (np.linalg.norm(position, axis=1) * lamps["inverseRange"])[reaching]
    ranked: NDArray[np.intp] = reaching[np.argsort(remoteness, kind="stable")]
    return ranked[:MAX_SHADOWED]
