"""Cuts a hierarchy into pages, each of which can be drawn without the others.

A page holds the meshlets that a group replaces, with their own vertices and attributes. So loading
it refines that group, and the meshlets that the group made are no longer the finest there.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...layout import constant, struct
from ..meshlets import topology
from ..meshlets.bounds import enclose_all
from ..meshlets.seams import Seams
from ..model import (
    BUNDLE_MESHLETS,
    MAX_TRIANGLES,
    NONE,
    TRIANGLES,
    Floats,
    Geometry,
    Indices,
    Records,
    Words,
)
from ..workers import check_cancelled

HEADER_WORDS = constant("PAGE_HEADER_WORDS")
_WORDS_APART = 6  # so that any page starts at a whole vertex, and at a whole pair of words
_POINT_GROUPS = 8  # to a page, since one has only 1,024 points. They make one group further up.


class Page(NamedTuple):
    groups: Records  # none in a root
    meshlets: Records  # their topology is counted from the start of the words
    words: Words  # for the device: see pages.glsl


class Piece(NamedTuple):
    """The pages of a hierarchy, or of a part of one. Its groups are numbered from 0."""

    pages: list[Page]
    members: list[Indices]  # for each page, its meshlets' numbers in the geometry
    spheres: Floats  # for each page, around its groups
    header: Records
    box: Floats
    slot_count: int


def paginate(geometry: Geometry, keeps_top: bool = True) -> Piece:
    """Without `keeps_top`, the meshlets that have no parent are left to a later piece."""
    meshlets = geometry.arrays["meshlets"]
    order = np.argsort(meshlets["parent"], kind="stable")
    if not keeps_top:
        order = order[: np.count_nonzero(meshlets["parent"] != NONE)]
    levels = np.searchsorted(geometry.arrays["levels"]["endMeshlet"], order, "right")
    starts = _page_starts(meshlets["parent"][order], levels, geometry.kind)
    members: list[Indices] = [order[slice(*ends)] for ends in pairwise([*starts, len(order)])]
    cutter = _Cutter(geometry)
    pages = [cutter.page(own, level) for own, level in zip(members, levels[starts], strict=True)]
    spheres = [
        enclose_all((it.groups if len(it.groups) else it.meshlets)["sphere"]) for it in pages
    ]
    table = np.array(spheres, np.float32).reshape(-1, 4)
    return Piece(pages, members, table, geometry.header, _box(geometry), geometry.slot_count)


def vertex_words(meshlets: Records) -> Indices:
    """Which of a page's words are indices into its positions."""
    return _runs(meshlets["topology"], topology.vertex_counts(meshlets))


def _page_starts(parents: Words, levels: Indices, kind: int) -> Indices:
    """For meshlets that are sorted by parent."""
    is_new_level = np.diff(levels, prepend=-1) != 0
    level_starts = np.flatnonzero(is_new_level)[np.cumsum(is_new_level) - 1]
    per_page = 1 if kind == TRIANGLES else _POINT_GROUPS
    in_level = (parents - parents[level_starts]) // per_page
    of_roots = (np.arange(len(parents)) - level_starts) // BUNDLE_MESHLETS
    numbers = np.where(parents == NONE, NONE + of_roots, in_level)
    return np.flatnonzero(np.diff(numbers, prepend=-1) | is_new_level)


def _runs(starts: Indices, counts: Indices) -> Indices:
    """The numbers of each run, one run after another."""
    sizes = counts.astype(np.intp)
    shifts = starts - (np.cumsum(sizes) - sizes)
    numbers: Indices = shifts.repeat(sizes) + np.arange(sizes.sum())
    return numbers


def _box(geometry: Geometry) -> Floats:
    if geometry.kind == TRIANGLES:
        low = high = np.ascontiguousarray(geometry.detail_positions.T)
    else:
        spheres = geometry.arrays["meshlets"]["sphere"][: geometry.header["detailCount"][0]].T
        low, high = spheres[:3] - spheres[3], spheres[:3] + spheres[3]
    return np.stack([low.min(axis=1), high.max(axis=1)])


class _Cutter:
    """Gives some of a geometry's meshlets arrays of their own."""

    def __init__(self, geometry: Geometry) -> None:
        self._arrays, self._kind = geometry.arrays, geometry.kind
        header, stream = geometry.header[0], geometry.arrays["shading"]
        meshlets = geometry.arrays["meshlets"]
        self._sizes: Indices = topology.word_counts(meshlets)
        if self._kind != TRIANGLES:
            self._sizes = np.diff(meshlets["topology"], append=len(geometry.arrays["topology"]))
        self._directory = stream[: 3 * header["attributeCount"]].reshape(-1, 3)
        self._normals = int(header["normals"])
        # Each table's words in a row, by its offset. A width of 0 is a colour in one word.
        self._tables = {at: max(width, 1) for _, at, width in self._directory.tolist()}
        if self._normals != NONE:
            self._tables[self._normals] = 1
        self._seams = None
        if header["seams"] != NONE:
            self._seams = Seams.read(stream[header["seams"] :], len(meshlets))
            self._seam_counts = np.count_nonzero(self._seams.marked, axis=1)
            self._seam_starts = np.cumsum(self._seam_counts) - self._seam_counts

    def page(self, members: Indices, level: int) -> Page:
        check_cancelled()
        meshlets, sizes = self._arrays["meshlets"][members], self._sizes[members]
        words = self._arrays["topology"].take(_runs(meshlets["topology"], sizes))
        meshlets["topology"] = np.cumsum(sizes) - sizes
        if self._kind == TRIANGLES:
            rows, seams = self._renumber(members, words, vertex_words(meshlets))
        else:
            rows, seams = _runs(members * MAX_TRIANGLES, np.full(len(members), MAX_TRIANGLES)), []
        known = self._arrays["positions"]
        positions = known.take(rows[rows < len(known)], axis=0).view(np.uint32).ravel()
        padding = np.zeros(len(positions) % 2, np.uint32)  # points are read two words at a time
        spare = np.zeros(topology.SPARE_WORDS, np.uint32)
        first_word = HEADER_WORDS + len(positions) + len(padding)
        meshlets["topology"] += first_word

        header = np.zeros(1, struct("PageHeader"))
        header["shading"] = first_word + len(words) + len(spare)
        header["meshletCount"], header["level"] = len(members), level
        stream = self._stream(rows, seams, header)
        parts = [header.view(np.uint32), positions, padding, words, spare, *stream]
        parts.append(np.zeros(-sum(map(len, parts)) % _WORDS_APART, np.uint32))
        first, last = meshlets["parent"][[0, -1]].tolist()
        return Page(self._arrays["groups"][first : last + 1], meshlets, np.concatenate(parts))

    def _renumber(self, members: Indices, words: Words, at: Indices) -> tuple[Indices, list[Words]]:
        """Numbers the rows that the meshlets use, in place. Returns those, and the page's seams."""
        seams = self._seams
        if seams is None or not self._seam_counts[members].any():
            rows, words[at] = np.unique(words[at], return_inverse=True)
            return rows, []
        listed = seams.rows[_runs(self._seam_starts[members], self._seam_counts[members])]
        # The rows of vertices are the lowest, so they still come first.
        rows, numbers = np.unique(np.append(words[at], listed), return_inverse=True)
        words[at] = numbers[: len(at)]
        own = Seams(seams.marked[members], numbers[len(at) :].astype(np.uint32))
        return rows, [own.index().ravel(), own.rows]

    def _stream(self, rows: Indices, seams: list[Words], header: Records) -> list[Words]:
        """The parts of a shading stream of these rows. Notes in the header where they lie."""
        directory = self._directory.copy()
        parts = [directory.reshape(-1), *seams]
        moved = {NONE: NONE}
        for offset, width in self._tables.items():
            moved[offset] = sum(map(len, parts))
            places = rows.astype(np.intp)[:, None] * width + np.arange(offset, offset + width)
            parts.append(self._arrays["shading"].take(places.ravel()))
        directory[:, 1] = [moved[offset] for offset in directory[:, 1].tolist()]
        header["normals"] = moved[self._normals]
        header["seams"] = directory.size if seams else NONE
        return parts
