"""Measures linked models and the chunked build, on a generated scan of a terrain. Linux only.

    ./run python tools/measure_linked.py render 32 FOLDER   # two renders with --link
    ./run python tools/measure_linked.py build 320 FOLDER   # the file into the cache, no more
    ./run python tools/measure_linked.py mesh 50 FOLDER     # a mesh that is in memory
    ./run python tools/measure_linked.py pick 64 FOLDER     # rays at a cloud of so many points

The number is millions of triangles. FOLDER takes the PLY file, a fresh cache and the picture.
Memory is the peak of the resident sets of a process and its workers, summed five times a second.
"""

import argparse
import math
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from meshlet_renderer.native_bridge.geometry.files.linked import LinkedFile, linked_geometry
from meshlet_renderer.native_bridge.geometry.hierarchy.build import build_hierarchy
from meshlet_renderer.native_bridge.geometry.model import Mesh, Records
from meshlet_renderer.native_bridge.geometry.storage.cache import GeometryCache
from meshlet_renderer.native_bridge.geometry.workers import parallel_map, slices
from meshlet_renderer.native_bridge.probing.blocks import blocks_of
from meshlet_renderer.native_bridge.probing.rays import Model, Ray, first_hit
from meshlet_renderer.native_bridge.scene.procedural import grid_triangles

_VERTEX = np.dtype([("position", "<f4", 3), ("color", "u1", 3)])
_FACE = np.dtype([("count", "u1"), ("corners", "<u4", 3)])
_HEADER = """ply
format binary_little_endian 1.0
element vertex {}
property float x
property float y
property float z
property uchar red
property uchar green
property uchar blue
element face {}
property list uchar uint vertex_indices
end_header
"""
_ROWS_A_STEP = 32


def _vertices(side: int, rows: slice) -> Records:
    """Hills on hills, down to the size of a triangle."""
    x, y = (np.arange(side + 1, dtype=np.float32) / side)[rows, None], np.arange(side + 1) / side
    heights = np.zeros((len(x), side + 1), np.float32)
    for octave in range(side.bit_length() - 3):
        waves = np.sin(7 * 2.1**octave * y + octave).astype(np.float32)
        heights += 0.08 / 2.4**octave * np.sin(9 * 1.9**octave * x + 2 * octave) * waves
    vertices = np.empty(heights.shape, _VERTEX)
    vertices["position"] = np.stack(np.broadcast_arrays(x, y, heights), axis=-1) * 100
    vertices["color"] = (130, 140, 100) + heights[..., None] * np.float32([700, 300, 500])
    return vertices.ravel()


def write_scan(path: Path, side: int, has_faces: bool = True) -> None:
    header = _HEADER.format((side + 1) ** 2, 2 * side * side * has_faces).encode()
    strip = grid_triangles(_ROWS_A_STEP, side)
    strip = strip[np.argsort(strip.min(axis=1), kind="stable")]

    def write(rows: slice) -> None:
        at = len(header) + rows.start * (side + 1) * _VERTEX.itemsize
        os.pwrite(file.fileno(), _vertices(side, rows).tobytes(), at)
        if not has_faces:
            return
        faces = np.empty(2 * side * (min(rows.stop, side) - rows.start), _FACE)
        faces["count"], faces["corners"] = 3, strip[: len(faces)] + rows.start * (side + 1)
        at = len(header) + (side + 1) ** 2 * _VERTEX.itemsize
        os.pwrite(file.fileno(), faces.tobytes(), at + 2 * side * rows.start * _FACE.itemsize)

    with path.open("wb") as file:
        file.write(header)
        parallel_map(write, slices(side + 1, _ROWS_A_STEP))


def _resident_bytes(process: int) -> int:
    """With its children's."""
    total = 0
    with suppress(OSError):
        total += int(Path(f"/proc/{process}/statm").read_text().split()[1]) * resource.getpagesize()
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            if int(status.read_text().rpartition(")")[2].split()[1]) == process:
                pages = int(status.with_name("statm").read_text().split()[1])
                total += pages * resource.getpagesize()
    return total


def measure(title: str, cache: str, *arguments: object) -> None:
    """Runs Python with these arguments."""
    started, before, peak = time.perf_counter(), os.times(), 0
    command = [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, env=os.environ | {"MESHLET_CACHE_DIR": cache}) as process:
        while process.poll() is None:
            peak = max(peak, _resident_bytes(process.pid))
            time.sleep(0.2)
    seconds, used = time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])
    print(f"{title}: {seconds:.1f} s, {used:.1f} s of processor time, {peak / 1e9:.2f} GB")
    if process.returncode:
        sys.exit(process.returncode)


def build(path: Path | None, side: int) -> None:
    """The file, or else the same terrain as a mesh."""
    if path is None:
        mesh = Mesh(_vertices(side, slice(None))["position"].copy(), grid_triangles(side, side))
        started, geometry = time.perf_counter(), build_hierarchy(mesh)
    else:
        file = LinkedFile.content(path).mesh
        assert isinstance(file, LinkedFile)
        cache = GeometryCache(os.environ["MESHLET_CACHE_DIR"], 1 << 40)
        started, geometry = time.perf_counter(), linked_geometry(file, cache)
    count, seconds = geometry.triangle_count, time.perf_counter() - started
    print(f"{count:,} triangles at {count / seconds / 1e6:.2f}M a second", *geometry.problems)
    print(f"{geometry.nbytes / count:.1f} bytes a triangle")


def pick(path: Path, side: int) -> None:
    """Times rays from several heights at random points of the cloud, once it is built."""
    write_scan(path, side, has_faces=False)
    file, random = LinkedFile.content(path).mesh, np.random.default_rng(0)
    assert isinstance(file, LinkedFile)
    with TemporaryDirectory(dir=path.parent) as cache:
        blocks = blocks_of(file, linked_geometry(file, GeometryCache(Path(cache), 1 << 40)))
        assert blocks
        for elevation in 90, 30, 5:
            times, (level, up) = [], (it(math.radians(elevation)) for it in (math.cos, math.sin))
            for row, column, turn in random.integers(side, size=(200, 3)):
                back = np.array([level * math.cos(turn), level * math.sin(turn), up])
                target = _vertices(side, slice(row, row + 1))["position"][column]
                started = time.perf_counter()
                assert first_hit(Model(blocks), Ray(target + 150 * back, -back))
                times.append(1e3 * (time.perf_counter() - started))
            middle, most = np.quantile(times, (0.5, 0.99))
            print(f"{blocks.count:,} points from {elevation}°: {middle:.1f} ms, 99% in {most:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("render", "build", "mesh", "pick"))
    parser.add_argument("millions", type=float)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--size", default="640x360", help="of the picture")
    parser.add_argument("--as-child", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    side, folder = math.isqrt(round(arguments.millions * 5e5)), arguments.folder
    path = None if arguments.what == "mesh" else folder / f"scan_{side}.ply"
    if arguments.as_child:
        return build(path, side)
    folder.mkdir(parents=True, exist_ok=True)
    if arguments.what == "pick":
        return pick(folder / "cloud.ply", math.isqrt(round(arguments.millions * 1e6)))
    if path and not path.exists():
        write_scan(path, side)
    with TemporaryDirectory(dir=folder) as cache:
        if arguments.what != "render":
            return measure("Build", cache, *sys.argv, "--as-child")
        command = ("-m", "meshlet_renderer.cli", "render", path, "--link", "--set", "lod_error=1")
        for title in ("First render", "Second render"):
            measure(title, cache, *command, "--size", arguments.size, "-o", folder / "scan.png")
    return None


if __name__ == "__main__":
    main()
