"""File > Import > Link Heavy Model, and a linked model's panel."""

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

import bpy
from bpy.props import CollectionProperty, StringProperty
from bpy_extras.io_utils import ImportHelper
from mathutils import Matrix, Vector

from . import linked_models
from .source_paths import source_path

FILE_TYPES = "*.ply;*.spz;*.obj;*.stl;*.las;*.laz;*.e57;*.ptx;*.pts;*.xyz;*.csv;*.txt;*.asc"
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


class _Tile(NamedTuple):
    empty: bpy.types.Object
    origin: Vector

    @classmethod
    def of(cls, empty: bpy.types.Object) -> "_Tile":
        return cls(empty, empty.meshlet.origin.copy())

    def shares_grid(self, other: "_Tile") -> bool:
        own, theirs = self.origin, other.origin
        is_near = (own - theirs).length < _SITE or min(own.length, theirs.length) > _SITE
        return is_near and bool(own.length or theirs.length)


def link_models(
    chosen: Sequence[Path], context: bpy.types.Context
) -> tuple[list[bpy.types.Object], list[str]]:
    """An Empty for each file, also of folders, and a message for each that cannot be read.

    A file in map coordinates comes to the world's origin, or beside those that are there.
    """
    from ...native_bridge.geometry.files.formats import models_in
    from ...native_bridge.geometry.files.spans import UnreadableFileError

    found = {it: models_in(it) if it.is_dir() else [it] for it in chosen}
    errors = [f"Cannot link {it}: it holds no model file." for it in found if not found[it]]
    context.view_layer.update()
    linked = (ob for ob in context.scene.objects if ob.type == "EMPTY" and ob.meshlet.source)
    tiles, made = list(map(_Tile.of, linked)), []
    earlier = [tile.empty for tile in tiles]
    for path in dict.fromkeys(path for paths in found.values() for path in paths):
        try:
            made.append(_new_empty(path))
        except UnreadableFileError as error:
            errors.append(f"Cannot read {path}: {error}.")
        else:
            _line_up(tile := _Tile.of(made[-1]), tiles)
            tiles.append(tile)
    _gather(made, earlier, context.collection)
    return made, errors


def _new_empty(path: Path) -> bpy.types.Object:
    from ...native_bridge.geometry.files.survey import sampled_positions

    origin, source = _origin_for(sampled_positions(path)), str(path.absolute())
    if bpy.data.filepath and bpy.context.preferences.filepaths.use_relative_paths:
        with suppress(ValueError):  # it is on another drive
            source = bpy.path.relpath(source)
    empty = bpy.data.objects.new(path.stem, None)
    empty.meshlet.origin, empty.meshlet.source = origin, source
    return empty


def _line_up(tile: _Tile, others: list[_Tile]) -> None:
    """Tiles of one map must keep their places beside each other."""
    if near := list(filter(tile.shares_grid, others)):
        other = min(near, key=lambda it: (tile.origin - it.origin).length_squared)
        tile.empty.matrix_world = other.empty.matrix_world @ _relation(tile, other)


def _relation(tile: _Tile, other: _Tile) -> Matrix:
    """From one Empty's space to the other's. Files in degrees may lie in different UTM zones."""
    from ...native_bridge.geometry.files.spans import UnreadableFileError
    from ...native_bridge.geometry.files.survey import glance

    with suppress(UnreadableFileError):  # the other's file has gone
        own, theirs = (glance(source_path(it.empty)).units for it in (tile, other))
        if own.projection and theirs.projection not in (0, own.projection):
            matrix = own.relation_to(theirs, tuple(tile.origin))
            matrix[:3, 3] -= other.origin
            return Matrix(matrix.tolist())
    return Matrix.Translation(tile.origin - other.origin)


def _gather(
    made: list[bpy.types.Object], earlier: list[bpy.types.Object], parent: bpy.types.Collection
) -> None:
    """Several files become a survey, in a collection. Later ones from its folders join it."""

    def kind(empty: bpy.types.Object) -> tuple[Path, str]:
        return (path := source_path(empty)).parent.resolve(), path.suffix.lower()

    surveys = {kind(it): it for it in earlier if it.meshlet.survey}
    collection, name = parent, ""
    if len(new := [it for it in made if kind(it) not in surveys]) > 1:
        folder = Path(
            os.path.commonpath([kind(it)[0].relative_to(kind(it)[0].anchor) for it in new])
        )
        collection = bpy.data.collections.new(folder.name or "Survey")
        parent.children.link(collection)
        name = collection.name
    for empty in made:
        if tile := surveys.get(kind(empty)):
            empty.meshlet.survey = tile.meshlet.survey
        elif name:
            empty.meshlet.survey = name
        (parent if tile else collection).objects.link(empty)


def _is_capture(empty: bpy.types.Object) -> bool:
    from ...native_bridge.geometry.files.survey import glance

    return glance(source_path(empty)).is_splats


class MESHLET_OT_link_model(bpy.types.Operator, ImportHelper):
    bl_idname = "meshlet.link_model"
    bl_label = "Link Heavy Model"
    bl_description = "Show scans without importing them. With no file chosen, link the whole folder"
    bl_options = {"REGISTER", "UNDO"}
    filter_glob: StringProperty(  # type: ignore[valid-type]
        default=FILE_TYPES, options={"HIDDEN"}
    )
    directory: StringProperty(  # type: ignore[valid-type]
        subtype="DIR_PATH", options={"HIDDEN", "SKIP_SAVE"}
    )
    files: CollectionProperty(  # type: ignore[valid-type]
        type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"}
    )

    def execute(self, context: bpy.types.Context) -> set[str]:
        chosen = Path(
            bpy.path.abspath(
                self.filepath
                if self.properties.is_property_set("filepath", ghost=False)
                else self.directory
            )
        )
        folder = Path(bpy.path.abspath(self.directory)) if self.directory else chosen.parent
        paths = [folder / it.name for it in self.files if it.name]
        made, errors = link_models(paths or [chosen], context)
        for error in errors:
            self.report({"ERROR"}, error)
        if not made:
            return {"CANCELLED"}
        if context.mode == "OBJECT":
            for ob in context.selected_objects:
                ob.select_set(False)
            for ob in made:
                ob.select_set(True)
            context.view_layer.objects.active = made[-1]
        if context.engine != "MESHLET":
            self.report({"INFO"}, "Other engines than Meshlet Renderer show only its coarse shape")
        elif context.scene.view_settings.view_transform != "Standard" and _is_capture(made[-1]):
            self.report({"INFO"}, "For the splats' true colours, set Color Management to Standard")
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
    text = "Link Heavy Model (.las, .e57, .ply, .obj, ...)"
    menu.layout.operator(MESHLET_OT_link_model.bl_idname, text=text)


def register(undo: ExitStack) -> None:
    for cls in (MESHLET_OT_link_model, MESHLET_OT_reload_model, MESHLET_PT_linked_model):
        bpy.utils.register_class(cls)
        undo.callback(bpy.utils.unregister_class, cls)
    bpy.types.TOPBAR_MT_file_import.append(_menu_entry)
    undo.callback(bpy.types.TOPBAR_MT_file_import.remove, _menu_entry)
