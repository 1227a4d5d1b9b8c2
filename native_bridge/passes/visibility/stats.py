"""The device's counters as the dict that last_stats() returns."""

from ...geometry.kinds import COUNTERS
from ...layout import constant, packer
from ...resident.device_scene import Totals
from ...results import Stats

_REASONS = ("frustum", "backface", "contribution", "occluded")
_FATES = {name: constant(name.upper()) for name in (*_REASONS, "drawn")}
_BY_FATE = packer("Counters", "instances", "meshlets", "primitives")
_BY_PATH = packer("Counters", "software", "hardware")


def count_stats(counters: bytes, totals: Totals, uses_lod: bool) -> Stats:
    """Each `total` is the sum of the keys beside it. "lod" is what coarser levels stand in for."""
    by_fate, (software, hardware) = _BY_FATE.unpack(counters), _BY_PATH.unpack(counters)
    instances, meshlets, *by_counter = (
        {name: by_fate[start + fate] for name, fate in _FATES.items()}
        for start in range(0, len(by_fate), len(_FATES))
    )
    wholes = totals.meshlets, *totals.primitives.values()
    for counts, total in zip((meshlets, *by_counter), wholes, strict=True):
        counts["lod"] = total - sum(counts.values()) if uses_lod else 0
    analytic = dict(zip(COUNTERS, by_counter, strict=True))
    triangles = analytic.pop("triangles")
    for counts in (instances, *analytic.values()):
        del counts["backface"]
    tested = triangles.pop("drawn")
    return {
        "instances": {"total": totals.instances, **instances},
        "meshlets": {"total": totals.meshlets, **meshlets},
        "triangles": {
            "total": totals.primitives["triangles"],
            "culled": sum(triangles.values()),
            "discarded": tested - software - hardware,
            "software": software,
            "hardware": hardware,
        },
        "culled_triangles": triangles,
        **{name: {"total": totals.primitives[name], **own} for name, own in analytic.items()},
    }
