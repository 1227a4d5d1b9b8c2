"""Rows, geometries and materials as a Scene that shares all it can with the one before.

Its history names the rows that differ.
"""

from dataclasses import replace
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...native_bridge.geometry.equality import same
from ...native_bridge.geometry.model import Geometry
from ...native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ...native_bridge.materials.model import Material
from ...native_bridge.scene.changes import NO_ROWS, ChangedRows, Rows, replaced_rows
from ...native_bridge.scene.grids import Grids
from ...native_bridge.scene.lights import Light
from ...native_bridge.scene.model import (
    ALL_RAYS,
    HOLDOUT,
    SHADOW_CATCHER,
    VOLUME_BOX,
    VOLUME_RAYS_SHIFT,
    Instances,
    Objects,
    Scene,
)
from .hashes import unit_floats
from .instances.instance_table import InstanceTable, Owners
from .instances.name_hues import name_hues
from .instances.transforms import take
from .light_links import LightLinks
from .lights import world_lights
from .materials.palette import Palette
from .materials.viewport_display import see_through


class SceneBuilder:
    def __init__(self) -> None:
        self.scene: Scene | None = None
        self.kept: NDArray[np.intp] | slice = slice(0)  # the row of each instance
        self.owner_uids = np.zeros(0, np.uint32)
        self._light_rows = np.zeros(0, np.intp)
        self._unplaced: list[Light] = []  # one for each of those rows
        self._suns: tuple[Material | None, list[Light]] = None, []  # a world, and its suns
        self._lights: dict[tuple[Light, bytes], Light] = {}
        self._material_keys: list[int] = []
        self._numbers: dict[Geometry, int] = {}  # the scene's geometries
        self._of_part = np.zeros(0, np.int32)  # each one's number, or -1
        self._part_counts: list[int] = []  # for each geometry
        self._held: dict[str, Any] = {}

    def build(
        self,
        rows: InstanceTable,
        geometries: dict[StoredMesh, Geometry],
        palette: Palette,
        links: LightLinks,
    ) -> None:
        contents = [part.content for part in rows.parts]
        usable = {shape: it for shape, it in geometries.items() if it.triangle_count}
        shown = [usable.get(content) for content in contents]  # type: ignore[arg-type]
        numbers = {it: number for number, it in enumerate(dict.fromkeys(filter(None, shown)))}
        of_part = np.fromiter((numbers[it] if it else -1 for it in shown), np.int32, len(shown))
        self._numbers, self._of_part = numbers, of_part
        self._part_counts = np.bincount(of_part + 1)[1:].tolist()
        of_row = of_part.take(rows.part)
        kept = _chosen(rows.drawable & (of_row >= 0))
        same_rows, self.kept = same(self.kept, kept), kept
        moved = self._moved_instances(rows)
        geometry = take(of_row, kept).view(np.uint32)
        is_light = np.array([isinstance(content, Light) for content in contents], np.bool_)
        self._light_rows = np.flatnonzero(is_light.take(rows.part))  # a point needs no scale
        self._unplaced = [
            it
            for it in map(contents.__getitem__, rows.part[self._light_rows])
            if isinstance(it, Light)
        ]
        if self._suns[0] is not palette.world:
            self._suns = palette.world, world_lights(palette.world)
        owners, link_columns = rows.owners, dict.fromkeys(("excluded_from", "link_sets"))
        if links:
            owners, link_columns, keys = links.split(rows)
            self._unplaced = list(
                map(links.linked, self._unplaced, keys[self._light_rows].tolist())
            )

        first_slots, slots = self._slots(rows, max((it.slot_count for it in numbers), default=1))
        materials = [palette.materials[key] for key in self._material_keys]
        objects, owner = self._objects(rows, owners, link_columns), take(owners.of_row, kept)
        first_slot = first_slots.take(take(rows.part, kept))
        if materials and materials[0].takes_object_alpha and (objects.colors[:, 3] < 1).any():
            first_slot[objects.colors[:, 3].take(owner) < 1] = len(slots)
            slots = np.append(slots, np.full_like(slots, len(materials)))
            materials.append(see_through(materials[0].backface_culling))
        if palette.colors_by_name:
            random = take(name_hues(rows), kept)
        elif any(material.needs_random for material in materials):
            random = unit_floats(take(rows.random_ids, kept))
        else:
            random = np.zeros(len(geometry), np.float32)
        columns = {name: take(rows.attribute(name), kept) for name in sorted(rows.wanted)}
        instances = self._share(
            Instances,
            transforms=rows.lend_transforms(kept),
            geometry=geometry,
            first_slot=first_slot,
            owner=owner,
            random=random,
            attributes=columns,
        )
        self._publish(
            moved if same_rows else None,
            geometries=list(numbers),
            instances=instances,
            objects=objects,
            materials=materials,
            slots=slots,
            world=palette.world,
            lights=self._placed_lights(rows),
            grids=_grids(rows, kept),
        )

    def reshape(
        self, rows: InstanceTable, meshes: list[StoredMesh], geometries: dict[StoredMesh, Geometry]
    ) -> bool:
        """Only these meshes have other geometries, or other parts. It looks at no others.

        False if a geometry cannot simply take the place of one other, and `build` must follow.
        """
        assert self.scene
        shown = self.scene.geometries
        for mesh in meshes:
            if not (parts := rows.parts_of(mesh)):
                continue
            new, numbers = geometries.get(mesh), self._of_part[parts]
            number = int(numbers[0])
            if new is None or number < 0 or (numbers != number).any():
                return False
            if new is (old := shown[number]):
                continue
            is_alike = new.slot_count <= old.slot_count and new.problems == old.problems
            is_alone = self._part_counts[number] == len(parts) and new not in self._numbers
            if not (is_alike and is_alone and new.triangle_count):
                return False
            shown = shown.copy() if shown is self.scene.geometries else shown
            shown[number], self._numbers[new] = new, self._numbers.pop(old)
        if shown is not self.scene.geometries:
            self._publish(NO_ROWS, geometries=shown)
        return True

    def move(self, rows: InstanceTable) -> None:
        """Only transforms changed, and the same rows are drawn."""
        assert self.scene
        transforms = rows.lend_transforms(self.kept)
        instances = self._held["Instances"] = replace(self.scene.instances, transforms=transforms)
        self._publish(
            self._moved_instances(rows), instances=instances, lights=self._placed_lights(rows)
        )

    def _moved_instances(self, rows: InstanceTable) -> Rows | None:
        moved, kept = rows.take_moved(), self.kept
        if moved is None:
            return None
        if isinstance(kept, slice):
            return moved[: moved.searchsorted(int(kept.stop))]
        places = kept.searchsorted(moved)
        drawn: Rows = places[kept.take(places, mode="clip") == moved]
        return drawn

    def _publish(self, moved: Rows | None, **fields: Any) -> None:
        old, new = self.scene, self._share(Scene, **fields)
        if old is not None and new is not old:
            changed = ChangedRows(moved, replaced_rows(old.geometries, new.geometries))
            new = self._held["Scene"] = new.following(old, changed)
        self.scene = new

    def _share[T](self, kind: type[T], **fields: Any) -> T:
        """A `kind` whose fields are the last one's where equal, or the last one itself."""
        old: Any = self._held.get(kind.__name__)
        if old is None:
            new = kind(**fields)
        else:
            changed = {name: it for name, it in fields.items() if not same(getattr(old, name), it)}
            new = replace(old, **changed) if changed else old
        self._held[kind.__name__] = new
        return new

    def _slots(
        self, rows: InstanceTable, longest: int
    ) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
        """Where each part's run starts, and the runs."""
        runs = [part.materials for part in rows.parts]
        distinct = list(dict.fromkeys(runs))
        keys = [key for run in distinct for key in run]
        self._material_keys = list(dict.fromkeys(keys))
        numbers = {key: number for number, key in enumerate(self._material_keys)}
        starts = dict(zip(distinct, accumulate(map(len, distinct), initial=0), strict=False))
        # While a mesh is rebuilt, its old geometry may have more slots than its run.
        slots = [numbers[key] for key in keys + keys[-1:] * longest]
        return np.array([starts[run] for run in runs], np.uint32), np.array(slots, np.uint32)

    def _objects(self, rows: InstanceTable, owners: Owners, links: dict[str, Any]) -> Objects:
        roots = rows.roots
        colors = np.frombuffer(b"".join([root.color for root in roots]), np.float32).reshape(-1, 4)
        flags = np.array([root.flags for root in roots], np.uint32)
        flags = flags.take(owners.root) & (owners.flags | HOLDOUT | SHADOW_CATCHER)
        flags |= owners.flags & SHADOW_CATCHER
        uids = rows.uids.take(owners.root)
        self.owner_uids = self.owner_uids if same(self.owner_uids, uids) else uids
        return self._share(
            Objects,
            names=[roots[index].name for index in owners.root.tolist()],
            colors=colors.take(owners.root, axis=0),
            pass_indices=owners.pass_indices,
            flags=np.where(
                owners.flags & VOLUME_BOX, (flags & ALL_RAYS) << VOLUME_RAYS_SHIFT, flags
            ),
            point_growths=_point_growths(rows, owners),
            **links,
        )

    def _placed_lights(self, rows: InstanceTable) -> list[Light]:
        placed, lights = {}, []
        for light, transform in zip(self._unplaced, rows.transforms[self._light_rows], strict=True):
            key = (light, transform.tobytes())
            placed[key] = self._lights.get(key) or replace(
                light, to_world=np.vstack([transform, (0.0, 0.0, 0.0, 1.0)])
            )
            lights.append(placed[key])
        self._lights = placed
        return lights + self._suns[1]


def _grids(rows: InstanceTable, kept: NDArray[np.intp] | slice) -> dict[int, Grids]:
    of_parts = {number: part.grids for number, part in enumerate(rows.parts) if part.grids}
    if not of_parts:
        return {}
    parts = take(rows.part, kept)
    return {
        row: of_parts[parts[row]] for row in np.flatnonzero(np.isin(parts, [*of_parts])).tolist()
    }


def _point_growths(rows: InstanceTable, owners: Owners) -> NDArray[np.float32] | None:
    """Clouds that share an owner get the largest of their point sizes."""
    if all(part.point_size == 1 for part in rows.parts):
        return None
    sizes = np.array([part.point_size for part in rows.parts], np.float32).take(rows.part)
    largest = np.zeros(len(owners.root), np.float32)
    np.maximum.at(largest, owners.of_row[sizes != 1], sizes[sizes != 1])
    return np.where(largest > 0, largest - 1, largest)


def _chosen(mask: NDArray[np.bool_]) -> NDArray[np.intp] | slice:
    count = np.count_nonzero(mask)
    return slice(count) if mask[:count].all() else np.flatnonzero(mask)
