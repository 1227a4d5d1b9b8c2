"""Gaussian splats, whose levels come with their detail."""

from collections.abc import Sequence

import numpy as np

from ..analytic.splats import build_splats
from ..model import Floats, Geometry, Splats
from .base import CACHED_PRIMITIVES, Builder, Order, Workshop

_MOST_LANDMARKS = 1 << 18
_SURROUNDINGS = 3  # times as far from the middle as the median splat


class SplatBuilder(Builder[Splats]):
    def details(self, orders: Sequence[Order[Splats]], workshop: Workshop) -> list[Geometry]:
        workshop.count_built(len(orders))
        return [build_splats(order.source) for order in orders]

    def has_pages(self, source: Splats, final: bool) -> bool:
        return len(source.positions) >= CACHED_PRIMITIVES

    def landmarks(self, source: Splats) -> tuple[Floats, Floats]:
        centres = source.positions[:: len(source.positions) // _MOST_LANDMARKS + 1]
        centres = subject_of(centres[np.isfinite(centres).all(axis=1)])
        return centres, np.zeros(len(centres), np.float32)


def subject_of(centres: Floats) -> Floats:
    """A capture without its sky and its strays."""
    if not len(centres):
        return centres
    distances = np.linalg.norm(centres - np.median(centres, axis=0), axis=1)
    return centres.compress(distances <= _SURROUNDINGS * np.median(distances), axis=0)
