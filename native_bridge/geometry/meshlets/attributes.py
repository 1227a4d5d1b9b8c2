"""The shading stream, which attributes.glsl reads: a directory, the seams, then rows of values."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from .. import bulk
from ..model import NONE, Attribute, Floats, Geometry, Indices, Mesh, Origin, Records, Words
from ..workers import parallel_slices
from .clusters import CHUNK
from .packing import pack_frames, pack_normals
from .seams import Seams, ShadingRows, find_rows

_LARGEST = 1e30


def name_hash(name: str) -> int:
    """The number by which readAttribute finds an attribute."""
    return zlib.crc32(name.encode("utf-8", "surrogatepass"))


@dataclass(frozen=True, eq=False)
class Shading:
    """Tables of words with a row for each vertex, and further rows for seams."""

    normals: Words | None
    has_tangents: bool
    tables: list[Words]  # (rows, 1 to 4) floats
    names: list[tuple[int, int]]  # each attribute's hash and table

    @classmethod
    def of(
        cls, mesh: Mesh, origin: Origin, *, normals_are_words: bool = False
    ) -> tuple["Shading", ShadingRows]:
        """For a checked mesh. Normals that are one word each are stored as they are."""
        frames = None
        if mesh.tangents is not None and mesh.corners is not None:
            frames = packed_frames(mesh, mesh.tangents, mesh.corners)
        normals = frames or mesh.normals
        distinct = list(dict.fromkeys(mesh.attributes.values()))
        rows = find_rows(mesh, origin, [normals, *distinct] if normals else distinct)
        count = len(rows.points)
        packed = np.empty(count if normals else 0, np.uint32)
        tables = [np.empty((count, a.values.shape[1]), np.uint32) for a in distinct]

        def write(part: slice) -> None:
            if normals and (frames or normals_are_words):
                packed[part] = rows.values(normals, part).view(np.uint32)[:, 0]
            elif normals:
                packed[part] = pack_normals(finite(rows.values(normals, part)))
            for attribute, table in zip(distinct, tables, strict=True):
                table.view(np.float32)[part] = finite(rows.values(attribute, part))

        parallel_slices(write, count, CHUNK)
        names = [(name_hash(name), distinct.index(a)) for name, a in mesh.attributes.items()]
        return cls(packed if normals else None, frames is not None, tables, names), rows

    @classmethod
    def read(cls, geometry: Geometry) -> tuple["Shading", Seams | None]:
        """The inverse of write."""
        header, words = geometry.header[0], geometry.arrays["shading"]
        entries = words[: 3 * header["attributeCount"]].reshape(-1, 3).tolist()
        widths = {offset: width for _, offset, width in entries}
        has_normals = header["normals"] != NONE
        start = int(header["normals"]) if has_normals else min(widths, default=0)
        count = (len(words) - start) // max(int(has_normals) + sum(widths.values()), 1)
        shading = cls(
            words[start:][:count] if has_normals else None,
            bool(header["hasTangents"]),
            [words[at:][: count * width].reshape(-1, width) for at, width in widths.items()],
            [(name, list(widths).index(offset)) for name, offset, _ in entries],
        )
        if header["seams"] == NONE:
            return shading, None
        return shading, Seams.read(words[header["seams"] :], int(header["meshletCount"]))

    @classmethod
    def concatenate(cls, parts: Sequence["Shading"]) -> "Shading":
        """The rows of parts that have the same attributes, one after another."""
        columns = zip(*(part.all_tables for part in parts), strict=True)
        tables = [bulk.concatenate(column) for column in columns]
        normals = None if parts[0].normals is None else tables.pop(0)[:, 0]
        return replace(parts[0], normals=normals, tables=tables)

    @property
    def all_tables(self) -> list[Words]:
        """With the normals first, if there are any."""
        return self.tables if self.normals is None else [self.normals[:, None], *self.tables]

    def take(self, rows: Indices) -> "Shading":
        normals = None if self.normals is None else self.normals.take(rows)
        return replace(self, normals=normals, tables=[t.take(rows, axis=0) for t in self.tables])

    def part(self, rows: slice) -> "Shading":
        normals = None if self.normals is None else self.normals[rows]
        return replace(self, normals=normals, tables=[table[rows] for table in self.tables])

    def write(self, header: Records, seams: Seams | None) -> Words:
        """Returns the stream, and notes in the header where its parts lie."""
        parts = [seams.index(), seams.rows] if seams and len(seams.rows) else []
        words, header["normals"], header["seams"] = self.join(parts, slice(None))
        self.describe(header)
        return words

    def describe(self, header: Records) -> None:
        header["hasTangents"], header["attributeCount"] = self.has_tangents, len(self.names)

    def join(self, seams: list[Words], rows: slice) -> tuple[Words, int, int]:
        """The stream of some rows, and the offsets of its normals and its seams."""
        parts = [*seams] if self.normals is None else [*seams, self.normals[rows]]
        parts += [table[rows] for table in self.tables]
        offsets = list(accumulate([part.size for part in parts], initial=3 * len(self.names)))
        first = len(parts) - len(self.tables)
        directory = [(name, offsets[first + i], self.tables[i].shape[1]) for name, i in self.names]
        return (
            bulk.concatenate([part.ravel() for part in (np.array(directory, np.uint32), *parts)]),
            NONE if self.normals is None else offsets[len(seams)],
            offsets[0] if seams else NONE,
        )


def finite(values: Floats) -> Floats:
    """The values, with 0 for each that is not a usable number."""
    usable = np.abs(values) < _LARGEST
    return values if usable.all() else np.where(usable, values, np.float32(0))


def packed_frames(mesh: Mesh, tangents: Attribute, corners: Words) -> Attribute:
    """A tangent is stored as an angle about a normal, so here flat faces need one too."""
    points = np.zeros(int(corners.max()) + 1, np.uint32)
    points[corners] = mesh.triangles

    def at_corners(attribute: Attribute) -> Floats:
        values = attribute.values
        return finite(
            values.take(points, 0) if attribute.domain == "POINT" else values[: len(points)]
        )

    normals = np.zeros((len(points), 3), np.float32)
    if mesh.normals:
        normals[:] = at_corners(mesh.normals)
    if mesh.normals is None or mesh.flat is not None:
        flat = slice(None) if mesh.flat is None else mesh.flat
        a, b, c = mesh.positions.take(mesh.triangles[flat].T, axis=0).astype(np.float64)
        faces = np.cross(b - a, c - a)
        normals[corners[flat]] = (faces / (np.abs(faces).sum(axis=1)[:, None] + 1e-300))[:, None]
    directions = at_corners(tangents)
    parts = parallel_slices(lambda p: pack_frames(normals[p], directions[p]), len(points), CHUNK)
    return Attribute("CORNER", np.concatenate(parts).view(np.float32)[:, None])
