"""Small scenes whose pictures are known, for `doctor --self-test`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import devices
from .errors import MeshletError
from .geometry.meshlets.build import build_geometry
from .geometry.model import Mesh
from .materials import inputs, plain, shaders
from .materials.build import build_material
from .materials.graph import value
from .materials.model import Image, Material, Texture
from .passes.tracing import calibration
from .passes.visibility.path_check import PATHS, wrong_pixels
from .renderer import Renderer
from .scene.lights import Light
from .scene.procedural import grid_triangles, make_scene, pixel_camera, translations
from .scene.settings import Settings

_SIDE = 32  # pixels, and world units
_TOLERANCE = 0.02
_SETTINGS = Settings(transparent_film=True)


def run() -> Iterator[tuple[str, str]]:
    """Each check's name, and what is wrong, which is empty if it passed."""
    checks: dict[str, Callable[[], int]] = {
        f"triangles by {path.lower().replace('_', ' ')}": partial(_triangles, path)
        for path in PATHS
        if path != "MESH_SHADER" or devices.shared().report.mesh_shaders
    }
    tracers = ["COMPUTE", "HARDWARE"][: 1 + devices.shared().report.ray_tracing]
    checks |= {f"rays in {name.lower()}": partial(_rays, name) for name in tracers}
    checks |= {"translucent layers": _layers, "textures": _texture, "sun and shadow": _shadow}
    for name, check in checks.items():
        try:
            wrong = check()
        except MeshletError as error:
            yield name, str(error)
        else:
            yield name, f"{wrong:,} samples are wrong" if wrong else ""


def _triangles(path: str) -> int:
    with (device := devices.shared()).lock:
        return wrong_pixels(device, path)


def _rays(tracer: str) -> int:
    with (device := devices.shared()).lock:
        return calibration.faults(device, tracer)


def _squares(
    corners: ArrayLike, materials: list[Material], lights: list[Light] | None = None, **chosen: Any
) -> NDArray[np.float32]:
    """The colours of squares as large as the frame, each with a material of its own."""
    points = np.array([(x, y, 0) for x in (0, _SIDE) for y in (0, _SIDE)], np.float32)
    scene = make_scene(
        [build_geometry(Mesh(points, grid_triangles(1, 1)))],
        translations(corners),
        materials=materials,
        material=np.arange(len(materials)),
        lights=lights,
    )
    with Renderer() as renderer:
        result = renderer.render(scene, pixel_camera(_SIDE, _SIDE), replace(_SETTINGS, **chosen))
    return result.color[..., :3]


def _differing(found: NDArray[np.float32], expected: ArrayLike) -> int:
    return int((~np.isclose(found, expected, atol=_TOLERANCE)).any(axis=-1).sum())


def _layers() -> int:
    """More of them than one pass holds, so that the rest are peeled."""
    colors, alpha = np.random.default_rng(0).random((5, 3)), 0.3
    materials = [plain.emissive("Layer", tuple(color), alpha) for color in colors]
    found = _squares([(0, 0, -1 - depth) for depth in range(5)], materials, layers=2)
    return _differing(found, alpha * (1 - alpha) ** np.arange(5) @ colors)


def _texture() -> int:
    texels = np.random.default_rng(0).integers(0, 256, (_SIDE, _SIDE, 4), np.uint8)
    texture = Texture(Image(texels, opaque=True), "Closest")
    color, _ = inputs.sample(texture, inputs.position() * value(1 / _SIDE))
    found = _squares((0, 0, -1), [build_material("Textured", shaders.emission(color))])
    return _differing(found, texels[..., :3] / 255)


def _shadow() -> int:
    """A black roof behind the camera shades the right half of a floor."""
    materials = [plain.diffuse("Floor", (0.5, 0.5, 0.5)), plain.diffuse("Roof", (0, 0, 0))]
    sun = Light("SUN", np.eye(4), power=np.pi)
    found = _squares([(0, 0, -1), (_SIDE / 2, 0, 1)], materials, [sun])[4:-4]
    return _differing(found[:, 4:12], 0.5) + _differing(found[:, -12:-4], 0.0)
