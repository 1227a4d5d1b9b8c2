"""Which row of the shading stream each corner reads.

Vertex i has row i. A corner whose values differ from its vertex's gets a further row, and only the
triangles with such a corner are listed, so a mesh pays for its seams and no more.
"""

from dataclasses import dataclass

import numpy as np

from .. import meshopt
from ..model import MAX_TRIANGLES, Attribute, Floats, Indices, Mask, Mesh, Origin, Words
from ..workers import parallel_slices
from .clusters import CHUNK, in_use


@dataclass(frozen=True, eq=False)
class ShadingRows:
    """Where in the mesh each row takes its values from."""

    points: Words  # index into POINT attributes
    corners: Words  # index into CORNER attributes
    of_triangles: Words | None  # (mesh's triangles, 3) rows; None where there is no seam

    def values(self, attribute: Attribute, part: slice = slice(None)) -> Floats:
        indices = self.points if attribute.domain == "POINT" else self.corners
        values: Floats = attribute.values.take(indices[part], axis=0)
        return values


@dataclass(frozen=True, eq=False)
class Seams:
    """The triangles that do not read the rows of their vertices."""

    marked: Mask  # (meshlets, MAX_TRIANGLES)
    rows: Words  # (marked, 3)

    def index(self) -> Words:
        """For each 32 triangles, a mask of the marked and the number of marked before them."""
        masks = np.packbits(self.marked, bitorder="little").view(np.uint32)
        sizes = np.bitwise_count(masks)
        return np.column_stack([masks, np.cumsum(sizes, dtype=np.uint32) - sizes])

    @classmethod
    def read(cls, words: Words, meshlet_count: int) -> "Seams":
        """From the words that start with the index."""
        end = meshlet_count * MAX_TRIANGLES // 16
        marked = np.unpackbits(words[:end:2].copy().view(np.uint8), bitorder="little").view(
            np.bool_
        )
        rows = words[end:][: 3 * np.count_nonzero(marked)]
        return cls(marked.reshape(-1, MAX_TRIANGLES), rows.reshape(-1, 3))


def renumbered(mesh: Mesh, origin: Origin) -> Words:
    """The mesh's triangles as indices into the geometry's positions."""
    numbers = np.zeros(origin.vertex_count, np.uint32)
    numbers[origin.vertices] = np.arange(len(origin.vertices), dtype=np.uint32)
    if origin.welded is not None:
        numbers = numbers.take(origin.welded)
    triangles = np.empty_like(mesh.triangles)
    parallel_slices(
        lambda part: numbers.take(mesh.triangles[part], out=triangles[part], mode="clip"),
        len(triangles),
        CHUNK,
    )
    return triangles


def find_rows(mesh: Mesh, origin: Origin, attributes: list[Attribute]) -> ShadingRows:
    """Rows for attributes of a checked mesh."""
    varying = [a for a in attributes if a.domain == "CORNER" or origin.welded is not None]
    if not varying:
        return ShadingRows(origin.vertices, origin.vertices, None)
    rows = renumbered(mesh, origin)
    sources = {
        "POINT": mesh.triangles.ravel(),
        "CORNER": (mesh.triangles if mesh.corners is None else mesh.corners).ravel(),
    }
    flat = None if mesh.flat is None else mesh.flat.repeat(3)

    # One corner of each vertex gives it its values: a smooth one, if it has any.
    chosen = np.zeros(len(origin.vertices), np.uint32)
    chosen[rows.ravel()] = np.arange(rows.size, dtype=np.uint32)
    if flat is not None:
        chosen[rows.ravel()[~flat]] = np.flatnonzero(~flat)

    def bits(attribute: Attribute, corners: Indices | slice) -> Words:
        values: Floats = attribute.values.take(sources[attribute.domain][corners], axis=0)
        return values.astype(np.float32, copy=False).view(np.uint32)

    def odd_corners(part: slice) -> Indices:
        vertices = rows.ravel()[part].astype(np.intp)
        odd = np.zeros(len(vertices), np.bool_)
        for attribute, at_vertices in zip(varying, usual, strict=True):
            differs = _any_column(bits(attribute, part) != at_vertices.take(vertices, axis=0))
            odd |= (
                differs & ~flat[part] if attribute is mesh.normals and flat is not None else differs
            )
        return np.flatnonzero(odd) + int(part.start)

    usual = [bits(attribute, chosen) for attribute in varying]
    odd = np.concatenate(parallel_slices(odd_corners, rows.size, CHUNK))
    if len(odd):
        numbers = rows.ravel()[odd]
        for attribute in varying:
            numbers, count = meshopt.number_rows(np.column_stack([numbers, bits(attribute, odd)]))
        further = np.empty(count, np.uint32)
        further[numbers] = odd
        rows.ravel()[odd] = numbers + len(chosen)
        chosen = np.concatenate([chosen, further])
    return ShadingRows(
        sources["POINT"][chosen], sources["CORNER"][chosen], rows if len(odd) else None
    )


def seam_triangles(rows: Words, odd: Mask, triangles: Words, counts: Words) -> Seams:
    """The seams of meshlets, given as indices into `rows`. Odd corners have a row of their own."""
    on_seam = _any_column(odd).take(triangles) & in_use(counts)
    return Seams(on_seam, rows.take(triangles[on_seam], axis=0))


def _any_column(table: Mask) -> Mask:
    """any(axis=1), which is many times slower on short rows."""
    result = table[:, 0].copy()
    for column in table.T[1:]:
        result |= column
    return result
