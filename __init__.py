"""Meshlet Renderer: a Blender render engine for very heavy scenes.

Importing this package imports nothing else, so `native_bridge` and `cli` work without Blender.
"""

from typing import Any


def register() -> None:
    """Adds the MESHLET engine, its settings and its panels to Blender."""
    from . import addon

    addon.register(_run_command)


def _run_command(argv: list[str]) -> int:
    from .addon.ui import preferences
    from .cli.ctrl_c import exit_on_ctrl_c
    from .cli.main import main

    exit_on_ctrl_c()
    preferences.current()
    return main(argv, "blender --command meshlet")


def unregister() -> None:
    """Removes all that `register` added, joins the worker threads and closes the device."""
    from . import addon

    addon.unregister()


def last_stats() -> dict[str, Any]:
    """Counts, times and memory of the last frame's last sample. Empty before the first frame."""
    from .addon import last_frame

    return last_frame.stats()
