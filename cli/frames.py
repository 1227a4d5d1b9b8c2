"""Applies the command line's settings to a scene, renders its frames and writes them."""

import argparse
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bpy

from ..addon import last_frame, reports
from ..addon.files import replacing, write_text
from ..native_bridge.errors import MeshletError
from .formats import OUTPUT_FORMATS, is_video
from .loading import by_name, no_geometry, reason

_SOLID_SETTINGS = (
    "light", "studio_light", "color_type", "show_specular_highlight", "show_backface_culling",
    "show_object_outline", "show_cavity", "cavity_type", "show_shadows", "show_xray", "xray_alpha",
)  # fmt: skip
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "on", "yes"), True),
    **dict.fromkeys(("0", "false", "off", "no"), False),
}


def _parse(setting: bpy.types.Property, text: str) -> Any:
    """Blender would clamp a number that is out of range, and say nothing."""
    if setting.type == "POINTER":
        return by_name(bpy.data.objects, text, "object", "The file") if text else None
    if setting.type in ("ENUM", "BOOLEAN"):
        items = setting.enum_items.keys() if setting.type == "ENUM" else ()
        choices = {item.lower(): item for item in items} or _BOOLEANS
        if text.lower() in choices:
            return choices[text.lower()]
        expected = f"one of {', '.join(items)}" if items else "on or off"
    else:
        kind, number = ("a whole number", int) if setting.type == "INT" else ("a number", float)
        try:
            if setting.hard_min <= number(text) <= setting.hard_max:
                return number(text)
        except ValueError:
            pass
        upper = f" to {setting.hard_max:g}" if setting.hard_max < 2**31 - 1 else " up"
        expected = f"{kind} from {setting.hard_min:g}{upper}"
    raise MeshletError(f"{setting.identifier} must be {expected}, not {text!r}.")


def _assign(scene: bpy.types.Scene, name: str, text: str) -> None:
    known = [*type(scene.meshlet).__annotations__, *(f"shading.{it}" for it in _SOLID_SETTINGS)]
    if name not in known:
        raise MeshletError(f"There is no setting {name!r}. There are: {', '.join(known)}.")
    owner = scene.display.shading if name.startswith("shading.") else scene.meshlet
    setting = owner.bl_rna.properties[name.removeprefix("shading.")]
    try:  # the list of studio lights depends on the kind of light, so only Blender can check one
        value = text if setting.identifier == "studio_light" else _parse(setting, text)
        setattr(owner, setting.identifier, value)
    except TypeError as error:
        raise MeshletError(f"{name} cannot be {text!r}: {error}") from error


def configure(scene: bpy.types.Scene, arguments: argparse.Namespace) -> None:
    samples = [("samples", arguments.samples)] if arguments.samples else []
    for name, text in [*arguments.set, *samples]:
        _assign(scene, name, text)
    for layer in scene.view_layers if samples else ():
        layer.samples = 0  # or its own number would win

    render = scene.render
    render.engine = "MESHLET"
    render.use_persistent_data = True
    render.film_transparent |= arguments.transparent
    if arguments.size:
        render.resolution_x, render.resolution_y = arguments.size
        render.resolution_percentage = 100

    image = render.image_settings
    wanted = OUTPUT_FORMATS[arguments.output.suffix.lower()]
    if is_video(arguments):
        image.media_type = "VIDEO"
        render.ffmpeg.format, render.ffmpeg.codec = "MPEG4", "H264"
    elif (image.file_format, wanted) != ("OPEN_EXR_MULTILAYER", "OPEN_EXR"):
        image.media_type, image.file_format = "IMAGE", wanted
    if render.film_transparent and wanted not in ("JPEG", "BMP", "HDR", "FFMPEG"):
        image.color_mode = "RGBA"


def numbered(path: Path, frame: int, always: bool) -> Path:
    """Puts the frame in place of the name's last run of #, or else, if `always`, at its end."""
    match = re.fullmatch(r"(.*?)(#+)([^#]*)", path.stem, re.DOTALL)
    if match:
        return path.with_stem(f"{match[1]}{frame:0{len(match[2])}}{match[3]}")
    return path.with_stem(f"{path.stem}_{frame:04}") if always else path


def chosen_frames(scene: bpy.types.Scene, arguments: argparse.Namespace) -> list[int]:
    whole = range(scene.frame_start, scene.frame_end + 1)
    return list(arguments.frames or (whole if is_video(arguments) else [scene.frame_current]))


def run_engine(source: Path | str, **options: bool) -> None:
    try:
        bpy.ops.render.render(**options)
    except RuntimeError as error:
        raise MeshletError(f"Cannot render {source}: {reason(error)}") from error


def _render(source: Path | str, **options: bool) -> None:
    last_frame.clear()
    run_engine(source, **options)
    if not last_frame.latest():
        raise MeshletError(
            f"Cannot render {source}: its compositor or its sequencer makes no use of the scene."
        )


def _render_to_files(
    scene: bpy.types.Scene, source: Path | str, temporary: Path, **options: bool
) -> None:
    """Lets Blender write. It adds each stereo view's suffix to the name.

    Only for what `save_render` cannot do, since Blender prints the temporary name as if it stayed.
    """
    # Blender would expand # and {} in the user's name.
    plain = temporary.with_name(f"frames{temporary.suffix.lower()}")
    scene.render.filepath = str(plain).replace("{", "{{").replace("}", "}}")
    scene.render.use_file_extension, scene.render.save_output = False, True
    scene.render.image_settings.use_preview = False  # an EXR's JPEG would be renamed over it
    _render(source, **options)
    for written in list(temporary.parent.iterdir()):
        written.replace(temporary.with_stem(temporary.stem + written.stem.removeprefix(plain.stem)))


@contextmanager
def _writing(output: Path, stats: Path | None) -> Iterator[Path]:
    """Entered before the render, so that a bad folder wastes none."""
    start = time.perf_counter()
    with replacing(output) as temporary:
        yield temporary
        views = sorted(it.name for it in temporary.parent.iterdir() if it != temporary)
    names = ", ".join(str(output.with_name(view)) for view in views) or output
    print(f"Wrote {names} in {time.perf_counter() - start:.2f} s", flush=True)
    if stats:
        write_text(stats, reports.as_json(last_frame.stats()))


def _render_video(
    scene: bpy.types.Scene, arguments: argparse.Namespace, source: Path | str
) -> None:
    frames = chosen_frames(scene, arguments)
    scene.frame_start, scene.frame_end = frames[0], frames[-1]
    if arguments.frames:
        scene.frame_step = 1
    stats: dict[Path, dict[str, Any]] = {}

    def note(*_: object) -> None:
        if arguments.stats and (report := last_frame.latest()) and report.frame is not None:
            stats[numbered(arguments.stats, report.frame, always=False)] = report.stats

    with ExitStack() as undo, _writing(arguments.output, None) as temporary:
        bpy.app.handlers.render_post.append(note)
        undo.callback(bpy.app.handlers.render_post.remove, note)
        _render_to_files(scene, source, temporary, animation=True)
    for path, values in stats.items():
        write_text(path, reports.as_json(values))


def _render_stills(
    scene: bpy.types.Scene, arguments: argparse.Namespace, source: Path | str
) -> None:
    frames = arguments.frames
    for frame in chosen_frames(scene, arguments):
        output, stats = arguments.output, arguments.stats
        if frames:
            scene.frame_set(frame)
            output = numbered(output, frame, always=len(frames) > 1)
            stats = stats and numbered(stats, frame, always=False)
        with _writing(output, stats) as temporary:
            if scene.render.use_multiview:  # save_render fails on views
                _render_to_files(scene, source, temporary, write_still=True)
            else:
                _render(source)
                result = next(it for it in bpy.data.images if it.type == "RENDER_RESULT")
                try:
                    result.save_render(str(temporary), scene=scene)
                except RuntimeError as error:
                    raise MeshletError(f"Cannot write {output}: {reason(error)}") from error
            # One frame of an animation may well be empty.
            if not frames and not last_frame.stats()["meshlets"]["total"]:
                raise no_geometry(source)


def render_frames(
    scene: bpy.types.Scene, arguments: argparse.Namespace, source: Path | str
) -> None:
    (_render_video if is_video(arguments) else _render_stills)(scene, arguments, source)
    print(reports.summary(last_frame.stats()))
