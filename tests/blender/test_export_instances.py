"""Our own walk of every kind of instancer, against Blender's list of instances."""

import bpy
import numpy as np
import pytest
import support
from export_support import (
    Nodes,
    add_collection,
    add_fan,
    add_instancer,
    exported,
    in_render,
    in_viewport,
)

from meshlet_renderer.addon.export.instances import assemblies
from meshlet_renderer.native_bridge.errors import LimitError

ASKEW = {"location": (1, -2, 0.5), "rotation_euler": (0.3, 0.2, 1.0), "scale": (1.5, 0.7, -1.2)}
SCENES = []
case = SCENES.append


def random_material(name="Random"):
    material = support.showing("ShaderNodeObjectInfo", "Random")
    material.name = name
    return material


def props(name="Props"):
    collection = add_collection(name)
    collection.instance_offset = (0.5, 0.25, 0)
    add_fan(5, random_material("Five"), collection=collection, **ASKEW)
    add_fan(6, name="Hidden", collection=collection, hide_render=True)
    add_fan(7, name="Unseen", collection=collection, hide_viewport=True)
    add_fan(8, random_material("Eight"), collection=add_collection("Inner", collection))
    unlisted = add_collection("Off", collection)
    add_fan(9, collection=unlisted)
    unlisted.hide_render = True
    return collection


def text(**placement):
    return support.add_object("Text", bpy.data.curves.new("Text", "FONT"), **placement)


def stamper(kind, collection=None, **properties):
    parent = support.add_primitive("ico_sphere", subdivisions=1)
    if collection:
        bpy.context.scene.collection.objects.unlink(parent)
        collection.objects.link(parent)
    for key, value in {"instance_type": kind, **ASKEW, **properties}.items():
        setattr(parent, key, value)
    add_fan(5, name="Leaf", collection=collection, parent=parent, **ASKEW)
    return parent


def emitter(ob=None, **values):
    ob = ob or support.add_plane(name="Emitter", **ASKEW)
    settings = ob.modifiers.new("Particles", "PARTICLE_SYSTEM").particle_system.settings
    for key, value in {"count": 150, "frame_end": 1, **values}.items():
        setattr(settings, key, value)
    return ob


@case
def linked_duplicates():
    first = add_fan(5, random_material(), name="Été")
    support.add_object("Second", first.data, **ASKEW)


@case
def text_curve_surface_and_metaballs():
    text(**ASKEW)
    bpy.ops.curve.primitive_bezier_circle_add()
    bpy.context.object.data.bevel_depth = 0.1
    bpy.ops.curve.primitive_bezier_curve_add()
    bpy.ops.surface.primitive_nurbs_surface_sphere_add()
    bpy.ops.object.metaball_add()
    bpy.ops.object.metaball_add(location=(1, 0, 0))


@case
def collections():
    collection = props()
    text(collection=collection)
    support.add_object(
        "Ball", bpy.data.metaballs.new("Ball"), collection=collection
    ).data.elements.new()
    add_instancer(collection, **ASKEW)
    add_instancer(collection, show_instancer_for_render=False, show_instancer_for_viewport=False)
    add_instancer(collection, hide_render=True, show_instancer_for_render=False)
    add_instancer(collection, show_instancer_for_viewport=False).hide_set(True)
    add_instancer(add_collection("Empty"))
    add_instancer(None)


@case
def nested_collections():
    inner, outer = props(), add_collection("Outer")
    add_instancer(inner, within=outer, **ASKEW)
    add_instancer(inner, within=outer)
    add_fan(12, collection=outer)
    add_instancer(outer, **ASKEW)


@case
def vertices():
    stamper("VERTS", use_instance_vertices_rotation=True)
    stamper("VERTS", show_instancer_for_render=False, show_instancer_for_viewport=False)


@case
def faces():
    parent = stamper("FACES", use_instance_faces_scale=True)
    add_instancer(props(), parent=parent)


@case
def vertices_and_faces_in_a_collection():
    collection = add_collection("Trees")
    stamper("VERTS", collection, use_instance_vertices_rotation=True)
    stamper("VERTS", collection, show_instancer_for_render=False)
    stamper("FACES", collection, use_instance_faces_scale=True, instance_faces_scale=0.5)
    add_instancer(collection, **ASKEW)


@case
def particles():
    ob = emitter(render_type="OBJECT", instance_object=add_fan(5, random_material()))
    emitter(ob, type="HAIR", render_type="COLLECTION", instance_collection=props())
    ob.show_instancer_for_render = False


@case
def particles_that_die():
    emitter(render_type="OBJECT", instance_object=add_fan(5), count=400, frame_end=8, lifetime=2)
    for frame in range(1, 7):
        bpy.context.scene.frame_set(frame)


@case
def child_particles_of_a_whole_collection():
    emitter(
        type="HAIR",
        count=10,
        child_type="SIMPLE",
        child_percent=8,
        rendered_child_count=9,
        render_type="COLLECTION",
        instance_collection=props(),
        use_whole_collection=True,
    )


@case
def particles_of_instancers():
    collection = add_collection("Sources")
    text(collection=collection)
    add_instancer(props(), within=collection)
    nodes = Nodes(add_fan(5, collection=collection))
    nodes.output(nodes.input, nodes.scatter(nodes.MeshCube()))
    emitter(count=6, render_type="COLLECTION", instance_collection=collection)


@case
def particles_in_a_collection():
    collection = add_collection("Lawn")
    lawn = support.add_plane(collection=collection, **ASKEW)
    emitter(lawn, type="HAIR", count=20, render_type="OBJECT", instance_object=add_fan(5))
    add_instancer(collection, **ASKEW)


@case
def nodes_with_meshes():
    nodes = Nodes(add_fan(5, random_material("Own"), **ASKEW))
    cube = nodes.SetMaterial(Geometry=nodes.MeshCube(), Material=random_material("Cube"))
    turn = nodes.RandomValue(data_type="FLOAT_VECTOR")
    nodes.output(nodes.input, nodes.scatter(cube, Rotation=turn), nodes.scatter(nodes.MeshCone()))


@case
def nodes_with_ids():
    nodes = Nodes(support.add_plane(random_material()))
    points = nodes.DistributePointsOnFaces(Mesh=nodes.input)
    nodes.output(nodes.InstanceOnPoints(Points=points, Instance=nodes.input))


@case
def nested_nodes():
    nodes = Nodes(add_fan(5, random_material(), **ASKEW))
    inner = nodes.scatter(nodes.input, 2, Scale=(0.5, 0.4, 0.3))
    mixed = nodes.JoinGeometry(Geometry=[inner, nodes.MeshCube(), nodes.CurvePrimitiveCircle()])
    nodes.output(nodes.scatter(mixed), nodes.scatter(inner), nodes.CurvePrimitiveLine())


@case
def nodes_with_objects_and_collections():
    collection = props()
    tree = Nodes(add_fan(11, name="Tree", collection=collection, **ASKEW))
    tree.output(tree.input, tree.scatter(tree.MeshCube(), 2))
    nodes = Nodes(add_fan(5, **ASKEW))
    sources = [
        nodes.CollectionInfo(Collection=collection),
        nodes.CollectionInfo(Collection=collection, Separate_Children=True),
        *(
            nodes.ObjectInfo("Geometry", Object=ob, As_Instance=True)
            for ob in (bpy.data.objects["Tree"], text(), add_instancer(props("More")))
        ),
    ]
    nodes.output(*[nodes.scatter(source, 2) for source in sources])


@case
def nodes_with_hidden_objects():
    hidden = {"hide_render": True, "hide_viewport": True}
    tree = add_fan(11, random_material(), name="Tree", **hidden)
    branches = Nodes(tree)
    branches.output(branches.input, branches.scatter(branches.MeshCube(), 2))
    nodes = Nodes(add_fan(5))
    nodes.output(nodes.scatter(nodes.ObjectInfo("Geometry", Object=tree, As_Instance=True)))


@case
def nodes_on_text_and_in_a_collection():
    collection = add_collection("Signs")
    nodes = Nodes(text(collection=collection, **ASKEW))
    nodes.output(nodes.MeshCone(), nodes.scatter(nodes.MeshCube(), 2))
    add_instancer(collection, **ASKEW)


@case
def nodes_with_object_materials():
    ob = add_fan(5, random_material("Data"))
    ob.material_slots[0].link = "OBJECT"
    ob.material_slots[0].material = random_material("Object")
    nodes = Nodes(ob)
    nodes.output(nodes.input, nodes.scatter(nodes.input), nodes.scatter(nodes.MeshCube()))


@case
def instanced_lights():
    collection = add_collection("Lamps")
    lamp = support.add_object("Lamp", bpy.data.lights.new("Lamp", "SPOT"), collection=collection)
    lamp.location = (1, 2, 3)
    add_instancer(collection, **ASKEW)
    nodes = Nodes(add_fan(5))
    nodes.output(nodes.scatter(nodes.ObjectInfo("Geometry", Object=lamp, As_Instance=True)))


@case
def background_set():
    backdrop = bpy.data.scenes.new("Backdrop")
    add_fan(6, collection=backdrop.collection)
    add_instancer(props(), within=backdrop.collection, show_instancer_for_render=False)
    bpy.context.scene.background_set = backdrop


@case
def excluded_and_hidden_collections():
    root = bpy.context.scene.collection
    for sides, name in enumerate(("Excluded", "NoRender", "NoViewport", "Shown"), start=5):
        collection = add_collection(name, root)
        add_fan(sides, collection=collection)
        add_instancer(
            props(),
            within=collection,
            show_instancer_for_render=False,
            show_instancer_for_viewport=False,
        )
    bpy.context.view_layer.layer_collection.children["Excluded"].exclude = True
    root.children["NoRender"].hide_render = True
    root.children["NoViewport"].hide_viewport = True


@case
def disabled_instancers_that_stay_in_the_graph():
    off = add_collection("Off", bpy.context.scene.collection)
    unseen = {"show_instancer_for_render": False, "show_instancer_for_viewport": False}
    nodes = Nodes(scatterer := add_fan(5, collection=off, **unseen))
    nodes.output(nodes.scatter(nodes.input, 2))
    for ob in scatterer, add_instancer(props(), within=off, **unseen):
        ob.keyframe_insert("hide_render")
        ob.keyframe_insert("hide_viewport")
    off.hide_render = off.hide_viewport = True
    add_fan(6)


@case
def disabled_children_that_stay_in_the_graph():
    off, trees = add_collection("Off", bpy.context.scene.collection), add_collection("Trees")
    add_instancer(trees)
    follower = support.add_object("Follower")
    for parent in stamper("VERTS"), stamper("FACES", trees):
        plain, modified = (add_fan(sides, collection=off, parent=parent) for sides in (6, 7))
        modified.modifiers.new("Array", "ARRAY")
        for child in plain, modified:
            follower.constraints.new("COPY_LOCATION").target = child
    off.hide_render = off.hide_viewport = True


@case
def linked_duplicates_that_are_instanced_too():
    mesh, kit = (
        add_fan(5, random_material()).data,
        add_collection("Kit", bpy.context.scene.collection),
    )
    for number in range(6):
        support.add_object("Copy", mesh, (number + 1, 0, 0), kit if number % 2 else None)
    add_instancer(kit, location=(0, 3, 0))


def listed_by_blender(depsgraph):
    meshes, lights = [], []
    for instance in depsgraph.object_instances:
        ob, matrix = instance.object, np.array(instance.matrix_world)[:3]
        if ob.type == "LIGHT":
            lights.append(matrix)
        elif ob.type == "MESH" and instance.show_self and ob.data.polygons:
            material = ob.material_slots[0].material if ob.material_slots else None
            owner = instance.parent if instance.is_instance else ob
            kind = (owner.name, len(ob.data.loop_triangles), getattr(material, "name", "Default"))
            random = instance.random_id % 2**32 / 0xFFFFFFFF if instance.is_instance else None
            meshes.append((kind, matrix, random))
    return meshes, lights


def compare(depsgraph):
    meshes, lights = listed_by_blender(depsgraph)
    scene = exported(depsgraph)
    rows = scene.instances
    kinds = [
        (
            scene.objects.names[rows.owner[row]],
            scene.geometries[rows.geometry[row]].triangle_count,
            scene.materials[scene.slots[rows.first_slot[row]]].name,
        )
        for row in range(len(rows))
    ]
    assert sorted(kinds) == sorted(kind for kind, _, _ in meshes)
    free = np.ones(len(rows), bool)
    for kind, matrix, random in meshes:
        found = free & [each == kind for each in kinds]
        found &= np.abs(rows.transforms - matrix).max(axis=(1, 2)) < 1e-3
        assert found.any(), f"{kind} is misplaced"
        if random is not None:
            found &= np.abs(rows.random - random) < 1e-6
            assert found.any(), f"{kind} has another random number"
        free[found.argmax()] = False
    assert len(scene.lights) == len(lights)
    for matrix in lights:
        assert any(np.allclose(light.to_world[:3], matrix, atol=1e-4) for light in scene.lights)
    return len(meshes) + len(lights)


@pytest.mark.parametrize("graph", [in_render, in_viewport])
@pytest.mark.parametrize("build", SCENES)
def test_instances_are_those_that_blender_lists(build, graph):
    add_fan(3, random_material("Asks"), name="Asks for random numbers")
    build()
    assert graph(compare) > 1


def test_equal_meshes_share_one_geometry():
    first = add_fan(5)
    support.add_object("Linked", first.data)
    support.add_object("Copy", first.data.copy())
    nodes = Nodes(add_fan(5))
    nodes.output(nodes.scatter(nodes.input))
    scene = in_viewport(exported)
    assert (len(scene.geometries), len(scene.instances)) == (1, 12)


def test_linked_duplicates_have_the_random_numbers_of_separate_meshes():
    mesh = add_fan(5, random_material()).data
    copies = [support.add_object("Copy", mesh) for _ in range(3)]
    linked = in_viewport(exported).instances.random
    for ob in copies:
        ob.data = mesh.copy()
    assert len(set(linked)) == 4
    assert np.array_equal(linked, in_viewport(exported).instances.random)


def test_too_many_instances_are_refused_before_they_are_made():
    nodes = Nodes(add_fan(5))
    nodes.output(nodes.scatter(nodes.scatter(nodes.input, 200), 200))
    with pytest.raises(LimitError, match=f"{assemblies.MAX_INSTANCES:,}"):
        in_viewport(exported)
