"""A scene's volumes on the device: see fog/volumes.glsl."""

from contextlib import ExitStack
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...geometry.model import NONE, Geometry
from ...layout import constant, struct
from ...materials.variants import medium_features
from ...resident.device_scene import DeviceScene
from ...scene.grids import transformed_box
from ...vulkan.commands import Commands
from ...vulkan.device import Device, Scratch
from ...vulkan.memory import Closing
from ..view import Record
from .boundaries import Boundary, boundary_of, box_order, box_tree
from .grid_pool import GridPool
from .sources import Source, find_sources

_CELL_VOXELS = constant("CELL_VOXELS") ** 3
_CELL_BYTES = _CELL_VOXELS * 8 * constant("VOXEL_WORDS")
_MOST_VOXELS = 1 << 22  # of all volumes
_BUDGET_BYTES_A_VOXEL = 8 * _CELL_BYTES // _CELL_VOXELS  # so they take at most an eighth
_FEWEST_CELLS, _LONGEST_SIDE = 2**3, 128
_UNEVEN, _ENDLESS, _SCATTERS = (
    constant(f"VOLUME_{name}") for name in ("IS_UNEVEN", "IS_ENDLESS", "SCATTERS")
)
_FAR = 1e12


class Volumes(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._buffers, self.grids = Scratch(device), GridPool(device)
        # Each with its tree's and its corners' addresses, and what frees them
        self._boundaries: dict[
            tuple[Geometry, int], tuple[Boundary | None, list[int], ExitStack]
        ] = {}
        self._version: object = None
        self._made_from: list[object] = []
        self.media = np.zeros((), struct("Media"))
        self.constants: dict[str, int] = {}  # for the kernels that run their nodes
        self.glow = False

    @property
    def count(self) -> int:
        return int(self.media["count"])

    def record(self, commands: Commands, scene: DeviceScene, view: Record) -> None:
        """Makes them again if one has changed."""
        if scene.version is self._version:
            return
        sources, now, air = find_sources(scene), scene.versions, scene.scene.world.volume
        # Nodes may read any of an object's values.
        made_from = [sources, now.materials, now.world, now.objects, now.instances]
        made_from.append([scene.materials.medium_record(it.medium) for it in sources])
        world_box = _scene_box(scene) if air and air.is_uneven else np.eye(2, 1, -1).repeat(3, 1)
        made_from.append(world_box.tobytes())
        if not sources:
            self.close()
        elif made_from != self._made_from:
            self._version, self._made_from = None, []  # it may be cancelled half way
            self._make(commands, scene, view, sources, Boundary(world_box))
        self._version, self._made_from = scene.version, made_from

    def close(self) -> None:
        self._version, self._made_from = None, []
        self.media = np.zeros((), struct("Media"))
        self._hold_boundaries([])
        self.grids.close()
        self._buffers.close()

    def _hold_boundaries(self, sources: list[Source]) -> None:
        wanted = dict.fromkeys((it.geometry, it.slot) for it in sources if it.geometry)
        for key in self._boundaries.keys() - wanted.keys():
            self._boundaries.pop(key)[2].close()
        for key in wanted:
            if key not in self._boundaries:
                boundary, addresses = boundary_of(*key), [0, 0]
                with ExitStack() as stack:
                    if boundary and boundary.tree is not None:
                        buffers = map(self._device.upload, (boundary.tree, boundary.corners))
                        addresses = [stack.enter_context(it).address for it in buffers]
                    self._boundaries[key] = boundary, addresses, stack.pop_all()

    def _make(
        self,
        commands: Commands,
        scene: DeviceScene,
        view: Record,
        sources: list[Source],
        world: Boundary,
    ) -> None:
        self._hold_boundaries(sources)
        grids = self.grids.hold(it.grids for it in sources if it.grids)
        addresses = {}
        if grids:
            table = self._upload("grids", np.concatenate([*grids.values()]))
            ends = np.cumsum([0, *(it.nbytes for it in grids.values())]).tolist()
            addresses = {it: table + end for it, end in zip(grids, ends, strict=False)}
        rows = []
        for it in sources:
            boundary, pointers = (
                self._boundaries[it.geometry, it.slot][:2] if it.geometry else (world, [0, 0])
            )
            if boundary:
                rows.append((it, boundary, *pointers, addresses[it.grids] if it.grids else 0))
        self.media = np.zeros((), struct("Media"))
        if not rows:
            return
        held, boundaries, *columns = zip(*rows, strict=True)
        volumes, reach = _described(held, boundaries)
        volumes["tree"], volumes["corners"], volumes["grids"] = columns
        volumes["record"] = [scene.materials.medium_record(it.medium) for it in held]
        order = box_order(reach[:, 0], reach[:, 1], 1)
        volumes, tree = volumes[order], box_tree(reach[order, 0], reach[order, 1])
        cells = self._give_cells(volumes)
        self.media["volumes"], self.media["count"] = self._upload("volumes", volumes), len(volumes)
        self.media["tree"], self.media["firstLeaf"] = self._upload("tree", tree), len(tree) // 2
        traits, programs = (
            np.bitwise_or.reduce(volumes["traits"]),
            {it.medium.program for it in held},
        )
        self.glow = any(it.record["lobes"] & constant("LOBE_EMISSION") for it in programs)
        self.constants = {
            "HAS_UNEVEN_MEDIA": bool(traits & _UNEVEN),
            "HAS_MESH_BOUNDARIES": bool(volumes["firstLeaf"].any()),
            "MEDIA_SCATTER": bool(traits & _SCATTERS),
            "MEDIUM_FEATURES": medium_features(programs, bool(grids)),
            "REGISTER_COUNT": scene.materials.constants["REGISTER_COUNT"],
        }
        self._record_bake(commands, view, cells)

    def _upload(self, name: str, array: NDArray[Any]) -> int:
        return self._buffers.mirror(name, (array,), lambda: array).address

    def _give_cells(self, volumes: NDArray[np.void]) -> int:
        """Returns their count. An even volume has one, and no memory for it."""
        is_uneven = volumes["traits"] & _UNEVEN != 0
        affordable = self._device.memory.budget // _BUDGET_BYTES_A_VOXEL
        voxels = min(self._device.profile.most_paths, _MOST_VOXELS, affordable)
        each = max(voxels // _CELL_VOXELS // max(is_uneven.sum(), 1), _FEWEST_CELLS)
        # Short sides get finer ones: flat fog varies most with height.
        weights = np.sqrt(np.linalg.norm(volumes["fromCube"].astype(np.float64), axis=2))
        sides = weights * np.cbrt(each / weights.prod(axis=1, keepdims=True))
        volumes["size"] = np.where(is_uneven[:, None], sides.clip(1, _LONGEST_SIDE).round(), 1)
        counts = volumes["size"].prod(axis=1, dtype=np.uint64)
        volumes["firstCell"], stored = counts.cumsum() - counts, counts * is_uneven
        for name, size in ("voxels", _CELL_BYTES), ("cells", 4):
            buffer = self._buffers.get(name, max(size * int(stored.sum()), 16))
            volumes[name] = buffer.address + size * (stored.cumsum() - stored)
        return int(counts.sum())

    def _record_bake(self, commands: Commands, view: Record, cells: int) -> None:
        state, batch = np.zeros((), struct("LightingState")), np.zeros((), struct("FogBatch"))
        state["media"], each = self.media, max(self._device.profile.rays_at_once // _CELL_VOXELS, 1)
        compute = self._device.pipelines.compute
        kernel = compute(
            "fog_voxels.comp",
            {it: self.constants[it] for it in ("MEDIUM_FEATURES", "REGISTER_COUNT")},
        )
        uniforms = commands.uniforms(view), commands.uniforms(state)
        for first in range(0, cells, each):
            if first:
                commands.split()
            commands.stage("fog")
            batch["first"], batch["end"] = first, min(first + each, cells)
            commands.dispatch(kernel, min(each, cells - first), uniforms, batch.tobytes())
        if self.constants["HAS_UNEVEN_MEDIA"]:
            batch["first"], kernel = 0, compute("fog_voxels.comp.CELLS")
            commands.dispatch(kernel, -(-cells // _CELL_VOXELS), uniforms, batch.tobytes())


def _described(
    sources: tuple[Source, ...], boundaries: tuple[Boundary, ...]
) -> tuple[NDArray[np.void], NDArray[np.float64]]:
    """Their records but for pointers and cells, and the box in the world that each may reach."""
    volumes = np.zeros(len(sources), struct("Volume"))
    joined = np.frombuffer(b"".join(it.transform for it in sources), np.float32)
    to_world, boxes = (
        joined.reshape(-1, 3, 4).astype(np.float64),
        np.stack([it.box for it in boundaries]),
    )
    linear, low, extent = to_world[:, :, :3], boxes[:, 0], (boxes[:, 1] - boxes[:, 0]).clip(1e-12)
    edges = linear * extent[:, None]
    volumes["origin"] = np.einsum("nij,nj->ni", linear, low) + to_world[:, :, 3]
    volumes["fromCube"], volumes["toCube"] = edges.mT, np.linalg.inv(edges).mT
    volumes["low"], volumes["extent"] = low, extent
    volumes["firstLeaf"] = [0 if it.tree is None else len(it.tree) // 2 for it in boundaries]
    volumes["gridCount"] = [len(it.grids.by_name) if it.grids else 0 for it in sources]
    volumes["seenBy"] = [it.seen_by for it in sources]
    volumes["instance"] = [it.instance for it in sources]
    is_world, is_open = volumes["instance"] == NONE, np.array([it.is_open for it in boundaries])
    traits = [
        _UNEVEN * bool(it.medium.is_uneven or it.grids) | _SCATTERS * it.medium.scatters
        for it in sources
    ]
    volumes["traits"] = traits | _ENDLESS * (is_world | is_open)
    # Cycles measures an object's scale along its diagonal.
    scales = np.linalg.norm(linear.sum(axis=2), axis=1) / np.sqrt(3)
    thins = [bool(it.grids and it.grids.is_in_object_space) for it in sources]
    volumes["densityScale"] = np.where(thins, 1 / scales, 1)
    reach = transformed_box(to_world, boxes)
    reach[is_open, 0, 2], reach[is_world] = -_FAR, [[-_FAR], [_FAR]]
    return volumes, reach


def _scene_box(scene: DeviceScene) -> NDArray[np.float64]:
    """Where the world's medium is sampled most finely."""
    instances = scene.scene.instances
    spheres = scene.headers["sphere"][instances.geometry]
    boxes = spheres[:, None, :3] + spheres[:, None, 3:] * [[-1], [1]]
    corners = transformed_box(instances.transforms, boxes).reshape(-1, 3)
    return np.stack([corners.min(axis=0, initial=-10), corners.max(axis=0, initial=10)])
