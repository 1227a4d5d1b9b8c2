"""Adds a section box or plane to the scene."""

import bpy
from bpy.props import EnumProperty
from mathutils import Matrix, Vector

_SHAPES = (
    ("BOX", "Box", "Keep what is inside a box", "MESH_CUBE", 0),
    ("PLANE", "Plane", "Keep what is behind a plane", "MESH_PLANE", 1),
)


def _bounds(context: bpy.types.Context) -> tuple[Vector, Vector]:
    """The centre and the half sizes of the selected objects, or else of all that are shown."""
    import numpy as np

    selected = {ob for ob in context.selected_objects if ob.type not in ("CAMERA", "LIGHT")}
    selected.discard(context.scene.meshlet.section)
    boxes, matrices, known = [], [], {}
    for item in context.evaluated_depsgraph_get().object_instances:
        ob, root = item.object, (item.parent or item.object).original
        if ob.type in ("MESH", "POINTCLOUD", "CURVES") and (not selected or root in selected):
            key = ob.data.as_pointer()
            if key not in known:
                known[key] = [(*corner, 1.0) for corner in ob.bound_box]
            boxes.append(known[key])
            matrices.append(item.matrix_world.copy())
    if not boxes:
        return context.scene.cursor.location.copy(), Vector((1, 1, 1))
    points = (np.array(boxes) @ np.array(matrices).transpose(0, 2, 1))[..., :3].reshape(-1, 3)
    low, high = points.min(axis=0), points.max(axis=0)
    return Vector((low + high) / 2), Vector((high - low).clip((high - low).max() / 50 or 1) / 2)


def _add_empty(context: bpy.types.Context, name: str, shape: str) -> bpy.types.Object:
    empty = bpy.data.objects.new(name, None)
    empty.empty_display_type = shape
    context.scene.collection.objects.link(empty)
    return empty


def _toward_viewer(context: bpy.types.Context) -> Vector:
    """The world axis that is nearest to it."""
    view = context.space_data.region_3d if context.area and context.area.type == "VIEW_3D" else None
    toward = view.view_rotation @ Vector((0, 0, 1)) if view else Vector((0, 0, 1))
    axis = max(range(3), key=lambda index: abs(toward[index]))
    return Matrix.Identity(3)[axis] * (1 if toward[axis] > 0 else -1)


class MESHLET_OT_add_section(bpy.types.Operator):
    bl_idname = "meshlet.add_section"
    bl_label = "Add Section"
    bl_description = "Cut the scene open, with an object that you can move, turn and animate"
    bl_options = {"REGISTER", "UNDO"}
    shape: EnumProperty(name="Shape", items=_SHAPES)  # type: ignore[valid-type]

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        cls.poll_message_set("Sections are added in Object Mode")
        return bool(context.mode == "OBJECT")

    def execute(self, context: bpy.types.Context) -> set[str]:
        (centre, half), toward = _bounds(context), _toward_viewer(context)
        if self.shape == "BOX":
            handle = _add_empty(context, "Section Box", "CUBE")
            removed = half * toward / 2  # the half that faces the viewer
            handle.location = centre - removed * 1.02
            handle.scale = [
                (size - abs(cut)) * 1.02 for size, cut in zip(half, removed, strict=True)
            ]
        else:
            handle = _add_empty(context, "Section Plane", "CIRCLE")  # which lies across its y
            handle.location, handle.empty_display_size = centre, half.length
            handle.rotation_euler = toward.to_track_quat("Y", "Z").to_euler()
            handle.meshlet.is_section_plane = True
        context.scene.meshlet.section = handle
        for ob in context.selected_objects:
            ob.select_set(False)
        handle.select_set(True)
        context.view_layer.objects.active = handle
        return {"FINISHED"}
