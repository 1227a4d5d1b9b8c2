"""What overlays need to know of the objects, read once after each change and not at each redraw."""

from itertools import islice

import bpy
import numpy as np

from ..export.arrays import read

_MAX_ORIGINS = 2_000  # more would only cover the picture, and slow each redraw


class Selection:
    def __init__(self, view_layer: bpy.types.ViewLayer) -> None:
        selected = list(view_layer.objects.selected)
        self.any_in_front = bool(read(view_layer.objects, "show_in_front", np.bool_).any())
        self.uids = tuple(each.session_uid for each in selected)
        meshes = islice((each for each in selected if each.type == "MESH"), _MAX_ORIGINS)
        self.origins = np.array([each.matrix_world.translation[:] for each in meshes], np.float64)
