"""OBJ files, with the colours and colour maps of their MTL files."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...model import Array, Indices
from ...workers import check_cancelled
from ..spans import (
    SPAN_BYTES,
    CornerSpan,
    Faces,
    FaceSpan,
    ModelFile,
    Span,
    UnreadableFileError,
    VertexSpan,
    Vertices,
    read_bytes,
    spread,
)
from ..units import UNSTATED
from .mtl import read_libraries
from .text import BYTE_ORDER_MARK, lines_within, numbers, padded_rows, word_counts

_TABLES = b"v", b"vt", b"vn"  # in the order of a corner's indices
_LINE_BYTES = 120  # of the file, for each vertex: about half of it is faces
_COMMENT = re.compile(rb"(?<![^ \n])#[^\n]*")  # which leaves 1.#QNAN alone
_INDENT = re.compile(rb"\n +")
_LAST_LINE_END = re.compile(rb".*(?<!\\)(?<!\\\r)[\r\n]", re.DOTALL)  # a backslash continues a line
_PLAIN_SPACES = bytes.maketrans(b"\r\t\x1a", b"\n  ")


class _Lines:
    def __init__(self, text: bytes) -> None:
        if b"\\" in text:
            text = re.sub(rb"\\(\r\n|\r|\n)", b" ", text)
        text = b"\n" + text.removeprefix(BYTE_ORDER_MARK).translate(_PLAIN_SPACES)
        text = _COMMENT.sub(b"", text) if b"#" in text else text
        self._text = _INDENT.sub(b"\n", text) if b"\n " in text else text
        self._codes = np.frombuffer(self._text + b"\n" * 8, np.uint8)
        self._starts = np.flatnonzero(self._codes[: len(self._text) + 1] == ord("\n"))

    def rows(self, keyword: bytes) -> Indices:
        """The numbers of the lines that begin with it."""
        rows = np.arange(len(self._starts) - 1)
        for at, code in enumerate(keyword + b" ", 1):
            rows = rows[self._codes[self._starts[rows] + at] == code]
        return rows

    def after(self, keyword: bytes) -> bytes:
        """Those lines, without it."""
        rows, codes = self.rows(keyword), self._codes[: len(self._text)].copy()
        codes[self._starts[rows, None] + 1 + np.arange(len(keyword))] = ord(" ")
        is_chosen = np.zeros(len(self._starts) - 1, np.bool_)
        is_chosen[rows] = True
        return codes[is_chosen.repeat(np.diff(self._starts))].tobytes()

    def names(self, keyword: bytes) -> list[bytes]:
        return [it.strip() for it in self.after(keyword).split(b"\n")[1:]]

    def table(self, keyword: bytes, width: int) -> Array:
        text = self.after(keyword)
        if len(counts := word_counts(text)) != len(self.rows(keyword)):
            raise UnreadableFileError(f"it has a line '{keyword.decode()}' with no numbers")
        return padded_rows(numbers(text), counts, width)


class _Part(NamedTuple):
    """Some whole lines, and what those before them have set."""

    path: Path
    start: int
    length: int
    before: tuple[int, ...]  # rows of each table
    slot: int

    def lines(self) -> _Lines:
        return _Lines(read_bytes(self.path, self.start, self.length))


def open_model(path: Path) -> ModelFile:
    size = path.stat().st_size
    ends = [_Lines(lines_within(path, at, SPAN_BYTES)) for at in (0, max(size - SPAN_BYTES, 0))]
    libraries = list(dict.fromkeys(name for it in ends for name in it.names(b"mtllib")))
    materials, problems = read_libraries(path, libraries)
    slots = {os.fsencode(it.name): slot for slot, it in enumerate(materials, 1)}

    def sample(wanted: int) -> Iterator[Vertices]:
        for run in spread(size, wanted, _LINE_BYTES):
            yield _vertices(_Lines(lines_within(path, *run)), True)

    has_faces, spans = any(len(it.rows(b"f")) for it in ends), partial(_spans, path, slots)
    use: Literal["INDEXED", "POINTS"] = "INDEXED" if has_faces else "POINTS"
    return ModelFile(use, spans, sample, materials, problems, UNSTATED)


def _spans(path: Path, slots: dict[bytes, int]) -> Iterator[Span]:
    """Only after the whole file is it known what its vertices and its corners have."""
    parts: list[tuple[_Part, list[int]]] = []
    start, totals, slot, has_colors = 0, (0, 0, 0), 0, False
    while text := read_bytes(path, start, SPAN_BYTES):
        check_cancelled()
        if len(text) == SPAN_BYTES:
            if not (whole := _LAST_LINE_END.match(text)):
                raise UnreadableFileError(f"it has too long a line, at byte {start:,}")
            text = whole[0]
        lines = _Lines(text)
        counts = [len(lines.rows(it)) for it in (*_TABLES, b"f")]
        parts.append((_Part(path, start, len(text), totals, slot), counts))
        has_colors |= bool(counts[0] and word_counts(lines.after(b"v")).max(initial=0) >= 6)
        if b"usemtl" in text and (names := lines.names(b"usemtl")):
            slot = slots.get(names[-1], 0)
        start, totals = start + len(text), tuple(np.add(totals, counts[:3]).tolist())
    fields = [name for name, total in zip(("uv", "normal"), totals[1:], strict=True) if total]
    for part, (vertices, uvs, normals, faces) in parts:
        if vertices:
            yield VertexSpan(partial(_read_vertices, part, has_colors), part.length)
        if uvs:
            yield CornerSpan(partial(_read_table, part, b"vt", 2), part.length, "uv")
        if normals:
            yield CornerSpan(partial(_read_table, part, b"vn", 3), part.length, "normal")
        if faces:
            yield FaceSpan(partial(_read_faces, part, slots, fields), part.length)


def _vertices(lines: _Lines, has_colors: bool) -> Vertices:
    rows = lines.table(b"v", 6)
    colors = np.where(
        np.isnan(rows[:, 5:]), np.nan, rows[:, 3:]
    )  # a lone fourth number is a weight
    return Vertices(rows[:, :3], colors if has_colors else None)


def _read_vertices(part: _Part, has_colors: bool) -> list[Vertices]:
    return [_vertices(part.lines(), has_colors)]


def _read_table(part: _Part, keyword: bytes, width: int) -> Array:
    return np.nan_to_num(part.lines().table(keyword, width), posinf=0, neginf=0)


def _read_faces(part: _Part, slots: dict[bytes, int], fields: list[str]) -> Faces:
    lines = part.lines()
    rows, text = lines.rows(b"f"), lines.after(b"f")
    lengths, indices = word_counts(text), _corner_indices(text)
    if len(lengths) != len(rows):
        raise UnreadableFileError("it has a line 'f' with no numbers")

    def resolved(table: int) -> NDArray[np.int64]:
        """They count from 1, or back from the latest row. 0, for none, becomes -1."""
        own = indices[:, table]
        if own.min() >= 0:
            return own - 1
        so_far = part.before[table] + lines.rows(_TABLES[table]).searchsorted(rows)
        return np.where(own < 0, own + so_far.repeat(lengths), own - 1)

    chosen = [part.slot, *(slots.get(name, 0) for name in lines.names(b"usemtl"))]
    own_slots = np.take(chosen, lines.rows(b"usemtl").searchsorted(rows)) if slots else None
    corners = {name: resolved(1 if name == "uv" else 2) for name in fields}
    return Faces(lengths, resolved(0), own_slots, corners)


def _corner_indices(text: bytes) -> NDArray[np.int64]:
    """(corners, 3) of words such as 1, 1/2, 1//3 and 1/2/3."""
    lines = text.replace(b" ", b"\n").replace(b"//", b"/0/").replace(b"/", b" ")
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(padded_rows(numbers(lines), word_counts(lines), 3)).astype(np.int64)
