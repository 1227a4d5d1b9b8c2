"""Blender's panoramic cameras."""

import math

import bpy

from ...native_bridge.scene.camera import Panorama


def panorama_of(data: bpy.types.Camera, across: float, up: float) -> Panorama:
    """For a frame of these proportions."""
    panorama = _unshifted(data, across, up)
    left, right, bottom, top = panorama.window
    x, y = data.shift_x * (right - left), data.shift_y * (top - bottom)
    return panorama._replace(window=(left + x, right + x, bottom + y, top + y))


def _unshifted(data: bpy.types.Camera, across: float, up: float) -> Panorama:
    fitted = {"AUTO": max(across, up), "HORIZONTAL": across, "VERTICAL": up}[data.sensor_fit]
    sensor = data.sensor_height if data.sensor_fit == "VERTICAL" else data.sensor_width
    width, height, fov = sensor * across / fitted, sensor * up / fitted, data.fisheye_fov
    match data.panorama_type:
        case "EQUIRECTANGULAR":
            window = data.longitude_min, data.longitude_max, data.latitude_min, data.latitude_max
            return Panorama("EQUIRECTANGULAR", window)
        case "CENTRAL_CYLINDRICAL":
            left, right = data.central_cylindrical_range_u_min, data.central_cylindrical_range_u_max
            heights = data.central_cylindrical_range_v_min, data.central_cylindrical_range_v_max
            bottom, top = (it / data.central_cylindrical_radius for it in heights)
            return Panorama("CYLINDER", (left, right, bottom, top))
        case "EQUIANGULAR_CUBEMAP_FACE":
            return Panorama("CUBE_FACE", _centred(math.pi / 2, math.pi / 2))
        case "MIRRORBALL":
            return Panorama("EQUISOLID", _centred(4, 4))
        case "FISHEYE_EQUIDISTANT":
            return Panorama("POLYNOMIAL", _centred(fov, fov), fov)
        case "FISHEYE_EQUISOLID":
            lens = data.fisheye_lens
            return Panorama("EQUISOLID", _centred(width / lens, height / lens), fov)
    # Its terms take millimetres, and the window is in sensor widths.
    terms = (-getattr(data, f"fisheye_polynomial_k{power}") * width**power for power in range(5))
    return Panorama("POLYNOMIAL", _centred(1, height / width), fov, tuple(terms))


def _centred(width: float, height: float) -> tuple[float, float, float, float]:
    return -width / 2, width / 2, -height / 2, height / 2
