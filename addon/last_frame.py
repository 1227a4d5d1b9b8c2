"""What the last frames reported, for `last_stats()` and the panel. Any thread may call in."""

from collections import deque
from collections.abc import Iterable
from copy import deepcopy
from typing import Any, NamedTuple

Costs = list[tuple[str, int]]  # object names and the triangles drawn for them, costliest first
HISTORY_LENGTH = 10_000


class Report(NamedTuple):
    stats: dict[str, Any]
    problems: tuple[str, ...]
    costliest: Costs
    frame: int | None  # the scene's frame for a final render; None in the viewport


_history: deque[Report] = deque(maxlen=HISTORY_LENGTH)


def publish(
    stats: dict[str, Any],
    problems: Iterable[str] = (),
    costliest: Costs | None = None,
    frame: int | None = None,
) -> None:
    """The caller hands `stats` over. With no `costliest`, the last list stays."""
    if costliest is None:
        costliest = previous.costliest if (previous := latest()) else []
    _history.append(Report(stats, (*shortages(stats), *problems), costliest, frame))


def shortages(stats: dict[str, Any]) -> list[str]:
    """Warnings about what a frame lacked."""
    found = []
    if pixels := stats.get("page_error"):
        found.append(f"geometry is drawn with up to {pixels:.2g} pixels of error")
    if count := stats.get("blurred_textures"):
        found.append(f"{count:,} of the textures look blurred")
    if count := stats.get("coarsened_grids"):
        found.append(f"{count:,} of the volumes' grids have larger voxels")
    return [f"Over the memory budget: {text}" for text in found]


def latest() -> Report | None:
    return _history[-1] if _history else None


def history() -> list[Report]:
    return list(_history.copy())


def stats() -> dict[str, Any]:
    return deepcopy(report.stats) if (report := latest()) else {}


def clear() -> None:
    _history.clear()
