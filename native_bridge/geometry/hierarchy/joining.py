"""Joins the pieces of a chunked build into one Geometry in memory."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .. import bulk
from ..meshlets import topology
from ..meshlets.attributes import Shading
from ..meshlets.bounds import bundles_of
from ..meshlets.clusters import bundle_order
from ..meshlets.header import header_of, levels_of
from ..meshlets.seams import Seams
from ..model import (
    MAX_TRIANGLES,
    NONE,
    Geometry,
    Indices,
    Records,
    Words,
    no_geometry,
)
from ..workers import parallel_map


class _Piece(NamedTuple):
    geometry: Geometry
    meshlets: Records  # with the whole's numbers for their groups
    levels: Indices  # of each meshlet, in the whole


def without_coarsest(piece: Geometry, is_root: bool) -> Geometry:
    """A coarsest level that is no root comes again, as the first level of later pieces."""
    if is_root:
        return piece
    arrays = piece.arrays
    end = arrays["levels"]["endMeshlet"][-2]
    lower = {
        "levels": arrays["levels"][:-1],
        "meshlets": arrays["meshlets"][:end],
        "topology": arrays["topology"][: arrays["meshlets"]["topology"][end]],
    }
    return replace(piece, arrays=arrays | lower)


class Joiner:
    def __init__(self) -> None:
        self._pieces: list[_Piece] = []
        self._first_groups = [0]

    def add(self, piece: Geometry, sources: Words | None) -> int:
        first, level = self._first_groups[-1], 0
        meshlets, ends = piece.arrays["meshlets"].copy(), piece.arrays["levels"]["endMeshlet"]
        for link in (meshlets["source"], meshlets["parent"]):
            link[link != NONE] += first
        if sources is not None:
            meshlets["source"][: ends[0]] = sources
            below = self._pieces[np.searchsorted(self._first_groups, sources[0], "right") - 1]
            level = int(below.levels[-1]) + 1
        levels = level + ends.searchsorted(np.arange(len(meshlets)), "right")
        self._pieces.append(_Piece(piece, meshlets, levels))
        self._first_groups.append(first + len(piece.arrays["groups"]))
        return first

    def finish(self) -> Geometry:
        if not self._pieces:
            return no_geometry()
        pieces = [it.geometry for it in self._pieces]
        first_vertices = np.cumsum([0, *(len(it.arrays["positions"]) for it in pieces)])
        meshlets = np.concatenate([it.meshlets for it in self._pieces])
        order, ends = _by_level(meshlets, np.concatenate([it.levels for it in self._pieces]))
        meshlets = meshlets[order]
        words = self._topology(meshlets, order, first_vertices)
        positions = bulk.concatenate([it.arrays["positions"] for it in pieces])
        groups = _by_first_child(np.concatenate([it.arrays["groups"] for it in pieces]), meshlets)

        bundles = bundles_of(meshlets, groups)
        levels = levels_of(meshlets, groups, ends)
        header = header_of(positions, meshlets, bundles, groups, levels)
        for name in ("generatedScale", "generatedOffset"):
            header[name] = pieces[0].header[name]
        shading, seams = _joined_shading(pieces, first_vertices, order)
        arrays = {
            "positions": positions,
            "topology": words,
            "meshlets": meshlets,
            "bundles": bundles,
            "groups": groups,
            "levels": levels,
            "shading": shading.write(header, seams),
        }
        return Geometry(header, arrays, max(it.slot_count for it in pieces))

    def _topology(self, meshlets: Records, order: Indices, first_vertices: Indices) -> Words:
        """The words of the ordered meshlets, which are pointed at them."""
        sizes = topology.word_counts(meshlets)
        meshlets["topology"] = np.cumsum(sizes) - sizes
        words = np.zeros(int(sizes.sum()) + topology.SPARE_WORDS, np.uint32)
        targets = np.empty(len(order), np.intp)
        targets[order] = meshlets["topology"]
        firsts = np.cumsum([0, *(len(it.meshlets) for it in self._pieces)])

        def place(index: int) -> None:
            piece, own, _ = self._pieces[index]
            counts, vertices = topology.word_counts(own), topology.vertex_counts(own)
            runs = np.column_stack([vertices, counts - vertices]).ravel()
            shifts = np.tile(np.array([first_vertices[index], 0], np.uint32), len(own)).repeat(runs)
            moves = targets[firsts[index] : firsts[index + 1]] - own["topology"]
            places = moves.repeat(counts) + np.arange(len(shifts))
            words[places] = piece.arrays.pop("topology")[: len(shifts)] + shifts  # and frees it

        parallel_map(place, range(len(self._pieces)))
        return words


def _by_first_child(groups: Records, meshlets: Records) -> Records:
    """Puts the groups in the order of their levels, and enters their new numbers."""
    parents = meshlets["parent"]
    order = np.argsort(np.unique(parents[parents != NONE], return_index=True)[1])
    numbers = np.empty(len(groups), np.uint32)
    numbers[order] = np.arange(len(groups))
    for link in (meshlets["source"], parents):
        link[link != NONE] = numbers[link[link != NONE]]
    return groups[order]


def _by_level(meshlets: Records, levels: Indices) -> tuple[Indices, Indices]:
    """An order that also makes compact bundles, and where each level ends."""
    ends = np.bincount(levels).cumsum()

    def ordered(level: int) -> Indices:
        members = np.flatnonzero(levels == level)
        centres = meshlets["sphere"][members, :3]
        return members.take(bundle_order(centres, int(ends[level]) - len(members)))

    return np.concatenate(parallel_map(ordered, range(len(ends)))), ends


def _joined_shading(
    pieces: list[Geometry], first_vertices: Indices, order: Indices
) -> tuple[Shading, Seams | None]:
    """The rows of all vertices come first, then those of all seams."""
    shadings, seams = zip(*map(Shading.read, pieces), strict=True)
    counts = np.diff(first_vertices).tolist()
    of_vertices = [it.part(slice(count)) for it, count in zip(shadings, counts, strict=True)]
    further = [it.part(slice(count, None)) for it, count in zip(shadings, counts, strict=True)]
    shading = Shading.concatenate(of_vertices + further)
    if not any(seams):
        return shading, None

    marks, listed, next_row = [], [], int(first_vertices[-1])
    for index, own in enumerate(seams):
        meshlet_count = len(pieces[index].arrays["meshlets"])
        if own is None:
            marks.append(np.zeros((meshlet_count, MAX_TRIANGLES), np.bool_))
        else:
            marks.append(own.marked[:meshlet_count])
            rows = own.rows[: np.count_nonzero(marks[-1])]
            shifts = np.where(rows < counts[index], first_vertices[index], next_row - counts[index])
            listed.append((rows + shifts).astype(np.uint32))
        next_row += sum(len(it) for it in further[index].all_tables[:1])
    marked = np.concatenate(marks)
    sizes = np.count_nonzero(marked, axis=1)
    shifts = sizes.cumsum().take(order) - sizes.take(order).cumsum()
    taken = np.arange(sizes.sum()) + shifts.repeat(sizes.take(order))
    return shading, Seams(marked.take(order, axis=0), np.concatenate(listed).take(taken, axis=0))
