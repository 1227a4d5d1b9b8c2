"""What lighting needs from a baked world: its sun, its irradiance, its mipmaps and its chances.

Maps are octahedral, as in world_map.glsl.
"""

import math
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from ...scene.lights import Light
from .lamps import distant_light

Map = NDArray[np.float32]

SUN_RADIUS = math.radians(8)  # a wider source stays in the map
SUN_CONTRAST = 10.0  # times the mean radiance: only what is brighter goes to the sun
SUN_SHARE = 0.1  # of all the world's light, to be worth a shadow ray of its own


@cache
def _grid(size: int) -> tuple[Map, Map]:
    """Each texel's direction and solid angle."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, size)] * 2)
    z = 1 - np.abs(x) - np.abs(y)
    below = np.maximum(-z, 0)
    points = np.stack([x - np.copysign(below, x), y - np.copysign(below, y), z], axis=2)
    lengths = np.linalg.norm(points, axis=2)
    angles = lengths**-3
    angles[[0, -1]] /= 2
    angles[:, [0, -1]] /= 2
    angles *= 4 * math.pi / angles.sum()
    return (points / lengths[..., None]).astype(np.float32), angles.astype(np.float32)


def take_sun(radiance: Map) -> Light | None:
    """Moves a small, dominant source out of the map and into a lamp, whose light has no noise."""
    directions, angles = _grid(len(radiance))
    brightness = radiance @ np.full(3, 1 / 3, np.float32)
    total = float((brightness * angles).sum())
    threshold = SUN_CONTRAST * total / (4 * math.pi)
    peak = directions.reshape(-1, 3)[brightness.argmax()]
    inside = (directions @ peak > math.cos(SUN_RADIUS)) & (brightness > threshold)
    excess = radiance[inside] * (1 - threshold / brightness[inside, None])
    flux = excess * angles[inside, None].astype(float)
    weights = flux.mean(axis=1)
    if weights.sum() <= SUN_SHARE * total:
        return None
    radiance[inside] -= excess
    mean = weights @ directions[inside] / weights.sum()
    radius = math.acos(min(2 * float(np.linalg.norm(mean)) - 1, 1.0))  # of a disc as spread out
    sun = distant_light(
        mean / np.linalg.norm(mean), tuple(flux.sum(axis=0).tolist()), 1.0, 2 * radius
    )
    return replace(sun, in_world_nodes=True)


def mipmaps(radiance: Map, count: int) -> list[Map]:
    """Each level halves the last with a tent filter, weighted by solid angle."""
    levels = [radiance]
    while len(levels) < count:
        _, angles = _grid(len(levels[-1]))
        sums = np.dstack([levels[-1] * angles[..., None], angles])
        for _ in range(2):
            halved = sums[::2].copy()
            halved[1:] += sums[1::2] / 2
            halved[:-1] += sums[1::2] / 2
            sums = halved.swapaxes(0, 1)
        # An edge is folded at its middle, so its two halves are the same directions.
        sums[[0, -1]] += sums[[0, -1], ::-1]
        sums[:, [0, -1]] += sums[::-1, [0, -1]]
        levels.append(sums[..., :3] / sums[..., 3:])
    return levels


def running_shares(radiance: Map, cells: int) -> NDArray[np.float32]:
    """The chance of drawing any of the map's cells before each, row by row, and then 1.

    What is dimmer than the mean is mostly left to the rays that surfaces draw (Karlík, 2019).
    """
    _, angles = _grid(len(radiance))
    brightness = radiance.mean(axis=2, dtype=float)
    mean = (brightness * angles).sum() / (4 * math.pi)
    flux = (np.maximum(brightness - 0.5 * mean, 0.1 * brightness) + 1e-20) * angles
    flux = flux[1:, 1:] + flux[1:, :-1] + flux[:-1, 1:] + flux[:-1, :-1]
    sums = np.cumsum(flux.reshape(cells, len(flux) // cells, cells, -1).sum(axis=(1, 3)))
    return np.concatenate([[0], sums / sums[-1]], dtype=np.float32)


def irradiance(radiance: Map) -> NDArray[np.float64]:
    """LightingState.ambient: three bands of spherical harmonics, convolved with the cosine."""
    directions, angles = _grid(len(radiance))
    x, y, z = directions.reshape(-1, 3).T.astype(float)
    basis = np.stack([x * 0 + 1, x, y, z, x * y, y * z, z * x, x * x - y * y, 3 * z * z - 1])
    weighted = basis * angles.ravel()
    bands = np.repeat([1, 2 / 3, 1 / 4], [1, 3, 5]) / (weighted * basis).sum(axis=1)
    return np.einsum("b,bt,tc->bc", bands, weighted, radiance.reshape(-1, 3).astype(float))  # type: ignore[no-any-return]
