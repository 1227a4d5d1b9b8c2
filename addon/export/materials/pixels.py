"""From a Blender image's pixels to the smallest form that keeps them."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import imbuf  # type: ignore[import-not-found]
import numpy as np
from numpy.typing import NDArray

from ....native_bridge import devices
from ....native_bridge.errors import MeshletError
from ....native_bridge.materials import texels
from ....native_bridge.materials.model import Image

_LARGEST_HALF = float(np.finfo(np.float16).max)


class UnreadableImageError(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(f"the image '{name}' is missing or cannot be read")


def decode(image: Any, name: str) -> tuple[Image, list[str]]:
    """The image, and what is wrong with it."""
    if image.source == "FILE" and not image.is_dirty:
        path = bpy.path.abspath(image.filepath, library=image.library)
        if decoded := decode_byte_file(image, path, image.packed_file, name):
            return decoded
    return convert(image, pixels_in_blender(image, name), name)


def decode_byte_file(
    image: Any, path: str, packed: Any, name: str
) -> tuple[Image, list[str]] | None:
    """An 8-bit file, without the two float copies that `image.pixels` would make."""
    if image.alpha_mode == "PREMUL":
        return None
    source = packed.data if packed else path
    pixels = _load(source)
    return None if pixels is None else convert(image, pixels, name, source)


def decode_color_map(path: Path) -> Image:
    """Of a linked model, whose atlas has holes only where no face looks. Any thread may ask."""
    if (pixels := _load(str(path), ("BYTE", "FLOAT"))) is None:
        raise UnreadableImageError(path.name)
    if pixels.dtype == np.uint8:
        pixels[..., 3] = 255
        read_again = partial(_read_again, str(path), path.name, pixels.shape, True, False)
        return _kept(Image(pixels, True, False, True), read_again)
    pixels[..., 3] = 1
    return _kept(Image(_floats(pixels, False), False, False, True), None)


def convert(
    image: Any, pixels: NDArray[Any], name: str, source: str | bytes = ""
) -> tuple[Image, list[str]]:
    """Takes RGBA as Blender would hold it for this image, and may overwrite it.

    `source` is the path or the contents of the 8-bit file that it came from.
    """
    space, is_float = image.colorspace_settings, pixels.dtype == np.float32
    white = 1 if is_float else 255
    if image.alpha_mode == "NONE":
        pixels[..., 3] = white
    opaque = bool(pixels[..., 3].min() == white)
    premultiplied = not (opaque or space.is_data or image.alpha_mode == "CHANNEL_PACKED")
    # Blender has made floats linear, and premultiplied them. Bytes are as in the file.
    is_linear = is_float or space.is_data or space.name in ("scene_linear", _working_space())
    problems = []
    if not is_linear and space.name != "sRGB":
        if (linear := _linearized(pixels, space.name)) is None:
            problems.append(f"the image '{name}' is read as sRGB, not as {space.name}")
        else:
            linear[..., :3] *= linear[..., 3:] if premultiplied else 1
            pixels, is_linear, is_float = linear, True, True
    if opaque and is_linear and _is_grey(pixels):
        pixels = pixels[..., :1].copy()
    if is_float and premultiplied and _fits_srgb(pixels, space.name):
        pixels, is_linear = _premultiplied_srgb(pixels), False
    elif is_float:
        pixels = _floats(pixels, space.is_data)
    elif premultiplied:
        _premultiply(pixels)
    decoded, read_again = Image(pixels, not is_linear, premultiplied, opaque), None
    if source and not is_float:
        read_again = partial(_read_again, source, name, pixels.shape, opaque, premultiplied)
    return _kept(decoded, read_again), problems


def _kept(image: Image, read_again: Callable[[], NDArray[Any]] | None) -> Image:
    image = texels.releasable(image, read_again, Path(bpy.app.tempdir))
    texels.limit_kept(devices.memory_budget)
    return image


def _read_again(
    source: str | bytes, name: str, shape: tuple[int, ...], opaque: bool, premultiplied: bool
) -> NDArray[Any]:
    """What `convert` made of an 8-bit file. It needs no Blender data, so any thread may call it."""
    pixels = _load(source)
    if pixels is None or pixels.shape[:2] != shape[:2]:
        raise MeshletError(f"The file of the image '{name}' has changed or gone. Reload the image.")
    if opaque:
        pixels[..., 3] = 255
    elif premultiplied:
        _premultiply(pixels)
    return pixels[..., : shape[2]]


def _load(source: str | bytes, types: tuple[str, ...] = ("BYTE",)) -> NDArray[Any] | None:
    try:
        loaded = imbuf.load_from_buffer(source) if isinstance(source, bytes) else imbuf.load(source)
    except (OSError, ValueError):
        return None
    if loaded.buffer_type not in types:
        return None
    with loaded.with_buffer() as view:
        return np.array(view)


def pixels_in_blender(image: Any, name: str) -> NDArray[Any]:
    """RGBA, as float32 or uint8."""
    was_loaded = image.has_data
    width, height = image.size
    if width * height == 0:
        raise UnreadableImageError(name)
    pixels = np.empty((height, width, image.channels), np.float32)
    image.pixels.foreach_get(pixels.reshape(-1))
    is_float = image.is_float
    if not was_loaded and image.source == "FILE":
        image.buffers_free()
    if pixels.shape[2] < 4:
        color = np.broadcast_to(pixels, (height, width, 3))
        pixels = np.dstack([color, np.ones((height, width), np.float32)])
    return pixels if is_float else _quantized(pixels, np.uint8)


def _quantized(pixels: NDArray[Any], dtype: type[np.unsignedinteger]) -> NDArray[Any]:
    pixels *= np.iinfo(dtype).max
    return np.rint(pixels, out=pixels).astype(dtype)


def _is_grey(pixels: NDArray[Any]) -> bool:
    return all((row[:, 0] == row[:, 1]).all() and (row[:, 0] == row[:, 2]).all() for row in pixels)


def _premultiply(pixels: NDArray[Any]) -> None:
    """Rounds down, as Cycles does. A row at a time stays in the processor's cache."""
    for row in pixels:
        alpha = row[:, 3].astype(np.uint16)
        for channel in range(3):
            row[:, channel] = row[:, channel] * alpha // 255


def _fits_srgb(pixels: NDArray[np.float32], space: str) -> bool:
    if (space, _working_space()) != ("sRGB", "Linear Rec.709"):
        return False
    return all(row.min() >= 0 and (row <= row[:, 3:] * 1.001).all() for row in pixels)


def _premultiplied_srgb(pixels: NDArray[np.float32]) -> NDArray[Any]:
    """Blender multiplies linear light by alpha. Cycles multiplies the file's own values."""
    for row in pixels:
        light = row[:, :3] / row[:, 3:].clip(1e-9)
        curve = np.where(light < 0.0031308, light * 12.92, light ** (1 / 2.4) * 1.055 - 0.055)
        row[:, :3] = curve * row[:, 3:]
    return _quantized(pixels.clip(max=1, out=pixels), np.uint16)


def _floats(pixels: NDArray[np.float32], is_data: bool) -> NDArray[Any]:
    """Data keeps 16 bits between 0 and 1, or all 32. Colours need only half floats."""
    low, high = pixels.min(), pixels.max()
    if not np.isfinite([low, high]).all():
        pixels[~np.isfinite(pixels)] = 0
        low, high = pixels.min(), pixels.max()
    if is_data and low >= 0 and high <= 1:
        return _quantized(pixels, np.uint16)
    return pixels if is_data or max(-low, high) > _LARGEST_HALF else pixels.astype(np.float16)


def _working_space() -> str:
    return str(bpy.data.colorspace.working_space)


def _linearized(pixels: NDArray[np.uint8], space: str) -> NDArray[np.float32] | None:
    """Converts with the OpenColorIO that comes with Blender, if it has one."""
    bpy.utils.expose_bundled_modules()
    try:
        import PyOpenColorIO  # type: ignore[import-not-found]
    except ImportError:
        return None
    bundled = Path(bpy.utils.system_resource("DATAFILES", path="colormanagement"), "config.ocio")
    try:
        config = PyOpenColorIO.Config.CreateFromFile(os.environ.get("OCIO") or str(bundled))
        processor = config.getProcessor(space, _working_space())
    except PyOpenColorIO.Exception:
        return None
    linear = pixels.astype(np.float32) / np.float32(255)
    processor.getDefaultCPUProcessor().applyRGBA(linear)
    return linear
