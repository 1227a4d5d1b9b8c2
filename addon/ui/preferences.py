"""What belongs to the machine, not to a scene: the device, its memory budget and the cache."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import bpy
from bpy.props import FloatProperty, StringProperty

from . import status

if TYPE_CHECKING:
    from ...native_bridge.geometry.storage.cache import GeometryCache

PACKAGE = __name__.rsplit(".", 3)[0]
_GIB = 1 << 30
_CACHE_GIB = 10.0


class Preferences(NamedTuple):
    device: str  # part of a name, or an index; empty picks the best
    memory_budget: int  # bytes; 0 is what the device has
    cache_dir: Path
    cache_size: int  # bytes; 0 turns the geometry cache off

    def geometry_cache(self) -> "GeometryCache":
        from ...native_bridge.geometry.storage.cache import GeometryCache

        return GeometryCache(self.cache_dir / "geometry", self.cache_size)


def _device_names(_self: object, _context: object, _typed: str) -> list[str]:
    """A name outlasts a change of hardware, but only an index tells twin cards apart."""
    found = status.health(read().device).devices
    names = [device.name for device in found]
    return [
        device.name if names.count(device.name) == 1 else str(index)
        for index, device in enumerate(found)
        if not device.missing
    ]


class MeshletPreferences(bpy.types.AddonPreferences):
    bl_idname = PACKAGE

    device: StringProperty(
        name="Device",
        description="The Vulkan device that renders. Empty picks the best one",
        search=_device_names,
    )
    memory_budget: FloatProperty(
        name="Memory Budget (GiB)",
        description="The most device memory to hold. 0 allows what the device has free",
        min=0.0,
        soft_max=96.0,
    )
    cache_dir: StringProperty(
        name="Cache Folder",
        description="Where built geometry is kept. Empty uses the add-on's own folder",
        subtype="DIR_PATH",
    )
    cache_size: FloatProperty(
        name="Cache Size (GiB)",
        description="Past this, the geometry used longest ago is removed. 0 turns the cache off",
        default=_CACHE_GIB,
        min=0.0,
        soft_max=200.0,
    )

    def draw(self, context: bpy.types.Context) -> None:
        layout = self.layout
        layout.use_property_split = True
        status.draw(layout, context, self.device)
        layout.prop(self, "device", placeholder="Automatic")
        layout.prop(self, "memory_budget")
        layout.prop(self, "cache_dir", placeholder=str(_default_cache_dir()))
        layout.prop(self, "cache_size")
        layout.operator("meshlet.clear_cache", icon="TRASH")


def _default_cache_dir() -> Path:
    if PACKAGE.startswith("bl_ext."):
        return Path(bpy.utils.extension_path_user(PACKAGE, path="cache"))
    home = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    return Path(home or Path.home() / ".cache") / "meshlet_renderer"


def _private(folder: Path) -> Path:
    """It holds copies of models. A folder that the user chose may be meant for sharing."""
    with suppress(OSError):  # then nothing is written there either
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if os.name == "posix" and folder.stat().st_mode & 0o077:
            folder.chmod(0o700)
    return folder


def stored() -> MeshletPreferences | None:
    """None for the pip package, which Blender does not list as an add-on."""
    addon = bpy.context.preferences.addons.get(PACKAGE)
    return addon.preferences if addon else None


def read() -> Preferences:
    own = stored()
    folder = os.environ.get("MESHLET_CACHE_DIR") or (own and bpy.path.abspath(own.cache_dir))
    return Preferences(
        device=own.device if own else "",
        memory_budget=round(own.memory_budget * _GIB) if own else 0,
        cache_dir=Path(folder).expanduser() if folder else _private(_default_cache_dir()),
        cache_size=round((own.cache_size if own else _CACHE_GIB) * _GIB),
    )


def current() -> Preferences:
    """Reads the preferences, and applies them to the shared device."""
    from ...native_bridge import devices

    chosen = read()
    chosen = chosen._replace(memory_budget=devices.chosen_budget(chosen.memory_budget))
    devices.configure(chosen.device, chosen.memory_budget, chosen.cache_dir)
    return chosen
