"""The compositor's passes, against Cycles'."""

import bpy
import numpy as np
import pytest
import support
from node_trees import material, node

SWITCHES = (
    "z", "mist", "normal", "position", "vector",
    "diffuse_color", "emit", "object_index", "material_index",
)  # fmt: skip
TOLERANCES = {
    "Depth": 2e-3,
    "Mist": 2e-3,
    "Normal": 0.01,
    "Position": 2e-3,
    "Vector": 0.02,
    "Diffuse Color": 0.01,
    "Emission": 1e-3,
    "Object Index": 0,
    "Material Index": 0,
}


@pytest.fixture
def layer(scene):
    layer = bpy.context.view_layer
    for name in SWITCHES:
        setattr(layer, f"use_pass_{name}", True)
    mist = support.set_world((0.3, 0.3, 0.3)).mist_settings
    mist.start, mist.depth = 3, 6
    ground = support.principled(base_color=(0.2, 0.5, 0.1, 1))
    glow = support.principled(emission_color=(1, 0.5, 0, 1), emission_strength=2, metallic=0.5)
    ground.pass_index, glow.pass_index = 3, 40
    support.add_plane(ground, 5).pass_index = 1
    ball = support.add_primitive("uv_sphere", glow, True, radius=0.7, location=(0.8, 0, 0.7))
    ball.pass_index = 7
    camera = support.add_camera((1, -6, 3), (0, 0, 0.4))
    for frame, step in (1, 0.0), (2, 0.1), (3, 0.25):
        for mover in ball, camera:
            mover.location.x += step
            mover.rotation_euler.z += step / 4
            mover.keyframe_insert("location", frame=frame)
            mover.keyframe_insert("rotation_euler", frame=frame)
    scene.frame_set(2)
    return layer


def assert_passes_match(names):
    ours, theirs = support.render_passes(names), support.render_passes(names, "CYCLES")
    assert all(np.ptp(theirs[name][..., :3]) > 0 for name in names)
    if "Vector" in names and bpy.app.version < (5, 2, 6):
        # Cycles 5.2.2 moves the background too. Ours holds still, as in 5.2.6 and 5.3.
        theirs["Vector"][theirs["Depth"][..., 0] > 1e9] = 0
    differences = {name: np.abs(ours[name] - theirs[name]).max(axis=2) for name in names}
    shares = {name: (differences[name] <= TOLERANCES[name]).mean() for name in names}
    assert {name: share for name, share in shares.items() if share < 0.98} == {}


@pytest.mark.parametrize("camera", ["PERSP", "ORTHO"])
def test_passes_match_cycles(layer, scene, camera):
    scene.camera.data.type = camera
    assert_passes_match(list(TOLERANCES))


@pytest.mark.parametrize("falloff", ["LINEAR", "INVERSE_QUADRATIC"])
def test_mist_falloff(layer, scene, falloff):
    scene.world.mist_settings.falloff = falloff
    assert_passes_match(["Mist"])


def test_passes_see_through_faint_surfaces(layer):
    for x, alpha in (-1, 0.3), (0.6, 0.8):
        veil = support.add_plane(support.emissive((0, 0, 1), alpha), 1.5, location=(x, -2, 1.5))
        veil.pass_index = 9
    assert_passes_match(["Depth", "Mist", "Position", "Emission", "Diffuse Color", "Object Index"])


@pytest.mark.parametrize("threshold", [0.0, 0.2, 0.9])
def test_the_alpha_threshold_picks_the_surface(layer, threshold):
    layer.pass_alpha_threshold = threshold
    for x, alpha in (-1, 0.3), (0.6, 0.8):
        veil = support.emissive((0, 0, 1), alpha)
        support.add_plane(veil, 1.5, location=(x, -2, 1.5), pass_index=9)
    assert_passes_match(["Depth", "Position", "Object Index"])


def test_film_exposure_scales_light_and_nothing_else(layer, scene):
    scene.cycles.film_exposure = 2.5
    assert_passes_match(list(TOLERANCES))
    support.add_light("SUN", (1, -2, 3), energy=0.3)
    support.add_plane(support.emissive((0, 0, 0.2), 0.5), 1.5, location=(-1, -2, 1.5))
    for engine in "MESHLET", "CYCLES":
        scene.cycles.film_exposure = 1
        plain = support.render(engine)
        scene.cycles.film_exposure = 2.5
        assert np.allclose(support.render(engine), plain * (2.5, 2.5, 2.5, 1), atol=1e-4)


def test_holdout_in_passes(layer, scene):
    scene.render.film_transparent = True
    support.add_plane(support.principled(), 1.5, location=(0, -2, 1.5), is_holdout=True)
    assert_passes_match(["Depth", "Mist", "Emission", "Diffuse Color"])


@pytest.mark.parametrize("share", [0.7, 1.0])
def test_holdout_shader_in_passes(layer, share):
    hole = material(node("MixShader", share, node("BsdfDiffuse"), node("Holdout")))
    hole.pass_index = 5
    support.add_plane(hole, 1.5, location=(0, -2, 1.5), pass_index=9)
    assert_passes_match(list(TOLERANCES))


def test_samples_smooth_colours_but_not_depth_or_indices(layer):
    names = ["Depth", "Object Index", "Emission"]
    one, many = support.render_passes(names), support.render_passes(names, samples=8)
    assert np.array_equal(one["Depth"], many["Depth"])
    assert np.array_equal(one["Object Index"], many["Object Index"])
    assert len(np.unique(one["Emission"][..., 0])) == 2 < len(np.unique(many["Emission"][..., 0]))
    assert many["Emission"].sum() == pytest.approx(one["Emission"].sum(), rel=0.01)


def test_occlusion_pass_works_with_occlusion_off(layer, scene):
    layer.use_pass_ambient_occlusion, scene.meshlet.use_ambient_occlusion = True, False
    name = "Ambient Occlusion"
    ours = support.render_passes([name])[name][..., 0]
    theirs = support.render_passes([name], "CYCLES", 256)[name][..., 0]
    assert np.abs(ours - theirs).mean() < 0.025


def test_edits_between_renders_survive_persistent_data_with_the_vector_pass(scene):
    scene.render.use_persistent_data = bpy.context.view_layer.use_pass_vector = True
    glow = support.emissive((1, 0, 0))
    plane = support.add_plane(glow)
    support.add_camera()
    assert support.render()[32, 48].tolist() == [1, 0, 0, 1]
    glow.node_tree.nodes["Emission"].inputs["Color"].default_value = (0, 1, 0, 1)
    assert support.render()[32, 48].tolist() == [0, 1, 0, 1]
    plane.location.x = 50
    assert support.render()[32, 48, 1] < 0.5
