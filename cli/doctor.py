"""Names the Vulkan devices and what each one lacks. Exits with 1 if nothing here can render."""

import argparse
import platform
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
    parser.add_argument(
        "--self-test",
        action="store_true",
        help="also draw small known scenes by every path, for a report to paste into a bug",
    )


def _passes_self_test() -> bool:
    from ..native_bridge import self_test

    device = devices.shared()
    print(f"Self-test on {device.report.name}, with subgroups of {device.report.subgroup_size}")
    print(f"  memory free for us: {memory_text(device.memory.budget)}")
    print(f"  extensions: {', '.join(device.adapter.extensions) or 'none'}")
    passed = True
    for name, fault in self_test.run():
        print(f"  {name}: {f'FAILED: {fault}' if fault else 'ok'}", flush=True)
        passed &= not fault
    print()
    return passed


def run(arguments: argparse.Namespace) -> int:
    print(f"{platform.platform()}, Python {sys.version.split()[0]}, Blender {_blender_version()}")
    health = examine(devices.configuration().name)
    for index, device in enumerate(health.devices):
        print(f"\nDevice {index}: {device.name} ({device.kind})\n  driver: {device.driver}")
        if device.missing:
            print(f"  cannot render, as it lacks: {', '.join(device.missing)}")
            print(f"  {device.refusal}")
        else:
            print(f"  memory: {memory_text(device.memory_bytes)}")
            print(f"  mesh shaders: {'yes' if device.mesh_shaders else 'no, and none are needed'}")
            print(f"  the driver's ray tracing: {'yes' if device.ray_tracing else 'no'}")
    print()
    for problem in health.problems:
        print(problem)
    if health.problems or health.chosen is None:
        return 1
    if arguments.self_test and not _passes_self_test():
        print("The self-test failed. Please paste all of this into a bug report.")
        return 1
    print(f"Ready to render on {health.chosen.name}.")
    if health.chosen.kind == "cpu":
        print("That is the CPU. If this machine has a graphics card, install its Vulkan driver.")
    return 0
