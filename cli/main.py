"""Parses the command line, and turns errors into one line and an exit status."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from ..native_bridge.errors import MeshletError
from ..native_bridge.geometry.blender_libraries import find_blender_libraries

_COMMANDS = {
    "render": "render a .blend or a model file to an image",
    "bench": "time the renderer on this machine",
    "doctor": "name the Vulkan devices, and what each one lacks",
}


def report_errors(program: str, command: Callable[[], int]) -> int:
    try:
        return command()
    except (MeshletError, OSError) as error:
        print(f"{program}: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


def main(argv: Sequence[str] | None = None, program: str = "meshlet-render") -> int:
    parser = argparse.ArgumentParser(program, description="A renderer for very heavy scenes.")
    commands = parser.add_subparsers(dest="command", required=True)
    argv = sys.argv[1:] if argv is None else argv
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if name in argv[:1]:  # the others' imports would only slow the start
            module = import_module(f".{name}", __package__)
            command.description = module.__doc__
            module.add_arguments(command)
    try:
        arguments = parser.parse_args(argv)
    except SystemExit as stop:  # inside Blender, only a returned status counts
        return int(stop.code or 0)
    find_blender_libraries()
    return report_errors(program, lambda: module.run(arguments))
