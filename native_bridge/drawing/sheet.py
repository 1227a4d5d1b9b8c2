"""Lays a cut out on paper. Lengths on a sheet are millimetres, from its lower left corner."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import MeshletError
from ..probing.blocks import Doubles
from ..scene.boxes import instance_boxes
from ..scene.camera import Camera
from ..scene.model import Scene
from .cut_lines import cut_segments
from .paths import joined

A4 = 210.0, 297.0
MARGIN, FOOTER = 10.0, 10.0  # round the drawing, and for the scale under it
LABEL_SIZE = 3.5
_LEAST_WIDTH = 60.0  # which the scale needs
_LONGEST_BAR = 50.0
_MILLIMETRES_AN_INCH = 25.4

type Plane = tuple[float, float, float, float]


class Part(NamedTuple):
    name: str
    paths: list[Doubles]


@dataclass(frozen=True, eq=False)
class Sheet:
    camera: Camera  # whose frame is the whole sheet
    size: tuple[float, float]
    scale: float  # 50 for 1:50
    parts: list[Part]

    @property
    def pixels_a_millimetre(self) -> float:
        return self.camera.width / self.size[0]

    @property
    def scale_name(self) -> str:
        return f"1:{self.scale:g}" if self.scale >= 1 else f"{1 / self.scale:.4g}:1"

    def scale_bar(self) -> tuple[Doubles, str, tuple[float, float]]:
        """Its path, its label, and where that starts."""
        room = min(_LONGEST_BAR, self.size[0] - 2 * MARGIN)
        real = max(it for it in round_numbers(room * self.scale) if it <= room * self.scale)
        path = np.array([(0, 1.5), (0, 0), (real / self.scale, 0), (real / self.scale, 1.5)])
        length = f"{real / 1000:g} m" if real >= 1000 else f"{real:g} mm"
        return path + MARGIN, f"{length} at {self.scale_name}", (MARGIN, MARGIN + 3)


def lay_out(
    scene: Scene,
    planes: tuple[Plane, ...],
    forward: Doubles,
    millimetres_a_unit: float,
    scale: float,
    dpi: float,
) -> Sheet:
    """Looks squarely at the plane that best faces `forward`. A scale of 0 is chosen to fit A4."""
    units = np.array(planes) / np.linalg.norm(np.array(planes)[:, :3], axis=1, keepdims=True)
    facing = int(np.argmax(units[:, :3] @ forward))
    plane, others = units[facing], np.delete(units, facing, axis=0)
    axes = _axes(plane[:3], others[:, :3])
    cuts = list(cut_segments(scene, plane, others))
    if not cuts:
        raise MeshletError("The section cuts no mesh. Move it so that it passes through the model.")
    centres, halves = instance_boxes(scene, np.arange(len(scene.instances))).transpose(1, 0, 2)
    centres, halves = centres @ axes.T, halves @ np.abs(axes.T)
    lows, highs = centres - halves, centres + halves
    points = np.concatenate([it.reshape(-1, 3) for _, it in cuts]) @ axes[:2].T
    beyond = lows[:, 2] < plane[3]
    low, high = _extent(points, lows[beyond, :2], highs[beyond, :2], others, axes)

    real = (high - low) * millimetres_a_unit
    scale = scale or _scale_for_a4(real)
    to_paper, pixel = millimetres_a_unit / scale, _MILLIMETRES_AN_INCH / dpi
    wanted = np.maximum(real / scale + (2 * MARGIN, 2 * MARGIN + FOOTER), (_LEAST_WIDTH, 0))
    width, height = (math.ceil(it / pixel) for it in wanted)
    corner = low - np.array([MARGIN, MARGIN + FOOTER]) / to_paper
    right, top = width * pixel / to_paper, height * pixel / to_paper
    lead = 1 / to_paper  # of the camera, before the cut
    to_world = np.eye(4)
    to_world[:3, :3], to_world[:3, 3] = axes.T, np.array([*corner, plane[3] + lead]) @ axes
    depth = plane[3] - lows[:, 2].min() + 2 * lead
    camera = Camera(
        to_world, (0.0, right, 0.0, top), width, height, 0.0, depth, True, clip_planes=planes
    )
    # Joined before they are moved, which could round a shared end in two ways.
    parts = [
        Part(name, [(it - corner) * to_paper for it in joined(_flattened(segments, axes))])
        for name, segments in cuts
    ]
    return Sheet(camera, (width * pixel, height * pixel), scale, parts)


def _flattened(points: Doubles, axes: Doubles) -> Doubles:
    return np.asarray((points[..., None, :] * axes[:2]).sum(axis=-1))


def _axes(forward: Doubles, sides: Doubles) -> Doubles:
    """Right, up and toward the viewer. Up is +z, or +y in a plan, or a box's side nearest that."""
    up = np.eye(3)[1 if abs(forward[2]) > math.sqrt(0.5) else 2]
    if len(sides):
        across = sides[np.argsort(np.abs(sides @ forward))[:4]]
        up = across[np.argmax(across @ up)]
    right = np.cross(forward, up)
    right /= np.linalg.norm(right)
    return np.array([right, np.cross(right, forward), -forward])


def _extent(
    cut: Doubles, lows: Doubles, highs: Doubles, sides: Doubles, axes: Doubles
) -> tuple[Doubles, Doubles]:
    """The cut, and the objects that reach no further from it than it is long. Ground goes on."""
    low, high = cut.min(axis=0), cut.max(axis=0)
    reach = (high - low).max()
    is_near = ((lows >= low - reach) & (highs <= high + reach)).all(axis=1)
    corners = np.concatenate([lows[is_near], highs[is_near]])
    for normal, offset in zip(sides[:, :3] @ axes[:2].T, sides[:, 3], strict=True):
        if np.isclose(normal @ normal, 1):
            corners -= np.minimum(corners @ normal + offset, 0)[:, None] * normal
    corners = np.concatenate([corners, [low, high]])
    return corners.min(axis=0), corners.max(axis=0)


def round_numbers(near: float) -> list[float]:
    """The series of ISO 5455's scales, on both sides of a number."""
    return [it * 10.0 ** math.floor(math.log10(near)) for it in (1, 2, 5, 10)]


def _scale_for_a4(real: Doubles) -> float:
    rooms = np.array([A4, A4[::-1]]) - (2 * MARGIN, 2 * MARGIN + FOOTER)
    least = max(float((real / rooms).max(axis=1).min()), 1e-3)
    return min(it for it in round_numbers(least) if it >= least)
