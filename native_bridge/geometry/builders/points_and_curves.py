"""Points and curves. Their levels cost little more than their detail, so they come with it."""

from collections.abc import Sequence

import numpy as np

from ..analytic.curves import build_curves
from ..analytic.points import build_points
from ..model import DOTS, Curves, Floats, Geometry, PointCloud
from ..strays import are_not_strays
from .base import CACHED_PRIMITIVES, Builder, Order, Workshop

_MOST_LANDMARKS = 1 << 20


class PointBuilder(Builder[PointCloud]):
    def details(self, orders: Sequence[Order[PointCloud]], workshop: Workshop) -> list[Geometry]:
        workshop.count_built(len(orders))
        return [build_points(order.source) for order in orders]

    def has_pages(self, source: PointCloud, final: bool) -> bool:
        return len(source.positions) >= CACHED_PRIMITIVES

    def landmarks(self, source: PointCloud) -> tuple[Floats, Floats]:
        centres, radii = _some_spheres(source.positions, source.radii)
        kept = are_not_strays(centres) if source.kind == DOTS else slice(None)
        return centres[kept], radii[kept]


class CurveBuilder(Builder[Curves]):
    """Their levels share control points, so they have no pages."""

    def details(self, orders: Sequence[Order[Curves]], workshop: Workshop) -> list[Geometry]:
        workshop.count_built(len(orders))
        return [build_curves(order.source) for order in orders]

    def landmarks(self, source: Curves) -> tuple[Floats, Floats]:
        return _some_spheres(source.positions, source.radii)


def _some_spheres(positions: Floats, radii: Floats | float) -> tuple[Floats, Floats]:
    step = len(positions) // _MOST_LANDMARKS + 1
    centres, own = positions[::step], np.broadcast_to(np.float32(radii), len(positions))[::step]
    kept = np.isfinite(centres).all(axis=1) & np.isfinite(own)
    return centres[kept], own[kept].clip(0)
