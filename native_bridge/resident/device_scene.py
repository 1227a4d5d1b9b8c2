"""A Scene's copy on the device. It alone works out what is stale, and tells the passes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import LimitError
from ..geometry.kinds import COUNTERS, KINDS, switches
from ..geometry.model import GEOMETRY_SHARE
from ..layout import constant, struct
from ..materials.model import Material
from ..scene.changes import ChangedRows, Rows
from ..scene.model import Scene
from ..vulkan.commands import Commands
from ..vulkan.device import Device, Scratch
from ..vulkan.memory import Closing
from .geometry_pool import GeometryPool, Resident
from .material_table import MaterialTable
from .pages.streamer import PageStreamer
from .posing import PoseWork, record_poses
from .row_table import RowTable
from .versions import Versions

MAX_BUNDLES = 2**32 - 1
_BUNDLE_MESHLETS, _BUNDLE_SHIFT = constant("BUNDLE_MESHLETS"), constant("BUNDLE_SHIFT")


class Totals(NamedTuple):
    """At full detail."""

    instances: int
    meshlets: int
    primitives: dict[str, int]  # by the names in kinds.COUNTERS


class DeviceScene(Closing):
    scene: Scene

    def __init__(self, device: Device, geometry_share: float = GEOMETRY_SHARE) -> None:
        self.device, self._geometry_share = device, geometry_share
        self.materials = MaterialTable(device, spares_textures=geometry_share == 0)
        self.pages = PageStreamer(device, geometry_share)
        self.tables = np.zeros((), struct("SceneTables"))
        self.headers = np.zeros(0, struct("GeometryHeader"))
        self.residents: list[Resident] = []  # one for each header; for a paged geometry, its cut
        self.slot_counts = np.zeros(0, np.intp)  # likewise
        self.numbering = object()  # replaced when IDs change their meaning
        self.version = object()  # replaced when anything changes
        self.versions = Versions.fresh()  # likewise, for each part of the scene
        self.slot_flags = 0  # those that any slot has
        self.streamed_bytes = 0  # of geometry that shaders read from system memory
        self._switches = switches(())
        self._buffers = Scratch(device)
        self._transforms, self._headers = RowTable(device), RowTable(device)
        self._poses: dict[int, PoseWork] = {}  # by row; they have yet to be recorded
        self._first_bundles = np.zeros(1, np.uint32)
        self._totals: dict[int, Totals] = {}
        self._uploaded: Scene | None = None
        self._cuts = self.pages.placed  # those that are uploaded

    def update(self, scene: Scene) -> None:
        old, self._uploaded = self._uploaded, None  # after an error, nothing counts as uploaded
        self.pages.prepare(scene)
        if old is not scene or self._cuts is not self.pages.placed:
            before, self.versions = self.versions, self.versions.advanced(old, scene)
            self.version = object()
            changed = scene.rows_changed_since(old) if old else ChangedRows()
            self._upload(scene, before, self._with_new_cuts(changed))
        self.scene = self._uploaded = scene

    def record(self, commands: Commands) -> None:
        """Completes the poses that came with the last update. It goes before any pass."""
        poses, self._poses = [work for work in self._poses.values() if not work.is_done], {}
        if poses:
            record_poses(self.device, commands, poses)

    @property
    def kinds(self) -> dict[str, int]:
        """The specialization constants of geometry.glsl."""
        return self._switches | {"HAS_PAGES": int(bool(self._cuts))}

    @property
    def reads_system_memory(self) -> bool:
        return self.streamed_bytes > 0 or self.pages.is_on_host

    def totals(self, object_flags: int) -> Totals:
        """Of the objects that have any of these flags."""
        if object_flags not in self._totals:
            instances = self.scene.instances
            included = (self.scene.objects.flags & object_flags).astype(bool)
            used = instances.geometry
            if not included.all():
                used = used[included[instances.owner]]
            headers = self.headers.copy()
            for row in self.pages.rows:
                headers[row] = self.scene.geometries[row].header[0]
            copies = np.bincount(used, minlength=len(headers))
            counts = copies * headers["triangleCount"]
            primitives = dict.fromkeys(COUNTERS, 0)
            for number, kind in KINDS.items():
                primitives[kind.counter] += int(counts @ (headers["kind"] == number))
            meshlets = int(copies @ headers["detailCount"].astype(np.int64))
            self._totals[object_flags] = Totals(len(used), meshlets, primitives)
        return self._totals[object_flags]

    def close(self) -> None:
        self._uploaded = None
        self.residents, self._poses = [], {}
        self._transforms.close()
        self._headers.close()
        self._buffers.close()
        self.materials.close()
        self.pages.close()

    def _with_new_cuts(self, changed: ChangedRows) -> ChangedRows:
        """Other pages are other geometry to every pass."""
        if self._cuts is self.pages.placed:
            return changed
        self._cuts, self.versions = self.pages.placed, self.versions._replace(geometry=object())
        self._totals.clear()
        if changed.geometries is None:
            return changed
        rows = np.union1d(changed.geometries, self.pages.rows).astype(np.intp)
        return changed._replace(geometries=rows)

    def _table(self, name: str, *columns: Any, record: str = "") -> None:
        def interleave() -> NDArray[Any]:
            rows = np.empty(len(columns[0]), struct(record))
            for field, column in zip(rows.dtype.names or (), columns, strict=True):
                rows[field] = 0 if column is None else column
            return rows

        make = interleave if record else lambda: columns[0]
        self.tables[name] = self._buffers.mirror(name, columns, make).address

    def _upload(self, scene: Scene, before: Versions, changed: ChangedRows) -> None:
        now, instances, objects = self.versions, scene.instances, scene.objects
        resized = now.geometry is not before.geometry and self._hold(scene, changed.geometries)
        if resized or now.instances is not before.instances:
            self._number_bundles(scene)
            self._totals.clear()
        if now.objects is not before.objects:
            self._totals.clear()
        transforms = instances.transforms.astype(np.float32, copy=False)
        self.tables["transforms"] = self._transforms.update(transforms, changed.transforms)
        self._table(
            "instances",
            instances.geometry, instances.first_slot, instances.owner, instances.random,
            record="Instance",
        )  # fmt: skip
        self._table(
            "objects",
            objects.colors, objects.pass_indices, objects.flags, objects.excluded_from,
            objects.link_sets, objects.point_growths,
            record="Object",
        )  # fmt: skip
        self.materials.update(scene)
        sources = (scene.slots, scene.materials)
        slots = self._buffers.mirror("slots", sources, lambda: self._slots(scene))
        self.tables["slots"] = slots.address
        self.tables["materials"] = self.materials.address
        self.tables["instanceCount"] = len(instances)

    def _hold(self, scene: Scene, changed: Rows | None) -> bool:
        """Makes the geometries resident. Returns whether any has another size than before."""
        pool, before = self.device.singleton(GeometryPool), self.headers
        rows = range(len(scene.geometries)) if changed is None else changed.tolist()
        wanted = scene.geometries if changed is None else [scene.geometries[row] for row in rows]
        if self._cuts:
            wanted = [self._cuts.get(it, it) for it in wanted]
        news = pool.residents(wanted, self._geometry_share)
        slot_counts = np.array([it.slot_count for it in wanted], np.intp)
        if changed is None:
            self.residents, self.headers, self.slot_counts = news, _headers_of(news), slot_counts
            self._poses, self.streamed_bytes = {}, 0
        else:
            self.residents, self.headers = self.residents.copy(), before.copy()
            self.headers[changed], self.slot_counts[changed] = _headers_of(news), slot_counts
            for row, resident in zip(rows, news, strict=True):
                self.streamed_bytes -= self.residents[row].streamed_bytes
                self.residents[row] = resident
                self._poses.pop(row, None)
        self._switches = switches(np.unique(self.headers["kind"]).tolist())
        self._poses |= {row: it.work for row, it in zip(rows, news, strict=True) if it.work}
        self.streamed_bytes += sum(resident.streamed_bytes for resident in news)
        self.tables["geometries"] = self._headers.update(self.headers, changed)
        sizes = "meshletCount", "detailCount", "triangleCount", "kind"
        return not all(np.array_equal(before[name], self.headers[name]) for name in sizes)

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
        rows = [(index, _slot_flags(material)) for index, material in enumerate(scene.materials)]
        slots: NDArray[np.void] = np.array(rows, struct("Slot"))[scene.slots]
        self.slot_flags = int(np.bitwise_or.reduce(slots["flags"]))
        return slots


def _headers_of(residents: list[Resident]) -> NDArray[np.void]:
    return np.frombuffer(b"".join(it.header for it in residents), struct("GeometryHeader"))


def _slot_flags(material: Material) -> int:
    return (
        material.backface_culling * constant("CULLS_BACKFACES")
        | (material.coverage != "OPAQUE") * constant("LETS_LIGHT_THROUGH")
        | (material.shadow_opacity < 1) * constant("THINS_SHADOW")
        | (material.coverage == "VARYING") * constant("ALPHA_VARIES")
    )
