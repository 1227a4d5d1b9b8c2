"""A mesh as the simplifier sees it.

A wedge is a vertex with one set of shading values and one kind of triangle, where the kind is the
material slot and whether the face is flat. A place is all the vertices at one position.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np

from .. import meshopt
from ..meshlets.attributes import Shading, finite
from ..meshlets.bounds import enclose_points
from ..meshlets.seams import ShadingRows, renumbered
from ..model import Array, Bytes, Floats, Mask, Mesh, Origin, Words
from ..workers import check_cancelled

_CREASE_COSINE = 0.87  # normals further apart than 30 degrees make a hard edge
_MAX_CHANNELS = 12  # each one slows the simplifier
_SWELL = 1.1  # how far widened parts may reach, as a multiple of the mesh's size


class Outline(NamedTuple):
    """Of the whole mesh, also where only a chunk of it is at hand."""

    sphere: Floats  # centred on its box
    half_size: Floats  # of that box

    @classmethod
    def of(cls, positions: Floats) -> "Outline":
        half_size = np.array([np.ptp(axis) / 2 for axis in positions.T], np.float32)
        return cls(enclose_points(positions), half_size)


class Keys(NamedTuple):
    """What tells wedges apart. Each column is explained in Wedges."""

    vertices: Words
    rows: Words
    kinds: Words


@dataclass(frozen=True, eq=False)
class Wedges:
    positions: Floats
    vertices: Words
    places: Words  # the first vertex at its position
    rows: Words  # of the full-detail shading stream
    kinds: Words  # slot * 2 + flat
    flags: Bytes  # meshopt.PROTECT on a seam
    values: Floats  # (n, channels) the attributes to preserve

    def __len__(self) -> int:
        return len(self.vertices)

    def take(self, indices: Words) -> "Wedges":
        return Wedges(*(getattr(self, name).take(indices, 0) for name in _COLUMNS))

    @staticmethod
    def join(parts: Sequence["Wedges"]) -> "Wedges":
        return Wedges(*(np.concatenate([getattr(p, name) for p in parts]) for name in _COLUMNS))


_COLUMNS = [column.name for column in fields(Wedges)]


@dataclass(eq=False)
class Surface:
    """What all levels share. It gains vertices and wedges where thin parts are widened."""

    positions: Floats
    detail_vertices: int  # how many of them the full detail uses
    places: Words  # of each vertex
    wedges: Wedges
    is_uv: Mask  # which channels are texture coordinates
    outline: Outline
    _rooms: dict[str, Array] = field(default_factory=dict)  # the arrays above are their starts

    def add(self, moved: Wedges) -> None:
        """Their vertices and places come as indices of the first such wedge among them."""
        firsts = moved.vertices == np.arange(len(moved))
        numbers = np.cumsum(firsts, dtype=np.uint32) + np.uint32(len(self.positions) - 1)
        moved = replace(moved, vertices=numbers[moved.vertices], places=numbers[moved.places])
        self.wedges = Wedges(
            *(self._append(it, getattr(self.wedges, it), getattr(moved, it)) for it in _COLUMNS)
        )
        rows = np.flatnonzero(firsts)
        positions, places = moved.positions.take(rows, axis=0), moved.places.take(rows)
        self.positions = self._append("vertex positions", self.positions, positions)
        self.places = self._append("vertex places", self.places, places)

    def confine(self, points: Floats) -> Floats:
        """Keeps widened parts near the mesh's outline, as dense foliage would otherwise swell."""
        sphere, half_size = self.outline
        centre, radius = sphere[:3], float(sphere[3]) * _SWELL
        offsets = np.clip(points - centre, -half_size * _SWELL, half_size * _SWELL)
        x, y, z = offsets.T
        distances = np.sqrt(x * x + y * y + z * z)[:, None]
        confined: Floats = centre + offsets * (radius / np.maximum(distances, radius + 1e-30))
        return confined

    def _append(self, name: str, array: Array, more: Array) -> Array:
        """Levels shrink by more than half, so room for as much again holds all the later ones."""
        end, room = len(array) + len(more), self._rooms.get(name)
        if room is None or len(room) < end:
            room = self._rooms[name] = np.empty((end + len(more), *array.shape[1:]), array.dtype)
            room[: len(array)] = array
        room[len(array) : end] = more
        return room[:end]


def wedges_of(mesh: Mesh, origin: Origin, rows: ShadingRows) -> tuple[Words, Keys]:
    """The mesh's triangles as wedges, and those wedges."""
    corners = renumbered(mesh, origin)
    triangles = corners if rows.of_triangles is None else rows.of_triangles
    wedge_rows = np.arange(len(rows.points), dtype=np.uint32)
    kinds = np.zeros(len(wedge_rows), np.uint32)
    if mesh.slots is not None or mesh.flat is not None:
        triangles, wedge_rows, kinds = _split_kinds(triangles, _kinds(mesh), len(wedge_rows))
    vertices = np.zeros(len(wedge_rows), np.uint32)
    vertices[triangles.ravel()] = corners.ravel()
    return triangles, Keys(vertices, wedge_rows, kinds)


def make_surface(
    positions: Floats, keys: Keys, normals: Floats | None, shading: Shading, outline: Outline
) -> Surface:
    """`normals` has one for each row of the shading."""
    vertices, wedge_rows, kinds = keys
    rounded = snapped(positions)
    vertex_places = meshopt.weld(rounded)
    places = vertex_places.take(vertices)
    values, is_uv = _channels(normals, shading, int(wedge_rows.max()) + 1)
    values = values.take(wedge_rows, axis=0)

    check_cancelled()
    peers = np.zeros(len(positions), np.intp)
    peers[places] = np.arange(len(places))
    shared = np.flatnonzero(peers[places] != np.arange(len(places)))
    peers = peers[places[shared]]
    own, other = values[shared], values[peers]
    seam = (kinds[shared] != kinds[peers]) | (own != other)[:, is_uv].any(axis=1)
    if normals is not None:
        seam |= (own[:, :3] * other[:, :3]).sum(axis=1) < _CREASE_COSINE
    flags = np.zeros(len(places), np.uint8)
    flags[shared[seam]] = flags[peers[seam]] = meshopt.PROTECT
    wedges = Wedges(
        rounded.take(vertices, axis=0), vertices, places, wedge_rows, kinds, flags, values
    )
    return Surface(positions, len(positions), vertex_places, wedges, is_uv, outline)


def _kinds(mesh: Mesh) -> Words:
    kinds = np.zeros(len(mesh.triangles), np.uint32) if mesh.slots is None else mesh.slots << 1
    return kinds if mesh.flat is None else kinds | mesh.flat


def _split_kinds(triangles: Words, kinds: Words, row_count: int) -> tuple[Words, Words, Words]:
    """Gives a row one wedge for each kind that uses it. Returns triangles, rows and kinds."""
    rows, kinds = triangles.flatten(), kinds.repeat(3)
    usual = np.zeros(row_count, np.uint32)
    usual[rows] = kinds
    odd = np.flatnonzero(usual.take(rows) != kinds)
    pairs = np.column_stack([rows[odd], kinds[odd]])
    numbers, count = meshopt.number_rows(pairs)
    further = np.empty((count, 2), np.uint32)
    further[numbers] = pairs
    rows[odd] = numbers + row_count
    return (
        rows.reshape(-1, 3),
        np.concatenate([np.arange(row_count, dtype=np.uint32), further[:, 0]]),
        np.concatenate([usual, further[:, 1]]),
    )


def snapped(positions: Floats) -> Floats:
    """Rounds each vertex to the precision of its largest coordinate.

    The two sides of a seam often differ by less, as sin(0) and sin(2 pi) do, and would drift apart.
    """
    x, y, z = np.abs(positions.T)
    largest: Floats = np.maximum(x, y)
    largest = np.maximum(largest, z).clip(1e-20)
    exponents = np.frexp(largest)[1]
    steps = np.ldexp(np.float32(1), exponents - 23)[:, None]
    snapped: Floats = np.rint(positions / steps) * steps + np.float32(0)
    return snapped


def _channels(normals: Floats | None, shading: Shading, row_count: int) -> tuple[Floats, Mask]:
    """For each row, its unit normal and its other values. Those but UVs get a range of 1."""
    columns = [np.zeros((row_count, 0), np.float32)]
    if normals is not None:
        normals = _unit_range(finite(normals))
        normals /= np.sqrt(np.einsum("ij,ij->i", normals, normals))[:, None] + 1e-18
        columns = [normals]
    is_uv: list[bool] = []
    for table in sorted(shading.tables, key=lambda it: it.shape[1] != 2):
        width = table.shape[1]
        if len(is_uv) + width <= _MAX_CHANNELS:
            columns.append(_unit_range(table.view(np.float32)))
            is_uv += [width == 2] * width
    return np.hstack(columns), np.array([False] * columns[0].shape[1] + is_uv, np.bool_)


def _unit_range(values: Floats) -> Floats:
    """Scales by a power of two, so that values which differed still do."""
    scaled: Floats = np.ldexp(values, -np.frexp(np.abs(values).max())[1]).astype(np.float32)
    return scaled
