"""One evaluated point cloud, mesh of vertices or set of curves, with what its material needs."""

import ctypes
from typing import Any

import bpy
import numpy as np
from numpy.typing import NDArray

from ....native_bridge.geometry.model import (
    CURVES,
    DEFAULT_COLOR,
    DEFAULT_UV,
    DOTS,
    SPHERES,
    Attribute,
    Curves,
    PointCloud,
)
from ....native_bridge.geometry.workers import parallel_slices
from ....native_bridge.scene.solid import ACTIVE_COLOR
from ..arrays import read, read_attribute
from .derived import with_derived

_DEFAULT_RADII = {SPHERES: 0.01, DOTS: 0.0, CURVES: 0.005}  # as in Cycles
_POLY = 1  # a curve's type. Cycles smooths the others alike, through their control points.
_STORED_AS: dict[str, tuple[type[np.generic], int]] = {
    "FLOAT": (np.float32, 1),
    "FLOAT_VECTOR": (np.float32, 3),
    "FLOAT_COLOR": (np.float32, 4),
    "BYTE_COLOR": (np.uint8, 4),
}


def has_only_vertices(mesh: bpy.types.Mesh) -> bool:
    return bool(mesh.vertices) and not (mesh.edges or mesh.polygons or mesh.is_editmode)


def read_points_or_curves(data: Any, names: frozenset[str]) -> PointCloud | Curves | None:
    """`names` are the attributes to read. None if it has no points."""
    stored, starts, kind = data.attributes, None, DOTS
    if isinstance(data, bpy.types.PointCloud):
        kind = SPHERES
    elif isinstance(data, bpy.types.Curves):
        if not data.points:  # Blender then lists one offset, and cannot give it
            return None
        kind, starts = CURVES, read(data.curve_offset_data, "value", np.int32)
    positions = _values(stored.get("position"), starts)
    if positions is None:
        return None
    radii = None if kind == DOTS else _values(stored.get("radius"), starts)
    sources = {name: _source(data, name) for name in sorted(names)}
    found = {
        source: Attribute("POINT", values)
        for source in set(sources.values())
        if (values := _values(stored.get(source), starts)) is not None
    }
    attributes = {name: found[source] for name, source in sources.items() if source in found}
    sizes = _DEFAULT_RADII[kind] if radii is None else radii[:, 0].astype("f4", copy=False)
    if starts is None:
        normals = _normals(stored.get("normal")) if kind == DOTS else None
        cloud = PointCloud(positions, sizes, kind, normals=normals, attributes=attributes)
        return with_derived(cloud, names)
    types = _values(stored.get("curve_type"), starts)
    straight = None if types is None else types[:, 0] == _POLY
    return with_derived(Curves(positions, sizes, starts, straight, attributes=attributes), names)


def _normals(attribute: bpy.types.Attribute | None) -> Attribute | None:
    """As the PLY importer stores them. Many files have only zeros there."""
    values = _values(attribute, None)
    if values is None or values.shape[1] != 3 or not values[:: len(values) // 1024 + 1].any():
        return None
    return Attribute("POINT", values)


def _source(data: Any, name: str) -> str:
    if name in (DEFAULT_COLOR, ACTIVE_COLOR):
        colors = data.color_attributes
        chosen = ""
        if isinstance(data, bpy.types.Mesh):  # the others have no active colours
            chosen = colors.active_color_name if name == ACTIVE_COLOR else colors.default_color_name
        return str(chosen or next(iter(colors.keys()), ""))
    if name == DEFAULT_UV:
        return "surface_uv_coordinate" if isinstance(data, bpy.types.Curves) else ""
    return name


def _values(
    attribute: bpy.types.Attribute | None, curve_starts: NDArray[np.int32] | None
) -> NDArray[Any] | None:
    """A row for each point: floats, or the sRGB bytes of a colour that is not on curves."""
    if attribute is None or not attribute.data or attribute.domain not in ("POINT", "CURVE"):
        return None
    values = None
    if curve_starts is None or attribute.data_type != "BYTE_COLOR":
        values = _copied(attribute)
    values = read_attribute(attribute) if values is None else values
    if values is None or curve_starts is None or attribute.domain == "POINT":
        return values
    return values.repeat(np.diff(curve_starts), axis=0)


def _copied(attribute: bpy.types.Attribute) -> NDArray[Any] | None:
    """Blender's own array, copied on all cores. None unless it is laid out as expected.

    `foreach_get` uses one core, and turns byte colours into floats at 20 ns each.
    """
    if attribute.data_type not in _STORED_AS:
        return None
    (dtype, channels), data = _STORED_AS[attribute.data_type], attribute.data
    values = np.empty((len(data), channels), dtype)
    start, stride = data[0].as_pointer(), values.strides[0]
    if len(values) < 2 or data[len(values) - 1].as_pointer() != start + values.nbytes - stride:
        return None
    source = np.frombuffer((ctypes.c_byte * values.nbytes).from_address(start), dtype)
    source = source.reshape(values.shape)
    parallel_slices(lambda part: np.copyto(values[part], source[part]), len(values), 1 << 19)
    return values
