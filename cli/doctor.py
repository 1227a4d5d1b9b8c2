"""Names the Vulkan devices and what each one lacks. Exits with 1 if nothing here can render."""

import argparse
import sys

from ..addon.reports import memory_text
from ..native_bridge import devices
from ..native_bridge.health import examine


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
