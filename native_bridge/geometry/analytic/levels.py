"""Joins levels into a Geometry. Each meshlet stands for a fixed run of those one level finer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...errors import LimitError
from ...layout import struct
from ..meshlets.attributes import name_hash
from ..meshlets.bounds import NEVER_CULLS, enclose, enclose_all, link_bundles
from ..meshlets.header import header_of, levels_of
from ..model import (
    BUNDLE_MESHLETS,
    MAX_TRIANGLES,
    NONE,
    Array,
    Floats,
    Geometry,
    Indices,
    Records,
    Source,
    Words,
)

MAX_POINTS = 500_000_000  # control points are numbered in 29 bits, and words in 32


def check_size(source: Source) -> None:
    count = len(source.positions)
    floats = sum(it.values[:1].nbytes // 4 for it in set(source.attributes.values()))
    most = MAX_POINTS * 8 // max(floats, 8)
    if count > most:
        raise LimitError(
            f"An object has {count:,} points, and the limit for one with its attributes is "
            f"{most:,}. Split it into several objects."
        )


class Run(NamedTuple):
    """Consecutive meshlets of one level, all full but the last."""

    members: int  # points or segments
    spheres: Floats
    sizes: Indices  # each meshlet's words in the topology
    errors: Floats  # of each meshlet of the next level that stands for some of these


def directory(source: Source, starts: Sequence[int], widths: Sequence[int]) -> Words:
    """The start of the shading stream, from the offset and the width of each distinct attribute."""
    numbers = {it: number for number, it in enumerate(dict.fromkeys(source.attributes.values()))}
    entries = [
        (name_hash(name), starts[numbers[it]], widths[numbers[it]])
        for name, it in source.attributes.items()
    ]
    return np.array(entries, np.uint32).ravel()


def assemble(
    source: Source,
    kind: int,
    levels: list[list[Run]],
    fan: int,
    arrays: dict[str, Array],
    problems: tuple[str, ...],
) -> Geometry:
    """`fan` meshlets make one of the next level. `arrays` has what only the kind can make."""
    runs = [run for level in levels for run in level]
    counts = np.concatenate([_counts(run) for run in runs])
    sizes = np.concatenate([run.sizes for run in runs])
    ends = np.cumsum([sum(len(run.spheres) for run in level) for level in levels])
    meshlets = np.zeros(len(counts), struct("Meshlet"))
    meshlets["sphere"] = np.concatenate([run.spheres for run in runs])
    meshlets["cone"] = NEVER_CULLS << 24
    meshlets["topology"] = sizes.cumsum() - sizes
    meshlets["counts"] = counts << 8
    groups = _link(meshlets, levels, ends, fan)

    firsts = np.arange(0, len(meshlets), BUNDLE_MESHLETS)
    bundles = np.zeros(len(firsts), struct("Bundle"))
    bundles["sphere"] = enclose(meshlets["sphere"], firsts)
    bundles["triangleCount"] = np.add.reduceat(counts * (meshlets["source"] == NONE), firsts)
    link_bundles(bundles, meshlets, groups)
    level_table = levels_of(meshlets, groups, ends)
    corners = np.ascontiguousarray(bundles["sphere"][:, :3])
    header = header_of(corners, meshlets, bundles, groups, level_table)
    header["sphere"] = enclose_all(meshlets["sphere"])
    header["kind"], header["attributeCount"] = kind, len(source.attributes)
    header["normals"] = header["seams"] = NONE
    header["generatedScale"] = source.generated_scale
    header["generatedOffset"] = source.generated_offset
    arrays |= {
        "meshlets": meshlets,
        "bundles": bundles,
        "groups": groups,
        "levels": level_table,
    }
    return Geometry(header, arrays, 1, problems)


def _counts(run: Run) -> Indices:
    return np.minimum(np.arange(run.members, 0, -MAX_TRIANGLES), MAX_TRIANGLES)


def _link(meshlets: Records, levels: list[list[Run]], ends: Indices, fan: int) -> Records:
    """Returns a group for each coarse meshlet, and enters it in that and in its children."""
    groups = np.zeros(len(meshlets) - ends[0], struct("Group"))
    meshlets["source"] = meshlets["parent"] = NONE
    meshlets["source"][ends[0] :] = np.arange(len(groups))
    spheres, errors = meshlets["sphere"][: ends[0]], np.zeros(ends[0], np.float32)
    for level, start, end in zip(levels, ends, ends[1:], strict=False):
        firsts, first_group = np.arange(0, len(spheres), fan), start - ends[0]
        children = meshlets[start - len(spheres) : start]
        children["parent"] = first_group + np.arange(len(spheres)) // fan
        own = groups[first_group : end - ends[0]]
        own["sphere"] = spheres = enclose(spheres, firsts)
        added = np.concatenate([run.errors for run in level])
        own["error"] = errors = np.maximum.reduceat(errors, firsts) + added
    return groups
