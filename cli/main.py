"""Parses the command line, and turns errors into one line and an exit status."""

import argparse
import io
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from ..native_bridge.errors import MeshletError
from .ctrl_c import exit_on_ctrl_c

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


def main(argv: Sequence[str] | None = None, program: str = "meshlet-render") -> int:
    """With no `argv`, it takes the process's arguments, and its Ctrl+C too."""
    if argv is None:
        exit_on_ctrl_c()  # before any slow import
        argv = sys.argv[1:]
        if isinstance(sys.stdout, io.TextIOWrapper):  # a Windows pipe cannot spell every file name
            sys.stdout.reconfigure(errors="backslashreplace")
    from ..native_bridge.geometry.blender_libraries import find_blender_libraries

    parser = argparse.ArgumentParser(program, description="A renderer for very heavy scenes.")
    commands = parser.add_subparsers(dest="command", required=True)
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
