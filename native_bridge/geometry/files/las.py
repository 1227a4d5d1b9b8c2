"""LAS and LAZ files, which hold points."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import laspy
import numpy as np

from .spans import Span, UnreadableFileError, VertexSpan, Vertices, cut_off

_SPAN_POINTS = 50_000  # what LAZ usually compresses together


def spans(path: Path) -> Iterator[Span]:
    with _opened(path) as reader:
        header = reader.header
    count = header.point_count
    end = header.offset_to_point_data + count * header.point_format.size
    if not header.are_points_compressed and end > path.stat().st_size:
        raise cut_off(f"{count:,} points")
    if count:
        try:
            _read(path, count - 1, 1)
        except UnreadableFileError:
            raise cut_off(f"{count:,} points") from None
    for first in range(0, count, _SPAN_POINTS):
        yield VertexSpan(partial(_read, path, first, min(_SPAN_POINTS, count - first)), "POINTS")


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
