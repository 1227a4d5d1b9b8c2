"""Any model as blocks of primitives in bounding spheres, so that a query reads only a few."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.analytic import splats
from ..geometry.checks import MAX_COORDINATE
from ..geometry.kinds import SPLATS
from ..geometry.meshlets import topology
from ..geometry.meshlets.attributes import name_hash
from ..geometry.meshlets.bounds import enclose, enclose_all
from ..geometry.model import (
    CURVES,
    DOTS,
    MAX_TRIANGLES,
    NONE,
    TRIANGLES,
    Array,
    Curves,
    Floats,
    Geometry,
    Indices,
    Mask,
    Mesh,
    PointCloud,
    QuadMesh,
    Records,
    Source,
    Splats,
    Words,
)
from ..geometry.quads import triangulated
from ..geometry.storage.page_file import PagedGeometry
from ..geometry.storage.pages import HEADER_WORDS, Page
from ..layout import constant, struct

type Doubles = NDArray[np.float64]
type SphereTest = Callable[[Floats], Mask]

# Of a linked file, by the names that users know
ATTRIBUTES = {
    "color": "Col",
    "intensity": "intensity",
    "classification": "classification",
    "return_number": "return_number",
}
GAUSSIAN = "gaussian"  # an attribute of splats: the six numbers of the shape, and the opacity
_FAN = 64  # blocks in a sphere of the upper tier
_BLOCK = 2048  # primitives of a model in memory
_GRID_BITS, _GRID_WORDS = constant("GRID_BITS"), constant("GRID_WORDS")
_RADIUS_SHIFT, _RADIUS_STEPS = constant("RADIUS_SHIFT"), constant("RADIUS_STEPS")


class Primitives(NamedTuple):
    corners: Doubles  # (n, 3, 3) of triangles, (n, 2, 3) of curves' segments, (n, 1, 3) of points
    radii: Doubles
    attributes: dict[str, Array]  # (n, corners, channels), by ATTRIBUTES; colours are sRGB bytes

    def only(self, chosen: Mask | Indices | slice) -> "Primitives":
        attributes = {name: values[chosen] for name, values in self.attributes.items()}
        return Primitives(self.corners[chosen], self.radii[chosen], attributes)

    def placed(self, transform: Array) -> "Primitives":
        """`transform` is an affine matrix of three or four rows."""
        linear = transform[:3, :3].astype(np.float64)
        corners = self.corners @ linear.T + transform[:3, 3]
        return Primitives(
            corners, self.radii * np.cbrt(abs(np.linalg.det(linear))), self.attributes
        )

    @staticmethod
    def join(parts: "list[Primitives]") -> "Primitives":
        corners, radii, attributes = zip(*parts, strict=True)
        shared = [name for name in attributes[0] if all(name in it for it in attributes)]
        joined = {name: np.concatenate([it[name] for it in attributes]) for name in shared}
        return Primitives(np.concatenate(corners), np.concatenate(radii), joined)


class Blocks:
    kind: int
    count: int  # of primitives
    spheres: Floats

    def read(self, block: int, test: SphereTest) -> Primitives | None:
        """Its full detail. It may leave out what lies in a sphere that fails the test."""
        raise NotImplementedError

    @cached_property
    def sphere(self) -> Floats:
        return enclose_all(self._upper) if len(self.spheres) else np.zeros(4, np.float32)

    def find(self, test: SphereTest) -> Indices:
        if not len(self.spheres):
            return np.zeros(0, np.intp)
        blocks = (np.flatnonzero(test(self._upper))[:, None] * _FAN + np.arange(_FAN)).ravel()
        blocks = blocks[blocks < len(self.spheres)]
        found: Indices = blocks[test(self.spheres[blocks])]
        return found

    def each(self, test: SphereTest) -> Iterator[Primitives]:
        return filter(None, (self.read(block, test) for block in self.find(test)))

    @cached_property
    def _upper(self) -> Floats:
        return enclose(self.spheres, np.arange(0, len(self.spheres), _FAN))


class PagedBlocks(Blocks):
    """A block is a page."""

    def __init__(self, geometry: PagedGeometry) -> None:
        self.geometry, self.kind, self.count = geometry, geometry.kind, geometry.triangle_count
        self.spheres = np.ascontiguousarray(geometry.index["sphere"])

    def read(self, block: int, test: SphereTest) -> Primitives | None:
        page = self.geometry.read(block)
        chosen = np.flatnonzero(page.meshlets["source"] == NONE)
        chosen = chosen[test(page.meshlets["sphere"][chosen])]
        return self.decode(page, chosen) if len(chosen) else None

    def decode(self, page: Page, chosen: Indices) -> Primitives:
        """Some of a page's meshlets."""
        meshlets = page.meshlets[chosen]
        if self.kind == SPLATS:
            return _splats(meshlets, page.words)
        used = np.arange(MAX_TRIANGLES) < topology.triangle_counts(meshlets)[:, None]
        rows: Array
        corners: Array
        if self.kind == TRIANGLES:
            vertices, local = topology.unpack(meshlets, page.words)
            rows = vertices[np.nonzero(used)[0][:, None], local[used]].astype(np.intp)
            corners = page.words.view(np.float32)[HEADER_WORDS + 3 * rows[..., None] + np.arange(3)]
            radii = np.zeros(len(rows))
        else:
            rows = (chosen[:, None] * MAX_TRIANGLES + np.arange(MAX_TRIANGLES))[used][:, None]
            points = _points(meshlets, page.words)[used]
            corners, radii = points[:, None, :3], points[:, 3]
        return Primitives(corners.astype(np.float64), radii, self._attributes(page, rows))

    def _attributes(self, page: Page, rows: Indices) -> dict[str, Array]:
        """As attributes.glsl reads them, but with no regard for seams."""
        stream = page.words[page.words[:HEADER_WORDS].view(struct("PageHeader"))["shading"][0] :]
        entries = stream[: 3 * self.geometry.header["attributeCount"][0]].reshape(-1, 3).tolist()
        tables, found = {name: (at, width) for name, at, width in entries}, {}
        for name, stored in ATTRIBUTES.items():
            if table := tables.get(name_hash(stored)):
                at, width = table
                words = stream[at + rows[..., None] * max(width, 1) + np.arange(max(width, 1))]
                found[name] = words.view(np.float32) if width else words.view(np.uint8)[..., :3]
        return found


def _points(meshlets: Records, words: Words) -> Doubles:
    """(meshlets, MAX_TRIANGLES, 4) centres and radii, as loadPoint in GLSL gives them."""
    starts = meshlets["topology"].astype(np.intp)[:, None]
    grids = words[starts + np.arange(_GRID_WORDS)].view(struct("PointGrid"))
    pairs = starts + _GRID_WORDS + 2 * np.arange(MAX_TRIANGLES)
    first, second, cell = words[pairs], words[pairs + 1], (1 << _GRID_BITS) - 1
    high_bits = (second & (1 << _RADIUS_SHIFT) - 1) >> _GRID_BITS
    z = first >> _GRID_BITS | high_bits << 32 - _GRID_BITS
    cells = np.stack([first & cell, second & cell, z], axis=-1)
    radii = grids["radius"] * np.exp2((second >> _RADIUS_SHIFT) / -_RADIUS_STEPS)
    points: Doubles = np.dstack([cells * grids["step"][..., None] + grids["origin"], radii])
    exact = np.flatnonzero(grids["step"] == 0)
    floats = words[starts[exact] + _GRID_WORDS + np.arange(4 * MAX_TRIANGLES)].view(np.float32)
    points[exact] = floats.reshape(-1, MAX_TRIANGLES, 4)
    return points


def _splats(meshlets: Records, words: Words) -> Primitives:
    """As points, whose radius is their deviation along all three axes together."""
    used = np.arange(MAX_TRIANGLES) < topology.triangle_counts(meshlets)[:, None]
    centres, shapes, colors, _ = (it[used.ravel(), None] for it in splats.unpack(meshlets, words))
    attributes: dict[str, Array] = {
        "color": (255 * colors[..., :3].clip(0, 1) + 0.5).astype(np.uint8),
        GAUSSIAN: np.dstack([shapes, colors[..., 3]]),
    }
    radii = np.linalg.norm(shapes[:, 0].astype(np.float64), axis=1)
    return Primitives(centres.astype(np.float64), radii, attributes)


class SplatBlocks(Blocks):
    """Of splats in memory. Their source has no order, so a block is a run of built meshlets."""

    def __init__(self, geometry: Geometry) -> None:
        self.kind, self.count = SPLATS, geometry.triangle_count
        self._meshlets = geometry.arrays["meshlets"][: geometry.header["detailCount"][0]]
        self._words = geometry.arrays["topology"]
        firsts = np.arange(0, len(self._meshlets), _FAN)
        self.spheres = enclose(self._meshlets["sphere"], firsts)

    def read(self, block: int, test: SphereTest) -> Primitives | None:
        meshlets = self._meshlets[block * _FAN : (block + 1) * _FAN]
        meshlets = meshlets[test(meshlets["sphere"])]
        return _splats(meshlets, self._words) if len(meshlets) else None


class SourceBlocks(Blocks):
    """A block is a run of a model's primitives, which usually lie together."""

    def __init__(self, source: Source) -> None:
        self._positions, count = source.positions, len(source.positions)
        self._indices: Indices
        radii: Floats | float
        if isinstance(source, QuadMesh):
            source = triangulated(QuadMesh(source.positions, source.quads))
        if isinstance(source, Mesh):
            self.kind, self._indices, radii = TRIANGLES, source.triangles, 0.0
        elif isinstance(source, Curves):
            firsts = np.setdiff1d(np.arange(count), source.starts - 1, assume_unique=True)
            self.kind, self._indices, radii = CURVES, firsts[:, None] + np.arange(2), source.radii
        else:
            assert isinstance(source, PointCloud)
            self.kind, self._indices, radii = source.kind, np.arange(count)[:, None], source.radii
        self._radii, self.count = np.broadcast_to(np.float32(radii), count), len(self._indices)
        blocks = range(-(-self.count // _BLOCK))
        self.spheres = np.array([self._bound(it) for it in blocks], np.float32).reshape(-1, 4)
        if self.kind == DOTS:  # as if they covered a disc evenly
            self._radii = np.broadcast_to(self.sphere[3] * np.sqrt(2 / max(count, 1)), count)
            self.spheres[:, 3] += self._radii[:1]
            del self.sphere, self._upper

    def read(self, block: int, test: SphereTest) -> Primitives | None:
        corners, radii = self._valid(block)
        return Primitives(corners.astype(np.float64), radii.astype(np.float64), {})

    def _valid(self, block: int) -> tuple[Floats, Floats]:
        indices = self._indices[block * _BLOCK : (block + 1) * _BLOCK]
        corners = self._positions.take(indices, axis=0, mode="clip")
        radii = self._radii[indices[:, 0].clip(max=len(self._radii) - 1)]
        if (
            indices.max() < len(self._positions)
            and np.abs(corners).max() + radii.max() < MAX_COORDINATE
        ):
            return corners, radii
        valid = (indices < len(self._positions)).all(axis=1) & (radii < MAX_COORDINATE)
        valid &= (np.abs(corners) < MAX_COORDINATE).all(axis=(1, 2))
        return corners[valid], radii[valid]

    def _bound(self, block: int) -> tuple[float, ...]:
        corners, radii = self._valid(block)
        if not len(corners):
            return 0.0, 0.0, 0.0, 0.0
        axes = np.ascontiguousarray(corners.reshape(-1, 3).T)
        low, high = axes.min(axis=1), axes.max(axis=1)
        margin = 1e-6 * np.abs([low, high]).max() + radii.max()
        return *(low + high) / 2, float(np.linalg.norm(high - low)) / 2 + margin


def blocks_of(source: Source, geometry: Geometry | None) -> Blocks | None:
    """A linked file is read from its pages. None for what has none yet."""
    if isinstance(source, Mesh | QuadMesh | Curves | PointCloud):
        return SourceBlocks(source)
    if isinstance(geometry, PagedGeometry):
        return PagedBlocks(geometry)
    if isinstance(source, Splats):
        geometry = geometry or splats.build_splats(source)
        return SplatBlocks(geometry) if geometry.triangle_count else None
    return None
