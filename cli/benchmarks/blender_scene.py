"""A benchmark's scene as Blender data, with z up and the camera looking along +y."""

import bpy
import numpy as np
from mathutils import Matrix
from numpy.typing import ArrayLike, NDArray

from ...native_bridge.errors import MeshletError
from ...native_bridge.geometry.model import Curves, Mesh, PointCloud, Splats
from ...native_bridge.scene.camera import Camera
from ..camera_and_lights import add_object
from .scenes import SUN_POWER, Benchmark

_Z_UP = np.eye(4)[[0, 2, 1, 3]]
_UNMIRRORED = np.diag([-1.0, 1.0, 1.0, 1.0])  # swapping two axes mirrors the camera


def link(name: str, data: bpy.types.ID) -> bpy.types.Object:
    return add_object(bpy.context.scene, data, name)


def _make_points_or_curves(name: str, source: PointCloud | Curves) -> bpy.types.ID:
    if isinstance(source, PointCloud):
        data = bpy.data.pointclouds.new(name)
        data.resize(len(source.positions))
    else:
        data = bpy.data.hair_curves.new(name)
        data.add_curves(np.diff(source.starts).tolist())
    data.attributes["position"].data.foreach_set("vector", source.positions.ravel())
    radii = np.full(len(source.positions), source.radii, np.float32)
    data.attributes.new("radius", "FLOAT", "POINT").data.foreach_set("value", radii)
    return data


def make_mesh(name: str, source: Mesh | PointCloud | Curves) -> bpy.types.ID:
    if not isinstance(source, Mesh):
        return _make_points_or_curves(name, source)
    return make_faces(name, source.positions, source.triangles)


def make_faces(name: str, positions: ArrayLike, faces: ArrayLike) -> bpy.types.Mesh:
    """`faces` has a row of vertices for each, so all have the same number of corners."""
    points, rows = np.asarray(positions, np.float32), np.asarray(faces, np.int32)
    mesh = bpy.data.meshes.new(name)
    mesh.vertices.add(points.size // 3)
    mesh.loops.add(rows.size)
    mesh.polygons.add(len(rows))
    mesh.attributes["position"].data.foreach_set("vector", points.ravel())
    mesh.attributes[".corner_vert"].data.foreach_set("value", rows.ravel())
    mesh.polygons.foreach_set("loop_start", np.arange(0, rows.size, rows.shape[1], dtype=np.int32))
    mesh.update()
    return mesh


def add_instancer(name: str, source: bpy.types.Object, points: ArrayLike) -> bpy.types.Object:
    """Geometry Nodes instances of an object, which is itself hidden."""
    made = link(name, bpy.data.meshes.new(name))
    positions = np.asarray(points, np.float32)
    made.data.vertices.add(len(positions))
    made.data.vertices.foreach_set("co", positions.ravel())
    tree = bpy.data.node_groups.new(name, "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = "NodeGroupInput GeometryNodeObjectInfo GeometryNodeInstanceOnPoints NodeGroupOutput"
    start, info, scatter, end = map(tree.nodes.new, kinds.split())
    info.inputs["Object"].default_value, info.transform_space = source, "RELATIVE"
    tree.links.new(start.outputs[0], scatter.inputs["Points"])
    tree.links.new(info.outputs["Geometry"], scatter.inputs["Instance"])
    tree.links.new(scatter.outputs[0], end.inputs[0])
    made.modifiers.new("Scatter", "NODES").node_group = tree
    source.hide_viewport = source.hide_render = True
    return made


def clear() -> None:
    """Leaves only a sun."""
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.meshes])
    sun = link("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.rotation_euler = SUN_POWER, (0.9, 0.0, 0.5)


def places(benchmark: Benchmark) -> NDArray[np.float64]:
    return benchmark.offsets()[:, [0, 2, 1]]


def build(benchmark: Benchmark) -> None:
    """Replaces the scene's objects. Materials are left out."""
    clear()
    if isinstance(source := benchmark.mesh(), Splats):
        raise MeshletError("The splats scene runs only without Blender, in the speed suite.")
    made = link(benchmark.name, make_mesh(benchmark.name, source))
    offsets = places(benchmark)
    if len(offsets) > 1:
        add_instancer("Copies", made, offsets)
    else:
        made.location = offsets[0]
    bpy.context.view_layer.update()


def add_camera(benchmark: Benchmark, size: tuple[int, int]) -> None:
    scene, view = bpy.context.scene, benchmark.camera(0, size)
    scene.render.resolution_x, scene.render.resolution_y = size
    scene.camera = link("Camera", bpy.data.cameras.new("Camera"))
    lens = scene.camera.data
    lens.sensor_fit, lens.lens = "HORIZONTAL", lens.sensor_width / (2 * view.window[1])
    lens.clip_start, lens.clip_end = view.near, view.far
    place_camera(view)


def place_camera(view: Camera) -> None:
    bpy.context.scene.camera.matrix_world = Matrix((_Z_UP @ view.to_world @ _UNMIRRORED).tolist())
