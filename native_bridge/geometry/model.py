"""Geometry as it arrives, and as the device reads it."""

from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..layout import constant, struct
from .kinds import CURVES as CURVES
from .kinds import DOTS as DOTS
from .kinds import SPHERES as SPHERES
from .kinds import TRIANGLES as TRIANGLES

MAX_VERTICES = constant("MAX_VERTICES")
MAX_TRIANGLES = constant("MAX_TRIANGLES")
BUNDLE_MESHLETS = constant("BUNDLE_MESHLETS")
NONE = constant("NONE")
GEOMETRY_SHARE = 0.7  # of the memory budget; frames, textures and instances need the rest

type Floats = NDArray[np.float32]
type Words = NDArray[np.uint32]
type Bytes = NDArray[np.uint8]
type Mask = NDArray[np.bool_]
type Indices = NDArray[np.integer[Any]]
type Records = NDArray[np.void]
type Array = NDArray[Any]

# Attribute names with a fixed meaning. Blender keeps names with a leading dot from users.
DEFAULT_UV = ".uv"
DEFAULT_COLOR = ".color"
ACTIVE_COLOR = ".active_color"
UNDEFORMED = ".undeformed"  # positions before modifiers, for Generated coordinates


@dataclass(frozen=True, eq=False)
class Attribute:
    domain: Literal["POINT", "CORNER"]
    values: NDArray[Any]  # (n, 1 to 4) floats, or a colour's (n, 4) sRGB bytes


@dataclass(frozen=True, eq=False)
class Source:
    """What one object shows, unchecked: it may hold NaNs. Each type has a Builder in builders/."""

    positions: Floats  # (vertices, 3)
    _: KW_ONLY
    normals: Attribute | None = None  # None is all flat
    # One Attribute may stand under several names, and is stored once
    attributes: dict[str, Attribute] = field(default_factory=dict)
    # Generated coordinates are position * scale + offset
    generated_scale: tuple[float, float, float] = (0.5, 0.5, 0.5)
    generated_offset: tuple[float, float, float] = (0.5, 0.5, 0.5)

    @property
    def is_scan(self) -> bool:
        """Whether it is drawn as a surface that Blender itself does not have."""
        return False


@dataclass(frozen=True, eq=False)
class Mesh(Source):
    """It may hold degenerate triangles and invalid indices."""

    triangles: Words  # (triangles, 3) vertex indices, anticlockwise from the front
    corners: Words | None = None  # (triangles, 3) rows of CORNER attributes
    slots: Words | None = None  # material slot per triangle; None is all 0
    _: KW_ONLY
    flat: Mask | None = None  # triangles that ignore normals
    derives_normals: bool = False  # smooth ones from its faces, in place of `normals`
    tangents: Attribute | None = None  # of DEFAULT_UV: xyz, and the bitangent's sign

    @property
    def face_vertices(self) -> Words:
        return self.triangles

    @property
    def topology(self) -> tuple[Array | None, ...]:
        """What meshlets hold, and a deformation must keep."""
        return self.triangles, self.slots, self.flat

    @property
    def slot_count(self) -> int:
        return 1 if self.slots is None else int(self.slots.max()) + 1


@dataclass(frozen=True, eq=False)
class QuadMesh(Source):
    """As Blender stores it. Each quad is split as Blender would, and has four corners in order."""

    quads: Words  # (quads, 4) vertex indices
    slots: Words | None = None  # these two are as in Mesh, for each quad
    _: KW_ONLY
    flat: Mask | None = None
    derives_normals: bool = False

    corners: ClassVar[None] = None
    tangents: ClassVar[None] = None

    @property
    def face_vertices(self) -> Words:
        return self.quads


@dataclass(frozen=True, eq=False)
class PointCloud(Source):
    radii: Floats | float = 0.0  # of each point, or of all; dots find their own
    kind: int = SPHERES  # or DOTS

    @property
    def is_scan(self) -> bool:
        return self.kind == DOTS


@dataclass(frozen=True, eq=False)
class Curves(Source):
    """Its positions are control points."""

    radii: Floats | float  # of each control point, or of all
    starts: NDArray[np.int32]  # each curve's first control point, and then their count
    straight: Mask | None = None  # the control points of curves that are not smoothed


@dataclass(frozen=True, eq=False)
class Splats(Source):
    """Gaussians, as Blender holds them."""

    scales: Floats  # (n, 3) standard deviations
    rotations: Floats  # (n, 4) quaternions, w first
    base: Floats  # (n, 4) each channel's first harmonic, and the opacity
    harmonics: tuple[Floats, ...] = ()  # the other 0, 3, 8 or 15, each (n, 3)

    is_scan = True


class MeshContent(NamedTuple):
    mesh: Source
    faces: int  # a checksum that stays while vertices move, though the triangles may not


@dataclass(frozen=True, eq=False)
class Origin:
    """Where a geometry's vertices and triangles came from on the host."""

    vertex_count: int  # of the mesh
    welded: Words | None  # for each of the mesh's vertices, the one that stands for it
    vertices: Words  # the mesh's vertex for each position
    triangles: Words  # (meshlets, MAX_TRIANGLES) the mesh's triangle


@dataclass(frozen=True, eq=False)
class Geometry:
    """Meshlets in the layout of shaders/include/geometry.glsl."""

    header: NDArray[np.void]  # one GeometryHeader, shape (1,), with its pointers still zero
    arrays: dict[str, NDArray[Any]]  # what each pointer points to, by field name; contiguous
    slot_count: int
    problems: tuple[str, ...] = ()  # what was wrong with the mesh, for a warning

    @property
    def kind(self) -> int:
        return int(self.header["kind"][0])

    @property
    def triangle_count(self) -> int:
        """Or that of its points or splats, or of its curves' segments."""
        return int(self.header["triangleCount"][0])

    @property
    def detail_positions(self) -> Floats:
        """Without the vertices that coarser levels add."""
        return self.arrays["positions"].reshape(-1, 3)[: self.header["detailVertices"][0]]

    @property
    def has_levels(self) -> bool:
        return bool(self.header["levelCount"][0] > 1)

    def own_positions(self, of_source: Floats) -> Floats | None:
        """Other positions of its source's vertices, in its own order. None if that is lost."""
        return None

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.arrays.values())


def no_geometry(*problems: str) -> Geometry:
    return Geometry(np.zeros(1, struct("GeometryHeader")), {}, 1, problems)
