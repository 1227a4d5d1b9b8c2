"""Geometry that the device builds from its source when a scene first needs it.

The host keeps only the source, so a lost device or a new budget costs no more than a build.
"""

from typing import NamedTuple

import numpy as np

from ...layout import struct
from ...vulkan.device import Device
from ...vulkan.memory import Buffer
from ..model import TRIANGLES, Array, Floats, Geometry, Indices, Records, Words
from .workspace import Reserve, Workspace, shared_workspace

_ELEMENTS = {
    "positions": np.dtype((np.float32, 3)),
    "topology": np.dtype(np.uint32),
    "meshlets": struct("Meshlet"),
    "bundles": struct("Bundle"),
    "groups": struct("Group"),
    "levels": struct("Level"),
    "shading": np.dtype(np.uint32),
}


class Section(NamedTuple):
    """One array of every member of a batch."""

    buffer: Buffer
    starts: Indices  # of each member's elements, and the end of the last


class Batch:
    """Sources that are built together. Each comes out as it would alone."""

    kind: int
    primitive_counts: list[int]
    sizes: list[int]  # about how many bytes each will take

    def __init__(self) -> None:
        self._headers: Records | None = None
        self._copies: dict[str, tuple[Array, Indices]] | None = None

    def record(self, work: Workspace, reserve: Reserve) -> tuple[Records, dict[str, Section]]:
        """Builds it. Gives headers with no pointers, and what each of those is to point to."""
        raise NotImplementedError

    def build(self, device: Device, reserve: Reserve) -> Records:
        """Returns the members' headers, which point into the reserved buffers."""
        with Workspace(device) as work:
            self._headers, sections = self.record(work, reserve)
        headers = self._headers.copy()
        for name, (buffer, starts) in sections.items():
            headers[name] = buffer.address + starts[:-1] * _ELEMENTS[name].itemsize
        return headers

    def header(self, member: int) -> Records:
        if self._headers is None:
            self._read_back()
        assert self._headers is not None
        return self._headers[member : member + 1]

    def arrays(self, member: int) -> dict[str, Array]:
        copies = self._read_back().items()
        return {
            name: whole[starts[member] : starts[member + 1]] for name, (whole, starts) in copies
        }

    def _read_back(self) -> dict[str, tuple[Array, Indices]]:
        """Builds it once more, for the few things that the host does with meshlets."""
        if self._copies is None:
            with shared_workspace() as work:
                self._headers, sections = self.record(work, work.buffer)
                self._copies = {
                    name: (_read(work.device, buffer, name, int(starts[-1])), starts)
                    for name, (buffer, starts) in sections.items()
                }
        return self._copies


def _read(device: Device, buffer: Buffer, name: str, count: int) -> Array:
    return device.read(buffer, _ELEMENTS[name], count) if count else np.zeros(0, _ELEMENTS[name])


class DeferredGeometry(Geometry):
    """Its `arrays`, and its `header` until a scene has used it, cost a build and a copy."""

    batch: Batch
    member: int
    kept_vertices: Words | None  # the source's vertex for each position, unless it keeps them all

    def __init__(
        self,
        batch: Batch,
        member: int,
        slot_count: int = 1,
        problems: tuple[str, ...] = (),
        kept_vertices: Words | None = None,
    ) -> None:
        own = self.__dict__  # the class is frozen
        own["batch"], own["member"], own["kept_vertices"] = batch, member, kept_vertices
        own["slot_count"], own["problems"] = slot_count, problems

    def __repr__(self) -> str:
        return f"<{self.triangle_count:,} primitives, built on the device>"

    @property
    def header(self) -> Records:
        return self.batch.header(self.member)

    @property
    def arrays(self) -> dict[str, Array]:
        return self.batch.arrays(self.member)

    @property
    def kind(self) -> int:
        return self.batch.kind

    @property
    def triangle_count(self) -> int:
        return self.batch.primitive_counts[self.member]

    @property
    def nbytes(self) -> int:
        return self.batch.sizes[self.member]

    @property
    def has_levels(self) -> bool:
        return self.kind != TRIANGLES

    def own_positions(self, of_source: Floats) -> Floats | None:
        if self.kind != TRIANGLES:
            return None
        return of_source if self.kept_vertices is None else of_source[self.kept_vertices]

    def on_host(self) -> Geometry:
        return Geometry(self.header.copy(), self.arrays, self.slot_count, self.problems)
