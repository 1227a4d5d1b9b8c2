"""Gets the device ready in the background, as soon as a window's scene uses the engine."""

from contextlib import ExitStack, suppress

import bpy

from .ui import preferences
from .viewport.live import stop_timer

_POLL_SECONDS = 0.5
_jobs: list[object] = []  # a job is cancelled once nothing holds it


def start_if_chosen() -> float | None:
    windows = bpy.context.window_manager.windows
    if not any(window.scene.render.engine == "MESHLET" for window in windows):
        return _POLL_SECONDS
    from ..native_bridge.errors import MeshletError
    from ..native_bridge.geometry.scheduling.mesh_store import store
    from ..native_bridge.passes.first_use import warm_up
    from . import export  # noqa: F401  (it joins the workers when the add-on is released)

    with suppress(MeshletError):  # the first frame reports it, as it does whatever ends the job
        preferences.current()
        _jobs[:] = [store.start(warm_up, urgent=False)]
    return None


def register(undo: ExitStack) -> None:
    if not bpy.app.background:
        bpy.app.timers.register(start_if_chosen, persistent=True)
        undo.callback(stop_timer, start_if_chosen)
        undo.callback(_jobs.clear)
