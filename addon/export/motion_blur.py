"""The scene at the time of each sample, between three evaluations of it."""

import math
from dataclasses import replace
from typing import NamedTuple

import bpy
import numpy as np
from numpy.typing import NDArray

from ...native_bridge.geometry.builders.base import Draft, Order, Workshop
from ...native_bridge.geometry.builders.table import build_details
from ...native_bridge.geometry.model import Attribute, Geometry, Source
from ...native_bridge.geometry.poses.model import DeformingMesh, bounding_sphere
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.model import Instances, Moment, Scene
from ...native_bridge.scene.motion import Sweep
from .instances.motion import Snapshot, deformations

_OPENINGS = {"START": 0.0, "CENTER": -0.5, "END": -1.0}  # from the frame, in shutter times
_CURVE_STEPS = 256
_COPY_SPACING = 1  # pixels, at which the samples' copies of what moves merge
_MOST_SAMPLES = 4  # times those of a still frame
_LANDMARKS = 256  # instances, and vertices of each deforming mesh, whose speed is measured
_ON_A_SPHERE = np.array([(0, 0, 0), (1, 1, 1), (1, -1, -1), (-1, 1, -1), (-1, -1, 1)]) / 3**0.5


class Slice(NamedTuple):
    """One sample's part of the shutter's time, from 0 to 2 along the keys."""

    start: float
    middle: float
    end: float


class Shutter(NamedTuple):
    keys: tuple[float, ...]  # frames from this one to its opening, its middle and its closing
    light: NDArray[np.float64]  # the share that has come in, at even steps of time from the opening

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
        opening = _OPENINGS[render.motion_blur_position]
        keys = tuple(length * (opening + it) for it in (0, 0.5, 1))
        return cls(keys, np.append(0, light / light[-1]))

    def slices(self, samples: int) -> list[Slice]:
        """Each stands for an equal share of the light. The first gives the depth pass."""
        middles = np.roll((np.arange(samples) + 0.5) / samples, -(samples // 2))
        shares = np.add.outer(middles, np.array([-0.5, 0, 0.5]) / samples)
        steps = np.linspace(0, 2, len(self.light))
        return [Slice(*times) for times in np.interp(shares, self.light, steps).tolist()]


class MovingScene:
    """It has the frame's own instances, materials and lamps throughout."""

    def __init__(self, scene: Scene, now: Snapshot, keys: list[Snapshot]) -> None:
        matches = [now.matched(key) for key in keys]
        self._placed = placed = [match.transforms for match in matches]
        moves = (placed[0] != placed[1]) | (placed[1] != placed[2])
        self._moving = np.flatnonzero(moves.any(axis=(1, 2)))
        start, middle, end = (it[self._moving] for it in placed)
        self._sweeps = Sweep(start, middle), Sweep(middle, end)

        # Each deforming mesh gets a further geometry, as its other instances may stand still.
        of_instance, found = deformations(now, matches)
        geometries = [scene.geometries[scene.instances.geometry[it.instance]] for it in found]
        self._meshes = [(it.content.mesh, it.others) for it in found]
        self._deforming = [it.instance for it in found]
        self._shapes = of_instance
        self._own_geometries = scene.instances.geometry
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

    def landmarks(self, with_still: bool) -> NDArray[np.floating]:
        """(keys, points, 3): where some points of the instances are in the world at each key."""
        rows = np.arange(len(self._instances)) if with_still else self._moving
        rows = rows[:: len(rows) // _LANDMARKS + 1]
        if len(self._moving):
            travel = np.abs(self._placed[2] - self._placed[0]).sum(axis=(1, 2))
            rows = np.append(rows, travel.argmax())
        used, places = np.unique(self._own_geometries[rows], return_inverse=True)
        spheres = np.reshape([self._still[it].header[0]["sphere"] for it in used], (-1, 1, 4))
        around = (spheres[..., :3] + spheres[..., 3:] * _ON_A_SPHERE)[places]
        found = []
        for key, placed in enumerate(self._placed):
            points = [_in_world(around, placed[rows])]
            for row, (_, meshes) in zip(self._deforming, self._meshes, strict=True):
                positions = meshes[key].positions
                chosen = positions[None, :: len(positions) // _LANDMARKS + 1]
                points.append(_in_world(chosen, placed[row][None]))
            found.append(np.concatenate(points))
        return np.stack(found)

    def at_sample(
        self, slices: list[Slice], smears: bool, sample: int
    ) -> tuple[list[Geometry], Instances]:
        """If it `smears`, the instances also say where they are at the ends of the slice."""
        start, middle, end = slices[sample]
        geometries = self._geometries_at(middle)
        motion = (self._moment(start), self._moment(end)) if smears else None
        return geometries, replace(
            self._instances, transforms=self._transforms_at(middle), motion=motion
        )

    def _transforms_at(self, time: float) -> NDArray[np.float32]:
        transforms, (key, share) = self._instances.transforms, _split(time)
        if len(self._moving):
            transforms = transforms.copy()
            transforms[self._moving] = self._sweeps[key].at(share)
        return transforms

    def _moment(self, time: float) -> Moment:
        key, share = _split(time)
        ends = ((keys[key].positions, keys[key + 1].positions) for _, keys in self._meshes)
        positions = [
            draft.geometry.own_positions(start + share * (end - start))
            for draft, (start, end) in zip(self._drafts, ends, strict=True)
        ]
        return Moment(self._transforms_at(time), self._shapes, positions)

    def _geometries_at(self, time: float) -> list[Geometry]:
        if not self._meshes:
            return self._still
        key, share = _split(time)
        meshes = [_between(own, keys[key], keys[key + 1], share) for own, keys in self._meshes]
        built = build_details(list(map(Order, meshes, self._drafts)), Workshop())
        self._drafts = [
            Draft(geometry, draft.content._replace(mesh=mesh))
            for geometry, draft, mesh in zip(built, self._drafts, meshes, strict=True)
        ]
        return self._still + built


def blurred_samples(
    samples: int, scene: MovingScene, views: list[list[Camera]]
) -> tuple[int, bool]:
    """A long streak takes more samples. Returns how many, and whether they must be smeared too."""
    # What is nearest to a moving camera may be part of something whose landmarks are out of view.
    camera_moves = any(map(_moves, views))
    if not (camera_moves or scene.moves):
        return samples, False
    landmarks = scene.landmarks(with_still=camera_moves)
    wanted = math.ceil(max(_longest_streak(landmarks, keys) for keys in views) / _COPY_SPACING)
    taken = max(min(wanted, _MOST_SAMPLES * samples), samples + camera_moves * samples // 2)
    return taken, wanted > taken


def _longest_streak(landmarks: NDArray[np.floating], keys: list[Camera]) -> float:
    """In pixels of the whole frame, of the landmarks that are in it at any key."""
    wholes = [it.in_frame[0] for it in keys]
    places = np.stack([it.project(points) for it, points in zip(wholes, landmarks, strict=True)])
    size = np.array([wholes[0].width, wholes[0].height])
    inside = np.logical_and(places >= 0, places <= size).all(axis=2)
    steps = np.diff(places[:, inside.any(axis=0)], axis=0)
    lengths = np.linalg.norm(steps, axis=2)
    return float(np.nansum(lengths, axis=0).max(initial=0))


def _in_world(points: NDArray[np.floating], matrices: NDArray[np.floating]) -> NDArray[np.floating]:
    """(n, m, 3) points, each m under one of n matrices, as one list."""
    turned = points @ matrices[:, :, :3].transpose(0, 2, 1)
    return np.reshape(turned + matrices[:, None, :, 3], (-1, 3))


def _moves(keys: list[Camera]) -> bool:
    first = keys[0]
    return any(it.window != first.window or (it.to_world != first.to_world).any() for it in keys)


def moving_camera(own: Camera, keys: list[Camera], slices: list[Slice]) -> Camera:
    if not _moves([own, *keys]):
        return own
    whole, x, y = own.in_frame
    wholes, by_sample = [it.in_frame[0] for it in keys], []
    for times in slices:
        start, middle, end = (_camera_at(whole, wholes, time) for time in times)
        by_sample.append(replace(middle, motion=(start, end)).cropped(x, y, own.width, own.height))
    return replace(own, by_sample=tuple(by_sample))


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


def _between(own: Source, start: Source, end: Source, share: float) -> Source:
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
