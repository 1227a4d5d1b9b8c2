"""Motion blur and the vectors of deforming meshes, against Cycles."""

import bpy
import numpy as np
import pytest
import support
from export_support import Nodes, add_fan

from meshlet_renderer.native_bridge.passes.post import open_image_denoise


def animate(target, name, before, after):
    """Evenly, over the frames on either side of the first."""
    for frame, value in (-9, before), (11, after):
        middle = np.add(before, after) / 2
        setattr(target, name, (middle + 4 * (np.subtract(value, middle))).tolist())
        target.keyframe_insert(name, frame=frame)


def bent_sheet(cuts):
    ob = support.add_primitive(
        "grid", support.emissive((1, 1, 1)), x_subdivisions=cuts, y_subdivisions=cuts, size=1
    )
    ob.shape_key_add()
    key = ob.shape_key_add()
    key.slider_min, key.slider_max = -10, 10
    for point in key.data:
        point.co.x += 0.5 + point.co.y
    animate(key, "value", -1.8, 2.2)


def mover(_):
    animate(support.add_plane(support.emissive((1, 1, 1)), 1), "location", (-2, 0, 0), (2, 1, 0))


def spinner(_):
    blade = support.add_plane(support.emissive((1, 1, 1)), 1, scale=(-2.4, 0.6, 1))
    animate(blade, "rotation_euler", (0, 0, -5), (0, 0, 5))


def instances(_):
    leaf = add_fan(5, support.emissive((1, 1, 1)), hide_render=True)
    nodes = Nodes(add_fan(4))
    source = nodes.ObjectInfo("Geometry", Object=leaf, As_Instance=True)
    step = nodes.tree.nodes.new("ShaderNodeMath")
    step.operation, step.inputs[1].default_value = "MULTIPLY_ADD", 1.0
    step.inputs[2].default_value = -1.0
    nodes.tree.links.new(nodes.InputSceneTime(1), step.inputs[0])
    scattered = nodes.scatter(source, 2, 1.2)
    nodes.output(nodes.TranslateInstances(Instances=scattered, Translation=step.outputs[0]))


def points(_):
    nodes = Nodes(add_fan(4))
    frame = nodes.InputSceneTime(1)
    moved = nodes.SetPosition(Geometry=nodes.input, Offset=frame)
    cloud = nodes.MeshToPoints(Mesh=moved, Radius=0.25)
    nodes.output(nodes.SetMaterial(Geometry=cloud, Material=support.emissive((1, 1, 1))))
    bpy.context.scene.camera.location = (1, 1, 6)


def velocities(scene):
    scene.render.fps = 30
    ob = support.add_plane(support.emissive((1, 1, 1)), 1, scale=(1.5, 1, 1))
    attribute = ob.data.attributes.new("velocity", "FLOAT_VECTOR", "POINT")
    attribute.data.foreach_set("vector", [40, 20, 0] * 4)


def camera(scene):
    support.add_plane(support.emissive((1, 1, 1)), 1)
    animate(scene.camera, "rotation_euler", (0, -0.3, 0), (0, 0.3, 0))
    animate(scene.camera.data, "lens", 42, 58)


def late_shutter(scene):
    mover(scene)
    scene.render.motion_blur_position, scene.render.motion_blur_shutter = "START", 0.8
    curve = scene.render.motion_blur_shutter_curve
    curve.curves[0].points[0].location.y = 0
    curve.update()


@pytest.mark.parametrize(("width", "thickness"), [(96, 0.14), (400, 0.015)])
def test_a_fast_object_leaves_a_streak_and_not_a_row_of_copies(scene, width, thickness):
    scene.render.resolution_x, scene.render.resolution_y = width, 16
    scene.render.use_motion_blur, scene.render.motion_blur_shutter = True, 1.0
    support.add_camera()
    rod = support.add_plane(support.emissive((1, 1, 1)), 1, scale=(thickness, 2, 1))
    animate(rod, "location", (-2.5, 0, 0), (2.5, 0, 0))
    row = support.render(samples=8)[..., 0].mean(axis=0)
    first, *_, last = np.flatnonzero(row > 0.1 * row.max())
    assert last - first > width / 3
    streak = row[first + 5 : last - 5]
    if not open_image_denoise.is_available():  # our filter leaves the grain, and copies lie apart
        streak = np.convolve(streak, np.ones(width // 96) / (width // 96), "valid")
    assert streak.min() > 0.6 * streak.mean()
    scene.meshlet.use_denoising, scene.cycles.filter_width = False, 1.5
    ours, theirs = support.render(), support.render("CYCLES", 256)
    assert ours[..., 0].sum() == pytest.approx(theirs[..., 0].sum(), rel=0.08)


CASES = [mover, spinner, instances, points, velocities, camera, late_shutter]
CASES += [lambda _: bent_sheet(4), lambda _: bent_sheet(40)]
NAMES = [case.__name__ for case in CASES[:-2]] + ["small mesh", "posed mesh"]


@pytest.mark.parametrize("build", CASES, ids=NAMES)
def test_blur_is_as_in_cycles(build):
    scene = support.reset(48, 32)
    scene.meshlet.use_shadows = scene.meshlet.use_ambient_occlusion = False
    scene.cycles.filter_width = 1.5
    support.add_camera()
    build(scene)
    scene.frame_set(1)
    sharp = support.render(samples=24)
    scene.render.use_motion_blur = True
    ours, theirs = support.render(), support.render("CYCLES", 128)
    assert (np.abs(sharp - theirs) > 0.15).any(axis=2).mean() > 0.02
    assert (np.abs(ours - theirs) > 0.15).any(axis=2).mean() < 0.002
    assert (scene.frame_current, scene.frame_subframe) == (1, 0)


@pytest.mark.parametrize(
    ("build", "switch"),
    [*((it, "motion_blur") for it in (mover, instances, camera)), (velocities, "deform_motion")],
)
def test_an_object_may_turn_its_own_blur_off(build, switch):
    scene = support.reset(48, 32)
    support.add_camera()
    build(scene)
    scene.frame_set(1)
    sharp = support.render(samples=2)
    scene.render.use_motion_blur = True
    assert np.abs(support.render() - sharp).max() > 0.3
    for ob in scene.objects:
        setattr(ob.cycles, f"use_{switch}", ob.hide_render)
    np.testing.assert_allclose(support.render(), sharp, atol=1e-3)


def test_a_shadow_catcher_catches_a_blurred_shadow(scene):
    scene.render.film_transparent, scene.meshlet.samples = True, 4
    support.add_camera()
    support.add_light()
    support.add_plane(size=9, location=(0, 0, -1), is_shadow_catcher=True)
    mover(scene)
    bpy.context.scene.objects["Plane.001"].visible_camera = False
    scene.frame_set(1)
    sharp = np.count_nonzero(support.render()[..., 3] > 0.1)
    scene.render.use_motion_blur = True
    assert np.count_nonzero(support.render()[..., 3] > 0.1) > 1.2 * sharp > 0


def test_a_blurred_frame_is_the_same_alone_and_in_a_range(scene):
    scene.render.use_motion_blur, scene.meshlet.samples = True, 3
    support.add_camera()
    bent_sheet(40)
    mover(scene)

    def frames(persistent):
        scene.render.use_persistent_data = persistent
        for frame in (1, 2):
            scene.frame_set(frame)
            yield support.render()

    np.testing.assert_array_equal(list(frames(True)), list(frames(False)))


@pytest.mark.parametrize("cuts", [4, 40])
def test_vectors_follow_deformation(cuts, scene):
    support.add_camera()
    bent_sheet(cuts)
    scene.frame_set(1)
    bpy.context.view_layer.use_pass_vector = True
    ours, theirs = (support.render_passes(["Vector"], it)["Vector"] for it in ("MESHLET", "CYCLES"))
    assert np.abs(theirs).max() > 10
    assert (np.abs(ours - theirs) > 0.2).any(axis=2).mean() < 0.005
