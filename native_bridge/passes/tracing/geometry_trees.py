"""A tree for each geometry, made on the device from its meshlets at full detail."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...geometry.model import BUNDLE_MESHLETS, DOTS, SPHERES
from ...layout import constant, struct
from ...resident.device_scene import DeviceScene
from ...resident.geometry_pool import Resident
from ...vulkan.commands import Commands
from ...vulkan.device import Device
from ...vulkan.memory import Buffer, Closing, Kind
from .fitting import Counts, first_leaf, fit_trees, node_bytes, run_jobs
from .order import tree_order

_BLOCK_BYTES, _POINT_BLOCK_BYTES = constant("BLOCK_BYTES"), constant("POINT_BLOCK_BYTES")


class _Held:
    """A buffer that is freed with the last tree that uses it."""

    def __init__(self, buffer: Buffer) -> None:
        self.buffer = buffer

    def __del__(self) -> None:
        self.buffer.close()


class _Storage(NamedTuple):
    blocks: int  # addresses; the nodes follow the blocks
    order: int
    held: tuple[_Held, ...]


class GeometryTrees(Closing):
    def __init__(self, device: Device) -> None:
        self._device = device
        self._trees: dict[Resident, _Storage] = {}

    def record(self, commands: Commands, scene: DeviceScene, view: int) -> NDArray[np.void]:
        """Builds those that are missing. Returns a GeometryTree for each of the scene's headers."""
        counts = _leaf_counts(scene.headers)
        old, self._trees = self._trees, {}
        missing = []
        for index, resident in enumerate(scene.residents):
            if resident in old:
                self._trees[resident] = old.pop(resident)
            elif resident not in self._trees:
                missing.append(index)
        # A new pose of a mesh takes over the memory and the order of the last.
        spare = {_meshlets_id(resident): storage for resident, storage in old.items()}
        posed = []
        for index in missing:
            if storage := spare.pop(_meshlets_id(scene.residents[index]), None):
                self._trees[scene.residents[index]] = storage
                posed.append(index)
        del old, spare
        self._allocate(scene, [i for i in missing if scene.residents[i] not in self._trees], counts)

        storages = [self._trees[resident] for resident in scene.residents]
        table = np.zeros(len(storages), struct("GeometryTree"))
        table["blocks"] = [storage.blocks for storage in storages]
        block_bytes = _block_bytes(scene.headers)
        table["nodes"] = table["blocks"] + (counts * block_bytes).astype(np.uint64)
        table["firstBlock"] = first_leaf(counts) * (counts > 0)
        # A mesh of a few triangles fills only the first corner of its block.
        triangles = scene.headers["triangleCount"]
        from_root = (counts > 1) | (triangles > 32) | (scene.headers["kind"] == SPHERES)
        table["start"] = np.select([from_root, triangles > 8], [1, 4], 16)
        if rows := [index for index in missing if counts[index]]:
            jobs = np.zeros(len(rows), struct("BlockJob"))
            jobs["blocks"], jobs["geometry"] = table["blocks"][rows], rows
            jobs["order"] = [storages[index].order for index in rows]
            jobs["isRefit"] = np.isin(rows, posed)
            device, sizes = self._device, counts[rows]
            run_jobs(device, commands, "meshlet_trees.comp", (view, 0), jobs, sizes, 1, scene.kinds)
            fit_trees(
                device, commands, table["nodes"][rows], jobs["blocks"], sizes, block_bytes[rows]
            )
        return table

    def close(self) -> None:
        self._trees = {}

    def _allocate(self, scene: DeviceScene, rows: list[int], counts: Counts) -> None:
        """Small trees share a buffer, and keep their meshlets' order."""
        sizes = (counts * _block_bytes(scene.headers) + node_bytes(counts)).tolist()
        small = [index for index in rows if counts[index] <= BUNDLE_MESHLETS]
        if small:
            kind = _kind([scene.residents[index] for index in small])
            shared = _Held(self._device.buffer(sum(sizes[index] for index in small), kind))
            address = shared.buffer.address
            for index in small:
                self._trees[scene.residents[index]] = _Storage(address, 0, (shared,))
                address += sizes[index]
        for index in sorted(set(rows) - set(small)):
            resident = scene.residents[index]
            spheres = resident.geometry.arrays["meshlets"]["sphere"][: counts[index]]
            order = _Held(self._device.upload(tree_order(spheres, 4), _kind([resident])))
            own = _Held(self._device.buffer(sizes[index], _kind([resident])))
            self._trees[resident] = _Storage(own.buffer.address, order.buffer.address, (own, order))


def _leaf_counts(headers: NDArray[np.void]) -> Counts:
    counts: Counts = headers["detailCount"].astype(np.int64) * (headers["kind"] != DOTS)
    return counts


def _block_bytes(headers: NDArray[np.void]) -> Counts:
    sizes: Counts = np.where(headers["kind"] == SPHERES, _POINT_BLOCK_BYTES, _BLOCK_BYTES)
    return sizes


def _meshlets_id(resident: Resident) -> int:
    return id(resident.geometry.arrays.get("meshlets"))


def _kind(residents: list[Resident]) -> Kind:
    """Where geometry did not fit the device, its tree does not either."""
    return "upload" if any(resident.streamed_bytes for resident in residents) else "device"
