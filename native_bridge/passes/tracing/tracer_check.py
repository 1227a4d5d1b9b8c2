"""Sends known rays through one of the tracers, and holds what they find against NumPy."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...geometry.meshlets.build import build_geometry
from ...geometry.model import Mesh
from ...layout import constant, struct
from ...materials import plain
from ...resident.device_scene import DeviceScene
from ...scene.camera import Camera
from ...scene.model import Scene
from ...scene.procedural import look_at, make_scene, pixel_camera, translations
from ...vulkan.device import Device
from ..view import Record, view_record
from .queues import Backend, Query, RayQueue

type Doubles = NDArray[np.float64]

NEAREST = constant("RAY_FINDS_NEAREST") | constant("SEEN_BY_DIFFUSE")
SHADOW = constant("CASTS_SHADOW")
_ALPHA = 0.5


class Traced(NamedTuple):
    instances: NDArray[np.int32]  # that NEAREST rays met, or -1
    weights: NDArray[np.float32]
    light: NDArray[np.float32]  # the share that SHADOW rays kept
    ms: float


def make_rays(origins: ArrayLike, directions: ArrayLike, flags: ArrayLike) -> Record:
    """White and endless. The origins are about the camera."""
    origins, directions = np.broadcast_arrays(origins, directions)
    rays = np.zeros(len(origins), struct("Ray"))
    rays["origin"], rays["flags"], rays["reach"], rays["color"] = origins, flags, 1e30, 1
    rays["direction"] = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    rays["target"] = np.arange(len(rays))
    return rays


def trace_rays(
    tracer: Backend, scene: DeviceScene, rays: Record, camera: Camera | None = None
) -> Traced:
    device, header = scene.device, np.zeros(1, struct("QueueHeader"))
    header["count"], header["ones"] = len(rays), 1
    with (
        device.upload(header) as headers,
        device.upload(rays) as listed,
        device.upload(np.zeros((len(rays), 4), np.float32)) as sums,
        device.upload(np.zeros(len(rays), struct("Found"))) as found,
    ):
        with device.stream() as commands:
            view = commands.uniforms(view_record(scene, camera or pixel_camera(1, 1), 0))
            scene.record(commands)
            tracer.record_geometries(commands, scene, view)
            tracer.record_instances(commands, scene, view)
            commands.stage("rays")
            queue = RayQueue(headers, 0, listed)
            tracer.trace(commands, Query(scene, view, queue, sums, found, False))
        met, light = device.read(found, struct("Found")), device.read(sums, np.float32)[::4]
    return Traced(met["instance"].view(np.int32), met["weights"], light, commands.ms.get("rays", 0))


def ranges_to(triangles: Doubles, rays: Record) -> Doubles:
    """From each ray to each triangle, or infinity if it misses."""
    origins, directions = (rays[name][:, None].astype(float) for name in ("origin", "direction"))
    a, b, c = (triangles[:, corner] - origins for corner in range(3))
    sides = np.stack([np.vecdot(np.cross(*edge), directions) for edge in ((a, b), (b, c), (c, a))])
    normals = np.cross(b - a, c - a)
    with np.errstate(all="ignore"):
        ranges = np.vecdot(a, normals) / np.vecdot(directions, normals)
    inside = (sides > 0).all(axis=0) | (sides < 0).all(axis=0)
    meets = inside & (ranges > 0) & (ranges < rays["reach"][:, None])
    return np.asarray(np.where(meets, ranges, np.inf))


def wrong_rays(device: Device, tracer: Backend) -> int:
    return _wrong_in_heaps(device, tracer) + _wrong_on_a_map(device, tracer)


def _wrong_on_a_map(device: Device, tracer: Backend) -> int:
    """Of rays that leave a slope in map coordinates. A compiler that reorders sums blocks them."""
    random = np.random.default_rng(0)
    site, slope = np.array([500_000.0, 4_000_000.0, 0.0]), np.array([0.25, 0.5])
    flat = np.array([(-8.0, -8.0), (8.0, -8.0), (0.0, 8.0)])
    corners = np.c_[flat, flat @ slope].astype(np.float32)
    ground = build_geometry(Mesh(corners, np.array([(0, 1, 2)], np.uint32)))
    camera = look_at(site + np.array([0.3, 0.1, 1.7]), site + np.array([0, 1, 0]), 1, 1)
    spots = random.uniform(-2, 2, (64, 2))
    origins = np.c_[spots, spots @ slope + 1e-3] + site - camera.to_world[:3, 3]
    rays = make_rays(origins, np.c_[random.uniform(-1, 1, (64, 2)), np.ones(64)], SHADOW)
    with DeviceScene(device) as scene:
        scene.update(make_scene([ground], translations(site)))
        return int(np.count_nonzero(trace_rays(tracer, scene, rays, camera).light != 1))


def _wrong_in_heaps(device: Device, tracer: Backend) -> int:
    """Of rays through two opaque heaps of triangles, and one that is half clear."""
    random = np.random.default_rng(0)
    sizes = np.repeat([0.2, 2.0], [60, 4])[:, None, None]
    heap = random.uniform(-1, 1, (64, 1, 3)) + sizes * random.uniform(-1, 1, (64, 3, 3))
    places = np.array([(-1.0, 0, 0), (1.0, 0, 0), (0, 1.0, 0)])
    flags = np.repeat([NEAREST, SHADOW], 256)
    rays = make_rays(random.uniform(-2, 2, (512, 3)), random.normal(size=(512, 3)), flags)
    with DeviceScene(device) as scene:
        scene.update(_heaps(heap, places))
        traced = trace_rays(tracer, scene, rays)
    ranges = np.stack([ranges_to(heap + place, rays) for place in places])
    first, crossed = ranges.min(axis=2), np.isfinite(ranges).sum(axis=2)
    is_stopped = crossed[:2].any(axis=0)
    # A ray may stop at the half clear heap, if that comes first.
    is_right = traced.instances == np.where(is_stopped, first[:2].argmin(axis=0), -1)
    is_right |= (traced.instances == 2) & (first[2] < first[:2].min(axis=0))
    is_lit = np.isclose(traced.light, ~is_stopped * (1 - _ALPHA) ** crossed[2], atol=1e-3)
    return int(np.count_nonzero(~np.where(flags == SHADOW, is_lit, is_right)))


def _heaps(heap: Doubles, places: Doubles) -> Scene:
    corners = np.arange(3 * len(heap), dtype=np.uint32).reshape(-1, 3)
    geometry = build_geometry(Mesh(heap.reshape(-1, 3).astype(np.float32), corners))
    materials = [plain.diffuse("Opaque"), plain.emissive("Half clear", (0, 0, 0), _ALPHA)]
    return make_scene([geometry], translations(places), materials=materials, material=[0, 0, 1])
