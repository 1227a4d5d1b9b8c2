"""Where the scene lies on the map of its linked files."""

from typing import NamedTuple

import numpy as np

from ...native_bridge.drawing.orthophoto import camera_above, pixel_size_of
from ...native_bridge.errors import MeshletError
from ...native_bridge.probing.blocks import Doubles
from ...native_bridge.scene.camera import Camera
from .probe import Placed, Probe

_Y_UP = np.array([(1, 0, 0, 0), (0, 0, -1, 0), (0, 1, 0, 0), (0, 0, 0, 1)])
_ROUNDING = 1e-6  # of Blender's matrices


def reference_model(probe: Probe) -> Placed | None:
    """The linked model whose coordinates are the farthest from zero, and so most like a map's."""
    return max(probe.linked(), key=lambda it: np.abs(it.file_origin).max(), default=None)


def coordinates_name(model: Placed | None) -> str:
    return f"the coordinates of {model.file.path.name}" if model and model.file else "world space"


class Map(NamedTuple):
    from_world: Doubles  # (4, 4), to east, north and up
    name: str

    @classmethod
    def of(cls, probe: Probe) -> "Map":
        """A model that has been tilted, mirrored or stretched lies on no map."""
        if model := reference_model(probe):
            to_file = model.from_world
            to_file[:3, 3] += model.file_origin
            zone = model.units.projection
            for matrix in filter(_is_upright, (to_file, _Y_UP @ to_file)):
                return cls(matrix, f"EPSG:{zone}" if zone else coordinates_name(model))
        return cls(np.eye(4), coordinates_name(None))

    def camera(self, probe: Probe, planes: Doubles, pixel_size: float) -> Camera:
        """For an orthophoto of all that the planes leave."""
        box = probe.extent(probe.drawn, planes, self.from_world)
        whole = probe.extent(probe.drawn, planes, self.from_world, with_strays=True)
        if box is None or whole is None:
            raise MeshletError("There is nothing to see: all is hidden, or outside the section.")
        box[:, 2] = whole[:, 2]  # a mast is as sparse as stray points are
        return camera_above(box, self.from_world, pixel_size)

    def describe(self, camera: Camera) -> str:
        size = pixel_size_of(camera, self.from_world)
        return f"{camera.width:,} x {camera.height:,} pixels of {size:g}, in {self.name}"


def _is_upright(matrix: Doubles) -> bool:
    (cosine, sine), height = matrix[:2, 0], matrix[2, 2]
    turn = (cosine, -sine, 0), (sine, cosine, 0), (0, 0, abs(height))
    return bool(np.abs(matrix[:3, :3] - turn).max() <= _ROUNDING * np.abs(turn).max())
