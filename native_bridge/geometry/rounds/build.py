"""Points or curves into a Geometry, with all its levels: they cost little more than the first."""

from ...errors import LimitError
from ..model import CURVES, Geometry, Rounds, no_geometry
from .curves import build_curves
from .points import build_points

MAX_POINTS = 500_000_000  # control points are numbered in 29 bits, and words in 32


def build_rounds(rounds: Rounds) -> Geometry:
    """Thread-safe, and the same on any number of cores. The input may hold NaNs."""
    count = len(rounds.positions)
    floats = sum(it.values[:1].nbytes // 4 for it in set(rounds.attributes.values()))
    most = MAX_POINTS * 8 // max(floats, 8)
    if count > most:
        raise LimitError(
            f"An object has {count:,} points, and the limit for one with its attributes is "
            f"{most:,}. Split it into several objects."
        )
    built = (build_curves if rounds.kind == CURVES else build_points)(rounds)
    return built or no_geometry()
