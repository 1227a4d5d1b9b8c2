"""The pixels of large images, which the host keeps only until a picture has been drawn with them.

The device may want another mipmap level later, so each can be read again.
"""

import secrets
import threading
import weakref
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..geometry.workers import parallel_slices
from .model import Image

Pixels = NDArray[Any]

SMALL_PIXELS = 256 * 256  # an image of no more is simply kept
TEXTURE_SHARE = 0.6  # of the memory budget, for textures and geometry together
_STAND_IN_SIDE = 64
_BAND_PIXELS = 1 << 16  # stays in a processor's cache
_ALWAYS_KEPT, _MOST_KEPT = 64 << 20, 4 << 30  # bytes

_lock = threading.Lock()
_all: "weakref.WeakSet[Texels]" = weakref.WeakSet()


class Texels:
    def __init__(self, image: Image, read_again: Callable[[], Pixels] | None, folder: Path) -> None:
        """Pixels that cannot be read again, such as painted ones, are moved to `folder`."""
        self.shape: tuple[int, ...] = image.pixels.shape
        self._srgb, self._read_again, self._folder = image.averages_in_light, read_again, folder
        self._kept: tuple[int, Pixels] | None = 0, image.pixels  # a mipmap level, and its pixels
        with _lock:
            _all.add(self)

    @property
    def kept_bytes(self) -> int:
        return kept[1].nbytes if (kept := self._kept) else 0

    def at(self, level: int) -> Pixels:
        kept = self._kept
        if kept is None or kept[0] > level:
            assert self._read_again is not None
            kept = 0, self._read_again()
        return shrunk(kept[1], level - kept[0], self._srgb)

    def keep_half(self) -> bool:
        kept = self._kept
        if kept and kept[1].size > SMALL_PIXELS and self._can_read_again():
            self._kept = kept[0] + 1, shrunk(kept[1], 1, self._srgb)
        return self._kept is not kept

    def release(self) -> None:
        if self._kept and self._can_read_again():
            self._kept = None

    def _can_read_again(self) -> bool:
        if self._read_again is None and (kept := self._kept):
            path = self._folder / f"meshlet-{secrets.token_hex(8)}.npy"
            weakref.finalize(self, path.unlink, missing_ok=True)
            with suppress(OSError):  # with a full disk they stay in memory
                np.save(path, kept[1])
                self._read_again = partial(np.load, path)
        return self._read_again is not None


@dataclass(frozen=True, eq=False)
class LargeImage(Image):
    """Its `pixels` are a few samples of the real ones, with their type and channels."""

    texels: Texels = field(kw_only=True)


def releasable(image: Image, read_again: Callable[[], Pixels] | None, folder: Path) -> Image:
    height, width, _ = image.pixels.shape
    if height * width <= SMALL_PIXELS:
        return image
    step = -(-max(height, width) // _STAND_IN_SIDE)
    fields: dict[str, Any] = vars(image) | {"pixels": image.pixels[::step, ::step].copy()}
    return LargeImage(**fields, texels=Texels(image, read_again, folder))


def limit_kept(memory_budget: Callable[[], int]) -> None:
    """Halves the largest images that wait for the device, until they would fit on it.

    Decoding cannot skip detail. But this way few images need a second decoding, and the host
    never holds many at full size.
    """
    with _lock:
        waiting = [texels for texels in _all if texels.kept_bytes]
    while (total := sum(texels.kept_bytes for texels in waiting)) > _ALWAYS_KEPT:
        if total <= min(TEXTURE_SHARE * memory_budget(), _MOST_KEPT):
            return
        largest = max(waiting, key=lambda texels: texels.kept_bytes)
        if not largest.keep_half():
            waiting.remove(largest)


def full_size(image: Image) -> tuple[int, int]:
    """Width and height."""
    height, width, _ = (image.texels if isinstance(image, LargeImage) else image.pixels).shape
    return width, height


def level_size(image: Image, level: int) -> tuple[int, int]:
    width, height = full_size(image)
    return max(width >> level, 1), max(height >> level, 1)


def level_pixels(image: Image, level: int) -> Pixels:
    if isinstance(image, LargeImage):
        return image.texels.at(level)
    return shrunk(image.pixels, level, image.averages_in_light)


def shrunk(pixels: Pixels, levels: int, srgb: bool) -> Pixels:
    """Averages as the device does for mipmaps: 8-bit sRGB in linear light."""
    for _ in range(levels):
        pixels = _halved(pixels, srgb and pixels.dtype == np.uint8 and pixels.shape[2] == 4)
    return pixels


def _pairs(length: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Neighbours to average. An odd length loses its middle, so that both edges stay in place."""
    first = np.linspace(0, max(length - 2, 0), max(length // 2, 1)).round().astype(np.intp)
    return first, np.minimum(first + 1, length - 1)


@cache
def _srgb_tables() -> tuple[NDArray[np.uint16], NDArray[np.uint8]]:
    """From a byte to its light, and from the sum of four lights back."""
    encoded = np.arange(256) / 255
    light = np.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    quarters = np.rint(light * 16383).astype(np.uint16)
    back = np.interp(np.arange(1 << 16), 4.0 * quarters, np.arange(256))
    return quarters, np.rint(back).astype(np.uint8)


def _halved(pixels: Pixels, is_srgb: bool) -> Pixels:
    (lower, upper), (left, right) = map(_pairs, pixels.shape[:2])
    result = np.empty((len(lower), len(left), pixels.shape[2]), pixels.dtype)
    to_light, from_light = _srgb_tables()

    def sums(rows: Pixels) -> Pixels:
        return np.asarray(rows.take(left, axis=1) + rows.take(right, axis=1))

    def fill(band: slice) -> None:
        first, second = pixels[lower[band]], pixels[upper[band]]
        if is_srgb:
            light, other = to_light.take(first), to_light.take(second)
            light += other
            light[..., 3] = first[..., 3].astype(np.uint16) + second[..., 3]
            light = sums(light)
            result[band] = from_light.take(light)
            result[band, :, 3] = (light[..., 3] + 2) >> 2
        else:
            mean = sums(first * np.float32(0.25) + second * np.float32(0.25))
            result[band] = mean if pixels.dtype.kind == "f" else np.rint(mean)

    parallel_slices(fill, len(result), max(_BAND_PIXELS // pixels.shape[1], 1))
    return result
