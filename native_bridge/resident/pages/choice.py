"""The pages that a view gets. They depend on the scene, the view and the room, and on no more."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...geometry.model import Floats, Indices
from ...geometry.storage.page_file import PagedGeometry
from ...scene.model import Instances
from .demand import Eye, demand

# Where full detail does not fit, pages that save less error than this are left out, unless a final
# render sees them.
FINEST_PIXELS = 0.25
_UNSEEN = 0.25  # rays and the next view need what is out of view, but less finely
_SEEN_SHARE = 0.85  # of the room, at most. The rest keeps what is out of view close to its shape.


class Choice(NamedTuple):
    """Pages of several geometries, those that matter most first."""

    owners: Indices  # which geometry each is of
    pages: Indices
    pixels: Floats  # the error that shows without it
    words: Indices
    shortfall: float = 0.0  # the error that shows in view for lack of room; 0 if all fits

    @staticmethod
    def join(parts: list["Choice"]) -> "Choice":
        owners, pages, pixels, words, shortfalls = zip(*parts, strict=True)
        join = np.concatenate
        return Choice(join(owners), join(pages), join(pixels), join(words), max(shortfalls))

    def only(self, rows: Indices | slice) -> "Choice":
        columns = self.owners[rows], self.pages[rows], self.pixels[rows], self.words[rows]
        return Choice(*columns, self.shortfall)

    def within(self, room: float) -> "Choice":
        """The first that fit, and every root."""
        fitting = int(np.searchsorted(np.cumsum(self.words), room, "right"))
        return self.only(slice(max(fitting, int(np.isinf(self.pixels).sum()))))

    def by_geometry(self, geometries: list[PagedGeometry]) -> dict[PagedGeometry, Indices]:
        """The pages of each, ascending."""
        order = np.lexsort((self.pages, self.owners))
        starts = np.searchsorted(self.owners[order], range(1, len(geometries)))
        return dict(zip(geometries, np.split(self.pages[order], starts), strict=True))


class Chooser:
    """For one set of paged geometries and instances, and a room in words. Thread-safe."""

    def __init__(self, rows: dict[PagedGeometry, list[int]], instances: Instances, room: int):
        """`rows` has each geometry's places in the scene's table."""
        self.geometries, self.rows, self.room = list(rows), rows, room
        self._instances = instances
        self._holds_all = sum(it.nbytes for it in rows) <= 4 * room

    def serves(self, rows: dict[PagedGeometry, list[int]], instances: Instances, room: int) -> bool:
        own = self._instances
        is_same = own.transforms is instances.transforms and own.geometry is instances.geometry
        return is_same and (rows, room) == (self.rows, self.room)

    def for_viewport(self, eye: Eye, error: float) -> Choice:
        if not error and not self._holds_all:
            error = FINEST_PIXELS
        return self._completed(self.seen(eye, error), eye, error)

    def for_final(self, frame: Eye, tile: Eye, error: float) -> Choice:
        """Every tile gets the same pages, unless the whole frame needs more than fit."""
        seen = self.seen(frame, error)
        if seen.shortfall and tile != frame:
            seen = self.seen(tile, error)
        return self._completed(seen, frame, error or FINEST_PIXELS * (not self._holds_all))

    def seen(self, eye: Eye, error: float) -> Choice:
        """What the rasterizer would draw if all pages were there, as far as it fits."""
        wanted = self._demanded(eye, error, 0.0)
        if self._holds_all:
            return wanted
        kept = wanted.within(_SEEN_SHARE * self.room)
        return kept._replace(shortfall=float(wanted.pixels[len(kept.pages) :].max(initial=0)))

    @cached_property
    def _transforms(self) -> list[Floats]:
        """Of each geometry's instances."""
        instances = self._instances
        return [instances.transforms[np.isin(instances.geometry, it)] for it in self.rows.values()]

    def _completed(self, seen: Choice, eye: Eye, error: float) -> Choice:
        rest = self._demanded(eye, error, _UNSEEN)
        both = Choice.join([seen, rest])
        firsts = np.unique(both.owners << 32 | both.pages, return_index=True)[1]
        return both.only(np.sort(firsts)).within(self.room)

    def _demanded(self, eye: Eye, error: float, unseen: float) -> Choice:
        parts = []
        for owner, geometry in enumerate(self.geometries):
            pages, pixels = demand(geometry, self._transforms[owner], eye, error, unseen)
            words = geometry.index["words"][pages].astype(np.int64)
            parts.append(Choice(np.full(len(pages), owner), pages, pixels, words))
        found = Choice.join(parts)
        return found.only(np.argsort(-found.pixels, kind="stable"))
