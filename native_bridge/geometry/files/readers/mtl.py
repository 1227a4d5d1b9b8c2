"""The materials of an OBJ file, and where a model's images lie."""

import os
import re
from pathlib import Path

from ...checks import MAX_SLOTS
from ..spans import FileMaterial, UnreadableFileError
from .text import BYTE_ORDER_MARK, is_number, numbers

# Before a map's file name: an option, and its numbers or its one word
_OPTION = re.compile(
    rb"-(?:(?P<vector>[sot])(?P<numbers>(?:\s+[-+]?[\d.]+(?:e[-+]?\d+)?){1,3})|mm\s+\S+\s+\S+"
    rb"|(?:blend[uv]|bm|boost|cc|clamp|imfchan|texres|type|colorspace)\s+\S+)\s+"
)


def find_beside(owner: Path, written: bytes) -> Path:
    """A file that another names. The name may be from Windows, or from its author's own disk."""
    name = Path(os.fsdecode(written.strip().strip(b'"')).replace("\\", "/"))
    folders = owner.parent, owner.resolve().parent
    for path in (folder / it for folder in folders for it in (name, name.name)):
        if path.is_file():
            return path
        alike = path.parent.glob("*") if path.parent.is_dir() else ()
        if found := [it for it in alike if it.name.lower() == path.name.lower()]:
            return found[0]
    return owner.parent / name


def read_libraries(
    model: Path, lines: list[bytes]
) -> tuple[tuple[FileMaterial, ...], tuple[str, ...]]:
    """The materials that `mtllib` lines name, and what is wrong. A line may name several files."""
    alike = model.with_suffix(".mtl")  # for a file whose line lies deep inside it, or was renamed
    materials = _read_library(alike) if alike.is_file() and not lines else {}
    problems = []
    for line in lines:
        whole, parts = find_beside(model, line), [find_beside(model, it) for it in line.split()]
        choices = [whole], parts, [alike]
        paths = next((it for it in choices if it and all(map(Path.is_file, it))), [])
        if not paths:
            problems.append(f"its materials are missing: there is no {whole}")
        for path in paths:
            materials |= _read_library(path)
    if len(materials) >= MAX_SLOTS:
        raise UnreadableFileError(f"it has more than the limit of {MAX_SLOTS - 1:,} materials")
    return tuple(materials.values()), tuple(problems)


def _read_library(path: Path) -> dict[str, FileMaterial]:
    materials: dict[str, FileMaterial] = {}
    name = None
    for line in path.read_bytes().removeprefix(BYTE_ORDER_MARK).splitlines():
        keyword, rest, *_ = *line.strip().split(None, 1), b"", b""
        if keyword == b"newmtl":
            name = os.fsdecode(rest)
            materials[name] = FileMaterial(name)
        elif name is not None and keyword == b"Kd":
            if color := [it for it in rest.split()[:3] if is_number(it)]:
                values = numbers(b" ".join((color * 3)[:3])).clip(0)
                materials[name] = materials[name]._replace(color=tuple(values.tolist()))
        elif name is not None and keyword.lower() == b"map_kd" and rest:
            materials[name] = _with_map(materials[name], path, rest)
    return materials


def _with_map(material: FileMaterial, library: Path, text: bytes) -> FileMaterial:
    while option := _OPTION.match(text):
        text = text[option.end() :]
        if option["vector"] == b"s":
            material = material._replace(uv_scale=(*numbers(option["numbers"]).tolist(), 1.0)[:2])
        elif option["vector"] == b"o":
            material = material._replace(uv_offset=(*numbers(option["numbers"]).tolist(), 0.0)[:2])
    return material._replace(image=find_beside(library, text))
