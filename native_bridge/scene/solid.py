"""The Solid view's look, and the lines that either view may draw. The defaults are Blender's."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry.model import ACTIVE_COLOR as ACTIVE_COLOR

Color = tuple[float, float, float]
Direction = tuple[float, float, float]
# PARTS is for scenes with no materials: vertex colours, or else a tint for each instance.
ColorSource = Literal["MATERIAL", "OBJECT", "RANDOM", "VERTEX", "TEXTURE", "SINGLE", "PARTS"]

# Mesh attributes. See addon/export/meshes/derived.py.
POLYGON_CORNER = ".polygon_corner"
POINTINESS = ".pointiness"


class StudioLamp(NamedTuple):
    direction: Direction  # toward the lamp: x right, y up, z toward the viewer
    diffuse: Color
    specular: Color
    wrap: float  # how far its light reaches round a surface, from 0 to 1


@dataclass(frozen=True)
class Studio:
    lamps: tuple[StudioLamp, ...] = (  # at most four
        StudioLamp((-0.353, 0.171, -0.920), (0.033,) * 3, (0.267,) * 3, 0.527),
        StudioLamp((-0.408, 0.347, 0.844), (0.521, 0.538, 0.538), (0.599,) * 3, 0.0),
        StudioLamp((0.522, 0.826, 0.213), (0.038, 0.034, 0.050), (0.106, 0.126, 0.159), 0.478),
        StudioLamp((0.625, -0.562, -0.542), (0.091, 0.082, 0.072), (0.107, 0.085, 0.066), 0.2),
    )
    ambient: Color = (0.0, 0.0, 0.0)
    world_rotation: float | None = None  # fixes the lamps to the world, turned about its z


@dataclass(frozen=True, eq=False)
class Matcap:
    """A picture of a lit sphere."""

    pixels: NDArray[np.float16]  # (height, width, 2, 4): diffuse, then specular


@dataclass(frozen=True)
class Cavity:
    """Brightens ridges and darkens valleys. Each pair is their two strengths."""

    screen: tuple[float, float] | None = None  # from the normals of neighbouring pixels
    world: tuple[float, float] | None = None  # from the surfaces within `distance`
    distance: float = 0.2
    attenuation: float = 1.0
    samples: int = 16


class Shadow(NamedTuple):
    direction: Direction  # toward the light, in the world
    intensity: float
    ramp: tuple[float, float]  # the cosines between which a surface turns from shaded to lit


@dataclass(frozen=True)
class Solid:
    light: Studio | Matcap | None = field(default_factory=Studio)  # None is flat
    specular: bool = True
    color: ColorSource = "MATERIAL"
    single_color: Color = (0.8, 0.8, 0.8)
    cavity: Cavity | None = None
    shadow: Shadow | None = None
    depth_shading: float = 1.0  # its strength, on dots that have no normals
    background: tuple[Color, Color] = ((0.05,) * 3, (0.05,) * 3)  # bottom and top
    radial_background: bool = False  # the two are the corners and the middle


@dataclass(frozen=True)
class Edges:
    outlines: bool = False  # between instances
    silhouettes: bool = False  # wherever one surface passes in front of another
    creases: bool = False
    crease_angle: float = math.radians(30)
    color: Color = (0.0, 0.0, 0.0)
    wire_opacity: float = 0.0  # of the meshes' own edges
    wire_color: Color = (0.0, 0.0, 0.0)
    width: int = 1  # of outlines, in pixels: more on a dense screen
    line_width: float = 1.0  # of the other lines, in pixels of the reference picture
    reference_side: float = 1080.0  # that picture's shorter side
    cap_style: Literal["OWN", "COLOR", "HATCH"] = "OWN"
    cap_color: Color = (0.0, 0.0, 0.0)

    @property
    def reads_triangles(self) -> bool:
        return self.silhouettes or self.creases or self.wire_opacity > 0

    def has_ink(self, is_cut: bool) -> bool:
        return self.outlines or self.reads_triangles or (is_cut and self.cap_style != "OWN")
