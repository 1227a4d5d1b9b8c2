"""What an edit costs, and that any series of edits ends where a fresh export would."""

import random
import threading
import time
from itertools import combinations

import bmesh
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
    live_sync,
    names_shown,
)

import meshlet_renderer
from meshlet_renderer.addon.export.camera import render_camera
from meshlet_renderer.addon.export.instances import object_reader
from meshlet_renderer.addon.export.scene_builder import SceneBuilder
from meshlet_renderer.native_bridge.geometry.builders import meshes
from meshlet_renderer.native_bridge.geometry.model import DEFAULT_UV
from meshlet_renderer.native_bridge.geometry.scheduling.scheduler import Scheduler
from meshlet_renderer.native_bridge.scene.settings import Settings


@pytest.fixture
def reads(monkeypatch):
    """The objects whose meshes were read."""
    names, read_mesh = [], object_reader.read_mesh

    def counted(data, owner, *rest):
        names.append(owner.name)
        return read_mesh(data, owner, *rest)

    monkeypatch.setattr(object_reader, "read_mesh", counted)
    return names


@pytest.fixture
def live(reads):
    material = support.emissive((1, 0, 0))
    support.add_primitive("monkey", material).name = "Monkey"
    support.add_primitive("torus", material, location=(2, 0, 0))
    support.add_camera()
    support.add_light()
    with live_sync() as (sync, current):
        current()
        sync.take_stats()
        reads.clear()
        yield sync, current


def changed_fields(old, new):
    fields = {name for name, value in vars(new).items() if value is not getattr(old, name)}
    return fields - {"history"}


def test_a_camera_move_or_a_selection_changes_nothing(live, reads, scene):
    _, current = live
    before = current()
    scene.camera.location.x += 1
    scene.camera.data.lens = 20
    bpy.data.objects["Monkey"].select_set(True)
    support.add_object("Empty")
    assert current() is before
    assert not reads


def test_a_move_changes_only_transforms(live, reads):
    _, current = live
    before = current()
    bpy.data.objects["Monkey"].location.z = 3
    after = current()
    assert changed_fields(before, after) == {"instances"}
    assert changed_fields(before.instances, after.instances) == {"transforms"}
    assert (before.instances.transforms[0, 2, 3], after.instances.transforms[0, 2, 3]) == (0, 3)
    assert [rows.tolist() for rows in after.rows_changed_since(before)] == [[0], []]
    assert not reads


def test_material_and_light_edits_touch_no_geometry(live, reads):
    _, current = live
    before = current()
    bpy.data.materials["Emissive"].node_tree.nodes["Emission"].inputs[1].default_value = 2
    assert changed_fields(before, middle := current()) == {"materials"}
    bpy.data.lights["Sun"].energy = 7
    assert changed_fields(middle, after := current()) == {"lights"}
    assert after.lights[0].power == 7
    assert not reads


def test_a_new_attribute_is_read_and_then_kept(live, reads):
    sync, current = live
    before = current().geometries[0]
    tree = bpy.data.materials["Emissive"].node_tree
    uv = tree.nodes.new("ShaderNodeTexCoord").outputs["UV"]
    link = tree.links.new(uv, tree.nodes["Emission"].inputs[0])
    after = current()
    assert DEFAULT_UV in after.materials[0].attributes
    assert after.geometries[0].nbytes > before.nbytes
    assert sync.take_stats()[0] == 2
    reads.clear()
    tree.links.remove(link)
    assert current().geometries is after.geometries
    assert not reads


def test_a_small_deforming_mesh_shows_at_once_however_long_its_build(live, reads, monkeypatch):
    sync, current = live
    before, build = current(), meshes.build_geometries
    monkeypatch.setattr(meshes, "build_geometries", lambda it: time.sleep(0.1) or build(it))
    mesh = bpy.data.objects["Monkey"].data
    mesh.vertices[0].co.z = 5
    mesh.update()
    moving = current(wait=False)
    assert moving.geometries[0].arrays["positions"].max() == 5
    assert moving.geometries[1] is before.geometries[1]
    assert (reads, sync.pending) == (["Monkey"], 0)


def test_editing_one_mesh_goes_over_no_others(live, monkeypatch):
    _, current = live
    before = current()
    monkeypatch.delattr(SceneBuilder, "build")
    monkeypatch.delattr(Scheduler, "want")
    for height in (5, 6):
        mesh = bpy.data.objects["Monkey"].data
        mesh.vertices[0].co.z = height
        mesh.update()
        after = current()
        assert after.geometries[0].arrays["positions"].max() == height
        assert after.rows_changed_since(before).geometries.tolist() == [0]
        assert changed_fields(before, after) == {"geometries"}


def test_a_topology_edit_shows_the_old_mesh_until_the_new_is_built(live, monkeypatch):
    sync, current = live
    before, gate, build = current(), threading.Event(), meshes.build_geometries
    monkeypatch.setattr(meshes, "build_geometries", lambda it: gate.wait(30) and build(it))
    bpy.data.objects["Monkey"].modifiers.new("Finer", "SUBSURF")
    try:
        assert current(wait=False).geometries is before.geometries
        assert sync.pending == 1
    finally:
        gate.set()
    after = current()
    assert after.geometries[0].triangle_count > before.geometries[0].triangle_count
    assert after.geometries[1] is before.geometries[1]
    assert (sync.pending, sync.take_stats()[0]) == (0, 1)


def test_linked_duplicates_are_read_once(reads):
    mesh = add_fan(5).data
    for _ in range(20):
        support.add_object("Copy", mesh)
    assert len(in_viewport(exported).instances) == 21
    assert len(reads) == 1


def test_linked_duplicates_follow_their_mesh_together_and_part_one_by_one():
    mesh = add_fan(5).data
    copies = [support.add_object("Copy", mesh, (number, 0, 0)) for number in range(4)]
    with live_sync() as (sync, current):
        current()
        rows = sync.rows()
        mesh.vertices[0].co.z = 1
        mesh.update()
        assert described(current()) == described(in_viewport(exported))
        assert sync.rows() is rows
        copies[2].modifiers.new("Twice", "ARRAY")
        assert described(current()) == described(in_viewport(exported))
        copies[1].data = other = mesh.copy()
        other.vertices[0].co.z = 2
        assert described(current()) == described(in_viewport(exported))
        copies[3].name = "Another"
        assert described(current()) == described(in_viewport(exported))


@pytest.mark.parametrize("leaving", list(combinations(range(4), 2)))
def test_two_linked_duplicates_may_take_another_mesh_at_once(leaving):
    mesh, other = add_fan(5).data, add_fan(6).data
    bpy.data.batch_remove(list(bpy.data.objects))
    copies = [support.add_object("Copy", mesh, (number, 0, 0)) for number in range(4)]
    with live_sync() as (_, current):
        current()
        for number in leaving:
            copies[number].data = other
        assert described(current()) == described(in_viewport(exported))


def test_a_shape_key_parts_one_linked_duplicate_from_the_others():
    first = add_fan(5)
    first.shape_key_add()
    first.shape_key_add().data[0].co.z = 1
    copies = [support.add_object("Copy", first.data, (number, 0, 0)) for number in range(3)]
    with live_sync() as (_, current):
        for ob in copies:
            before = described(current())
            ob.active_shape_key_index, ob.show_only_shape_key = 0, True
            assert before != described(current()) == described(in_viewport(exported))


def test_viewports_and_final_renders_share_geometry(live):
    _, current = live
    assert in_render(exported).geometries == current().geometries


def test_hidden_in_the_viewport_is_not_hidden_in_renders(scene):
    add_fan(5, name="Eye").hide_set(True)
    add_fan(5, name="Monitor", hide_viewport=True)
    add_fan(5, name="Render", hide_render=True)
    add_fan(5, name="Closed", collection=add_collection("Closed", scene.collection))
    bpy.context.view_layer.layer_collection.children["Closed"].hide_viewport = True
    assert names_shown(in_viewport(exported)) == ["Render"]
    assert names_shown(in_render(exported)) == ["Closed", "Eye", "Monitor"]


def test_local_view_and_type_filters_apply_to_one_viewport():
    area = next(area for area in bpy.context.window.screen.areas if area.type == "VIEW_3D")
    space, region = area.spaces.active, area.regions[-1]
    add_fan(5, name="Outside")
    bpy.ops.object.text_add()
    add_fan(6, name="Inside").select_set(True)
    with live_sync(space) as (_, current), bpy.context.temp_override(area=area, region=region):
        bpy.ops.view3d.localview(frame_selected=False)
        try:
            assert names_shown(current()) == ["Inside", "Text"]
            assert len(in_viewport(exported).instances) == 3
            space.show_object_viewport_font = False
            assert names_shown(current()) == ["Inside"]
        finally:
            space.show_object_viewport_font = True
            bpy.ops.view3d.localview(frame_selected=False)
        assert len(current().instances) == 3


def test_animated_visibility_is_followed(scene):
    collection = add_collection("Props")
    add_instancer(collection)
    for ob in (add_fan(5, name="Root"), add_fan(6, collection=collection)):
        for frame, ob.hide_viewport in enumerate((True, False, True), start=1):
            ob.keyframe_insert("hide_viewport", frame=frame)
    scene.frame_set(1)
    with live_sync() as (_, current):
        for frame, names in ((1, []), (2, ["Instancer", "Root"]), (3, [])):
            scene.frame_set(frame)
            assert names_shown(current()) == names


def test_persistent_data_builds_only_what_changed(scene):
    scene.render.use_persistent_data = True
    support.add_camera()
    monkey = support.add_primitive("monkey", support.emissive((1, 0, 0)))
    support.add_object("Linked", monkey.data, (1, 0, 0))
    support.add_primitive("torus")

    def built():
        support.render()
        return meshlet_renderer.last_stats()["meshes_built"]

    assert built() == 2
    assert meshlet_renderer.last_stats()["ms"]["export"] > 0
    monkey.location.x = scene.camera.location.y = 0.5
    monkey.data.materials[0] = support.emissive((0, 1, 0))
    assert built() == 0
    monkey.data.materials[0] = support.showing("ShaderNodeTexCoord", "UV")
    assert built() == 1
    monkey.data.vertices[0].co.z += 1
    assert built() == 1
    scene.render.use_persistent_data = False
    assert (built(), built()) == (2, 2)


@pytest.mark.parametrize("next_step", ["update", "frame"])
@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("kind", ["objects", "collections", "materials"])
def test_geometry_nodes_let_go_of_what_is_removed(kind, nested, next_step, scene):
    props = add_collection("Props")
    add_fan(5, collection=props)
    host, material = add_fan(4, name="Host"), support.emissive((1, 0, 0))
    nodes = Nodes(host)
    nodes.output(
        nodes.SetMaterial(Geometry=nodes.input, Material=material),
        nodes.CollectionInfo(Collection=props),
        nodes.ObjectInfo("Geometry", Object=add_fan(6, name="Lone"), As_Instance=True),
    )
    if nested:
        host.modifiers.clear()
        outer = Nodes(host)
        outer.output(outer.Group(node_tree=nodes.tree, Geometry=outer.input))
    gone = {"objects": bpy.data.objects["Lone"], "collections": props, "materials": material}[kind]
    with live_sync() as (_, current):
        before = described(current())
        getattr(bpy.data, kind).remove(gone)
        if next_step == "frame":
            scene.frame_set(2)
        after = described(current())
    host.update_tag()
    assert before != after == described(in_viewport(exported))


def test_a_stamped_child_follows_its_collections_switch(scene):
    off = add_collection("Off", scene.collection)
    child = add_fan(5, collection=off, parent=add_fan(4, name="Parent", instance_type="VERTS"))
    support.add_object("Follower").constraints.new("COPY_LOCATION").target = child
    with live_sync() as (_, current):
        for off.hide_viewport, copies in (False, 4), (True, 0), (False, 4):
            assert names_shown(current()).count("Parent") == 1 + copies


def test_vertex_instances_turn_once_they_are_aligned_to_normals():
    instancer = support.add_primitive("cube")
    instancer.instance_type = "VERTS"
    add_fan(5, parent=instancer)
    with live_sync() as (_, current):
        before = described(current())
        instancer.use_instance_vertices_rotation = True
        assert before != described(current()) == described(in_viewport(exported))


def test_a_handler_may_remove_what_geometry_nodes_use_during_an_animation(scene, tmp_path):
    support.add_camera()
    nodes = Nodes(add_fan(4, name="Host"))
    lone = nodes.ObjectInfo("Geometry", Object=add_fan(6, name="Lone"), As_Instance=True)
    nodes.output(
        nodes.SetMaterial(Geometry=nodes.input, Material=support.emissive((1, 0, 0))), lone
    )

    def remove(scene, *_):
        if scene.frame_current == 2 and "Lone" in bpy.data.objects:
            bpy.data.batch_remove([bpy.data.objects["Lone"], bpy.data.materials["Emissive"]])

    scene.render.use_persistent_data, scene.render.filepath = True, f"{tmp_path}/#"
    scene.frame_end = 2
    bpy.app.handlers.frame_change_pre.append(remove)
    try:
        bpy.ops.render.render(animation=True)
    finally:
        bpy.app.handlers.frame_change_pre.remove(remove)
    assert [support.read_image(tmp_path / f"{n}.png")[..., 0].max() > 0.5 for n in (1, 2)] == [1, 0]
    assert meshlet_renderer.last_stats()["triangles"]["total"] == 2


SWITCHES = [
    "hide_viewport", "hide_render", "visible_camera", "visible_shadow", "is_holdout",
    "show_instancer_for_viewport", "show_instancer_for_render",
]  # fmt: skip


class Editor:
    """Random edits to a scene that has every kind of instancer. It finds blocks by name."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        scene = bpy.context.scene
        scene.render.film_transparent = True
        support.add_camera((0.5, -1, 9))
        support.emissive((1, 0, 0))
        support.emissive((0, 1, 0), 0.5)
        support.showing("ShaderNodeTexCoord", "UV")
        support.showing("ShaderNodeObjectInfo", "Random")
        support.showing("ShaderNodeObjectInfo", "Color")
        support.showing("ShaderNodeAttribute", 0, attribute_type="INSTANCER", attribute_name="tint")
        props, room = add_collection("Props"), add_collection("Room", scene.collection)
        props.use_fake_user = True
        for material in bpy.data.materials:
            material.use_fake_user = True
        for collection in (props, props, room, None):
            self.add(collection)
        add_instancer(props, location=self.place())
        add_instancer(props, location=self.place(), within=room)
        nodes = Nodes(self.add())
        source = nodes.ObjectInfo("Geometry", Object=self.add(), As_Instance=True)
        nodes.output(nodes.scatter(source, 2), nodes.scatter(nodes.input, 2, 1.0))
        self.add().parent = self.add()
        support.add_light("POINT")

    def place(self):
        return [self.random.uniform(-2, 2) for _ in range(3)]

    def pick(self, blocks):
        return self.random.choice(sorted(blocks, key=lambda block: block.name))

    def any_object(self):
        return self.pick(ob for ob in bpy.data.objects if ob.type != "CAMERA")

    def mesh_object(self):
        return self.pick(ob for ob in bpy.data.objects if ob.type == "MESH")

    def add(self, collection=None):
        material, size = self.pick(bpy.data.materials), self.random.uniform(0.5, 1)
        return support.add_plane(material, size, location=self.place(), collection=collection)

    def edit_add(self):
        self.add(self.pick(bpy.data.collections))

    def edit_duplicate(self):
        copy = self.any_object().copy()
        copy.location = self.place()
        bpy.context.scene.collection.objects.link(copy)

    def edit_delete(self):
        if sum(ob.type == "MESH" for ob in bpy.data.objects) > 4:
            bpy.data.objects.remove(self.any_object())

    def edit_move(self):
        self.any_object().location = self.place()

    def edit_scale(self):
        self.any_object().scale = self.random.choice([(1, 1, 1), (-1, 1.5, 1), (0, 0, 0)])

    def edit_rename(self):
        self.any_object().name = self.random.choice("ABCXYZ")

    def edit_switch(self):
        ob = self.any_object()
        name = self.random.choice(SWITCHES)
        setattr(ob, name, not getattr(ob, name))

    def edit_hide(self):
        ob = self.pick(ob for ob in bpy.context.view_layer.objects if ob)
        ob.hide_set(not ob.hide_get())

    def edit_collection(self):
        room = bpy.context.view_layer.layer_collection.children["Room"]
        name = self.random.choice(["exclude", "holdout", "indirect_only", "hide_viewport"])
        setattr(room, name, not getattr(room, name))

    def edit_offset(self):
        bpy.data.collections["Props"].instance_offset = np.multiply(self.place(), 0.3)

    def edit_instancing(self):
        ob = self.pick([ob.parent for ob in bpy.data.objects if ob.parent] or [self.mesh_object()])
        ob.instance_type = self.random.choice(["NONE", "VERTS", "FACES"])

    def edit_properties(self):
        ob = self.any_object()
        ob.color, ob.pass_index = (*np.abs(self.place()), 1), self.random.randrange(3)

    def edit_custom_property(self):
        ob = self.any_object()
        ob["tint"] = np.abs(self.place()).tolist()
        ob.update_tag(refresh={"OBJECT"})

    def edit_slot(self):
        slot = self.mesh_object().material_slots[0]
        slot.link = self.random.choice(["DATA", "OBJECT"])
        slot.material = self.pick(bpy.data.materials)

    def edit_material(self):
        tree = self.pick(bpy.data.materials).node_tree
        if self.random.random() < 0.3:
            uv = tree.nodes.new("ShaderNodeTexCoord").outputs["UV"]
            tree.links.new(uv, tree.nodes["Emission"].inputs[0])
        tree.nodes["Emission"].inputs[1].default_value = self.random.uniform(0.2, 1)

    def edit_override(self):
        layer = bpy.context.view_layer
        layer.material_override = None if layer.material_override else self.pick(bpy.data.materials)

    def edit_light(self):
        for light in bpy.data.lights:
            light.energy = self.random.uniform(1, 100)

    def edit_vertex(self):
        mesh = self.mesh_object().data
        self.random.choice(mesh.vertices).co = np.multiply(self.place(), 0.4)
        mesh.update()

    def edit_topology(self):
        mesh, edited = self.mesh_object().data, bmesh.new()
        edited.from_mesh(mesh)
        bmesh.ops.poke(edited, faces=edited.faces[:1], offset=0.2)
        edited.to_mesh(mesh)
        mesh.update()

    def edit(self):
        name = self.random.choice([name for name in dir(self) if name.startswith("edit_")])
        getattr(self, name)()
        return name


def described(scene):
    """All that a picture depends on, but for the order of tables and of a mesh's triangles."""
    rows, objects = scene.instances, scene.objects
    triangles = [geometry.triangle_count for geometry in scene.geometries]
    points = [np.unique(it.arrays["positions"], axis=0).tolist() for it in scene.geometries]
    return {
        "names": [objects.names[owner] for owner in rows.owner],
        "transforms": rows.transforms.tolist(),
        "meshes": [(triangles[index], points[index]) for index in rows.geometry],
        "materials": [scene.materials[scene.slots[first]].name for first in rows.first_slot],
        "colors": objects.colors[rows.owner].tolist(),
        "flags": objects.flags[rows.owner].tolist(),
        "pass indices": objects.pass_indices[rows.owner].tolist(),
        "lights": [(light.power, light.to_world.tolist()) for light in scene.lights],
    }


def assert_history_is_complete(old, new):
    moved, replaced = new.rows_changed_since(old)
    for rows, before, after in (
        (moved, old.instances.transforms, new.instances.transforms),
        (replaced, old.geometries, new.geometries),
    ):
        if rows is not None:
            assert np.array_equal(np.delete(before, rows, 0), np.delete(after, rows, 0))


@pytest.mark.parametrize("seed", range(4))
def test_a_viewport_after_edits_and_undos_equals_a_fresh_export(seed, renderer):
    editor, history, undoable = Editor(seed), [], 0
    bpy.ops.ed.undo_push()
    with live_sync() as (sync, current):
        earlier = current()
        for step in range(120):
            if undoable and editor.random.random() < 0.1:
                bpy.ops.ed.undo()
                history.append("undo")
                undoable -= 1
            else:
                history += [editor.edit() for _ in range(editor.random.choice((1, 1, 3)))]
                bpy.ops.ed.undo_push()
                undoable = min(undoable + 1, 10)
            current(wait=False)
            ours, fresh = current(), in_viewport(exported)
            assert described(ours) == described(fresh), history[-4:]
            assert sync.pending == 0
            assert_history_is_complete(earlier, ours)
            earlier = ours
            if step % 10 == 9:
                camera = render_camera(bpy.context.scene.camera, bpy.context.scene.render)
                pictures = [renderer.render(it, camera, Settings()).color for it in (ours, fresh)]
                assert (np.abs(np.subtract(*pictures)).max(axis=2) > 1e-3).mean() < 0.002


@pytest.mark.parametrize("seed", range(2))
def test_persistent_data_gives_exactly_a_fresh_picture(seed):
    def film(persistent):
        support.reset(48, 32).render.use_persistent_data = persistent
        editor = Editor(seed)
        for _ in range(20):
            edits = [editor.edit() for _ in range(3)]
            yield edits, support.render()

    kept = list(film(True))
    assert len({picture.tobytes() for _, picture in kept}) > 10
    for (edits, ours), (_, fresh) in zip(kept, film(False), strict=True):
        assert np.array_equal(ours, fresh), edits
