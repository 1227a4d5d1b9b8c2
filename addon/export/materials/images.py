"""Blender's images, each decoded once."""

import re
from collections.abc import Container
from pathlib import Path
from typing import Any

import bpy

from ....native_bridge.materials.model import Image
from .pixels import UnreadableImageError, convert, decode, decode_byte_file, pixels_in_blender

type Source = Image | tuple[tuple[int, Image], ...]
type Decoded = tuple[Source, list[str]]  # and its problems


class ImageCache:
    def __init__(self) -> None:
        self.scene_frame = 0
        self._decoded: dict[int, dict[int, Decoded]] = {}  # by session_uid, then by frame

    def frame_of(self, image: Any, user: Any) -> int:
        """Without Auto Refresh, Blender keeps `user.frame_current` in final renders only."""
        length: int = user.frame_duration
        if image.source != "SEQUENCE" or not length:
            return 0
        elapsed: int = self.scene_frame - user.frame_start
        number = elapsed % length + 1 if user.use_cyclic else min(max(elapsed + 1, 0), length)
        return max(number + int(user.frame_offset), 0)

    def read(self, image: Any, user: Any) -> Decoded:
        """Raises UnreadableImageError."""
        image, frame = image.original, self.frame_of(image, user)
        frames = self._decoded.setdefault(image.session_uid, {})
        if frame not in frames:
            frames[frame] = _read(image, frame)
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


def _read(image: Any, frame: int) -> Decoded:
    if image.source == "TILED":
        return _read_tiles(image)
    if image.source == "SEQUENCE":
        return _read_file(image, _frame_path(image, frame))
    decoded, problems = decode(image, image.name)
    if image.source == "MOVIE":
        problems.append(f"the movie '{image.name}' shows one frame only")
    return decoded, problems


def _frame_path(image: Any, frame: int) -> str:
    """The frame takes the place of the last number in the name."""
    path = Path(bpy.path.abspath(image.filepath, library=image.library))
    stem = re.sub(r"[0-9]+(?=[^0-9]*$)", lambda it: f"{frame:0{len(it[0])}}", path.stem)
    return str(path.parent / f"{stem}{path.suffix}")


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
        raise UnreadableImageError(image.name)
    if image.is_dirty and len(image.tiles) > 1:
        problems.append(f"the image '{image.name}' must be saved for paint on its tiles to show")
    return tuple(tiles), problems


def _make_like(made: Any, image: Any) -> None:
    """Each assignment notifies the interface, which a render's thread should rarely do."""
    if made.colorspace_settings.name != image.colorspace_settings.name:
        made.colorspace_settings.name = image.colorspace_settings.name
    if made.alpha_mode != image.alpha_mode:
        made.alpha_mode = image.alpha_mode


def _generated_tile(image: Any, tile: Any) -> Image:
    with bpy.data.temp_data() as data:
        size = tile.generated_width, tile.generated_height
        made = data.images.new("tile", *size, alpha=True, float_buffer=tile.use_generated_float)
        _make_like(made, image)
        made.generated_type, made.generated_color = tile.generated_type, tile.generated_color
        return decode(made, image.name)[0]


def _read_file(image: Any, path: str, packed: Any = None) -> tuple[Image, list[str]]:
    name = Path(path).name
    if decoded := decode_byte_file(image, path, packed, name):
        return decoded
    with bpy.data.temp_data() as data:  # which leaves the user's file as it is
        made = _unpacked(data, packed) if packed else load_image(data, path)
        _make_like(made, image)
        pixels = pixels_in_blender(made, name)
    return convert(image, pixels, name)


def load_image(data: Any, path: str) -> Any:
    try:
        return data.images.load(path)
    except RuntimeError as error:
        raise UnreadableImageError(Path(path).name) from error


def _unpacked(data: Any, packed: Any) -> Any:
    made = data.images.new("tile", 1, 1, alpha=True)
    made.pack(data=packed.data, data_len=packed.size)
    made.source = "FILE"  # this has every graph of the user's file built again
    return made
