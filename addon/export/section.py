"""`scene.meshlet.section` as clip planes."""

import bpy
import numpy as np
from bpy_extras.anim_utils import action_get_channelbag_for_slot
from mathutils import Euler, Matrix, Quaternion

from ...native_bridge.errors import MeshletError

Plane = tuple[float, float, float, float]


def section_planes(scene: bpy.types.Scene, final: bool) -> tuple[Plane, ...]:
    """The section's plane or the sides of its cube, facing inward. `scene` is evaluated."""
    box = scene.meshlet.section
    if box is None or _is_deleted(box.original):
        return ()
    matrix = np.array(_to_world(box, scene.frame_current_final, final), np.float64)
    if not (np.isfinite(matrix).all() and np.linalg.det(matrix)):
        raise MeshletError(
            f'The section "{box.name}" has a zero scale, or a transform that is not finite.'
        )
    *axes, one = np.linalg.inv(matrix)
    sides = (one + sign * axis for axis in axes for sign in (1, -1))
    planes = [-axes[1]] if box.original.meshlet.is_section_plane else sides
    return tuple((a, b, c, d) for a, b, c, d in (plane.tolist() for plane in planes))


def _is_deleted(ob: bpy.types.Object) -> bool:
    """Pointers to it, such as ours, keep a deleted object in the file."""
    return not (ob.visible_get() or ob.users_collection)


def _to_world(ob: bpy.types.Object, frame: float, final: bool) -> Matrix:
    """Blender does not move an object that is turned off, so its keys and parents are read here."""
    original = ob.original
    if final:
        is_off = any(block.hide_render for block in (original, *original.users_collection))
    else:
        is_off = not original.visible_get()
    if not is_off or ob.constraints or ob.parent_type != "OBJECT":
        return ob.matrix_world
    local = _keyed_basis(original, frame)
    if ob.parent is None:
        return local
    return _to_world(ob.parent, frame, final) @ ob.matrix_parent_inverse @ local


def _keyed_basis(ob: bpy.types.Object, frame: float) -> Matrix:
    played = ob.animation_data
    keys = played and action_get_channelbag_for_slot(played.action, played.action_slot)
    if not keys:
        return ob.matrix_basis

    def channel(name: str) -> list[float]:
        values = list(getattr(ob, name))
        for curve in keys.fcurves:
            if curve.data_path == name and not curve.mute:
                values[curve.array_index] = curve.evaluate(frame)
        return values

    if ob.rotation_mode == "QUATERNION":
        rotation = Quaternion(channel("rotation_quaternion")).normalized()
    elif ob.rotation_mode == "AXIS_ANGLE":
        angle, *axis = channel("rotation_axis_angle")
        rotation = Quaternion(axis, angle)
    else:
        rotation = Euler(channel("rotation_euler"), ob.rotation_mode)
    return Matrix.LocRotScale(channel("location"), rotation, channel("scale"))
