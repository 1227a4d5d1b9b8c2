"""Some pages of a hierarchy as a Geometry of their own, which no mix of pages can crack."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...layout import struct
from ..meshlets.bounds import bundles_of
from ..meshlets.header import levels_of
from ..model import NONE, Array, Geometry, Indices, Mask, Records, Words
from .page_file import PagedGeometry


class Tables(NamedTuple):
    """What the host keeps of a page."""

    groups: Records
    meshlets: Records


@dataclass(frozen=True, eq=False, kw_only=True)
class Cut(Geometry):
    """Its finest meshlets count as its full detail, whatever their level, so rays meet those.

    The coarser ones above them remain, for instances that are further away.
    """

    pages: Indices  # ascending
    owners: Indices  # for each meshlet, its page's place among those

    def placed(self, starts: Indices, address: int) -> "Cut":
        """With its pages at these word offsets from an address on the device."""
        header, meshlets, places = (
            it.copy() for it in (self.header, self.arrays["meshlets"], self.arrays["places"])
        )
        header["positions"] = header["topology"] = address
        places["page"] = starts.take(self.owners)
        meshlets["topology"] += places["page"]
        arrays = self.arrays | {"meshlets": meshlets, "places": places}
        return replace(self, header=header, arrays=arrays)


def cut_of(geometry: PagedGeometry, pages: Indices, tables: list[Tables]) -> Cut:
    """`pages` ascend and include the roots. One that lacks a page above it is left out."""
    entries = geometry.index[pages]
    meshlets = _joined([it.meshlets for it in tables])
    groups = _joined([it.groups for it in tables])
    owners = np.arange(len(pages)).repeat(entries["meshlets"])
    places = np.zeros(len(meshlets), struct("PagePlace"))
    places["meshlet"] = np.arange(len(owners)) - _starts(entries["meshlets"]).take(owners)
    meshlets["parent"], _ = _found(meshlets["parent"], entries)
    meshlets["source"], finer = _found(meshlets["source"], entries)
    usable = _usable(entries["made"], owners, finer)

    is_refined = usable.take(finer)
    meshlets["source"][~is_refined] = NONE
    levels = entries["level"].take(owners) * is_refined
    kept = np.flatnonzero(usable.take(owners))
    order = kept.take(np.argsort(levels.take(kept), kind="stable"))
    meshlets = meshlets.take(order)
    ends = np.flatnonzero(np.diff(levels.take(order), append=NONE)) + 1

    bundles = bundles_of(meshlets, groups)
    header = geometry.header.copy()
    header["triangleCount"], header["detailCount"] = bundles["triangleCount"].sum(), ends[0]
    header["meshletCount"], header["levelCount"] = len(meshlets), len(ends)
    arrays: dict[str, Array] = {
        "meshlets": meshlets,
        "places": places.take(order),
        "bundles": bundles,
        "groups": groups,
        "levels": levels_of(meshlets, groups, ends),
    }
    kept_pages = np.flatnonzero(usable)
    owners = np.searchsorted(kept_pages, owners.take(order))
    return Cut(header, arrays, geometry.slot_count, pages=pages.take(kept_pages), owners=owners)


def _joined(parts: list[Records]) -> Records:
    """np.concatenate compares the fields of every part, which takes far longer than the copy."""
    return np.frombuffer(bytearray().join([it.tobytes() for it in parts]), parts[0].dtype)


def _starts(counts: Words) -> Indices:
    starts: Indices = np.cumsum(counts, dtype=np.intp) - counts
    return starts


def _found(numbers: Words, entries: Records) -> tuple[Indices, Indices]:
    """Each group's number among those of these pages, and its page. Else NONE, and one past all."""
    firsts = entries["firstGroup"].astype(np.intp)
    ends = firsts + entries["groups"]
    pages = np.searchsorted(ends, numbers, "right").clip(max=len(entries) - 1)
    within = numbers - firsts.take(pages)
    is_here = (within >= 0) & (numbers < ends.take(pages))
    renumbered = _starts(entries["groups"]).take(pages) + within
    return np.where(is_here, renumbered, NONE), np.where(is_here, pages, len(entries))


def _usable(made: Words, owners: Indices, finer: Indices) -> Mask:
    """For each page, and False for one more: whether all that it would replace is there to go.

    Otherwise a coarser meshlet would still cover a part of it.
    """
    usable = np.append(np.ones(len(made), np.bool_), False)
    while True:
        present = np.bincount(finer[usable.take(owners)], minlength=len(usable))
        lacking = usable[:-1] & (present[:-1] != made)
        if not lacking.any():
            return usable
        usable[:-1] &= ~lacking
