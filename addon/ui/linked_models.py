"""`object.meshlet`, which links a model file to an Empty, and the box that other engines see."""

import itertools
import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import bpy
from bpy.props import FloatVectorProperty, PointerProperty, StringProperty

_BOX_MARK = "meshlet_box"  # a custom property of its collection
_BOX_FACES = (0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)
_WATCH_SECONDS = 2.0

watched: dict[Path, tuple[int, ...]] = {}  # the stamp of each file when it was last exported
reloads = 0
_last_seen: dict[Path, tuple[int, ...]] = {}
_before_saving: dict[bpy.types.Object, str] = {}


def source_path(empty: bpy.types.Object) -> Path:
    return Path(bpy.path.abspath(empty.meshlet.source, library=empty.library)).absolute()


def is_box(collection: bpy.types.Collection | None) -> bool:
    return collection is not None and _BOX_MARK in collection


def reload(empty: bpy.types.Object) -> None:
    global reloads
    reloads += 1
    _follow(empty)


def _linking() -> list[bpy.types.Object]:
    return [ob for ob in bpy.data.objects if ob.type == "EMPTY" and ob.meshlet.source]


def _follow(empty: bpy.types.Object) -> None:
    """Fits its box to its file. The export reports a file that cannot be read."""
    from ...native_bridge.geometry.files.spans import UnreadableFileError
    from ...native_bridge.geometry.files.survey import sampled_positions

    empty.update_tag()
    old = empty.instance_collection
    if empty.type != "EMPTY" or not empty.is_editable or (old and not is_box(old)):
        return
    if empty.meshlet.source:
        with suppress(UnreadableFileError):
            points = sampled_positions(source_path(empty)) - tuple(empty.meshlet.origin)
            ranges = [(axis.min(), axis.max()) for axis in points.T]
            empty.instance_type, empty.instance_collection = "COLLECTION", _box(empty.name, ranges)
    elif old:
        empty.instance_type, empty.instance_collection = "NONE", None
    if old and not old.users:
        bpy.data.batch_remove([old, *old.objects, *(ob.data for ob in old.objects if ob.data)])


def _box(name: str, ranges: list[tuple[float, float]]) -> bpy.types.Collection:
    """It is in no scene, so it shows only where an Empty instances it."""
    name = f"{name} Box"
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(list(itertools.product(*ranges)), [], _BOX_FACES)
    box = bpy.data.objects.new(name, mesh)
    box.display_type = "WIRE"
    collection = bpy.data.collections.new(name)
    collection.objects.link(box)
    collection[_BOX_MARK] = True
    return collection


class MeshletObjectSettings(bpy.types.PropertyGroup):
    source: StringProperty(  # type: ignore[valid-type]
        name="File",
        description="A PLY, STL, LAS or LAZ file that is drawn here without being imported",
        subtype="FILE_PATH",
        options={"PATH_SUPPORTS_BLEND_RELATIVE"},
        override={"LIBRARY_OVERRIDABLE"},
        update=lambda self, _: _follow(self.id_data),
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
    return _WATCH_SECONDS


@bpy.app.handlers.persistent
def _rebase_paths(target: str, *_: Any) -> None:
    """Save As keeps Blender's own relative paths pointing at their files, but not an add-on's."""
    folder = Path(target).parent
    if not (target and bpy.data.filepath) or folder == Path(bpy.data.filepath).parent:
        return
    for empty in _linking():
        old, path = empty.meshlet.source, os.path.normpath(source_path(empty))
        is_relative = old.startswith("//") and not empty.library
        if is_relative and not Path(bpy.path.abspath(old, start=folder)).exists():
            with suppress(ValueError):  # it is on another drive
                path = bpy.path.relpath(path, start=str(folder))
            _before_saving[empty], empty.meshlet.source = old, path


@bpy.app.handlers.persistent
def _restore_paths(target: str, *_: Any) -> None:
    """After a copy was saved, or saving failed, the open file is still the old one."""
    while _before_saving:
        empty, old = _before_saving.popitem()
        if Path(target) != Path(bpy.data.filepath):
            empty.meshlet.source = old


@bpy.app.handlers.persistent
def _forget_files(*_: Any) -> None:
    watched.clear()
    _last_seen.clear()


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
    for event, handler in (
        ("save_pre", _rebase_paths),
        ("save_post", _restore_paths),
        ("save_post_fail", _restore_paths),
        ("load_pre", _forget_files),
    ):
        handlers = getattr(bpy.app.handlers, event)
        handlers.append(handler)
        undo.callback(handlers.remove, handler)
    if not bpy.app.background:
        bpy.app.timers.register(_watch, persistent=True)
        undo.callback(_stop_watching)
