"""The device's counters as the dict that last_stats() returns."""

import numpy as np

from .device_scene import Totals
from .frame import Stats
from .layout import constant

_REASONS = ("frustum", "backface", "contribution", "occluded")
_FATES = {name: constant(name.upper()) for name in (*_REASONS, "drawn")}


def count_stats(counters: np.void, totals: Totals, uses_lod: bool) -> Stats:
    """Each `total` is the sum of the keys beside it. "lod" is what coarser levels stand in for."""
    instances, meshlets, triangles = (
        {name: int(counters[field][fate]) for name, fate in _FATES.items()}
        for field in ("instances", "meshlets", "triangles")
    )
    del instances["backface"]
    meshlets["lod"] = totals.meshlets - sum(meshlets.values()) if uses_lod else 0
    triangles["lod"] = totals.triangles - sum(triangles.values()) if uses_lod else 0
    tested = triangles.pop("drawn")
    software, hardware = int(counters["software"]), int(counters["hardware"])
    return {
        "instances": {"total": totals.instances, **instances},
        "meshlets": {"total": totals.meshlets, **meshlets},
        "triangles": {
            "total": totals.triangles,
            "culled": sum(triangles.values()),
            "discarded": tested - software - hardware,
            "software": software,
            "hardware": hardware,
        },
        "culled_triangles": triangles,
    }
