"""The lines along which a plane cuts a scene's meshes, at full detail and in double precision."""

from collections.abc import Iterator

import numpy as np

from ..geometry.meshlets import topology
from ..geometry.model import NONE, TRIANGLES, Floats, Geometry, Mask
from ..geometry.poses.model import Pose
from ..geometry.storage.page_file import PagedGeometry
from ..probing.blocks import Doubles, PagedBlocks
from ..probing.profiles import edge_crossings
from ..scene.boxes import instance_boxes
from ..scene.model import SEEN_BY_CAMERA, Scene

_ROUNDING = 3e-7  # of a coordinate, as a share of its size: a few steps of a float


def cut_segments(scene: Scene, plane: Doubles, others: Doubles) -> Iterator[tuple[str, Doubles]]:
    """For each instance that it cuts: its object's name, and (n, 2, 3) ends in the world.

    Planes have unit normals. What lies behind any of the `others` is left out.
    """
    instances = scene.instances
    is_mesh = np.array([it.kind == TRIANGLES for it in scene.geometries], bool)
    is_seen = (scene.objects.flags & SEEN_BY_CAMERA).astype(bool)
    rows = np.flatnonzero(is_mesh[instances.geometry] & is_seen[instances.owner])
    centres, halves = instance_boxes(scene, rows).transpose(1, 0, 2)
    # As in the picture, a face that lies in the plane is cut away as a whole.
    slacks = _ROUNDING * (np.abs(centres) + halves) @ np.abs(plane[:3])
    is_cut = np.abs(centres @ plane[:3] + plane[3] - slacks) <= halves @ np.abs(plane[:3])
    for row, slack in zip(rows[is_cut], slacks[is_cut], strict=True):
        transform = instances.transforms[row].astype(np.float64)
        local = plane[:3] @ transform + (0, 0, 0, plane[3] - slack)
        geometry = scene.geometries[instances.geometry[row]]
        pieces = [edge_crossings(it, _dot(it, local))[0] for it in _triangles_near(geometry, local)]
        segments = np.concatenate([np.zeros((0, 3)), *pieces]).reshape(-1, 2, 3)
        segments = _clipped(_dot(segments[..., None, :], transform), others)
        if len(segments):
            yield scene.objects.names[instances.owner[row]], segments


def _dot(points: Doubles, planes: Doubles) -> Doubles:
    """Unlike a matrix product, it gives equal points equal bits wherever they stand."""
    found: Doubles = sum((points[..., it] * planes[..., it] for it in range(3)), planes[..., 3])
    return found


def _triangles_near(geometry: Geometry, plane: Doubles) -> Iterator[Doubles]:
    def touch(spheres: Floats) -> Mask:
        heights = np.abs(spheres[:, :3] @ plane[:3] + plane[3])
        return np.asarray(heights <= spheres[:, 3] * np.linalg.norm(plane[:3]))

    if isinstance(geometry, PagedGeometry):
        yield from (it.corners for it in PagedBlocks(geometry).each(touch))
    elif isinstance(geometry, Pose):  # only the device has its meshlets' bounds
        yield geometry.mesh.positions[geometry.mesh.triangles].astype(np.float64)
    elif geometry.triangle_count:
        meshlets = geometry.arrays["meshlets"]
        chosen = meshlets[(meshlets["source"] == NONE) & touch(meshlets["sphere"])]
        if len(chosen):
            yield topology.triangle_corners(chosen, geometry)[2]


def _clipped(segments: Doubles, planes: Doubles) -> Doubles:
    for plane in planes:
        segments = segments[(_dot(segments, plane) > 0).any(axis=1)]
        heights = _dot(segments, plane)
        rows, ends = np.nonzero(heights < 0)
        below, above = heights[rows, ends], heights[rows, 1 - ends]
        toward = segments[rows, 1 - ends] - segments[rows, ends]
        segments[rows, ends] += toward * (below / (below - above))[:, None]
    return segments
