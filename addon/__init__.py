"""The Blender add-on: the engine, its interface, the export and the viewport.

Registering must stay cheap: NumPy, Vulkan and the renderer are imported by the first frame.
"""

import atexit
import sys
from collections.abc import Callable
from contextlib import ExitStack

import bpy

from . import engine, farm, interrupts, last_frame, removals, viewport, warm_up
from .ui import (
    link_model,
    linked_models,
    migrations,
    operators,
    panels,
    preferences,
    scan_colors,
    settings,
    standard_panels,
    stats_panel,
)

_CLASSES = (
    preferences.MeshletPreferences,
    settings.MeshletSettings,
    engine.MeshletEngine,
    *operators.CLASSES,
    *panels.CLASSES,
)
_registered: ExitStack | None = None


def _release_scenes() -> None:
    """Joins the workers and frees all that the device holds of a file, if a frame has run."""
    if export := sys.modules.get(f"{__name__}.export"):
        export.shutdown()
    last_frame.clear()
    settings.thaw_culling()


def _release() -> None:
    _release_scenes()
    if devices := sys.modules.get(f"{preferences.PACKAGE}.native_bridge.devices"):
        devices.close_shared()


@bpy.app.handlers.persistent
def _release_after_load(*_: object) -> None:
    # Not before the load: only by now has Blender stopped its renders and freed their engines.
    _release_scenes()  # the device stays open, with its compiled pipelines


def register(command: Callable[[list[str]], int] | None = None) -> None:
    """`command` takes the arguments of `blender --command meshlet`, and gives its exit status."""
    global _registered
    if _registered is not None:
        return
    with ExitStack() as undo:
        undo.callback(_release)
        for cls in _CLASSES:
            bpy.utils.register_class(cls)
            undo.callback(bpy.utils.unregister_class, cls)
        bpy.types.Scene.meshlet = bpy.props.PointerProperty(type=settings.MeshletSettings)
        undo.callback(delattr, bpy.types.Scene, "meshlet")
        for module in (farm, interrupts, removals, standard_panels):
            module.register()
            undo.callback(module.unregister)
        for part in (linked_models, link_model, scan_colors, migrations, viewport, warm_up):
            part.register(undo)
        if command:
            handle = bpy.utils.register_cli_command("meshlet", command)
            undo.callback(bpy.utils.unregister_cli_command, handle)
        if not bpy.app.background:
            bpy.app.timers.register(stats_panel.redraw_when_stale, persistent=True)
            undo.callback(viewport.live.stop_timer, stats_panel.redraw_when_stale)
        bpy.app.handlers.load_post.append(_release_after_load)
        undo.callback(bpy.app.handlers.load_post.remove, _release_after_load)
        atexit.register(_release)
        undo.callback(atexit.unregister, _release)
        _registered = undo.pop_all()


def unregister() -> None:
    global _registered
    undo, _registered = _registered, None
    if undo is not None:
        undo.close()
