"""The scene and the camera at other times, as motion.glsl reads them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...layout import struct
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.model import Moment
from ...vulkan.device import Scratch
from ..view import Record, view_record


def moments(buffers: Scratch, scene: DeviceScene, camera: Camera) -> Record:
    """The earlier one, the present one and the later one. Their tables are kept in `buffers`."""
    records = np.zeros(3, struct("Moment"))
    earlier, later = camera.motion or (camera, camera)
    for record, seen_from in zip(records, (earlier, camera, later), strict=True):
        view = view_record(scene, seen_from, 0)
        for field in ("toWorld", "focal", "center"):
            record[field] = view[field]
        record["shift"] = camera.to_world[:3, 3] - seen_from.to_world[:3, 3]
    records["transforms"] = scene.tables["transforms"]
    if motion := scene.scene.instances.motion:
        for index, other in zip((0, 2), motion, strict=True):
            records["transforms"][index], records["positions"][index] = _hold(buffers, index, other)
    return records


def _hold(buffers: Scratch, index: int, moment: Moment) -> tuple[int, int]:
    """The addresses of its transforms, and of its table of each instance's positions."""

    def mirrored(name: str, make: Callable[[], NDArray[Any]]) -> int:
        return buffers.mirror(f"{name} {index}", (moment,), make).address

    transforms = mirrored("transforms", lambda: moment.transforms.astype(np.float32))
    known = [it for it in moment.positions if it is not None]
    if not known:
        return transforms, 0
    sizes = np.array([0 if it is None else it.nbytes for it in moment.positions], np.uint64)
    starts = mirrored("positions", lambda: np.concatenate(known)) + sizes.cumsum() - sizes
    addresses = np.append(starts * (sizes > 0), np.uint64(0))
    return transforms, mirrored("addresses", lambda: addresses[moment.shapes])
