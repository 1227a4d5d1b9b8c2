"""Emissive scenes at one sample, through every kind of camera, against Cycles."""

import math
from types import SimpleNamespace

import bpy
import numpy as np
import pytest
import support
from mathutils import Matrix, Vector

from meshlet_renderer.addon.export.camera import render_camera, viewport_camera


def still_life(origin=(0, 0, 0), **camera):
    """Sub-pixel and large triangles, and a floor that passes under the camera."""
    at = Vector(origin)
    floor = support.add_plane(
        support.emissive((0.1, 0.2, 0.6)), 60, location=at - Vector((0, 0, 1))
    )
    floor.rotation_euler.z = 0.3
    red, green = support.emissive((0.9, 0.1, 0.1)), support.emissive((0.1, 0.8, 0.2))
    support.add_primitive("monkey", red, location=at + Vector((-1.2, 0, 0)), rotation=(0, 0.2, 0.5))
    ball = support.add_primitive(
        "uv_sphere", green, segments=160, ring_count=80, location=at + Vector((1.1, 0.5, -0.2))
    )
    ball.scale = (-1, 0.8, 1.1)
    support.add_primitive("cube", support.emissive((1, 1, 0)), location=at + Vector((0, 2, 0.2)))
    return support.add_camera(at + Vector((1.3, -6.1, 1.7)), at, **camera)


def resize(width, height, **settings):
    render = bpy.context.scene.render
    render.resolution_x, render.resolution_y = width, height
    for key, value in settings.items():
        setattr(render, key, value)


VIEWS = {
    "perspective": ((160, 112), {}),
    "shifted": ((160, 112), {"shift_x": 0.21, "shift_y": -0.13}),
    "orthographic": ((160, 112), {"type": "ORTHO", "ortho_scale": 6.3, "shift_x": 0.1}),
    "portrait": ((112, 160), {"shift_y": 0.1, "lens": 35}),
    "floor crossing the near plane": ((160, 112), {"lens": 12, "clip_start": 3.5}),
    "2 km from the origin": ((160, 112), {"origin": (2000, -300, 40)}),
}


@pytest.mark.parametrize("view", VIEWS)
def test_every_raster_mode_matches_cycles(scene, view):
    size, settings = VIEWS[view]
    resize(*size)
    still_life(**settings)
    expected = support.render("CYCLES")
    for scene.meshlet.raster in support.RASTER_MODES:
        assert support.agreement(support.render(), expected) >= 0.995, scene.meshlet.raster


@pytest.mark.parametrize(
    ("size", "render", "camera"),
    [
        ((120, 80), {}, {"sensor_fit": "VERTICAL", "sensor_height": 20, "shift_x": 0.2}),
        ((80, 120), {}, {"sensor_fit": "HORIZONTAL", "sensor_width": 30, "shift_y": 0.2}),
        ((80, 120), {}, {"sensor_fit": "VERTICAL", "type": "ORTHO", "shift_y": 0.1}),
        ((120, 80), {"pixel_aspect_y": 2}, {"shift_x": 0.1, "shift_y": 0.1}),
        ((80, 120), {"pixel_aspect_x": 1.7}, {"type": "ORTHO", "shift_y": 0.1}),
        ((120, 80), {"pixel_aspect_x": 2}, {"sensor_fit": "VERTICAL", "shift_x": 0.1}),
        ((120, 80), {}, {"clip_start": 5.6, "clip_end": 7.5}),
        ((120, 80), {}, {"type": "ORTHO", "clip_start": 5.6, "clip_end": 7.5}),
        ((333, 217), {"resolution_percentage": 37}, {}),
    ],
)
def test_camera_settings_match_cycles(size, render, camera):
    resize(*size, **render)
    still_life(**camera)
    assert support.agreement(support.render(), support.render("CYCLES")) >= 0.995


@pytest.mark.parametrize("scale", [(3, 0.5, 2), (-1, 1, 1), (-1, -1, -1)])
def test_scaled_camera_matches_cycles(scale):
    camera = still_life()
    camera.scale = scale
    if scale[2] < 0:
        camera.rotation_euler.rotate_axis("Y", math.pi)
    assert support.agreement(support.render(), support.render("CYCLES")) >= 0.995


@pytest.mark.parametrize("crop", [False, True])
def test_border_matches_cycles(crop):
    edges = {"border_min_x": 0.3, "border_max_x": 0.87, "border_min_y": 0.1, "border_max_y": 0.7}
    resize(150, 110, use_border=True, use_crop_to_border=crop, film_transparent=True, **edges)
    still_life()
    assert support.agreement(support.render(), support.render("CYCLES")) >= 0.995


@pytest.mark.parametrize("kind", ["PERSP", "ORTHO"])
def test_a_camera_that_its_parent_shears_matches_cycles(kind):
    camera = still_life(type=kind, shift_y=0.1, lens=25)
    camera.parent = support.add_object("Rig", scale=(1, 1, 2))
    assert support.agreement(support.render(), support.render("CYCLES")) >= 0.995


def test_markers_switch_cameras(scene):
    first, second = still_life(), support.add_camera((-4, 4, 3))
    scene.timeline_markers.new("First", frame=1).camera = first
    scene.timeline_markers.new("Second", frame=2).camera = second
    scene.render.use_persistent_data = True
    frames = {}
    for engine in ("MESHLET", "CYCLES"):
        for frame in (1, 2):
            scene.frame_set(frame)
            frames[engine, frame] = support.render(engine)
    assert support.agreement(frames["MESHLET", 1], frames["MESHLET", 2]) < 0.9
    for frame in (1, 2):
        assert support.agreement(frames["MESHLET", frame], frames["CYCLES", frame]) >= 0.995


def test_stereo_views_match_cycles(scene, tmp_path):
    still_life().data.stereo.interocular_distance = 0.5
    scene.render.use_multiview = True
    scene.render.image_settings.file_format = "OPEN_EXR"
    for scene.render.engine in ("MESHLET", "CYCLES"):
        scene.render.filepath = str(tmp_path / scene.render.engine)
        bpy.ops.render.render(write_still=True)
    eyes = {path.stem: support.read_image(path) for path in tmp_path.iterdir()}
    assert support.agreement(eyes["MESHLET_L"], eyes["MESHLET_R"]) < 0.9
    for eye in "LR":
        assert support.agreement(eyes[f"MESHLET_{eye}"], eyes[f"CYCLES_{eye}"]) >= 0.995


def test_focus_follows_an_object_along_the_view_axis(scene):
    camera = support.add_camera((0, 0, 5), lens=80)
    camera.data.dof.use_dof, camera.data.dof.aperture_fstop = True, 2.0
    camera.data.dof.focus_object = support.add_object("Focus", location=(3, 4, 1))
    lens = render_camera(camera.evaluated_get(bpy.context.evaluated_depsgraph_get()), scene.render)
    assert lens.lens[:2] == pytest.approx((4.0, 0.02))


@pytest.mark.parametrize("kind", ["PERSP", "ORTHO"])
@pytest.mark.parametrize("zoom", [1.0, 2.5])
def test_viewport_camera_projects_as_the_region_does(kind, zoom):
    ob = support.add_camera((3, -5, 2), type=kind, shift_x=0.2, clip_start=0.3, clip_end=900)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    pan = Matrix.Translation((0.3, -0.1, 0)) @ Matrix.Diagonal((zoom, zoom, 1, 1))
    view = SimpleNamespace(
        window_matrix=pan @ ob.calc_matrix_camera(depsgraph, x=200, y=100),
        view_matrix=ob.matrix_world.inverted(),
        view_perspective="CAMERA",
        use_clip_planes=True,
        use_box_clip=False,
        clip_planes=[(1, 0, 0, number) for number in range(6)],
    )
    region = SimpleNamespace(width=200, height=100)
    camera = viewport_camera(region, view, SimpleNamespace(camera=ob), depsgraph)

    point = Vector((0.4, 0.7, -0.3, 1))
    clip = view.window_matrix @ view.view_matrix @ point
    x, y, z, _ = np.linalg.inv(camera.to_world) @ point
    x, y = (x, y) if kind == "ORTHO" else (x / -z, y / -z)
    left, right, bottom, top = camera.window
    ours = (2 * (x - left) / (right - left) - 1, 2 * (y - bottom) / (top - bottom) - 1)
    assert ours == pytest.approx((clip.x / clip.w, clip.y / clip.w), abs=1e-5)
    assert (camera.near, camera.far) == pytest.approx((0.3, 900), rel=1e-3)
    assert camera.clip_planes == tuple(view.clip_planes)  # only a quad view's box clip has four
