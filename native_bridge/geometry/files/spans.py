"""A model file as spans: short runs of its rows, which any process can read on its own."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import MeshletError
from ..model import Array, Indices
from .units import Units

SPAN_BYTES = 1 << 19


class UnreadableFileError(MeshletError):
    """The message gives the cause. Whoever shows it names the file."""


class Vertices(NamedTuple):
    """As the file has them. All of one file's have the same parts, in the same types of number."""

    positions: Array  # (n, 3)
    colors: Array | None = None  # (n, 3) sRGB, from 0 to 1, 255 or 65,535; NaN is unknown
    intensities: Array | None = None  # (n, 1)
    normals: Array | None = None
    uvs: Array | None = None
    classes: Array | None = None  # (n, 1)
    return_numbers: Array | None = None  # (n, 1)
    splats: Array | None = None  # see Cloud.rows

    def take(self, rows: Array | slice) -> "Vertices":
        return Vertices(self.positions[rows], *(it if it is None else it[rows] for it in self[1:]))


class Faces(NamedTuple):
    """All of one file's have the same parts."""

    lengths: Indices  # how many corners each has
    vertices: NDArray[np.int64]  # of all corners, unchecked
    slots: Indices | None = None  # 0 is no material, and 1 the file's first
    # "uv", "normal" or "color" of all corners: a row each, or an index into the CornerSpans' rows
    corners: Mapping[str, Array] = {}


class FileMaterial(NamedTuple):
    name: str
    color: tuple[float, ...] = (0.8, 0.8, 0.8)  # linear
    image: Path | None = None  # which takes the colour's place
    uv_scale: tuple[float, ...] = (1.0, 1.0)
    uv_offset: tuple[float, ...] = (0.0, 0.0)


class VertexSpan(NamedTuple):
    read: Callable[[], Iterable[Vertices]]  # in runs that fit in memory
    size: int  # in bytes, once decompressed


class FaceSpan(NamedTuple):
    read: Callable[[], Faces]
    size: int


class CornerSpan(NamedTuple):
    read: Callable[[], Array]
    size: int
    field: str


type Span = VertexSpan | FaceSpan | CornerSpan
type Stamp = tuple[int, ...]


class ModelFile(NamedTuple):
    # What its vertices are: each a point or a splat, each three a triangle, or what its faces index
    use: Literal["POINTS", "SPLATS", "FACETS", "INDEXED"]
    spans: Callable[[], Iterator[Span]]  # finding them may take reading the whole file
    # About this many vertices from all over the file, in a time that its size does not change
    sample: Callable[[int], Iterable[Vertices]]
    materials: tuple[FileMaterial, ...] = ()
    problems: tuple[str, ...] = ()  # that do not keep it from being drawn
    units: Units = Units()
    promised: int = 0  # the fewest points that it should hold, where its reader cannot check that


def spread(total: int, wanted: int, row_size: int = 1) -> list[tuple[int, int]]:
    """Starts and lengths of runs that hold `wanted` rows, evenly spread from 0 to `total`."""
    if wanted * row_size >= total:
        return [(0, total)]
    count = math.isqrt(wanted)
    length = wanted // count * row_size
    return [((total - length) * run // max(count - 1, 1), length) for run in range(count)]


@contextmanager
def reading() -> Iterator[None]:
    """Tells a fault in the user's file from one in ours, such as a full disk."""
    try:
        yield
    except OSError as error:
        raise UnreadableFileError((error.strerror or str(error)).lower()) from None
    except ValueError as error:
        raise UnreadableFileError(str(error)[:200]) from None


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
