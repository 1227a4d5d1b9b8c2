"""Meshlet Renderer: a Blender render engine for very heavy scenes.

Importing this package imports nothing else, so `native_bridge` and `cli` work without Blender.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .addon.export.probe import RayHit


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


def ray_cast(origin: Sequence[float], direction: Sequence[float]) -> "RayHit | None":
    """The nearest hit on anything that is drawn, linked or not, within the section."""
    from .addon.export import scene_probe

    return scene_probe.ray_cast(origin, direction)
