"""The benchmark's scenes: copies of one mesh, in front of a camera that looks along +z."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from ...native_bridge.geometry.analytic.points import build_points
from ...native_bridge.geometry.analytic.splats import build_splats
from ...native_bridge.geometry.hierarchy.build import build_hierarchy
from ...native_bridge.geometry.meshlets.build import build_geometry
from ...native_bridge.geometry.model import (
    DEFAULT_UV,
    Attribute,
    Geometry,
    Mesh,
    PointCloud,
    Splats,
)
from ...native_bridge.materials import inputs, plain, scans, shaders
from ...native_bridge.materials.build import build_material
from ...native_bridge.materials.graph import value
from ...native_bridge.materials.model import Image, Material, Texture
from ...native_bridge.passes.lighting.lamps import distant_light
from ...native_bridge.scene.camera import Camera
from ...native_bridge.scene.model import Scene
from ...native_bridge.scene.procedural import (
    bumpy_sphere,
    grid_triangles,
    look_at,
    make_scene,
    translations,
)
from ...native_bridge.scene.settings import Settings

SUN_DIRECTION = np.array([0.4, 0.6, -0.7])
SUN_POWER = 3.0
WORLD_GREY = 0.2
_TURN_A_FRAME = np.radians(0.25)


def _grey() -> list[Material]:
    return [plain.principled("Grey")]


@dataclass(frozen=True)
class Benchmark:
    name: str
    mesh: Callable[[], Mesh | PointCloud | Splats]
    grid: tuple[int, int, int]
    covered: int | None = None  # pixels at 1920x1080, where another rasterizer gives the figure
    materials: Callable[[], list[Material]] = _grey
    settings: Settings = field(default_factory=Settings)

    @property
    def distance(self) -> float:
        return max(1.3 * self.grid[0], 3.0)

    def offsets(self) -> NDArray[np.float64]:
        nx, ny, _ = self.grid
        x, y, z = np.indices(self.grid).reshape(3, -1)
        columns = (x - (nx - 1) / 2) * 2.1 + 0.3 * z, (y - (ny - 1) / 2) * 2.1 + 0.2 * z
        return np.stack([*columns, self.distance + 2.1 * z], axis=1)

    def scene(self) -> Scene:
        offsets, materials = self.offsets(), self.materials()
        return make_scene(
            [_geometry(self.mesh, self.settings.lod_error > 0)],
            translations(offsets),
            materials=materials,
            material=np.arange(len(offsets)) % len(materials),
            lights=[distant_light(SUN_DIRECTION, (1.0, 1.0, 1.0), SUN_POWER, 0.01)],
            world=plain.world((WORLD_GREY,) * 3),
        )

    def camera(self, frame: int, size: tuple[int, int]) -> Camera:
        """At the origin in frame 0, then orbiting the middle of the front layer."""
        turn = frame * _TURN_A_FRAME
        eye = self.distance * np.array([np.sin(turn), 0.0, 1 - np.cos(turn)])
        return look_at(eye, (0.0, 0.0, self.distance), *size)


def one_moved(scene: Scene, frame: int) -> Scene:
    """An instance in the middle of the front layer sways from side to side."""
    transforms = scene.instances.transforms.copy()
    transforms[np.linalg.norm(transforms[:, :, 3], axis=1).argmin(), 0, 3] += np.sin(frame / 10)
    return replace(scene, instances=replace(scene.instances, transforms=transforms))


@cache
def _geometry(mesh: Callable[[], Mesh | PointCloud | Splats], with_levels: bool) -> Geometry:
    if isinstance(source := mesh(), PointCloud):
        return build_points(source)
    if isinstance(source, Splats):
        return build_splats(source)
    return (build_hierarchy if with_levels else build_geometry)(source)


@cache
def sphere(quads: int) -> Callable[[], Mesh | PointCloud]:
    return partial(bumpy_sphere, quads)


def _mapped_sphere() -> Mesh:
    uv = np.indices((204, 204), np.float32).reshape(2, -1).T / 203
    return replace(bumpy_sphere(203), attributes={DEFAULT_UV: Attribute("POINT", uv.copy())})


def _cloud() -> PointCloud:
    """The sphere's vertices, as points that are just large enough to close it."""
    sphere = bumpy_sphere(999)
    return PointCloud(sphere.positions, radii=3.5 / 1000)


def _splats() -> Splats:
    """The sphere's vertices, as splats of mixed sizes with all their harmonics."""
    positions, random = bumpy_sphere(999).positions, np.random.default_rng(3)

    def normal(width: int) -> NDArray[np.float32]:
        return random.standard_normal((len(positions), width), np.float32)

    base = np.column_stack([np.sin(9 * positions), 1 / (1 + np.exp(2 * normal(1)))])
    harmonics = tuple(0.05 * normal(3) for _ in range(15))
    return Splats(positions, 0.004 * np.exp(0.7 * normal(3)), normal(4), base, harmonics)


def _terrain() -> Mesh:
    """A rippled sheet that faces the camera, so that nothing is hidden."""
    x, y = np.indices((708, 708)) / 707 * 2 - 1
    points = np.stack([x, y, 0.02 * np.sin(31 * x) * np.sin(27 * y)], axis=-1)
    return Mesh(points.reshape(-1, 3).astype(np.float32), grid_triangles(707, 707))


def _loose_triangles(count: int, length: float, width: float) -> Mesh:
    """Scattered through the unit ball."""
    random = np.random.default_rng(1)
    centers, along, across = random.normal(size=(3, count, 3))
    for vectors in (centers, along, across):
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    centers *= random.random((count, 1)) ** (1 / 3) * (1 - length / 2)
    ends = centers - along * length / 2
    corners = np.stack(
        [ends - across * width / 2, ends + across * width / 2, ends + along * length]
    )
    points = corners.transpose(1, 0, 2).reshape(-1, 3).astype(np.float32)
    return Mesh(points, np.arange(3 * count, dtype=np.uint32).reshape(-1, 3))


def translucent() -> list[Material]:
    return [plain.principled("Translucent", alpha=0.5)]


def _textured() -> list[Material]:
    random = np.random.default_rng(2)
    materials = []
    for index in range(100):
        image = Image(random.integers(0, 256, (512, 512, 4), np.uint8), srgb=True, opaque=True)
        color, _ = inputs.sample(Texture(image), inputs.uv())
        surface = shaders.Principled(inputs.normal(), inputs.normal(), color, value(0.5))
        materials.append(build_material(f"Textured {index}", surface.shader()))
    return materials


_LOD = Settings(lod_error=1.0)
BENCHMARKS = {
    benchmark.name: benchmark
    for benchmark in (
        Benchmark("small", sphere(22), (1, 1, 1)),
        Benchmark("coarse", sphere(84), (4, 2, 1), 1_448_164),
        Benchmark("single", sphere(1414), (1, 1, 1), 543_558),
        Benchmark("crowd", sphere(203), (20, 10, 5), 1_687_400),
        Benchmark("instances", sphere(16), (100, 50, 20)),
        Benchmark("hundred", sphere(707), (10, 5, 2), 1_605_704),
        Benchmark("billion", sphere(707), (20, 10, 5), 1_688_642),
        Benchmark("translucent", sphere(707), (10, 5, 2), materials=translucent),
        Benchmark("textured", _mapped_sphere, (10, 5, 2), materials=_textured),
        Benchmark("billion-lod", sphere(707), (20, 10, 5), settings=_LOD),
        Benchmark("trillion-lod", sphere(707), (200, 100, 50), settings=_LOD),
        Benchmark("billion-points", _cloud, (20, 10, 5)),
        Benchmark("splats", _splats, (3, 2, 1), materials=lambda: [scans.splats()]),
        Benchmark("terrain", _terrain, (10, 5, 1)),
        Benchmark("foliage", partial(_loose_triangles, 100_000, 0.04, 0.02), (20, 10, 5)),
        Benchmark("slivers", partial(_loose_triangles, 20_000, 1.0, 0.002), (4, 2, 1)),
    )
}
CPU_DEFAULTS = ("small", "coarse", "single", "crowd", "instances")
