"""Writes pictures as a scene's Output Properties ask: as images, or as a video."""

import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import bpy
import numpy as np
from numpy.typing import NDArray

from ....native_bridge.errors import MeshletError
from ...files import replacing
from .. import view_transform


class Output:
    """Python can hand Blender's encoder no frames. They wait in files, for a sequencer to read."""

    def __init__(self, scene: bpy.types.Scene) -> None:
        self._scene, self._stack = scene, ExitStack()
        self._waiting: list[Path] = []
        self._stills: bpy.types.Scene | None = None  # says how those files are written
        self._folder = Path()

    def add(self, frame: int, pixels: NDArray[np.float32], is_solid: bool) -> None:
        """Takes linear, premultiplied colours. The Solid view's skip the scene's view transform."""
        render, stills = self._scene.render, self._stills or self._start()
        look = view_transform.STANDARD if is_solid else view_transform.read(self._scene)
        view_transform.write(stills, look)
        if render.is_movie_format:
            self._waiting.append(self._folder / f"{len(self._waiting)}.png")
            _save(pixels, self._waiting[-1], stills)
            return
        path = Path(render.frame_path(frame=frame))
        if render.use_overwrite or not path.exists():
            with replacing(path) as temporary:
                _save(pixels, temporary, stills)

    def finish(self, frames: range) -> str:
        if not self._waiting:
            folder = Path(self._scene.render.frame_path(frame=frames[0])).parent
            return f"{len(frames):,} images to {folder}"
        path = Path(self._scene.render.frame_path(frame=frames[0]))
        with replacing(path) as temporary:
            self._encode(temporary)
        return str(path)

    def close(self) -> None:
        self._stack.close()

    def _start(self) -> bpy.types.Scene:
        self._stills = self._bare_copy()
        if self._scene.render.is_movie_format:
            self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
            image = self._stills.render.image_settings
            image.media_type, image.file_format, image.color_mode = "IMAGE", "PNG", "RGBA"
        return self._stills

    def _encode(self, path: Path) -> None:
        film = self._bare_copy()
        strip = film.sequence_editor_create().strips.new_image(
            "Frames", str(self._waiting[0]), 1, 1
        )
        for later in self._waiting[1:]:
            strip.elements.append(later.name)
        film.frame_start, film.frame_end, film.frame_step = 1, len(self._waiting), 1
        # The files have been through colour management already.
        view_transform.write(film, view_transform.STANDARD)
        render = film.render
        render.image_settings.color_management, render.dither_intensity = "FOLLOW_SCENE", 0.0
        render.use_sequencer, render.use_border, render.use_multiview = True, False, False
        render.use_stamp = render.use_file_extension = False
        render.resolution_x, render.resolution_y = (
            max(side * render.resolution_percentage // 100, 1)
            for side in (render.resolution_x, render.resolution_y)
        )
        written = self._folder / f"video{path.suffix}"
        render.resolution_percentage, render.filepath = 100, str(written)
        try:
            bpy.ops.render.render(animation=True, scene=film.name)
        except RuntimeError as error:
            raise MeshletError(f"Cannot encode the video: {str(error).strip()}") from error
        shutil.move(written, path)

    def _bare_copy(self) -> bpy.types.Scene:
        """The scene's settings, with nothing in it to evaluate."""
        copy = self._scene.copy()
        self._stack.callback(bpy.data.scenes.remove, copy)
        copy.name = ".Playblast"
        copy.animation_data_clear()
        copy.sequence_editor_clear()
        copy.background_set = copy.compositing_node_group = copy.meshlet.section = None
        for members in (copy.collection.children, copy.collection.objects):
            for member in list(members):
                members.unlink(member)
        return copy


def _save(pixels: NDArray[np.float32], path: Path, scene: bpy.types.Scene) -> None:
    height, width, _ = pixels.shape
    with bpy.data.temp_data() as data:
        image = data.images.new("Playblast", width, height, alpha=True, float_buffer=True)
        image.pixels.foreach_set(pixels.reshape(-1))
        try:
            image.save_render(str(path), scene=scene)
        except RuntimeError as error:
            raise MeshletError(f"Cannot write {path.name}: {str(error).strip()}") from error
