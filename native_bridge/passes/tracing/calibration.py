"""Finds whether the driver's ray tracing works on a device, and whether it is quicker than ours."""

from contextlib import closing
from functools import partial

import numpy as np

from ...errors import OutOfMemoryError
from ...geometry.meshlets.build import build_geometry
from ...resident.device_scene import DeviceScene
from ...scene.procedural import bumpy_sphere, make_scene, translations
from ...scene.settings import TracerChoice
from ...vulkan.device import Device
from ..findings import Findings
from .compute_tracer import ComputeTracer
from .driver_tracer import DriverTracer
from .queues import Backend
from .tracer_check import NEAREST, SHADOW, make_rays, trace_rays, wrong_rays

_VERSION = 2
_RAYS, _REPEATS = 1 << 19, 3


def open_tracer(device: Device, name: str) -> Backend:
    return DriverTracer(device) if name == "HARDWARE" else ComputeTracer(device)


def uses_driver(device: Device, choice: TracerChoice) -> bool:
    """Both tracers give the same picture, so the driver's gives way if it fails, even if chosen."""
    if choice == "COMPUTE" or not device.report.ray_tracing:
        return False
    if choice == "AUTO" and not device.profile.times_tracers:
        return False
    found = Findings(device, "tracers", _VERSION, 1)
    try:
        if not found.works("HARDWARE", partial(faults, device, "HARDWARE"), is_optional=True):
            return False
        if choice == "HARDWARE":
            return True
        ours, drivers = (
            found.times(name, partial(measure, device, name)) for name in ("COMPUTE", "HARDWARE")
        )
    except OutOfMemoryError:
        return False
    return bool(drivers < ours)


def faults(device: Device, name: str) -> int:
    with closing(open_tracer(device, name)) as tracer:
        return wrong_rays(device, tracer)


def measure(device: Device, name: str) -> list[float]:
    """Times rays of both sorts that scatter among instanced spheres, from device timestamps."""
    random = np.random.default_rng(0)
    places = translations(random.uniform(-12, 12, (500, 3)))
    ways = random.random((2, _RAYS, 3), np.float32) - 0.5
    rays = make_rays(24 * ways[0], ways[1], np.repeat([NEAREST, SHADOW], _RAYS // 2))
    with DeviceScene(device) as scene, closing(open_tracer(device, name)) as tracer:
        scene.update(make_scene([build_geometry(bumpy_sphere(64))], places))
        return [min(trace_rays(tracer, scene, rays).ms for _ in range(_REPEATS))]
