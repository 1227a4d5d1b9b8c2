"""A large mesh's hierarchy, built in chunks by worker processes, in rounds.

In a round each chunk climbs a few levels, leaving alone the places that it shares with others. The
tops that they reach are then cut into fewer chunks, along other lines, until one is left.
No process holds more than a chunk. Chunks depend on the mesh alone, and never on the cores.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import meshopt
from ..meshlets.bounds import spheres_of
from ..meshlets.pieces import split_by
from ..model import Array, Floats, Geometry, Indices, Mask, Mesh, Words
from ..processes import pool
from ..shelf import Kept, Shelf
from ..workers import CORES, map_with_progress
from .assembly import Base
from .climb import Climb, base_of
from .simplify import KEPT
from .step import WORTH_A_LEVEL
from .tops import Top
from .wedges import Outline, snapped

MOST_TRIANGLES = 3 << 16  # in a chunk
_STEPS = 3  # after more, a chunk's border would hold a good part of its triangles
# Each round is cut along other axes, or the same borders would stay at full detail.
_TURN = np.array([[9, 12, 20], [-20, 15, 0], [-12, -16, 15]]) / 25
_ROUNDING = 2.0**-20  # of a coordinate; more than snapping moves it


class Writer(Protocol):
    def add(self, piece: Any, sources: Words | None) -> int:
        """Returns the number of the piece's first group. `sources` made its first level."""


class Output(NamedTuple):
    """Where the pieces go. A piece is the geometry that one chunk makes in one round."""

    prepare: Callable[[Geometry, bool], Any]  # in the worker; the flag says that its top is a root
    writer: Writer


class Chunk(NamedTuple):
    mesh: Callable[[], Mesh]  # checked
    positions: Kept[Floats]
    box: Floats  # (2, 3)
    triangle_count: int


class _Summit(NamedTuple):
    """A top, and what the host must know to share its meshlets out."""

    top: Kept[Top]
    spheres: Floats
    triangle_count: int
    first_group: int = 0  # its sources count from here


class Result(NamedTuple):
    piece: Any
    sources: Words | None = None
    summit: _Summit | None = None


@dataclass(frozen=True)
class _Orders:
    """What all chunks of a round are told."""

    prepare: Callable[[Geometry, bool], Any]
    shelf: Shelf
    outline: Outline
    generated: tuple[tuple[float, float, float], ...]  # the scale and the offset
    is_alone: bool = False  # so it climbs to the root
    is_stuck: bool = False  # so what is left of it is the root


def box_of(positions: Floats) -> Floats:
    return np.array([(axis.min(), axis.max()) for axis in positions.T]).T


def build_chunks(
    chunks: Sequence[Chunk],
    generated: tuple[tuple[float, float, float], ...],
    shelf: Shelf,
    output: Output,
    share: float,
) -> None:
    """It is this share of the running job."""
    boxes = np.array([chunk.box for chunk in chunks])
    low, high = box_of(boxes.reshape(-1, 3))
    half_size = (high - low) / 2
    outline = Outline(np.append(low + half_size, np.linalg.norm(half_size)), half_size)
    orders = _Orders(output.prepare, shelf, outline, generated, is_alone=len(chunks) == 1)

    def climb_first(index: int) -> Result:
        own, others = chunks[index], _meeting(boxes, boxes[index])
        near = [_within(chunks[i].positions.load(), own.box) for i in others if i != index]
        return pool.run(_climb_from_mesh, own.mesh(), near, orders)

    kept = KEPT**_STEPS
    summits = write_in_order(climb_first, len(chunks), output.writer, share * (1 - kept))
    for chunk in chunks:
        chunk.positions.discard()
    below, turn = sum(it.triangle_count for it in chunks), np.eye(3)
    while summits:
        count, turn, share = sum(it.triangle_count for it in summits), turn @ _TURN, share * kept
        is_alone = count <= MOST_TRIANGLES
        is_stuck = not is_alone and count > WORTH_A_LEVEL**_STEPS * below
        orders, below = replace(orders, is_alone=is_alone, is_stuck=is_stuck), count
        summits = _next_round(summits, turn, orders, output.writer, share * (1 - kept))


def write_in_order(
    make: Callable[[int], Result | None], count: int, writer: Writer, share: float
) -> list[_Summit]:
    """Makes pieces on all cores, and writes each as soon as those before it are written."""
    waiting: dict[int, Result | None] = {}
    written: list[_Summit | None] = []
    lock = threading.Lock()

    def write_due() -> None:
        while len(written) in waiting:
            summit = None
            if result := waiting.pop(len(written)):
                first = writer.add(result.piece, result.sources)
                summit = result.summit and result.summit._replace(first_group=first)
            written.append(summit)

    def run(index: int) -> None:
        waiting[index] = make(index)
        # A thread leaves its piece to one that is writing, unless the disk has fallen behind.
        if lock.acquire(blocking=len(waiting) > CORES):
            try:
                write_due()
            finally:
                lock.release()

    map_with_progress(run, range(count), share)
    write_due()
    return list(filter(None, written))


def _next_round(
    summits: list[_Summit], turn: Array, orders: _Orders, writer: Writer, share: float
) -> list[_Summit]:
    spheres = np.concatenate([it.spheres for it in summits])
    chunk_count = -(-sum(it.triangle_count for it in summits) // MOST_TRIANGLES)
    size = -(-len(spheres) // chunk_count)
    turned = np.einsum("ij,jk", spheres[:, :3], turn).astype(np.float32)
    owners = np.empty(len(spheres), np.uint32)
    owners[meshopt.cluster_points(turned, size)] = np.arange(len(spheres)) // size
    of_summits = np.split(owners, np.cumsum([len(it.spheres) for it in summits[:-1]], dtype=int))
    boxes = np.array([_box_of_spheres(it.spheres) for it in summits])
    new_boxes = [_box_of_spheres(members) for members in split_by(spheres, owners)]

    def climb(index: int) -> Result:
        box = new_boxes[index]
        near = [(summits[i], of_summits[i] == index) for i in _meeting(boxes, box)]
        return pool.run(_climb_from_tops, near, box, orders)

    reached = write_in_order(climb, len(new_boxes), writer, share)
    for summit in summits:
        summit.top.discard()
    return reached


def _climb_from_mesh(mesh: Mesh, foreign: list[Floats], orders: _Orders) -> Result:
    return _climb(base_of(mesh, orders.outline), None, foreign, orders)


def _climb_from_tops(near: list[tuple[_Summit, Mask]], box: Floats, orders: _Orders) -> Result:
    """Each mask picks the meshlets that are this chunk's."""
    own, foreign = [], []
    for summit, is_own in near:
        top = summit.top.load()
        is_foreign = np.zeros(len(top.positions), np.bool_)
        is_foreign[top.level.clusters.vertices[~is_own]] = True
        foreign.append(_within(top.positions[is_foreign], box))
        if is_own.any():
            level = replace(top.level, sources=top.level.sources + np.uint32(summit.first_group))
            own.append(replace(top, level=level).of_meshlets(np.flatnonzero(is_own)))
    base = Top.join(own).as_base(orders.outline)
    return _climb(base, base.level.sources, foreign, orders)


def _climb(base: Base, sources: Words | None, foreign: list[Floats], orders: _Orders) -> Result:
    """`foreign` are the positions, near it, that other chunks use."""
    climb, summit = Climb(base), None
    if orders.is_alone:
        climb.to_root()
    elif not orders.is_stuck:
        border = _shared_with(base.surface.positions, foreign)
        for _ in range(_STEPS):
            climb.step(border)
        last = climb.levels[-1]
        spheres = spheres_of(last.clusters, base.surface.positions)
        summit = _Summit(orders.shelf.keep(Top.of(base, last)), spheres, len(last.triangles))
    piece = climb.geometry(is_whole=orders.is_alone and sources is None)
    piece.header["generatedScale"], piece.header["generatedOffset"] = orders.generated
    return Result(orders.prepare(piece, summit is None), sources, summit)


def _shared_with(positions: Floats, foreign: Iterable[Floats]) -> Mask:
    """Marks the first vertex at each place where a foreign position lies."""
    firsts = meshopt.weld(snapped(np.concatenate([positions, *foreign])))[len(positions) :]
    shared = np.zeros(len(positions), np.bool_)
    shared[firsts[firsts < len(positions)]] = True
    return shared


def _box_of_spheres(spheres: Floats) -> Floats:
    centres, radii = spheres[:, :3], spheres[:, 3:]
    return box_of(np.concatenate([centres - radii, centres + radii]))


def _padded(box: Floats) -> Floats:
    margin = np.abs(box).max() * np.float32(_ROUNDING)
    return np.stack([box[0] - margin, box[1] + margin])


def _meeting(boxes: Floats, box: Floats) -> Indices:
    low, high = _padded(box)
    return np.flatnonzero(((boxes[:, 0] <= high) & (low <= boxes[:, 1])).all(axis=1))


def _within(positions: Floats, box: Floats) -> Floats:
    for axis, (low, high) in enumerate(_padded(box).T):
        along = positions[:, axis]
        positions = positions.compress((low <= along) & (along <= high), axis=0)
    return positions
