"""How many pixels of error a camera would see without each page.

It repeats the rasterizer's choice of levels on the host, and errs toward more detail.
"""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from ...geometry.meshlets.bounds import enclose
from ...geometry.model import Floats, Indices
from ...geometry.storage.page_file import PagedGeometry
from ...geometry.workers import slices
from ...scene.camera import Camera

type Doubles = NDArray[np.float64]

_FAN = 16
_PAIRS_A_STEP = 1 << 12  # of an instance and a node
_STRAY = 4  # how far a coarse level may reach out of its group's sphere, in errors
_ROUNDING = 1e-5  # of a coordinate: the device works in single precision


class Eye(NamedTuple):
    """All of a camera that decides pages. Equal ones need the same."""

    to_view: tuple[float, ...]  # 3x4, looking along +z
    planes: tuple[tuple[float, ...], ...]  # round what it sees, in view space
    focal: float  # pixels a unit, at distance 1
    near: float
    orthographic: bool

    @classmethod
    def of(cls, camera: Camera, margin: float) -> "Eye":
        """It sees `margin` pixels past the frame."""
        axes = camera.to_world[:3, :3].T * [[1.0], [1.0], [-1.0]]
        to_view = np.column_stack([axes, -axes @ camera.to_world[:3, 3]])
        left, right, bottom, top = camera.on_film().window
        across, up = (right - left) / camera.width, (top - bottom) / camera.height
        sides = [
            (1.0, 0.0, margin * across - left),
            (-1.0, 0.0, margin * across + right),
            (0.0, 1.0, margin * up - bottom),
            (0.0, -1.0, margin * up + top),
        ]
        planes = [(x, y, 0.0, w) if camera.orthographic else (x, y, w, 0.0) for x, y, w in sides]
        planes += [(0.0, 0.0, 1.0, -camera.near), (0.0, 0.0, -1.0, camera.far)]
        if camera.panorama:  # it may see all round
            planes = planes[-1:]
        focal = 1 / min(across, up)
        return cls(tuple(to_view.flat), tuple(planes), focal, camera.near, camera.orthographic)


class _Tier(NamedTuple):
    """Each node bounds _FAN of the next tier's. The last tier is the pages."""

    spheres: Floats
    errors: Floats


_trees: WeakKeyDictionary[PagedGeometry, list[_Tier]] = WeakKeyDictionary()


def demand(
    geometry: PagedGeometry, transforms: Floats, eye: Eye, least: float, unseen: float
) -> tuple[Indices, Floats]:
    """The pages without which some instance shows more than `least` pixels of error, and how many.

    Errors out of view count `unseen` times as much. That of a root is infinite.
    """
    tiers = _trees.get(geometry) or _trees.setdefault(geometry, _tree(geometry))
    judge = _Judge(transforms, eye, unseen)
    worst = np.zeros(len(geometry.index), np.float32)
    worst[tiers[-1].errors == 0] = np.inf

    def descend(depth: int, instances: Indices, nodes: Indices) -> None:
        shown = judge.pixels(instances, tiers[depth], nodes)
        shows = np.flatnonzero(shown > 0.99 * least)
        if depth + 1 == len(tiers):
            np.maximum.at(worst, nodes.take(shows), shown.take(shows).clip(1e-30, 1e30).astype("f"))
            return
        for pairs in _children(instances[shows], nodes[shows], len(tiers[depth + 1].errors)):
            descend(depth + 1, *pairs)

    everyone = np.arange(len(transforms))
    descend(0, everyone, np.zeros_like(everyone))
    pages = np.flatnonzero(worst > 0)
    return pages, worst.take(pages)


def _tree(geometry: PagedGeometry) -> list[_Tier]:
    """Roots, which are always there, get an error of 0."""
    errors = geometry.index["error"]
    errors = np.where(np.isinf(errors), np.float32(0), np.maximum(errors, np.float32(1e-30)))
    tiers = [_Tier(np.ascontiguousarray(geometry.index["sphere"]), errors)]
    while len((below := tiers[0]).errors) > 1:
        firsts = np.arange(0, len(below.errors), _FAN)
        spheres = enclose(below.spheres, firsts)
        tiers.insert(0, _Tier(spheres, np.maximum.reduceat(below.errors, firsts)))
    return tiers


def _children(instances: Indices, nodes: Indices, count: int) -> Iterator[tuple[Indices, Indices]]:
    for part in slices(len(nodes), _PAIRS_A_STEP):
        children = (nodes[part, None] * _FAN + np.arange(_FAN)).ravel()
        exists = children < count
        yield instances[part].repeat(_FAN)[exists], children[exists]


class _Judge:
    """Projects errors as errorShows in raster/cull.glsl does."""

    def __init__(self, transforms: Floats, eye: Eye, unseen: float) -> None:
        self._eye, self._unseen = eye, unseen
        to_view, linear = np.reshape(eye.to_view, (3, 4)), transforms[:, :, :3].astype(np.float64)
        self._to_view = to_view[:, :3] @ transforms.astype(np.float64)
        self._to_view[:, :, 3] += to_view[:, 3]
        self._offsets = np.linalg.norm(self._to_view[:, :, 3], axis=1)
        gram = np.abs(linear.swapaxes(1, 2) @ linear)
        self._scales = np.sqrt(gram.sum(axis=2).max(axis=1, initial=0.0))
        planes = np.array(eye.planes)
        self._planes = planes / np.linalg.norm(planes[:, :3], axis=1, keepdims=True)

    def pixels(self, instances: Indices, tier: _Tier, nodes: Indices) -> Doubles:
        spheres, scales = tier.spheres.take(nodes, axis=0), self._scales.take(instances)
        to_view = self._to_view.take(instances, axis=0)
        centres = np.einsum("nij,nj->in", to_view[:, :, :3], spheres[:, :3]) + to_view[:, :, 3].T
        distances = np.linalg.norm(centres, axis=0)
        radii = spheres[:, 3] * scales + _ROUNDING * (distances + self._offsets.take(instances))
        errors = tier.errors.take(nodes) * scales
        inside = np.einsum("pi,in->pn", self._planes[:, :3], centres) + self._planes[:, 3:]
        is_seen = inside.min(axis=0) > -(radii + _STRAY * errors)
        shown: Doubles = errors * self._eye.focal * np.where(is_seen, 1.0, self._unseen)
        if not self._eye.orthographic:
            shown /= np.maximum(distances - radii, self._eye.near)
        return shown
