"""Runs inside Blender: finds the viewport, steers it, and sends it input."""

import ctypes
import importlib
from typing import Any

import bpy
from mathutils import Vector

PACKAGE = "bl_ext.user_default.meshlet_renderer"


def module(name: str = "") -> Any:
    """Of the installed add-on."""
    return importlib.import_module(f"{PACKAGE}.{name}".rstrip("."))


def window(index: int = 0) -> bpy.types.Window:
    return bpy.context.window_manager.windows[index]


def area(index: int = 0) -> bpy.types.Area:
    return next(it for it in window(index).screen.areas if it.type == "VIEW_3D")


def space(index: int = 0) -> bpy.types.SpaceView3D:
    return area(index).spaces.active


def views(index: int = 0) -> list[bpy.types.Region]:
    return [region for region in area(index).regions if region.type == "WINDOW"]


def view(index: int = 0) -> bpy.types.Region:
    return views(index)[-1]


def in_view(index: int = 0) -> Any:
    """The context that the viewport's operators need."""
    return bpy.context.temp_override(window=window(index), area=area(index), region=view(index))


def rectangle(region: bpy.types.Region, index: int = 0) -> tuple[int, int, int, int]:
    return window(index).x + region.x, window(index).y + region.y, region.width, region.height


def sessions() -> list[Any]:
    return list(module("addon.viewport.live").sessions.values())


def session() -> Any:
    return module("addon.viewport.live").sessions.get(view().as_pointer())


def is_settled() -> bool:
    return all(each.is_idle for each in sessions())


def redraw_header() -> None:
    next(region for region in area().regions if region.type == "HEADER").tag_redraw()


def look(eye: tuple[float, ...], target: tuple[float, ...] = (0, 0, 0), index: int = 0) -> None:
    back, data = Vector(eye) - Vector(target), view(index).data
    data.view_location, data.view_distance = target, back.length
    data.view_rotation = back.to_track_quat("Z", "Y")


def pixel_of(point: tuple[float, ...], region: bpy.types.Region | None = None) -> tuple[int, int]:
    region = region or view()
    x, y, _, w = region.data.perspective_matrix @ Vector(point).to_4d()
    return int((x / w + 1) / 2 * region.width), int((y / w + 1) / 2 * region.height)


def take_focus() -> None:
    """No window manager gives it. Without it, the ruler snaps to what was last drawn."""
    x11, window_id = ctypes.CDLL("libX11.so.6"), ctypes.c_ulong
    x11.XOpenDisplay.restype, x11.XDefaultRootWindow.restype = ctypes.c_void_p, window_id
    display = ctypes.c_void_p(x11.XOpenDisplay(None))
    root, children, count = (
        window_id(x11.XDefaultRootWindow(display)),
        ctypes.POINTER(window_id)(),
        ctypes.c_uint(),
    )
    x11.XQueryTree(display, root, *map(ctypes.byref, (window_id(), window_id(), children, count)))
    x11.XSetInputFocus(display, window_id(children[count.value - 1]), 0, 0)
    x11.XCloseDisplay(display)


def send(kind: str, value: str, pixel: tuple[int, int], **modifiers: bool) -> None:
    """An event at a pixel of the view."""
    x, y = view().x + pixel[0], view().y + pixel[1]
    window().event_simulate(kind, value, x=x, y=y, **modifiers)


def press(kind: str, pixel: tuple[int, int], **modifiers: bool) -> None:
    send("MOUSEMOVE", "NOTHING", pixel)
    send(kind, "PRESS", pixel, **modifiers)
    send(kind, "RELEASE", pixel, **modifiers)


add_instancer = module("cli.benchmarks.blender_scene").add_instancer
