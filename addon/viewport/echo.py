"""Tells the updates that our own writes to evaluated copies cause from the user's edits.

Blender announces such a write as a change of the scene, just as it does a new selection. If we
took it for one, each redraw would cause an export and another redraw, without end.
"""

import bpy

_is_absorbing = False


def absorb(view_layer: bpy.types.ViewLayer) -> None:
    """Has the update announced now, at the end of a redraw, before any edit can mix with it."""
    global _is_absorbing
    _is_absorbing = True
    try:
        view_layer.update()
    finally:
        _is_absorbing = False


def is_echo(depsgraph: bpy.types.Depsgraph) -> bool:
    """Not if another add-on has edited something during the redraw."""
    return _is_absorbing and all(isinstance(it.id, bpy.types.Scene) for it in depsgraph.updates)
