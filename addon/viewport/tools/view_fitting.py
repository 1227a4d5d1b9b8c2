"""Frame All and Frame Selected on what the picture shows, and a Clip End that reaches it."""

import math
from contextlib import ExitStack, suppress

import bpy

from .. import live
from ..operators import bound_to

_KEYS = ("HOME", "NUMPAD_PERIOD", "C", "F", "A")  # of Blender's keymaps
# In view distances: what was framed ends within the first, and the second leaves room to move.
_NEEDED_REACH, _NEW_REACH = 2, 5
_MOST_CLIP_RATIO = 1e6  # beyond it, Blender's float matrices lose the far plane

# Each view's Clip End when it last reached. One that the user has lowered since is left alone.
_reaching: dict[int, float] = {}


def _fit_clipping() -> None:
    """A draw handler, so that it also follows framing from a menu, and zooming out."""
    context = bpy.context
    space, view, area = context.space_data, context.region_data, context.area
    if context.engine != "MESHLET" or view.view_perspective == "CAMERA":
        return
    key, end = space.as_pointer(), float(f"{_NEW_REACH * view.view_distance:.1e}")

    def extend() -> None:
        if any(area in it.screen.areas[:] for it in bpy.context.window_manager.windows):
            space.clip_end = _reaching[key] = max(space.clip_end, end)
            space.clip_start = max(space.clip_start, end / _MOST_CLIP_RATIO)

    if _NEEDED_REACH * view.view_distance <= space.clip_end:
        _reaching[key] = space.clip_end
    elif _reaching.pop(key, None) == space.clip_end:
        bpy.app.timers.register(extend)


def _frame(context: bpy.types.Context, objects: list[bpy.types.Object] | None) -> bool:
    """These, or else all. Returns whether the picture shows any of them."""
    import numpy as np

    from ....native_bridge.probing.extents import box_around
    from .surface import ray_at

    probe, view = live.session_of(context).probe(), context.region_data
    instances = probe.drawn if objects is None else probe.instances_of(objects)
    box = probe.extent(instances, ray_at(context, (0, 0)).planes, np.eye(4))
    if box is None:
        return False
    drawn = set(probe.roots_of(instances).tolist())
    others = [it.matrix_world.translation for it in objects or () if it.session_uid not in drawn]
    low, high = box_around(np.vstack([box, *others]))
    zoom = max(view.window_matrix[0][0], view.window_matrix[1][1])
    zoom *= 1 if view.is_perspective else view.view_distance
    view.view_location = (low + high) / 2
    view.view_distance = math.dist(low, high) / 2 * math.hypot(1, zoom) or view.view_distance
    return True


class MESHLET_OT_frame(bpy.types.Operator):
    bl_idname = "meshlet.frame"
    bl_label = "Frame the Picture"
    bl_description = "Frame what a section leaves, and scans without their stray points"
    bl_options = {"INTERNAL"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        view = context.region_data
        return bool(context.engine == "MESHLET" and view and view.view_perspective != "CAMERA")

    def invoke(self, context: bpy.types.Context, event: bpy.types.Event) -> set[str]:
        from ....native_bridge.errors import MeshletError

        names = "view3d.view_all", "view3d.view_selected"
        item = next((it for it in bound_to(context, event) if it.idname in names), None)
        if item is None:
            return {"PASS_THROUGH"}
        _reaching[context.space_data.as_pointer()] = context.space_data.clip_end
        context.region.tag_redraw()
        session, is_all = live.session_of(context), item.idname == names[0]
        does_more = item.properties.use_all_regions or (is_all and item.properties.center)
        is_ours = session and session.differs_from_blender and (is_all or context.mode == "OBJECT")
        objects = None if is_all else context.selected_objects
        with suppress(MeshletError):  # the view's status line has it
            if is_ours and not does_more and _frame(context, objects):
                return {"FINISHED"}
        return {"PASS_THROUGH"}


def register(undo: ExitStack) -> None:
    bpy.utils.register_class(MESHLET_OT_frame)
    undo.callback(bpy.utils.unregister_class, MESHLET_OT_frame)
    live.add_draw_handler(undo, _fit_clipping, "WINDOW", "POST_PIXEL")
    for key in _KEYS:
        live.add_key(undo, "3D View", MESHLET_OT_frame.bl_idname, key, "PRESS", any=True)
