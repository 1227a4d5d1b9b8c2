"""STL files, binary or text."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ..spans import (
    SPAN_BYTES,
    ModelFile,
    Span,
    UnreadableFileError,
    VertexSpan,
    Vertices,
    cut_off,
    read_bytes,
    spread,
)
from .text import lines_within, numbers

_COUNT_AT, _FIRST_FACET = 80, 84
_FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])
_TEXT_VERTEX_BYTES = 80  # a third of a usual facet
_SOLID_LINE = re.compile(rb"solid[^\r\n]*")  # whose name may hold any word
_VERTEX = rb"vertex\s+(\S+\s+\S+\s+\S+)\s+"
_LOOP = re.compile(rb"loop\s+" + 3 * _VERTEX + rb"end ?loop")
_FACET_END = re.compile(rb".*end ?facet", re.DOTALL)


def open_model(path: Path) -> ModelFile:
    head, size = read_bytes(path, 0, 1024), path.stat().st_size
    # Many binary files start with "solid" too, but their count holds a byte that text does not.
    if b"solid" in head.lower() and not re.search(rb"[\0-\x08\x0e-\x19]", head):
        return ModelFile("FACETS", partial(_text_spans, path), partial(_sample_text, path, size))
    if size < _FIRST_FACET:
        raise UnreadableFileError("it is cut off, or is not an STL file")
    count = int.from_bytes(head[_COUNT_AT:_FIRST_FACET], "little")
    held, step = (size - _FIRST_FACET) // _FACET.itemsize, SPAN_BYTES // _FACET.itemsize
    if held < count:
        raise cut_off(f"{count:,} triangles")
    if held > count:
        raise UnreadableFileError(f"it holds {held:,} triangles, and its header says {count:,}")

    def spans() -> Iterator[Span]:
        for first in range(0, count, step):
            yield VertexSpan(partial(_read_binary, path, first, step), SPAN_BYTES)

    def sample(wanted: int) -> Iterator[Vertices]:
        for run in spread(count, wanted // 3):
            yield from _read_binary(path, *run)

    return ModelFile("FACETS", spans, sample)


def _read_binary(path: Path, first: int, most: int) -> list[Vertices]:
    data = read_bytes(path, _FIRST_FACET + first * _FACET.itemsize, most * _FACET.itemsize)
    facets = np.frombuffer(data, _FACET, len(data) // _FACET.itemsize)
    return [Vertices(facets["corners"].reshape(-1, 3))]


def _text_spans(path: Path) -> Iterator[Span]:
    start = 0
    while facets := _FACET_END.match(text := read_bytes(path, start, SPAN_BYTES).lower()):
        yield VertexSpan(partial(_read_text, path, start, facets.end()), facets.end())
        start += facets.end()
    if len(text) == SPAN_BYTES:
        raise UnreadableFileError(f"it holds something other than facets, from byte {start:,}")
    if re.search(rb"facet|vertex", _SOLID_LINE.sub(b"", text)):
        raise UnreadableFileError("it is cut off, within its last facet")


def _read_text(path: Path, start: int, length: int) -> list[Vertices]:
    """Only the loops count. Programs put lines of their own between them, such as colours."""
    text = _SOLID_LINE.sub(b"", read_bytes(path, start, length).lower())
    loops = _LOOP.findall(text)
    if text.count(b"vertex") != 3 * len(loops) or text.count(b"loop") != 2 * len(loops):
        rest = _LOOP.sub(b"", text)
        faulty = b" ".join(rest[max(rest.find(b"loop"), 0) :][:300].split())[:100]
        raise UnreadableFileError(
            f"a facet is not a loop of three vertices: {faulty.decode('utf-8', 'replace')!r}"
        )
    return [Vertices(numbers(b" ".join(map(b" ".join, loops))).reshape(-1, 3))]


def _sample_text(path: Path, size: int, wanted: int) -> Iterator[Vertices]:
    for run in spread(size, wanted, _TEXT_VERTEX_BYTES):
        text = _SOLID_LINE.sub(b"", lines_within(path, *run).lower())
        yield Vertices(numbers(b" ".join(re.findall(_VERTEX, text))).reshape(-1, 3))
