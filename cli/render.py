"""Renders a .blend, a model or a point cloud, or the tiles of a survey.
A file with no camera is framed, and one with no light is lit."""

import argparse
import math
import re
from pathlib import Path

from ..native_bridge.errors import MeshletError, UnsupportedError
from ..native_bridge.geometry.files.formats import models_in
from .formats import IMPORTERS, INPUT_TYPES, LINKED_TYPES, OUTPUT_FORMATS, is_video

_LAST_FRAME = 1_048_574  # Blender's


def image_size(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)[xX](\d+)", text)
    if not match or not all(4 <= int(side) <= 65536 for side in match.groups()):
        raise argparse.ArgumentTypeError(f"{text!r} is not WIDTHxHEIGHT, each from 4 to 65536")
    return int(match[1]), int(match[2])


def frame_list(text: str) -> list[int]:
    frames: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"(\d+)(?:(?:\.\.|-)(\d+))?", part.strip())
        if not match or not int(match[1]) <= int(match[2] or match[1]) <= _LAST_FRAME:
            raise argparse.ArgumentTypeError(f"{part!r} is not a frame, or a range such as 1..10")
        frames += range(int(match[1]), int(match[2] or match[1]) + 1)
    return frames


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _class_list(text: str) -> str:
    if not re.fullmatch(r"\d{1,3}(, *\d{1,3})*", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of classes, such as 3,4,5")
    return text


def _frame_count(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _LAST_FRAME):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of frames")
    return int(text)


def _degrees(text: str) -> float:
    if not math.isfinite(angle := float(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not an angle")
    return angle


def _pixel_size(text: str) -> float:
    if not 0 < (size := float(text)) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size above 0")
    return size


def add_picture_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--stats", type=Path, metavar="F.json", help="write the last frame's statistics")
    add("--size", type=image_size, metavar="WxH", help="in pixels, such as 1280x720")
    add("--samples", metavar="N", help="samples a pixel")
    add("--frames", type=frame_list, metavar="LIST", help="such as 7, or 1..10,20")
    add("--transparent", action="store_true", help="leave the background transparent")
    add(
        "--set",
        type=_assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a setting of scene.meshlet, such as view=MESHLET or lod_error=1; may be repeated",
    )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help=f"{' '.join(INPUT_TYPES)}; several files, or a folder, are linked side by side",
    )
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help=f"{' '.join(OUTPUT_FORMATS)}; with --frames, #### stands for the frame",
    )
    add_picture_arguments(parser)
    add("--scene", metavar="NAME", help="a scene of a .blend other than the one that opens")
    view = parser.add_mutually_exclusive_group().add_argument
    view("--camera", metavar="NAME", help="one of the file's cameras")
    view(
        "--orbit",
        type=_degrees,
        nargs=2,
        metavar=("AZIMUTH", "ELEVATION"),
        help="frame everything from this direction, in degrees; 0 0 is the front",
    )
    view(
        "--ortho",
        type=_pixel_size,
        metavar="UNITS_PER_PIXEL",
        help="an orthophoto: everything from above, north up and to scale, with a world file",
    )
    add(
        "--turntable",
        type=_frame_count,
        metavar="FRAMES",
        help="frame everything, and orbit it once in this many frames, from --orbit's direction",
    )
    add(
        "--link",
        action="store_true",
        help="draw an OBJ, PLY or STL from the cache without importing it, as other scans are",
    )
    add(
        "--color-by",
        choices=("RGB", "INTENSITY", "HEIGHT", "CLASSIFICATION"),
        type=str.upper,
        help="what colours a linked model",
    )
    add("--hide-classes", type=_class_list, metavar="LIST", help="of a linked cloud, such as 3,4,5")
    add("--up", choices=("Y", "Z"), type=str.upper, help="the up axis of an OBJ, PLY or STL")
    add(
        "--lights",
        choices=("auto", "file", "studio"),
        default="auto",
        help="the file's, or a studio set-up in their place; auto lights what would be dark",
    )
    add("--allow-scripts", action="store_true", help="run the scripts and drivers in a .blend")
    add("--verbose", action="store_true", help="show all that Blender's importer prints")


def check_outputs(arguments: argparse.Namespace) -> None:
    if arguments.output.suffix.lower() not in OUTPUT_FORMATS:
        raise MeshletError(
            f"Cannot write {arguments.output}: its name must end in {', '.join(OUTPUT_FORMATS)}."
        )
    frames = arguments.frames
    if is_video(arguments) and frames and frames != list(range(frames[0], frames[-1] + 1)):
        raise MeshletError("A video takes one unbroken range of frames, such as 1..100.")
    if arguments.stats and arguments.stats.resolve() == arguments.output.resolve():
        raise MeshletError(f"--stats would overwrite the picture, {arguments.output}.")


def _check_inputs(arguments: argparse.Namespace) -> None:
    """`file` then names them in messages, and `files` has no folders."""
    arguments.file, paths = arguments.files[0], []
    for path in arguments.files:
        paths += (models_in(path) if path.is_dir() else []) or [path]
    arguments.files = paths
    arguments.link |= paths != [arguments.file] or bool(
        arguments.color_by or arguments.hide_classes
    )
    for path in paths:
        _check_input(path, arguments)


def _check_input(path: Path, arguments: argparse.Namespace) -> None:
    if not path.is_file():
        reason = (
            "it is not a file, nor a folder of models" if path.exists() else "there is no such file"
        )
        raise MeshletError(f"Cannot read {path}: {reason}.")
    if path.suffix.lower() not in INPUT_TYPES:
        raise MeshletError(f"Cannot read {path}: the known types are {', '.join(INPUT_TYPES)}.")
    arguments.link |= path.suffix.lower() not in IMPORTERS
    arguments.link |= bool(arguments.ortho) and path.suffix.lower() in LINKED_TYPES
    if arguments.link and path.suffix.lower() not in LINKED_TYPES:
        raise MeshletError(
            f"Cannot link {path}: the types that can be linked are {', '.join(LINKED_TYPES)}."
        )
    if not path.stat().st_size:
        raise MeshletError(f"Cannot read {path}: it is empty.")
    if arguments.up and path.suffix.lower() not in (".obj", ".ply", ".stl"):
        raise MeshletError(f"--up does not apply to {path}, which states its own up axis.")
    if arguments.stats and arguments.stats.resolve() == path.resolve():
        raise MeshletError(f"--stats would overwrite the input, {path}.")


def _check_orthophoto(arguments: argparse.Namespace) -> None:
    if arguments.size:
        raise MeshletError("--ortho sets the picture's size, so it cannot take --size.")
    if arguments.turntable or is_video(arguments) or len(arguments.frames or ()) > 1:
        raise MeshletError("--ortho makes one picture, and no video or series of frames.")
    arguments.transparent = True  # which a GIS takes for no data


def run(arguments: argparse.Namespace) -> int:
    _check_inputs(arguments)
    if arguments.turntable:
        if arguments.camera:
            raise MeshletError("--turntable brings its own camera, so it cannot take --camera.")
        arguments.frames = arguments.frames or list(range(1, arguments.turntable + 1))
    check_outputs(arguments)
    if arguments.ortho:
        _check_orthophoto(arguments)
    try:
        import bpy  # noqa: F401
    except ImportError as error:
        raise UnsupportedError(
            f"Rendering a file needs Blender's bpy module, on Python 3.13 ({error}). "
            "With the add-on installed, `blender --command meshlet` does the same."
        ) from error
    from ..addon import register
    from . import camera_and_lights, loading, orthophoto
    from .frames import configure, render_frames

    register()
    scene = loading.load(arguments)
    configure(scene, arguments)
    on_map = orthophoto.aim(scene, arguments) if arguments.ortho else None
    camera_and_lights.add_what_is_missing(scene, arguments)
    render_frames(scene, arguments, arguments.file)
    if on_map:
        orthophoto.write_world_file(scene, arguments, on_map)
    return 0
