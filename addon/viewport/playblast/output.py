"""Writes pictures as a scene's Output Properties ask: as images, or as a video."""

import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import bpy
import numpy as np
from numpy.typing import NDArray

from ....native_bridge.errors import MeshletError
from ....native_bridge.geometry.files.spans import Stamp, stamp_of
from ...files import replacing
from .. import view_transform
from . import sound

_written: dict[Path, Stamp] = {}  # all that is known to be a playblast


class Output:
    """Python can hand Blender's encoder no frames. They wait in files, for a sequencer to read."""

    def __init__(self, scene: bpy.types.Scene, frames: range) -> None:
        """Raises at once if the folder, the size or the format would fail later."""
        self._scene, self._is_video = scene, scene.render.is_movie_format
        self._frames, self._is_stamped = frames, scene.render.use_stamp
        self._paths = _own_paths(scene, frames[:1] if self._is_video else frames)
        self._waiting: list[Path] = []
        with ExitStack() as self._stack:
            self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
            self._stills = self._scene_for_stills()
            self._mix: Path | None = None
            if self._is_video and sound.has_sound(scene):
                self._mix = self._folder / "sound.wav"
                sound.mix_down(scene, frames, self._mix)
            self._rehearse()
            self._stack = self._stack.pop_all()

    def add(self, frame: int, pixels: NDArray[np.float32], is_solid: bool) -> None:
        """Takes linear, premultiplied colours. The Solid view's skip the scene's view transform."""
        look = view_transform.STANDARD if is_solid else view_transform.read(self._scene)
        view_transform.write(self._stills, look)
        if self._is_video:
            self._waiting.append(self._save_waiting(pixels, str(len(self._waiting))))
            return
        with _replacing_own(self._paths[frame]) as temporary:
            if self._is_stamped:
                pictures, one = [self._save_waiting(pixels, "plain")], range(frame, frame + 1)
                shutil.move(self._through_sequencer(pictures, one, None), temporary)
            else:
                _save(pixels, temporary, self._stills)

    def finish(self) -> str:
        first, *rest = self._paths.values()
        if self._is_video:
            with _replacing_own(first) as temporary:
                video = self._through_sequencer(self._waiting, self._frames, self._mix)
                shutil.move(video, temporary)
        return f"{first} and {len(rest):,} more" if rest else str(first)

    def close(self) -> None:
        self._stack.close()

    def _save_waiting(self, pixels: NDArray[np.float32], name: str) -> Path:
        path = self._folder / f"{name}{self._stills.render.file_extension}"
        _save(pixels, path, self._stills)
        return path

    def _scene_for_stills(self) -> bpy.types.Scene:
        stills = self._bare_copy(self._stack)
        image = stills.render.image_settings
        if self._is_video or (self._is_stamped and not image.has_linear_colorspace):
            image.media_type, image.file_format, image.color_mode = "IMAGE", "PNG", "RGBA"
        return stills

    def _rehearse(self) -> None:
        """Only Blender knows what each codec refuses, so it is given one blank frame."""
        first = next(iter(self._paths.values()))
        folder = next(it for it in first.parents if it.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise MeshletError(f"Cannot write {first}: {folder} is not a folder that takes files.")
        width, height = render_size(self._scene.render)
        blank = self._save_waiting(np.zeros((height, width, 4), np.float32), "blank")
        if self._is_video or self._is_stamped:
            self._through_sequencer([blank], range(1, 2), self._mix).unlink()

    def _through_sequencer(self, pictures: list[Path], frames: range, mix: Path | None) -> Path:
        """Stamps and writes them. With a Frame Step each is held, so that time runs true."""
        with ExitStack() as stack:
            film = self._bare_copy(stack)
            # Blender renders no frame before 0, where only a preview range can start.
            first = max(frames.start, 0)
            held = [
                pictures[(it - frames.start) // frames.step]
                for it in range(frames.start, frames.stop)
            ]
            strip = film.sequence_editor_create().strips.new_image("Frames", str(held[0]), 1, first)
            for later in held[1:]:
                strip.elements.append(later.name)
            film.frame_start, film.frame_end, film.frame_step = first, first + len(held) - 1, 1
            if mix:
                sound.add_to(film, mix, first)
                stack.callback(bpy.data.sounds.remove, film.sequence_editor.strips["Sound"].sound)
            # The files have been through colour management already.
            view_transform.write(film, view_transform.STANDARD)
            render, suffix = film.render, next(iter(self._paths.values())).suffix
            render.image_settings.color_management, render.dither_intensity = "FOLLOW_SCENE", 0.0
            render.use_sequencer, render.use_border, render.use_multiview = True, False, False
            render.use_file_extension = render.use_placeholder = False
            render.resolution_x, render.resolution_y = render_size(render)
            render.resolution_percentage, render.use_overwrite = 100, True
            render.filepath = str(self._folder / f"finished{'#' * (not self._is_video)}{suffix}")
            _keep_stamp_true(render, self._scene.name)
            try:
                bpy.ops.render.render(animation=True, scene=film.name)
            except RuntimeError as error:
                raise MeshletError(f"Cannot encode the playblast: {str(error).strip()}") from error
            return Path(render.frame_path(frame=first))

    def _bare_copy(self, owner: ExitStack) -> bpy.types.Scene:
        """The scene's settings, with nothing in it to evaluate."""
        copy = self._scene.copy()
        owner.callback(bpy.data.scenes.remove, copy)
        copy.name = ".Playblast"
        copy.animation_data_clear()
        copy.sequence_editor_clear()
        copy.background_set = copy.compositing_node_group = copy.meshlet.section = None
        for members in (copy.collection.children, copy.collection.objects):
            for member in list(members):
                members.unlink(member)
        image = copy.render.image_settings
        image.use_preview = False
        if image.file_format == "OPEN_EXR_MULTILAYER":  # a playblast has no passes
            image.media_type, image.file_format = "IMAGE", "OPEN_EXR"
        return copy


def _keep_stamp_true(render: bpy.types.RenderSettings, scene_name: str) -> None:
    """Leaves out what would describe the copy that encodes, and not the user's scene."""
    notes = [render.stamp_note_text] * render.use_stamp_note
    notes += ["Scene " * render.use_stamp_labels + scene_name] * render.use_stamp_scene
    render.use_stamp_note, render.stamp_note_text = bool(notes), "  ".join(notes)
    render.use_stamp_scene = render.use_stamp_render_time = False
    render.use_stamp_memory = render.use_stamp_sequencer_strip = False


def render_size(render: bpy.types.RenderSettings) -> tuple[int, int]:
    share = render.resolution_percentage
    return max(render.resolution_x * share // 100, 1), max(render.resolution_y * share // 100, 1)


def _own_paths(scene: bpy.types.Scene, frames: range) -> dict[int, Path]:
    """A render's names behind the first prefix that is free, or holds only our own playblasts."""
    render = scene.render
    finals = {
        it: Path(render.frame_path(frame=it, preview=scene.use_preview_range)) for it in frames
    }
    prefixes = (f"playblast{take if take > 1 else ''}_" for take in itertools.count(1))
    takes = (
        {at: it.with_name(prefix + it.name) for at, it in finals.items()} for prefix in prefixes
    )
    return next(
        take
        for take in takes
        if all(
            not os.path.lexists(it) or (render.use_overwrite and _is_own(it))
            for it in take.values()
        )
    )


def _is_own(path: Path) -> bool:
    return _written.get(path) == stamp_of(path)


@contextmanager
def _replacing_own(path: Path) -> Iterator[Path]:
    with replacing(path) as temporary:
        yield temporary
        if os.path.lexists(path) and not _is_own(path):
            raise MeshletError(f"Cannot write {path}: another program has made it meanwhile.")
    _written[path] = stamp_of(path)


def _save(pixels: NDArray[np.float32], path: Path, scene: bpy.types.Scene) -> None:
    height, width, _ = pixels.shape
    with bpy.data.temp_data() as data:
        image = data.images.new("Playblast", width, height, alpha=True, float_buffer=True)
        image.pixels.foreach_set(pixels.reshape(-1))
        try:
            image.save_render(str(path), scene=scene)
        except RuntimeError as error:
            raise MeshletError(f"Cannot write {path.name}: {str(error).strip()}") from error
