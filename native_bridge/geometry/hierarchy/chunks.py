"""A large mesh's hierarchy, built in chunks by worker processes, in rounds.

In a round each chunk gains a few levels, leaving alone the places that it shares with others. The
coarsest are then cut into fewer chunks, along other lines, until one is left.
No process holds more than a chunk. Chunks depend on the mesh alone, and never on the cores.
"""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from .. import meshopt
from ..meshlets.bounds import spheres_of
from ..model import Array, Floats, Geometry, Indices, Mask, Mesh, Words
from ..partition import split_by
from ..processes import pool
from ..spill import Kept, Spill
from ..workers import CORES, map_with_progress
from .assembly import Base
from .coarsest_levels import CoarsestLevel
from .level_chain import LevelChain, base_of
from .simplifier_input import Outline, snapped
from .simplify import KEPT
from .step import WORTH_A_LEVEL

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

    prepare: Callable[[Geometry, bool], Any]  # in the worker; the flag says that it ends in a root
    writer: Writer


class Chunk(NamedTuple):
    mesh: Callable[[], Mesh]  # checked
    positions: Kept[Floats]
    box: Floats  # (2, 3)
    triangle_count: int


class _Handover(NamedTuple):
    """A chunk's coarsest level, and what the host must know to share its meshlets out."""

    coarsest: Kept[CoarsestLevel]
    spheres: Floats
    triangle_count: int
    first_group: int = 0  # its sources count from here


class Result(NamedTuple):
    piece: Any
    sources: Words | None = None
    handover: _Handover | None = None


@dataclass(frozen=True)
class _RoundSettings:
    """What all chunks of a round are told."""

    prepare: Callable[[Geometry, bool], Any]
    spill: Spill
    outline: Outline
    generated: tuple[tuple[float, float, float], ...]  # the scale and the offset
    is_alone: bool = False  # so it goes on to the root
    is_stuck: bool = False  # so what is left of it is the root


def box_of(positions: Floats) -> Floats:
    return np.array([(axis.min(), axis.max()) for axis in positions.T]).T


def build_chunks(
    chunks: Sequence[Chunk],
    generated: tuple[tuple[float, float, float], ...],
    spill: Spill,
    output: Output,
    share: float,
) -> None:
    """It is this share of the running job."""
    boxes = np.array([chunk.box for chunk in chunks])
    low, high = box_of(boxes.reshape(-1, 3))
    half_size = (high - low) / 2
    outline = Outline(np.append(low + half_size, np.linalg.norm(half_size)), half_size)
    settings = _RoundSettings(output.prepare, spill, outline, generated, is_alone=len(chunks) == 1)

    def build_first(index: int) -> Result:
        own, others = chunks[index], _meeting(boxes, boxes[index])
        near = [_within(chunks[i].positions.load(), own.box) for i in others if i != index]
        return pool.run(_levels_from_mesh, own.mesh(), near, settings)

    kept = KEPT**_STEPS
    handovers = write_in_order(build_first, len(chunks), output.writer, share * (1 - kept))
    for chunk in chunks:
        chunk.positions.discard()
    below, turn = sum(it.triangle_count for it in chunks), np.eye(3)
    while handovers:
        count, turn, share = sum(it.triangle_count for it in handovers), turn @ _TURN, share * kept
        is_alone = count <= MOST_TRIANGLES
        is_stuck = not is_alone and count > WORTH_A_LEVEL**_STEPS * below
        settings, below = replace(settings, is_alone=is_alone, is_stuck=is_stuck), count
        handovers = _next_round(handovers, turn, settings, output.writer, share * (1 - kept))


def write_in_order(
    make: Callable[[int], Result | None], count: int, writer: Writer, share: float
) -> list[_Handover]:
    """Makes pieces on all cores, and writes each as soon as those before it are written."""
    waiting: dict[int, Result | None] = {}
    written: list[_Handover | None] = []
    lock = threading.Lock()

    def write_due() -> None:
        while len(written) in waiting:
            handover = None
            if result := waiting.pop(len(written)):
                first = writer.add(result.piece, result.sources)
                handover = result.handover and result.handover._replace(first_group=first)
            written.append(handover)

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
    handovers: list[_Handover], turn: Array, settings: _RoundSettings, writer: Writer, share: float
) -> list[_Handover]:
    spheres = np.concatenate([it.spheres for it in handovers])
    chunk_count = -(-sum(it.triangle_count for it in handovers) // MOST_TRIANGLES)
    size = -(-len(spheres) // chunk_count)
    turned = np.einsum("ij,jk", spheres[:, :3], turn).astype(np.float32)
    owners = np.empty(len(spheres), np.uint32)
    owners[meshopt.cluster_points(turned, size)] = np.arange(len(spheres)) // size
    of_handovers = np.split(
        owners, np.cumsum([len(it.spheres) for it in handovers[:-1]], dtype=int)
    )
    boxes = np.array([_box_of_spheres(it.spheres) for it in handovers])
    new_boxes = [_box_of_spheres(members) for members in split_by(spheres, owners)]

    def build_next(index: int) -> Result:
        box = new_boxes[index]
        near = [(handovers[i], of_handovers[i] == index) for i in _meeting(boxes, box)]
        return pool.run(_levels_from_handovers, near, box, settings)

    reached = write_in_order(build_next, len(new_boxes), writer, share)
    for handover in handovers:
        handover.coarsest.discard()
    return reached


def _levels_from_mesh(mesh: Mesh, foreign: list[Floats], settings: _RoundSettings) -> Result:
    return _add_levels(base_of(mesh, settings.outline), None, foreign, settings)


def _levels_from_handovers(
    near: list[tuple[_Handover, Mask]], box: Floats, settings: _RoundSettings
) -> Result:
    """Each mask picks the meshlets that are this chunk's."""
    own, foreign = [], []
    for handover, is_own in near:
        coarsest = handover.coarsest.load()
        is_foreign = np.zeros(len(coarsest.positions), np.bool_)
        is_foreign[coarsest.level.clusters.vertices[~is_own]] = True
        foreign.append(_within(coarsest.positions[is_foreign], box))
        if is_own.any():
            level = replace(
                coarsest.level, sources=coarsest.level.sources + np.uint32(handover.first_group)
            )
            own.append(replace(coarsest, level=level).of_meshlets(np.flatnonzero(is_own)))
    base = CoarsestLevel.join(own).as_base(settings.outline)
    return _add_levels(base, base.level.sources, foreign, settings)


def _add_levels(
    base: Base, sources: Words | None, foreign: list[Floats], settings: _RoundSettings
) -> Result:
    """`foreign` are the positions, near it, that other chunks use."""
    chain, handover = LevelChain(base), None
    if settings.is_alone:
        chain.to_root()
    elif not settings.is_stuck:
        border = _shared_with(base.surface.positions, foreign)
        for _ in range(_STEPS):
            chain.step(border)
        last = chain.levels[-1]
        spheres = spheres_of(last.clusters, base.surface.positions)
        handover = _Handover(
            settings.spill.keep(CoarsestLevel.of(base, last)), spheres, len(last.triangles)
        )
    piece = chain.geometry(is_whole=settings.is_alone and sources is None)
    piece.header["generatedScale"], piece.header["generatedOffset"] = settings.generated
    return Result(settings.prepare(piece, handover is None), sources, handover)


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
