"""A linked model's coarse shape, which its Empty instances for Solid mode and other engines.

It is a collection, in no scene, of one mesh and one point cloud. Either may be empty.
"""

from contextlib import suppress
from typing import Any

import bpy

from . import preferences
from .source_paths import source_path

PATCH_NAME = ".Meshlet Patch"  # the object that stands in at full detail: see viewport/tools/
_MARK = "meshlet_box"  # a custom property of the collection, with one of these values
_BOX, _SAMPLED, _BUILT = 1, 2, 3  # release 0.2 saved boxes
# Triangles or points. They are saved in the .blend, so the tiles of a survey share them out.
_MOST_IN_ALL, _MOST, _FEWEST = 40_000, 8_000, 100
_CELL_GROWTH = 1.3


def is_stand_in(collection: bpy.types.Collection | None) -> bool:
    return collection is not None and _MARK in collection


def renew(empty: bpy.types.Object) -> None:
    """For its present file, or none. The export reports a file that cannot be read."""
    from ...native_bridge.geometry.files.spans import UnreadableFileError

    old = empty.instance_collection
    if empty.type != "EMPTY" or not empty.is_editable or (old and not is_stand_in(old)):
        return
    if empty.meshlet.source:
        with suppress(UnreadableFileError):
            centres, radius = _sample(empty, _share())
            empty.instance_type, empty.instance_collection = "COLLECTION", _new(empty.name)
            _fill(empty, centres[:, None], radius, _SAMPLED)
            refine(empty)
    elif old:
        empty.instance_type, empty.instance_collection = "NONE", None
    if old and not old.users:
        bpy.data.batch_remove([old, *old.objects, *(ob.data for ob in old.objects if ob.data)])


def refine(empty: bpy.types.Object) -> None:
    """Replaces a sample of the file with its coarsest levels, if the cache has them by now."""
    from ...native_bridge.errors import MeshletError
    from ...native_bridge.geometry.files.linked import LinkedFile, cached_geometry
    from ...native_bridge.probing.blocks import PagedBlocks
    from ...native_bridge.probing.coarse import coarse_shape

    own = empty.instance_collection
    state = own.get(_MARK) if own and own.is_editable else None
    if state == _BOX:
        renew(empty)
    if state != _SAMPLED:
        return
    with suppress(MeshletError, OSError):
        file = LinkedFile.content(source_path(empty)).mesh
        assert isinstance(file, LinkedFile)
        if geometry := cached_geometry(file, preferences.read().geometry_cache()):
            shape = coarse_shape(PagedBlocks(geometry), _share())
            _fill(empty, shape.corners + file.origin, shape.radii, _BUILT)


def _share() -> int:
    model_count = len(bpy.data.pointclouds)  # each stand-in has one
    return max(min(_MOST_IN_ALL // max(model_count, 1), _MOST), _FEWEST)


def _sample(empty: bpy.types.Object, most: int) -> tuple[Any, float]:
    """A vertex from each cell of a grid, since a file is sampled in runs, and their radius."""
    import numpy as np

    from ...native_bridge.geometry.files.survey import glance, sampled_positions
    from ...native_bridge.geometry.strays import are_not_strays

    points = sampled_positions(path := source_path(empty))
    points = points[:: len(points) // (8 * most) + 1]
    if glance(path).is_points or glance(path).is_splats:
        points = points[are_not_strays(points)]
    cell = (np.ptp(points, axis=0).max() or 1.0) / np.sqrt(most)
    while True:
        cells = ((points - points.min(axis=0)) / cell).astype(np.int64)
        _, firsts = np.unique(cells @ (1, 1 << 20, 1 << 40), return_index=True)
        if len(firsts) <= most:
            return points[firsts], cell / 2
        cell *= _CELL_GROWTH


def _new(name: str) -> bpy.types.Collection:
    name = f"{name} Shape"
    collection = bpy.data.collections.new(name)
    for kind in bpy.data.meshes, bpy.data.pointclouds:
        collection.objects.link(bpy.data.objects.new(name, kind.new(name)))
    return collection


def _fill(empty: bpy.types.Object, corners: Any, radii: Any, state: int) -> None:
    """`corners` are those of triangles or of points, in the model's coordinates."""
    import numpy as np

    collection, are_points = empty.instance_collection, corners.shape[1] == 1
    collection[_MARK] = state
    places = (corners.reshape(-1, 3) - tuple(empty.meshlet.origin)).astype(np.float32)
    middle = (places.min(axis=0) + places.max(axis=0)) / 2
    for ob in collection.objects:
        data, ob.location = ob.data, middle  # Frame Selected counts an empty one's origin
        if ob.type == "MESH":
            data.clear_geometry()
            if not are_points:
                vertices, indices = np.unique(places - middle, axis=0, return_inverse=True)
                data.from_pydata(vertices.tolist(), [], indices.reshape(-1, 3).tolist())
                data.validate()  # simplifying may leave two faces on the same vertices
        elif ob.type == "POINTCLOUD":
            data.resize(len(places) if are_points else 0)
            if are_points:
                data.attributes["position"].data.foreach_set("vector", (places - middle).ravel())
                sizes = data.attributes.get("radius") or data.attributes.new(
                    "radius", "FLOAT", "POINT"
                )
                sizes.data.foreach_set("value", np.full(len(places), radii, np.float32))
        data.update_tag()
