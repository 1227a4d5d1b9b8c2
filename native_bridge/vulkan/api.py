"""Every foreign call into Vulkan goes through here.

Only the package's raw `ffi` and `lib` are used: its wrappers free inline structs too early.
"""

import re
from functools import cache
from typing import Any

from ..errors import DeviceLostError, MeshletError, OutOfMemoryError, UnsupportedError

Handle = Any  # a cffi pointer


class _Library:
    """`vk.vkCmdDispatch`, `vk.VK_TRUE` and `vk.ffi`, loaded at first use."""

    def __getattr__(self, name: str) -> Any:
        try:
            import vulkan
        except OSError as error:
            raise UnsupportedError(
                "Vulkan is not installed. Install your graphics card's current driver "
                "(on Linux, the Vulkan loader too: libvulkan1 or vulkan-loader)."
            ) from error
        except ImportError as error:
            raise UnsupportedError(
                f"The Vulkan bindings do not load on this Python ({error}). "
                "Install the zip made for this version of Blender."
            ) from error
        value = vulkan.ffi if name == "ffi" else getattr(vulkan.lib, name)
        setattr(self, name, value)
        return value


vk = _Library()


@cache
def _field_types(name: str) -> dict[str, Any]:
    return {field: about.type for field, about in vk.ffi.typeof(name).fields}


@cache
def _structure_type(name: str) -> int:
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z][a-z]+|\d", name[2:])
    return int(getattr(vk, "VK_STRUCTURE_TYPE_" + "_".join(words).upper()))


def new(name: str, **fields: Any) -> Handle:
    """A pointer to a new struct with its sType set, which keeps all that it points to alive.

    A pointer field takes a struct from `new`, a str, or a list of structs, strs, handles or
    numbers. An inline struct takes a struct from `new`, a tuple or a dict.
    """
    types = _field_types(name)
    struct = vk.ffi.new(f"{name}*")
    if "sType" in types:
        struct.sType = _structure_type(name)
    kept: list[Any] = []
    for field, value in fields.items():
        setattr(struct, field, _convert(types[field], value, kept))
    return vk.ffi.gc(struct, lambda _: kept)


def _convert(kind: Any, value: Any, kept: list[Any]) -> Any:
    if isinstance(value, str):
        value = vk.ffi.new("char[]", value.encode())
    elif isinstance(value, list) and kind.kind == "pointer":
        value = vk.ffi.new(f"{kind.item.cname}[]", [_convert(kind.item, v, kept) for v in value])
    kept.append(value)
    return value[0] if kind.kind == "struct" and isinstance(value, vk.ffi.CData) else value


def check(result: int, action: str) -> None:
    """Raises for a failed VkResult. `action` completes "could not ..."."""
    if result >= 0:
        return
    code = vk.ffi.typeof("VkResult").elements.get(result, result)
    if result == vk.VK_ERROR_DEVICE_LOST:
        raise DeviceLostError("The graphics driver reset the device. Render again to restart it.")
    if result in (vk.VK_ERROR_OUT_OF_DEVICE_MEMORY, vk.VK_ERROR_OUT_OF_HOST_MEMORY):
        raise OutOfMemoryError(f"Out of memory: could not {action} ({code}).")
    raise MeshletError(f"Vulkan could not {action} ({code}).")


def create(kind: str, function: Any, *arguments: Any) -> Handle:
    """Calls a vkCreate function whose last parameters are an allocator and the new handle."""
    made = vk.ffi.new(f"{kind}*")
    check(function(*arguments, vk.ffi.NULL, made), f"create a {kind}")
    return made[0]


def enumerate_all(kind: str, function: Any, *arguments: Any) -> Handle:
    """The array from a function that is called once for the count and again for the items."""
    count = vk.ffi.new("uint32_t*")
    check(function(*arguments, count, vk.ffi.NULL) or 0, f"list each {kind}")
    items = vk.ffi.new(f"{kind}[]", count[0])
    check(function(*arguments, count, items) or 0, f"list each {kind}")
    return items


def extension_function(instance: Handle, name: str) -> Any:
    return vk.ffi.cast(f"PFN_{name}", vk.vkGetInstanceProcAddr(instance, name.encode()))


def text(characters: Handle) -> str:
    return str(vk.ffi.string(characters).decode(errors="replace"))
