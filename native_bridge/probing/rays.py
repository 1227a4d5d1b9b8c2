"""What a ray meets in one model, in that model's space."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..geometry.analytic.splat_cloud import COLUMNS, ROWS
from ..geometry.analytic.splats import FAINTEST
from ..geometry.kinds import SPLATS
from ..geometry.model import DOTS, TRIANGLES, Array, Floats, Mask
from ..layout import constant
from ..scene.camera import Camera
from .blocks import GAUSSIAN, Blocks, Doubles, Primitives

_LEAST_SURFACE_POINTS = constant("LEAST_SURFACE_POINTS")
_LOOSE_DOT = 0.005  # of a cloud that is no surface: its dots' radius, as a share of its own
# A slanting ray meets dots well before the surface that they stand for. This is in their radii.
_SURFACE_DEPTH = 8
_EDGE_SLACK = 1e-9  # so that no ray slips between two triangles
# Askew, since models' edges follow the axes
_AXES = np.linalg.qr(np.array([(9.0, 1.3, 0.7), (1.1, 9.0, 1.7), (0.5, 1.9, 9.0)]))[0]


class Ray(NamedTuple):
    """It may have a width, as a pixel does."""

    origin: Doubles
    direction: Doubles  # a unit vector
    start: float = 0.0
    end: float = np.inf
    radius: float = 0.0  # at the origin
    spread: float = 0.0  # and its growth for each unit of distance
    planes: Doubles = np.zeros((0, 4))  # what lies behind one is cut away

    def at(self, distance: float) -> Doubles:
        return self.origin + distance * self.direction

    def radius_at[T: (float, Doubles)](self, distance: T) -> T:
        return self.radius + self.spread * abs(distance)

    def widened(self, factor: float) -> "Ray":
        return self._replace(radius=self.radius * factor, spread=self.spread * factor)

    def clipped(self) -> "Ray":
        """The part that the planes keep. It ends before it starts if there is none."""
        start, end, normals = self.start, self.end, self.planes[:, :3]
        heights = normals @ self.origin + self.planes[:, 3]
        for height, rise in zip(heights.tolist(), (normals @ self.direction).tolist(), strict=True):
            if rise > 0:
                start = max(start, -height / rise)
            elif rise < 0:
                end = min(end, -height / rise)
            elif height < 0:
                end = -np.inf
        return self._replace(start=start, end=end)

    def within(self, transform: Array) -> tuple["Ray", float]:
        """In the space of a (3, 4) transform, and that space's units for one of ours along it."""
        linear, offset = transform[:, :3].astype(np.float64), transform[:, 3].astype(np.float64)
        inverse = np.linalg.inv(linear)
        direction = inverse @ self.direction
        along, across = float(np.linalg.norm(direction)), np.cbrt(abs(np.linalg.det(inverse)))
        normals = self.planes[:, :3]
        local = Ray(
            inverse @ (self.origin - offset),
            direction / along,
            self.start * along,
            self.end * along,
            self.radius * across,
            self.spread * across / along,
            np.column_stack([normals @ linear, normals @ offset + self.planes[:, 3]]),
        )
        return local, along

    def measure(self, points: Array) -> tuple[Doubles, Doubles]:
        """How far each lies along the ray, and beside it."""
        offsets = points - self.origin
        along = offsets @ self.direction
        return along, np.linalg.norm(offsets - along[..., None] * self.direction, axis=-1)

    def meets(self, spheres: Floats | Doubles) -> Mask:
        (along, beside), radii = self.measure(spheres[:, :3]), spheres[:, 3]
        in_range = (along + radii >= self.start) & (along - radii <= self.end)
        meets: Mask = in_range & (beside <= radii + self.radius_at(np.abs(along) + radii))
        return meets


def pixel_ray(camera: Camera, x: int, y: int) -> Ray:
    """Through a pixel's middle, and as wide as the pixel."""
    left, right, bottom, top = camera.window
    size = (right - left) / camera.width, (top - bottom) / camera.height
    offset = camera.to_world[:3, :2] @ (left + (x + 0.5) * size[0], bottom + (y + 0.5) * size[1])
    eye, ahead = camera.to_world[:3, 3], -camera.to_world[:3, 2]
    planes = np.reshape(camera.clip_planes, (-1, 4))
    if camera.orthographic:
        return Ray(eye + offset, ahead, camera.near, camera.far, size[0] / 2, 0.0, planes)
    length = float(np.linalg.norm(ahead + offset))
    near, far, spread = camera.near * length, camera.far * length, size[0] / 2 / length
    return Ray(eye, (ahead + offset) / length, near, far, 0.0, spread, planes)


def is_kept(points: Array, planes: Doubles) -> Mask:
    kept: Mask = np.asarray((points @ planes[:, :3].T + planes[:, 3] >= 0).all(axis=-1))
    return kept


class Model(NamedTuple):
    blocks: Blocks
    point_size: float = 1.0
    hidden_classes: frozenset[int] = frozenset()

    def shown(self, primitives: Primitives) -> Primitives:
        classes = primitives.attributes.get("classification")
        if classes is None or not self.hidden_classes:
            return primitives
        return primitives.only(~np.isin(classes[:, 0, 0], list(self.hidden_classes)))


class Hit(NamedTuple):
    distance: float
    position: Doubles  # on the ray, or for a scan's point, that point
    attributes: dict[str, Array]
    corners: Doubles  # of the triangle or the segment, or the point alone; none on a cap


def first_hit(model: Model, ray: Ray) -> Hit | None:
    kept = ray.clipped()
    if kept.start > kept.end:
        return None
    if model.blocks.kind == DOTS:
        return _nearest_dot(model, kept)
    if model.blocks.kind == SPLATS:
        return _median_splat(model, kept)
    thin = kept.widened(0)
    if model.blocks.kind == TRIANGLES and kept.start > ray.start and _is_inside(model, thin):
        return Hit(kept.start, kept.at(kept.start), {}, np.zeros((0, 3)))
    best = None
    for entry, found in _front_to_back(model, thin):
        if best and entry > best.distance:
            break
        meet = _meet_triangles if model.blocks.kind == TRIANGLES else _meet_strokes
        distances = meet(found, thin)
        if distances.min(initial=np.inf) < (best.distance if best else np.inf):
            best = _hit_on(found, int(distances.argmin()), thin, float(distances.min()))
    return best


def beside_ray(model: Model, ray: Ray, most_blocks: int, most: int) -> Primitives | None:
    """What lies within the ray's width, as far as the limits go, nearest to its axis first."""
    blocks, parts = model.blocks, list[Primitives]()
    numbers = blocks.find(ray.meets)
    _, beside = ray.measure(blocks.spheres[numbers, :3])
    for block in numbers[np.argsort(beside - blocks.spheres[numbers, 3])]:
        if found := blocks.read(block, ray.meets):
            parts.append(model.shown(found))
            if len(parts) == most_blocks:
                break
    if not parts:
        return None
    found = Primitives.join(parts)
    centres = found.corners.mean(axis=1)
    radii = np.linalg.norm(found.corners - centres[:, None], axis=2).max(axis=1)
    chosen = ray.meets(np.column_stack([centres, radii]))
    heights = found.corners @ ray.planes[:, :3].T + ray.planes[:, 3]
    chosen &= (heights >= 0).any(axis=1).all(axis=1)
    along, beside = ray.measure(centres[chosen])
    gaps = (beside - radii[chosen]) / (ray.radius_at(along) + 1e-30)
    return found.only(np.flatnonzero(chosen)[np.argsort(gaps)[:most]])


def _front_to_back(
    model: Model, ray: Ray, growth: float = 1.0
) -> Iterator[tuple[float, Primitives]]:
    """Each block that the ray meets, and a distance before which it does not."""
    blocks, grown = model.blocks, np.array([1.0, 1.0, 1.0, growth])

    def meets(spheres: Floats) -> Mask:
        return ray.meets(spheres * grown)

    numbers = blocks.find(meets)
    entries = ray.measure(blocks.spheres[numbers, :3])[0] - blocks.spheres[numbers, 3]
    for entry, block in sorted(zip(entries.tolist(), numbers.tolist(), strict=True)):
        if found := blocks.read(block, meets):
            yield entry, model.shown(found)


def _weights(corners: Doubles, ray: Ray) -> tuple[Doubles, Doubles]:
    """Each triangle's barycentrics where the ray's line meets its plane, and their sum's sign."""
    offsets = corners - ray.origin
    offsets -= (offsets @ ray.direction)[..., None] * ray.direction
    areas = np.cross(offsets[:, [1, 2, 0]], offsets[:, [2, 0, 1]]) @ ray.direction
    totals = areas.sum(axis=1, keepdims=True)
    with np.errstate(all="ignore"):
        return areas / np.where(totals, totals, np.nan), np.sign(totals[:, 0])


def _in_range(ray: Ray, distances: Doubles, meets: Mask) -> Doubles:
    return np.where(meets & (distances >= ray.start) & (distances <= ray.end), distances, np.inf)


def _meet_triangles(triangles: Primitives, ray: Ray) -> Doubles:
    weights, _ = _weights(triangles.corners, ray)
    distances = (weights * ray.measure(triangles.corners)[0]).sum(axis=1)
    return _in_range(ray, distances, weights.min(axis=1) >= -_EDGE_SLACK)


def _meet_strokes(strokes: Primitives, ray: Ray) -> Doubles:
    """Spheres, and curves as straight tubes between their control points."""
    start, axis = strokes.corners[:, 0], strokes.corners[:, -1] - strokes.corners[:, 0]
    across = axis - (axis @ ray.direction)[:, None] * ray.direction
    shares = ((ray.origin - start) * across).sum(axis=1) / ((across**2).sum(axis=1) + 1e-300)
    along, beside = ray.measure(start + shares.clip(0, 1)[:, None] * axis)
    inside = np.sqrt(np.maximum(strokes.radii**2 - beside**2, 0))
    return _in_range(ray, along - inside, beside < strokes.radii)


def _hit_on(found: Primitives, index: int, ray: Ray, distance: float) -> Hit:
    corners, position = found.corners[index], ray.at(distance)
    nearest = np.linalg.norm(corners - position, axis=1).argmin()
    attributes = {name: values[index, nearest] for name, values in found.attributes.items()}
    return Hit(distance, position, attributes, corners)


def _is_inside(model: Model, ray: Ray) -> bool:
    """Whether a closed mesh surrounds the ray's start: a way out in any direction crosses it."""
    for direction in (*_AXES, *-_AXES):
        out, winding, count = Ray(ray.at(ray.start), direction), 0.0, 0
        for _, found in _front_to_back(model, out):
            crossed = found.corners[np.isfinite(_meet_triangles(found, out))]
            winding, count = winding + _weights(crossed, out)[1].sum(), count + len(crossed)
        if not winding and count % 2 == 0:
            return False
    return True


def _median_splat(model: Model, ray: Ray) -> Hit | None:
    """Where the splats along the ray have hidden half of what lies behind, as for the depth."""
    parts: list[Primitives] = []
    distances = alphas = np.zeros(0)
    median = None
    for entry, found in _front_to_back(model, ray):
        if median is not None and entry > distances[median]:
            break
        found = found.only(ray.meets(np.column_stack([found.corners[:, 0], 4 * found.radii])))
        along, own = _densest_along(found, ray)
        shown = (own >= FAINTEST) & (along >= ray.start) & (along <= ray.end)
        parts.append(found.only(shown))
        distances, alphas = np.append(distances, along[shown]), np.append(alphas, own[shown])
        order = np.argsort(distances)
        median = next(iter(order[np.cumprod(1 - alphas[order]) <= 0.5]), None)
    if median is None:
        return None
    found = Primitives.join(parts)
    distance, color = float(distances[median]), found.attributes["color"][median, 0]
    return Hit(distance, ray.at(distance), {"color": color}, ray.at(distance)[None])


def _densest_along(splats: Primitives, ray: Ray) -> tuple[Doubles, Doubles]:
    """Each one's distance and alpha there. The ray's width widens them, as a pixel's does."""
    values, centres = splats.attributes[GAUSSIAN][:, 0], splats.corners[:, 0]
    shapes = np.zeros((len(values), 3, 3))
    shapes[:, ROWS, COLUMNS] = values[:, :6]
    along, _ = ray.measure(centres)
    gaps = ray.origin + along[:, None] * ray.direction - centres
    across = np.eye(3) - np.outer(ray.direction, ray.direction)
    widths = np.multiply.outer(ray.radius_at(along) ** 2, across)
    thickness = np.multiply.outer((1e-4 * splats.radii) ** 2, np.eye(3))
    inverses = np.linalg.inv(shapes @ shapes.swapaxes(1, 2) + widths + thickness)
    slopes = inverses @ ray.direction
    further = -(slopes * gaps).sum(axis=1) / (slopes @ ray.direction)
    gaps += further[:, None] * ray.direction
    squares = np.einsum("ni,nij,nj->n", gaps, inverses, gaps)
    return along + further, np.minimum(values[:, 6] * np.exp(-squares / 2), 1)


def _nearest_dot(model: Model, ray: Ray) -> Hit | None:
    """Of the first surface that the ray meets, the point nearest to it."""
    blocks, growth = model.blocks, model.point_size
    largest = np.inf if blocks.count >= _LEAST_SURFACE_POINTS else _LOOSE_DOT * blocks.sphere[3]
    end, parts = np.inf, []
    # Far away, a pixel covers more of a scan than could be read. Its dots close up without that.
    for entry, found in _front_to_back(model, ray.widened(0), max(model.point_size, 1.0)):
        if entry > end:
            break
        along, beside = ray.measure(found.corners[:, 0])
        radii = np.minimum(found.radii, largest) * growth
        meets = (beside <= np.maximum(radii, ray.radius_at(along))) & (along >= ray.start)
        meets &= (along <= ray.end) & is_kept(found.corners[:, 0], ray.planes)
        end = (along + _SURFACE_DEPTH * radii)[meets].min(initial=end)
        parts.append(found.only(meets))
    if end == np.inf:
        return None
    found = Primitives.join(parts)
    along, beside = ray.measure(found.corners[:, 0])
    index = int(np.where(along <= end, beside, np.inf).argmin())
    return _hit_on(found, index, ray, float(along[index]))._replace(
        position=found.corners[index, 0]
    )
