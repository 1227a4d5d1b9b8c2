"""What the scheduler asks of a type of Source."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..model import Floats, Geometry, MeshContent, Source
from ..storage.cache import GeometryCache
from ..storage.pages import paginate

CACHED_PRIMITIVES = 2_000  # fewer build about as fast as their file opens
_NO_CACHE = GeometryCache(Path(), 0)


class Draft(NamedTuple):
    """What was built for the same object before its last edit."""

    geometry: Geometry
    content: MeshContent  # what the geometry shows


class Order[S: Source](NamedTuple):
    source: S
    draft: Draft | None = None  # may save work, and never changes the result


class Workshop(NamedTuple):
    """What every build is given."""

    cache: GeometryCache = _NO_CACHE
    count_built: Callable[[int], object] = int  # takes a number of sources that were built
    is_watched: bool = False  # a viewport would show what a slow build offers meanwhile


class Builder[S: Source]:
    """The defaults suit a type whose detail comes with all its levels, and which has no pages.

    `details`, `levels` and `pages` run on workers, and depend on their sources alone.
    """

    is_slow = False  # it may take minutes, so each is a job that a viewport's edits do not wait for

    def details(self, orders: Sequence[Order[S]], workshop: Workshop) -> list[Geometry]:
        """Each at full detail."""
        raise NotImplementedError

    def preview(self, source: S, workshop: Workshop) -> Geometry:
        """Of a slow type: something to show at once. `details` may then `offer` better ones."""
        raise NotImplementedError

    def triangle_count(self, source: S) -> int:
        """Of those that `levels` would simplify."""
        return 0

    def levels(self, source: S, workshop: Workshop) -> Geometry:
        raise NotImplementedError

    def has_pages(self, source: S, final: bool) -> bool:
        return False

    def pages(self, source: S, built: Geometry, workshop: Workshop) -> Geometry:
        """`built` is the best there is of it. Raises OSError if the disk is full."""
        with GeometryCache(workshop.cache.directory, 0).write_pages("uncached") as writer:
            writer.add(paginate(built))
            workshop.count_built(1)
            return writer.finish(built.problems)

    def landmarks(self, source: S) -> tuple[Floats, Floats]:
        """Finite centres and radii of spheres that span about what is drawn, to frame it by."""
        centres = source.positions[np.isfinite(source.positions).all(axis=1)]
        return centres, np.zeros(len(centres), np.float32)
