"""Writes the points of a section as CSV, a block at a time."""

from collections.abc import Iterator
from pathlib import Path

import bpy
import numpy as np

from ....native_bridge.errors import MeshletError
from ....native_bridge.geometry.model import TRIANGLES
from ....native_bridge.probing.blocks import Doubles, Primitives
from ....native_bridge.probing.profiles import crossings, points_within
from ...export.maps import coordinates_name, reference_model
from ...export.probe import Placed
from ...export.scene_probe import planes_of, whole_scene
from ...files import replacing
from ...ui.source_paths import source_path
from .. import framing

_COLUMNS = {
    "color": ("Red", "Green", "Blue"),
    "intensity": ("Intensity",),
    "classification": ("Classification",),
    "return_number": ("Return Number",),
}


def save(context: bpy.types.Context, path: Path, width: float) -> str:
    """Of the selected objects, or else of all."""
    linked = (source_path(it).resolve() for it in bpy.data.objects if it.meshlet.source)
    if path.resolve() in linked:
        raise MeshletError(f"{path} is a linked model. Choose another name.")
    planes = planes_of(context.evaluated_depsgraph_get())
    if not len(planes):
        raise MeshletError("The section was deleted. Add a section plane or box first.")
    planes /= np.linalg.norm(planes[:, :3], axis=1, keepdims=True)
    strip = np.r_[planes, -planes] + np.array([0, 0, 0, width / 2]) if len(planes) == 1 else planes
    probe = whole_scene.probe(context, framing.view_of(context))
    chosen = probe.instances_of(context.selected_objects)
    chosen = chosen if len(chosen) else probe.drawn
    models = list(map(probe.placed, chosen[probe.are_left(chosen, strip)].tolist()))

    def points_of(placed: Placed) -> Iterator[Primitives]:
        if len(planes) == 1 and placed.model.blocks.kind == TRIANGLES:
            return crossings(placed.model, placed.own_planes(planes)[0])
        return points_within(placed.model, placed.own_planes(strip))

    firsts = (next(points_of(it), None) for it in models)
    known = {name for it in firsts if it for name in it.attributes}
    columns = {name: titles for name, titles in _COLUMNS.items() if name in known}
    reference, station, count = reference_model(probe), _station_axis(context), 0
    in_degrees = reference and reference.units.in_degrees
    titles = [title for it in columns.values() for title in it]
    formats = ["%.10f" if in_degrees else "%.5f"] * 2 + ["%.5f"] * 2 + ["%.7g"] * len(titles)
    with replacing(path) as temporary, temporary.open("w") as file:
        print("X", "Y", "Z", "Station", *titles, sep=",", file=file)
        for placed in models:
            for found in points_of(placed):
                world = placed.to_world(found.corners[:, 0])
                places = reference.world_to_file(world) if reference else world
                values = (
                    found.attributes.get(name, np.zeros((len(world), 1, len(it))))[:, 0]
                    for name, it in columns.items()
                )
                rows = np.column_stack([places, world @ station[:3] + station[3], *values])
                np.savetxt(file, rows, formats, ",")
                count += len(rows)
        if not count:
            raise MeshletError("No point lies on the section. Move it, or raise Width.")
    return f"Wrote {count:,} points to {path}, in {coordinates_name(reference)}"


def _station_axis(context: bpy.types.Context) -> Doubles:
    """Gives the distance from the section's middle: along its X, or its Y if a box is longer so."""
    section = context.scene.meshlet.section
    x, y, _, middle = np.array(section.matrix_world)[:3].T
    axis = x if section.meshlet.is_section_plane or x @ x >= y @ y else y
    plane: Doubles = np.append(axis, -axis @ middle) / np.linalg.norm(axis)
    return plane
