"""Which meshes get a level-of-detail hierarchy, and which of them go into pages."""

import math
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..model import GEOMETRY_SHARE, MAX_TRIANGLES

# Below these, a viewport draws full detail at once. Both count every instance.
_SLOW_MESH_TRIANGLES = 20_000
SLOW_SCENE_TRIANGLES = 500_000
_ON_EVERY_DEVICE = 256 << 20


class Policy(NamedTuple):
    final: bool = False
    uses_lod: bool = False
    memory_budget: int = 0  # 0 is the device's
    cache_dir: Path = Path()
    cache_size: int = 0
    device_budget: Callable[[], int] = int  # asked late, since it opens the device


class Usage(NamedTuple):
    instances: int
    editing: bool


def is_worth_levels(triangles: int, usage: Usage, policy: Policy, is_scene_slow: bool) -> bool:
    if not policy.uses_lod or triangles <= MAX_TRIANGLES:
        return False
    is_slow = is_scene_slow and triangles * usage.instances >= _SLOW_MESH_TRIANGLES
    return policy.final or (is_slow and not usage.editing)


def largest_unpaged(total: int, sizes: Iterable[int], policy: Policy) -> float:
    """The most bytes that one geometry may keep, for all to fit. The sizes add up to `total`."""
    if not (policy.memory_budget or total > _ON_EVERY_DEVICE):
        return math.inf
    room = GEOMETRY_SHARE * (policy.memory_budget or policy.device_budget())
    if total <= room:
        return math.inf
    ordered = np.sort(np.fromiter(sizes, np.int64))
    caps = (room - (ordered.cumsum() - ordered)) / np.arange(len(ordered), 0, -1)
    cap = max(float(caps[np.argmax(caps < ordered)]), 1.0)
    return math.exp2(math.floor(2 * math.log2(cap)) / 2)  # in steps, so that edits rarely move it
