"""The Solid view against Workbench."""

import bpy
import numpy as np
import pytest
import support

LOOKS = {
    "studio": {},
    "no specular": {"show_specular_highlight": False, "studio_light": "outdoor.sl"},
    "world lighting": {"use_world_space_lighting": True, "studiolight_rotate_z": 0.9},
    "matcap": {"light": "MATCAP", "studio_light": "red_wax.exr", "color_type": "SINGLE"},
    "flat": {"light": "FLAT"},
    "object": {"color_type": "OBJECT"},
    "random": {"color_type": "RANDOM"},
    "attribute": {"color_type": "VERTEX"},
    "texture": {"color_type": "TEXTURE"},
    "single": {"color_type": "SINGLE", "single_color": (0.9, 0.4, 0.1)},
    "screen cavity": {
        "show_cavity": True,
        "cavity_type": "SCREEN",
        "curvature_ridge_factor": 1.0,
        "curvature_valley_factor": 1.4,
    },
    "world cavity": {"show_cavity": True, "cavity_type": "WORLD", "cavity_valley_factor": 2.0},
    "shadow": {"show_shadows": True, "shadow_intensity": 0.8},
    "outline": {"show_object_outline": True, "object_outline_color": (1.0, 0.2, 0.0)},
    "backface culling": {"show_backface_culling": True},
    "x-ray": {"show_xray": True, "xray_alpha": 0.3, "show_object_outline": True},
}


def displayed(color, **settings):
    material = support.principled()
    material.diffuse_color = color
    for name, value in settings.items():
        setattr(material, name, value)
    return material


def still_life(scene):
    """Smooth and flat, metal and matte, textured and painted, instanced and seen from behind."""
    scene.render.resolution_x, scene.render.resolution_y = 128, 96
    scene.meshlet.view, scene.display.render_aa = "SOLID", "OFF"
    scene.display.matcap_ssao_samples, scene.display.matcap_ssao_distance = 64, 0.5
    scene.world.color = (0.1, 0.15, 0.2)
    support.add_camera((3.0, -6.0, 3.5), (0.0, 0.0, 0.3), lens=45)

    gold = displayed((0.9, 0.6, 0.2, 1.0), metallic=1.0, roughness=0.3)
    head = support.add_primitive("monkey", gold, smooth=True, location=(-1.3, 0, 0.8))
    head.color = (0.2, 0.8, 0.3, 0.4)
    ball = support.add_primitive("uv_sphere", gold, True, location=(1.2, -0.6, 0.7), radius=0.8)
    painted = ball.data.color_attributes.new("Paint", "FLOAT_COLOR", "POINT")
    for vertex, item in zip(ball.data.vertices, painted.data, strict=True):
        item.color = (*(np.array(vertex.co) / 1.6 + 0.5), 1.0)
    ball.data.color_attributes.active_color = painted

    tiles = displayed((0.5, 0.5, 0.7, 1.0), roughness=0.9)
    image = tiles.node_tree.nodes.new("ShaderNodeTexImage")
    image.image = bpy.data.images.new("Ramp", 8, 8)
    image.image.pixels = [c for y in range(8) for x in range(8) for c in (x / 7, y / 7, 0.4, 1)]
    support.add_plane(tiles, size=5.0, name="A floor with a long name")
    support.add_plane(displayed((0.9, 0.9, 0.1, 0.5)), name="Pane", location=(1.5, 0, 1.6))
    support.add_plane(name="Back", location=(0, 1.8, 1), rotation_euler=(-1.4, 0, 0))

    kit = bpy.data.collections.new("Kit")
    cube = support.add_primitive("cube", displayed((0.8, 0.1, 0.1, 1.0)), size=0.7)
    scene.collection.objects.unlink(cube)
    kit.objects.link(cube)
    for x in (-0.2, 0.5):
        support.add_object(
            "Copy", None, (x, -1.7, 0.36), instance_type="COLLECTION", instance_collection=kit
        )


def choose(shading, look):
    for name, value in look.items():
        setattr(shading, name, value)


def mean_error(ours, theirs):
    return float(np.abs(ours - theirs)[..., :3].mean())


@pytest.mark.parametrize("look", LOOKS)
def test_a_render_looks_like_workbench(scene, look):
    if look == "matcap":
        bpy.utils.expose_bundled_modules()
        pytest.importorskip("OpenImageIO")
    still_life(scene)
    plain = support.render()
    choose(scene.display.shading, LOOKS[look])
    ours, theirs = support.render(), support.render("BLENDER_WORKBENCH")
    assert mean_error(ours, theirs) < 0.02
    if LOOKS[look]:  # an outline changes too few pixels for the mean to notice that it is missing
        assert mean_error(ours, theirs) < 0.4 * mean_error(plain, theirs)


def test_a_flipped_matcap_mirrors_a_balls_light(scene):
    bpy.utils.expose_bundled_modules()
    pytest.importorskip("OpenImageIO")
    support.add_camera((0, -5, 0))
    support.add_primitive("uv_sphere", smooth=True)
    scene.meshlet.view = "SOLID"
    choose(scene.display.shading, {"light": "MATCAP", "studio_light": "basic_side.exr"})
    plain = support.render()
    scene.display.shading.meshlet.use_matcap_flip = True
    flipped = support.render()
    assert mean_error(flipped, plain[:, ::-1]) < 0.1 * mean_error(flipped, plain)


def test_a_kept_scene_follows_each_change_of_look(scene):
    still_life(scene)
    for made in bpy.data.meshes:
        if not made.materials:
            made.materials.append(displayed((0.5, 0.5, 0.5, 1.0)))
    shading, kept = scene.display.shading, {}
    scene.render.use_persistent_data = True
    for shading.color_type in ("SINGLE", "OBJECT", "RANDOM", "VERTEX", "TEXTURE", "MATERIAL"):
        kept[shading.color_type] = support.render()
    scene.render.use_persistent_data = False
    for shading.color_type, picture in kept.items():
        assert np.array_equal(picture, support.render()), shading.color_type


def test_tiles_leave_no_seams_in_lines_or_cavity(scene, emulate):
    still_life(scene)
    choose(scene.display.shading, LOOKS["outline"] | LOOKS["screen cavity"])
    whole = support.render()
    emulate(tile_pixels=2000)
    assert support.agreement(support.render(), whole) > 0.999
