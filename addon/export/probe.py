"""Asks the exported scene what a ray meets and how far it reaches. It needs no device."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import bpy
import numpy as np

from ...native_bridge.geometry.builders.base import Builder
from ...native_bridge.geometry.files.linked import LinkedFile
from ...native_bridge.geometry.files.survey import glance
from ...native_bridge.geometry.files.units import Units
from ...native_bridge.geometry.kinds import SPLATS
from ...native_bridge.geometry.model import DOTS, Geometry, Indices, Mask, Splats
from ...native_bridge.geometry.scheduling.mesh_store import StoredMesh
from ...native_bridge.geometry.storage.page_file import PagedGeometry
from ...native_bridge.probing.blocks import Blocks, Doubles, Primitives, blocks_of
from ...native_bridge.probing.coarse import coarse_shape
from ...native_bridge.probing.extents import box_around, clipped_box, corners_of
from ...native_bridge.probing.rays import Hit, Model, Ray, first_hit
from .sync import SceneSync

_OUTLINE_POINTS, _FEWEST_OUTLINE_POINTS = 100_000, 500  # for all clouds together, and for each
_OUTLINE_REACH = 3  # in its radii, how far from a coarse point those lie that it stands for


class RayHit(NamedTuple):
    """What `meshlet_renderer.ray_cast` gives. Positions are doubles, which a Vector would round."""

    object: bpy.types.Object  # the one that a click would select
    position: tuple[float, float, float]  # in the world
    file_position: tuple[float, float, float]  # or in its own space, if it is not linked
    distance: float
    attributes: dict[str, Any]  # a linked file's, at the nearest point or vertex


class Placed(NamedTuple):
    """One instance of a model."""

    model: Model
    transform: Doubles  # (3, 4), to the world
    root: int  # the `session_uid` of the view layer's object
    file: LinkedFile | None

    def to_world(self, points: Doubles) -> Doubles:
        moved: Doubles = points @ self.transform[:, :3].T + self.transform[:, 3]
        return moved

    @property
    def from_world(self) -> Doubles:
        return np.linalg.inv(np.vstack([self.transform, (0, 0, 0, 1)]))

    @property
    def file_origin(self) -> tuple[float, float, float]:
        return self.file.origin if self.file else (0.0, 0.0, 0.0)

    @property
    def units(self) -> Units:
        return glance(self.file.path, self.file.attempt).units if self.file else Units()

    def to_file(self, points: Doubles) -> Doubles:
        return self.units.to_file(points + self.file_origin)

    def world_to_file(self, points: Doubles) -> Doubles:
        return self.to_file(points @ self.from_world[:3, :3].T + self.from_world[:3, 3])

    def own_planes(self, planes: Doubles) -> Doubles:
        own: Doubles = planes @ np.vstack([self.transform, (0, 0, 0, 1)])
        return own


class Found(NamedTuple):
    placed: Placed
    hit: Hit  # in its model's space
    distance: float  # in the world

    def described(self) -> RayHit:
        placed, hit, distance = self
        attributes = {
            name: tuple(it.tolist()) if name == "color" else it.item()
            for name, it in hit.attributes.items()
        }
        for name in attributes.keys() & {"classification", "return_number"}:
            attributes[name] = round(hit.attributes[name].item())
        return RayHit(
            next(ob for ob in bpy.data.objects if ob.session_uid == placed.root),
            tuple(placed.to_world(hit.position).tolist()),
            tuple(placed.to_file(hit.position[None])[0].tolist()),
            distance,
            attributes,
        )


class _Shape:
    """What has been worked out of one mesh, for as long as any scene has it."""

    def __init__(self, mesh: StoredMesh, geometry: Geometry | None) -> None:
        self.source, self.geometry = mesh.content.mesh, geometry
        self._builder: Builder[Any] = mesh.builder
        self._outlines: dict[int, Primitives] = {}

    @cached_property
    def blocks(self) -> Blocks | None:
        return blocks_of(self.source, self.geometry)

    @cached_property
    def box(self) -> Doubles:
        """NaN if it has nothing to show."""
        if isinstance(self.geometry, PagedGeometry):
            return self.geometry.box.astype(np.float64)
        if self.source.is_scan:  # whose landmarks leave out strays
            spheres = self.blocks.spheres if self.blocks else np.zeros((0, 4))
            centres, radii = spheres[:, :3], spheres[:, 3]
        else:
            centres, radii = self._builder.landmarks(self.source)
        return box_around(centres, radii) if len(centres) else np.full((2, 3), np.nan)

    def outline(self, most: int) -> Primitives:
        if most not in self._outlines:
            assert self.blocks
            self._outlines = {most: coarse_shape(self.blocks, most)._replace(attributes={})}
        return self._outlines[most]


_shapes: WeakKeyDictionary[StoredMesh, _Shape] = WeakKeyDictionary()


class Probe:
    """It holds until the next update. An instance is a row of the sync's table."""

    def __init__(
        self, sync: SceneSync, geometries: Mapping[StoredMesh, Geometry] | None = None
    ) -> None:
        """Linked files are read from `geometries`, which are by default the last Scene's."""
        self.sync, self.rows = sync, sync.rows()
        self.geometries = sync.geometries if geometries is None else geometries

    @cached_property
    def drawn(self) -> Indices:
        """The instances that a camera sees."""
        seen = self.rows.seen_by_camera()
        return seen[np.isfinite(self._part_boxes[:, 0, 0]).take(self.rows.part[seen])]

    @cached_property
    def scan_parts(self) -> Mask:
        contents = (it.content for it in self.rows.parts)
        return np.array(
            [isinstance(it, StoredMesh) and it.content.mesh.is_scan for it in contents], np.bool_
        )

    def roots_of(self, instances: Indices | int) -> Indices:
        return self.rows.uids[self.rows.root_of_row[instances]]

    def instances_of(self, objects: Iterable[bpy.types.Object]) -> Indices:
        """Those that are drawn."""
        return self.drawn[np.isin(self.roots_of(self.drawn), [it.session_uid for it in objects])]

    def placed(self, instance: int) -> Placed:
        part, root = self.rows.parts[self.rows.part[instance]], int(self.roots_of(instance))
        shape, link = self._shape(part.content), self.sync.link_of(part.uid or root)
        assert shape.blocks
        model = Model(shape.blocks, part.point_size, link.coloring.hidden if link else frozenset())
        file = shape.source if isinstance(shape.source, LinkedFile) else None
        return Placed(model, self.rows.transforms[instance].astype(np.float64), root, file)

    def linked(self) -> Iterator[Placed]:
        scans = self.drawn[self.scan_parts[self.rows.part[self.drawn]]].tolist()
        shapes = (self._shape(self.rows.parts[self.rows.part[it]].content) for it in scans)
        return (
            self.placed(instance)
            for instance, shape in zip(scans, shapes, strict=True)
            if isinstance(shape.source, LinkedFile)
        )

    def near(self, ray: Ray) -> Indices:
        """The instances that it may meet."""
        return self.drawn[ray.meets(self._drawn_spheres)]

    def are_cut(self, instances: Indices, planes: Doubles) -> Mask:
        heights, reaches = self._heights(instances, planes)
        return np.asarray((heights < reaches).any(axis=1))

    def are_left(self, instances: Indices, planes: Doubles) -> Mask:
        heights, reaches = self._heights(instances, planes)
        return np.asarray((heights >= -reaches).all(axis=1))

    def cast(self, ray: Ray, instances: Indices | None = None) -> Found | None:
        instances = self.near(ray.clipped()) if instances is None else instances
        spheres, best = self._spheres(instances), None
        entries = ray.measure(spheres[:, :3])[0] - spheres[:, 3]
        for entry, instance in sorted(zip(entries.tolist(), instances.tolist(), strict=True)):
            if best and entry > best.distance:
                break
            local, scale = ray.within((placed := self.placed(instance)).transform)
            hit = first_hit(placed.model, local)
            if hit and (best is None or hit.distance / scale < best.distance):
                best = Found(placed, hit, hit.distance / scale)
        return best

    def extent(
        self, instances: Indices, planes: Doubles, frame: Doubles, with_strays: bool = False
    ) -> Doubles | None:
        """The box of what the planes leave, in the space into which `frame` takes the world."""
        instances = instances[self.are_left(instances, planes)]
        boxes, others = [], np.ones(len(instances), np.bool_)
        scans = np.flatnonzero(self.scan_parts[self.rows.part[instances]] & (not with_strays))
        most = max(_OUTLINE_POINTS // max(len(scans), 1), _FEWEST_OUTLINE_POINTS)
        for index in scans.tolist():
            placed = self.placed(int(instances[index]))
            if placed.model.blocks.kind in (DOTS, SPLATS):
                shape = self._shape(self.rows.parts[self.rows.part[instances[index]]].content)
                others[index] = False
                if (box := _cloud_box(shape, most, placed.own_planes(planes))) is not None:
                    corners = placed.to_world(corners_of(box)) @ frame[:3, :3].T + frame[:3, 3]
                    boxes.append(box_around(corners))
        centres, axes = self._oriented_boxes(instances[others])
        centres = centres @ frame[:3, :3].T + frame[:3, 3]
        halves = np.abs(frame[:3, :3] @ axes).sum(axis=2)
        corners = np.concatenate([centres - halves, centres + halves, *boxes])
        if not len(corners):
            return None
        return clipped_box(box_around(corners), planes @ np.linalg.inv(frame))

    def _shape(self, mesh: Any) -> _Shape:
        """Only linked files and splats are read from what was built of them."""
        is_built = isinstance(mesh.content.mesh, LinkedFile | Splats)
        geometry = self.geometries.get(mesh) if is_built else None
        if mesh not in _shapes or _shapes[mesh].geometry is not geometry:
            _shapes[mesh] = _Shape(mesh, geometry)
        return _shapes[mesh]

    @cached_property
    def _part_boxes(self) -> Doubles:
        boxes = np.full((len(self.rows.parts), 2, 3), np.nan)
        for box, part in zip(boxes, self.rows.parts, strict=True):
            if isinstance(part.content, StoredMesh):
                box[:] = self._shape(part.content).box
        return boxes

    def _oriented_boxes(self, instances: Indices) -> tuple[Doubles, Doubles]:
        """Each one's centre, and its three half edges as columns."""
        low, high = self._part_boxes[self.rows.part[instances]].transpose(1, 0, 2)
        transforms = self.rows.transforms[instances]
        centres = np.einsum("nij,nj->ni", transforms[..., :3], (low + high) / 2)
        return centres + transforms[..., 3], transforms[..., :3] * (high - low)[:, None] / 2

    def _heights(self, instances: Indices, planes: Doubles) -> tuple[Doubles, Doubles]:
        """How far each box's centre lies in front of each plane, and how far the box reaches."""
        centres, axes = self._oriented_boxes(instances)
        return centres @ planes[:, :3].T + planes[:, 3], np.abs(planes[:, :3] @ axes).sum(axis=2)

    def _spheres(self, instances: Indices) -> Doubles:
        centres, axes = self._oriented_boxes(instances)
        return np.column_stack([centres, np.linalg.norm(np.abs(axes).sum(axis=2), axis=1)])

    @cached_property
    def _drawn_spheres(self) -> Doubles:
        return self._spheres(self.drawn)


def _cloud_box(shape: _Shape, most: int, planes: Doubles) -> Doubles | None:
    outline = shape.outline(most)
    centres, reaches = outline.corners[:, 0], _OUTLINE_REACH * outline.radii
    heights = (centres @ planes[:, :3].T + planes[:, 3]) / np.linalg.norm(planes[:, :3], axis=1)
    is_left = (heights >= -reaches[:, None]).all(axis=1)
    if not is_left.any():
        return None
    return box_around(centres[is_left], reaches[is_left]).clip(*shape.box)
