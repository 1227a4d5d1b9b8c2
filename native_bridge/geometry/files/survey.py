"""Opens a model file, and looks at a sample of it. No look takes longer for a larger file."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..checks import MAX_COORDINATE
from ..model import Array
from ..workers import check_cancelled
from .formats import READERS, reader_of
from .spans import (
    FileMaterial,
    ModelFile,
    Span,
    Stamp,
    UnreadableFileError,
    VertexSpan,
    Vertices,
    reading,
    stamp_of,
)
from .units import Units

_FAR = 4096  # from here on a float's step is half a thousandth
_GLANCED_VERTICES, _SAMPLED_VERTICES = 1 << 12, 1 << 18
_FEWEST_PLACES = 16  # a sample with fewer has met only placeholders, or the file is tiny

type Point = tuple[float, float, float]


class Glance(NamedTuple):
    origin: Point  # to subtract from its coordinates
    units: Units
    materials: tuple[FileMaterial, ...]
    problems: tuple[str, ...]
    is_splats: bool
    is_points: bool


def open_model(path: Path) -> ModelFile:
    """Its positions come in true proportions."""
    with reading():
        if not path.is_file():
            raise UnreadableFileError(
                "it is not a file" if path.exists() else "there is no such file"
            )
        if not (reader := reader_of(path)):
            raise UnreadableFileError(f"the types that can be linked are {', '.join(READERS)}")
        if not path.stat().st_size:
            raise UnreadableFileError("it is empty")
        model: ModelFile = import_module(f"..readers.{reader}", __name__).open_model(path)
    units, is_mesh = model.units, model.use == "INDEXED"
    if units.in_degrees is not False:
        units = units.fitted(_places(model, _GLANCED_VERTICES), is_mesh)
    if units == Units():
        return model._replace(units=units)

    def spans() -> Iterator[Span]:
        for it in model.spans():
            yield it._replace(read=converted(it.read)) if isinstance(it, VertexSpan) else it

    def converted(read: Callable[..., Iterable[Vertices]]) -> partial[Iterator[Vertices]]:
        return partial(_converted, units, read)

    return model._replace(spans=spans, sample=converted(model.sample), units=units)


def _converted(
    units: Units, read: Callable[..., Iterable[Vertices]], *arguments: int
) -> Iterator[Vertices]:
    """A missing return stays at 0 0 0."""
    for vertices in read(*arguments):
        is_real = vertices.positions.any(axis=1, keepdims=True)
        yield vertices._replace(positions=np.where(is_real, units.from_file(vertices.positions), 0))


def read_span(span: VertexSpan) -> Iterator[Vertices]:
    with reading():
        for vertices in span.read():
            check_cancelled()
            yield vertices


def glance(path: Path, attempt: int = 0) -> Glance:
    """Another `attempt` looks again, also at the files that it names."""
    return _glance(path, stamp_of(path), attempt)


@lru_cache(maxsize=1 << 13)  # each move of a survey's tiles asks again
def _glance(path: Path, _stamp: Stamp, _attempt: int) -> Glance:
    model = open_model(path)
    origin = origin_for(_places(model, _GLANCED_VERTICES))
    kinds = model.use == "SPLATS", model.use == "POINTS"
    return Glance(origin, model.units, model.materials, model.problems, *kinds)


def origin_for(positions: Array) -> Point:
    """What to subtract from coordinates like these, for floats to hold them. Usually nothing."""
    middle = np.median(positions[:: len(positions) // 4096 + 1], axis=0)
    x, y, z = np.where(np.abs(middle) < _FAR, 0, middle.round().astype(np.float32)).tolist()
    return x, y, z


def sampled_positions(path: Path) -> NDArray[np.float64]:
    """All of a small file's. Those of a large one may miss outlying parts."""
    return _sampled_positions(path, stamp_of(path))


@lru_cache(maxsize=1)  # linking a file, fitting its box and framing it all ask
def _sampled_positions(path: Path, _stamp: Stamp) -> NDArray[np.float64]:
    return _places(open_model(path), _SAMPLED_VERTICES)


def usable(positions: Array) -> Array:
    x, y, z = np.abs(positions.T) < MAX_COORDINATE
    return positions.compress(x & y & z, axis=0)


def without_missing_returns(vertices: Vertices) -> Vertices:
    """Scanners write those as 0 0 0. A single point there is taken for a real one."""
    x, y, z = vertices.positions.T == 0
    is_zero = x & y & z
    are_missing = np.count_nonzero(is_zero) > 1 and vertices.splats is None
    return vertices.take(~is_zero) if are_missing else vertices


def _places(model: ModelFile, count: int) -> NDArray[np.float64]:
    """Valid positions from all over the file. Whatever stands for a missing one counts once."""

    def joined(*parts: Array) -> NDArray[np.float64]:
        positions = usable(np.concatenate([np.zeros((0, 3)), *parts]))
        with np.errstate(all="ignore"):  # unrelated weights tell nearly all places apart
            keys = positions[:, 0] + np.pi * positions[:, 1] + np.e**2 * positions[:, 2]
        _, firsts, repeats = np.unique(keys, return_index=True, return_counts=True)
        places = positions[firsts]
        is_missing = (repeats > 1) & ~places.any(axis=1)
        # A mesh may have a corner at 0 0 0, many times over. The rest of it is then near.
        if is_missing.any() and len(places) > 1:
            others = places[~is_missing]
            if np.linalg.norm(others, axis=1).min() > np.linalg.norm(np.ptp(others, axis=0)):
                return others
        return places

    with reading():
        places = joined(*(it.positions for it in model.sample(count)))
        for span in model.spans() if len(places) < _FEWEST_PLACES else ():
            if isinstance(span, VertexSpan):
                places = joined(places, *(it.positions for it in read_span(span)))
            if len(places) >= _FEWEST_PLACES:
                break
    if not len(places):
        raise UnreadableFileError("it has no vertex with a valid position")
    return places
