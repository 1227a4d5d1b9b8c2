"""Where on their instancers' surfaces instances stand, for the From Instancer switch."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import bpy
import numpy as np

from ..arrays import Floats
from ..materials.nodes.input_nodes import FROM_INSTANCER
from .assemblies import Placement


class InstancerPlaces:
    """Blender tells these one instance at a time, so it is asked only once a material reads one."""

    def __init__(self, depsgraph: bpy.types.Depsgraph) -> None:
        self._depsgraph = depsgraph

    def given_to(self, placement: Placement, source: Any) -> Placement:
        """`source` is a particle system, or an object with children on its vertices or faces."""

        def attribute(name: str) -> Floats | None:
            if not name.startswith(FROM_INSTANCER):
                return placement.attribute(name)
            assert placement.ids
            known, nowhere = self._places[source.as_pointer()], (0.0,) * 5
            rows = np.array([known.get(it, nowhere) for it in placement.ids().tolist()], np.float32)
            rows, colors = rows.reshape(-1, 5), np.zeros((len(rows), 4), np.float32)
            if name.endswith("UV"):
                colors[:, :2] = rows[:, 3:]
            else:
                colors[:, :3] = 0.5 * rows[:, :3] - 0.5  # as in Cycles
            return colors

        return placement._replace(attribute=attribute)

    @cached_property
    def _places(self) -> dict[int, dict[int, tuple[float, ...]]]:
        """Three generated coordinates and two UVs, by source and by instance."""
        found: dict[int, dict[int, tuple[float, ...]]] = defaultdict(dict)
        for it in self._depsgraph.object_instances:
            if it.is_instance and (source := it.particle_system or it.object.parent):
                found[source.as_pointer()][it.persistent_id[0]] = *it.orco, *it.uv
        return found
