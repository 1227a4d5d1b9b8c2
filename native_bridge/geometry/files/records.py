"""A file's vertices as the rows that a build sorts, and those rows as a mesh's attributes."""

from collections.abc import Callable, Mapping
from typing import Literal

import numpy as np

from ..model import (
    ACTIVE_COLOR,
    DEFAULT_COLOR,
    DEFAULT_UV,
    DOTS,
    Array,
    Attribute,
    Bytes,
    PointCloud,
    Records,
)
from .census import CLASSIFICATION, INTENSITY, RETURN_NUMBER, SPLAT, Census
from .spans import Vertices
from .survey import Point

# In the order of Vertices
_FIELDS = "position", "color", INTENSITY, "normal", "uv", CLASSIFICATION, RETURN_NUMBER, SPLAT
# As Blender's importer names them
_COLOR_NAMES, _UV_NAMES = (DEFAULT_COLOR, ACTIVE_COLOR, "Col"), (DEFAULT_UV, "UVMap")
_UNKNOWN_GREY = 128


@np.errstate(all="ignore")
def records_of(vertices: Vertices, origin: Point) -> Records:
    """The values stay the file's own, since their ranges are known only once all are read."""
    vertices = vertices._replace(positions=vertices.positions - np.array(origin))
    parts = zip(_FIELDS, vertices, strict=True)
    return records_from({name: it for name, it in parts if it is not None})


@np.errstate(all="ignore")
def records_from(parts: Mapping[str, Array]) -> Records:
    fields = [(name, _stored_type(it), it.shape[1:]) for name, it in parts.items()]
    records = np.empty(len(next(iter(parts.values()))), fields)
    for name, values in parts.items():
        records[name] = values
    return records


def _stored_type(values: Array) -> str:
    return f"u{values.itemsize}" if values.dtype.kind == "u" and values.itemsize <= 2 else "f4"


def cloud_of(records: Records, census: Census) -> PointCloud:
    attributes, normals = attributes_of(records, census, np.asarray)
    return PointCloud(records["position"].copy(), kind=DOTS, attributes=attributes, normals=normals)


def attributes_of(
    records: Records,
    census: Census,
    convert: Callable[[Bytes], Array],
    domain: Literal["POINT", "CORNER"] = "POINT",
) -> tuple[dict[str, Attribute], Attribute | None]:
    """Also the normals. `convert` turns sRGB bytes into the values that the mesh takes."""

    def floats(field: str) -> Attribute:
        return Attribute(domain, records[field].astype(np.float32))

    attributes: dict[str, Attribute] = {}
    colors = None
    if "color" in census.filled:
        colors = _srgb_bytes(records["color"], 0, census.white(records["color"].dtype))
    elif INTENSITY in census.filled:  # for materials that read the colours
        colors = _srgb_bytes(records[INTENSITY], *census.intensities.range)
    if colors is not None:
        attributes |= dict.fromkeys(_COLOR_NAMES, Attribute(domain, convert(colors)))
    if "uv" in census.filled:
        attributes |= dict.fromkeys(_UV_NAMES, floats("uv"))
    for name in INTENSITY, CLASSIFICATION, RETURN_NUMBER:
        if name in census.filled:
            attributes[name] = floats(name)
    return attributes, floats("normal") if "normal" in census.filled else None


@np.errstate(all="ignore")
def _srgb_bytes(colors: Array, black: float, white: float) -> Bytes:
    levels = (colors - np.float32(black)) * np.float32(255 / (white - black)) + 0.5
    opaque = np.full((len(colors), 4), 255, np.uint8)
    opaque[:, :3] = np.where(np.isnan(levels), _UNKNOWN_GREY, levels.clip(0, 255))
    return opaque
