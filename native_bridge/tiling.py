"""Cuts a frame that is too large for the device into tiles."""

from collections.abc import Callable
from typing import NamedTuple

from .errors import LimitError
from .passes.visibility.rasterizer import MAX_FRAME
from .resident.pages.choice import FINEST_PIXELS
from .scene.camera import Camera

MAX_SIDE = 65536  # Blender's own limit
MIN_TILE_PIXELS = 1 << 14
_SMALLEST_FOR_PAGES = 1 << 12


class Tile(NamedTuple):
    x: int
    y: int
    width: int
    height: int

    @property
    def region(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.height), slice(self.x, self.x + self.width)

    def grown(self, margin: int, width: int, height: int) -> "Tile":
        """With a margin on each side, as far as the frame goes."""
        x, y = max(self.x - margin, 0), max(self.y - margin, 0)
        right, top = self.x + self.width + margin, self.y + self.height + margin
        return Tile(x, y, min(right, width) - x, min(top, height) - y)


def check_size(width: int, height: int, limit: int = MAX_SIDE) -> None:
    if not 0 < min(width, height) <= max(width, height) <= limit:
        raise LimitError(f"The frame is {width}x{height}; each side must be 1 to {limit:,} pixels.")


def cut(width: int, height: int, most_pixels: int, margin: int = 0) -> list[Tile]:
    """Tiles of one size, or nearly, that leave room to be grown by `margin`."""
    side = MAX_FRAME - 2 * margin
    columns, rows = -(-width // side), -(-height // side)
    while -(-width // columns) * -(-height // rows) > most_pixels:
        if width / columns > height / rows:
            columns += 1
        else:
            rows += 1
    step_x, step_y = -(-width // columns), -(-height // rows)
    return [
        Tile(x, y, min(step_x, width - x), min(step_y, height - y))
        for y in range(0, height, step_y)
        for x in range(0, width, step_x)
    ]


def cut_for_pages(
    camera: Camera, most_pixels: int, margin: int, shortfall: Callable[[Camera], float]
) -> list[Tile]:
    """As `cut`, but small enough for the pages of geometry that each tile sees to fit.

    `shortfall` gives the pixels of error that a view shows for lack of room. If no size avoids all
    of it, this is the largest size at which it cannot be seen, or else the smallest.
    """
    good_enough: list[Tile] = []
    while True:
        tiles = cut(camera.width, camera.height, most_pixels, margin)
        worst = max(shortfall(view_of(tile, camera, margin)[0]) for tile in tiles)
        if not worst:
            return tiles
        if worst <= FINEST_PIXELS:
            good_enough = good_enough or tiles
        if most_pixels <= _SMALLEST_FOR_PAGES:
            return good_enough or tiles
        most_pixels //= 2


def view_of(tile: Tile, camera: Camera, margin: int) -> tuple[Camera, Tile]:
    """The camera that draws a tile with its margin, and where the tile lies in that picture.

    A border's margin runs on into the rest of the whole frame.
    """
    whole, x, y = camera.in_frame
    inner = tile._replace(x=x + tile.x, y=y + tile.y)
    outer = inner.grown(margin, whole.width, whole.height)
    kept = tile._replace(x=inner.x - outer.x, y=inner.y - outer.y)
    return whole.cropped(*outer), kept
