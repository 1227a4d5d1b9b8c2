"""`object.meshlet`, which links a model file to an Empty."""

import math
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    PointerProperty,
    StringProperty,
)

from . import scan_colors, source_paths, stand_ins
from .source_paths import source_path

_WATCH_SECONDS = 2.0
_REFINING_SECONDS = 0.1  # at a time, so that a survey of many tiles never holds Blender up

watched: dict[Path, tuple[int, ...]] = {}  # the stamp of each file when it was last exported
reloads = 0
_last_seen: dict[Path, tuple[int, ...]] = {}


def reload(empty: bpy.types.Object) -> None:
    global reloads
    reloads += 1
    _follow(empty)


def _linking() -> list[bpy.types.Object]:
    return [ob for ob in bpy.data.objects if ob.type == "EMPTY" and ob.meshlet.source]


def _follow(empty: bpy.types.Object) -> None:
    source_paths.hold(empty)
    empty.update_tag()
    stand_ins.renew(empty)


class MeshletObjectSettings(bpy.types.PropertyGroup):
    source: StringProperty(  # type: ignore[valid-type]
        name="File",
        description="A mesh or a point cloud whose file is drawn here without being imported",
        subtype="FILE_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
        override={"LIBRARY_OVERRIDABLE"},
        get_transform=source_paths.read,
        set_transform=source_paths.write,
        update=lambda self, _: _follow(self.id_data),
    )
    path_holder: PointerProperty(  # type: ignore[valid-type]
        type=bpy.types.NodeTree, options={"HIDDEN"}, override={"LIBRARY_OVERRIDABLE"}
    )
    origin: FloatVectorProperty(  # type: ignore[valid-type]
        name="Origin",
        description="The point of the file that lies at the Empty, for files in map coordinates",
        subtype="XYZ",
        precision=1,
        options=set(),
        override={"LIBRARY_OVERRIDABLE"},
        update=lambda self, _: _follow(self.id_data),
    )
    material: PointerProperty(  # type: ignore[valid-type]
        name="Material",
        description="Without one, the model shows the colors in its file",
        type=bpy.types.Material,
        override={"LIBRARY_OVERRIDABLE"},
        update=scan_colors.share_settings,
    )
    color_by: EnumProperty(  # type: ignore[valid-type]
        name="Color By",
        items=scan_colors.COLOR_BY,
        options=set(),
        override={"LIBRARY_OVERRIDABLE"},
        update=scan_colors.share_settings,
    )
    hidden_classes: StringProperty(  # type: ignore[valid-type]
        name="Hidden Classes",
        description="The numbers of the classes whose points are not drawn, such as 3, 4, 5",
        override={"LIBRARY_OVERRIDABLE"},
        update=scan_colors.share_settings,
    )
    survey: StringProperty(  # type: ignore[valid-type]
        name="Survey",
        description="Tiles with the same name here share their ranges and their display settings",
        override={"LIBRARY_OVERRIDABLE"},
        update=scan_colors.join_survey,
    )
    point_size: FloatProperty(  # type: ignore[valid-type]
        name="Point Size",
        description="A factor on the size of a scan's points. At 1 they just close its surfaces",
        default=1.0,
        min=0.01,
        soft_max=4.0,
        max=16.0,
        override={"LIBRARY_OVERRIDABLE"},
        update=scan_colors.share_settings,
    )
    is_section_plane: BoolProperty(  # type: ignore[valid-type]
        name="Plane",
        description="As the section, remove all that is ahead of this object's Y axis, "
        "and not all that is outside its cube",
        options=set(),
        update=lambda self, _: self.id_data.update_tag(),
    )


def _watch() -> float:
    """A timer. It waits until a changed file is at rest, since its writer may not be done."""
    if watched:
        from ...native_bridge.geometry.files.spans import stamp_of

        now = {path: stamp_of(path) for path in watched.copy()}
        changed = {path for path, it in now.items() if watched[path] != it == _last_seen.get(path)}
        _last_seen.update(now)
        if changed and not bpy.app.is_job_running("RENDER"):
            watched.update({path: now[path] for path in changed})
            for empty in _linking():
                if source_path(empty) in changed:
                    _follow(empty)
        if not any(it.modal_operators for it in bpy.context.window_manager.windows):
            _refine_stand_ins(_REFINING_SECONDS)
    return _WATCH_SECONDS


def _refine_stand_ins(seconds: float) -> None:
    """Of the models that have been drawn."""
    deadline = time.monotonic() + seconds
    for empty in () if bpy.app.is_job_running("RENDER") else _linking():
        if time.monotonic() < deadline and scan_colors.summary_of(empty):
            stand_ins.refine(empty)


@bpy.app.handlers.persistent
def _before_saving(*_: Any) -> None:
    _refine_stand_ins(math.inf)


@bpy.app.handlers.persistent
def _forget_files(*_: Any) -> None:
    watched.clear()
    _last_seen.clear()
    scan_colors.summaries.clear()


def _stop_watching() -> None:
    if bpy.app.timers.is_registered(_watch):
        bpy.app.timers.unregister(_watch)


def register(undo: ExitStack) -> None:
    bpy.utils.register_class(MeshletObjectSettings)
    undo.callback(bpy.utils.unregister_class, MeshletObjectSettings)
    bpy.types.Object.meshlet = PointerProperty(
        type=MeshletObjectSettings, override={"LIBRARY_OVERRIDABLE"}
    )
    undo.callback(delattr, bpy.types.Object, "meshlet")
    bpy.app.handlers.load_pre.append(_forget_files)
    undo.callback(bpy.app.handlers.load_pre.remove, _forget_files)
    bpy.app.handlers.save_pre.append(_before_saving)
    undo.callback(bpy.app.handlers.save_pre.remove, _before_saving)
    if not bpy.app.background:
        bpy.app.timers.register(_watch, persistent=True)
        undo.callback(_stop_watching)
