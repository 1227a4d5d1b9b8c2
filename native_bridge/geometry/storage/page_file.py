"""A hierarchy on disk that is read a page at a time.

The file is the pages, a header, their index, a JSON description and a trailer. Opening it reads all
but the pages, which is a thousandth of it. Each page has a checksum of its own.
"""

import json
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from struct import Struct
from typing import IO, Any

import numpy as np

from ...errors import LimitError, MeshletError
from ...layout import struct
from ..meshlets import topology
from ..meshlets.bounds import enclose_all
from ..model import NONE, Bytes, Floats, Geometry, Indices, Records, Words
from .entry_file import EntryFile
from .pages import HEADER_WORDS, Page, Piece

INDEX = np.dtype(
    [
        ("offset", "<u8"),  # in the file
        ("sphere", "<f4", 4),  # holds those of its groups
        ("error", "<f4"),  # the largest of theirs; infinite in a root
        ("firstGroup", "<u4"),
        ("made", "<u4"),  # how many meshlets its groups made
        ("groups", "<u4"),
        ("meshlets", "<u4"),
        ("words", "<u4"),
        ("level", "<u4"),
        ("checksum", "<u4"),
    ]
)
_TRAILER = Struct("<QQI")  # pages, bytes of JSON, and a checksum of all after the pages
_HEADER, _GROUP, _MESHLET = struct("GeometryHeader"), struct("Group"), struct("Meshlet")
_LAYOUT = repr([it.descr for it in (INDEX, _HEADER, _GROUP, _MESHLET, struct("PageHeader"))])


@dataclass(frozen=True, eq=False, kw_only=True)
class PagedGeometry(Geometry):
    """It has no arrays. The renderer reads the pages that a view needs."""

    index: Records
    box: Floats  # the least and the greatest corner
    notes: dict[str, Any]  # whatever its writer wanted kept
    source: EntryFile

    @property
    def is_damaged(self) -> bool:
        """Whether a page could not be read. Its owner should then build it again."""
        return self.source.is_damaged

    @property
    def detail_positions(self) -> Floats:
        return self.box

    @property
    def nbytes(self) -> int:
        return self._page_bytes

    @cached_property
    def roots(self) -> Indices:
        """The pages that nothing coarser stands for."""
        return np.flatnonzero(self.index["groups"] == 0)

    @cached_property
    def _page_bytes(self) -> int:
        return 4 * int(self.index["words"].sum(dtype=np.int64))

    def read(self, number: int) -> Page:
        entry = self.index[number]
        groups_end = int(entry["groups"]) * _GROUP.itemsize
        meshlets_end = groups_end + int(entry["meshlets"]) * _MESHLET.itemsize
        size = meshlets_end + 4 * int(entry["words"])
        data = self.source.read(int(entry["offset"]), size)
        if len(data) != size or zlib.crc32(data.data) != entry["checksum"]:
            self.source.discard()
            raise MeshletError(
                f"The cached geometry in {self.source.path} is damaged. Render again to rebuild it."
            )
        # Copies, since these two outlast the words.
        groups, meshlets = data[:groups_end].copy(), data[groups_end:meshlets_end].copy()
        return Page(groups.view(_GROUP), meshlets.view(_MESHLET), data[meshlets_end:].view("<u4"))


def open_pages(source: EntryFile, label: str) -> PagedGeometry | None:
    """None if the file is missing, cut off or damaged, or was written with another label."""
    end = source.size - _TRAILER.size
    if end < 0 or len(trailer := source.read(end, _TRAILER.size)) != _TRAILER.size:
        return None
    count, text_bytes, checksum = _TRAILER.unpack(trailer.data)
    index_end = _HEADER.itemsize + count * INDEX.itemsize
    # A page is far larger than its entry, so a false count cannot make this read a large file.
    if index_end + text_bytes > min(end, end // 8 + (1 << 20)):
        return None
    data = source.read(end - index_end - text_bytes, index_end + text_bytes)
    if _checksum(label, [data]) != checksum:
        return None
    slot_count, problems, box, notes = json.loads(data[index_end:].tobytes())
    return PagedGeometry(
        data[: _HEADER.itemsize].view(_HEADER),
        {},
        slot_count,
        tuple(problems),
        index=data[_HEADER.itemsize : index_end].view(INDEX),
        box=np.array(box, np.float32),
        notes=notes,
        source=source,
    )


class PageWriter:
    """Writes a hierarchy piece by piece, finest first, and keeps only the index. Thread-safe."""

    def __init__(self, file: IO[bytes], label: str, reopen: Callable[[], PagedGeometry]) -> None:
        self._file, self._label, self._reopen = file, label, reopen
        self._lock = threading.Lock()
        self._entries: list[Records] = []
        self._headers: list[Records] = []
        self._boxes: list[Floats] = []
        self._slot_count = 1
        self._primitives = self._detail_meshlets = self._group_count = 0
        # For each group so far, with room to grow: how many meshlets it made, and their level
        self._groups = np.zeros((0, 2), np.uint32)

    def add(self, piece: Piece, sources: Words | None = None) -> int:
        """Returns the number in the file of the piece's first group.

        A piece may go on from the coarsest levels that earlier ones left out. `sources` then
        has the group that made each meshlet of its first level, or NONE for one at full detail.
        """
        with self._lock:
            first = self._group_count
            self._reserve(first + sum(len(page.groups) for page in piece.pages))
            earlier = np.zeros(0, np.uint32) if sources is None else sources[sources != NONE]
            first_level = int(self._groups[earlier, 1].max(initial=0))
            entries = np.zeros(len(piece.pages), INDEX)
            entries["sphere"] = piece.spheres
            for entry, page, members in zip(entries, piece.pages, piece.members, strict=True):
                meshlets = page.meshlets.copy()
                is_first_level = meshlets["source"] == NONE
                for link in meshlets["source"], meshlets["parent"]:
                    link[link != NONE] += first
                if sources is not None:
                    meshlets["source"][is_first_level] = sources[members[is_first_level]]
                self._write(page._replace(meshlets=meshlets), first_level, entry)
            self._entries.append(entries)
            self._headers.append(piece.header)
            self._boxes.append(piece.box)
            self._slot_count = max(self._slot_count, piece.slot_count)
            return first

    def finish(
        self, problems: tuple[str, ...] = (), notes: dict[str, Any] | None = None
    ) -> PagedGeometry:
        """After at least one piece that kept its top. `notes` may hold whatever JSON can."""
        index = np.concatenate(self._entries)
        made_before = np.append(0, np.cumsum(self._groups[:, 0], dtype=np.int64))
        ends = index["firstGroup"] + index["groups"]
        index["made"] = made_before[ends] - made_before[index["firstGroup"]]
        corners = np.concatenate(self._boxes)
        box = [corners.min(axis=0).tolist(), corners.max(axis=0).tolist()]
        text = json.dumps([self._slot_count, problems, box, notes or {}]).encode()
        parts = [self._header(index).view(np.uint8), index.view(np.uint8), np.frombuffer(text, "B")]
        self._file.writelines(part.data for part in parts)
        self._file.write(_TRAILER.pack(len(index), len(text), _checksum(self._label, parts)))
        self._file.flush()
        return self._reopen()

    def _reserve(self, groups: int) -> None:
        if groups > len(self._groups):
            self._groups = np.concatenate([self._groups, np.zeros((groups, 2), np.uint32)])

    def _write(self, page: Page, first_level: int, entry: np.void) -> None:
        header = page.words[:HEADER_WORDS].copy().view(struct("PageHeader"))
        header["level"] += first_level
        parts = [page.groups, page.meshlets, header, page.words[HEADER_WORDS:]]
        data = b"".join(part.tobytes() for part in parts)
        entry["offset"], entry["checksum"] = self._file.tell(), zlib.crc32(data)
        self._file.write(data)

        first, count = self._group_count, len(page.groups)
        entry["firstGroup"], entry["groups"], entry["level"] = first, count, header["level"][0]
        entry["error"] = page.groups["error"].max() if count else np.inf
        entry["meshlets"], entry["words"] = len(page.meshlets), len(page.words)
        self._group_count += count
        self._groups[first : first + count, 1] = entry["level"] + 1
        is_detail = page.meshlets["source"] == NONE
        np.add.at(self._groups[:, 0], page.meshlets["source"][~is_detail], 1)
        self._detail_meshlets += int(is_detail.sum())
        self._primitives += int(topology.triangle_counts(page.meshlets[is_detail]).sum())

    def _header(self, index: Records) -> Records:
        if self._primitives >= NONE:
            raise LimitError(
                f"A model has {self._primitives:,} triangles or points, "
                f"and the limit is {NONE - 1:,}."
            )
        headers = np.concatenate(self._headers)
        header = headers[-1:].copy()
        if len(headers) > 1:
            for name in "sphere", "groupSphere", "detailSphere":
                header[name] = enclose_all(headers[name])
        header["triangleCount"], header["detailCount"] = self._primitives, self._detail_meshlets
        header["meshletCount"] = index["meshlets"].sum()
        header["levelCount"] = index["level"].max() + 1
        return header


def _checksum(label: str, parts: list[Bytes]) -> int:
    checksum = zlib.crc32((label + _LAYOUT).encode())
    for part in parts:
        checksum = zlib.crc32(part.data, checksum)
    return checksum
