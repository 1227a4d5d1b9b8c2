"""What a small sample of a model file says about all of it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import MAX_COORDINATE
from ..model import Array, Records
from .spans import Span, Stamp, UnreadableFileError, VertexSpan, Vertices, stamp_of

_READERS = {".ply": "ply", ".stl": "stl", ".las": "las", ".laz": "las"}
_SAMPLED_SPANS = 24
_FAR = 4096  # from here on a float's step is half a thousandth
_NO_VERTEX = "it has no vertex with a valid position"
_BRIGHTEST = 0.99  # the share of intensities that lie below white

type Point = tuple[float, float, float]


@contextmanager
def reading() -> Iterator[None]:
    """Tells a fault in the user's file from one in ours, such as a full disk."""
    try:
        yield
    except OSError as error:
        raise UnreadableFileError((error.strerror or str(error)).lower()) from None
    except ValueError as error:
        raise UnreadableFileError(str(error)[:200]) from None


def spans_of(path: Path) -> Iterator[Span]:
    """It looks no further into the file than it has to for the next span."""
    with reading():
        if not path.is_file():
            raise UnreadableFileError(
                "it is not a file" if path.exists() else "there is no such file"
            )
        if path.suffix.lower() not in _READERS:
            raise UnreadableFileError(f"the types that can be linked are {', '.join(_READERS)}")
        if not path.stat().st_size:
            raise UnreadableFileError("it is empty")
        yield from import_module(f"..{_READERS[path.suffix.lower()]}", __name__).spans(path)


def glance(path: Path) -> tuple[Point, bool]:
    """An origin for the file, from its first vertices, and whether it holds only points."""
    for span in _vertex_spans(path):
        if len(positions := usable(_read(span).positions)):
            return origin_for(positions), span.use == "POINTS"
    raise UnreadableFileError(_NO_VERTEX)


def origin_for(positions: Array) -> Point:
    """What to subtract from coordinates like these, for floats to hold them. Usually nothing."""
    middle = np.median(positions[:: len(positions) // 4096 + 1], axis=0)
    x, y, z = np.where(np.abs(middle) < _FAR, 0, middle.round().astype(np.float32)).tolist()
    return x, y, z


def sampled_positions(path: Path) -> NDArray[np.float64]:
    """All of a small file's. Those of a large one may miss outlying parts."""
    parts = [usable(it.positions).astype(np.float64) for it in _sample_of(path, stamp_of(path))]
    if not sum(map(len, parts)):
        raise UnreadableFileError(_NO_VERTEX)
    return np.concatenate(parts)


def has_colors(path: Path) -> bool:
    return bool(VertexLayout.of(_sample_of(path, stamp_of(path)), (0, 0, 0)).color_source)


def usable(positions: Array) -> Array:
    x, y, z = np.abs(positions.T) < MAX_COORDINATE
    return positions.compress(x & y & z, axis=0)


class VertexLayout(NamedTuple):
    """How a file's vertices become the records that a build works on."""

    origin: Point
    color_source: str  # the part of Vertices that gives colours; empty for none
    white: float  # its full scale
    has_normals: bool
    has_uvs: bool

    @classmethod
    def of(cls, sample: list[Vertices], origin: Point) -> "VertexLayout":
        """Many files have columns of only zeros, which are left out."""

        def values(part: str) -> Array:
            found = [getattr(it, part).ravel() for it in sample if getattr(it, part) is not None]
            joined = np.concatenate([np.zeros(0, np.uint8), *found])
            return joined[np.isfinite(joined) & (joined != 0)]

        source, white = "", 1.0
        if len(colors := values("colors")):
            # The type does not tell: LAS has 16 bits, which many programs fill only up to 255.
            most = colors.max()
            source, white = "colors", 1 if most < 2 else 255 if most < 256 else 65535
        elif len(intensities := values("intensities")) and intensities.min() > 0:
            source, white = "intensities", float(np.quantile(intensities, _BRIGHTEST))
        return cls(origin, source, white, len(values("normals")) > 0, len(values("uvs")) > 0)

    @property
    def dtype(self) -> np.dtype[np.void]:
        fields: list[Any] = [("position", np.float32, 3)]
        fields += [("color", np.uint8, 4)] * bool(self.color_source)  # sRGB
        fields += [("normal", np.float32, 3)] * self.has_normals
        return np.dtype(fields + [("uv", np.float32, 2)] * self.has_uvs)

    @np.errstate(all="ignore")
    def records(self, span: VertexSpan) -> Records:
        vertices = _read(span)
        records = np.empty(len(vertices.positions), self.dtype)
        records["position"] = vertices.positions - np.array(self.origin)
        if self.color_source:
            colors = getattr(vertices, self.color_source) * np.float32(255 / self.white) + 0.5
            records["color"][:, :3], records["color"][:, 3] = np.fmax(colors, 0).clip(0, 255), 255
        if self.has_normals:
            records["normal"] = vertices.normals
        if self.has_uvs:
            records["uv"] = vertices.uvs
        return records


def _read(span: VertexSpan) -> Vertices:
    with reading():
        return span.read()


def _vertex_spans(path: Path) -> Iterator[VertexSpan]:
    """It stops at the faces that follow them, since finding those takes reading them."""
    has_begun = False
    for span in spans_of(path):
        if isinstance(span, VertexSpan):
            has_begun = True
            yield span
        elif has_begun:
            return


@lru_cache(maxsize=1)  # linking a file, fitting its box and framing it all ask
def _sample_of(path: Path, _stamp: Stamp) -> list[Vertices]:
    return sample_spans(list(_vertex_spans(path)))


def sample_spans(spans: Sequence[VertexSpan]) -> list[Vertices]:
    chosen = np.linspace(0, len(spans) - 1, min(_SAMPLED_SPANS, len(spans)))
    return [_read(spans[round(index)]) for index in chosen]
