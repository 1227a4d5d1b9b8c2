"""A file's vertices as the rows that a build sorts, and those rows as a mesh's attributes."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..model import ACTIVE_COLOR, DEFAULT_COLOR, DEFAULT_UV, Array, Attribute, Bytes, Records
from .census import Census
from .spans import Vertices
from .survey import Point

_FIELDS = "position", "color", "intensity", "normal", "uv"  # in the order of Vertices
# As Blender's importer names them
_COLOR_NAMES, _UV_NAMES = (DEFAULT_COLOR, ACTIVE_COLOR, "Col"), (DEFAULT_UV, "UVMap")


@np.errstate(all="ignore")
def records_of(vertices: Vertices, origin: Point) -> Records:
    """The values stay the file's own, since their ranges are known only once all are read."""
    vertices = vertices._replace(positions=vertices.positions - np.array(origin))
    parts = {name: it for name, it in zip(_FIELDS, vertices, strict=True) if it is not None}
    fields = [(name, _stored_type(name, it), it.shape[1:]) for name, it in parts.items()]
    records = np.empty(len(vertices.positions), fields)
    for name, values in parts.items():
        records[name] = values
    return records


def _stored_type(field: str, values: Array) -> str:
    is_small = field == "color" and values.dtype.kind == "u" and values.itemsize <= 2
    return f"u{values.itemsize}" if is_small else "f4"


def attributes_of(
    records: Records, census: Census, convert: Callable[[Bytes], Any]
) -> dict[str, Any]:
    """For a Mesh. `convert` turns sRGB bytes into the values that it takes."""
    attributes: dict[str, Attribute] = {}
    colors = None
    if "color" in census.filled:
        colors = _srgb_bytes(records["color"], census.white(records["color"].dtype))
    elif "intensity" in census.filled and (brightest := census.intensities.range[1]) > 0:
        colors = _srgb_bytes(records["intensity"], brightest)
    if colors is not None:
        attributes |= dict.fromkeys(_COLOR_NAMES, Attribute("POINT", convert(colors)))
    if "uv" in census.filled:
        attributes |= dict.fromkeys(_UV_NAMES, Attribute("POINT", records["uv"].copy()))
    normals = Attribute("POINT", records["normal"].copy()) if "normal" in census.filled else None
    return {"attributes": attributes, "normals": normals}


@np.errstate(all="ignore")
def _srgb_bytes(colors: Array, white: float) -> Bytes:
    opaque = np.full((len(colors), 4), 255, np.uint8)
    opaque[:, :3] = np.fmax(colors * np.float32(255 / white) + 0.5, 0).clip(0, 255)
    return opaque
