"""The file that an Empty links, as a shape."""

from pathlib import Path
from typing import NamedTuple

import bpy
import numpy as np

from ...native_bridge.geometry.files.formats import reader_of
from ...native_bridge.geometry.files.linked import LinkedFile
from ...native_bridge.geometry.files.spans import Stamp, stamp_of
from ..ui import linked_models
from ..ui.scan_colors import hidden_classes
from ..ui.source_paths import source_path
from .arrays import Floats
from .materials.linked_looks import Coloring, Look
from .materials.palette import Palette


class Link(NamedTuple):
    """An Empty's `meshlet` settings, and the state of its file."""

    path: Path
    stamp: Stamp
    attempt: int
    origin: tuple[float, ...]
    coloring: Coloring

    @classmethod
    def of(cls, empty: bpy.types.Object, palette: Palette) -> "Link | None":
        own = empty.meshlet
        if not own.source:
            return None
        path = source_path(empty.original)
        stamp = linked_models.watched[path] = stamp_of(path)
        material = palette.key(own.material) if own.material else 0
        survey = own.survey or (path.parent, reader_of(path))
        coloring = Coloring(survey, own.color_by, hidden_classes(empty), material)
        return cls(path, stamp, linked_models.reloads, tuple(own.origin), coloring)

    @property
    def is_outdated(self) -> bool:
        return (self.stamp, self.attempt) != (stamp_of(self.path), linked_models.reloads)

    def looks(self, file: LinkedFile) -> list[Look]:
        """One for each slot."""
        return [
            Look(self.coloring, file.path, file.origin[2], it) for it in (None, *file.materials)
        ]

    def transform(self, file: LinkedFile) -> Floats:
        """From the file's geometry to the Empty's space."""
        transform = np.eye(4, dtype=np.float32)[None, :3]
        transform[0, :, 3] = np.subtract(file.origin, self.origin)
        return transform
