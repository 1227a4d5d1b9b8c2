"""The types of file that can be linked."""

from pathlib import Path

# The module of readers/ for each suffix
READERS = {
    ".ply": "ply",
    ".spz": "spz",
    ".obj": "obj",
    ".stl": "stl",
    **dict.fromkeys((".las", ".laz"), "las"),
    ".e57": "e57",
    ".ptx": "ptx",
    **dict.fromkeys((".pts", ".xyz", ".csv", ".txt", ".asc"), "table"),
}
_ALSO_NOTES = ".csv", ".txt", ".asc"  # beside other models, these are lists and reports


def reader_of(path: Path) -> str:
    """Empty for an unknown type. A symbolic link or its target may have no suffix."""
    return READERS.get(path.suffix.lower()) or READERS.get(path.resolve().suffix.lower(), "")


def models_in(folder: Path) -> list[Path]:
    """Those in the folder itself or, if it has none, in the folders below it."""
    for pattern in "*", "**/*":
        paths = sorted(folder.glob(pattern))
        models = [it for it in paths if reader_of(it) and it.is_file() and it.name[0] != "."]
        if sure := [it for it in models if it.suffix.lower() not in _ALSO_NOTES]:
            return sure
    return models
