"""Joins levels into a Geometry. Each meshlet stands for a fixed run of those one level finer."""

from typing import NamedTuple

import numpy as np

from ...errors import LimitError
from ...layout import struct
from .. import bulk
from ..meshlets.attributes import name_hash
from ..meshlets.bounds import NEVER_CULLS, ROUNDING, enclose, enclose_all, link_bundles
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
    words: Words  # of the topology
    sizes: Indices  # each meshlet's words
    errors: Floats  # of each meshlet of the next level that stands for some of these


def filled_up[T: Array](values: T) -> T:
    """Fills the last meshlet with repeats of its own members."""
    if not (members := len(values) % MAX_TRIANGLES):
        return values
    repeats = values[-members:].take(np.arange(MAX_TRIANGLES - members) % members, axis=0)
    return np.concatenate([values, repeats])  # type: ignore[return-value]


def spheres_around(low: Floats, high: Floats, margins: Floats) -> Floats:
    """For boxes whose corners are (3, n)."""
    centres = (low + high) * np.float32(0.5)
    reach = np.linalg.norm(np.maximum(high - centres, centres - low), axis=0)
    return np.vstack([centres, (reach + margins) * ROUNDING]).T


def shading_stream(source: Source, tables: list[list[Array]]) -> Words:
    """`tables` has the rows of each distinct attribute in parts, as floats or as sRGB bytes.

    Further tables follow those in the stream, with no name.
    """
    distinct = list(dict.fromkeys(source.attributes.values()))
    words = [[part.reshape(-1).view(np.uint32) for part in table] for table in tables]
    starts = np.cumsum([3 * len(source.attributes), *(sum(map(len, table)) for table in words)])
    widths = [0 if table[0].dtype == np.uint8 else table[0].shape[1] for table in tables]
    directory = [
        (name_hash(name), starts[index := distinct.index(attribute)], widths[index])
        for name, attribute in source.attributes.items()
    ]
    return bulk.concatenate(
        [np.array(directory, np.uint32).ravel(), *(it for t in words for it in t)]
    )


def assemble(
    source: Source,
    kind: int,
    levels: list[list[Run]],
    fan: int,
    arrays: dict[str, Array],
    problems: tuple[str, ...],
) -> Geometry:
    """`fan` meshlets make one of the next level. `arrays` has the positions and the shading."""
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
        "topology": bulk.concatenate([run.words for run in runs]),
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
