"""Sections against the same parts cut by a Boolean modifier."""

import bmesh
import bpy
import pytest
import support

import meshlet_renderer

RED, GREEN, BLUE, YELLOW = (1, 0, 0, 1), (0, 1, 0, 1), (0, 0, 1, 1), (1, 1, 0, 1)


def part(kind, color, **options):
    material = support.principled(base_color=color)
    material.diffuse_color = color
    return support.add_primitive(kind, material, **options)


def edit(made, change):
    mesh = bmesh.new()
    mesh.from_mesh(made.data)
    change(mesh)
    mesh.to_mesh(made.data)
    mesh.free()


def assembly():
    """A shaft that fills a bush, a ball in a hollow shell, and two blocks face to face."""
    bush = part("cylinder", RED, radius=0.6, depth=1.2, location=(-1.2, 0, 0), end_fill_type="NGON")
    shaft = part("cylinder", GREEN, radius=0.3, depth=2.0, location=(-1.2, 0, 0))
    bore = support.add_object("Bore", shaft.data, shaft.location, hide_render=True)
    cut_with(bush, bore, "DIFFERENCE")
    shell = part("uv_sphere", BLUE, radius=0.7, location=(0.3, 0, 0))
    shell.modifiers.new("Wall", "SOLIDIFY").thickness = 0.15
    ball = part("ico_sphere", YELLOW, radius=0.35, location=(0.3, 0, 0))
    upper = part("cube", GREEN, size=0.8, location=(1.6, 0, 0.4))
    lower = part("cube", RED, size=0.8, location=(1.6, 0, -0.4))
    lower.scale.x = -1
    return [bush, shaft, shell, ball, upper, lower]


def cut_with(made, cutter, operation):
    modifier = made.modifiers.new("Cut", "BOOLEAN")
    modifier.object, modifier.operation = cutter, operation


def section_cube(scene, **placement):
    box = support.add_primitive("cube")
    for name, value in placement.items():
        setattr(box, name, value)
    scene.meshlet.section = box
    return box


def half_space(scene):
    """Keeps what lies below z = 0, seen from above in flat colours."""
    scene.meshlet.view, scene.display.shading.light = "SOLID", "FLAT"
    scene.world.color = (0, 0, 0)
    support.add_camera((0, 0, 5), type="ORTHO", ortho_scale=4).rotation_euler = (0, 0, 0)
    return section_cube(scene, location=(0, 0, -5), scale=(5, 5, 5))


def color_at(picture, x, y=0.0):
    return tuple(picture[int(32 + 24 * y), int(48 + 24 * x)].round(2))


@pytest.mark.parametrize(
    ("view", "camera", "xray_alpha"),
    [("SOLID", "PERSP", 1), ("SOLID", "ORTHO", 1), ("SOLID", "PERSP", 0.5), ("NORMAL", "PERSP", 1)],
)
def test_a_section_matches_a_boolean_modifier(scene, view, camera, xray_alpha):
    scene.render.resolution_x, scene.render.resolution_y = 200, 120
    scene.meshlet.view, scene.meshlet.xray_alpha, scene.meshlet.layers = view, xray_alpha, 2
    scene.render.film_transparent = True
    support.add_camera((2.5, -5, 3), type=camera, ortho_scale=5)
    parts = assembly()
    if xray_alpha < 1:  # it would show the faces that touch in either order
        parts[0].hide_render = parts[-1].hide_render = True
    box = section_cube(
        scene, location=(-0.7, 1.1, -0.7), scale=(2.4, 1.2, 1), rotation_euler=(0.1, 0.05, 0.04)
    )
    ours = support.render()
    scene.meshlet.section, box.hide_render = None, True
    for made in parts:
        cut_with(made, box, "INTERSECT")
    assert support.agreement(ours, support.render(), 0.03) > 0.99


def test_lit_caps_take_their_material(scene):
    part("uv_sphere", RED, smooth=True)
    box = half_space(scene)
    scene.meshlet.view = "SHADED"
    support.add_light("SUN", (1, 1, 3), energy=2.0)
    ours = support.render()
    scene.meshlet.section, box.hide_render = None, True
    cut_with(bpy.data.objects["Sphere"], box, "INTERSECT")
    assert support.agreement(ours, support.render("CYCLES", 16), 0.03) > 0.9


def test_the_smaller_of_two_overlapping_parts_shows(scene):
    part("cube", RED, size=2.4)
    part("cube", BLUE, size=0.5)
    part("cube", GREEN, size=1.0, location=(1.2, 0, 0))
    half_space(scene)
    picture = support.render()
    assert [color_at(picture, x) for x in (-0.8, 0, 0.9, 1.5)] == [RED, BLUE, GREEN, GREEN]


@pytest.mark.parametrize("flaw", ["inside out", "one face flipped", "unwelded", "doubled"])
def test_an_untidy_closed_mesh_is_capped(scene, flaw):
    changes = {
        "inside out": lambda mesh: bmesh.ops.reverse_faces(mesh, faces=mesh.faces[:]),
        "one face flipped": lambda mesh: bmesh.ops.reverse_faces(mesh, faces=mesh.faces[:1]),
        "unwelded": lambda mesh: bmesh.ops.split_edges(mesh, edges=mesh.edges[:]),
        "doubled": lambda mesh: bmesh.ops.create_cube(mesh, size=1.5),
    }
    edit(part("cube", RED), changes[flaw])
    part("plane", BLUE, location=(0, 0, -0.5), size=1.0)
    half_space(scene)
    assert color_at(support.render(), 0) == RED


def test_an_open_mesh_is_not_capped(scene):
    part("cylinder", RED, end_fill_type="NOTHING")
    part("plane", BLUE, location=(0, 0, -0.5))
    half_space(scene)
    assert color_at(support.render(), 0) == BLUE


@pytest.mark.parametrize(
    ("hole", "faces_inward", "is_capped"),
    [((0, 0, 1), False, True), ((-1, 0, 0), False, False), ((0, 0, 1), True, False)],
    ids=["beside the cut", "in the cut", "in a room"],
)
def test_a_mesh_with_a_small_hole(scene, hole, faces_inward, is_capped):
    def pierce(mesh):
        near = [vertex for vertex in mesh.verts if vertex.co.dot(hole) > 0.95]
        bmesh.ops.delete(mesh, geom=near)
        bmesh.ops.reverse_faces(mesh, faces=mesh.faces[:] if faces_inward else [])

    edit(part("uv_sphere", RED, location=(0, 0, 0.05)), pierce)
    part("plane", BLUE, location=(0, 0, -0.5), size=4.0)
    half_space(scene)
    picture = support.render()
    assert color_at(picture, 0) == (RED if is_capped else BLUE)
    assert color_at(picture, 0.95, 0.7) == BLUE


def test_a_cut_between_touching_parts_shows_only_the_kept_one(scene):
    part("cube", RED, location=(0, 0, 1))
    part("cube", BLUE, location=(0, 0, -1))
    half_space(scene)
    assert (support.render()[10:54, 26:70] == BLUE).all()


def test_a_cap_that_reaches_behind_the_camera_is_filled(scene):
    part("cube", RED, size=8.0, rotation=(0, 0, 0.3))
    part("plane", BLUE, location=(0, 0, -0.5), size=5.0)
    half_space(scene)
    camera = support.add_camera((0, 0, 0.5), target=(0.25, 0.5, 0))
    camera.rotation_euler.y += 0.7
    assert (support.render() == RED).all()


def test_what_is_cut_away_is_culled(scene):
    part("monkey", RED, location=(0, 0, 2.5))
    part("cube", BLUE)
    half_space(scene)
    support.render()
    assert meshlet_renderer.last_stats()["instances"]["frustum"] == 1


def test_a_hidden_section_follows_its_animation(scene):
    part("cone", RED)
    box = half_space(scene)
    box.hide_render, scene.render.use_persistent_data = True, True
    for frame, height in ((1, -5.0), (2, -6.5)):
        box.location.z = height
        box.keyframe_insert("location", frame=frame)
    scene.frame_set(1)
    assert color_at(support.render(), 0) == RED
    scene.frame_set(2)
    assert not support.render()[..., :3].any()


def test_a_flat_section_is_refused_by_name(scene):
    half_space(scene).scale.z = 0
    with pytest.raises(RuntimeError, match='section "Cube" has a zero scale'):
        support.render()


@pytest.mark.parametrize("shape", ["BOX", "PLANE"])
def test_an_added_section_cuts_the_model_in_half_and_can_be_moved(scene, shape):
    bpy.data.objects.remove(half_space(scene))
    part("cube", RED, location=(0.5, 0, 1))
    part("cone", BLUE, location=(0.5, 0, 1), radius1=0.8, depth=1.6).select_set(False)
    bpy.ops.meshlet.add_section(shape=shape)
    picture = support.render()
    assert [color_at(picture, x) for x in (0.5, 1.1, 1.4)] == [BLUE, RED, RED]
    bpy.context.object.location.z -= 0.7
    assert color_at(support.render(), 1.1) == BLUE


def test_a_deleted_section_cuts_nothing(scene):
    part("cube", RED, location=(0, 0, 2))
    half_space(scene)
    for made in scene.objects:
        made.select_set(made == scene.meshlet.section)
    bpy.ops.object.delete()
    assert color_at(support.render(), 0) == RED


@pytest.mark.parametrize("shape", ["BOX", "PLANE"])
def test_an_added_section_is_one_object_and_deleting_it_ends_the_cut(scene, shape):
    bpy.data.objects.remove(half_space(scene))
    cube = part("cube", RED)
    whole, before = support.render(), set(scene.objects)
    bpy.ops.meshlet.add_section(shape=shape)
    assert set(scene.objects) - before == {bpy.context.object}
    bpy.context.object.location.z -= 5
    cube["also points to it"] = bpy.context.object
    assert color_at(support.render(), 0) != RED
    bpy.ops.object.delete()
    assert (support.render() == whole).all()
