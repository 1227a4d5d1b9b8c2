"""Where each kind of instancer puts its copies."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ..arrays import Floats, read, read_attribute, uid
from ..hashes import hash_pairs, unit_floats
from ..materials.nodes.input_nodes import PARTICLE_INFO
from .assemblies import Placement
from .object_settings import is_hidden, read_values
from .random_ids import Words
from .transforms import from_columns

_PARTICLE_BITS = 26


def bulk_placement(cloud: bpy.types.PointCloud) -> Placement:
    """From `instances_pointcloud()`. Its attributes can be read only while the cloud lives."""
    stored = cloud.attributes
    choice = read(stored[".reference_index"].data, "value", np.int32).astype(np.intp)
    matrices = read(stored["instance_transform"].data, "value", np.float32, 16)
    ids = partial(np.arange, len(choice), dtype=np.uint32)
    if (given := stored.get("id")) and given.data_type == "INT":
        ids = partial(np.asarray, read(given.data, "value", np.int32).view(np.uint32))

    def attribute(name: str) -> Floats | None:
        values = read_attribute(stored.get(name.partition(":")[2]))
        if values is None:
            return None
        colors = np.zeros((len(values), 4), np.float32)
        colors[:, 3] = 1
        colors[:, : 3 if values.shape[1] == 1 else values.shape[1]] = np.nan_to_num(values)
        return colors

    return Placement(choice, from_columns(matrices), ids, attribute=attribute)


def are_particles(ob: bpy.types.Object, references: list[object]) -> bool:
    """An emitter that also has instances from Geometry Nodes gives those instead."""
    instanced = set()
    for system in ob.particle_systems:
        settings = system.settings
        if settings.render_type == "OBJECT":
            instanced.add(uid(settings.instance_object))
        elif settings.render_type == "COLLECTION" and settings.instance_collection:
            instanced.update(map(uid, settings.instance_collection.all_objects))
    return all(isinstance(it, bpy.types.Object) and uid(it) in instanced for it in references)


def particle_placements(
    ob: bpy.types.Object, bulk: Placement, frame: float
) -> Iterator[tuple[int, Placement]]:
    """Splits an emitter's instances by particle system."""
    assert bulk.ids and bulk.choice is not None and bulk.transforms is not None
    # Blender packs the system under the particle's number, of which only six bits fit.
    packed = bulk.ids()
    for number, system in enumerate(ob.particle_systems):
        rows = np.flatnonzero(packed % (1 << _PARTICLE_BITS) == number)
        if len(rows):
            particles = _particle_numbers(system, packed[rows] >> _PARTICLE_BITS)
            ids = partial(np.asarray, particles)
            attribute = partial(_particle_attribute, system, particles, frame)
            yield number, Placement(bulk.choice[rows], bulk.transforms[rows], ids, False, attribute)


def _particle_numbers(system: bpy.types.ParticleSystem, low_bits: Words) -> Words:
    settings = system.settings
    if settings.type == "EMITTER":
        states = bpy.types.Particle.bl_rna.properties["alive_state"].enum_items
        unseen = ["UNBORN"] * (not settings.show_unborn) + ["DEAD"] * (not settings.use_dead)
        state = read(system.particles, "alive_state", np.int32)
        shown = np.flatnonzero(~np.isin(state, [states[name].value for name in unseen]))
        if np.array_equal(shown % 64, low_bits):
            return shown.astype(np.uint32)
    # Numbers only grow, so this is right unless 64 particles in a row are missing.
    first = np.uint32(len(system.particles) if system.child_particles else 0)
    first *= np.uint32(not settings.use_parent_particles)
    return (np.diff(low_bits, prepend=first) % 64).cumsum(dtype=np.uint32) + first


def _particle_attribute(
    system: bpy.types.ParticleSystem, numbers: Words, frame: float, name: str
) -> Floats | None:
    if name.startswith(PARTICLE_INFO):
        return _particle_info(system.particles, numbers, frame, name.removeprefix(PARTICLE_INFO))
    color = read_values(frozenset([name]), system.settings).get(name)
    return None if color is None else np.tile(np.array(color, np.float32), (len(numbers), 1))


def _particle_info(particles: Any, numbers: Words, frame: float, output: str) -> Floats:
    """An output of the Particle Info node. As in Cycles, child particles have none: alpha is 0."""
    is_parent = numbers < len(particles)
    parents = numbers[is_parent]
    if output in ("Index", "Random"):
        values = parents if output == "Index" else unit_floats(hash_pairs(parents, 0))
    elif output == "Age":
        values = frame - read(particles, "birth_time", np.float32)[parents]
    else:
        field = output.lower().replace(" ", "_")
        width = (3,) * (output not in ("Lifetime", "Size"))
        values = read(particles, field, np.float32, *width)[parents]
    colors = np.zeros((len(numbers), 4), np.float32)
    colors[is_parent, :3] = values if values.ndim == 2 else values[:, None]
    colors[:, 3] = is_parent
    return colors


def shown_members(collection: bpy.types.Collection, final: bool) -> set[int]:
    """The objects that an instance of the collection shows."""
    if is_hidden(collection, final):
        return set()
    shown = {uid(ob) for ob in collection.objects if not is_hidden(ob, final)}
    return shown.union(*(shown_members(child, final) for child in collection.children))


def enabled_collections(
    layer: bpy.types.LayerCollection, final: bool
) -> Iterator[bpy.types.Collection]:
    """Those that are neither excluded nor disabled. An excluded one's children may be included."""
    if not is_hidden(layer.collection, final):
        yield from () if layer.exclude else (layer.collection,)
        for child in layer.children:
            yield from enabled_collections(child, final)


def scene_layers(depsgraph: bpy.types.Depsgraph) -> Iterator[bpy.types.ViewLayer]:
    """The evaluated view layer, and that of each background scene."""
    yield depsgraph.view_layer_eval
    scene = depsgraph.scene_eval
    while scene := scene.background_set:
        yield scene.view_layers[0]


def scene_members(depsgraph: bpy.types.Depsgraph) -> set[int]:
    """The objects in enabled collections. The graph holds others too, but not their geometry."""
    members = set()
    for layer in scene_layers(depsgraph):
        root = layer.id_data.original.view_layers[layer.name].layer_collection
        for collection in enabled_collections(root, depsgraph.mode == "RENDER"):
            members.update(read(collection.objects, "session_uid", np.int32).tolist())
    return members


def is_stamped(ob: bpy.types.Object) -> bool:
    """Whether its parent copies it to vertices or faces, and so hides it."""
    return ob.parent is not None and ob.parent.instance_type in {"VERTS", "FACES"}


def stamp_placement(
    ob: bpy.types.Object, mesh: bpy.types.Mesh, child: bpy.types.Object
) -> Placement:
    """Copies of a child on vertices or faces, which Blender lists only for a child in the scene."""
    positions = read(mesh.attributes["position"].data, "vector", np.float32, 3)
    if ob.instance_type == "VERTS":
        centres, axes = positions, _vertex_axes(ob, mesh, child)
    else:
        centres, axes = (
            read(mesh.polygons, "center", np.float32, 3),
            _face_axes(ob, mesh, positions),
        )
    child_to_parent = ob.matrix_world.inverted_safe() @ child.matrix_world
    offsets = centres @ np.array(child_to_parent.inverted_safe())[:3, :3].T
    local = np.concatenate([axes, offsets[..., None]], axis=2)
    if ob.instance_type == "FACES":
        local[..., :3] = np.array(child.matrix_parent_inverse)[:3, :3] @ axes
    outer = np.array(child_to_parent)[:3]
    transforms = (outer[:, :3] @ local).astype(np.float32)
    transforms[..., 3] += outer[:, 3]
    count = len(transforms)
    ids = partial(np.arange, count, dtype=np.uint32)
    return Placement(np.zeros(count, np.intp), transforms, ids)


def _vertex_axes(ob: bpy.types.Object, mesh: bpy.types.Mesh, child: bpy.types.Object) -> Floats:
    track = child.track_axis.replace("POS_", "").replace("NEG_", "-")
    if not ob.use_instance_vertices_rotation or track[-1] == child.up_axis:
        return np.broadcast_to(np.eye(3, dtype=np.float32), (len(mesh.vertices), 3, 3))
    normals = read(mesh.vertex_normals, "vector", np.float32, 3)
    distinct, rows = np.unique(normals, axis=0, return_inverse=True)
    turns = [Vector(it).to_track_quat(track, child.up_axis).to_matrix() for it in distinct]
    return np.array(turns, np.float32).reshape(-1, 3, 3)[rows.ravel()]


def _face_axes(ob: bpy.types.Object, mesh: bpy.types.Mesh, positions: Floats) -> Floats:
    """z along the normal, and x along the first edge."""
    if not mesh.polygons:
        return np.zeros((0, 3, 3), np.float32)
    starts = read(mesh.polygons, "loop_start", np.uint32)
    vertices = read(mesh.attributes[".corner_vert"].data, "value", np.int32)
    z = read(mesh.polygon_normals, "vector", np.float32, 3)
    y = np.cross(z, positions[vertices[starts + 1]] - positions[vertices[starts]])
    y /= np.linalg.norm(y, axis=1, keepdims=True).clip(1e-30)
    axes = np.stack([np.cross(y, z), y, z], axis=2)
    if ob.use_instance_faces_scale:
        sizes = np.sqrt(read(mesh.polygons, "area", np.float32)) * ob.instance_faces_scale
        axes *= sizes[:, None, None]
    return axes
