"""Evaluated objects and collections as assemblies, by the rules of Blender's own instancing.

`Depsgraph.object_instances` would give the same rows, but one Python object at a time.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ....native_bridge.errors import LimitError
from ....native_bridge.geometry.files.linked import LinkedFile, cannot_read
from ....native_bridge.geometry.files.spans import UnreadableFileError
from ....native_bridge.geometry.model import Curves, Mesh, MeshContent, Source
from ....native_bridge.geometry.scheduling.mesh_store import StoredMesh, store
from ....native_bridge.scene.lights import Light
from ....native_bridge.scene.model import VOLUME_BOX
from ...ui.stand_ins import is_stand_in
from ..arrays import uid
from ..hashes import hash_pairs, unit_floats
from ..lights import export_light
from ..linked_files import Link
from ..materials.palette import DOTS, SPLATS, Needs, Palette
from ..meshes.deformation import Past, is_large
from ..meshes.displacement import ObjectInfo, displaced
from ..meshes.mesh_reader import InvalidMeshError, read_mesh
from ..points_and_hair.particle_hair import read_strands, strand_modifiers
from ..points_and_hair.reader import has_only_vertices, read_points_or_curves
from ..points_and_hair.splats import holds_splats, read_splats
from ..volume_objects import UnreadableVolumeError, read_volume
from . import instancers
from .assemblies import EMPTY, Assembly, Part, Placement, join, numbered, place
from .instancer_places import InstancerPlaces
from .object_cache import CachedObject, ObjectCache
from .object_settings import ObjectSettings, bare_mesh, is_hidden, read_object_settings, read_values
from .random_ids import hash_name
from .transforms import from_packed, packed

_GEOMETRY_TYPES = {
    "MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD", "VOLUME", "GREASEPENCIL",
}  # fmt: skip
# Each component of a geometry set, and the types of object that draw it without instancing it
_COMPONENTS = {
    "mesh": {"MESH"},
    "volume": {"VOLUME"},
    "curves": {"CURVE", "FONT", "CURVES"},
    "pointcloud": {"POINTCLOUD"},
    "grease_pencil": {"GREASEPENCIL"},
}
_BARE_VERTICES = (
    "has only vertices, which a lit render leaves out, as Cycles does. "
    "Give it a Mesh to Points node, or use the Solid view"
)

type _ComponentReader = Callable[
    [bpy.types.Object, int, CachedObject, Any, tuple[int, ...]], Assembly
]


class ObjectReader:
    """Lives for one update, while Blender's pointers stay what they are."""

    def __init__(
        self, depsgraph: bpy.types.Depsgraph, records: ObjectCache, palette: Palette
    ) -> None:
        self._depsgraph, self._records, self._palette = depsgraph, records, palette
        self._final = depsgraph.mode == "RENDER"
        self._places = InstancerPlaces(depsgraph)
        self._open: set[int] = set()
        self._in_collection: set[int] = set()  # what the collection being read shows
        self._linked: dict[tuple[int, Needs, object], StoredMesh] = {}
        self._files: dict[Path, MeshContent] = {}
        self._alike: dict[tuple[bpy.types.ID, ObjectSettings], CachedObject] = {}

    def object(self, ob: bpy.types.Object, key: int) -> CachedObject:
        if record := self._records.valid.get(key):
            return record
        if key in self._open:  # it instances itself
            return CachedObject()
        settings = read_object_settings(ob, self._palette, self._final)
        look = ob.data, settings
        record = None if ob.modifiers else self._alike.get(look)
        if record is None:
            record = self._read(ob, key, settings)
        elif record.name:
            record = self._alike[look] = record.renamed("", 0)
        self._records.enter(key, record)
        return record

    def _read(self, ob: bpy.types.Object, key: int, settings: ObjectSettings) -> CachedObject:
        self._open.add(key)
        record = CachedObject(ob.name, settings)
        kind = ob.type
        if kind == "LIGHT":
            record.uses, record.is_lamp = (uid(ob.data),), True
            light, record.problems = export_light(ob, self._palette.lamp)
            record.own = record.whole = self._part(ob, key, record, light, (), Needs(), None)
        elif kind in _GEOMETRY_TYPES:
            self._geometry(ob, key, record)
        else:
            if settings.link:
                record.own = record.whole = self._linked_file(ob, key, record, settings.link)
            shown = ob.instance_collection if ob.instance_type == "COLLECTION" else None
            if settings.instancing and shown and not is_stand_in(shown):
                instances = self._collection(shown, record)
                record.whole = instances if record.own is EMPTY else join(record.own, instances)
        if record.whole.wanted:
            record.values = read_values(record.whole.wanted, ob, ob.data)
        self._open.discard(key)
        return record

    def _linked_file(
        self, ob: bpy.types.Object, key: int, record: CachedObject, link: Link
    ) -> Assembly:
        try:
            content = self._files.get(link.path) or LinkedFile.content(link.path, link.attempt)
        except UnreadableFileError as error:
            record.problems += (cannot_read(link.path, error),)
            return EMPTY
        self._files[link.path], file, palette = content, content.mesh, self._palette
        assert isinstance(file, LinkedFile)
        material = self._depsgraph.view_layer_eval.material_override or ob.meshlet.material
        materials = tuple(palette.linked(look, material) for look in link.looks(file))
        record.uses += (*materials, link.coloring.material)
        record.problems += tuple(f"{file.path}: {text}" for text in file.problems)
        record.shapes.append(shape := store.shape(content, self._shown_before(key, record)))
        part = self._part(ob, key, record, shape, materials, palette.needs(materials), None)
        if file.origin == link.origin:
            return part
        return place([part], Placement(None, link.transform(file)))

    def _geometry(self, ob: bpy.types.Object, key: int, record: CachedObject) -> None:
        assert record.settings
        data, materials, instancing = ob.data, record.settings.materials, record.settings.instancing
        is_mesh = ob.type == "MESH"
        record.editing = is_mesh and data.is_editmode
        if is_mesh and not (ob.modifiers or instancing or record.editing):
            record.own = record.whole = self._mesh(ob, key, record, data, materials, linked=True)
            record.bare_mesh = bare_mesh(ob)
            if record.shapes and not (record.whole.wanted or record.in_world):
                self._alike[data, record.settings] = record
            return
        if record.editing:  # only to_mesh makes arrays of an edit mesh
            record.own = self._mesh(ob, key, record, ob.to_mesh(), materials)
            ob.to_mesh_clear()
        geometry = ob.evaluated_geometry()
        if is_mesh and not record.editing:
            record.own = self._mesh(ob, key, record, geometry.mesh, materials)
        stamps = is_mesh and ob.instance_type in {"VERTS", "FACES"}
        record.in_world |= bool(ob.particle_systems) or ob.instance_type != "NONE"
        if ob.type in ("CURVES", "POINTCLOUD"):
            own = geometry.curves if ob.type == "CURVES" else geometry.pointcloud
            record.own = self._points_or_curves(ob, key, record, own, materials)
        if ob.type == "VOLUME":
            record.own = self._volume(ob, key, record, geometry.volume, materials)
        instances = self._geometry_set(ob, key, record, geometry, nested=False)
        if instances is EMPTY and stamps and geometry.mesh:
            instances = self._stamps(ob, record, geometry.mesh)
        instancer = ob.is_instancer or instances is not EMPTY or bool(ob.particle_systems)
        if instancer and instancing and not instancing[2]:
            record.own = EMPTY
        for modifier in strand_modifiers(ob, self._final) if is_mesh else ():
            slot = min(modifier.particle_system.settings.material, len(materials))
            read = partial(read_strands, ob, modifier, final=self._final)
            strands = self._analytic_part(ob, key, record, read, materials[slot - 1 : slot], data)
            record.own = join(record.own, strands)
        record.whole = join(record.own, instances)

    def _geometry_set(
        self, ob: bpy.types.Object, key: int, record: CachedObject, geometry: Any, nested: bool
    ) -> Assembly:
        """All of a geometry set that Blender counts as instances."""
        present = [name for name in _COMPONENTS if getattr(geometry, name)]
        instanced = [name for name in present if nested or ob.type not in _COMPONENTS[name]]
        # Cycles draws no curves but a hair object's own.
        readers: dict[str, _ComponentReader] = {
            "mesh": self._mesh,
            "pointcloud": self._points_or_curves,
            "volume": self._volume,
        }
        components = EMPTY
        for number, name in enumerate(instanced):
            if name in readers:
                data = getattr(geometry, name)
                part = readers[name](ob, key, record, data, self._materials(ob, data))
                components = join(components, numbered(part, number))
        cloud = geometry.instances_pointcloud()
        if cloud is None or not cloud.points:
            return components
        references, bulk = geometry.instance_references(), instancers.bulk_placement(cloud)
        if not nested and instancers.are_particles(ob, references):
            children = [self._use(it, record).own for it in references]
            systems = instancers.particle_placements(
                ob, bulk, self._depsgraph.scene_eval.frame_current_final
            )
            return join(
                *[
                    numbered(place(children, self._places.given_to(it, ob.particle_systems[n])), n)
                    for n, it in systems
                ]
            )
        children = [self._reference(ob, key, record, it) for it in references]
        if not nested and ob.instance_type in {"VERTS", "FACES"}:
            bulk = self._places.given_to(bulk, ob)
        instances = place(children, bulk)
        if not nested and ob.type == "FONT" and ob.instance_type == "VERTS":
            return instances  # objects stand in for its letters
        return join(components, numbered(instances, len(instanced)) if instanced else instances)

    def _reference(
        self, ob: bpy.types.Object, key: int, record: CachedObject, target: Any
    ) -> Assembly:
        if isinstance(target, bpy.types.GeometrySet):
            return self._geometry_set(ob, key, record, target, nested=True)
        if isinstance(target, bpy.types.Collection):
            return self._collection(target, record, from_nodes=True)
        return EMPTY if target is None else self._instance(target, record)

    def _instance(self, ob: bpy.types.Object, user: CachedObject) -> Assembly:
        record = self._use(ob, user)
        if ob.type == "META":  # its balls have merged into the scene's
            return EMPTY
        return record.own if is_hidden(ob, self._final) else record.whole

    def _use(self, ob: bpy.types.Object, user: CachedObject) -> CachedObject:
        key = uid(ob)
        user.uses += (key,)
        record = self.object(ob, key)
        if record.shapes and not record.name:  # an instance has no root to take its name from
            record = record.renamed(ob.name, key)
            self._records.enter(key, record)
        return record

    def _collection(
        self, collection: bpy.types.Collection, user: CachedObject, from_nodes: bool = False
    ) -> Assembly:
        # Geometry Nodes numbers the members in its own way, so that is a record of its own.
        key = -uid(collection) if from_nodes else uid(collection)
        user.uses += (key,)
        if record := self._records.valid.get(key):
            return record.whole
        members = list(collection.all_objects)
        keys = [uid(ob) for ob in members]
        shown = instancers.shown_members(collection, self._final)
        numbers = [number for number, member in enumerate(keys) if member in shown]
        objects = [members[number] for number in numbers]
        outer, self._in_collection = self._in_collection, shown
        children = [
            EMPTY if instancers.is_stamped(ob) else self._instance(ob, CachedObject())
            for ob in objects
        ]
        self._in_collection = outer
        transforms = from_packed([packed(ob.matrix_world) for ob in objects])
        transforms[..., 3] -= collection.instance_offset
        ids = np.array(range(0, 2 * len(numbers), 2) if from_nodes else numbers, np.uint32)
        placement = Placement(None, transforms, partial(np.asarray, ids), from_nodes)
        uses = (uid(collection), *map(uid, collection.children_recursive), *keys)
        record = CachedObject(whole=place(children, placement), uses=uses)
        self._records.enter(key, record)
        return record.whole

    def _stamps(self, ob: bpy.types.Object, record: CachedObject, mesh: bpy.types.Mesh) -> Assembly:
        placed, beside = [], () if uid(ob) in self._in_scene else self._in_collection
        for original in ob.original.children_recursive:
            child, key = original.evaluated_get(self._depsgraph), uid(original)
            if (key in self._in_scene or key in beside) and not is_hidden(child, self._final):
                placement = self._places.given_to(instancers.stamp_placement(ob, mesh, child), ob)
                placed.append(place([self._instance(child, record)], placement))
        return join(*placed)

    @cached_property
    def _in_scene(self) -> set[int]:
        return instancers.scene_members(self._depsgraph)

    def _materials(self, ob: bpy.types.Object, data: bpy.types.Mesh) -> tuple[int, ...]:
        """An instanced mesh has its own materials, but those linked to the object win."""
        materials = dict(enumerate(data.materials))
        for index, slot in enumerate(ob.original.material_slots):
            if slot.link == "OBJECT" and slot.material:
                materials[index] = slot.material.evaluated_get(self._depsgraph)
        count = max(materials, default=-1) + 1
        return tuple(self._palette.key(materials.get(index)) for index in range(count))

    def _mesh(
        self,
        ob: bpy.types.Object,
        key: int,
        record: CachedObject,
        data: bpy.types.Mesh | None,
        materials: tuple[int, ...],
        linked: bool = False,
    ) -> Assembly:
        if data is not None and has_only_vertices(data) and not ob.is_instancer:
            record.uses += (dots := self._palette.built_in(DOTS),)
            shown = data if self._palette.shows_vertices else None
            if "f_dc_0" in data.attributes:
                record.problems += ("holds splats as bare vertices. Link its file to draw them",)
            elif shown is None:
                record.problems += (_BARE_VERTICES,)
            return self._points_or_curves(
                ob, key, record, shown, materials if any(materials) else (dots,)
            )
        if data is None or not data.polygons:
            return EMPTY
        materials = materials or (self._palette.key(None),)
        record.uses += materials
        needs = self._palette.needs(materials)
        if any(it.follows_object for it in needs.displacements):
            record.in_world, linked = True, False
        # A geometry set's mesh is a passing copy, whose address may come up again.
        address = (data.as_pointer(), needs, materials if needs.displacements else len(materials))
        shape = self._linked.get(address) if linked else None
        if shape is None:
            owner = ob
            if data.is_editmode:  # reading it takes the help of a mesh object
                record.editing, active = True, self._depsgraph.view_layer_eval.objects.active
                owner = ob if ob.type == "MESH" else active or ob
            stale = self._records.stale.get(key)
            before = self._shown_before(key, record)
            if record.mesh_state is None and is_large(data):
                record.mesh_state = self._records.mesh_edits.state(ob, self._depsgraph)
            past = Past(
                before.content if before else None,
                stale.mesh_state if stale else None,
                record.mesh_state,
            )
            try:
                content = read_mesh(data, owner, needs, len(materials), past)
            except InvalidMeshError as error:
                record.problems += (str(error),)
                return EMPTY
            if needs.displacements:
                mesh = content.mesh
                assert isinstance(mesh, Mesh)
                content = content._replace(mesh=self._displaced(ob, record, mesh, data, materials))
            shape = store.shape(content, before)
            if linked:
                self._linked[address] = shape
        record.shapes.append(shape)
        return self._part(ob, key, record, shape, materials, needs, data)

    def _shown_before(self, key: int, record: CachedObject) -> StoredMesh | None:
        """What the object last showed in place of its next shape."""
        stale = self._records.stale.get(key)
        return next(iter(stale.shapes[len(record.shapes) :]), None) if stale else None

    def _points_or_curves(
        self, ob: bpy.types.Object, key: int, record: CachedObject, data: Any, keys: tuple[int, ...]
    ) -> Assembly:
        """As in Cycles, all have the first material."""
        if data is None:
            return EMPTY
        read = partial(read_splats if holds_splats(data) else read_points_or_curves, data)
        keys = (self._palette.built_in(SPLATS),) if holds_splats(data) else keys
        return self._analytic_part(ob, key, record, read, keys[:1], data)

    def _analytic_part(
        self,
        ob: bpy.types.Object,
        key: int,
        record: CachedObject,
        read: Callable[[frozenset[str]], Source | None],
        materials: tuple[int, ...],
        data: Any,
    ) -> Assembly:
        materials = materials or (self._palette.key(None),)
        record.uses += materials
        needs = self._palette.needs(materials)
        if (source := read(needs.attributes)) is None:
            return EMPTY
        if isinstance(source, Curves) and needs.strand_width != 1:
            source = replace(source, radii=source.radii * needs.strand_width)
        if self._palette.materials[materials[0]].volume:
            record.problems += ("has a volume shader on points or hair, which is not drawn",)
        content = MeshContent(source, hash((type(source), len(source.positions))))
        record.shapes.append(shape := store.shape(content, self._shown_before(key, record)))
        return self._part(ob, key, record, shape, materials, needs, data)

    def _volume(
        self, ob: bpy.types.Object, key: int, record: CachedObject, data: Any, keys: tuple[int, ...]
    ) -> Assembly:
        materials = keys[:1] or (self._palette.key(None),)
        record.uses += materials
        needs = self._palette.needs(materials)
        if data is None or self._palette.is_solid:
            return EMPTY
        try:
            read = read_volume(data, needs.grids, ob.type != "VOLUME" or bool(ob.modifiers))
        except UnreadableVolumeError as error:
            record.problems += (str(error),)
            return EMPTY
        if read is None:
            return EMPTY
        box, grids = read
        record.shapes.append(shape := store.shape(MeshContent(box, 0), None))
        (part,) = self._part(ob, key, record, shape, materials, needs, data).parts
        part = part._replace(flags=part.flags | VOLUME_BOX, grids=grids)
        return Assembly.of(part, needs.instance_attributes)

    def _displaced(
        self,
        ob: bpy.types.Object,
        record: CachedObject,
        mesh: Mesh,
        data: bpy.types.Mesh,
        keys: tuple[int, ...],
    ) -> Mesh:
        random = unit_floats(hash_pairs(np.array([hash_name(ob.name)], np.uint32), 0)).item()
        values = read_values(self._palette.needs(keys).instance_attributes, ob, data)
        info = ObjectInfo(ob.matrix_world, ob.pass_index, random, values)
        try:
            return displaced(mesh, data, [self._palette.materials[key] for key in keys], info)
        except LimitError as error:
            record.problems += (f"is not displaced, as {error}",)
            return mesh

    def _part(
        self,
        ob: bpy.types.Object,
        key: int,
        record: CachedObject,
        content: StoredMesh | Light,
        materials: tuple[int, ...],
        needs: Needs,
        data: bpy.types.Mesh | None,
    ) -> Assembly:
        assert record.settings
        pass_index, flags = record.settings[:2]
        values = read_values(needs.instance_attributes, ob, data)
        part = Part(
            content,
            materials,
            record.name,
            key,
            pass_index,
            flags,
            values,
            record.settings.point_size,
        )
        return Assembly.of(part, needs.instance_attributes)
