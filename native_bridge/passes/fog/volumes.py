"""A scene's volumes as grids of voxels on the device."""

import math
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...errors import LimitError
from ...geometry.model import NONE, Geometry
from ...layout import constant, struct
from ...materials.model import Material
from ...materials.variants import LAMP_CONSTANTS
from ...resident.device_scene import DeviceScene
from ...resident.material_table import MaterialTable
from ...scene.model import ALL_RAYS, CASTS_SHADOW, Scene
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from ..view import Record
from .water import box_under

MAX_VOLUMES = 4096  # every ray asks each of them
_MOST_VOXELS, _FEWEST_VOXELS, _LONGEST_SIDE = 1 << 22, 12**3, 512
_VOXEL_BYTES = 8 * constant("VOXEL_WORDS")
_IDENTITY = np.eye(3, 4, dtype=np.float32).tobytes()


class Source(NamedTuple):
    """All that a volume is baked from."""

    medium: Material
    geometry: Geometry | None = None  # None for the world
    instance: int = NONE
    transform: bytes = _IDENTITY
    color: tuple[float, ...] = (1.0, 1.0, 1.0)
    flags: int = ALL_RAYS
    numbers: tuple[float, ...] = (1.0, 0.0, 0.0)  # its object's alpha, pass index and random
    box: tuple[float, ...] = (0.0, 0.0, 0.0, 1.0, 1.0, 1.0)  # the world's: its low and high corners


class Volumes(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers = Scratch(device)
        self._tables = ExitStack()  # their images must outlast the commands that bake
        self._version: object = None
        self._sources: list[Source] = []
        self.address, self.count = 0, 0

    def record(self, commands: Commands, scene: DeviceScene, view: Record) -> None:
        """Bakes them again if one has changed."""
        if scene.version is self._version:
            return
        sources = _sources(scene)
        if sources != self._sources:
            self.close()
            if sources:
                self._bake(commands, sources, view.copy())
        self._version, self._sources, self.count = scene.version, sources, len(sources)

    def close(self) -> None:
        self._version, self._sources, self.count = None, [], 0
        self._tables.close()
        self._buffers.close()

    def _bake(self, commands: Commands, sources: list[Source], view: Record) -> None:
        budget = min(self._device.profile.most_paths, _MOST_VOXELS) // len(sources)
        bakings = np.zeros(len(sources), struct("Baking"))
        volumes = np.zeros(len(sources), struct("Volume"))
        for source, baking, volume in zip(sources, bakings, volumes, strict=True):
            _lay_out(source, max(budget, _FEWEST_VOXELS), baking, volume)
        sizes = bakings["size"].prod(axis=1, dtype=np.uint64) * _VOXEL_BYTES
        voxels = self._buffers.get("voxels", int(sizes.sum()))
        bakings["voxels"] = volumes["voxels"] = voxels.address + sizes.cumsum() - sizes
        self.address = self._buffers.mirror("volumes", (volumes,), lambda: volumes).address
        commands.stage("fog")
        commands.fill(voxels, 0)
        with ExitStack() as stack:
            tables = {it.medium: MaterialTable(self._device) for it in sources}
            for medium, table in tables.items():
                stack.enter_context(table).hold_only(medium)
            for source, baking in zip(sources, bakings, strict=True):
                table = tables[source.medium]
                view["scene"]["materials"] = table.address
                constants = {name: table.constants[name] for name in LAMP_CONSTANTS}
                kernel = self._device.pipelines.compute("fog_voxels.comp", constants)
                width, height, _ = (-(-side // 8) for side in baking["size"].tolist())
                uniforms = commands.uniforms(view), commands.uniforms(baking)
                commands.dispatch(kernel, (width, height, 1), uniforms)
                if baking["size"].prod() > _FEWEST_VOXELS or len(commands.uniform_data) > 1 << 14:
                    commands.split()
            self._tables = stack.pop_all()


def _sources(scene: DeviceScene) -> list[Source]:
    shown, sources = scene.scene, []
    instances, objects = shown.instances, shown.objects
    for row, medium in _filled_instances(shown):
        owner, geometry = instances.owner[row], shown.geometries[instances.geometry[row]]
        if geometry.kind == constant("TRIANGLES"):
            transform = instances.transforms[row].astype(np.float32).tobytes()
            *color, alpha = objects.colors[owner].tolist()
            numbers = alpha, float(objects.pass_indices[owner]), float(instances.random[row])
            flags = int(objects.flags[owner])
            sources.append(Source(medium, geometry, row, transform, tuple(color), flags, numbers))
    if air := shown.world.volume:
        varies = len(air.program.code) and len(instances)
        sources.append(Source(air, box=_scene_box(scene)) if varies else Source(air))
    return sources


def _filled_instances(scene: Scene) -> list[tuple[int, Material]]:
    """Each with the volume of the first of its materials that has one."""
    has_volume = np.array([material.volume is not None for material in scene.materials], np.bool_)
    if not has_volume.any():
        return []
    filled, instances = np.flatnonzero(has_volume[scene.slots]), scene.instances
    slots = np.append(filled, 1 << 40)[filled.searchsorted(instances.first_slot)]
    counts = np.array([geometry.slot_count for geometry in scene.geometries], np.int64)
    rows = np.flatnonzero(slots < instances.first_slot + counts[instances.geometry])
    linear = instances.transforms[rows, :, :3].astype(np.float64)
    # What is scaled flat holds nothing.
    rows = rows[np.abs(np.linalg.det(linear)) > 1e-6 * np.linalg.norm(linear, axis=1).prod(axis=1)]
    if len(rows) > MAX_VOLUMES:
        raise LimitError(
            f"{len(rows):,} objects have a volume shader, and the limit is {MAX_VOLUMES:,}."
        )
    media = (scene.materials[index].volume for index in scene.slots[slots[rows]])
    return [(row, medium) for row, medium in zip(rows.tolist(), media, strict=True) if medium]


def _scene_box(scene: DeviceScene) -> tuple[float, ...]:
    instances = scene.scene.instances
    spheres, linear = scene.headers["sphere"][instances.geometry], instances.transforms[..., :3]
    centres = np.einsum("nij,nj->ni", linear, spheres[:, :3]) + instances.transforms[..., 3]
    reach = spheres[:, 3:] * np.linalg.norm(linear, axis=2)
    return (*(centres - reach).min(axis=0).tolist(), *(centres + reach).max(axis=0).tolist())


def _lay_out(source: Source, budget: int, baking: np.void, volume: np.void) -> None:
    to_world = np.frombuffer(source.transform, np.float32).reshape(3, 4).astype(np.float64)
    box = box_under(source.geometry, to_world) if source.geometry else None
    points = source.geometry.detail_positions if source.geometry else np.reshape(source.box, (2, 3))
    points = points if box is None else box
    low, high = points.min(axis=0).astype(np.float64), points.max(axis=0).astype(np.float64)
    extent = np.maximum(high - low, 1e-6 * max((high - low).max(), 1e-6))
    edges = to_world[:, :3] * extent
    # A constant medium that fills its box needs one voxel.
    is_box = source.geometry is None or box is not None or _is_box(points, low, high)
    is_even = is_box and not len(source.medium.program.code)
    baking["size"] = volume["size"] = 1 if is_even else _grid(np.linalg.norm(edges, axis=0), budget)
    baking["instance"], baking["toWorld"] = NONE if is_box else source.instance, to_world.T
    baking["low"], baking["extent"], baking["color"] = low, extent, source.color
    baking["numbers"] = source.numbers
    baking["generatedScale"], baking["generatedOffset"] = 1 / extent, -low / extent
    if source.geometry:
        for name in "generatedScale", "generatedOffset":
            baking[name] = source.geometry.header[name][0]
    volume["origin"], volume["toGrid"] = to_world @ (*low, 1), np.linalg.pinv(edges).T
    volume["flags"], volume["endless"] = source.flags, source.geometry is None
    volume["isWater"], volume["instance"] = box is not None, source.instance
    if not source.medium.shadow_opacity:  # by Light Path
        volume["flags"] = source.flags & ~CASTS_SHADOW


def _is_box(
    points: NDArray[np.floating], low: NDArray[np.float64], high: NDArray[np.float64]
) -> bool:
    at_corners = ((points == low) | (points == high)).all()
    return bool(at_corners and len(np.unique(points, axis=0)) == 8)


def _grid(lengths: NDArray[np.float64], budget: int) -> NDArray[np.float64]:
    """Voxels along each side. Short sides get finer ones: flat fog varies most with height."""
    weights = np.sqrt(lengths / lengths.max()).clip(1e-3)
    sides: NDArray[np.float64] = weights * (budget / math.prod(weights)) ** (1 / 3)
    return sides.clip(1, _LONGEST_SIDE).round()
