"""Saves a large picture, at four bytes a pixel."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
import imbuf  # type: ignore[import-not-found]

from ..files import replacing


@contextmanager
def png_file(path: Path, width: int, height: int) -> Iterator[Any]:
    """Yields an ImBuf to draw in, which is written if the block succeeds."""
    with replacing(path) as temporary:
        image = imbuf.new((width, height))
        try:
            yield image
            image.file_type = "PNG"
            imbuf.write(image, filepath=str(temporary))
        finally:
            image.free()


@contextmanager
def showing_progress() -> Iterator[Callable[[float], bool]]:
    manager = bpy.context.window_manager

    def progress(share: float) -> bool:
        manager.progress_update(share)
        return True

    manager.progress_begin(0, 1)
    try:
        yield progress
    finally:
        manager.progress_end()
