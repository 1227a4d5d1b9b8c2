"""Chooses how many of each image's finest mipmaps to drop, so that all fit in the room there is."""

import heapq
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from ..layout import constant
from ..materials.model import Image
from ..materials.texels import full_size, level_size

# How many of the picture's pixels would like an image to have each of SIDES as its longer side
Demand = NDArray[np.float64]
Levels = dict[Image, int]

BINS = constant("DEMAND_BINS")
SIDES = 2 ** (np.arange(BINS) / 2)
# Reflections, shadows and the next view may show any image, so none counts as quite unseen.
_UNSEEN = 16.0 * (SIDES == 256)
_NOTICED_PIXELS = 64


def level_bytes(image: Image, level: int) -> int:
    """With its mipmaps."""
    width, height = level_size(image, level)
    return int(width * height * image.pixels[0, 0].nbytes * 4 // 3)


def blur(image: Image, level: int, demand: Demand | None) -> float:
    """Grows with the pixels that show an image, and with how many of them a texel covers."""
    pixels = _UNSEEN if demand is None else demand + _UNSEEN
    wanted = np.minimum(SIDES, max(full_size(image)))
    return float(pixels @ np.log2(1 + (wanted / max(level_size(image, level))) ** 2))


def is_visibly_blurred(image: Image, level: int, demand: Demand) -> bool:
    lacking = 1.2 * max(level_size(image, level)) < SIDES
    return bool(level and demand[lacking].sum() >= _NOTICED_PIXELS)


def fitted(finest: Levels, room: float, demands: Mapping[Image, Demand]) -> Levels:
    """Drops one level after another, always the one that adds least blur for the bytes it frees."""
    levels, images = finest.copy(), list(finest)
    total = sum(level_bytes(image, level) for image, level in levels.items())
    offers: list[tuple[float, int, int]] = []

    def offer(number: int) -> None:
        image = images[number]
        level, demand = levels[image], demands.get(image)
        if freed := level_bytes(image, level) - level_bytes(image, level + 1):
            added = blur(image, level + 1, demand) - blur(image, level, demand)
            heapq.heappush(offers, (added / freed, number, freed))

    for number in range(len(images) if total > room else 0):
        offer(number)
    while total > room and offers:
        _, number, freed = heapq.heappop(offers)
        levels[images[number]] += 1
        total -= freed
        offer(number)
    return levels
