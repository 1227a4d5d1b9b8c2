"""LAS, LAZ and COPC files, which hold points.

The points that a file holds count, and not its header's number, which writers leave too small.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import laspy
import numpy as np

from ..spans import (
    ModelFile,
    Span,
    UnreadableFileError,
    VertexSpan,
    Vertices,
    cut_off,
    read_bytes,
    spread,
)
from . import laz
from .las_units import stated_units

_SPAN_POINTS = 50_000
_POINTS_OFFSET_AT, _RECORD_COUNT_AT, _RECORD_HEADER_BYTES = 96, 100, 54


class _Encoding(NamedTuple):
    point_format: Any
    scales: Any
    offsets: Any

    def decode(self, data: bytes) -> Vertices:
        points = laspy.PackedPointRecord.from_buffer(data, self.point_format)
        colors = None
        if "red" in self.point_format.dimension_names:
            colors = np.column_stack([points.red, points.green, points.blue])
        positions = np.column_stack([points.X, points.Y, points.Z]) * self.scales + self.offsets
        vertices = Vertices(
            positions,
            colors,
            points.intensity[:, None],
            classes=np.asarray(points.classification, np.uint8)[:, None],
            return_numbers=np.asarray(points.return_number, np.uint8)[:, None],
        )
        is_withheld = np.asarray(points.withheld, np.bool_)  # which the format says is deleted
        return vertices.take(~is_withheld) if is_withheld.any() else vertices


def open_model(path: Path) -> ModelFile:
    _check_record_count(path)
    with _as_las_fault(), path.open("rb") as file:
        header = laspy.LasHeader.read_from(file)
    encoding = _Encoding(header.point_format, header.scales, header.offsets)
    model = (_compressed if header.are_points_compressed else _plain)(path, header, encoding)
    return model._replace(units=stated_units(path, header))


def _plain(path: Path, header: Any, encoding: _Encoding) -> ModelFile:
    start, size = header.offset_to_point_data, header.point_format.size
    later_parts = header.start_of_first_evlr, header.start_of_waveform_data_packet_record
    promised_end, end = start + header.point_count * size, path.stat().st_size
    if end < promised_end:
        raise cut_off(f"{header.point_count:,} points")
    end = min([end, *(it for it in later_parts if it >= promised_end)])
    count, left_over = divmod(end - start, size)
    # What is no whole number of points may be a program's own trailer.
    box = (header.mins - header.scales, header.maxs + header.scales) if left_over else None

    def spans() -> Iterator[Span]:
        for low, high, read in (
            (0, header.point_count, _read_plain),
            (header.point_count, count, partial(_read_uncounted, box)),
        ):
            for first in range(low, high, _SPAN_POINTS):
                length = min(_SPAN_POINTS, high - first) * size
                yield VertexSpan(
                    partial(read, path, encoding, start + first * size, length), length
                )

    def sample(wanted: int) -> Iterator[Vertices]:
        for first, length in spread(count, wanted):
            read = partial(_read_uncounted, box) if count > header.point_count else _read_plain
            yield from read(path, encoding, start + first * size, length * size)

    return ModelFile("POINTS", spans, sample)


def _read_plain(path: Path, encoding: _Encoding, start: int, length: int) -> list[Vertices]:
    return [encoding.decode(read_bytes(path, start, length))]


def _read_uncounted(
    box: Any, path: Path, encoding: _Encoding, start: int, length: int
) -> list[Vertices]:
    """Without the zeros that pad its end, and without what lies outside the box, if any."""
    data = np.frombuffer(read_bytes(path, start, length), np.uint8)
    rows = data.reshape(-1, encoding.point_format.size)
    found = encoding.decode(rows[: np.flatnonzero(rows.any(axis=1)).max(initial=-1) + 1].tobytes())
    if box:
        found = found.take(((box[0] <= found.positions) & (found.positions <= box[1])).all(axis=1))
    return [found]


def _compressed(path: Path, header: Any, encoding: _Encoding) -> ModelFile:
    with _as_las_fault():
        chunks = laz.find_chunks(path, header)

    def spans() -> Iterator[Span]:
        for chunk in chunks:
            size = chunk.point_count * header.point_format.size
            yield VertexSpan(partial(_read_chunk, encoding, chunk), size)

    def sample(wanted: int) -> Iterator[Vertices]:
        """A chunk can be read only from its start."""
        chosen = chunks[:: len(chunks) // math.isqrt(wanted) + 1]
        total = sum(it.point_count for it in chosen)
        for chunk in chosen:
            most = -(-min(wanted, total) * chunk.point_count // total)
            yield from _read_chunk(encoding, chunk._replace(point_count=most))

    return ModelFile("POINTS", spans, sample)


def _read_chunk(encoding: _Encoding, chunk: laz.Chunk) -> list[Vertices]:
    with _as_las_fault():
        return [encoding.decode(chunk.read())]


def _check_record_count(path: Path) -> None:
    """laspy would go on making empty records for a false count, until memory ran out."""
    if read_bytes(path, 0, 4) == b"LASF":
        room = min(laz.integer_at(path, _POINTS_OFFSET_AT, 4), path.stat().st_size)
        if (count := laz.integer_at(path, _RECORD_COUNT_AT, 4)) * _RECORD_HEADER_BYTES > room:
            raise cut_off(f"{count:,} records before its points")


@contextmanager
def _as_las_fault() -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, OSError, UnreadableFileError):
        raise
    except BaseException as error:  # a panic in lazrs is no Exception
        raise UnreadableFileError(f"it is not a valid LAS or LAZ file ({error})") from None
