"""Lines of text over a view."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import blf
import bpy

_FONT, _TEXT_SIZE, _LINE = 0, 11, 17  # the last two at a resolution scale of 1


@contextmanager
def writing(x: float, y: float) -> Iterator[Callable[..., None]]:
    """Yields a function of a line's number, upward from this pixel, its indent, text and colour."""
    scale = bpy.context.preferences.system.ui_scale

    def write(line: int, indent: int, text: str, color: tuple[float, ...] = (1, 1, 1)) -> None:
        blf.color(_FONT, *color, 1)
        blf.position(_FONT, x + indent * scale, y + line * _LINE * scale, 0)
        blf.draw(_FONT, text)

    blf.size(_FONT, _TEXT_SIZE * scale)
    blf.enable(_FONT, blf.SHADOW)
    blf.shadow(_FONT, 6, 0, 0, 0, 1)  # an outline
    blf.shadow_offset(_FONT, 0, 0)
    try:
        yield write
    finally:
        blf.disable(_FONT, blf.SHADOW)
