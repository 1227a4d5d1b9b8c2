"""Times the renderer on generated scenes, beside its peers, and checks each frame that it timed."""

import argparse
import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any

from ..native_bridge.errors import MeshletError
from .streams import printing_to

_SUITES = {
    "speed": "raster and whole-frame times, beside a plain hardware draw",
    "blender": "F12 beside Workbench and EEVEE",
    "finished": "a denoised F12 that is as right as Cycles', beside Cycles",
    "work": "F12 of working scenes, in which things move",
    "viewport": "a draft's whole way to Blender's screen, with depth and an outline",
    "motion": "whole frames while one instance moves",
    "occlusion": "each culling mode",
    "raster": "each raster mode",
    "hybrid": "the raster modes on two dense scenes, at four resolutions",
}
_IN_BLENDER = ("blender", "finished", "work", "viewport")
_PEERS = ("Workbench", "EEVEE", "Cycles")
_COVERAGE_TOLERANCE = 1e-4


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive whole number")
    return int(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scenes", nargs="*", help="by default, those that suit the device")
    parser.add_argument(
        "--suite",
        action="append",
        choices=_SUITES,
        help="; ".join(f"{name}: {about}" for name, about in _SUITES.items())
        + ". May be repeated. The default is speed and, where Blender is present, blender",
    )
    parser.add_argument(
        "--frames", type=_positive, default=30, help="to time; fewer where they are slow"
    )
    parser.add_argument(
        "--size", type=_positive, nargs=2, default=(1920, 1080), metavar=("WIDTH", "HEIGHT")
    )
    parser.add_argument(
        "--percent", type=_positive, default=100, help="the size of the working scenes"
    )
    parser.add_argument(
        "--peers", nargs="*", choices=_PEERS, default=_PEERS[:1], help="of the work suite"
    )
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def _check_scenes(names: list[str], suite: str) -> None:
    from .benchmarks.scenes import BENCHMARKS

    known = list(BENCHMARKS)
    if suite == "work":
        from .benchmarks.working_scenes import WORKING_SCENES

        known = list(WORKING_SCENES)
    elif suite == "finished":
        from .benchmarks.finished_scenes import FINISHED_SCENES

        known = list(FINISHED_SCENES)
    if unknown := [name for name in names if name not in known]:
        raise MeshletError(f"There is no scene '{unknown[0]}'. Choose from {', '.join(known)}.")


def run(arguments: argparse.Namespace) -> int:
    from ..native_bridge import devices
    from ..native_bridge.passes.visibility.calibration import tuning
    from ..native_bridge.passes.visibility.rasterizer import MAX_FRAME
    from ..native_bridge.tiling import check_size
    from .benchmarks import suites
    from .benchmarks.timing import Plan, timed

    has_blender = "bpy" in sys.modules or find_spec("bpy") is not None
    chosen = arguments.suite or ["speed", *["blender"] * has_blender]
    for suite in chosen:
        if suite in _IN_BLENDER and not has_blender:
            raise MeshletError(f"The {suite} suite needs Blender: install bpy, on Python 3.13.")
        _check_scenes(arguments.scenes, suite)
    width, height = arguments.size
    check_size(width, height, MAX_FRAME)

    device = devices.shared()
    plan = Plan(
        (width, height), arguments.frames, 12, arguments.percent / 100, tuple(arguments.peers)
    )
    calibration_ms, split = timed(tuning, device)
    rows = []
    with printing_to(sys.stderr, 2) if arguments.json else nullcontext():
        print(f"{device.report.name}, {device.report.driver}, {width}x{height}, {split}")
        for suite in chosen:
            for row in getattr(suites, suite)(arguments.scenes, plan):
                rows.append({"suite": suite, "right": _is_right(row)} | row)
                print(_describe(rows[-1]), flush=True)
    if arguments.json:
        calibration = asdict(split) | {"ms": calibration_ms}
        about = {"device": asdict(device.report), "calibration": calibration} | asdict(plan)
        print(json.dumps(about | {"results": rows}, indent=1))
    return int(not all(row["right"] for row in rows))


def _is_right(row: dict[str, Any]) -> bool:
    if row["what"] in ("ID_PREPASS half", "ID_PREPASS quarter"):  # these are meant to be lossy
        return True
    expected = row.get("expected_covered")
    miscovered = expected and abs(row["covered"] / expected - 1) > _COVERAGE_TOLERANCE
    is_blank = row.get("with_depth") == 0 or row.get("outlined") == 0
    return not (is_blank or row.get("wrong") or row.get("wrong_frames") or miscovered)


def _describe(row: dict[str, Any]) -> str:
    parts = [
        f"{row['scene']:<16}{row['what']:<22}{row['median_ms']:10.3f} ms",
        f"({row['p10_ms']:.3f} to {row['p90_ms']:.3f})",
    ]
    if "error" in row:
        parts.append(f"{row['samples']} samples, error {row['error']:.4f}")
    if "speedup" in row:
        speedup = row["speedup"]
        parts.append(f"{speedup:.2f} times as fast" if speedup else "Cycles' error is not reached")
    if row.get("tracer"):
        parts.append(f"rays in {row['tracer'].lower()}")
    if "first_ms" in row:
        parts.append(f"first {row['first_ms']:.0f}")
    if "meshlets" in row:
        parts.append(f"{row['meshlets']['drawn']:,} of {row['meshlets']['total']:,} meshlets")
    if "covered" in row:
        parts.append(f"{row['covered']:,} pixels")
    if row.get("wrong"):
        parts.append(f"{row['wrong']:,} differ")
    if "memory_bytes" in row:
        parts.append(f"{row['memory_bytes'] / 1e6:,.0f} MB")
    if stages := [f"{name} {ms:.3g}" for name, ms in row.get("ms", {}).items() if ms >= 0.002]:
        parts.append(f"[{', '.join(stages)}]")
    return "  ".join(parts + ["WRONG"] * (not row["right"]))
