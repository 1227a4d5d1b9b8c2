"""A Scene's copy on the device, kept up to date by uploading only what is a different object."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import LimitError
from ..geometry.model import GEOMETRY_SHARE
from ..layout import constant, struct
from ..materials.model import Material
from ..scene.model import Scene
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Closing
from .geometry_pool import GeometryPool, Resident
from .material_table import MaterialTable

MAX_BUNDLES = 2**32 - 1
_BUNDLE_MESHLETS, _BUNDLE_SHIFT = constant("BUNDLE_MESHLETS"), constant("BUNDLE_SHIFT")


class Totals(NamedTuple):
    """At full detail."""

    instances: int
    meshlets: int
    triangles: int


class DeviceScene(Closing):
    scene: Scene

    def __init__(self, device: Device, geometry_share: float = GEOMETRY_SHARE) -> None:
        self.device, self._geometry_share = device, geometry_share
        self.materials = MaterialTable(device)
        self.tables = np.zeros((), struct("SceneTables"))
        self.headers = np.zeros(0, struct("GeometryHeader"))
        self.numbering = object()  # replaced when IDs change their meaning
        self.version = object()  # replaced when anything changes
        self.slot_flags = 0  # those that any slot has
        self.streamed_bytes = 0  # of geometry that shaders read from system memory
        self._buffers = Scratch(device)
        self._residents: list[Resident] = []
        self._first_bundles = np.zeros(1, np.uint32)
        self._totals: dict[int, Totals] = {}
        self._uploaded: Scene | None = None

    def update(self, scene: Scene) -> None:
        old, self._uploaded = self._uploaded, None
        if old is not scene:
            self.version = object()
            instances, objects = scene.instances, scene.objects
            if old is None or old.geometries is not scene.geometries:
                self._hold_geometries(scene)
            if not old or old.geometries is not scene.geometries or _differ(old, scene, "geometry"):
                self._number_bundles(scene)
                self._totals.clear()
            elif old.objects.flags is not objects.flags or _differ(old, scene, "owner"):
                self._totals.clear()
            self._table("transforms", instances.transforms.astype(np.float32, copy=False))
            self._table(
                "instances",
                instances.geometry, instances.first_slot, instances.owner, instances.random,
                record="Instance",
            )  # fmt: skip
            self._table(
                "objects", objects.colors, objects.pass_indices, objects.flags, record="Object"
            )
            self.materials.update(scene)
            sources = (scene.slots, scene.materials)
            slots = self._buffers.mirror("slots", sources, lambda: self._slots(scene))
            self.tables["slots"] = slots.address
            self.tables["materials"] = self.materials.address
            self.tables["instanceCount"] = len(instances)
        self.scene = self._uploaded = scene

    def totals(self, object_flags: int) -> Totals:
        """Of the objects that have any of these flags."""
        if object_flags not in self._totals:
            instances = self.scene.instances
            included = (self.scene.objects.flags & object_flags).astype(bool)
            used = instances.geometry
            if not included.all():
                used = used[included[instances.owner]]
            copies = np.bincount(used, minlength=len(self.headers))
            self._totals[object_flags] = Totals(
                len(used),
                int(copies @ self.headers["detailCount"].astype(np.int64)),
                int(copies @ self.headers["triangleCount"].astype(np.int64)),
            )
        return self._totals[object_flags]

    def close(self) -> None:
        self._uploaded = None
        self._residents = []
        self._buffers.close()
        self.materials.close()

    def _table(self, name: str, *columns: NDArray[Any], record: str = "") -> None:
        def interleave() -> NDArray[Any]:
            rows = np.empty(len(columns[0]), struct(record))
            for field, column in zip(rows.dtype.names or (), columns, strict=True):
                rows[field] = column
            return rows

        make = interleave if record else lambda: columns[0]
        self.tables[name] = self._buffers.mirror(name, columns, make).address

    def _hold_geometries(self, scene: Scene) -> None:
        pool = self.device.singleton(GeometryPool)
        self._residents = [pool.resident(it, self._geometry_share) for it in scene.geometries]
        self.streamed_bytes = sum(resident.streamed_bytes for resident in self._residents)
        joined = b"".join(resident.header for resident in self._residents)
        self.headers = np.frombuffer(joined, struct("GeometryHeader"))
        self._table("geometries", self.headers)

    def _number_bundles(self, scene: Scene) -> None:
        """Gives each instance its run of IDs, and the IDs as many bits of a key as they need."""
        bundles = -(-self.headers["meshletCount"].astype(np.int64) // _BUNDLE_MESHLETS)
        first = np.zeros(len(scene.instances) + 1, np.int64)
        np.cumsum(bundles[scene.instances.geometry], out=first[1:])
        total = int(first[-1])
        if total > MAX_BUNDLES:
            raise LimitError(
                f"The scene's instances hold {total:,} bundles of up to 4,096 triangles, "
                f"and the limit is {MAX_BUNDLES:,}."
            )
        if not np.array_equal(first, self._first_bundles):
            self.numbering = object()
        self._first_bundles = first.astype(np.uint32)
        # About one cell an instance, so that finding a bundle's owner takes a step or two.
        shift = max(total // max(len(scene.instances), 1), 1).bit_length() - 1
        cells = -(-first >> shift)
        cells[-1] = (total >> shift) + 2
        owners = np.repeat(np.arange(len(scene.instances), dtype=np.uint32), np.diff(cells))
        self._table("firstBundles", self._first_bundles)
        self._table("bundleOwners", owners)
        self.tables["bundleCount"] = total
        self.tables["ownerShift"] = shift
        self.tables["idMask"] = (1 << max(total.bit_length() + _BUNDLE_SHIFT, 32)) - 1

    def _slots(self, scene: Scene) -> NDArray[np.void]:
        rows = [
            (index, _slot_flags(material), material.shadow_opacity)
            for index, material in enumerate(scene.materials)
        ]
        slots: NDArray[np.void] = np.array(rows, struct("Slot"))[scene.slots]
        self.slot_flags = int(np.bitwise_or.reduce(slots["flags"]))
        return slots


def _differ(old: Scene, new: Scene, column: str) -> bool:
    return getattr(old.instances, column) is not getattr(new.instances, column)


def _slot_flags(material: Material) -> int:
    return (
        material.backface_culling * constant("CULLS_BACKFACES")
        | (material.coverage != "OPAQUE") * constant("LETS_LIGHT_THROUGH")
        | (material.shadow_opacity < 1) * constant("THINS_SHADOW")
        | (material.coverage == "VARYING") * constant("ALPHA_VARIES")
    )
