"""File > Import > Link Heavy Model, and a linked model's panel."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import bpy
from bpy.props import CollectionProperty, StringProperty
from bpy_extras.io_utils import ImportHelper
from mathutils import Matrix, Vector

from . import linked_models

_OUT_OF_SIGHT = 1000  # a view's default Clip End
_MAP_COORDINATES = 4096  # from here on a float's step is half a thousandth
_SITE = 100_000  # files farther apart than this share no grid, unless both are on a map


def _origin_for(positions: Any) -> tuple[float, ...]:
    """The middle of a model that would lie out of sight or lose precision. Otherwise zero."""
    import numpy as np

    middle = np.median(positions[:: len(positions) // 4096 + 1], axis=0)
    gap = np.linalg.norm(np.clip(0, *np.quantile(positions, (0.01, 0.99), axis=0)))
    is_far = gap > _OUT_OF_SIGHT or np.abs(middle).max() >= _MAP_COORDINATES
    return tuple((middle.round() * is_far).tolist())


def link_model(path: Path, collection: bpy.types.Collection) -> bpy.types.Object:
    """A new Empty, or a MeshletError. A file in map coordinates comes to the world's origin."""
    from ...native_bridge.errors import MeshletError
    from ...native_bridge.geometry.files.spans import UnreadableFileError
    from ...native_bridge.geometry.files.survey import sampled_positions

    try:
        origin = _origin_for(sampled_positions(path))
    except UnreadableFileError as error:
        raise MeshletError(f"Cannot read {path}: {error}.") from None
    source = str(path.absolute())
    if bpy.data.filepath and bpy.context.preferences.filepaths.use_relative_paths:
        with suppress(ValueError):  # it is on another drive
            source = bpy.path.relpath(source)
    empty = bpy.data.objects.new(path.stem, None)
    empty.meshlet.origin, empty.meshlet.source = origin, source
    collection.objects.link(empty)
    return empty


def _line_up(empty: bpy.types.Object, context: bpy.types.Context) -> None:
    """Tiles of one map must keep their places beside each other."""
    own = Vector(empty.meshlet.origin)

    def shares_grid(other: bpy.types.Object) -> bool:
        theirs = Vector(other.meshlet.origin)
        is_near = (own - theirs).length < _SITE or min(own.length, theirs.length) > _SITE
        return is_near and bool(own.length or theirs.length)

    linked = (ob for ob in context.scene.objects if ob.type == "EMPTY" and ob.meshlet.source)
    others = [ob for ob in linked if ob != empty and shares_grid(ob)]
    if others:
        other = min(others, key=lambda ob: (own - Vector(ob.meshlet.origin)).length)
        context.view_layer.update()
        apart = own - Vector(other.meshlet.origin)
        empty.matrix_world = other.matrix_world @ Matrix.Translation(apart)


class MESHLET_OT_link_model(bpy.types.Operator, ImportHelper):
    bl_idname = "meshlet.link_model"
    bl_label = "Link Heavy Model"
    bl_description = "Show a PLY, STL, LAS or LAZ file in Meshlet Renderer without importing it"
    bl_options = {"REGISTER", "UNDO"}
    filter_glob: StringProperty(  # type: ignore[valid-type]
        default="*.ply;*.stl;*.las;*.laz", options={"HIDDEN"}
    )
    files: CollectionProperty(  # type: ignore[valid-type]
        type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        from ...native_bridge.errors import MeshletError

        chosen, made = Path(bpy.path.abspath(self.filepath)), []
        for path in [chosen.parent / it.name for it in self.files if it.name] or [chosen]:
            try:
                made.append(link_model(path, context.collection))
            except MeshletError as error:
                self.report({"ERROR"}, str(error))
            else:
                _line_up(made[-1], context)
        if not made:
            return {"CANCELLED"}
        if context.mode == "OBJECT":
            for ob in [*context.selected_objects, *made]:
                ob.select_set(ob in made)
            context.view_layer.objects.active = made[-1]
        if context.engine != "MESHLET":
            self.report({"INFO"}, "Other engines than Meshlet Renderer show only a box")
        return {"FINISHED"}


class MESHLET_OT_reload_model(bpy.types.Operator):
    bl_idname = "meshlet.reload_model"
    bl_label = "Reload"
    bl_description = "Look at the file again, and build it if it has changed or its build failed"
    bl_options = {"INTERNAL", "UNDO"}

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        return bool(context.object and context.object.meshlet.source)

    def execute(self, context: bpy.types.Context) -> set[str]:
        linked_models.reload(context.object)
        return {"FINISHED"}


class MESHLET_PT_linked_model(bpy.types.Panel):
    bl_label = "Linked Model"
    bl_space_type = "PROPERTIES"
    bl_region_type = "WINDOW"
    bl_context = "data"

    @classmethod
    def poll(cls, context: bpy.types.Context) -> bool:
        ob = context.object
        return bool(
            ob and ob.type == "EMPTY" and (ob.meshlet.source or context.engine == "MESHLET")
        )

    def draw(self, context: bpy.types.Context) -> None:
        layout, own = self.layout, context.object.meshlet
        layout.use_property_split, layout.use_property_decorate = True, False
        row = layout.row(align=True)
        row.prop(own, "source")
        row.operator(MESHLET_OT_reload_model.bl_idname, text="", icon="FILE_REFRESH")
        layout.prop(own, "material")
        layout.prop(own, "origin")


def _menu_entry(menu: Any, _context: bpy.types.Context) -> None:
    text = "Link Heavy Model (.ply, .stl, .las, .laz)"
    menu.layout.operator(MESHLET_OT_link_model.bl_idname, text=text)


def register(undo: ExitStack) -> None:
    for cls in (MESHLET_OT_link_model, MESHLET_OT_reload_model, MESHLET_PT_linked_model):
        bpy.utils.register_class(cls)
        undo.callback(bpy.utils.unregister_class, cls)
    bpy.types.TOPBAR_MT_file_import.append(_menu_entry)
    undo.callback(bpy.types.TOPBAR_MT_file_import.remove, _menu_entry)
