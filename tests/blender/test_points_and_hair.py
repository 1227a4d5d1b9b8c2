"""Point clouds, meshes of only vertices, hair curves and particle hair."""

from pathlib import Path

import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, exported, in_render, live_sync

from meshlet_renderer.addon import last_frame
from meshlet_renderer.cli.main import main


@pytest.fixture(autouse=True)
def camera(scene):
    scene.render.resolution_x, scene.render.resolution_y = 120, 90
    scene.render.film_transparent = True
    return support.add_camera((0.4, -5, 3))


def store(data, name, kind, values, domain="POINT"):
    field = "color" if "COLOR" in kind else "vector" if "VECTOR" in kind else "value"
    attribute = data.attributes.get(name) or data.attributes.new(name, kind, domain)
    attribute.data.foreach_set(field, np.asarray(values, np.float32).ravel())


def add_cloud(material, count=200):
    random, cloud = np.random.default_rng(0), bpy.data.pointclouds.new("Cloud")
    cloud.resize(count)
    store(cloud, "position", "FLOAT_VECTOR", random.uniform(-1, 1, (count, 3)))
    store(cloud, "radius", "FLOAT", random.uniform(0.02, 0.2, count))
    for kind in "BYTE_COLOR", "FLOAT_COLOR":
        store(cloud, kind, kind, random.random((count, 4)))
    cloud.materials.append(material)
    return support.add_object("Cloud", cloud, (0.2, 0, 0), scale=(1.3, 1.3, 1.3))


def add_hair(material, count=12):
    random, hair = np.random.default_rng(1), bpy.data.hair_curves.new("Hair")
    hair.add_curves([4] * count)
    along = np.linspace(0, 1, 4)[:, None]
    roots = np.linspace((-1.3, 0, -0.8), (1.3, 0, -0.8), count)[:, None]
    bends = random.normal(0, 0.15, (count, 1, 3))
    store(hair, "position", "FLOAT_VECTOR", roots + along * (0, 0, 1.5) + along**2 * bends)
    store(hair, "radius", "FLOAT", np.tile((0.06, 0.05, 0.04, 0.02), count))
    store(hair, "tint", "FLOAT_COLOR", random.random((count, 4)), "CURVE")
    hair.materials.append(material)
    return support.add_object("Hair", hair, scale=(1.2, 1.2, 1.2))


def add_scan(heights):
    """Red on the left and blue on the right."""
    x, y = np.indices(heights.shape) / len(heights) * 3 - 1.5
    scan = support.add_mesh("Scan", np.stack([x, y, heights], -1).reshape(-1, 3), [])
    store(scan.data, "Col", "BYTE_COLOR", np.where(x[..., None] < 0, (1, 0, 0, 1), (0, 0, 1, 1)))
    return scan


def assert_matches_cycles(share=0.99, tolerance=0.02):
    ours, theirs = support.render(), support.render("CYCLES")
    assert theirs[..., 3].mean() > 0.03
    assert support.agreement(ours, theirs, tolerance) >= share


def showing(node, output):
    if node == "Attribute":
        return support.showing("ShaderNodeAttribute", "Color", attribute_name=output)
    return support.showing(f"ShaderNode{node}", output)


@pytest.mark.parametrize(
    "shown",
    [
        *(("PointInfo", output) for output in ("Position", "Radius", "Random")),
        *(("Attribute", name) for name in ("BYTE_COLOR", "FLOAT_COLOR")),
        *(("NewGeometry", output) for output in ("Position", "Normal")),
    ],
    ids="-".join,
)
def test_a_point_cloud_matches_cycles(shown):
    add_cloud(showing(*shown))
    assert_matches_cycles(0.98)  # radii are stored to 0.3%


@pytest.mark.parametrize(
    "shown",
    [
        *(("HairInfo", it) for it in ("Is Strand", "Intercept", "Length", "Thickness", "Random")),
        ("HairInfo", "Tangent Normal"),
        ("Attribute", "tint"),
    ],
    ids="-".join,
)
def test_hair_curves_match_cycles(shown):
    add_hair(showing(*shown))
    assert_matches_cycles(0.96, 0.1 if "Normal" in shown[1] else 0.04)


def test_alpha_from_nodes_matches_cycles(scene):
    for add, node, output in (
        (add_cloud, "PointInfo", "Random"),
        (add_hair, "HairInfo", "Intercept"),
    ):
        material = support.emissive((1, 0.5, 0.2), alpha=0.5)
        tree = material.node_tree
        source = tree.nodes.new(f"ShaderNode{node}").outputs[output]
        tree.links.new(source, tree.nodes["Mix Shader"].inputs[0])
        add(material, 12)
    scene.cycles.transparent_max_bounces = 64
    assert_matches_cycles(0.95, 0.04)


def test_empty_hair_and_clouds_leave_the_rest_alone():
    support.add_primitive("cube")
    expected = support.render()
    support.add_object("Hair", bpy.data.hair_curves.new("Hair"))
    support.add_object("Cloud", bpy.data.pointclouds.new("Cloud"))
    assert np.array_equal(support.render(), expected)


def test_poly_curves_stay_straight():
    nodes = Nodes(add_hair(None))
    circle = nodes.SetCurveRadius(Curve=nodes.CurvePrimitiveCircle(Resolution=5), Radius=0.1)
    nodes.output(nodes.SetMaterial(Geometry=circle, Material=support.emissive((1, 1, 1))))
    assert_matches_cycles(0.95)


def test_geometry_nodes_show_points_but_no_bare_curves_as_in_cycles():
    nodes = Nodes(support.add_plane())
    points = nodes.MeshToPoints(Mesh=nodes.MeshCube(Size=(0.5, 0.5, 0.5)), Radius=0.1)
    line = nodes.SetCurveRadius(Curve=nodes.CurvePrimitiveLine(), Radius=0.05)
    material = showing("ObjectInfo", "Random")
    both = nodes.SetMaterial(
        Geometry=nodes.JoinGeometry(Geometry=[points, line]), Material=material
    )
    nodes.output(both, nodes.scatter(both, across=2, size=2.0, Scale=(1.5, 0.7, 1)))
    assert_matches_cycles(0.97)


@pytest.mark.parametrize(
    ("children", "shown"),
    [("NONE", ("HairInfo", "Intercept")), ("INTERPOLATED", ("TexCoord", "UV"))],
)
def test_particle_hair_matches_cycles(children, shown):
    emitter = support.add_plane(support.emissive((0, 1, 0)), location=(0, 0.5, -0.5))
    emitter.data.materials.append(showing(*shown))
    emitter.show_instancer_for_render = children == "NONE"
    settings = emitter.modifiers.new("Hair", "PARTICLE_SYSTEM").particle_system.settings
    settings.type, settings.count, settings.hair_length, settings.material = "HAIR", 20, 1.2, 2
    settings.child_type, settings.rendered_child_count = children, 3
    settings.radius_scale, settings.shape, settings.tip_radius = 0.1, -0.3, 0.2
    assert_matches_cycles(0.95, 0.04)


@pytest.mark.parametrize("add", [add_cloud, add_hair])
def test_shadows_and_bounces_match_cycles(scene, add):
    add(support.principled(base_color=(0.9, 0.3, 0.1, 1)))
    support.add_plane(support.principled(), size=8, location=(0, 0, -1.4))
    support.add_light("SUN", (-2, -1, 3), energy=3)
    scene.meshlet.bounces = scene.cycles.max_bounces = scene.cycles.diffuse_bounces = 1
    ours, theirs = (
        support.render(engine, 16).reshape(15, 6, 20, 6, 4).mean(axis=(1, 3))
        for engine in ("MESHLET", "CYCLES")
    )
    floor = theirs[theirs[..., 3] > 0.99][:, 2]
    assert np.count_nonzero(floor < 0.8 * floor.max()) > 10  # there are shadows
    assert np.abs(ours - theirs).mean() < 0.01
    assert np.abs(ours - theirs).max() < 0.08


def test_principled_hair_darkens_with_melanin(scene):
    material = support.principled()
    tree = material.node_tree
    node = tree.nodes.new("ShaderNodeBsdfHairPrincipled")
    node.parametrization = "MELANIN"
    tree.links.new(node.outputs[0], tree.nodes["Material Output"].inputs[0])
    add_hair(material)
    support.set_world((1, 1, 1))
    colors = []
    for melanin in 0.1, 0.4, 0.9:
        node.inputs["Melanin"].default_value = melanin
        picture = support.render()
        colors.append(picture[picture[..., 3] == 1][:, :3].mean(axis=0))
    assert (np.diff(colors, axis=0) < 0).all()
    assert colors[1][0] > colors[1][1] > colors[1][2]  # brown


def test_edits_of_a_cloud_reach_the_viewport():
    cloud = add_cloud(None).data
    with live_sync() as (_, current):
        before = current().geometries[0].header["sphere"][0, 3]
        store(cloud, "radius", "FLOAT", np.full(200, 5))
        cloud.update_tag()
        assert current().geometries[0].header["sphere"][0, 3] > before + 4
        cloud.resize(0)
        cloud.update_tag()
        assert not current().geometries


def test_loose_vertices_show_in_the_solid_view_but_not_in_a_lit_render(scene):
    add_scan(np.zeros((150, 150)))
    scene.render.use_persistent_data = True
    assert not in_render(exported).geometries
    for view in "SHADED", "SOLID", "SHADED":
        scene.meshlet.view = view
        picture = support.render()
        assert picture[..., 3].any() == (view == "SOLID")
        if view == "SOLID":
            left, right = picture[40:50, 30:50], picture[40:50, 70:90]
            assert left[..., 0].min() > 0.3 > left[..., 2].max()
            assert right[..., 2].min() > 0.3 > right[..., 0].max()


@pytest.mark.parametrize("add", [add_cloud, add_hair])
def test_the_solid_view_shows_their_colour_attribute(scene, add):
    data = add(None).data
    for name in data.color_attributes.keys():  # noqa: SIM118 (a list, which survives the removals)
        data.attributes.remove(data.attributes[name])
    store(data, "Green", "BYTE_COLOR", np.tile((0, 1, 0, 1), len(data.points)))
    scene.meshlet.view, scene.display.shading.color_type = "SOLID", "VERTEX"
    picture = support.render()
    red, green, _, _ = np.median(picture[picture[..., 3] == 1], axis=0)
    assert green > red + 0.1


def test_the_solid_view_outlines_a_step_in_a_scan(scene, camera):
    heights = np.zeros((200, 200))
    heights[:, 100:] = 0.5
    add_scan(heights)
    camera.location, camera.rotation_euler = (0, 0, 5), (0, 0, 0)
    scene.meshlet.view, scene.display.shading.show_object_outline = "SOLID", False
    column = support.render()[20:70, 40, 0]
    assert np.median(column) > 0.95
    assert column.min() < 0.4
    assert abs(column.argmin() - 24) <= 2


def test_the_solid_view_lights_a_scan_with_normals_like_a_surface(scene):
    scene.meshlet.view, scene.display.shading.show_object_outline = "SOLID", False
    ball = support.add_primitive("ico_sphere", smooth=True, subdivisions=6)
    surface = support.render()
    places = np.array([vertex.co for vertex in ball.data.vertices])
    ball.hide_render = True
    store(support.add_mesh("Scan", places, []).data, "normal", "FLOAT_VECTOR", places)
    apart = np.abs(support.render() - surface)[surface[..., 3] == 1]
    assert np.percentile(apart[:, :3], 90) < 0.03


def test_the_command_line_renders_a_ply_of_points(tmp_path):
    add_scan(np.zeros((60, 60)))
    source, output = str(tmp_path / "scan.ply"), tmp_path / "scan.png"
    bpy.ops.wm.ply_export(filepath=source)
    assert main(["render", source, "-o", str(output), "--size", "64x48", "--samples", "1"]) == 0
    picture = support.read_image(Path(output))
    for channel, other in (0, 2), (2, 0):
        assert np.mean(picture[..., channel] > picture[..., other] + 0.4) > 0.08


def test_a_lit_render_warns_of_the_bare_vertices_that_it_leaves_out(scene):
    support.add_camera((0, -5, 0))
    support.add_mesh("Scan", np.eye(3), [])
    for view, warnings in (("SHADED", 1), ("SOLID", 0)):
        scene.meshlet.view = view
        support.render()
        problems = last_frame.latest().problems
        assert sum(it.startswith("Scan: has only vertices") for it in problems) == warnings
