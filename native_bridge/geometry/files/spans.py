"""A model file as spans: short runs of its rows, which any process can read on its own."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import MeshletError
from ..model import Array

SPAN_BYTES = 1 << 19


class UnreadableFileError(MeshletError):
    """The message gives the cause. Whoever shows it names the file."""


class Vertices(NamedTuple):
    """As the file has them, in any type of number."""

    positions: Array  # (n, 3)
    colors: Array | None = None  # (n, 3) sRGB, from 0 to 1, 255 or 65,535
    intensities: Array | None = None  # (n, 1) which stand in for colours
    normals: Array | None = None
    uvs: Array | None = None


class VertexSpan(NamedTuple):
    read: Callable[[], Vertices]
    # What they are used as: each a point, each three a triangle, or by the faces' indices
    use: Literal["POINTS", "FACETS", "INDEXED"]


class FaceSpan(NamedTuple):
    read: Callable[[], NDArray[np.int64]]  # (triangles, 3) unchecked indices of vertices


type Span = VertexSpan | FaceSpan
type Stamp = tuple[int, ...]


def stamp_of(path: Path) -> Stamp:
    """It changes when the file does. It is empty for one that is missing."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_bytes(path: Path, start: int, count: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(count)


def cut_off(promised: str) -> UnreadableFileError:
    return UnreadableFileError(f"it is cut off, or its header wrongly promises {promised}")
