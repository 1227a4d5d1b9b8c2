"""Blender's evaluated scene as the renderer's arrays. Start at sync.SceneSync."""

from typing import Protocol
from weakref import WeakSet

from ...native_bridge import devices
from ...native_bridge.geometry.scheduling.mesh_store import store
from ...native_bridge.passes.post import open_image_denoise


class Closable(Protocol):
    def close(self) -> None: ...


# All that holds threads, geometry or device objects. Each works again after it is closed.
holders: WeakSet[Closable] = WeakSet([store])


def shutdown() -> None:
    """Joins the workers and drops every cache."""
    for holder in list(holders):
        holder.close()
    if device := devices.opened():
        open_image_denoise.release(device)
