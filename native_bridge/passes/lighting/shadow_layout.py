"""Where a lamp's shadow maps lie.

Maps are fitted to the scene, so a camera move leaves them valid. Only a sun over a scene too wide
for one map adds cascades, and those follow the camera in coarse steps.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from ...scene.camera import Camera
from ..view import view_axes
from .bounds import Bounds, Floats, Floor
from .lamps import RECTANGLE

PADDING = 3  # texels kept clear around the casters
CASCADE_RATIO = 3.0
MAX_CASCADES = 6
FINEST_CASCADE = 20.0  # its least width, in distances to the camera's near plane
DETAIL_RATIO = 3.0  # how much finer than its face a map of the small things must be
OVERSCAN = 1.15  # a cube's faces overlap, so that filters can cross their edges

# Right, up and forward of each face, on the lamp's axes: toFace in shadows.glsl.
FACES = np.array(
    [
        np.roll(np.eye(3), face // 2, axis=1) * [[(-1) ** face], [1], [-((-1) ** face)]]
        for face in range(6)
    ]
)


@dataclass(frozen=True)
class Window:
    """All that a map's contents depend on, besides the scene and its detail."""

    axes: tuple[float, ...]  # the lamp's x, y and z
    origin: tuple[float, float, float]  # exact in float32
    face: int
    orthographic: bool
    corner: tuple[float, float]  # left and bottom: at distance 1, or in world units
    texel: float
    size: tuple[int, int]
    near: float
    far: float
    nearest: float = field(compare=False)  # as in ShadowMap; the contents do not depend on it

    def camera(self) -> Camera:
        to_world = np.eye(4)
        to_world[:3, :3] = (FACES[self.face] @ np.reshape(self.axes, (3, 3))).T * [1, 1, -1]
        to_world[:3, 3] = self.origin
        (left, bottom), (width, height) = self.corner, self.size
        window = (left, left + width * self.texel, bottom, bottom + height * self.texel)
        return Camera(to_world, window, width, height, self.near, self.far, self.orthographic)


def sun_window(lamp: np.void, bounds: Bounds, resolution: int) -> Window:
    """One map over everything."""
    axes = FACES[0] @ lamp["axes"].astype(float)
    # Only the outermost things count, so that the rest can move without moving the map.
    low, high = bounds.things.along(axes, np.zeros(3))
    low, high = low.min(axis=0), high.max(axis=0)
    origin = ((low + high) / 2 @ axes).astype(np.float32).astype(float)
    low, high = low - axes @ origin, high - axes @ origin
    texel = max(*(high - low)[:2].tolist(), 1e-6) / (resolution - 2 * PADDING)
    near = low[2]
    if bounds.floor is not None:
        near = min(near, _floor_depth(bounds.floor, axes, origin, low[:2], high[:2]))
    slack = 0.01 * (high[2] - near) + texel
    size = np.minimum(np.ceil((high - low)[:2] / texel).astype(int) + 2 * PADDING, resolution)
    return Window(
        tuple(lamp["axes"].ravel().tolist()), tuple(origin.tolist()), 0, True,
        tuple((low[:2] - PADDING * texel).tolist()), texel, tuple(size.tolist()),
        near - slack, high[2] + slack, near,
    )  # fmt: skip


def pixels_across(bounds: Bounds, camera: Camera) -> float:
    """About how wide the casters are in the picture, were the frame without edges."""
    center, radius = bounds.things.sphere
    depth = float(view_axes(camera)[2] @ (center - camera.to_world[:3, 3]))
    if not camera.orthographic and depth <= radius:
        return math.inf
    width = 2 * radius / (1 if camera.orthographic else math.sqrt(depth**2 - radius**2))
    return width * camera.width / (camera.window[1] - camera.window[0])


def cascades(whole: Window, bounds: Bounds, camera: Camera) -> list[Window]:
    """Finer maps within `whole`, where the camera would see its texels. Coarse ones come first."""
    left, right, bottom, top = camera.window
    resolution, texel = max(whole.size), whole.texel
    # Pixels that a texel may span. Any fewer, and a cascade could not cover its slice of the view.
    span = max(CASCADE_RATIO * max(camera.width, camera.height) / resolution, 0.5)
    depth_per_texel = camera.width / (span * (right - left))  # from where a texel is fine enough
    position, (center, radius) = camera.to_world[:3, 3], bounds.things.sphere
    clearance = 1 if camera.orthographic else math.dist(position.tolist(), center) - radius
    if texel * depth_per_texel < clearance:
        return []

    axes = view_axes(camera)
    low, high = bounds.things.along(axes, position)
    ahead = high[:, 2] > camera.near
    if not ahead.any():
        return []
    gaps = np.maximum(np.maximum(low, -high), 0)[ahead]
    nearest = max(math.sqrt((gaps * gaps).sum(axis=1).min()), camera.near)
    farthest = float(high[:, 2].max())

    wanted = []  # texels, and the depth that each is for
    for _ in range(MAX_CASCADES):
        limit = texel * depth_per_texel
        texel /= CASCADE_RATIO
        if camera.orthographic and limit >= 1:
            wanted.append((texel, (float(low[ahead, 2].min()) + farthest) / 2))
        elif (
            camera.orthographic
            or limit < nearest
            or texel * resolution < FINEST_CASCADE * camera.near
        ):
            break
        else:
            wanted.append((texel, min((max(limit / CASCADE_RATIO, nearest) + limit) / 2, farthest)))
    if not wanted:
        return []
    texels, depths = np.transpose(wanted)
    scales = np.ones_like(depths) if camera.orthographic else depths
    targets = np.column_stack([scales * (left + right) / 2, scales * (bottom + top) / 2, depths])
    places = (targets @ axes + position - whole.origin) @ np.reshape(whole.axes, (3, 3))[:2].T
    return [
        _cascade(whole, texel, place)
        for texel, place in zip(texels.tolist(), places.tolist(), strict=True)
    ]


def local_windows(lamp: np.void, bounds: Bounds, texels: int, resolution: int) -> list[Window]:
    """The parts of the cube around a lamp where it shines on casters, in about `texels` texels.

    Finer maps of small things follow, in at most half as many.
    """
    origin, axes = lamp["position"].astype(float), lamp["axes"].astype(float)
    # Rounded up, so that a change of colour or power seldom changes the windows.
    reach = 4 ** math.ceil(-math.log(lamp["inverseRange"], 4)) if lamp["inverseRange"] else math.inf
    lit_low, lit_high = _lit_box(lamp)
    least, most = bounds.things.along(axes, origin)
    close = np.linalg.norm(np.maximum(np.maximum(least, -most), 0), axis=1) < reach
    least, most = np.maximum(least[close], lit_low), np.minimum(most[close], lit_high)
    lit = (least <= most).all(axis=1)
    cone = _cone_tangents(lamp)
    parts, boxes = {}, {}
    for face in range(6 if cone.max() > 1 else 1):
        ends = np.stack([least[lit], most[lit]]) @ FACES[face].T
        limit = np.minimum(cone if face == 0 else np.inf, [OVERSCAN, OVERSCAN])
        start, end, fronts, backs = _on_face(ends.min(axis=0), ends.max(axis=0), limit)
        if len(start):
            depths = float(fronts.min()), float(backs.max())
            parts[face] = start.min(axis=0), end.max(axis=0), *depths
            boxes[face] = start, end, fronts
    if not parts:
        return []
    spans = np.array([high - low for low, high, _, _ in parts.values()])
    texel = max(math.sqrt(spans.prod(axis=1).sum() / texels), spans.max() / resolution, 1e-6)
    # What lies well inside a round lamp, such as its bulb, hides little of it.
    inside = float(lamp["extent"][0]) / math.sqrt(3) if lamp["kind"] < RECTANGLE else 0.0
    windows = []
    for face, (low, high, near, far) in parts.items():
        size = np.ceil((high - low) / texel).astype(int) + 2 * PADDING
        far = min(far * 1.01, float(reach))
        clip = min(max(1e-4 * far, inside), 0.99 * far)
        windows.append(
            Window(
                tuple(axes.ravel().tolist()), tuple(origin.tolist()), face, False,
                tuple((low - PADDING * texel).tolist()), texel, tuple(size.tolist()),
                clip, far, -1 / max(near, clip),
            )
        )  # fmt: skip
    radius = float(np.abs(lamp["extent"]).max())
    details = [_detail(whole, *boxes[whole.face], radius) for whole in windows]
    return [*windows, *filter(None, details)]


def project_boxes(low: Floats, high: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Of boxes in a face's view space that reach ahead: their rectangles and ranges of depth."""
    near, far = np.maximum(low[..., 2:], 1e-9 * high[..., 2:]), high[..., 2:]
    start = np.minimum(low[..., :2] / near, low[..., :2] / far)
    return start, np.maximum(high[..., :2] / near, high[..., :2] / far), near, far


def _detail(
    whole: Window, start: Floats, end: Floats, near: Floats, lamp_radius: float
) -> Window | None:
    """A map of a face's small things, where a room or thick ground has made the face wide."""
    small = (end - start).max(axis=1) < max(whole.size) * whole.texel / 8
    if not small.any():
        return None
    blur = lamp_radius / near[small] + PADDING * whole.texel  # the lamp's, and the coarse map's
    low, high = (start[small] - blur).min(axis=0), (end[small] + blur).max(axis=0)
    # lampVisibility leaves a fine map's rim to the coarse one.
    middle, span = (low + high) / 2, 1.1 * (high - low).max()
    side = int(math.sqrt(math.prod(whole.size) / 2))
    texel = max(span / side, 1e-6)
    if texel * DETAIL_RATIO > whole.texel:
        return None
    corner = tuple((middle - side * texel / 2).tolist())
    return replace(whole, corner=corner, texel=float(texel), size=(side, side))


def _floor_depth(floor: Floor, axes: Floats, origin: Floats, low: Floats, high: Floats) -> float:
    """The least depth of the floor within a sun's window."""
    center, edges = axes @ (floor.center - origin), floor.half_axes @ axes.T
    normal = np.cross(*edges)
    least = float(center[2] - np.abs(edges[:, 2]).sum())
    if abs(normal[2]) <= 1e-6 * np.linalg.norm(normal):
        return least
    rises = (np.stack([low, high]) - center[:2]) * -normal[:2] / normal[2]
    return max(least, float(center[2] + rises.min(axis=0).sum()))


def _cascade(whole: Window, texel: float, place: list[float]) -> Window:
    """Centred on `place` to the nearest quarter of its width, but no further out than `whole`."""
    resolution = max(whole.size)
    width = texel * resolution
    left, bottom = (
        start
        + max(
            min(round((middle - start) / width * 4 - 2) * width / 4, side * whole.texel - width), 0
        )
        for middle, start, side in zip(place, whole.corner, whole.size, strict=True)
    )
    columns, rows = (min(round(side * whole.texel / texel), resolution) for side in whole.size)
    return replace(whole, corner=(left, bottom), texel=texel, size=(columns, rows))


def _cone_tangents(lamp: np.void) -> Floats:
    cosine = float(lamp["coneCosine"])
    if cosine <= 0:
        return np.full(2, np.inf)
    return np.array(math.sqrt(1 - cosine**2) / cosine / lamp["coneScale"], float)


def _lit_box(lamp: np.void) -> tuple[Floats, Floats]:
    one_sided = lamp["kind"] >= RECTANGLE or lamp["coneCosine"] > -1e-6
    return np.full(3, -np.inf), np.array([np.inf, np.inf, 0 if one_sided else np.inf])


def _on_face(low: Floats, high: Floats, limit: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """As project_boxes(), for those that the face sees within `limit`."""
    ahead = high[:, 2] > 0
    start, end, near, far = project_boxes(low[ahead], high[ahead])
    start, end = np.maximum(start, -limit), np.minimum(end, limit)
    seen = (start <= end).all(axis=1)
    return start[seen], end[seen], near[seen], far[seen]
