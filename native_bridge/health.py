"""Whether this machine can render, and if not, what it lacks."""

import os
from typing import NamedTuple

from . import devices
from .errors import MeshletError
from .geometry import meshopt
from .vulkan.adapters import DeviceReport
from .vulkan.device import Device


class Health(NamedTuple):
    devices: list[DeviceReport]
    chosen: DeviceReport | None
    problems: list[str]  # each says what is missing, and what to do


def examine(name: str) -> Health:
    """`name` asks for a device, as in `devices.configure`."""
    found, chosen, problems = [], None, []
    try:
        found = devices.survey()
        with Device(os.environ.get("MESHLET_DEVICE") or name) as device:
            chosen = device.report
    except MeshletError as error:
        problems.append(str(error))
    try:
        meshopt.library()
    except MeshletError as error:
        problems.append(str(error))
    return Health(found, chosen, problems)
