"""One evaluated point cloud, mesh of vertices or set of curves, with what its material needs."""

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
from ....native_bridge.scene.solid import ACTIVE_COLOR
from ..arrays import read, read_attribute, read_stored
from ..materials.nodes.point_and_hair_nodes import CURVE_NORMAL
from .derived import with_derived

_DEFAULT_RADII = {SPHERES: 0.01, DOTS: 0.0, CURVES: 0.005}  # as in Cycles
_POLY = 1  # a curve's type. Cycles smooths the others alike, through their control points.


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
    if CURVE_NORMAL in names:
        attributes[CURVE_NORMAL] = Attribute("POINT", read(data.normals, "vector", np.float32, 3))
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
    values = read_stored(attribute) if curve_starts is None else read_attribute(attribute)
    if values is None or curve_starts is None or attribute.domain == "POINT":
        return values
    return values.repeat(np.diff(curve_starts), axis=0)
