"""What a GeometryHeader sums up of the arrays."""

from functools import lru_cache

import numpy as np

from ...layout import struct
from ..model import Floats, Indices, Records
from .bounds import enclose_all, enclose_points

NO_GROUPS = np.zeros(0, struct("Group"))


@lru_cache(maxsize=64)
def single_level(meshlet_count: int) -> Records:
    """The levels of a geometry with no hierarchy. Small geometries share them."""
    return np.array([(meshlet_count, 0, np.inf)], struct("Level"))


def levels_of(meshlets: Records, groups: Records, ends: Indices) -> Records:
    starts = np.concatenate([[0], ends[:-1]])

    def errors(link: str, without: float) -> Floats:
        """NONE is clipped to the entry after the last group."""
        table: Floats = np.append(groups["error"], np.float32(without))
        return table.take(meshlets[link].astype(np.intp), mode="clip")

    levels = np.zeros(len(ends), struct("Level"))
    levels["endMeshlet"] = ends
    levels["sourceError"] = np.minimum.reduceat(errors("source", 0), starts)
    levels["parentError"] = np.maximum.reduceat(errors("parent", np.inf), starts)
    return levels


def header_of(
    positions: Floats, meshlets: Records, bundles: Records, groups: Records, levels: Records
) -> Records:
    header = np.zeros(1, struct("GeometryHeader"))
    sphere = bundles["sphere"][0] if len(bundles) == 1 else enclose_points(positions)
    header["sphere"] = header["detailSphere"] = sphere
    header["detailVertices"] = len(positions)
    header["groupSphere"] = enclose_all(groups["sphere"]) if len(groups) else sphere
    header["triangleCount"] = bundles["triangleCount"].sum()
    header["detailCount"] = levels["endMeshlet"][0]
    header["meshletCount"] = len(meshlets)
    header["levelCount"] = len(levels)
    return header
