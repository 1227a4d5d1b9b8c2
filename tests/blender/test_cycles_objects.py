"""Slots, normals, attributes and visibility, against Cycles."""

import bmesh
import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, add_collection, add_fan, add_instancer

RED, GREEN, BLUE = (1, 0, 0), (0, 1, 0), (0, 0, 1)


@pytest.fixture(autouse=True)
def camera(scene):
    scene.render.resolution_x, scene.render.resolution_y = 120, 90
    scene.render.film_transparent = True
    return support.add_camera((0.4, -2.1, 6))


def assert_matches_cycles(tolerance=0.01):
    ours, theirs = support.render(), support.render("CYCLES")
    assert support.agreement(ours, theirs, tolerance) >= 0.995
    return ours


def striped(name, indices, y):
    count = len(indices)
    corners = [(x * 0.7 - 1.8, y + side * 0.5, 0) for x in range(count + 1) for side in (0, 1)]
    quads = [(2 * x, 2 * x + 2, 2 * x + 3, 2 * x + 1) for x in range(count)]
    ob = support.add_mesh(name, corners, quads)
    ob.data.attributes.new("material_index", "INT", "FACE").data.foreach_set("value", indices)
    return ob


def test_material_slots():
    red, green, blue = map(support.emissive, (RED, GREEN, BLUE))
    striped("No slots", [0, 1, 2], -1.4)
    first = striped("Empty and past the last", [0, 1, 2, 3, 900], -0.7)
    for material in (red, None, green):
        first.data.materials.append(material)
    second = support.add_object("Object-linked", first.data, (0, 0.7, 0))
    for index in (0, 1):
        second.material_slots[index].link = "OBJECT"
        second.material_slots[index].material = blue
    picture = assert_matches_cycles()
    assert all((picture == (*color, 1)).all(axis=2).any() for color in (RED, GREEN, BLUE))


def test_text_curves_surfaces_and_metaballs():
    adders = [
        lambda: bpy.ops.object.text_add(location=(-2, 0.7, 0)),
        lambda: bpy.ops.curve.primitive_bezier_circle_add(radius=0.6, location=(-1, -0.6, 0)),
        lambda: bpy.ops.surface.primitive_nurbs_surface_torus_add(radius=0.5, location=(1, 1, 0)),
        lambda: bpy.ops.object.metaball_add(radius=1, location=(1, -0.6, 0)),
    ]
    for add, color in zip(adders, (RED, GREEN, BLUE, (1, 1, 0)), strict=True):
        add()
        bpy.context.object.data.materials.append(support.emissive(color))
    bpy.data.curves["BézierCircle"].bevel_depth = 0.15
    assert_matches_cycles()


def shifted(material):
    """Halves and lifts what the material shows, since Cycles emits nothing below zero."""
    nodes, links = material.node_tree.nodes, material.node_tree.links
    color = nodes["Emission"].inputs["Color"]
    lift = nodes.new("ShaderNodeVectorMath")
    lift.operation = "MULTIPLY_ADD"
    lift.inputs[1].default_value = lift.inputs[2].default_value = (0.5, 0.5, 0.5)
    links.new(color.links[0].from_socket, lift.inputs[0])
    links.new(lift.outputs[0], color)
    return material


@pytest.mark.parametrize("kind", ["flat", "smooth", "sharp edges", "mixed", "custom", "mirrored"])
def test_normals(kind):
    material = shifted(support.showing("ShaderNodeNewGeometry", "Normal"))
    ob = support.add_primitive(
        "cylinder", material, kind != "flat", vertices=24, rotation=(1, 1, 0)
    )
    mesh = ob.data
    if kind == "sharp edges":
        mesh.set_sharp_from_angle(angle=0.5)
    elif kind == "mixed":
        mesh.polygons.foreach_set("use_smooth", np.arange(len(mesh.polygons)) % 8 < 5)
    elif kind == "custom":
        mesh.shade_flat()
        tilted = [np.add(corner.vector, (0.2, 0.1, 0)) for corner in mesh.corner_normals]
        mesh.normals_split_custom_set([normal / np.linalg.norm(normal) for normal in tilted])
    elif kind == "mirrored":
        ob.scale = (-1.3, 0.6, 1)
        support.add_object("Twin", mesh, (2.2, 0, 0))  # or Cycles bakes the scale into the normals
    assert_matches_cycles(0.02)


@pytest.mark.parametrize("mapped", [False, True])
@pytest.mark.parametrize("shading", ["flat", "mixed", "smooth"])
@pytest.mark.parametrize("domain", ["POINT", "FACE", "CORNER"])
def test_free_custom_normals(domain, shading, mapped):
    kind = "ShaderNodeNormalMap" if mapped else "ShaderNodeNewGeometry"
    material = shifted(support.showing(kind, "Normal"))
    mesh = support.add_primitive("ico_sphere", material, shading == "smooth", radius=1.5).data
    if shading == "mixed":
        mesh.polygons.foreach_set("use_smooth", np.arange(len(mesh.polygons)) % 2 == 0)
    own = {"POINT": mesh.vertex_normals, "FACE": mesh.polygon_normals}
    tilted = np.add([it.vector for it in own.get(domain, mesh.corner_normals)], (0.3, 0, 0))
    tilted /= np.linalg.norm(tilted, axis=1, keepdims=True)
    custom = mesh.attributes.new("custom_normal", "FLOAT_VECTOR", domain)
    custom.data.foreach_set("vector", tilted.ravel())
    assert_matches_cycles(0.02)


@pytest.mark.parametrize("shape", ["cylinder", "torus"])  # with n-gons, and without
def test_tangents(shape):
    material = shifted(support.showing("ShaderNodeNormalMap", "Normal"))
    material.node_tree.nodes["Normal Map"].inputs["Color"].default_value = (0.75, 0.35, 0.9, 1)
    ob = support.add_primitive(shape, material, smooth=True, rotation=(0.7, 0.3, 0))
    ob.data.set_sharp_from_angle(angle=1.0)
    ob.modifiers.new("Mirrored UVs", "MIRROR").use_bisect_axis = (True, False, False)
    assert_matches_cycles(0.02)


@pytest.mark.parametrize(
    ("domain", "kind", "field", "channels"),
    [
        ("POINT", "FLOAT_VECTOR", "vector", 3),
        ("POINT", "FLOAT", "value", 1),
        ("CORNER", "BYTE_COLOR", "color", 4),
        ("CORNER", "FLOAT2", "vector", 2),
        ("FACE", "FLOAT_COLOR", "color", 4),
        ("FACE", "BOOLEAN", "value", 1),
        ("EDGE", "FLOAT", "value", 1),
    ],
)
def test_mesh_attributes(domain, kind, field, channels):
    material = support.showing("ShaderNodeAttribute", "Color", attribute_name="paint")
    mesh = support.add_primitive("cylinder", material, vertices=7, rotation=(0.7, 0.3, 0)).data
    data = mesh.attributes.new("paint", kind, domain).data
    values = np.random.default_rng(1).random(len(data) * channels, np.float32)
    data.foreach_set(field, values > 0.5 if kind == "BOOLEAN" else values)
    assert assert_matches_cycles()[..., :3].max() > 0.5


@pytest.mark.parametrize("state", ["plain", "SUBSURF", "NODES", "EDIT"])
def test_vertex_groups_are_attributes(state):
    shown = support.showing("ShaderNodeAttribute", "Color", attribute_name="Wear")
    ob = support.add_primitive("monkey", shown)
    ob.vertex_groups.new(name="Other").add(range(300), 1, "REPLACE")
    ob.vertex_groups.new(name="Wear").add(range(100, 400), 0.7, "REPLACE")
    if state == "NODES":
        nodes = Nodes(ob)
        bar = nodes.SetMaterial(Geometry=nodes.MeshCube(Size=(0.1, 3, 0.1)), Material=shown)
        nodes.output(bar, nodes.input)
    elif state == "SUBSURF":
        ob.modifiers.new("Smooth", state).render_levels = 1
    elif state == "EDIT":
        bpy.ops.object.mode_set(mode=state)
    assert assert_matches_cycles()[..., 0].max() == pytest.approx(0.7, abs=0.01)


def test_the_render_uv_map_and_colour_are_the_defaults():
    for x, (node, output) in enumerate([("ShaderNodeTexCoord", 2), ("ShaderNodeVertexColor", 0)]):
        mesh = support.add_plane(support.showing(node, output), location=(2.2 * x - 1, 0, 0)).data
        mesh.uv_layers.new(name="Second").active_render = True
        mesh.uv_layers["Second"].uv.foreach_set("vector", np.linspace(0, 1, 8, dtype=np.float32))
        for name, color in (("First", RED), ("Other", GREEN)):
            layer = mesh.color_attributes.new(name, "FLOAT_COLOR", "POINT")
            layer.data.foreach_set("color", (*color, 1) * 4)
        mesh.color_attributes.default_color_name = "Other"
        mesh.color_attributes.active_color_name = "First"
    assert_matches_cycles()


@pytest.mark.parametrize("deformed", [False, True])
def test_generated_coordinates(deformed):
    ob = support.add_primitive("monkey", support.showing("ShaderNodeTexCoord", "Generated"))
    if deformed:
        ob.modifiers.new("Twist", "SIMPLE_DEFORM").angle = 1.5
    assert_matches_cycles()


def crowd(material):
    """A plain object, a collection instance, and instances of instances from Geometry Nodes."""
    add_fan(5, material, name="Plain", location=(-1.7, 1, 0), color=(1, 0.5, 0, 1), pass_index=3)
    collection = add_collection("Props")
    add_fan(6, material, name="Member", collection=collection, color=(0, 1, 0, 1), pass_index=5)
    add_instancer(collection, location=(-1.7, -1, 0), color=(0.5, 0, 1, 1), pass_index=7)
    nodes = Nodes(add_fan(7, material, name="Scatter", location=(0.6, 0, 0), pass_index=2))

    def painted(instances, name):
        settings = {"data_type": "FLOAT_VECTOR", "domain": "INSTANCE", "Name": name}
        value = nodes.RandomValue(data_type="FLOAT_VECTOR", Seed=len(nodes.tree.nodes))
        return nodes.StoreNamedAttribute(**settings, Geometry=instances, Value=value)

    inner = nodes.scatter(nodes.input, 2, 0.8, Scale=(0.3, 0.3, 0.3))
    inners = nodes.JoinGeometry(Geometry=[painted(inner, "tint"), nodes.input])
    nodes.output(painted(painted(nodes.scatter(inners, 2, 1.5), "tint"), "outer"))
    for ob in bpy.data.objects:
        if ob.name != "Member":
            ob["tint"] = (0.2, 0.3, len(ob.name) / 10)
    bpy.data.meshes["Member"]["tint"] = 0.75


@pytest.mark.parametrize("output", ["Random", "Color", "Object Index", "Location"])
def test_object_info(output):
    crowd(shifted(support.showing("ShaderNodeObjectInfo", output)))
    assert_matches_cycles()


@pytest.mark.parametrize("kind", ["OBJECT", "INSTANCER"])
@pytest.mark.parametrize("name", ["tint", "outer", "scale", "color", "missing"])
def test_object_and_instancer_attributes(kind, name):
    crowd(support.showing("ShaderNodeAttribute", "Color", attribute_type=kind, attribute_name=name))
    assert_matches_cycles()


def test_holdouts_and_camera_visibility(scene):
    support.add_plane(support.emissive(BLUE), 6, location=(0, 0, -1))
    red = support.emissive(RED)
    places = iter([(x, y, 0) for x in (-1.5, -0.5, 0.5, 1.5) for y in (-1, 0, 1)])
    for settings in ({}, {"is_holdout": True}, {"visible_camera": False}):
        add_fan(5, red, location=next(places), **settings)
        for own, members in ((settings, {}), ({}, settings)):
            collection = add_collection("Instanced")
            add_fan(6, red, collection=collection, **members)
            add_instancer(collection, location=next(places), **own)
    for switch in ("holdout", "indirect_only"):
        collection = add_collection(switch, scene.collection)
        add_fan(7, red, location=next(places), collection=add_collection("Child", collection))
        setattr(bpy.context.view_layer.layer_collection.children[switch], switch, True)
    assert_matches_cycles()


def test_material_and_world_overrides(scene):
    scene.render.film_transparent = False
    add_fan(5, support.emissive(RED))
    add_fan(6, location=(1, 0, 0))
    support.add_plane(location=(-1.5, 0, 0))
    layer = bpy.context.view_layer
    layer.material_override = support.showing("ShaderNodeTexCoord", "UV")
    layer.world_override = support.set_world(BLUE)
    support.set_world(GREEN)
    assert_matches_cycles()


@pytest.mark.parametrize("fault", ["unplugged", "muted", "muted link"])
def test_a_lamp_whose_emission_is_off_gives_no_light(fault):
    support.add_plane()
    tree = support.add_light().data.node_tree
    tree.nodes["Emission"].mute, tree.links[0].is_muted = fault == "muted", fault == "muted link"
    if fault == "unplugged":
        tree.links.clear()
    assert not assert_matches_cycles()[..., :3].any()


def test_a_flattened_object_is_still_drawn():
    support.add_primitive("monkey", support.emissive(RED)).scale = (1, 1, 0)
    flat = support.render()
    bpy.context.object.scale.z = 1e-5
    assert support.agreement(flat, support.render("CYCLES")) >= 0.995


def test_an_object_in_edit_mode_shows_its_edits():
    ob = support.add_primitive("monkey", support.showing("ShaderNodeTexCoord", "UV"))
    support.add_object("Twin", ob.data, (-2, 0, 0)).modifiers.new("Twist", "SIMPLE_DEFORM")
    for holder in (add_fan(5), support.add_object("Path", bpy.data.curves.new("Path", "CURVE"))):
        holder.location = (1.5, len(holder.name) * 2 - 7, 0)
        nodes = Nodes(holder)
        source = nodes.ObjectInfo("Geometry", Object=ob)
        nodes.output(nodes.scatter(source, 2, 1.0, Scale=(0.3, 0.3, 0.3)))
    nodes = Nodes(ob)
    nodes.output(nodes.scatter(nodes.input, 2, 1.2, Scale=(0.4, 0.4, 0.4)))
    before = support.render()
    bpy.ops.object.mode_set(mode="EDIT")
    edited = bmesh.from_edit_mesh(ob.data)
    bmesh.ops.translate(edited, verts=edited.verts, vec=(0.5, 0, 0))
    bmesh.update_edit_mesh(ob.data)
    assert support.agreement(assert_matches_cycles(), before) < 0.9
