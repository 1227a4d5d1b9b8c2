"""PLY files: triangles, or points where there are no faces."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import plyfile

from ...model import Array
from ..spans import (
    SPAN_BYTES,
    Faces,
    FaceSpan,
    FileMaterial,
    ModelFile,
    Span,
    UnreadableFileError,
    VertexSpan,
    Vertices,
    cut_off,
    read_bytes,
    spread,
)
from ..units import UNSTATED
from .mtl import find_beside
from .ply_rows import Element, Lists, Property, Rows, find_rows
from .splats import from_ply, ply_names
from .text import PADDING, lines_within, numbers, word_counts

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
_CLASSES = [("classification",), ("scalar_classification",), ("class",)]
_RETURNS = [("return_number",), ("scalar_return_number",), ("scalar_returnnumber",)]
_PARTS = _POSITIONS, _COLORS, _INTENSITIES, _NORMALS, _UVS, _CLASSES, _RETURNS
_FACE_PARTS = {"texcoord", "texnumber", *_COLORS[0]}
_TEXTURE = re.compile(rb"[\r\n]\s*comment\s+TextureFile\s+([^\r\n]+)", re.IGNORECASE)
_CORNERS = {"vertex_indices", "vertex_index"}
_HEADER_END = re.compile(rb"(?<=[\r\n])[ \t]*end_header[ \t]*(\r\n|\n|\r)")
_KEYWORDS = {b"ply", b"format", b"element", b"property", b"end_header"}
_TEXT_NUMBER_BYTES = 8  # usually


class _VertexParts(NamedTuple):
    names: list[tuple[str, ...]]  # of the properties that make each part of Vertices, or none

    def read(self, rows: Rows) -> list[Vertices]:
        return [self.of(rows.read({name for names in self.names for name in names}))]

    def of(self, columns: dict[str, Array]) -> Vertices:
        def part(names: tuple[str, ...]) -> Array:
            return np.column_stack([columns[name] for name in names])

        own = Vertices(part(self.names[0]), *(part(it) if it else None for it in self.names[1:]))
        return own if own.splats is None else from_ply(own.positions, own.splats)


class _File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._elements, self._start = _header(path)
        room = path.stat().st_size - self._start
        for element in self._elements:
            _check(element)
            if (room := room - element.least_bytes) < 0:
                raise cut_off(element.promise)
        filled = {it.name: it for it in self._elements if it.row_count}
        if "vertex" not in filled:
            raise UnreadableFileError("it has no vertices")
        images = [
            find_beside(path, it) for it in _TEXTURE.findall(read_bytes(path, 0, self._start))
        ]
        self.materials = tuple(FileMaterial(it.name, image=it) for it in images)
        self._vertex, self.has_faces = filled["vertex"], "face" in filled
        scalars = {it.name for it in self._vertex.properties if it.length_dtype is None}
        self.splat_names = () if self.has_faces else ply_names(scalars)
        names = [next(filter(scalars.issuperset, it), ()) for it in _PARTS]
        self._parts = _VertexParts([*names, self.splat_names])
        if "packed_position" in scalars:
            raise UnreadableFileError("it is a compressed PLY. Save it as a plain PLY or as SPZ")
        if not self._parts.names[0]:
            raise UnreadableFileError("its vertices have no x, y and z")

    def spans(self) -> Iterator[Span]:
        for rows in self._rows():
            if rows.element.name == "vertex":
                yield VertexSpan(partial(self._parts.read, rows), rows.end - rows.start)
            elif rows.element.name == "face":
                yield FaceSpan(
                    partial(_read_faces, rows, len(self.materials)), rows.end - rows.start
                )

    def sample(self, wanted: int) -> Iterator[Vertices]:
        vertex = self._vertex
        spans = (it for it in self._rows() if it.element is vertex)
        first = next(spans)
        if vertex.has_lists or vertex.row_count <= wanted:  # rows with lists must be read in order
            left = min(wanted, vertex.row_count)
            for rows in chain([first], spans):
                yield from self._parts.read(rows)
                if (left := left - rows.row_count) <= 0:
                    return
        elif vertex.is_text:
            yield from self._sample_text(first, wanted)
        else:
            size = vertex.least_bytes // vertex.row_count
            for row, count in spread(vertex.row_count, wanted):
                start = first.start + row * size
                yield from self._parts.read(
                    Rows(self._path, vertex, start, start + count * size, count)
                )

    def _sample_text(self, first: Rows, wanted: int) -> Iterator[Vertices]:
        """Where the vertices end is not known, so lines that could be faces are passed over."""
        names = [it.name for it in self._vertex.properties]
        room, row_size = self._path.stat().st_size - first.start, _TEXT_NUMBER_BYTES * len(names)
        for start, length in spread(room, wanted, row_size):
            text = lines_within(self._path, first.start + start, length).rstrip(PADDING)
            counts = word_counts(text)
            rows = numbers(text)[(counts == len(names)).repeat(counts)].reshape(-1, len(names))
            if self.has_faces:
                rows = rows[~np.isin(rows[:, 0], (3, 4, len(names) - 1))]
            yield self._parts.of(dict(zip(names, rows.T, strict=True)))

    def _rows(self) -> Iterator[Rows]:
        start = self._start
        for element in self._elements:
            for rows in find_rows(self._path, element, start):
                start = rows.end
                yield rows
        if read_bytes(self._path, start, SPAN_BYTES).strip(PADDING):
            raise UnreadableFileError("it holds more rows than its header says")


def open_model(path: Path) -> ModelFile:
    file = _File(path)
    if file.splat_names:
        return ModelFile("SPLATS", file.spans, file.sample)
    use: Literal["INDEXED", "POINTS"] = "INDEXED" if file.has_faces else "POINTS"
    return ModelFile(use, file.spans, file.sample, file.materials, units=UNSTATED)


def _header(path: Path) -> tuple[list[Element], int]:
    """Also returns where the rows begin."""
    head = read_bytes(path, 0, SPAN_BYTES)
    end = _HEADER_END.search(head)
    text = head[: end.end() if end else 16].decode("utf-8-sig", "replace")
    if not text.lstrip().startswith("ply"):
        raise UnreadableFileError("it is not a PLY file")
    if not end:
        raise UnreadableFileError("its header has no end")
    # plyfile takes one kind of line end, only ASCII, and `obj_info` only before the elements.
    lines = filter(None, map(bytes.strip, text.encode("ascii", "replace").splitlines()))
    known = (line if line.split()[0] in _KEYWORDS else b"comment" for line in lines)
    cleaned = io.BytesIO(b"".join(line + b"\n" for line in known))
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


def _check(element: Element) -> None:
    lists = {it.name for it in element.properties if it.length_dtype is not None}
    if element.row_count < 0:
        raise UnreadableFileError(f"its header promises {element.promise}")
    if element.name == "face" and element.row_count and not lists & _CORNERS:
        raise UnreadableFileError("its faces have no list of vertex_indices")
    if element.name == "tristrips" and element.row_count:
        raise UnreadableFileError("it holds triangle strips. Save it with faces instead")


def _read_faces(rows: Rows, image_count: int) -> Faces:
    columns = rows.read(_CORNERS | _FACE_PARTS)
    lengths, vertices = columns[min(_CORNERS & columns.keys())]
    corners, slots = {}, None
    if isinstance(uvs := columns.get("texcoord"), Lists):
        is_whole = uvs.lengths == 2 * lengths  # a face without a texture may have none
        corners["uv"] = np.zeros((len(vertices), 2), np.float32)
        corners["uv"][is_whole.repeat(lengths)] = uvs.values[is_whole.repeat(uvs.lengths)].reshape(
            -1, 2
        )
    if columns.keys() >= set(_COLORS[0]):
        corners["color"] = np.column_stack([columns[it] for it in _COLORS[0]]).repeat(
            lengths, axis=0
        )
    if image_count:
        images = columns.get("texnumber", np.zeros(len(lengths)))
        slots = np.where((images >= 0) & (images < image_count), images + 1.0, 0).astype(np.intp)
    with np.errstate(invalid="ignore"):
        return Faces(lengths, vertices.astype(np.int64), slots, corners)
