"""The scene at the time of each sample, between three evaluations of it."""

from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np

from ...native_bridge.geometry.model import Attribute, Geometry, Mesh
from ...native_bridge.geometry.poses.model import DeformingMesh, bounding_sphere
from ...native_bridge.geometry.scheduling import drafts
from ...native_bridge.geometry.scheduling.mesh_store import Draft
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.model import Instances, Scene
from ...native_bridge.scene.motion import Sweep
from .instances.motion import Snapshot, deformations

_OPENINGS = {"START": 0.0, "CENTER": -0.5, "END": -1.0}  # from the frame, in shutter times
_CURVE_STEPS = 256


class Shutter(NamedTuple):
    keys: tuple[float, ...]  # frames from this one to its opening, its middle and its closing
    times: list[float]  # of each sample, from 0 to 2 along the keys

    @classmethod
    def of(cls, depsgraph: bpy.types.Depsgraph, samples: int) -> "Shutter | None":
        """None if nothing is to be blurred."""
        render = depsgraph.scene_eval.render
        length, curve = render.motion_blur_shutter, render.motion_blur_shutter_curve
        wanted = render.use_motion_blur and depsgraph.view_layer_eval.use_motion_blur
        if not (wanted and length > 0 and samples > 1):
            return None
        curve.initialize()
        middles = (np.arange(_CURVE_STEPS) + 0.5) / _CURVE_STEPS
        light = np.maximum([curve.evaluate(curve.curves[0], it) for it in middles], 1e-9).cumsum()
        samples += samples // 2  # each shows as a copy of what moves
        # Each sample stands for an equal share of the light. The first gives the depth pass.
        shares = sorted((np.arange(samples) + 0.5) / samples, key=lambda it: abs(it - 0.5))
        times = np.interp(
            shares, np.append(0, light / light[-1]), np.linspace(0, 2, len(light) + 1)
        )
        opening = _OPENINGS[render.motion_blur_position]
        return cls(tuple(length * (opening + it) for it in (0, 0.5, 1)), times.tolist())


class MovingScene:
    """It has the frame's own instances, materials and lamps throughout."""

    def __init__(
        self, scene: Scene, now: Snapshot, keys: list[Snapshot], times: list[float]
    ) -> None:
        self._times = times
        matches = [now.matched(key) for key in keys]
        placed = [match.transforms for match in matches]
        moves = (placed[0] != placed[1]) | (placed[1] != placed[2])
        self._moving = np.flatnonzero(moves.any(axis=(1, 2)))
        start, middle, end = (it[self._moving] for it in placed)
        self._sweeps = Sweep(start, middle), Sweep(middle, end)

        # Each deforming mesh gets a further geometry, as its other instances may stand still.
        of_instance, found = deformations(now, matches)
        geometries = [scene.geometries[scene.instances.geometry[it.instance]] for it in found]
        self._meshes = [(it.content.mesh, it.others) for it in found]
        self._drafts = [
            Draft(shown, it.content) for shown, it in zip(geometries, found, strict=True)
        ]
        self._still = scene.geometries
        numbers = np.where(
            of_instance < 0, scene.instances.geometry, of_instance + len(self._still)
        )
        self._instances = replace(scene.instances, geometry=numbers.astype(np.uint32))

    @property
    def moves(self) -> bool:
        return bool(len(self._moving) or self._meshes)

    def at_sample(self, sample: int) -> tuple[list[Geometry], Instances]:
        key, share = _split(self._times[sample])
        instances = self._instances
        if len(self._moving):
            transforms = instances.transforms.copy()
            transforms[self._moving] = self._sweeps[key].at(share)
            instances = replace(instances, transforms=transforms)
        if not self._meshes:
            return self._still, instances
        meshes = [_between(own, keys[key], keys[key + 1], share) for own, keys in self._meshes]
        built = drafts.details(list(zip(meshes, self._drafts, strict=True)), [])
        self._drafts = [
            Draft(geometry, draft.content._replace(mesh=mesh))
            for geometry, draft, mesh in zip(built, self._drafts, meshes, strict=True)
        ]
        return self._still + built, instances


def moving_camera(own: Camera, keys: list[Camera], times: list[float]) -> Camera:
    if all(it.window == own.window and np.array_equal(it.to_world, own.to_world) for it in keys):
        return own
    return replace(own, by_sample=tuple(_camera_at(own, keys, time) for time in times))


def _camera_at(own: Camera, keys: list[Camera], time: float) -> Camera:
    """The frame's own camera, moved and zoomed."""
    key, share = _split(time)
    start, end = keys[key : key + 2]
    to_world = own.to_world.copy()
    to_world[:3] = Sweep(start.to_world[None, :3], end.to_world[None, :3]).at(share)[0]
    window = own.window
    if start.orthographic == end.orthographic == own.orthographic:
        left, right, bottom, top = (
            a + share * (b - a) for a, b in zip(start.window, end.window, strict=True)
        )
        window = left, right, bottom, top
    return replace(own, to_world=to_world, window=window)


def _split(time: float) -> tuple[int, float]:
    key = min(int(time), 1)
    return key, time - key


def _between(own: Mesh, start: Mesh, end: Mesh, share: float) -> Mesh:
    mesh = replace(own, positions=start.positions + share * (end.positions - start.positions))
    normals, first, last = own.normals, start.normals, end.normals
    if (
        normals
        and first
        and last
        and normals.values.shape == first.values.shape == last.values.shape
    ):
        values = first.values + share * (last.values - first.values)
        mesh = replace(mesh, normals=Attribute(normals.domain, values))
    if isinstance(mesh, DeformingMesh):
        sphere = bounding_sphere(mesh.positions)
        return own if sphere is None else replace(mesh, sphere=sphere)
    return mesh
