"""Blender's cameras and viewport regions as Camera."""

from dataclasses import replace

import bpy
import numpy as np
from numpy.typing import NDArray

from ...native_bridge.errors import MeshletError
from ...native_bridge.scene.camera import Camera, Lens
from .panorama import panorama_of
from .section import section_planes

_AHEAD_OF_PANORAMA = 4.0  # the width of the window whose caps it shows: 127 degrees


def render_camera(
    camera: bpy.types.Object,
    render: bpy.types.RenderSettings,
    engine: bpy.types.RenderEngine | None = None,
) -> Camera:
    """The whole frame of an evaluated camera. An engine adds its stereo view and its size."""
    if camera is None or camera.type != "CAMERA":
        raise MeshletError("The scene has no camera. Set one in Scene Properties.")
    data = camera.data
    if data.type == "CUSTOM":
        raise MeshletError(
            f'Camera "{camera.name}" is a custom one. Meshlet Renderer draws perspective, '
            "orthographic and panoramic cameras only."
        )
    if engine is None:
        width = max(render.resolution_x * render.resolution_percentage // 100, 1)
        height = max(render.resolution_y * render.resolution_percentage // 100, 1)
        matrix, shift_x = camera.matrix_world, data.shift_x
    else:
        width, height = engine.resolution_x, engine.resolution_y
        matrix, shift_x = engine.camera_model_matrix(camera), engine.camera_shift_x(camera)

    across, up = width * render.pixel_aspect_x, height * render.pixel_aspect_y
    fitted = {"AUTO": max(across, up), "HORIZONTAL": across, "VERTICAL": up}[data.sensor_fit]
    sensor = data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width
    size = {"ORTHO": data.ortho_scale, "PANO": _AHEAD_OF_PANORAMA}.get(
        data.type, sensor / data.lens
    )
    x, y = shift_x * size, data.shift_y * size
    half_x, half_y = size * across / fitted / 2, size * up / fitted / 2
    if size <= 0 or data.clip_start >= data.clip_end:
        raise MeshletError(
            f'Camera "{camera.name}" sees nothing. Check its clip range and orthographic scale.'
        )
    pinhole = Camera(
        to_world=_without_scale(np.array(matrix, np.float64), f'Camera "{camera.name}"'),
        window=(x - half_x, x + half_x, y - half_y, y + half_y),
        width=width,
        height=height,
        near=data.clip_start,
        far=data.clip_end,
        orthographic=data.type == "ORTHO",
        clip_planes=section_planes(render.id_data, final=True),
        panorama=panorama_of(data, across, up) if data.type == "PANO" else None,
    )
    return _with_lens(_without_shear(pinhole), data)


def within_border(camera: Camera, render: bpy.types.RenderSettings) -> Camera:
    """The part of the frame that the render region keeps."""
    if not render.use_border:
        return camera
    edges = (render.border_min_x, render.border_min_y, render.border_max_x, render.border_max_y)
    size = (camera.width, camera.height) * 2
    # Blender multiplies in single precision, then truncates.
    pixels = np.array(edges, np.float32) * np.array(size, np.float32)
    left, bottom, right, top = map(int, pixels)
    return camera.cropped(left, bottom, right - left, top - bottom)


def viewport_camera(
    region: bpy.types.Region,
    view: bpy.types.RegionView3D,
    space: bpy.types.SpaceView3D,
    depsgraph: bpy.types.Depsgraph,
) -> Camera:
    """What a region shows. An orthographic view reaches behind its eye: `near` is negative."""
    # The matrix already holds the lens, and the zoom and pan of the camera view.
    projection = np.array(view.window_matrix, np.float64)
    orthographic = bool(projection[3, 3] == 1.0)
    centre = -projection[:2, 3] if orthographic else projection[:2, 2]
    left, bottom = (centre - 1) / projection.diagonal()[:2]
    right, top = (centre + 1) / projection.diagonal()[:2]

    looked_through = space.camera if view.view_perspective == "CAMERA" else None
    data = None
    if looked_through is not None and looked_through.type == "CAMERA":
        data = looked_through.evaluated_get(depsgraph).data
    if orthographic:
        near, far = (projection[2, 3] + (1, -1)) / projection[2, 2]
    else:  # a perspective matrix in single precision has all but lost the far plane
        near, far = (data or space).clip_start, (data or space).clip_end

    planes = view.clip_planes[: 4 if view.use_box_clip else 6] if view.use_clip_planes else ()
    pinhole = Camera(
        to_world=_without_scale(np.linalg.inv(np.array(view.view_matrix, np.float64)), "The view"),
        window=(float(left), float(right), float(bottom), float(top)),
        width=region.width,
        height=region.height,
        near=float(near),
        far=float(far),
        orthographic=orthographic,
        clip_planes=(
            *((a, b, c, d) for a, b, c, d in planes),
            *section_planes(depsgraph.scene_eval, final=False),
        ),
    )
    if data and data.type == "PANO":
        pinhole = _with_panorama(pinhole, data, depsgraph.scene_eval)
    return _with_lens(_without_shear(pinhole), data) if data else pinhole


def _with_panorama(region: Camera, data: bpy.types.Camera, scene: bpy.types.Scene) -> Camera:
    """It fills the camera's frame, and goes on to the region's edges."""
    corners = np.array(data.view_frame(scene=scene))
    frame = corners[:, :2] / -corners[:, 2:]
    low, size = frame.min(axis=0), np.ptp(frame, axis=0)
    panorama = panorama_of(data, *size)
    edges = np.reshape(panorama.window, (2, 2))
    shares = (np.reshape(region.window, (2, 2)) - low[:, None]) / size[:, None]
    window = tuple((edges[:, :1] + shares * np.diff(edges)).ravel().tolist())
    return replace(region, panorama=panorama._replace(window=window))


def _without_scale(matrix: NDArray[np.float64], subject: str) -> NDArray[np.float64]:
    lengths = np.linalg.norm(matrix[:3, :3], axis=0)
    if not (np.isfinite(matrix).all() and abs(np.linalg.det(matrix)) > 1e-6 * lengths.prod()):
        raise MeshletError(f"{subject} has a zero scale, or a transform that is not finite.")
    matrix[:3, :3] /= lengths
    return matrix


def _without_shear(camera: Camera) -> Camera:
    """A parent's uneven scale shears a camera. This gives its frame on square axes, unskewed."""
    axes = camera.to_world[:3, :3]
    if np.abs(axes.T @ axes - np.eye(3)).max() < 1e-4:
        return camera
    # What must be kept comes first: the direction of parallel rays, or else the plane of the film.
    order = [2, 0, 1] if camera.orthographic else [0, 1, 2]
    square, triangle = np.linalg.qr(axes[:, order])
    to_world = camera.to_world.copy()
    to_world[:3, order] = square * np.sign(triangle.diagonal())
    shear = to_world[:3, :3].T @ axes
    edges = np.reshape(camera.window, (2, 2))
    middle = edges.mean(axis=1, keepdims=True)
    moved = shear[:2] @ np.vstack([middle, [-1]]) + (edges - middle) * shear.diagonal()[:2, None]
    depth = float(shear[2, 2])
    window = tuple((moved / depth).ravel().tolist())
    near, far = camera.near * depth, camera.far * depth
    return replace(camera, to_world=to_world, window=window, near=near, far=far)


def _with_lens(camera: Camera, data: bpy.types.Camera) -> Camera:
    dof = data.dof
    if not dof.use_dof:
        return camera
    distance = dof.focus_distance
    if target := dof.focus_object:
        matrix = target.matrix_world
        if bone := target.pose and target.pose.bones.get(dof.focus_subtarget):
            matrix = matrix @ bone.matrix
        offset = np.array(matrix.translation) - camera.to_world[:3, 3]
        distance = abs(float(offset @ camera.to_world[:3, 2]))
    focal_length = 1.0 if camera.orthographic else data.lens * 1e-3
    radius = focal_length / (2 * max(dof.aperture_fstop, 1e-5))
    blades = dof.aperture_blades if dof.aperture_blades > 2 else 0
    lens = Lens(max(distance, 1e-5), radius, blades, dof.aperture_rotation, dof.aperture_ratio)
    return replace(camera, lens=lens)
