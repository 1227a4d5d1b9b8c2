"""PLY files: triangles, or points where there are no faces."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import plyfile
from numpy.typing import NDArray

from ..model import Array
from .ply_rows import Element, Property, Rows, find_rows
from .spans import (
    SPAN_BYTES,
    FaceSpan,
    Span,
    UnreadableFileError,
    VertexSpan,
    Vertices,
    cut_off,
    read_bytes,
)

# The names that each part of a vertex goes by
_POSITIONS = [("x", "y", "z")]
_COLORS = [
    ("red", "green", "blue"),
    ("diffuse_red", "diffuse_green", "diffuse_blue"),
    ("r", "g", "b"),
]
_INTENSITIES = [("intensity",), ("scalar_intensity",)]
_NORMALS = [("nx", "ny", "nz"), ("normal_x", "normal_y", "normal_z")]
_UVS = [("s", "t"), ("u", "v"), ("texture_u", "texture_v")]
_PARTS = _POSITIONS, _COLORS, _INTENSITIES, _NORMALS, _UVS
_CORNERS = {"vertex_indices", "vertex_index"}
_HEADER_END = re.compile(rb"(?<=[\r\n])[ \t]*end_header[ \t]*(\r\n|\n|\r)")


def spans(path: Path) -> Iterator[Span]:
    elements, start = _header(path)
    room = path.stat().st_size - start
    for element in elements:
        if (room := room - element.least_bytes) < 0:
            raise cut_off(element.promise)
    parts = list(map(_check, elements))
    has_faces = any(it.name == "face" and it.row_count for it in elements)
    for element, chosen in zip(elements, parts, strict=True):
        for rows in find_rows(path, element, start):
            start = rows.end
            if element.name == "vertex":
                yield VertexSpan(
                    partial(_read_vertices, rows, chosen), "INDEXED" if has_faces else "POINTS"
                )
            elif element.name == "face":
                yield FaceSpan(partial(_read_triangles, rows))
    if read_bytes(path, start, SPAN_BYTES).strip(b" \t\r\n\0\x1a"):
        raise UnreadableFileError("it holds more rows than its header says")


def _header(path: Path) -> tuple[list[Element], int]:
    """Also returns where the rows begin."""
    head = read_bytes(path, 0, SPAN_BYTES)
    end = _HEADER_END.search(head)
    text = head[: end.end() if end else 16].decode("utf-8-sig", "replace")
    if not text.startswith("ply"):
        raise UnreadableFileError("it is not a PLY file")
    if not end:
        raise UnreadableFileError("its header has no end")
    # plyfile takes one kind of line end, and only ASCII even in comments.
    lines = map(bytes.strip, text.encode("ascii", "replace").splitlines())
    cleaned = io.BytesIO(b"".join(line + b"\n" for line in lines if line))
    try:
        header = plyfile.PlyData._parse_header(cleaned)
    except plyfile.PlyParseError as error:
        raise UnreadableFileError(f"its header is not valid, at {error}") from None

    def dtype(code: str) -> np.dtype[Any]:
        return np.dtype("f8" if header.text else header.byte_order + code)

    def described(it: Any) -> Property:
        is_list = isinstance(it, plyfile.PlyListProperty)
        lengths = dtype(it.len_dtype) if is_list else None
        return Property(it.name.lower(), dtype(it.val_dtype), lengths)

    elements = [
        Element(it.name, it.count, list(map(described, it.properties)), header.text)
        for it in header.elements
    ]
    return elements, end.end()


def _check(element: Element) -> list[tuple[str, ...]]:
    """Returns the names of the properties that make each part of a vertex, or none."""
    scalars = {it.name for it in element.properties if it.length_dtype is None}
    lists = {it.name for it in element.properties} - scalars
    chosen = [next(filter(scalars.issuperset, names), ()) for names in _PARTS]
    if element.row_count < 0:
        raise UnreadableFileError(f"its header promises {element.promise}")
    if element.name == "vertex" and not chosen[0]:
        raise UnreadableFileError("its vertices have no x, y and z")
    if element.name == "face" and element.row_count and not lists & _CORNERS:
        raise UnreadableFileError("its faces have no list of vertex_indices")
    if element.name == "tristrips" and element.row_count:
        raise UnreadableFileError("it holds triangle strips. Save it with faces instead")
    return chosen


def _read_vertices(rows: Rows, chosen: list[tuple[str, ...]]) -> Vertices:
    columns = rows.read({name for names in chosen for name in names})

    def part(names: tuple[str, ...]) -> Array:
        return np.column_stack([columns[name] for name in names])

    return Vertices(part(chosen[0]), *(part(names) if names else None for names in chosen[1:]))


def _read_triangles(rows: Rows) -> NDArray[np.int64]:
    """A polygon becomes a fan about its first corner."""
    lengths, corners = next(iter(rows.read(_CORNERS).values()))
    with np.errstate(invalid="ignore"):
        indices: NDArray[np.int64] = corners.astype(np.int64)
    if (lengths == 3).all():
        return indices.reshape(-1, 3)
    counts = np.maximum(lengths - 2, 0)
    firsts = (lengths.cumsum() - lengths).repeat(counts)
    seconds = firsts + 1 + np.arange(len(firsts)) - (counts.cumsum() - counts).repeat(counts)
    return indices.take(np.column_stack([firsts, seconds, seconds + 1]))
