"""A box around each instance, worked out again only for those that moved."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...geometry.workers import slices
from ...resident.device_scene import DeviceScene

_BLOCK = 1 << 14  # instances whose arrays fit the processor's cache
_known: "WeakKeyDictionary[DeviceScene, Extents]" = WeakKeyDictionary()


class Extents:
    """Of the instances' bounding spheres, in the world."""

    def __init__(self, scene: DeviceScene) -> None:
        self._instances, self._headers = scene.scene.instances, scene.headers
        count = len(self._instances)
        self.low, self.high = np.empty((2, 3, count), np.float32)
        self.sizes = np.empty(count, np.float32)
        self._measure_all()

    def follow(self, scene: DeviceScene) -> bool:
        """Takes the scene's transforms. Returns False if more than those changed."""
        old, new = self._instances, scene.scene.instances
        if old.geometry is not new.geometry or self._headers is not scene.headers:
            return False
        self._instances = new
        if old.transforms is not new.transforms:
            changed = np.flatnonzero(old.transforms != new.transforms)
            if len(changed) < len(new):
                self._measure(changed // 12)
            else:
                self._measure_all()
        return True

    def _measure_all(self) -> None:
        for block in slices(len(self._instances), _BLOCK):
            self._measure(block)

    def _measure(self, rows: slice | NDArray[np.intp]) -> None:
        transforms = self._instances.transforms[rows]
        spheres = self._headers["detailSphere"].take(self._instances.geometry[rows], axis=0)
        squares = np.zeros(len(spheres), np.float32)
        for axis in range(3):
            x, y, z, offset = np.ascontiguousarray(transforms[:, axis].T)
            middle = x * spheres[:, 0] + y * spheres[:, 1] + z * spheres[:, 2] + offset
            square = x * x + y * y + z * z
            reach = np.sqrt(square) * spheres[:, 3]
            self.low[axis, rows], self.high[axis, rows] = middle - reach, middle + reach
            squares += square
        self.sizes[rows] = np.sqrt(squares) * spheres[:, 3]


def extents(scene: DeviceScene) -> Extents:
    found = _known.get(scene)
    if found is None or not found.follow(scene):
        found = _known[scene] = Extents(scene)
    return found
