"""The device's counters as the dict that last_stats() returns."""

from ...layout import constant, packer
from ...resident.device_scene import Totals
from ...results import Stats

_REASONS = ("frustum", "backface", "contribution", "occluded")
_FATES = {name: constant(name.upper()) for name in (*_REASONS, "drawn")}
_BY_FATE = packer("Counters", "instances", "meshlets", "triangles", "points", "segments")
_BY_PATH = packer("Counters", "software", "hardware")


def count_stats(counters: bytes, totals: Totals, uses_lod: bool) -> Stats:
    """Each `total` is the sum of the keys beside it. "lod" is what coarser levels stand in for."""
    by_fate, (software, hardware) = _BY_FATE.unpack(counters), _BY_PATH.unpack(counters)
    instances, meshlets, triangles, points, segments = (
        {name: by_fate[start + fate] for name, fate in _FATES.items()}
        for start in range(0, len(by_fate), len(_FATES))
    )
    del instances["backface"], points["backface"], segments["backface"]
    for counts, total in zip((meshlets, triangles, points, segments), totals[1:], strict=True):
        counts["lod"] = total - sum(counts.values()) if uses_lod else 0
    tested = triangles.pop("drawn")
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
        "points": {"total": totals.points, **points},
        "segments": {"total": totals.segments, **segments},
    }
