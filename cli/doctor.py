"""Names the Vulkan devices and what each one lacks. Exits with 1 if nothing here can render."""

import argparse
import os
import sys
from typing import NamedTuple

from ..native_bridge import devices
from ..native_bridge.errors import MeshletError
from ..native_bridge.geometry import meshopt
from ..native_bridge.vulkan.adapters import DeviceReport
from ..native_bridge.vulkan.device import Device
from .reports import memory_text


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


def _blender_version() -> str:
    try:
        import bpy
    except ImportError as error:
        return f"not available, so `render` will not work ({error})"
    return str(bpy.app.version_string)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> int:
    print(f"Python {sys.version.split()[0]}, Blender {_blender_version()}")
    health = examine(devices.configuration().name)
    for index, device in enumerate(health.devices):
        print(f"\nDevice {index}: {device.name} ({device.kind})\n  driver: {device.driver}")
        if device.missing:
            print(f"  cannot render, as it lacks: {', '.join(device.missing)}")
        else:
            print(f"  memory: {memory_text(device.memory_bytes)}")
            print(f"  mesh shaders: {'yes' if device.mesh_shaders else 'no, and none are needed'}")
    print()
    for problem in health.problems:
        print(problem)
    if health.problems or health.chosen is None:
        return 1
    print(f"Ready to render on {health.chosen.name}.")
    if health.chosen.kind == "cpu":
        print("That is the CPU. If this machine has a graphics card, install its Vulkan driver.")
    return 0
