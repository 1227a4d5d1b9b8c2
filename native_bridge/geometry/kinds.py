"""The kinds of primitive that meshlets hold. The device's side is kinds/table.glsl."""

from collections.abc import Iterable
from typing import NamedTuple

from ..layout import constant

TRIANGLES, SPHERES, DOTS, CURVES = map(constant, ("TRIANGLES", "SPHERES", "DOTS", "CURVES"))
SPLATS = constant("SPLATS")


class Kind(NamedTuple):
    switch: str  # the specialization constant that compiles it in
    counter: str  # its name in the statistics
    rasterizer: str | None  # None for one that has no list


KINDS = {
    TRIANGLES: Kind("", "triangles", "triangles"),
    SPHERES: Kind("HAS_POINTS", "points", "strokes"),
    DOTS: Kind("HAS_POINTS", "points", "strokes"),
    CURVES: Kind("HAS_CURVES", "segments", "strokes"),
    SPLATS: Kind("HAS_SPLATS", "splats", None),
}
# In the order of counterOf and rasterizerOf
COUNTERS = tuple(dict.fromkeys(kind.counter for kind in KINDS.values()))
RASTERIZERS = tuple(dict.fromkeys(kind.rasterizer for kind in KINDS.values() if kind.rasterizer))


def switches(present: Iterable[int]) -> dict[str, int]:
    """The specialization constants for a scene with these kinds."""
    needed = {KINDS[kind].switch for kind in present}
    return {kind.switch: int(kind.switch in needed) for kind in KINDS.values() if kind.switch}


def rasterizers_in_use(constants: dict[str, int]) -> tuple[str, ...]:
    """As rasterizersInUse: up to the last that is compiled in."""
    needed = [kind.rasterizer for kind in KINDS.values() if constants.get(kind.switch, True)]
    return RASTERIZERS[: max(map(RASTERIZERS.index, filter(None, needed))) + 1]
