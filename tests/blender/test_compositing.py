"""Shadow catchers, Cryptomatte and AOVs, against Cycles."""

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
