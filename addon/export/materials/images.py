"""Blender's images, each decoded once."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import bpy

from ....native_bridge.materials.model import Image
from .pixels import UnreadableImageError, decode

type Source = Image | tuple[tuple[int, Image], ...]
type Decoded = tuple[Source, list[str]]  # and its problems


def frame_of(image: Any, user: Any) -> int:
    return int(user.frame_current) if image.source == "SEQUENCE" else 0


class ImageCache:
    def __init__(self) -> None:
        self._decoded: dict[int, dict[int, Decoded]] = {}  # by session_uid, then by frame

    def read(self, image: Any, user: Any) -> Decoded:
        """Raises UnreadableImageError."""
        image, frame = image.original, frame_of(image, user)
        frames = self._decoded.setdefault(image.session_uid, {})
        if frame not in frames:
            frames[frame] = _read(image, user)
        return frames[frame]

    def forget(self, session_uid: int) -> None:
        self._decoded.pop(session_uid, None)

    def keep_only(self, wanted: Container[tuple[int, int]]) -> None:
        """`wanted` holds pairs of session_uid and frame."""
        kept = {
            uid: {frame: it for frame, it in frames.items() if (uid, frame) in wanted}
            for uid, frames in self._decoded.items()
        }
        self._decoded = {uid: frames for uid, frames in kept.items() if frames}


def _read(image: Any, user: Any) -> Decoded:
    if image.source == "TILED":
        return _read_tiles(image)
    if image.source == "SEQUENCE":
        return _read_file(image, image.filepath_from_user(image_user=user))
    decoded, problems = decode(image, image.name)
    if image.source == "MOVIE":
        problems.append(f"the movie '{image.name}' shows one frame only")
    return decoded, problems


def _read_tiles(image: Any) -> Decoded:
    """Python sees the pixels of the first tile only, so the others come from their files."""
    packed = {each.tile_number: each.packed_file for each in image.packed_files}
    pattern = bpy.path.abspath(image.filepath, library=image.library)
    tiles: list[tuple[int, Image]] = []
    problems = []
    for tile in image.tiles:
        row, column = divmod(tile.number - 1001, 10)
        path = pattern.replace("<UDIM>", str(tile.number))
        path = path.replace("<UVTILE>", f"u{column + 1}_v{row + 1}")
        try:
            if not tiles and tile == image.tiles[0]:
                decoded, found = decode(image, image.name)
            elif tile.is_generated_tile:
                decoded, found = _generated_tile(image, tile), []
            else:
                decoded, found = _read_file(image, path, packed.get(tile.number))
        except UnreadableImageError:
            problems.append(f"tile {tile.number} of the image '{image.name}' is missing")
        else:
            tiles.append((tile.number, decoded))
            problems += found
    if not tiles:
        raise UnreadableImageError(f"the image '{image.name}' is missing or cannot be read")
    if image.is_dirty and len(image.tiles) > 1:
        problems.append(f"the image '{image.name}' must be saved for paint on its tiles to show")
    return tuple(tiles), problems


def _stand_in(data: Any, like: Any, width: int = 1, height: int = 1, is_float: bool = False) -> Any:
    """An image in temporary data, which leaves the user's file as it is."""
    made = data.images.new("tile", width, height, alpha=True, float_buffer=is_float)
    made.colorspace_settings.name = like.colorspace_settings.name
    made.alpha_mode = like.alpha_mode
    return made


def _generated_tile(image: Any, tile: Any) -> Image:
    with bpy.data.temp_data() as data:
        size = tile.generated_width, tile.generated_height
        made = _stand_in(data, image, *size, tile.use_generated_float)
        made.generated_type, made.generated_color = tile.generated_type, tile.generated_color
        return decode(made, image.name)[0]


def _read_file(image: Any, path: str, packed: Any = None) -> tuple[Image, list[str]]:
    with bpy.data.temp_data() as data:
        made = _stand_in(data, image)
        made.filepath_raw = path
        if packed:
            made.pack(data=packed.data, data_len=packed.size)
        made.source = "FILE"
        return decode(made, Path(path).name)
