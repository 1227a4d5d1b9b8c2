"""Volumes against Beer's law, and against Cycles."""

import bpy
import numpy as np
import pytest
import support
from export_support import live_sync


def plug_volume(tree, kind, **inputs):
    node = tree.nodes.new(f"ShaderNode{kind}")
    for name, value in inputs.items():
        node.inputs[name.replace("_", " ").title()].default_value = value
    tree.links.new(node.outputs[0], tree.get_output_node("ALL").inputs["Volume"])
    return node


def medium(kind, **inputs):
    material = bpy.data.materials.new("Air")
    material.node_tree.links.clear()
    plug_volume(material.node_tree, kind, **inputs)
    return material


def ink(density=0.5):
    """Stops red, and half as much green."""
    return medium("VolumeAbsorption", color=(0, 0.5, 1, 1), density=density)


def beer(depth):
    return pytest.approx(np.exp(-np.array([1, 0.5, 0]) * depth), abs=0.02)


@pytest.fixture
def from_above():
    support.set_world((1, 1, 1))
    support.add_camera((0, 0, 9), type="ORTHO", ortho_scale=4.8).rotation_euler = (0, 0, 0)


def color_at(x=0.0, y=0.0):
    return support.render(samples=4)[int(32 + 20 * y), int(48 + 20 * x), :3]


def test_a_mesh_absorbs_by_the_length_of_the_way_through_it(from_above):
    support.add_primitive("torus", ink(), major_radius=1.0, minor_radius=0.5).scale.z = 2
    assert color_at(1.0) == beer(1.0)
    assert color_at(0.0) == beer(0.0)


def test_overlapping_volumes_add_up_and_a_section_cuts_them(scene, from_above):
    support.add_primitive("cube", ink())
    support.add_primitive("cube", ink(0.25), location=(0, 0, 0.5))
    assert color_at() == beer(1.5)
    scene.meshlet.section = support.add_object("Section", None, (0, 0, -5), scale=(5, 5, 5))
    assert color_at() == beer(0.625)


@pytest.mark.parametrize("layers", [8, 1])
def test_translucent_layers_lie_within_the_fog(scene, from_above, layers):
    scene.meshlet.layers, heights = layers, np.array([0.9, 0.5, -0.2, -0.8])
    support.add_primitive("cube", ink())
    for height in heights:
        support.add_plane(support.emissive((3, 3, 3), alpha=0.25), 1.5, location=(0, 0, height))
    lights = np.array([0.75, 0.75, 0.75, 0.75, 1]) * 0.75 ** np.arange(5)  # the last is the world's
    through = np.exp(-np.outer([*(1 - heights) / 2, 1], [1, 0.5, 0]))
    assert color_at() == pytest.approx(lights @ through, abs=0.02)


def test_density_follows_nodes_and_edits(scene, from_above):
    material, scene.render.use_persistent_data = ink(), True
    cube, tree = support.add_primitive("cube", material), material.node_tree
    place, axes = (tree.nodes.new(f"ShaderNode{it}") for it in ("NewGeometry", "SeparateXYZ"))
    tree.links.new(place.outputs["Position"], axes.inputs[0])
    tree.links.new(axes.outputs["X"], tree.nodes["Volume Absorption"].inputs["Density"])
    assert color_at(0.5) == beer(1.0)
    assert color_at(-0.5) == beer(0.0)
    cube.location.x = 1
    assert color_at(1.5) == beer(3.0)


@pytest.mark.parametrize("mirror", [1, -1])
def test_water_fills_what_lies_under_its_surface(from_above, mirror):
    support.add_plane(ink(), 4, location=(0, 0, 1), scale=(mirror, 1, 1))
    support.add_plane(support.emissive((1, 1, 1)), 9, location=(0, 0, -1))
    assert color_at() == beer(1.0)
    assert color_at(2.3) == beer(0.0)


def test_glassy_water_with_no_bed_stays_clear(scene, from_above):
    scene.meshlet.bounces = 2
    water = support.principled(base_color=(1, 1, 1, 1), transmission_weight=1, roughness=0)
    plug_volume(water.node_tree, "VolumeAbsorption", color=(0, 0.5, 1, 1))
    support.add_plane(water, 4)
    assert color_at() == beer(0.0)


def test_a_volume_that_is_scaled_flat_holds_nothing(from_above):
    support.add_primitive("cube", ink()).scale.z = 0
    assert color_at() == beer(0.0)


def test_a_volume_reads_its_objects_random_number(from_above):
    support.add_primitive("cube", ink_from("ObjectInfo", "Random"))
    expected = support.render("CYCLES", 256)[28:36, 44:52, :3].mean(axis=(0, 1))
    assert expected[0] < 0.9
    assert color_at() == pytest.approx(expected, abs=0.02)


def test_fire_glows_and_lights_the_floor_as_in_cycles(scene):
    scene.render.resolution_x, scene.render.resolution_y = 48, 32
    fire = medium("VolumePrincipled", density=0.1, blackbody_intensity=1, temperature=1900)
    support.add_primitive("cube", fire, location=(0, 0, 1.1))
    support.add_plane(size=20)
    support.add_camera((0, -9, 4))
    ours, theirs = support.render()[..., :3], support.render("CYCLES", 64)[..., :3]
    for rows in slice(12), slice(20, None):  # the floor in front, and the fire
        assert ours[rows].sum() == pytest.approx(theirs[rows].sum(), rel=0.1)


def test_ground_fog_in_a_tall_box_dims_the_sun_by_its_thickness(scene, from_above):
    support.set_world((0, 0, 0))
    support.add_light("SUN", energy=np.pi)
    support.add_plane(support.principled(base_color=(1, 1, 1, 1), specular_ior_level=0), 9)
    material = ink()
    tree = material.node_tree
    kinds = "NewGeometry", "SeparateXYZ", "Math"
    place, axes, low = (tree.nodes.new(f"ShaderNode{it}") for it in kinds)
    low.operation, low.inputs[1].default_value = "LESS_THAN", 1.0
    tree.links.new(place.outputs["Position"], axes.inputs[0])
    tree.links.new(axes.outputs["Z"], low.inputs[0])
    tree.links.new(low.outputs[0], tree.nodes["Volume Absorption"].inputs["Density"])
    support.add_primitive("cube", material, location=(0, 0, 19.9)).scale = (4, 4, 20)
    mean = support.render(samples=4)[..., :3].mean(axis=(0, 1))
    assert mean == pytest.approx(np.exp([-2, -1, 0]), abs=0.05)


def test_a_volume_on_points_gives_a_warning():
    cloud = bpy.data.pointclouds.new("Cloud")
    cloud.resize(2)
    cloud.materials.append(ink())
    support.add_object("Cloud", cloud)
    with live_sync() as (sync, current):
        current()
        assert any("volume shader on points" in it for it in sync.problems)


@pytest.mark.parametrize("how", ["switch", "linking"])
def test_a_lamp_can_leave_the_fog_unlit(from_above, how):
    support.set_world((0, 0, 0))
    support.add_primitive("cube", medium("VolumeScatter"))
    lamp = support.add_light("SUN", energy=10)
    assert color_at().min() > 0.05
    if how == "switch":
        lamp.visible_volume_scatter = False
    else:
        lamp.light_linking.receiver_collection = receivers = bpy.data.collections.new("Lit")
        receivers.objects.link(support.add_plane(location=(9, 0, 0)))
    assert not color_at().any()


def ink_from(kind, output):
    material = ink()
    tree = material.node_tree
    source = tree.nodes.new(f"ShaderNode{kind}").outputs[output]
    tree.links.new(source, tree.nodes["Volume Absorption"].inputs["Density"])
    return material


def test_fog_for_camera_rays_shows_and_casts_no_shadow(from_above):
    support.set_world((0, 0, 0))
    support.add_light("SUN", energy=np.pi)
    support.add_plane(support.principled(base_color=(1, 1, 1, 1), specular_ior_level=0), 9)
    support.add_primitive(
        "cube", ink_from("LightPath", "Is Camera Ray"), location=(0, 0, 2), size=1
    )
    assert color_at() == beer(1.0)


def test_generated_coordinates_are_those_before_the_modifiers(from_above):
    cube = support.add_primitive("cube", ink_from("TexCoord", "Generated"), size=1)
    cube.modifiers.new("Row", "ARRAY")
    assert color_at(1.0) == beer((1.5 + 0.5 + 0.5) / 3)


def test_a_world_glows_with_nothing_in_it(scene):
    support.add_camera(clip_end=10.1)
    plug_volume(scene.world.node_tree, "Emission", strength=0.05)
    assert color_at() == pytest.approx([0.5] * 3, abs=0.01)


def test_fog_covers_a_transparent_film(scene, from_above):
    scene.render.film_transparent = True
    support.add_primitive("cube", medium("VolumeAbsorption", color=(0, 0, 0, 1), density=0.5))
    alpha = support.render()[32, [48, 2], 3]
    assert alpha == pytest.approx([1 - np.exp(-1), 0], abs=0.01)


@pytest.mark.parametrize("where", ["box under a sun", "world under a spot"])
def test_lit_and_shadowed_fog_matches_cycles(scene, where):
    scene.render.resolution_x, scene.render.resolution_y = 48, 32
    scene.cycles.filter_width, scene.cycles.max_bounces, scene.meshlet.bounces = 1.5, 2, 2
    support.add_plane(size=20)
    support.add_primitive("cube", location=(0, 0, 2)).scale = (0.8, 0.8, 0.1)
    support.add_camera((0, -9, 1.5), (0, 0, 1.5))
    if where == "box under a sun":
        air = medium("VolumePrincipled", density=0.2, color=(0.9, 0.6, 0.4, 1), anisotropy=0.5)
        support.add_primitive("cube", air, size=8, location=(0, 0, -0.5))
        support.add_light("SUN", (1, 3, 4), energy=6)
    else:
        plug_volume(scene.world.node_tree, "VolumeScatter", density=0.08)
        support.add_light("SPOT", (0, 0, 6), energy=1500)
    ours, theirs = (
        support.render(engine, samples)[..., :3].clip(0, 1) ** (1 / 2.2)
        for engine, samples in (("MESHLET", 8), ("CYCLES", 64))
    )
    assert np.abs(ours - theirs).mean() < 0.02
