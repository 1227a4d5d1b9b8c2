"""Makes `blender -b ... --render-frame 1..10` exit with 1 if any of its frames failed.

Blender's own status speaks only for the last frame, so a farm would take the job for done.
"""

import atexit
import itertools
import os
import sys
from contextlib import suppress
from pathlib import Path

import bpy

_RENDER_ARGUMENTS = {"-f", "--render-frame", "-a", "--render-anim"}


def _exit_with_failure(own_temporary_folder: Path) -> None:
    print("Meshlet Renderer: a frame failed to render", file=sys.stderr, flush=True)
    sys.stdout.flush()
    with suppress(OSError):
        own_temporary_folder.rmdir()
    os._exit(1)  # Blender has no call that sets its status


@bpy.app.handlers.persistent
def _note_failure(scene: bpy.types.Scene, *_: object) -> None:
    """With nobody to press Esc, a cancelled render is a failed one."""
    if scene.render.engine == "MESHLET":
        atexit.unregister(_exit_with_failure)
        atexit.register(_exit_with_failure, Path(bpy.app.tempdir))


def register() -> None:
    # A script that calls the render operator gets an exception, and may well handle it.
    own_arguments = set(itertools.takewhile(lambda argument: argument != "--", sys.argv))
    is_blender = bool(bpy.app.binary_path)
    if is_blender and bpy.app.background and own_arguments & _RENDER_ARGUMENTS:
        bpy.app.handlers.render_cancel.append(_note_failure)


def unregister() -> None:
    if _note_failure in bpy.app.handlers.render_cancel:
        bpy.app.handlers.render_cancel.remove(_note_failure)
