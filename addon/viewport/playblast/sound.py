"""A scene's sound, for a video that another scene encodes."""

from pathlib import Path

import bpy

from ....native_bridge.errors import MeshletError

# By container, for a scene that has sound and no Audio Codec. The rest take AAC.
_CODECS = {
    "WEBM": "OPUS", "OGG": "VORBIS", "AVI": "PCM", "DV": "PCM", "FLASH": "MP3",
    "MPEG1": "MP2", "MPEG2": "MP2",
}  # fmt: skip


def has_sound(scene: bpy.types.Scene) -> bool:
    strips = scene.sequence_editor.strips_all if scene.sequence_editor else ()
    return any(it.type == "SOUND" and not it.mute for it in strips) or any(
        ob.data.sound for ob in scene.objects if ob.type == "SPEAKER"
    )


def mix_down(scene: bpy.types.Scene, frames: range, path: Path) -> None:
    """Blender's own mix has the strips, the speakers and their animation."""
    own, audio = (scene.frame_start, scene.frame_end), scene.render.ffmpeg
    try:
        _set_range(scene, frames.start, frames.stop - 1)
        with bpy.context.temp_override(scene=scene):
            bpy.ops.sound.mixdown(
                filepath=str(path), relative_path=False, container="WAV", codec="PCM",
                format="F32", channels=audio.audio_channels, mixrate=audio.audio_mixrate,
            )  # fmt: skip
    except RuntimeError as error:
        raise MeshletError(f"Cannot mix the scene's sound: {str(error).strip()}") from error
    finally:
        _set_range(scene, *own)


def add_to(film: bpy.types.Scene, path: Path, first_frame: int) -> None:
    film.sequence_editor.strips.new_sound("Sound", str(path), 2, first_frame)
    audio = film.render.ffmpeg
    film.audio_volume = 1.0  # the mix has it already
    if audio.audio_codec == "NONE":
        audio.audio_codec = _CODECS.get(audio.format, "AAC")


def _set_range(scene: bpy.types.Scene, first: int, last: int) -> None:
    if (scene.frame_start, scene.frame_end) != (first, last):
        scene.frame_start, scene.frame_end = first, last
