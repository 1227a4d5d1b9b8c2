"""Which build of the interpreter a scene gets.

Each build is compiled by the driver at its first use. There are few, so that an edit seldom needs
another, and the simple ones stay fast.
"""

from collections.abc import Iterable
from functools import reduce
from operator import or_

from ..layout import constant
from .model import Program

# Of the specialization constants, those that alpha, lamps and the world need. The rest would only
# compile their shaders again.
ALPHA_CONSTANTS = "ALPHA_FEATURES", "HAS_CUTOUTS", "REGISTER_COUNT"
LAMP_CONSTANTS = "LAMP_FEATURES", "REGISTER_COUNT"
WORLD_CONSTANTS = "WORLD_FEATURES", "REGISTER_COUNT"


def _bits(prefix: str, *tiers: str) -> list[int]:
    return [sum(constant(f"{prefix}_{name}") for name in tier.split()) for tier in tiers]


_FEATURE_TIERS = _bits(
    "FEATURE", "PROGRAM ATTRIBUTE IMAGE NORMAL_MAP FUNCTIONS RAY OBJECT", "NOISE VORONOI", "GABOR"
)
_LOBE_TIERS = _bits(
    "LOBE",
    "EMISSION TRANSPARENT HOLDOUT",
    "DIFFUSE SPECULAR METAL NORMAL",
    "GLOSSY GLASS COAT SHEEN",
)
# In no tier: leaves, clay and brushed metal seldom come with each other, or with glass or a coat.
_RARE_LOBES = sum(
    _bits(
        "LOBE",
        "TRANSLUCENT ROUGH_DIFFUSE ANISOTROPY UNEVEN_LIGHT",
        "SUBSURFACE HAIR FACETED_HAIR FILM BEVEL",
    )
)
# With fewer, RADV holds them in its own registers: twice the code, and one wave on 64-lane Radeons.
_REGISTER_COUNTS = (64, constant("MAX_REGISTERS"))


def _rounded_up(masks: Iterable[int], tiers: list[int]) -> int:
    """The highest tier that is used, and all below it."""
    used = reduce(or_, masks, 0)
    return sum(tier for index, tier in enumerate(tiers) if used & sum(tiers[index:]))


def medium_features(programs: Iterable[Program], has_grids: bool) -> int:
    """Never 0, which in a shader stands for reading voxels."""
    used = _rounded_up([1, *(it.surface_features for it in programs)], _FEATURE_TIERS)
    of_surfaces = constant("FEATURE_ATTRIBUTE") | constant("FEATURE_NORMAL_MAP")
    return used & ~of_surfaces | constant("FEATURE_GRID") * has_grids


def constants_for(
    world: Program,
    surfaces: list[Program],
    lamps: list[Program],
    anisotropic: bool,
    media: Iterable[Program] = (),
) -> dict[str, int]:
    def of_records(field: str) -> list[int]:
        return [int(program.record[field][0]) for program in surfaces]

    registers = max(program.registers for program in [world, *surfaces, *lamps, *media])
    of_surfaces = constant("FEATURE_ATTRIBUTE") | constant("FEATURE_NORMAL_MAP")
    of_surfaces |= constant("FEATURE_OBJECT")
    of_lamps = _rounded_up((it.surface_features for it in lamps), _FEATURE_TIERS)
    lobes = reduce(or_, of_records("lobes"), 0)
    return {
        "SURFACE_FEATURES": _rounded_up((it.surface_features for it in surfaces), _FEATURE_TIERS),
        "ALPHA_FEATURES": _rounded_up(of_records("alphaFeatures"), _FEATURE_TIERS),
        "HAS_CUTOUTS": any(program.cutout for program in surfaces),
        "WORLD_FEATURES": _rounded_up([world.surface_features], _FEATURE_TIERS) & ~of_surfaces,
        "LAMP_FEATURES": of_lamps & ~of_surfaces | constant("FEATURE_GIVEN") if lamps else 0,
        "SCENE_LOBES": _rounded_up([lobes], _LOBE_TIERS) | lobes & _RARE_LOBES,
        "REGISTER_COUNT": next(count for count in _REGISTER_COUNTS if count >= registers),
        "ANISOTROPIC": anisotropic,
    }
