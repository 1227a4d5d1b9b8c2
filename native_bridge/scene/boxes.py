"""The boxes that instances fill, on the world's axes."""

from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ..geometry.model import TRIANGLES, Geometry, Indices
from .model import Scene

_known: WeakKeyDictionary[Geometry, NDArray[np.float64]] = WeakKeyDictionary()


def instance_boxes(scene: Scene, rows: Indices) -> NDArray[np.float64]:
    """(rows, 2, 3): each one's centre and its half sizes."""
    used, places = np.unique(scene.instances.geometry[rows], return_inverse=True)
    own = np.reshape([_box(scene.geometries[it]) for it in used], (-1, 2, 3))[places]
    transforms = scene.instances.transforms[rows].astype(np.float64)
    centres = np.einsum("nij,nj->ni", transforms[..., :3], own[:, 0]) + transforms[..., 3]
    halves = np.einsum("nij,nj->ni", np.abs(transforms[..., :3]), own[:, 1])
    return np.stack([centres, halves], axis=1)


def _box(geometry: Geometry) -> NDArray[np.float64]:
    if geometry not in _known:
        sphere = geometry.header["detailSphere"][0].astype(np.float64)
        low, high = sphere[:3] - sphere[3], sphere[:3] + sphere[3]
        if geometry.kind == TRIANGLES and geometry.triangle_count:
            axes = geometry.detail_positions.T
            low, high = np.array([(it.min(), it.max()) for it in axes], np.float64).T
        _known[geometry] = np.array([high + low, high - low]) / 2
    return _known[geometry]
