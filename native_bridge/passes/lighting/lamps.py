"""Lights in Blender's units, as the table that shaders read."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...layout import constant, struct
from ...scene.camera import Camera
from ...scene.lights import Light
from ...scene.model import CASTS_SHADOW

Lamps = NDArray[np.void]

SUN = constant("LAMP_SUN")
_SEEN_BY_CAMERA, _IN_WORLD_NODES = constant("LAMP_SEEN_BY_CAMERA"), constant("LAMP_IN_WORLD_NODES")
_LEAST_EXTENT = 1e-6  # of an area lamp, whose area would otherwise underflow

STUDIO_AMBIENT = (0.2, 0.2, 0.2)
_STUDIO = (  # toward the light on the camera's axes, irradiance, colour
    ((-0.45, 0.6, 0.66), 2.2, (1.0, 0.98, 0.94)),
    ((0.8, -0.1, 0.45), 0.6, (0.9, 0.95, 1.0)),
    ((0.3, 0.6, -0.74), 1.0, (1.0, 1.0, 1.0)),
)


class LampTable:
    """Describes only the lights that it did not have last time."""

    def __init__(self) -> None:
        self._rows: dict[Light, bytes] = {}

    def of(self, lights: list[Light], records: list[int]) -> Lamps:
        """The lamps that give light, suns first. `records` are those of their nodes."""
        if news := [light for light in lights if light not in self._rows]:
            self._rows |= zip(news, (lamp.tobytes() for lamp in _described(news)), strict=True)
        self._rows = {light: self._rows[light] for light in lights}
        joined = bytearray().join(self._rows[light] for light in lights)
        lamps: Lamps = np.frombuffer(joined, struct("Lamp"))
        lamps["record"] = records
        numbers = lamps.view(np.float32).reshape(-1, lamps.itemsize // 4)
        shining = np.flatnonzero(np.isfinite(numbers).all(axis=1) & lamps["intensity"].any(axis=1))
        suns_first: Lamps = lamps.take(
            shining[np.argsort(lamps["kind"][shining] != SUN, kind="stable")]
        )
        return suns_first


def _described(lights: list[Light]) -> Lamps:
    lamps = np.zeros(len(lights), struct("Lamp"))
    matrices = np.array([light.to_world[:3] for light in lights]).reshape(-1, 3, 4)
    with np.errstate(all="ignore"):
        scales = np.linalg.norm(matrices[:, :, :3], axis=1)
        lamps["position"], lamps["axes"] = matrices[:, :, 3], _axes(matrices)
        lamps["scale"] = np.einsum("nij,nji->ni", lamps["axes"], matrices[:, :, :3])
        for lamp, light, scale in zip(lamps, lights, scales, strict=True):
            _describe(lamp, light, scale)
    return lamps


def studio_lamps(camera: Camera) -> Lamps:
    """A key, a fill and a rim light that turn with the camera."""
    lamps = _unturned_studio().copy()
    lamps["axes"] = lamps["axes"] @ camera.to_world[:3, :3].T
    return lamps


@cache
def _unturned_studio() -> Lamps:
    return _described(
        [
            distant_light(np.array(toward), color, power, 0.3, casts_shadow=False)
            for toward, power, color in _STUDIO
        ]
    )


def distant_light(
    toward: NDArray[np.float64],
    color: tuple[float, float, float],
    power: float,
    angle: float,
    *,
    casts_shadow: bool = True,
) -> Light:
    to_world = np.eye(4)
    to_world[:3, 0], to_world[:3, 2] = 0, toward
    return Light("SUN", to_world, color, power, casts_shadow, angle)


def _axes(matrices: NDArray[np.float64]) -> NDArray[np.float64]:
    """Orthonormal x, y and z as rows. Any direction serves for an axis that is scaled away."""
    x, z = matrices[:, :, 0], matrices[:, :, 2]
    z = np.where(z.any(axis=1, keepdims=True), z, (0, 0, 1))
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    y, spare = np.cross(z, x), np.cross(z, np.eye(3)[np.abs(z).argmin(axis=1)])
    y = np.where(y.any(axis=1, keepdims=True), y, spare)
    y /= np.linalg.norm(y, axis=1, keepdims=True)
    return np.stack([np.cross(y, z), y, z], axis=1)


def _describe(lamp: np.void, light: Light, scale: NDArray[np.float64]) -> None:
    lamp["receiverSet"] = light.receiver_set
    lamp["flags"] = _SEEN_BY_CAMERA * light.seen_by_camera | _IN_WORLD_NODES * light.in_world_nodes
    lamp["rayFlags"] = (CASTS_SHADOW | light.blocker_set << 8) * light.casts_shadow
    lamp["factors"] = light.diffuse_factor, light.specular_factor, light.transmission_factor
    lamp["scattered"] = light.volume_factor
    if light.kind == "SUN":
        half_angle = min(light.angle / 2, 1.5)
        lamp["kind"], lamp["extent"] = SUN, math.tan(half_angle)
        area, per_watt = math.pi * math.sin(half_angle) ** 2 or 1.0, 1.0
    elif light.kind == "AREA":
        width, height = light.size * scale[:2]
        lamp["kind"] = constant("LAMP_ELLIPSE") if light.elliptic else constant("LAMP_RECTANGLE")
        lamp["extent"] = np.maximum((width / 2, height / 2), _LEAST_EXTENT)
        area = width * height * (math.pi / 4 if light.elliptic else 1)
        per_watt = 1 / math.pi if area > 0 else 0.0
        half_spread = max(light.spread / 2, 1e-3)
        if half_spread < math.pi / 2 - 1e-3:
            lamp["spreadTangent"] = math.tan(half_spread)
            lamp["spreadScale"] = 1 / (math.tan(half_spread) - half_spread)
    else:
        lamp["kind"] = constant("LAMP_GLOW" if light.soft_falloff else "LAMP_SPHERE")
        lamp["extent"] = light.radius
        area, per_watt = 4 * (math.pi * light.radius**2 or 1.0), 1 / (4 * math.pi)
    if light.kind == "SPOT":
        lamp["coneCosine"] = cosine = math.cos(light.spot_angle / 2)
        lamp["coneScale"] = scale[2] / scale[:2]
        lamp["coneSharpness"] = 1 / max((1 - cosine) * light.spot_blend, 1e-7)
    power = light.power * per_watt * (1.0 if light.normalize else area)
    aimed = light.kind == "POINT" or scale[2] > 0
    lamp["intensity"] = np.multiply(light.color, power * aimed)
