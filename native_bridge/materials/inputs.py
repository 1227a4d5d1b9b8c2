"""What a program can know of the point that it shades: see shaders/include/nodes/inputs.glsl."""

from ..geometry.model import DEFAULT_UV, UNDEFORMED
from .functions import dot, if_less, sign
from .graph import Value, call, value, vector
from .model import Texture
from .rewrite import derivative

_DIRECTIONS = call("DIRECTIONS")  # every material asks for these
_PATH = call("PATH")

# All that ask about the point, its object or the ray
OPERATIONS = (
    "ATTRIBUTE", "NORMAL_MAP", "DIRECTIONS", "CAMERA", "WINDOW", "PATH", "POSITION",
    "OBJECT_POSITION", "WEIGHTS", "TRANSFORM", "OBJECT", "TEXTURE_SPACE", "INSTANCE_ATTRIBUTE",
)  # fmt: skip


def given() -> list[Value]:
    """The eight vectors that a program without a hit is handed."""
    return call("GIVEN", payload=0) + call("GIVEN", payload=1)


def position() -> Value:
    return call("POSITION")[0]


def from_camera() -> Value:
    """The position less the camera's, which stays exact far from the world's origin."""
    return call("POSITION")[3]


def object_position() -> Value:
    return call("OBJECT_POSITION")[0]


def normal() -> Value:
    """The smooth normal, on the viewer's side."""
    return _DIRECTIONS[0]


def face_normal() -> Value:
    return _DIRECTIONS[1]


def incoming() -> Value:
    return _DIRECTIONS[2]


def backfacing() -> Value:
    return _DIRECTIONS[3][0]


def camera_ray() -> Value:
    return _DIRECTIONS[3][1]


def shadow_ray() -> Value:
    return _DIRECTIONS[3][2]


def bounced_ray() -> Value:
    """Whether a diffuse, a glossy or a transmission bounce sent the ray."""
    return _PATH[1]


def ray_depth() -> Value:
    return _PATH[2][0]


def ray_length() -> Value:
    return _PATH[0][0]


def occlusion() -> Value:
    """The share of the point's surroundings that is open."""
    return _PATH[0][1]


def bevel(radius: float) -> Value:
    """What rounding the mesh's edges adds to the normal. A material gets its greatest radius."""
    return call("PATH", payload=radius)[3]


def random() -> Value:
    return call("OBJECT")[1][2]


def attribute(name: str) -> tuple[Value, Value, Value]:
    """A mesh attribute's vector and alpha, and whether the mesh has it."""
    values, _, _, rest = call("ATTRIBUTE", payload=name)
    return values, rest[0], rest[1]


def uv(name: str = "") -> Value:
    u, v, _ = attribute(name or DEFAULT_UV)[0]
    return vector(u, v, 0.0)


def generated() -> Value:
    undeformed, _, found = attribute(UNDEFORMED)
    scale, offset, _, _ = call("TEXTURE_SPACE")
    return if_less(0.0, found, undeformed, object_position()) * scale + offset


def tangent_space(direction: Value, uv_map: str) -> tuple[Value, Value]:
    """A tangent-space direction on world axes, and the tangent in object space.

    Meshes store tangents for their default UV map. Another map gets each triangle's own, and one
    that the mesh lacks leaves the normal as it is.
    """
    tangent = handedness = value(0.0)
    if uv_map:
        (ux, vx, _), (uy, vy, _) = (derivative(uv(uv_map), axis) for axis in (0, 1))
        along_x, along_y = (derivative(position(), axis) for axis in (0, 1))
        flip = sign(ux * vy - uy * vx)
        along_u = (along_x * vy - along_y * vx) * flip
        apart = uv(uv_map) - uv()
        tangent = if_less(0.0, dot(apart, apart), along_u, 0.0)
        direction = if_less(0.0, attribute(uv_map)[2], direction, value((0, 0, 1)))
        # On screen, a back face turns the other way.
        handedness = flip * (1 - 2 * backfacing())
    mapped, along, _, _ = call("NORMAL_MAP", direction, tangent, handedness)
    return mapped, along


def sample(texture: Texture, at: Value) -> tuple[Value, Value]:
    """Colour and alpha, from the mipmap that fits how fast the coordinates change."""
    at = vector(at[0], at[1], 0.0)
    color, alpha, _, _ = call("IMAGE", at, derivative(at, 0), derivative(at, 1), payload=texture)
    return color, alpha[0]
