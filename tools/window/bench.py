"""`./run bench-window`: Rendered mode beside Solid mode, in one window with default overlays."""

import argparse
import json
import statistics
import time
from pathlib import Path
from typing import Any

from . import driver

Row = dict[str, Any]
_ORBITS = ("small", "single", "crowd", "instances")
_EDITS = ("deform", "drag")
_SCENES = (*_ORBITS, *_EDITS, "pose", "move", "million")
_MOVES = 15


def _mode(blender: driver.Blender, shading: str, seconds: float, action: str) -> Row:
    """The first picture, then the rate of new pictures while the action repeats."""
    blender.run("open_view(shading)", shading=shading)
    first = blender.wait("meter.first_picture")
    blender.wait("is_settled()")
    blender.run(f"meter.start({action}, seconds)", seconds=seconds)
    while not blender.run("meter.is_done"):
        time.sleep(0.5)
    row: Row = blender.run("meter.result()") | {"first_ms": 1e3 * first}
    if action == "drag":
        blender.run("press('ESC', (0, 0))")
        blender.wait("not window().modal_operators and is_settled()")
    blender.run("close_view()")
    return row


def _compare(blender: driver.Blender, name: str, seconds: float) -> Row:
    action = name if name in _EDITS else "orbit"
    blender.run("build_waves(name)" if name in _EDITS else "build(name)", name=name)
    # Ours first: Solid then finds the triangles and normals that Blender has already worked out.
    ours = {}
    for name, view in ("solid_view", "SOLID"), ("lit", "SHADED"):
        blender.run("window().scene.meshlet.view = kind", kind=view)
        ours[name] = _mode(blender, "RENDERED", seconds, action)
    solid = _mode(blender, "SOLID", seconds, action)
    speedups = {name: solid["frame_ms"] / row["frame_ms"] for name, row in ours.items()}
    return {**ours, "solid_mode": solid, "speedup": speedups}


def _pose(blender: driver.Blender, seconds: float) -> Row:
    """Orbits 300,000 instances and an armature, in Object Mode and then in Pose Mode."""
    row = {}
    blender.run("build('instances', grid=(100, 100, 30)); bpy.ops.object.armature_add()")
    for mode in "OBJECT", "POSE":
        blender.run("bpy.ops.object.mode_set(mode=mode)", mode=mode)
        row[mode.lower()] = _mode(blender, "RENDERED", seconds, "orbit")
    return row


def _move(blender: driver.Blender) -> Row:
    blender.run("build_separate(50_000); open_view('RENDERED')")
    blender.wait("meter.first_picture and is_settled()")
    first, costs = blender.run("sync_ms()"), []
    blender.run("listing_ms = time_listing()")
    for _ in range(_MOVES):
        blender.run("bpy.data.objects['Mover'].location.x += 0.1")
        blender.wait("session().is_current")
        costs.append(blender.run("sync_ms()"))
    blender.run("close_view()")
    listing = statistics.median(blender.run("listing_ms"))
    return {"first_sync_ms": first, "move_ms": statistics.median(costs), "listing_ms": listing}


def _million(blender: driver.Blender) -> Row:
    blender.run("build('instances', grid=(200, 100, 50)); open_view('RENDERED')")
    first = blender.wait("meter.first_picture")
    row = {"sync_ms": blender.run("sync_ms()"), "first_ms": 1e3 * first}
    blender.run("close_view()")
    return row


def _text(value: Any) -> str:
    if isinstance(value, dict):
        return "(" + ", ".join(f"{key} {_text(it)}" for key, it in value.items()) + ")"
    return f"{value:.1f}" if isinstance(value, float) else str(value)


def main(command_line: list[str]) -> int:
    parser = argparse.ArgumentParser("./run bench-window", description=__doc__)
    parser.add_argument("scenes", nargs="*", choices=_SCENES, help="by default, all")
    parser.add_argument("--seconds", type=float, default=5.0, help="to time each, at least")
    parser.add_argument("--size", type=int, nargs=2, default=(1920, 1080), help="of the window")
    parser.add_argument("--backend", choices=("opengl", "vulkan"), default="opengl")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    arguments = parser.parse_args(command_line)

    rows = {}
    with (
        driver.installed() as home,
        driver.window(home, tuple(arguments.size), arguments.backend) as blender,
    ):
        blender.load(Path(__file__).with_name("bench_stage.py"))
        for name in "coarse", "small":  # between them, they compile all shaders of both modes
            _compare(blender, name, 0.0)
        for name in arguments.scenes or _SCENES:
            if name in _ORBITS + _EDITS:
                rows[name] = _compare(blender, name, arguments.seconds)
            elif name == "pose":
                rows[name] = _pose(blender, arguments.seconds)
            else:
                rows[name] = _move(blender) if name == "move" else _million(blender)
            print(name, *(f"  {key} {_text(it)}" for key, it in rows[name].items()), sep="\n")
    if arguments.json:
        arguments.json.write_text(json.dumps(rows, indent=1))
    return 0
