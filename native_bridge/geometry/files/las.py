"""LAS and LAZ files, which hold points."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from .spans import Span, UnreadableFileError, VertexSpan, Vertices, cut_off, read_bytes

_SPAN_POINTS = 50_000  # what LAZ usually compresses together
_POINTS_OFFSET_AT, _RECORD_COUNT_AT, _RECORD_HEADER_BYTES = 96, 100, 54
_TABLE_UNKNOWN = (1 << 64) - 1  # a writer that cannot seek gives the table's place at the end


def spans(path: Path) -> Iterator[Span]:
    _check_record_count(path)
    with _opened(path) as reader:
        header = reader.header
    count = header.point_count
    end = header.offset_to_point_data + count * header.point_format.size
    if count:
        is_laz = header.are_points_compressed
        if not (_has_chunk_table(path, header) if is_laz else end <= path.stat().st_size):
            raise cut_off(f"{count:,} points")
        try:
            _read(path, count - 1, 1)
        except UnreadableFileError:
            raise cut_off(f"{count:,} points") from None
    for first in range(0, count, _SPAN_POINTS):
        yield VertexSpan(partial(_read, path, first, min(_SPAN_POINTS, count - first)), "POINTS")


def _number(path: Path, start: int, size: int) -> int:
    return int.from_bytes(read_bytes(path, start, size), "little")


def _check_record_count(path: Path) -> None:
    """laspy would go on making empty records for a false count, until memory ran out."""
    if read_bytes(path, 0, 4) == b"LASF":
        room = min(_number(path, _POINTS_OFFSET_AT, 4), path.stat().st_size)
        if (count := _number(path, _RECORD_COUNT_AT, 4)) * _RECORD_HEADER_BYTES > room:
            raise cut_off(f"{count:,} records before its points")


def _has_chunk_table(path: Path, header: Any) -> bool:
    """lazrs ends the whole process if a false one asks for more memory than there is."""
    size = path.stat().st_size
    start = _number(path, header.offset_to_point_data, 8)
    if start == _TABLE_UNKNOWN:
        start = _number(path, size - 8, 8)
    # Each chunk begins with a point that is not compressed.
    return start + 8 <= size and _number(path, start + 4, 4) * header.point_format.size <= size


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with laspy.open(path, laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False) as reader:
            yield reader
    except (KeyboardInterrupt, GeneratorExit, OSError):
        raise
    except BaseException as error:  # a panic in lazrs is no Exception
        raise UnreadableFileError(f"it is not a valid LAS or LAZ file ({error})") from None


def _read(path: Path, first: int, count: int) -> Vertices:
    with _opened(path) as reader:
        reader.seek(first)
        points = reader.read_points(count)
        colors = None
        if "red" in points.point_format.dimension_names:
            colors = np.column_stack([points.red, points.green, points.blue])
        positions = np.column_stack([points.x, points.y, points.z])
        return Vertices(positions, colors, np.asarray(points.intensity)[:, None])
