"""What overlays need to know of the objects, read once after each change, not at each redraw."""

import bpy
import numpy as np
from numpy.typing import NDArray

from ..export.arrays import read

_MAX_ORIGINS = 2_000  # more would only cover the picture, and slow each redraw


class Selection:
    def __init__(self, view_layer: bpy.types.ViewLayer, left_out: NDArray[np.uint32]) -> None:
        """It holds the selected among the objects that Blender's overlays have `left_out`."""
        self.any_in_front = bool(read(view_layer.objects, "show_in_front", np.bool_).any())
        selected = list(view_layer.objects.selected)
        uids = np.array([each.session_uid for each in selected], np.uint32)
        chosen = np.flatnonzero(np.isin(uids, left_out))
        self.uids = tuple(uids[chosen].tolist())
        origins = [selected[at].matrix_world.translation[:] for at in chosen[:_MAX_ORIGINS]]
        self.origins = np.array(origins, np.float64)
