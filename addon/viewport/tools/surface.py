"""What the picture shows round the mouse and Blender does not have, as a few polygons."""

from typing import NamedTuple

import bpy
import numpy as np

from ....native_bridge.geometry.model import TRIANGLES, Indices
from ....native_bridge.probing.blocks import Doubles
from ....native_bridge.probing.rays import Ray, beside_ray, pixel_ray
from ...export.camera import viewport_camera
from ...export.probe import Found, Placed, Probe
from ...export.scene_probe import linked_models, planes_of
from ...ui.stand_ins import PATCH_NAME
from .. import live

_SNAP_PIXELS = 30  # how far from the mouse Blender looks
_MOST_BLOCKS, _MOST_TRIANGLES = 4, 300  # of each model
_MOST_MODELS = 8
_DISC_SIDES = 5


class Surface(NamedTuple):
    masked: Indices  # the `session_uid` of each object that it stands in for
    vertices: list[list[float]]
    faces: list[list[int]]
    found: Found | None  # right under the mouse


def ray_at(context: bpy.types.Context, at: tuple[int, int]) -> Ray:
    """Through a pixel of the region."""
    view = context.region, context.region_data, context.space_data
    ray = pixel_ray(viewport_camera(*view, depsgraph := context.evaluated_depsgraph_get()), *at)
    unseen = 0 if live.session_of(context) else len(planes_of(depsgraph))  # they come last
    return ray._replace(planes=ray.planes[: len(ray.planes) - unseen])


def _probe_of(context: bpy.types.Context) -> Probe:
    """Where Blender draws the view, it lacks only the detail of linked models."""
    session = live.session_of(context)
    return session.probe() if session else linked_models.probe(context, context.space_data)


def surface_at(context: bpy.types.Context, at: tuple[int, int], left_out: set[int]) -> Surface:
    probe, ray = _probe_of(context), ray_at(context, at)
    wide = ray.widened(2 * _SNAP_PIXELS * context.preferences.system.ui_scale)
    near = probe.near(wide)
    is_ours = probe.scan_parts[probe.rows.part[near]] | probe.are_cut(near, ray.planes)
    edited = [it.session_uid for it in context.objects_in_mode or () if it.mode == "EDIT"]
    masked = np.setdiff1d(probe.roots_of(near[is_ours]), [*left_out, *edited])
    near = near[np.isin(probe.roots_of(near), masked)]
    polygons: list[Doubles] = []
    if found := probe.cast(ray, near):
        polygons += _at_hit(found, wide)
        wide = wide._replace(end=min(found.distance + 2 * wide.radius_at(found.distance), wide.end))
    wide = wide.clipped()
    for instance in np.intersect1d(near, probe.near(wide))[:_MOST_MODELS].tolist():
        polygons += _beside(probe.placed(instance), wide)
    polygons = [it for it in polygons if len(it) > 2]
    corners = np.concatenate([np.zeros((0, 3)), *polygons]).astype(np.float32)
    vertices, indices = np.unique(corners, axis=0, return_inverse=True)
    faces = np.split(indices.ravel(), np.cumsum([len(it) for it in polygons], dtype=np.intp))
    distinct = {frozenset(it.tolist()): list(dict.fromkeys(it.tolist())) for it in faces}
    proper = [it for it in distinct.values() if len(it) > 2]
    return Surface(masked, vertices.tolist(), proper, found)


def is_hidden(context: bpy.types.Context, at: tuple[int, int], found: Found) -> bool:
    """Whether one of Blender's own objects is in front. The patch must have been laid."""
    ray, depsgraph = ray_at(context, at), context.view_layer.depsgraph
    start = ray.at(ray.start)
    has_hit, *_, ob, _ = context.scene.ray_cast(
        depsgraph, start, ray.direction, distance=found.distance - ray.start
    )
    return bool(has_hit and ob.name != PATCH_NAME)


def _at_hit(found: Found, ray: Ray) -> list[Doubles]:
    """The triangle that was met. A point, or a place on a cap, is the middle of a disc."""
    placed, hit, distance = found
    if len(hit.corners) == 3:
        return [_clipped(placed.to_world(hit.corners), ray.planes)]
    centre, normal = placed.to_world(hit.position), ray.direction
    if not len(hit.corners):
        normals = ray.planes / np.linalg.norm(ray.planes[:, :3], axis=1, keepdims=True)
        normal = normals[np.abs(normals @ (*centre, 1)).argmin(), :3]
    # Its rim is out of snapping's reach, so that only its middle is found.
    radius = 2 * (ray.radius_at(distance) + float(ray.measure(centre)[1]))
    angles = np.linspace(0, 2 * np.pi, _DISC_SIDES, endpoint=False)
    rim = centre + radius * np.c_[np.cos(angles), np.sin(angles)] @ np.linalg.svd([normal])[2][1:]
    if not len(hit.corners):
        return [rim]
    return [np.array([centre, rim[side - 1], rim[side]]) for side in range(_DISC_SIDES)]


def _beside(placed: Placed, ray: Ray) -> list[Doubles]:
    if placed.model.blocks.kind != TRIANGLES:
        return []
    found = beside_ray(placed.model, ray.within(placed.transform)[0], _MOST_BLOCKS, _MOST_TRIANGLES)
    return [_clipped(it, ray.planes) for it in placed.to_world(found.corners)] if found else []


def _clipped(polygon: Doubles, planes: Doubles) -> Doubles:
    for plane in planes:
        heights = polygon @ plane[:3] + plane[3]
        if (heights < 0).any():
            kept = []
            for start, end in zip(range(-1, len(polygon) - 1), range(len(polygon)), strict=True):
                if (heights[start] < 0) != (heights[end] < 0):
                    share = heights[start] / (heights[start] - heights[end])
                    kept.append(polygon[start] + share * (polygon[end] - polygon[start]))
                if heights[end] >= 0:
                    kept.append(polygon[end])
            polygon = np.reshape(kept, (-1, 3))
    return polygon
