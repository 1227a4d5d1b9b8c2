"""Samples of a file as dots, for a viewport to show until the file is built."""

import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ..analytic.points import build_points
from ..model import Geometry, Records
from ..storage.cache import GeometryCache
from ..storage.pages import paginate
from .census import SPLAT, Census, Summary
from .records import cloud_of, records_of
from .regions import Block, gather
from .spans import reading
from .survey import Point, open_model, without_missing_returns

FIRST_POINTS, MOST_POINTS = 1 << 17, 1 << 21
_BYTES_A_FIRST_POINT = 64  # a survey of many small tiles takes few from each
_REST = 4  # times as long as the last draft took, which leaves the build its cores
_LEAST_REST_SECONDS = 0.5


def first_sample(path: Path, origin: Point) -> Records:
    model = open_model(path)
    with reading():
        count = min(path.stat().st_size // _BYTES_A_FIRST_POINT + 1, FIRST_POINTS)
        runs = map(without_missing_returns, model.sample(count))
        return np.concatenate([records_of(it, origin) for it in runs])


def draft_of(records: Records, origin: Point) -> Geometry | None:
    census = Census.of(records)
    census = census._replace(filled=census.filled - {SPLAT})
    piece = build_points(cloud_of(records, census))
    if not piece.triangle_count:
        return None
    with GeometryCache(Path(), 0).write_pages("draft") as writer:
        writer.add(paginate(piece))
        return writer.finish(notes=Summary.of(census, True, origin[2])._asdict())


class Sharpener:
    """Makes denser drafts from the blocks of vertices that a build has read. Thread-safe."""

    def __init__(self, path: Path, origin: Point, show: Callable[[Geometry], object]) -> None:
        self._path, self._origin, self._show = path, origin, show
        self._blocks: list[Block] = []
        self._lock = threading.Lock()
        self._count = FIRST_POINTS
        self._due = time.monotonic() + _LEAST_REST_SECONDS

    def add(self, blocks: list[Block]) -> None:
        self._blocks += blocks
        if time.monotonic() >= self._due and self._lock.acquire(blocking=False):
            try:
                self._count = min(2 * self._count, MOST_POINTS)
                self._draft(first_sample(self._path, self._origin))
            finally:
                self._lock.release()

    def finish(self) -> None:
        """All blocks have been added. The last draft stays for the rest of the build."""
        self._count = min(sum(it.row_count for it in self._blocks) // _REST, MOST_POINTS)
        if self._count > FIRST_POINTS // _REST:
            self._draft(None)

    def _draft(self, unread: Records | None) -> None:
        """`unread` stands for the parts of the file that no block has yet."""
        started, blocks = time.monotonic(), self._blocks.copy()
        if not (total := sum(it.row_count for it in blocks)):
            return
        count = min(self._count, total)
        # One from each stretch, by chance: an even step would meet a grid in stripes.
        places = (np.arange(count) + np.random.default_rng(0).random(count)) * (total / count)
        records = gather(blocks, np.minimum(places.astype(np.int64), total - 1))
        if unread is not None and records.dtype.names:
            shared = [it for it in records.dtype.names if it in (unread.dtype.names or ())]
            more = np.zeros(len(unread), records.dtype)
            more[shared] = unread[shared]
            records = np.concatenate([records, more])
        if draft := draft_of(records, self._origin):
            self._show(draft)
        now = time.monotonic()
        self._due = now + max(_REST * (now - started), _LEAST_REST_SECONDS)
