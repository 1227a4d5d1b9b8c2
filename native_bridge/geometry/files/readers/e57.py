"""E57 files: scans, each placed by its pose. A scan can be read only from its start."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pye57
from pye57 import libe57
from pyquaternion import Quaternion

from ...model import Array
from ..spans import ModelFile, UnreadableFileError, VertexSpan, Vertices

_RUN_POINTS = 1 << 16
_POINT_BYTES = 16  # about
_MOST_SAMPLED_SCANS, _SAMPLE_STEP = 64, 8
_CARTESIAN = "cartesianX", "cartesianY", "cartesianZ"
_SPHERICAL = "sphericalRange", "sphericalAzimuth", "sphericalElevation"
_COLORS = "colorRed", "colorGreen", "colorBlue"
_NORMALS = "nor:normalX", "nor:normalY", "nor:normalZ"
_USUAL_WHITES = {1, 255, 65535}
_OTHERS = (
    *("intensity", "returnIndex", "isColorInvalid", "isIntensityInvalid"),
    *("cartesianInvalidState", "sphericalInvalidState"),
)


class _Scan(NamedTuple):
    number: int
    point_count: int
    fields: frozenset[str]
    rotation: Array
    translation: Array
    white: float  # as it states; 0 where the values should decide

    def vertices(self, columns: dict[str, Array], shared: frozenset[str]) -> Vertices:
        """With each part that any scan of the file has. NaN stands for an unknown value."""
        if self.fields.issuperset(_CARTESIAN):
            local, invalid = _stacked(columns, _CARTESIAN), columns.get("cartesianInvalidState")
        else:
            distance, azimuth, elevation = (columns[name] for name in _SPHERICAL)
            flat = distance * np.cos(elevation)
            axes = flat * np.cos(azimuth), flat * np.sin(azimuth), distance * np.sin(elevation)
            local, invalid = np.column_stack(axes), columns.get("sphericalInvalidState")

        def part(names: tuple[str, ...], flag: str = "", scale: float = 1) -> Array | None:
            if not shared.issuperset(names):
                return None
            if not self.fields.issuperset(names):
                return np.full((len(local), len(names)), np.nan)
            values = _stacked(columns, names) * scale
            values[columns[flag] != 0 if flag in columns else []] = np.nan
            return values

        normals, returns = part(_NORMALS), part(("returnIndex",))
        found = Vertices(
            np.einsum("ij,kj->ik", local, self.rotation) + self.translation,
            part(_COLORS, "isColorInvalid", 255 / self.white if self.white else 1),
            part(("intensity",), "isIntensityInvalid"),
            None if normals is None else np.einsum("ij,kj->ik", normals, self.rotation),
            return_numbers=None if returns is None else returns + 1,
        )
        is_missing = ~local.any(axis=1) & (np.count_nonzero(~local.any(axis=1)) > 1)
        return found.take(~is_missing if invalid is None else ~is_missing & (invalid == 0))


def open_model(path: Path) -> ModelFile:
    with _opened(path) as file:
        scans = [_scan(number, file.get_header(number)) for number in range(file.scan_count)]
    scans = [it for it in scans if it.point_count]
    whites = {it.white for it in scans if it.fields.issuperset(_COLORS)}
    if len(whites) == 1 and whites <= _USUAL_WHITES:  # some programs state one, and write another
        scans = [it._replace(white=0) for it in scans]
    read = partial(_read, path, frozenset().union(*(it.fields for it in scans)))

    def spans() -> Iterator[VertexSpan]:
        for scan in scans:
            yield VertexSpan(partial(read, [scan]), scan.point_count * _POINT_BYTES)

    def sample(wanted: int) -> Iterator[Vertices]:
        chosen = scans[:: len(scans) // _MOST_SAMPLED_SCANS + 1]
        total = sum(it.point_count for it in chosen)
        step = min(-(-total // wanted), _SAMPLE_STEP)
        most = [-(-it.point_count * min(wanted * step, total) // total) for it in chosen]
        shortened = [it._replace(point_count=count) for it, count in zip(chosen, most, strict=True)]
        return (it.take(slice(None, None, step)) for it in read(shortened))

    return ModelFile("POINTS", spans, sample)


def _scan(number: int, header: Any) -> _Scan:
    fields = frozenset(header.point_fields) & {
        *_CARTESIAN,
        *_SPHERICAL,
        *_COLORS,
        *_NORMALS,
        *_OTHERS,
    }
    if not (fields.issuperset(_CARTESIAN) or fields.issuperset(_SPHERICAL)):
        raise UnreadableFileError(f"its scan {number + 1} has no coordinates")

    def value(name: str, default: float) -> float:
        node = header.node
        if not node.isDefined(name):
            return default
        for key in name.split("/"):
            node = node[key]
        return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())

    # By name: pye57 takes a pose's numbers in the file's order, which differs between programs.
    turn = [value(f"pose/rotation/{it}", float(it == "w")) for it in "wxyz"]
    rotation = Quaternion(turn).rotation_matrix if any(turn) else np.eye(3)
    translation = np.array([value(f"pose/translation/{it}", 0) for it in "xyz"])
    white = value("colorLimits/colorRedMaximum", 0)
    return _Scan(number, header.point_count, fields, rotation, translation, white)


def _read(path: Path, shared: frozenset[str], scans: list[_Scan]) -> Iterator[Vertices]:
    with _opened(path) as file:
        for scan in scans:
            size, left = min(_RUN_POINTS, scan.point_count), scan.point_count
            columns, buffers = (
                {it: np.empty(size) for it in scan.fields},
                libe57.VectorSourceDestBuffer(),
            )
            for name, column in columns.items():
                buffers.append(
                    libe57.SourceDestBuffer(file.image_file, name, column, size, True, True)
                )
            reader = file.get_header(scan.number).points.reader(buffers)
            try:
                while left > 0 and (count := reader.read()):
                    yield scan.vertices({name: it[:count] for name, it in columns.items()}, shared)
                    left -= count
            finally:
                reader.close()


def _stacked(columns: dict[str, Array], names: tuple[str, ...]) -> Array:
    return np.column_stack([columns[name] for name in names])


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        with pye57.E57(str(path), "r") as file:
            yield file
    except libe57.E57Exception as error:
        reason = str(error).strip().partition("\n")[0][:200]
        raise UnreadableFileError(f"it is not a valid E57 file ({reason})") from None
