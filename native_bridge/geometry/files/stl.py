"""STL files, binary or text."""

import io
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import stl

from .spans import SPAN_BYTES, Span, UnreadableFileError, VertexSpan, Vertices, cut_off, read_bytes

_FIRST_FACET = stl.HEADER_SIZE + stl.COUNT_SIZE
_FACET_BYTES = stl.Mesh.dtype.itemsize
_SOLID_LINE = re.compile(rb"^(?:\xef\xbb\xbf)?(?:end ?)?solid.*", re.MULTILINE)


class _InDoubles(stl.Mesh):
    """Text may hold map coordinates."""

    dtype = np.dtype([("normals", "f8", 3), ("vectors", "f8", (3, 3)), ("attr", "u2", (1,))])


def spans(path: Path) -> Iterator[Span]:
    head, size = read_bytes(path, 0, 1024), path.stat().st_size
    # Many binary files start with "solid" too, but their count holds a byte that text does not.
    is_text = b"solid" in head[:64].lower() and not re.search(rb"[\0-\x08\x0e-\x19]", head)
    return _text_spans(path, size) if is_text else _binary_spans(path, head, size)


def _binary_spans(path: Path, head: bytes, size: int) -> Iterator[Span]:
    if size < _FIRST_FACET:
        raise UnreadableFileError("it is cut off, or is not an STL file")
    count = int.from_bytes(head[stl.HEADER_SIZE : _FIRST_FACET], "little")
    held, step = (size - _FIRST_FACET) // _FACET_BYTES, SPAN_BYTES // _FACET_BYTES
    if held < count:
        raise cut_off(f"{count:,} triangles")
    if held > count:
        raise UnreadableFileError(f"it holds {held:,} triangles, and its header says {count:,}")
    for first in range(0, count, step):
        yield VertexSpan(partial(_read_binary, path, first, min(step, count - first)), "FACETS")


def _read_binary(path: Path, first: int, count: int) -> Vertices:
    facets = np.fromfile(path, stl.Mesh.dtype, count, offset=_FIRST_FACET + first * _FACET_BYTES)
    return Vertices(facets["vectors"].reshape(-1, 3))


def _text_spans(path: Path, size: int) -> Iterator[Span]:
    tail = read_bytes(path, max(size - 1024, 0), 1024).lower().rpartition(b"endfacet")[2]
    if not re.search(rb"end ?solid", tail):
        raise UnreadableFileError("it is cut off: it does not end with 'endsolid'")
    start = 0
    while found := read_bytes(path, start, SPAN_BYTES).lower().rfind(b"endfacet") + 1:
        length = found - 1 + len(b"endfacet")
        yield VertexSpan(partial(_read_text, path, start, length), "FACETS")
        start += length
    if size - start > SPAN_BYTES:
        raise UnreadableFileError(f"it holds something other than facets, from byte {start:,}")


def _read_text(path: Path, start: int, length: int) -> Vertices:
    """The library reads whole solids, so the span's facets are made into one."""
    lines = read_bytes(path, start, length).lower().splitlines()
    facets = _SOLID_LINE.sub(b"", b"\n".join(b" ".join(line.split()) for line in lines))
    solid = io.BytesIO(b"solid span\n" + facets + b"\nendsolid span\n")
    try:
        _, rows = _InDoubles.load(solid, stl.Mode.ASCII, speedups=False)
    except RuntimeError as error:
        reason = str(error.args[-1])[:200] or "a loop has not three vertices"
        raise UnreadableFileError(f"a facet is not valid: {reason}") from None
    return Vertices(rows["vectors"].reshape(-1, 3))
