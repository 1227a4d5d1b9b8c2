"""A compiled material."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..layout import struct
from .ramps import Ramp

Interpolation = Literal["Closest", "Linear", "Cubic"]
Extension = Literal["REPEAT", "EXTEND", "CLIP", "MIRROR"]


@dataclass(frozen=True, eq=False)
class Image:
    """Decoded pixels. The device holds one copy of each Image, however many materials use it."""

    # (height, width, 1 or 4), bottom row first: uint8, uint16, float16 or float32
    pixels: NDArray[Any]
    srgb: bool = False  # else linear
    premultiplied: bool = False
    opaque: bool = False  # alpha is 1 everywhere

    @property
    def averages_in_light(self) -> bool:
        """Whether its mipmaps decode sRGB first. That would brighten premultiplied colours."""
        return self.srgb and not self.premultiplied


@dataclass(frozen=True)
class Texture:
    """An image, or a set of UDIM tiles, and how it is read."""

    image: Image | tuple[tuple[int, Image], ...]
    interpolation: Interpolation = "Linear"
    extension: Extension = "REPEAT"
    unpremultiply: bool = False
    exact: bool = False  # see TEXTURE_EXACT

    @property
    def images(self) -> list[Image]:
        return [self.image] if isinstance(self.image, Image) else [it for _, it in self.image]

    @property
    def unit_range(self) -> bool:
        return all(image.pixels.dtype.kind == "u" for image in self.images)


@dataclass(frozen=True, eq=False)
class Program:
    """Bytecode in the layout of shaders/include/nodes/bytecode.glsl, not yet tied to a device."""

    record: NDArray[np.void] = field(default_factory=lambda: np.zeros(1, struct("MaterialRecord")))
    code: NDArray[np.void] = field(default_factory=lambda: np.zeros(0, struct("Instruction")))
    tables: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))
    # Instructions whose immediate the device fills in: a texture, or an instance attribute's name
    links: tuple[tuple[int, Texture | str], ...] = ()
    surface_features: int = 0
    registers: int = 0
    cutout: Texture | None = None  # that its record's Cutout reads. It is among the links too.

    def contents(self) -> list[object]:
        return [it.tobytes() if isinstance(it, np.ndarray) else it for it in vars(self).values()]


class Display(NamedTuple):
    """How a material looks in the Solid view. The defaults are those of an empty slot."""

    color: tuple[float, ...] = (0.8, 0.8, 0.8, 1.0)
    roughness: float = 0.4
    metallic: float = 0.0
    textured: bool = False  # its program's first texture takes the place of the colour
    ramp: Ramp | None = None  # takes the place of the colour attribute
    shows_colors: bool = False  # that attribute or ramp, also where the view asks for materials


class Displacement(NamedTuple):
    """How a material moves vertices. Equal expressions compare equal."""

    offset: tuple[Any, ...]  # the three scalars of an expression, on world axes
    follows_object: bool  # it depends on the object's place or identity, not on its mesh alone


@dataclass(frozen=True, eq=False)
class Material:
    name: str
    # OPAQUE hides what is behind. UNIFORM lets some light through everywhere. VARYING runs the
    # alpha slice on each fragment, which may turn out empty, opaque or in between.
    coverage: Literal["OPAQUE", "UNIFORM", "VARYING"] = "OPAQUE"
    # The share of light that the surface stops, unless it is VARYING. Light Path can make an
    # OPAQUE surface stop none.
    shadow_opacity: float = 1.0
    backface_culling: bool = False
    pass_index: int = 0
    attributes: frozenset[str] = frozenset()  # the mesh attributes that it reads
    instance_attributes: frozenset[str] = frozenset()  # "OBJECT:name" or "INSTANCER:name"
    needs_tangents: bool = False
    needs_random: bool = False  # it reads Instances.random
    displacement: Displacement | None = None
    occlusion_distance: float = 0.0  # how far its Ambient Occlusion nodes look; 0 if it has none
    strand_width: float = 1.0  # a factor on curves' radii: flattened hair covers less
    # A world's or a lamp's light, if that is the same in every direction
    constant_emission: tuple[float, float, float] | None = None
    emission_scale: float = 1.0  # a lamp's program leaves this factor out, so that it gives about 1
    # What the light tree takes a surface's emission for. Zero keeps it out of the tree.
    glow: tuple[float, ...] = (0.0, 0.0, 0.0)
    suns: tuple["Sun", ...] = ()  # of a world's Sky Textures. Its program lights without them.
    problems: tuple[str, ...] = ()  # unsupported nodes and missing images, for a warning
    program: Program = field(default_factory=Program)
    volume: "Material | None" = None  # what fills its mesh, or the world: see volumes.py
    grid_volume: "Material | None" = None  # the same for a volume object, whose grids it reads
    grids: frozenset[str] = frozenset()  # those that a medium reads
    is_uneven: bool = False  # a medium that changes from place to place
    scatters: bool = False  # a medium that does more than absorb and glow
    display: Display = field(default_factory=Display)
    takes_object_alpha: bool = False  # in the Solid view, from its object's colour
    is_default: bool = False  # it stands in for an empty slot

    @property
    def media(self) -> list["Material"]:
        return [it for it in (self.volume, self.grid_volume) if it]

    def same_as(self, other: "Material") -> bool:
        """Whether the two hold the same, although == compares identity."""
        mine, theirs = (vars(it) | {"program": it.program.contents()} for it in (self, other))
        return mine == theirs


class Sun(NamedTuple):
    direction: tuple[float, float, float]  # toward it
    angle: float  # across it
    light: Material  # its irradiance, as a lamp's nodes
