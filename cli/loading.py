"""Opens a file with Blender's own importer."""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import bpy

from ..addon.export.materials.palette import SHOWS_VERTICES
from ..native_bridge.errors import MeshletError
from .default_look import choose_solid_look
from .formats import IMPORTERS
from .gltf_compression import lend_decoders
from .linking import is_better_linked, link
from .streams import printing_to

_SURFACE_TYPES = ("MESH", "CURVE", "SURFACE", "FONT", "META", "CURVES", "POINTCLOUD")
_AXES = {
    "Y": {"up_axis": "Y", "forward_axis": "NEGATIVE_Z"},
    "Z": {"up_axis": "Z", "forward_axis": "Y"},
}
_LOG_PREFIX = re.compile(r"^[\d:.]+ .*?\| ")
_COMPLAINT = re.compile(r"\b(?:WARNING|ERROR|Warning|Error)\b:? (.*)")
_MAX_WARNINGS = 10


def warn(message: str) -> None:
    print(f"Warning: {message}", file=sys.stderr)


@contextmanager
def _captured(lines: list[str]) -> Iterator[None]:
    """Holds back what Blender prints, since a rejected file can make it print a traceback."""
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        try:
            with printing_to(log, log.fileno()):
                yield
        finally:
            log.seek(0)
            lines += log.read().splitlines()


def reason(error: Exception) -> str:
    """The last line of an operator's error, which may be a whole traceback."""
    lines = [line for line in str(error).splitlines() if line and not line.startswith("Location:")]
    return lines[-1].removeprefix("Error: ").strip() if lines else "no reason given"


def _import(path: Path, options: dict[str, Any], verbose: bool) -> None:
    group, name = IMPORTERS[path.suffix.lower()].split(".")
    if name not in dir(getattr(bpy.ops, group)):
        raise MeshletError(f"This Blender cannot read {path}: its importer is absent or disabled.")
    importer = getattr(getattr(bpy.ops, group), name)
    log: list[str] = []
    try:
        with _captured(log), lend_decoders() if name == "gltf" else nullcontext():
            finished = "FINISHED" in importer(filepath=str(path.absolute()), **options)
        if not finished:
            raise RuntimeError(_LOG_PREFIX.sub("", log[-1]) if log else "")
    except RuntimeError as error:
        message = reason(error).replace("see console", "pass --verbose")
        raise MeshletError(f"Blender cannot read {path}: {message}") from error
    finally:
        if verbose:
            print(*log, sep="\n", file=sys.stderr)
    complaints = dict.fromkeys(match[1] for match in map(_COMPLAINT.search, log) if match)
    for complaint in [] if verbose else list(complaints)[:_MAX_WARNINGS]:
        warn("".join(filter(str.isprintable, complaint)))  # it may quote a binary file


def _disarm_scripts(path: Path) -> None:
    # Freestyle runs a file's style modules whatever the file was opened with.
    modules = [
        module
        for scene in bpy.data.scenes
        for layer in scene.view_layers
        for module in layer.freestyle_settings.modules
    ]
    for module in modules:
        module.use = False
    if modules or bpy.app.autoexec_fail:
        warn(f"The scripts in {path} were not run. If you trust it, pass --allow-scripts.")


def by_name(items: Any, name: str, kind: str, path: Path | str) -> Any:
    named = {item.name: item for item in items}
    if name not in named:
        raise MeshletError(f"{path} has no {kind} {name!r}. It has: {', '.join(named) or 'none'}.")
    return named[name]


def no_geometry(
    path: Path | str, cause: str = "nothing visible has faces, points or hair"
) -> MeshletError:
    return MeshletError(f"{path} has no geometry to render: {cause}.")


def load(arguments: argparse.Namespace) -> bpy.types.Scene:
    path = arguments.file
    if path.suffix.lower() == ".blend" and not arguments.link:
        _import(path, {"use_scripts": arguments.allow_scripts}, arguments.verbose)
        if not arguments.allow_scripts:
            _disarm_scripts(path)
    else:
        bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
        if arguments.link or is_better_linked(path):
            link(arguments)
        else:
            _import(path, _AXES.get(arguments.up, {}), arguments.verbose)
            choose_solid_look(bpy.context.scene)
        bpy.context.scene[SHOWS_VERTICES] = True
    if arguments.scene:
        bpy.context.window.scene = by_name(bpy.data.scenes, arguments.scene, "scene", path)
    if not any(made.type in _SURFACE_TYPES or made.meshlet.source for made in bpy.data.objects):
        raise no_geometry(path)
    return bpy.context.scene
