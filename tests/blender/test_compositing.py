"""Shadow catchers, Cryptomatte, AOVs and the light passes, against Cycles."""

import bpy
import numpy as np
import pytest
import support
from node_trees import build, node


@pytest.mark.parametrize("transparent", [True, False])
def test_a_shadow_catcher_shows_only_the_shade_of_other_objects(scene, transparent):
    scene.render.film_transparent, scene.cycles.filter_width = transparent, 1.5
    support.set_world((0.2, 0.3, 0.4))
    grey = support.principled()
    support.add_plane(grey, 8, is_shadow_catcher=True)
    support.add_primitive("cube", grey, size=1, location=(1.5, -1, 0.5)).is_shadow_catcher = True
    support.add_primitive("cube", grey, location=(0, 0, 1))
    support.add_light("SUN", (-3, -2, 4), energy=3)
    support.add_camera((3, -7, 4))
    ours, theirs = support.render(samples=8), support.render("CYCLES", 64)
    assert np.abs(ours - theirs).mean() < 0.01
    assert support.agreement(ours, theirs, 0.15) > 0.95


def test_passes_still_show_a_shadow_catcher():
    support.add_plane(support.emissive((1, 1, 1)), 20, is_shadow_catcher=True)
    support.add_camera((0, 0, 5))
    bpy.context.view_layer.use_pass_z = True
    assert support.render_passes(["Depth"])["Depth"][..., 0] == pytest.approx(5, abs=1e-3)


def picked(engine, picks, folder):
    """What the Cryptomatte node finds by name, in a saved multilayer EXR."""
    scene = bpy.context.scene
    scene.render.engine, scene.compositing_node_group = engine, None
    formats = scene.render.image_settings
    formats.media_type, formats.color_depth = "MULTI_LAYER_IMAGE", "32"
    scene.render.filepath = str(folder / f"{engine}.exr")
    bpy.ops.render.render(write_still=True)
    formats.media_type = "IMAGE"

    tree = scene.compositing_node_group = bpy.data.node_groups.new("Mattes", "CompositorNodeTree")
    tree.interface.new_socket("Image", in_out="OUTPUT", socket_type="NodeSocketColor")
    matte = tree.nodes.new("CompositorNodeCryptomatteV2")
    matte.source, matte.image = "IMAGE", bpy.data.images.load(scene.render.filepath)
    assert matte.image.size  # asking reads the file, and so its layers
    tree.links.new(matte.outputs["Matte"], tree.nodes.new("NodeGroupOutput").inputs[0])
    found = {}
    for kind, name in picks:
        matte.layer_name, matte.matte_id = f"ViewLayer.Crypto{kind}", name
        found[kind, name] = support.render(engine)[..., 0]
    return found


def test_the_cryptomatte_node_picks_the_same_mattes_as_from_cycles(scene, tmp_path):
    layer = bpy.context.view_layer
    layer.use_pass_cryptomatte_object = layer.use_pass_cryptomatte_material = True
    layer.use_pass_cryptomatte_asset = True
    scene.meshlet.samples, scene.cycles.samples, scene.cycles.filter_width = 16, 128, 1.5
    red, veil = support.emissive((1, 0, 0), name="Red"), support.emissive((0, 1, 0), 0.4, "Veil")
    rig = support.add_object("Rig")
    wheel = support.add_plane(red, 1, "Wheel", parent=rig, rotation_euler=(0, 0, 0.3))
    support.add_object("Spare wheel é", wheel.data, (1.1, 0, 0), parent=wheel)
    support.add_plane(veil, 1.2, "Curtain", location=(-0.5, 0.3, 1))
    trees = bpy.data.collections.new("Trees")
    support.add_plane(red, 0.6, "Tree", collection=trees)
    support.add_object(
        "Wood", None, (0, -0.8, 0.5), instance_type="COLLECTION", instance_collection=trees
    )
    support.add_camera()
    picks = [("Object", it) for it in ("Wheel", "Spare wheel é", "Curtain", "Tree")]
    picks += [("Material", "Red"), ("Material", "Veil"), ("Asset", "Rig")]
    ours, theirs = (picked(engine, picks, tmp_path) for engine in ("MESHLET", "CYCLES"))
    for pick in picks:
        assert np.abs(ours[pick] - theirs[pick]).sum() < 0.05 * theirs[pick].sum(), pick
    assert b'"Curtain":"' in (tmp_path / "MESHLET.exr").read_bytes()


def test_aovs_and_the_uv_and_environment_passes_match_cycles(scene):
    layer = bpy.context.view_layer
    layer.use_pass_uv = layer.use_pass_environment = True
    for name, kind in ("Tint", "COLOR"), ("Mask", "VALUE"), ("Unused", "COLOR"):
        aov = layer.aovs.add()
        aov.name, aov.type = name, kind
    varied, constant = support.principled(), support.principled()
    build(varied.node_tree, node("OutputAOV", node("TexNoise")["Color"], aov_name="Tint"))
    build(varied.node_tree, node("OutputAOV", Value=node("TexGradient")["Fac"], aov_name="Mask"))
    build(constant.node_tree, node("OutputAOV", (0.1, 0.2, 0.3), aov_name="Tint"))
    for x, shown in enumerate((varied, constant, support.principled())):
        support.add_plane(shown, 0.9, location=(x - 1, 0, 0))
    support.set_world((0.2, 0.4, 0.6))
    support.add_camera((0, -2, 4))
    names = "Tint", "Mask", "Unused", "UV", "Environment"
    ours, theirs = (support.render_passes(names, engine) for engine in ("MESHLET", "CYCLES"))
    for name in names:
        assert support.agreement(ours[name], theirs[name], 0.005) > 0.98, name


PARTS = "Diffuse", "Glossy", "Transmission"
LIGHT_PASSES = [f"{part} {kind}" for part in PARTS for kind in ("Direct", "Indirect", "Color")]
SUMMED = [*LIGHT_PASSES, "Emission", "Environment", "Volume Direct"]


@pytest.fixture
def still_life(scene):
    """Each kind of scattering, a veil and a glow, under a sun and a world."""
    layer = bpy.context.view_layer
    for name in LIGHT_PASSES:
        setattr(layer, "use_pass_" + name.lower().replace(" ", "_"), True)
    layer.use_pass_emit = layer.use_pass_environment = layer.cycles.use_pass_volume_direct = True
    scene.meshlet.bounces, scene.cycles.max_bounces, scene.cycles.film_exposure = 4, 8, 0.7
    support.set_world((0.2, 0.3, 0.4))
    support.add_light("SUN", (-3, -2, 4), energy=2)
    support.add_plane(support.principled(base_color=(0.7, 0.3, 0, 1)), 6, "Floor")
    gold = support.principled(base_color=(1, 0.7, 0.2, 1), metallic=1, roughness=0.3)
    glass = support.principled(transmission_weight=1, roughness=0)
    support.add_primitive("uv_sphere", gold, True, location=(-1.2, 0, 1))
    support.add_plane(glass, 2, location=(1.3, -1, 1), rotation_euler=(1.5, 0, 0))
    support.add_plane(support.emissive((0, 1, 0), 0.4), 1.5, location=(0, -2, 0.5))
    support.add_camera((1, -7, 3), (0, 0, 0.5))


def products(passes):
    """The light that each Direct and Indirect pass stands for."""
    lights = (name for name in LIGHT_PASSES if "Color" not in name)
    return {name: passes[name] * passes[f"{name.split()[0]} Color"] for name in lights}


def assert_light_adds_up(passes):
    total = sum(products(passes).values()) + sum(passes[name] for name in SUMMED[-3:])
    assert np.allclose(total[..., :3], passes["Image"][..., :3], rtol=1e-3, atol=1e-4)


def test_light_passes_match_cycles_and_leave_the_picture_as_it_is(still_life, scene):
    ours = support.render_passes(["Image", *SUMMED], samples=4)
    assert_light_adds_up(ours)
    scene.cycles.filter_width = 1.5
    theirs = support.render_passes(SUMMED, "CYCLES", 64)
    ours, theirs = ours | products(ours), theirs | products(theirs)
    for name in SUMMED:
        means = [it[name][..., :3].mean(axis=(0, 1)) for it in (ours, theirs)]
        assert means[0] == pytest.approx(means[1], rel=0.05, abs=5e-4), name
    for name in LIGHT_PASSES:
        setattr(bpy.context.view_layer, "use_pass_" + name.lower().replace(" ", "_"), False)
    assert np.allclose(support.render(), ours["Image"], rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("setting", ["use_denoising", "use_ambient_occlusion", "use_shadows"])
def test_light_passes_add_up_with_a_setting_off(still_life, scene, setting):
    scene.meshlet.use_ambient_occlusion = setting == "use_denoising"
    setattr(scene.meshlet, setting, False)
    assert_light_adds_up(support.render_passes(["Image", *SUMMED], samples=2))


def test_the_shadow_catcher_pass_takes_the_shade_out_of_the_picture(still_life, scene):
    bpy.data.objects["Floor"].is_shadow_catcher = True
    bpy.context.view_layer.cycles.use_pass_shadow_catcher, scene.cycles.filter_width = True, 1.5
    names = ["Image", "Shadow Catcher", "Diffuse Color", "Environment"]
    ours = support.render_passes(names, samples=4)
    theirs = support.render_passes(names, "CYCLES", 64)
    assert theirs["Shadow Catcher"].min() < 0.5
    for name in names:
        assert np.abs(ours[name] - theirs[name]).mean() < 0.02, name


def test_a_holdout_hides_a_catchers_shade(scene):
    scene.render.film_transparent = True
    support.add_camera()
    support.add_light()
    support.add_plane(size=9).is_shadow_catcher = True
    support.add_plane(size=1, location=(0, 0, 1)).is_holdout = True
    assert support.render()[32, 48, 3] == 0
